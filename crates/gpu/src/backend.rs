//! The backend that a job sees.

use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array2, ArrayView2};
use tenfold_core::{
    Backend, Budget, Compared, Comparison, Float, Map, Monitor, Result, Summary, Tensor, Totals,
};
use tenfold_shaders::{Kernel, Variant};

use crate::device::lock;
use crate::job::Job;
use crate::passes::{compare, contract, halves, scan, sweep};
use crate::pool::SPARE;
use crate::{Ceilings, Gpu, measure, resident};

/// Runs one job's passes on a [`Gpu`].
pub struct GpuBackend(Arc<Job>);

impl GpuBackend {
    /// A backend whose buffers stay within `memory_limit`, or [`Gpu::default_memory_limit`].
    pub fn new(gpu: &Gpu, memory_limit: Option<usize>, monitor: Arc<Monitor>) -> Result<Self> {
        gpu.check_alive()?;
        gpu.check_limits()?;
        let limit = memory_limit.unwrap_or_else(|| gpu.default_memory_limit());
        Ok(Self(Job::new(gpu, Budget::new(limit), monitor)))
    }

    /// The limit in force.
    pub fn memory_limit(&self) -> usize {
        self.0.budget.limit()
    }

    /// Waits for the passes that have returned with their work still queued: those whose only
    /// result stays on the device.
    pub fn settle(&self) -> Result<()> {
        self.guarded(|job| job.settle())
    }

    /// Runs `passes`, and also returns the time that the device spent in this backend's kernels.
    /// There is none if the device has no timestamp queries, or after 2048 dispatches.
    pub fn timed<T>(&self, passes: impl FnOnce() -> Result<T>) -> Result<(T, Option<Duration>)> {
        self.guarded(|job| measure::timed(job, passes))
    }

    pub(crate) fn ceilings(&self) -> Result<Ceilings> {
        self.guarded(measure::ceilings)
    }

    /// Runs `kernel` as `variant` from now on, and every other as if the device were not tuned.
    #[doc(hidden)]
    pub fn force(&self, kernel: Kernel, variant: Variant) {
        *lock(&self.0.tuning) = [(kernel, variant)].into();
    }

    fn guarded<T>(&self, work: impl FnOnce(&Arc<Job>) -> Result<T>) -> Result<T> {
        self.0.gpu.guarded(|| work(&self.0))
    }
}

impl Drop for GpuBackend {
    fn drop(&mut self) {
        // A job leaves no work behind, unless cancelled. A fault shows when a result is next used.
        self.settle().ok();
        lock(&self.0.gpu.0.pool).trim(SPARE);
    }
}

impl Backend for GpuBackend {
    fn name(&self) -> String {
        self.0.gpu.info().name.clone()
    }

    fn float(&self) -> Float {
        Float::F32
    }

    fn peak_bytes(&self) -> usize {
        self.0.budget.peak()
    }

    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        self.guarded(|job| resident::load(job, x))
    }

    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
        self.guarded(|job| scan::run(job, x, mode))
    }

    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.guarded(|job| halves::product(job, x, mode, matrix))
    }

    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.guarded(|job| contract::run(job, x, mode, components, matrix))
    }

    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        self.guarded(|job| halves::gram(job, x, mode, y))
    }

    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        projection: ArrayView2<'_, f64>,
        map: Map<'_>,
    ) -> Result<Totals> {
        self.guarded(|job| sweep::run(job, x, mode, projection, map))
    }

    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        self.guarded(|job| compare::run(job, x, mode, basis, weights, comparison))
    }
}
