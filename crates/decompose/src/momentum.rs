//! Extrapolation through the slow stretches of alternating least squares.

use ndarray::{Array, ArrayRef, Dimension, Zip};

/// How far each block is carried beyond its update. The share grows while the fit improves, and
/// falls back when it does not (after Ang, Cohen, Gillis and Hien).
#[derive(Clone, Copy)]
pub(crate) struct Momentum {
    share: f64,
    ceiling: f64,
    rests: bool,
}

impl Momentum {
    /// The first sweep has no step before it to follow.
    pub(crate) fn new() -> Self {
        Self { share: 0.4, ceiling: 1.0, rests: true }
    }

    /// Takes the outcome of a sweep.
    pub(crate) fn adapt(&mut self, improved: bool) {
        if improved {
            self.share = self.ceiling.min(self.share * 1.1);
            self.ceiling = (self.ceiling * 1.02).min(1.0);
        } else if !self.rests {
            self.ceiling = self.share;
            self.share /= 1.5;
        }
        self.rests = !improved;
    }

    /// `new`, carried further along its step from `old`.
    pub(crate) fn ahead<D: Dimension>(
        &self,
        old: &ArrayRef<f64, D>,
        new: &ArrayRef<f64, D>,
        nonnegative: bool,
    ) -> Array<f64, D> {
        let share = if self.rests { 0.0 } else { self.share };
        let least = if nonnegative { 0.0 } else { f64::NEG_INFINITY };
        Zip::from(new).and(old).map_collect(|new, old| (new + share * (new - old)).max(least))
    }
}
