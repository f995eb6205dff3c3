//! Extrapolation of a nonnegative factor along its last step, after Ang and Gillis (2019).

use ndarray::Array2;
use tenfold_linalg::{Matrix, inner};

/// How far to extrapolate. The share grows while that pays, and is cut back when it overshoots.
pub(crate) struct Momentum {
    share: f64,
    ceiling: f64,
    merit: f64,
}

impl Momentum {
    pub(crate) fn new() -> Self {
        Self { share: 0.5, ceiling: 1.0, merit: f64::NEG_INFINITY }
    }

    /// Where the next update should start, if not from `new`, which the last one reached from
    /// `ahead`. The `merit` of `new` is to be maximised, and is uncertain by `rounding`.
    pub(crate) fn carry(
        &mut self,
        old: &Matrix,
        ahead: &Matrix,
        new: &Matrix,
        merit: f64,
        rounding: f64,
    ) -> Option<Array2<f64>> {
        let gain = merit - std::mem::replace(&mut self.merit, merit);
        let step = new - old;
        // Where the merit is lost in rounding, an update that pulls against the step is the sign.
        let pulls_back = || inner(&(new - ahead), &step) < 0.0;
        if gain < -rounding || (gain < rounding && pulls_back()) {
            (self.ceiling, self.share) = (self.share, self.share / 1.5);
            return None;
        }
        self.share = self.ceiling.min(1.1 * self.share);
        self.ceiling = (1.05 * self.ceiling).min(1.0);
        Some((step * self.share + new).mapv_into(|value| value.max(0.0)))
    }
}
