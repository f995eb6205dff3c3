//! Infomax as maximum likelihood on the full batch, with one pass for each evaluation.

use ndarray::{Array1, Array2, Axis};
use tenfold_core::{Contrast, Result};
use tenfold_linalg::{Matrix, product, row_gram};

use super::whitening::{Moments, White};
use crate::Job;
use crate::components::likelihood::{Likelihood, Terms};

/// The densities `pᵢ(y) = gaussian · y² / 2 + weights[i] · log cosh y`.
pub(super) struct Infomax<'a> {
    job: &'a Job<'a>,
    white: &'a White<'a>,
    gaussian: f64,
    weights: Array1<f64>,
}

impl<'a> Infomax<'a> {
    /// The extended form (Lee, Girolami and Sejnowski, 1999) gives each source a weight of 1 or
    /// −1, as it is more or less peaked than a Gaussian. The logistic density is that of `2 y`.
    pub(super) fn new(
        job: &'a Job<'a>,
        white: &'a White<'a>,
        extended: bool,
        count: usize,
    ) -> Self {
        let (gaussian, weight) = if extended { (1.0, 0.0) } else { (0.0, 2.0) };
        Self { job, white, gaussian, weights: Array1::from_elem(count, weight) }
    }
}

/// `E[sech² y] E[y²] − E[y tanh y]` for each source, from log cosh moments. It is zero for a
/// Gaussian, and positive for a source with a sharper peak.
pub(super) fn peakedness(w: &Matrix, moments: &Moments) -> Array1<f64> {
    &moments.means.row(1) * &w.pow2().sum_axis(Axis(1)) - (w * &*moments.cross).sum_axis(Axis(1))
}

impl Likelihood for Infomax<'_> {
    type Moments = Moments;

    fn measure(&self, w: &Matrix) -> Result<Moments> {
        self.white.moments(self.job, w, Contrast::LogCosh, true)
    }

    fn terms(&self, w: &Matrix, Moments { cross, means }: &Moments) -> Terms {
        let Self { gaussian, ref weights, .. } = *self;
        // The samples are white, so the Gaussian part needs none of them.
        let covariance = row_gram(w);
        let curvature = Array2::from_shape_fn(w.dim(), |(i, j)| match i == j {
            true => gaussian * covariance[[i, i]] + weights[i] * means[[2, i]],
            false => (gaussian + weights[i] * means[[1, i]]) * covariance[[j, j]],
        });
        Terms {
            loss: gaussian * covariance.diag().sum() / 2.0 + weights.dot(&means.row(0)),
            slope: product(cross, &w.t()) * weights.view().insert_axis(Axis(1))
                + covariance * gaussian,
            curvature,
        }
    }

    fn adapt(&mut self, w: &Matrix, moments: &Moments) -> bool {
        if self.gaussian == 0.0 {
            return false;
        }
        // A source that is Gaussian to within sampling error would otherwise switch for ever.
        let doubt = 0.1 / self.white.samples().sqrt();
        let before = self.weights.clone();
        self.weights.zip_mut_with(&peakedness(w, moments), |weight, peakedness| {
            *weight = (peakedness + doubt * *weight).signum();
        });
        self.weights != before
    }

    fn rounding(&self) -> f64 {
        10.0 * self.job.epsilon() * self.white.gain * self.weights.len() as f64
    }
}
