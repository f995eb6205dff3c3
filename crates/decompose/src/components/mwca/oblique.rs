//! Oblique rotations of an orthonormal basis, toward entries that a penalty favours.
//!
//! Each is a likelihood with the basis's columns as samples. Its determinant keeps the rows apart.

use ndarray::{Array2, Axis};
use tenfold_core::{Result, in_parallel, simd};
use tenfold_linalg::{Matrix, product};

use crate::components::likelihood::{Likelihood, Terms, minimise};
use crate::components::rotation::{unit_rows, varimax};
use crate::components::settling::Settling;
use crate::{Fit, Job};

/// The samples that are measured at once, while they are in cache.
pub(super) const STRIP: usize = 1024;

/// What an entry costs.
#[derive(Clone, Copy)]
pub(super) enum Penalty {
    /// Its magnitude, rounded off within `width` of zero.
    Magnitude { width: f64 },
    /// Half its square, and `weight` times that of its distance outside `low..high`.
    Walls { low: f64, high: f64, weight: f64 },
}

impl Penalty {
    /// Replaces each of `ys` by its cost, and gives the slope and the curvature there.
    pub(super) fn apply(self, ys: &mut [f64], slopes: &mut [f64], curvatures: &mut [f64]) {
        simd().dispatch(
            #[inline(always)]
            || {
                for ((y, slope), curvature) in ys.iter_mut().zip(slopes).zip(curvatures) {
                    [*y, *slope, *curvature] = self.at(*y);
                }
            },
        );
    }

    #[inline(always)]
    fn at(self, y: f64) -> [f64; 3] {
        match self {
            Self::Magnitude { width } => {
                let size = (y * y + width * width).sqrt();
                let inverse = size.recip();
                [size, y * inverse, width * width * inverse.powi(3)]
            }
            Self::Walls { low, high, weight } => {
                let beyond = y - y.max(low).min(high);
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

impl<F: Fn(usize) -> Penalty> Penalised<F> {
    /// The sums over some of the samples, each times `share`.
    fn strip(&self, w: &Matrix, samples: &Matrix, share: f64) -> Terms {
        let y = product(w, samples);
        let [mut costs, mut slopes, mut curvatures] = [(); 3].map(|()| y.clone());
        let [a, b, c] = [&mut costs, &mut slopes, &mut curvatures]
            .map(|all| all.as_slice_mut().expect("a product is in C order").chunks_mut(y.ncols()));
        for (row, ((costs, slopes), curvatures)) in a.zip(b).zip(c).enumerate() {
            (self.penalty)(row).apply(costs, slopes, curvatures);
        }
        Terms {
            loss: costs.sum() * share,
            slope: product(&slopes, &y.t()) * share,
            curvature: product(&curvatures, &y.mapv_into(|y| y * y).t()) * share,
        }
    }
}

impl<F: Fn(usize) -> Penalty + Sync> Likelihood for Penalised<F> {
    type Moments = Terms;

    fn measure(&self, w: &Matrix) -> Result<Terms> {
        let share = (self.samples.ncols() as f64).recip();
        let strips = self.samples.axis_chunks_iter(Axis(1), STRIP);
        let parts = in_parallel(strips, |samples| Ok(self.strip(w, &samples, share)))?;
        let add = |a: Terms, b: Terms| Terms {
            loss: a.loss + b.loss,
            slope: a.slope + b.slope,
            curvature: a.curvature + b.curvature,
        };
        Ok(parts.into_iter().reduce(add).expect("a mode has an index"))
    }

    fn terms(&self, _: &Matrix, terms: &Terms) -> Terms {
        terms.clone()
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
    penalty: impl Fn(usize) -> Penalty + Sync,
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
