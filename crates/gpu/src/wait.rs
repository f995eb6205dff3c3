//! Waiting for the device. A pass waits only for what it must read, and leaves the rest queued.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tenfold_core::{Counter, Result};

use crate::job::Job;

/// How long a wait goes without reporting progress, and so without noticing a cancellation.
const PATIENCE: Duration = Duration::from_millis(50);

impl Job {
    /// Waits for whatever the job's passes have left in the queue.
    pub(crate) fn settle(&self) -> Result<()> {
        let idle = || self.in_flight.load(Relaxed) == 0;
        if idle() { Ok(()) } else { self.wait_until(true, &0.into(), idle) }
    }

    /// Waits for `done`, and reports the `values` that the device finishes meanwhile. Unless it is
    /// the `last` wait, later work is queued, and waiting for the queue to empty would leave the
    /// device idle.
    pub(crate) fn wait_until(
        &self,
        last: bool,
        values: &AtomicUsize,
        done: impl Fn() -> bool,
    ) -> Result<()> {
        for round in 0usize.. {
            if last {
                self.poll(Some(PATIENCE))?;
            } else if !done() {
                self.poll(None)?;
            }
            let done = done();
            self.monitor.count(Counter::HostWaits, usize::from(round == 0 && (last || !done)));
            self.gpu.check_alive()?;
            self.monitor.advance(values.swap(0, Relaxed))?;
            if done {
                break;
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Runs the callbacks of finished work, after waiting up to `timeout` for all of it.
    fn poll(&self, timeout: Option<Duration>) -> Result<()> {
        use wgpu::wgt::PollType;
        let gpu = &self.gpu;
        // wgpu's own `poll` panics when it meets a device error.
        let core =
            gpu.device().as_core().ok_or_else(|| gpu.failure("it is not a native device"))?;
        let wait =
            timeout.map_or(PollType::Poll, |_| PollType::Wait { submission_index: None, timeout });
        match core.poll(wait) {
            Err(fault) if fault.to_poll_error().is_none() => Err(gpu.failure(fault)),
            _ => Ok(()),
        }
    }
}
