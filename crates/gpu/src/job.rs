//! What the passes of one job share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tenfold_core::{Budget, Monitor};
use tenfold_plan::workspace;
use tenfold_shaders::{Kernel, Variant};

use crate::device::lock;
use crate::measure::Stopwatch;
use crate::tune::Tuning;
use crate::{AdapterKind, Gpu};

/// The most host memory that results spilled from a card take, before they go to scratch files.
const MOST_SPILLED: usize = 4 << 30;

/// More than a pass takes before it plans its tiles.
const OVERHEAD: usize = 16 << 10;

pub(crate) struct Job {
    pub(crate) gpu: Gpu,
    pub(crate) budget: Budget,
    /// For results that leave the device. Unless it has memory of its own, this is `budget`.
    pub(crate) host_budget: Budget,
    /// Whether a tensor has not fitted, and so would take more memory under a higher limit.
    pub(crate) crowded: AtomicBool,
    /// The submissions that the device is not known to have finished.
    pub(crate) in_flight: Arc<AtomicUsize>,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) stopwatch: Mutex<Option<Stopwatch>>,
    /// The device's tuning as the job began, so that its rounding stays the same throughout.
    pub(crate) tuning: Mutex<Tuning>,
}

impl Job {
    pub(crate) fn new(gpu: &Gpu, budget: Budget, monitor: Arc<Monitor>) -> Arc<Self> {
        let host_budget = match gpu.info().kind {
            AdapterKind::Discrete => Budget::new(budget.limit().min(MOST_SPILLED)),
            _ => budget.clone(),
        };
        Arc::new(Self {
            gpu: gpu.clone(),
            budget,
            host_budget,
            crowded: false.into(),
            in_flight: Arc::default(),
            monitor,
            stopwatch: Mutex::default(),
            tuning: Mutex::new(lock(&gpu.0.tuning).clone()),
        })
    }

    /// How to do the work of a standard kernel.
    pub(crate) fn variant(&self, kernel: Kernel) -> Variant {
        let tuned = lock(&self.tuning).get(&kernel).copied();
        let runs = |&variant: &Variant| self.gpu.can_run(kernel.under(variant));
        tuned.filter(runs).unwrap_or_else(|| self.gpu.untuned(kernel))
    }

    /// The first of these fused `kernels` that the device can run, unless it does better without.
    pub(crate) fn fusing(&self, kernels: impl IntoIterator<Item = Kernel>) -> Option<Kernel> {
        let first = kernels.into_iter().find(|&kernel| self.gpu.can_run(kernel));
        first.filter(|&kernel| self.variant(kernel) != Variant::Unfused)
    }

    /// The kernel that does the work of a standard one.
    pub(crate) fn tuned(&self, kernel: Kernel) -> Kernel {
        kernel.under(self.variant(kernel))
    }

    /// The bytes that a pass can count on.
    pub(crate) fn workspace(&self) -> usize {
        workspace(self.budget.limit()).min(self.budget.free())
    }

    /// Whether a tensor of `bytes` may stay on the device.
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        let fits = bytes <= self.budget.free().saturating_sub(self.workspace());
        self.crowded.fetch_or(!fits, Relaxed);
        fits
    }

    /// The least limit that is sure to leave `bytes` free at this point of the job.
    pub(crate) fn limit_for(&self, bytes: usize) -> usize {
        let used = self.budget.limit() - self.budget.free();
        // However tensors grow, they leave the workspace.
        if self.crowded.load(Relaxed) { 4 * (bytes + OVERHEAD) } else { used + bytes }
    }
}
