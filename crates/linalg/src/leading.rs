//! A few eigenpairs of a symmetric matrix, in a fraction of the time that all of them take.
//!
//! Once the matrix is tridiagonal, bisection finds the values, and a twisted factorisation each
//! vector (Parlett and Dhillon, 1997).

use ndarray::{Array1, Array2, Axis, s};
use tenfold_core::{Result, simd};

use crate::reduction::Reduction;
use crate::{Matrix, eigen, product, row_gram};

/// Up to this side, finding every pair is as quick.
const SMALL: usize = 12;

/// The eigenvalues that are bisected side by side, which hides the latency of a division.
const LANES: usize = 24;

/// Vectors that are found one by one overlap by the rounding over the gap between their values.
/// Up to this much, one step makes them orthonormal.
const MOST_OVERLAP: f64 = 1e-8;

/// As [`eigen`], but only the greatest `count` pairs, or all if there are fewer.
pub fn leading_eigen(symmetric: &Matrix, count: usize) -> Result<(Array1<f64>, Array2<f64>)> {
    let count = count.min(symmetric.nrows());
    let is_worthwhile = count > 0 && symmetric.nrows() > SMALL.max(count + count / 2);
    if let Some(pairs) = is_worthwhile.then(|| separated_pairs(symmetric, count)).flatten() {
        return Ok(pairs);
    }
    let (values, vectors) = eigen(symmetric)?;
    Ok((values.slice_move(s![..count]), vectors.slice_move(s![..count, ..])))
}

/// The pairs, unless some of their values are too close to give a vector each.
fn separated_pairs(symmetric: &Matrix, count: usize) -> Option<(Array1<f64>, Array2<f64>)> {
    // The greatest sum of a row's magnitudes bounds the eigenvalues.
    let mut sums = vec![0.0; symmetric.nrows()];
    for (i, row) in symmetric.rows().into_iter().enumerate() {
        let (above, rest) = sums.split_at_mut(i);
        above.iter_mut().zip(row).for_each(|(sum, entry)| *sum += entry.abs());
        rest[0] = row.iter().take(i + 1).map(|entry| entry.abs()).sum();
    }
    let scale =
        sums.into_iter().map(f64::abs).max_by(f64::total_cmp).filter(|most| most.is_normal())?;
    let tridiagonal = Reduction::of(symmetric, scale.recip());
    let values = Array1::from_iter(
        (0..count).step_by(LANES).flat_map(|first| tridiagonal.values_from(first)).take(count),
    );
    let mut vectors = Array2::zeros((count, symmetric.nrows()));
    for (mut vector, &value) in vectors.axis_iter_mut(Axis(0)).zip(&values) {
        vector.assign(&tridiagonal.vector(value));
    }
    let excess = row_gram(&vectors) - Array2::<f64>::eye(count);
    if !excess.iter().all(|overlap| overlap.abs() < MOST_OVERLAP) {
        return None;
    }
    Some((values * scale, tridiagonal.restore(&(product(&excess, &vectors) * -0.5 + vectors))))
}

/// The eigenpairs of the tridiagonal matrix, whose values must lie from −1 to 1.
impl Reduction {
    /// The eigenvalues from number `first` on, greatest first.
    fn values_from(&self, first: usize) -> [f64; LANES] {
        let (mut values, mut step) = ([0.0; LANES], 0.5);
        while step > f64::EPSILON / 8.0 {
            let above = simd().dispatch(
                #[inline(always)]
                || self.counts_above(values),
            );
            for (lane, value) in values.iter_mut().enumerate() {
                *value += if above[lane] > (first + lane) as f64 { step } else { -step };
            }
            step /= 2.0;
        }
        values
    }

    /// How many eigenvalues exceed each shift: as many as its factorisation has positive pivots.
    #[inline(always)]
    fn counts_above(&self, shifts: [f64; LANES]) -> [f64; LANES] {
        let (mut pivots, mut counts) = ([1.0; LANES], [0.0; LANES]);
        for (entry, link) in self.diagonal.iter().zip(&self.links) {
            // After a pivot of zero comes one of minus infinity, and then a finite one again.
            let square = (link * link).max(f64::MIN_POSITIVE);
            for lane in 0..LANES {
                pivots[lane] = entry - shifts[lane] - square / pivots[lane];
                counts[lane] += if pivots[lane] >= 0.0 { 1.0 } else { 0.0 };
            }
        }
        counts
    }

    /// The unit eigenvector of `value`. The shifted matrix is factorised from both ends, to meet
    /// at the row where it is most nearly singular.
    fn vector(&self, value: f64) -> Array1<f64> {
        const TINY: f64 = 1e-60;
        let (Self { diagonal, links, .. }, side) = (self, self.diagonal.len());
        let pivot = |row: usize, link: f64, before: f64| {
            let pivot = diagonal[row] - value - link * link / before;
            if pivot.abs() < TINY { TINY } else { pivot }
        };
        let (mut downward, mut upward) = (vec![0.0; side], vec![0.0; side]);
        let (mut above, mut below) = (1.0, 1.0);
        for (top, bottom) in (0..side).zip((0..side).rev()) {
            (above, below) =
                (pivot(top, links[top], above), pivot(bottom, links[bottom + 1], below));
            (downward[top], upward[bottom]) = (above, below);
        }
        let (mut twist, mut least) = (0, f64::INFINITY);
        for row in 0..side {
            let misfit = (downward[row] + upward[row] - (diagonal[row] - value)).abs();
            (twist, least) = if misfit < least { (row, misfit) } else { (twist, least) };
        }

        let mut vector = Array1::<f64>::ones(side);
        for row in (0..twist).rev() {
            vector[row] = -links[row + 1] / downward[row] * vector[row + 1];
        }
        for row in twist + 1..side {
            vector[row] = -links[row] / upward[row] * vector[row - 1];
        }
        let gain = vector.dot(&vector).sqrt().recip();
        vector * gain
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{orthonormal_rows, scale_rows};

    /// Unlike `peak`, this is NaN if any entry is.
    fn largest(a: &Matrix) -> f64 {
        a.iter().map(|entry| entry.abs()).max_by(f64::total_cmp).unwrap()
    }

    /// The pairs of `a`, which has the greatest of them first in `spectrum`, are right to rounding.
    fn check(a: &Matrix, spectrum: &Array1<f64>, count: usize) {
        let (values, vectors) = leading_eigen(a, count).unwrap();
        let size = spectrum.fold(0.0, |size, value| value.abs().max(size));
        let mut scaled = vectors.clone();
        scale_rows(&mut scaled, &values);
        assert!(values.iter().zip(spectrum).all(|(a, b)| (a - b).abs() <= 1e-13 * size));
        assert!(largest(&(product(&vectors, a) - scaled)) <= 1e-13 * size);
        assert!(largest(&(row_gram(&vectors) - Array2::<f64>::eye(count))) < 1e-13);
    }

    #[test]
    fn planted_spectra_are_found() {
        type Spectrum = fn(f64) -> f64;
        let spectra: [(Spectrum, bool); 7] = [
            (|k| 1.0 / (1.0 + k), true),
            (|k| 1e-100 * (10.0 - k), true),
            (|k| 1e100 * (1.0 - 1e-5 * k), true),
            (|k| 0.1f64.powf(k), false),
            (|k| 1.0 - 1e-12 * k, false),
            (|k| f64::from(k < 5.0), false),
            (|_| 0.0, false),
        ];
        for (side, count) in [(13, 1), (17, 8), (64, 23), (65, 24), (130, 25), (200, 49)] {
            let noise = |(i, j): (usize, usize)| ((i * side + j).pow(2) as f64).sin();
            for basis in
                [orthonormal_rows(&Array2::from_shape_fn((side, side), noise)), Array2::eye(side)]
            {
                for (value, is_separated) in spectra {
                    let spectrum = Array1::from_iter((0..side).map(|k| value(k as f64)));
                    let a = product(&(&basis.t() * &spectrum), &basis);
                    check(&a, &spectrum, count);
                    assert!(separated_pairs(&a, count).is_some() || !is_separated);
                }
            }
        }
    }

    #[test]
    fn zero_pivots_and_near_twins_agree_with_the_full_solver() {
        // With a flat diagonal, shifts meet pivots of zero. Wilkinson's has its values in pairs.
        for (side, slope) in [(21, 0.0), (40, 0.0), (21, 1.0), (41, 1.0)] {
            let a = Array2::from_shape_fn((side, side), |(i, j)| match i.abs_diff(j) {
                0 => slope * i.abs_diff(side / 2) as f64,
                distance => f64::from(distance == 1),
            });
            (1..=side).for_each(|count| check(&a, &eigen(&a).unwrap().0, count));
        }
    }

    #[test]
    fn values_that_are_not_numbers_are_an_error() {
        assert!(leading_eigen(&Array2::from_elem((20, 20), f64::NAN), 2).is_err());
    }
}
