//! Progress, cancellation and the counts of one job.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The least time between two reports from inside a pass.
const REPORT_EVERY: Duration = Duration::from_millis(50);

/// Where a job stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// What the job is doing, such as `checking the input`.
    pub phase: &'static str,
    /// The iterations finished in this phase.
    pub iteration: usize,
    /// The most iterations that the phase may take, if it iterates.
    pub max_iter: Option<usize>,
    /// The latest relative error, if there is one.
    pub relative_error: Option<f64>,
    /// How much of the current pass is done, from 0 to 1.
    pub pass_fraction: f64,
    /// Whether any phase has finished an iteration, so that [`Flow::Finish`] has a model to keep.
    pub has_iterated: bool,
}

impl Progress {
    /// How much of the phase is done, from 0 to 1, if it takes all the iterations that it may.
    pub fn fraction(&self) -> f64 {
        ((self.iteration as f64 + self.pass_fraction) / self.max_iter.unwrap_or(1).max(1) as f64)
            .min(1.0)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.phase)?;
        if let Some(max_iter) = self.max_iter {
            write!(f, ", iteration {} of at most {max_iter}", self.iteration)?;
        }
        self.relative_error.map_or(Ok(()), |error| write!(f, ", error {error:.5}"))
    }
}

/// A progress callback's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Go on.
    Continue,
    /// Stop iterating, and return the best model so far, marked as not converged.
    Finish,
    /// Stop at once with [`Error::Cancelled`].
    Cancel,
}

/// A progress callback. Any thread of the job may call it, but only one at a time.
pub type Observer = Arc<dyn Fn(&Progress) -> Flow + Send + Sync>;

/// The work that a job took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    /// Passes over the input. Passes over smaller intermediates do not count.
    pub passes: u64,
    /// Bytes sent to the device.
    pub bytes_uploaded: u64,
    /// Shader dispatches.
    pub dispatches: u64,
    /// Times that the host waited for the device.
    pub host_waits: u64,
    /// Buffers and pipelines created on the device.
    pub device_objects: u64,
    /// The most working memory in use at once.
    pub peak_bytes: u64,
}

/// One of the counts in [`Stats`].
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// [`Stats::passes`]
    Passes,
    /// [`Stats::bytes_uploaded`]
    BytesUploaded,
    /// [`Stats::dispatches`]
    Dispatches,
    /// [`Stats::host_waits`]
    HostWaits,
    /// [`Stats::device_objects`]
    DeviceObjects,
}

/// Shared by a job and its backend: both report to it, and learn from it when to stop.
#[derive(Default)]
pub struct Monitor {
    observer: Option<Observer>,
    state: Mutex<State>,
    counts: [AtomicU64; 5],
    finishing: AtomicBool,
}

#[derive(Default)]
struct State {
    progress: Progress,
    pass_len: usize,
    reported: Option<Instant>,
    cancelled: bool,
}

impl Monitor {
    /// A monitor that reports to `observer`.
    pub fn new(observer: Option<Observer>) -> Self {
        Self { observer, ..Self::default() }
    }

    /// Starts a phase of the job.
    pub fn begin_phase(&self, phase: &'static str, max_iter: Option<usize>) -> Result<()> {
        let mut state = self.state();
        let has_iterated = state.progress.has_iterated;
        state.progress = Progress { phase, max_iter, has_iterated, ..Progress::default() };
        self.report(&mut state)
    }

    /// Records that an iteration of the phase has ended.
    pub fn end_iteration(&self, relative_error: Option<f64>) -> Result<()> {
        let mut state = self.state();
        state.progress.iteration += 1;
        state.progress.has_iterated = true;
        state.progress.relative_error = relative_error.or(state.progress.relative_error);
        self.report(&mut state)
    }

    /// Starts a pass over `len` values.
    pub fn begin_pass(&self, len: usize) {
        let mut state = self.state();
        state.pass_len = len;
        state.progress.pass_fraction = 0.0;
    }

    /// Records that `len` more values of the pass are done. Backends call this after each tile.
    pub fn advance(&self, len: usize) -> Result<()> {
        if self.observer.is_none() {
            return Ok(());
        }
        let mut state = self.state();
        let share = len as f64 / state.pass_len.max(1) as f64;
        state.progress.pass_fraction = (state.progress.pass_fraction + share).min(1.0);
        let recent = state.reported.is_some_and(|time| time.elapsed() < REPORT_EVERY);
        if recent && !state.cancelled { Ok(()) } else { self.report(&mut state) }
    }

    /// Whether the observer has asked for the best model so far.
    pub fn is_finishing(&self) -> bool {
        self.finishing.load(Relaxed)
    }

    /// Adds to a count.
    pub fn count(&self, counter: Counter, amount: usize) {
        self.counts[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    /// The counts so far, with the backend's own `peak_bytes`.
    pub fn stats(&self, peak_bytes: usize) -> Stats {
        let count = |counter: Counter| self.counts[counter as usize].load(Relaxed);
        Stats {
            passes: count(Counter::Passes),
            bytes_uploaded: count(Counter::BytesUploaded),
            dispatches: count(Counter::Dispatches),
            host_waits: count(Counter::HostWaits),
            device_objects: count(Counter::DeviceObjects),
            peak_bytes: peak_bytes as u64,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, state: &mut State) -> Result<()> {
        if let Some(observer) = self.observer.as_ref().filter(|_| !state.cancelled) {
            state.reported = Some(Instant::now());
            match observer(&state.progress) {
                Flow::Continue => {}
                Flow::Finish => self.finishing.store(true, Relaxed),
                Flow::Cancel => state.cancelled = true,
            }
        }
        if state.cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }
}
