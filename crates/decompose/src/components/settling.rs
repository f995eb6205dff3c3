//! A stopping rule for iterations that measure their own distance from a solution.

use tenfold_core::Result;

use crate::stopping::Stopping;
use crate::{Fit, Job};

/// Counts and reports iterations until some size, such as that of a gradient, is below `tol`.
pub(super) struct Settling<'a> {
    stopping: Stopping<'a>,
    pub(super) tol: f64,
}

impl<'a> Settling<'a> {
    pub(super) fn begin(
        job: &Job<'a>,
        phase: &'static str,
        max_iter: usize,
        tol: f64,
    ) -> Result<Self> {
        Ok(Self { stopping: Stopping::begin(job, phase, max_iter, tol)?, tol })
    }

    pub(super) fn goes_on(&self) -> bool {
        self.stopping.goes_on()
    }

    pub(super) fn watch(&mut self, size: f64) {
        self.stopping.fit.converged = size < self.tol;
        self.stopping.fit.history.push(size);
    }

    pub(super) fn end_iteration(&mut self) -> Result<()> {
        self.stopping.end_iteration(None)
    }

    pub(super) fn finish(self) -> Fit {
        self.stopping.fit
    }
}
