//! Samples of some variables, checked and centred by one scan.

use ndarray::{Array1, Array2, Axis};
use tenfold_core::{Result, Summary, Tensor, ensure, shape_text};
use tenfold_linalg::peak;

use crate::input::{Input, Missing, power_of_two_near};
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Job, Modes};

/// A tensor with one sample in each fibre. Its variables are numbered as they are stored.
pub(super) struct Centred<'a> {
    /// The values as they were given.
    pub(super) matrix: Unfolding<'a>,
    pub(super) mean: Array1<f64>,
    /// A power of two near the greatest distance of any value from its mean. Sums of squares are
    /// kept in this unit.
    pub(super) scale: f64,
    /// The same for each variable, over `scale`.
    pub(super) spreads: Array1<f64>,
    summaries: Vec<Summary>,
}

impl<'a> Centred<'a> {
    /// Scans `x`, whose variables lie along `mode`.
    pub(super) fn scan(job: &Job<'_>, x: &Tensor<'a>, mode: &Modes) -> Result<Self> {
        mode.unfolded(x.shape())?;
        ensure!(!x.is_empty(), "the tensor is empty: its shape is {}", shape_text(x.shape()));
        let x = job.rereadable(x)?;
        let matrix = Unfolding::new(&x, mode.axes())?;
        job.monitor.begin_phase("checking the input", None)?;
        let summaries = job.summaries(&matrix.tensor, FIBRE)?;
        if summaries.iter().any(|summary| summary.missing > 0 || !summary.sum.is_finite()) {
            Input::check(job, &x, Missing::Refused)?;
        }
        let samples = matrix.fibres() as f64;
        // The clamp gives a flat variable its one value exactly, so that it centres to zero.
        let mean =
            Array1::from_iter(summaries.iter().map(|s| (s.sum / samples).clamp(s.min, s.max)));
        let reach = |(s, mean): (&Summary, &f64)| (s.max - mean).max(mean - s.min);
        let reaches = Array1::from_iter(summaries.iter().zip(&mean).map(reach));
        let scale = power_of_two_near(peak(&reaches));
        ensure!(
            (1e-140..1e140).contains(&scale),
            "the values vary by about {scale:.0e}, so their variance is beyond the range of f64"
        );
        let spreads = reaches.mapv(|reach| power_of_two_near(reach / scale));
        Ok(Self { matrix, mean, scale, spreads, summaries })
    }

    pub(super) fn variables(&self) -> usize {
        self.matrix.len()
    }

    pub(super) fn samples(&self) -> usize {
        self.matrix.fibres()
    }

    /// The centred values over `scale`.
    pub(super) fn evenly_scaled(&self) -> Result<Tensor<'a>> {
        self.divided_by(&Array1::ones(self.variables()))
    }

    /// The centred values over `scale` and `spreads`, so that `f32` holds every variable.
    pub(super) fn each_scaled(&self) -> Result<Tensor<'a>> {
        self.divided_by(&self.spreads)
    }

    fn divided_by(&self, spreads: &Array1<f64>) -> Result<Tensor<'a>> {
        let gains = Vec::from_iter(spreads.iter().map(|spread| (spread * self.scale).recip()));
        self.matrix.tensor.shifted_along(FIBRE, &self.mean.to_vec(), &gains)
    }

    /// Whether leaving the means in loses at most two bits, and one scale suits every variable.
    pub(super) fn is_nearly_centred(&self) -> bool {
        let samples = self.samples() as f64;
        self.summaries.iter().all(|s| s.sum * s.sum / samples <= 0.75 * s.squares)
            && self.spreads.iter().all(|&spread| spread > 1e-6)
    }

    /// The sum of the squares of [`Centred::evenly_scaled`].
    pub(super) fn squares(&self, job: &Job<'_>) -> Result<f64> {
        let about_zero: f64 = self.summaries.iter().map(|summary| summary.squares).sum();
        let about_mean = about_zero - self.samples() as f64 * self.mean.dot(&self.mean);
        if about_mean > 1e-4 * about_zero {
            return Ok(about_mean / self.scale / self.scale);
        }
        Ok(job.summary(&self.evenly_scaled()?)?.squares)
    }

    /// The mean of each variable, in C order.
    pub(super) fn mean_in_order(&self) -> Array1<f64> {
        self.in_order(self.mean.clone().insert_axis(Axis(0))).remove_axis(Axis(0))
    }

    /// Rows over the variables, in C order.
    pub(super) fn in_order(&self, rows: Array2<f64>) -> Array2<f64> {
        self.matrix.to_logical(rows)
    }
}
