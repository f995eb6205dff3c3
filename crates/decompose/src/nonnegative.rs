//! Nonnegative least-squares steps for a factor that is kept on the host.

use ndarray::{Array1, Array2, Axis, Zip, s};
use tenfold_core::{FLOOR, Rule};
use tenfold_linalg::{Matrix, add_product, product};

/// The columns that go through all their rounds together, while they are in cache.
const STRIP: usize = 512;

/// Steps each column `h` of `factor` on `½ hᵀ gram h − (target − l1)ᵀ h`, as [`Rule`] says.
pub(crate) fn step(
    rule: Rule,
    factor: &mut Matrix,
    gram: &Matrix,
    target: &Matrix,
    l1: &Array1<f64>,
) {
    let Rule::Coordinate { rounds } = rule else {
        let fitted = product(gram, factor) + l1.view().insert_axis(Axis(1));
        return Zip::from(factor)
            .and(target)
            .and(&fitted)
            .for_each(|h, &p, &fit| *h = (*h * p / fit.max(FLOOR)).max(FLOOR));
    };
    let strips =
        factor.axis_chunks_iter_mut(Axis(1), STRIP).zip(target.axis_chunks_iter(Axis(1), STRIP));
    for (mut strip, target) in strips {
        let mut gradient = Array2::zeros((1, strip.ncols()));
        for k in (0..rounds).flat_map(|_| 0..gram.nrows()).filter(|&k| gram[[k, k]] > 0.0) {
            gradient.assign(&target.slice(s![k..=k, ..]));
            add_product(&mut gradient, -1.0, &gram.slice(s![k..=k, ..]), &strip);
            let (l1, rate) = (l1[k], gram[[k, k]].recip());
            strip.row_mut(k).zip_mut_with(&gradient.row(0), |h, slope| {
                *h = (*h + (slope - l1) * rate).max(0.0)
            });
        }
    }
}
