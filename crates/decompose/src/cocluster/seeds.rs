//! Proposes blocks: groups of indices from each mode's singular vectors, completed along the
//! other modes by projecting the data on them.

use ndarray::{Array2, Axis};
use tenfold_core::{Result, Summary, Tensor};

use super::Detector;
use super::cells::{Block, greatest, thinned};
use super::lines::{hough, linear_grouping, main_direction};
use crate::Job;
use crate::krylov::Eigenpairs;
use crate::subspace::{Accuracy, leading_along};

/// The most singular vectors of a mode in one round. Later rounds see what these leave.
const MOST_VECTORS: usize = 8;

/// The most indices that a detector is shown.
const MOST_POINTS: usize = 200;

/// The fewest indices of a seed along a mode that has as many.
const LEAST_SIDE: usize = 4;

/// Of the indices that stand out, a seed takes those with this share of the strongest's signal.
const STRONG: f64 = 1.0 / 3.0;

const ACCURACY: Accuracy = Accuracy { tol: 3e-3, max_iter: 8, reported: false };

/// Seeds from the loaded, standardised `residual`, most promising first.
pub(super) fn seeds(
    job: &Job<'_>,
    residual: &Tensor<'_>,
    detector: Detector,
) -> Result<Vec<Block>> {
    let variance = job.summary(residual)?.squares / residual.len() as f64;
    if variance == 0.0 {
        return Ok(vec![]);
    }
    let z = residual.scaled(variance.sqrt().recip());
    let mut seeds = Vec::new();
    for (mode, &len) in z.shape().iter().enumerate() {
        let fibres = z.len() / len;
        let pairs = leading_along(job, &z, mode, MOST_VECTORS.min(len), ACCURACY, None)?;
        let profiles = profiles(job, &points(&pairs, fibres), detector);
        if profiles.is_empty() {
            continue;
        }
        let projected = job.product(&z, mode, &profiles)?;
        for (number, profile) in profiles.rows().into_iter().enumerate() {
            let mut ranges = Vec::from_iter(z.shape().iter().map(|&len| 0..len));
            ranges[mode] = number..number + 1;
            let image = projected.slice(&ranges)?;
            let mut seed = Block(vec![vec![]; z.ndim()]);
            let mut promise = 0.0;
            for other in (0..z.ndim()).filter(|&other| other != mode) {
                let slices = job.summaries(&image, other)?;
                let cells = fibres / slices.len();
                let norms = Vec::from_iter(slices.iter().map(|slice| slice.squares.sqrt()));
                seed.0[other] = strongest(&excess(&norms, cells));
                promise = seed.0[other].iter().map(|&i| slices[i].squares - cells as f64).sum();
            }
            seed.0[mode] = (0..len).filter(|&index| profile[index] != 0.0).collect();
            seeds.push((promise, seed));
        }
    }
    seeds.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(seeds.into_iter().map(|(_, seed)| seed).collect())
}

/// The quarter of the indices of `mode` that keep closest to the background's offsets, with all
/// of the other modes. They lie at the origin of the singular space, where no detector looks.
pub(super) fn calmest(job: &Job<'_>, residual: &Tensor<'_>, mode: usize) -> Result<Block> {
    let calm = |slice: Summary| -slice.squares;
    let calm = Vec::from_iter(job.summaries(residual, mode)?.into_iter().map(calm));
    Ok(Block::whole(residual.shape()).with(mode, greatest(&calm, LEAST_SIDE.max(calm.len() / 4))))
}

/// One row for each index: its coordinates, in units of their noise, along the singular vectors
/// that rise above those of pure noise. One more is kept, since a weak block may hide in it.
fn points(pairs: &Eigenpairs, fibres: usize) -> Array2<f64> {
    let (len, fibres) = (pairs.vectors.ncols() as f64, fibres as f64);
    let edge = (len.sqrt() + fibres.sqrt()).powi(2);
    let above = pairs.values.iter().filter(|&&value| value > edge).count();
    let Eigenpairs { values, mut vectors } = pairs.first((above + 1).max(2));
    for (mut vector, value) in vectors.rows_mut().into_iter().zip(values) {
        let signal = (value - len - fibres).max(0.0);
        vector *= (signal / (signal + fibres).sqrt()).max(len.sqrt());
    }
    vectors.reversed_axes()
}

/// For each group that the detector finds, a unit row over the indices that is zero outside it.
fn profiles(job: &Job<'_>, points: &Array2<f64>, detector: Detector) -> Array2<f64> {
    let norms = Vec::from_iter(points.rows().into_iter().map(|point| point.dot(&point).sqrt()));
    let excess = excess(&norms, points.ncols());
    let active = excess.iter().filter(|&&excess| excess > chance(norms.len())).count();
    let active = thinned(&greatest(&excess, active.max(2 * LEAST_SIDE)), MOST_POINTS);
    let shown = points.select(Axis(0), &active);
    let mut groups = match detector {
        Detector::Lga => linear_grouping(&shown, &mut job.rng(0)),
        Detector::Hough => hough(&shown),
    };
    groups.retain(|group| group.len() >= 2);

    let mut profiles = Array2::zeros((groups.len(), points.nrows()));
    for (mut profile, group) in profiles.rows_mut().into_iter().zip(groups) {
        let members = shown.select(Axis(0), &group);
        let weights = members.dot(&main_direction(&members));
        let sizes = weights.abs().to_vec();
        let peak = sizes.iter().copied().fold(0.0, f64::max);
        let strong = sizes.iter().filter(|&&size| size > STRONG * peak).count();
        for member in greatest(&sizes, strong.max(LEAST_SIDE)) {
            profile[active[group[member]]] = weights[member];
        }
        profile /= profile.dot(&profile).sqrt().max(f64::MIN_POSITIVE);
    }
    profiles
}

/// By how much each norm exceeds that of as many values of noise.
fn excess(norms: &[f64], values: usize) -> Vec<f64> {
    norms.iter().map(|norm| norm - (values as f64).sqrt()).collect()
}

/// The excess that about one of `count` norms of noise reaches. Their variance is near ½.
fn chance(count: usize) -> f64 {
    (count as f64).ln().sqrt()
}

fn strongest(excess: &[f64]) -> Vec<usize> {
    let least = chance(excess.len()).max(STRONG * excess.iter().copied().fold(0.0, f64::max));
    greatest(excess, excess.iter().filter(|&&excess| excess > least).count().max(LEAST_SIDE))
}
