//! What the passes of one job share.

use std::sync::{Arc, Mutex};

use tenfold_core::{Budget, Monitor};
use tenfold_plan::workspace;

use crate::measure::Stopwatch;
use crate::{AdapterKind, Gpu};

/// The most host memory that results spilled from a card take, before they go to scratch files.
const MOST_SPILLED: usize = 4 << 30;

pub(crate) struct Job {
    pub(crate) gpu: Gpu,
    pub(crate) budget: Budget,
    /// For results that leave the device. Unless it has memory of its own, this is `budget`.
    pub(crate) host_budget: Budget,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) stopwatch: Mutex<Option<Stopwatch>>,
}

impl Job {
    pub(crate) fn new(gpu: &Gpu, budget: Budget, monitor: Arc<Monitor>) -> Arc<Self> {
        let host_budget = match gpu.info().kind {
            AdapterKind::Discrete => Budget::new(budget.limit().min(MOST_SPILLED)),
            _ => budget.clone(),
        };
        let (gpu, stopwatch) = (gpu.clone(), Mutex::default());
        Arc::new(Self { gpu, budget, host_budget, monitor, stopwatch })
    }

    /// The bytes that a pass can count on.
    pub(crate) fn workspace(&self) -> usize {
        workspace(self.budget.limit()).min(self.budget.free())
    }

    /// The bytes that more resident tensors may take.
    pub(crate) fn room(&self) -> usize {
        self.budget.free() - self.workspace()
    }
}
