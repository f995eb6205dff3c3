//! Where an NMF starts.

use ndarray::{Array2, ArrayViewMut1, s};
use rand::Rng;
use tenfold_core::Result;
use tenfold_linalg::{in_rows, row_norms, scale_rows};

use super::{NmfInit, NmfSettings, NmfSolver};
use crate::Job;
use crate::input::Input;
use crate::missing::filled;
use crate::subspace::{Accuracy, leading};
use crate::svd::Triplets;
use crate::unfolding::{FIBRE, Unfolding};

/// The components and the weights to start from, as rows in C order.
pub(super) fn factors(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
    settings: &NmfSettings,
    transposed: bool,
) -> Result<(Array2<f64>, Array2<f64>)> {
    let (rank, mean) = (settings.rank, input.summary.sum / input.observed() as f64);
    let (mut short, mut long) = match (&settings.start, settings.init) {
        (Some((w, h)), _) => {
            let (wt, h) = (in_rows(w.t()), h / input.scale);
            if transposed { (h, wt) } else { (wt, h) }
        }
        (None, NmfInit::Random) => {
            let (mut rng, top) = (job.rng(1), 2.0 * (mean / rank as f64).sqrt());
            let mut draw =
                |len| Array2::from_shape_simple_fn((rank, len), || top * rng.random::<f64>());
            (draw(x.len()), draw(x.fibres()))
        }
        (None, NmfInit::Nndsvd) => {
            nndsvd(job, input, x, rank, mean, settings.solver() == NmfSolver::Mu)?
        }
    };
    // Only the product matters, and equal norms keep both factors far from the limits of f32.
    let balance = (row_norms(&long) / row_norms(&short))
        .sqrt()
        .mapv(|gain| if gain.is_normal() { gain } else { 1.0 });
    scale_rows(&mut short, &balance);
    scale_rows(&mut long, &balance.recip());
    Ok((short, long))
}

/// Boutsidis and Gallopoulos's start: the larger nonnegative part of each singular triplet.
fn nndsvd(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
    rank: usize,
    mean: f64,
    is_multiplicative: bool,
) -> Result<(Array2<f64>, Array2<f64>)> {
    let complete = x.with_values(match input.summary.missing {
        0 => x.tensor.clone(),
        _ => filled(&x.tensor, mean),
    });
    let found = rank.min(x.len());
    let (pairs, _) = leading(job, &complete, found, Accuracy::ROUGH, None)?;
    let projected = job.product(&complete.tensor, FIBRE, &x.to_stored(&pairs.vectors))?;
    let triplets = Triplets::new(job, x, &pairs.vectors, &projected)?;

    let (mut short, mut long) = (Array2::zeros((rank, x.len())), Array2::zeros((rank, x.fibres())));
    short.slice_mut(s![..found, ..]).assign(&triplets.short);
    long.slice_mut(s![..found, ..]).assign(&triplets.long);
    let mut rng = job.rng(1);
    for (k, (mut u, mut v)) in short.rows_mut().into_iter().zip(long.rows_mut()).enumerate() {
        let energy = |side: &ArrayViewMut1<'_, f64>, sign: f64| {
            side.fold(0.0, |sum, value| sum + (sign * value).max(0.0).powi(2))
        };
        let sign = if energy(&u, 1.0) * energy(&v, 1.0) >= energy(&u, -1.0) * energy(&v, -1.0) {
            1.0
        } else {
            -1.0
        };
        let gain = sign * triplets.values.get(k).map_or(0.0, |value| value.sqrt());
        for side in [&mut u, &mut v] {
            side.mapv_inplace(|value| (gain * value).max(0.0));
            // A multiplicative update cannot leave zero, and no update revives an empty component.
            let level = side.mean().unwrap_or_default();
            if level == 0.0 {
                side.map_inplace(|value| *value = 0.01 * mean.sqrt() * rng.random::<f64>());
            } else if is_multiplicative {
                side.mapv_inplace(|value| value.max(FILL * level));
            }
        }
    }
    Ok((short, long))
}

/// The least entry of a start for multiplicative updates, as a share of its component's mean.
const FILL: f64 = 0.5;
