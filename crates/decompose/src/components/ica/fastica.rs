//! Symmetric FastICA (Hyvärinen, 1999), with one pass for each iteration.

use ndarray::{Array1, Array2, Axis};
use tenfold_core::{Contrast, Result};
use tenfold_linalg::{Matrix, scale_rows};

use super::infomax::peakedness;
use super::whitening::White;
use crate::Job;
use crate::components::rotation::nearest_orthonormal;
use crate::components::settling::Settling;

/// Improves the orthogonal `w`. Also returns each source's [`peakedness`], where the contrast
/// measures it.
pub(super) fn solve(
    job: &Job<'_>,
    white: &White<'_>,
    contrast: Contrast,
    mut w: Array2<f64>,
    settling: &mut Settling<'_>,
) -> Result<(Array2<f64>, Array1<f64>)> {
    let (mut before, mut peaks, mut stride) = (None::<Array2<f64>>, Array1::zeros(0), 1.0f64);
    while settling.goes_on() {
        let moments = white.moments(job, &w, contrast, false)?;
        let slopes = moments.means.row(1).insert_axis(Axis(1));
        let mut next = nearest_orthonormal(&(&moments.cross - &w * &slopes))?;
        let signs = (&next * &w).sum_axis(Axis(1)).signum();
        scale_rows(&mut next, &signs);
        let change = turn(&next, &w);
        // Real data can make the iteration swing between two points. Shorter steps end that.
        let swings = before.as_ref().is_some_and(|before| turn(&next, before) < change / 2.0);
        stride = if swings { (stride / 2.0).max(0.125) } else { (stride * 1.1).min(1.0) };
        if stride < 1.0 {
            next = nearest_orthonormal(&(next * stride + &w * (1.0 - stride)))?;
        }
        if contrast == Contrast::LogCosh {
            peaks = peakedness(&w, &moments);
        }
        before = Some(std::mem::replace(&mut w, next));
        settling.watch(change);
        settling.end_iteration()?;
    }
    Ok((w, peaks))
}

/// `1 − |cos|` of the greatest angle between matching unit rows.
fn turn(a: &Matrix, b: &Matrix) -> f64 {
    (a * b).sum_axis(Axis(1)).fold(0.0, |most, cosine| (1.0 - cosine.abs()).max(most))
}
