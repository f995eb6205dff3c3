//! Checks a job's input, and brings it to a scale where `f32` neither overflows nor underflows.

use tenfold_core::{Result, Summary, Tensor, ensure, invalid};

use crate::Job;

/// Whether a method takes NaN as a missing value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    Allowed,
    Refused,
}

/// A checked input, divided by a power of two so that its largest magnitude is about 1.
pub(crate) struct Input<'a> {
    /// The scaled values, not yet loaded.
    pub(crate) tensor: Tensor<'a>,
    /// What they were divided by.
    pub(crate) scale: f64,
    /// Of the scaled values.
    pub(crate) summary: Summary,
}

impl<'a> Input<'a> {
    pub(crate) fn check(job: &Job<'_>, x: &Tensor<'a>, missing: Missing) -> Result<Self> {
        ensure!(x.ndim() > 0, "the input is a single number, not a tensor");
        let x = job.rereadable(&x.clone().counted(true))?;
        job.monitor.begin_phase("checking the input", None)?;
        let summary = job.summary(&x)?;
        if summary.peak().is_infinite() {
            let (index, value) = first_where(&x, f64::is_infinite)?;
            return Err(invalid!("the value at index {index:?} is {value}"));
        }
        if summary.missing > 0 && missing == Missing::Refused {
            let (index, _) = first_where(&x, f64::is_nan)?;
            return Err(invalid!(
                "the value at index {index:?} is NaN, and this method takes no missing values"
            ));
        }
        ensure!(summary.missing < x.len(), "every value is missing");
        let scale = power_of_two_near(summary.peak());
        let tensor = x.scaled(scale.recip());
        // Far from 1, the squares have left even f64's range.
        let summary = if (1e-100..1e100).contains(&scale) {
            summary.scaled(scale.recip())
        } else {
            job.summary(&tensor)?
        };
        Ok(Self { tensor, scale, summary })
    }

    /// The number of values that are not missing.
    pub(crate) fn observed(&self) -> usize {
        self.tensor.len() - self.summary.missing
    }

    /// The relative error of a model that leaves this sum of squares.
    pub(crate) fn relative_error(&self, residual: f64) -> f64 {
        if self.summary.squares > 0.0 {
            (residual.max(0.0) / self.summary.squares).sqrt()
        } else {
            0.0
        }
    }

    /// Whether a `residual` found by subtracting norms has too few digits left to report.
    pub(crate) fn cancels(&self, job: &Job<'_>, residual: f64) -> bool {
        residual < 1e3 * job.epsilon() * self.summary.squares
    }

    /// The relative error from `residual`, or from `measure` where that has cancelled.
    pub(crate) fn true_error(
        &self,
        job: &Job<'_>,
        residual: f64,
        measure: impl FnOnce() -> Result<f64>,
    ) -> Result<f64> {
        Ok(self.relative_error(if self.cancels(job, residual) { measure()? } else { residual }))
    }
}

/// The least power of two that is not below `peak`, within the range where its inverse is normal.
pub(crate) fn power_of_two_near(peak: f64) -> f64 {
    if peak > 0.0 { peak.log2().ceil().clamp(-1000.0, 1000.0).exp2() } else { 1.0 }
}

/// The first value, in C order, that is `offending`, with its index. There must be one.
pub(crate) fn first_where(
    x: &Tensor<'_>,
    offending: impl Fn(f64) -> bool,
) -> Result<(Vec<usize>, f64)> {
    let x = x.in_c_order()?;
    let mut values = vec![0.0; x.len().min(1 << 16)];
    for start in (0..x.len()).step_by(values.len()) {
        let len = values.len().min(x.len() - start);
        x.read(start, &mut values[..len])?;
        if let Some(offset) = values[..len].iter().position(|&value| offending(value)) {
            return Ok((x.layout().index_of(start + offset), values[offset]));
        }
    }
    Err(invalid!("the input changed while it was being read"))
}
