//! When an iteration has gone on long enough.

use tenfold_core::{Result, ensure};

use crate::{Fit, Job};

/// Counts iterations, reports them, and watches an error for a stall.
pub(crate) struct Stopping<'a> {
    job: Job<'a>,
    max_iter: usize,
    tol: f64,
    /// What has happened so far.
    pub(crate) fit: Fit,
}

impl<'a> Stopping<'a> {
    /// Starts a phase that iterates. With `tol` at zero it takes exactly `max_iter` iterations.
    pub(crate) fn begin(
        job: &Job<'a>,
        phase: &'static str,
        max_iter: usize,
        tol: f64,
    ) -> Result<Self> {
        check_tol(tol)?;
        job.monitor.begin_phase(phase, Some(max_iter))?;
        Ok(Self { job: *job, max_iter, tol, fit: Fit::default() })
    }

    /// Whether to take another iteration.
    pub(crate) fn goes_on(&self) -> bool {
        !self.fit.converged
            && self.fit.iterations < self.max_iter
            && !self.job.monitor.is_finishing()
    }

    /// Counts an iteration.
    pub(crate) fn end_iteration(&mut self, relative_error: Option<f64>) -> Result<()> {
        self.fit.iterations += 1;
        self.job.monitor.end_iteration(relative_error)
    }

    /// Records `error`. It has converged if it moved by no more than `tol` times `unit` since it
    /// was last recorded.
    pub(crate) fn watch(&mut self, error: f64, unit: f64) {
        self.watch_over(1, error, unit);
    }

    /// As [`Stopping::watch`], but `error` must be that near to each of the last `looks` records.
    pub(crate) fn watch_over(&mut self, looks: usize, error: f64, unit: f64) {
        let near = |earlier: &&f64| (*earlier - error).abs() <= self.tol * unit;
        let stalled = self.fit.history.iter().rev().take(looks).filter(near).count() == looks;
        self.fit.converged = stalled && self.tol > 0.0;
        self.fit.history.push(error);
    }
}

pub(crate) fn check_tol(tol: f64) -> Result<()> {
    ensure!((0.0..f64::INFINITY).contains(&tol), "tol must be zero or more, not {tol}");
    Ok(())
}
