//! Oblique rotations of an orthonormal basis, toward entries that a penalty favours.
//!
//! Each is a likelihood with the basis's columns as samples. Its determinant keeps the rows apart.

use ndarray::{Array2, Zip};
use tenfold_core::Result;
use tenfold_linalg::{Matrix, product};

use crate::components::likelihood::{Likelihood, Terms, minimise};
use crate::components::rotation::{unit_rows, varimax};
use crate::components::settling::Settling;
use crate::{Fit, Job};

/// What an entry costs.
#[derive(Clone, Copy)]
pub(super) enum Penalty {
    /// Its magnitude, rounded off within `width` of zero.
    Magnitude { width: f64 },
    /// Half its square, and `weight` times that of its distance outside `low..high`.
    Walls { low: f64, high: f64, weight: f64 },
}

impl Penalty {
    /// The value, the slope and the curvature.
    pub(super) fn at(self, y: f64) -> [f64; 3] {
        match self {
            Self::Magnitude { width } => {
                let size = (y * y + width * width).sqrt();
                [size, y / size, width * width / (size * size * size)]
            }
            Self::Walls { low, high, weight } => {
                let beyond = y - y.clamp(low, high);
                let curvature = if beyond == 0.0 { 1.0 } else { 1.0 + weight };
                [(y * y + weight * beyond * beyond) / 2.0, y + weight * beyond, curvature]
            }
        }
    }
}

/// A basis scaled to a mean square of 1, and the penalty of each row.
struct Penalised<F> {
    samples: Array2<f64>,
    penalty: F,
}

impl<F: Fn(usize) -> Penalty> Likelihood for Penalised<F> {
    type Moments = Array2<f64>;

    fn measure(&self, w: &Matrix) -> Result<Array2<f64>> {
        Ok(product(w, &self.samples))
    }

    fn terms(&self, _: &Matrix, y: &Array2<f64>) -> Terms {
        let (mut loss, mut slopes, mut curvatures) = (0.0, y.clone(), y.clone());
        Zip::indexed(&mut slopes).and(&mut curvatures).for_each(|(row, _), slope, curvature| {
            let value;
            [value, *slope, *curvature] = (self.penalty)(row).at(*slope);
            loss += value;
        });
        let len = y.ncols() as f64;
        Terms {
            loss: loss / len,
            slope: product(&slopes, &y.t()) / len,
            curvature: product(&curvatures, &y.pow2().t()) / len,
        }
    }

    fn rounding(&self) -> f64 {
        1e-11
    }
}

/// The rotation of `basis` that is best under a penalty.
pub(super) struct Rotated {
    /// With unit rows.
    pub(super) rotation: Array2<f64>,
    pub(super) loss: f64,
    pub(super) fit: Fit,
}

/// Improves the rotation `start` of `basis`.
pub(super) fn rotate(
    job: &Job<'_>,
    basis: &Matrix,
    start: Array2<f64>,
    penalty: impl Fn(usize) -> Penalty,
) -> Result<Rotated> {
    let mut penalised = Penalised { samples: basis * (basis.ncols() as f64).sqrt(), penalty };
    let mut settling = Settling::begin(job, "rotating a factor", 1000, 1e-3)?;
    let point = minimise(&mut penalised, start, &mut settling)?;
    Ok(Rotated { rotation: unit_rows(point.w), loss: point.loss, fit: settling.finish() })
}

/// The rows that span `basis` with the least sum of magnitudes. Varimax gives the start, and the
/// magnitude is smoothed less at each stage.
pub(super) fn sparsest(job: &Job<'_>, basis: &Matrix) -> Result<(Array2<f64>, Fit)> {
    let smoothed = |width| move |_| Penalty::Magnitude { width };
    let rough = rotate(job, basis, varimax(basis)?, smoothed(0.3))?;
    let fine = rotate(job, basis, rough.rotation, smoothed(0.03))?;
    Ok((product(&fine.rotation, basis), fine.fit))
}
