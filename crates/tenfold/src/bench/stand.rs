//! One device, set up to time workloads.

use std::sync::Arc;
use std::time::Instant;

use tenfold_core::{Backend, Budget, Float, Monitor, Result, Tensor};
use tenfold_cpu::Cpu;
use tenfold_decompose::Job;
use tenfold_gpu::{Gpu, GpuBackend};

use super::workloads::{self, Step, Workload};
use crate::Options;
use crate::devices::{choose_gpu, default_host_memory};

/// A GPU or the CPU, in `f32`, with nothing to fall back on.
pub struct Stand {
    gpu: Option<(Gpu, GpuBackend)>,
    cpu: Cpu,
    monitor: Arc<Monitor>,
    budget: Budget,
    seed: u64,
}

impl Stand {
    /// The GPU that `options` name, or else the CPU.
    pub fn new(options: &Options) -> Result<Self> {
        options.check()?;
        let monitor = Arc::new(Monitor::default());
        let budget = Budget::new(options.memory_limit.unwrap_or_else(default_host_memory));
        let gpu = choose_gpu(options, &ndarray::arr0(0u8).into(), 0.0)?.map(|gpu| {
            GpuBackend::new(&gpu, options.memory_limit, monitor.clone())
                .map(|backend| (gpu, backend))
        });
        let cpu = Cpu::new(Float::F32, budget.clone(), monitor.clone());
        Ok(Self { gpu: gpu.transpose()?, cpu, monitor, budget, seed: options.seed })
    }

    /// The GPU, if this is one.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref().map(|(gpu, _)| gpu)
    }

    /// Data of this shape, in host memory, that suits every workload.
    pub fn data(&self, shape: &[usize]) -> Result<Tensor<'static>> {
        workloads::data(&self.job().on_host(), shape)
    }

    /// `workload`, with `x` and its other operands on the device.
    pub fn prepare<'a>(&'a self, workload: &Workload, x: &Tensor<'a>) -> Result<Case<'a>> {
        let job = self.job();
        let step = workload.prepare(&job, job.load(x)?.counted(true))?;
        Ok(Case { stand: self, step, is_pass: workload.is_pass() })
    }

    fn job(&self) -> Job<'_> {
        let backend: &dyn Backend = self.gpu.as_ref().map_or(&self.cpu, |(_, backend)| backend);
        let Self { monitor, budget, seed, .. } = self;
        Job { backend, host: &self.cpu, monitor, budget, seed: *seed, may_refine: false }
    }
}

/// A workload that is ready to run.
pub struct Case<'a> {
    stand: &'a Stand,
    step: Step<'a>,
    is_pass: bool,
}

/// How long a workload took.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// From the call to its result.
    pub seconds: f64,
    /// In a GPU's kernels, for a single pass on a device that has timestamp queries.
    pub kernel_seconds: Option<f64>,
    /// The passes over the data.
    pub passes: u64,
}

impl Timing {
    pub(super) fn best(self, other: Self) -> Self {
        let kernel_seconds = self.kernel_seconds.zip(other.kernel_seconds).map(|(a, b)| a.min(b));
        Self { seconds: self.seconds.min(other.seconds), kernel_seconds, ..self }
    }
}

impl Case<'_> {
    /// Runs the workload once, for numbers that every device should agree on.
    pub fn run(&mut self) -> Result<Tensor<'static>> {
        let result = (self.step)(&self.stand.job())?;
        self.stand.gpu.iter().try_for_each(|(_, backend)| backend.settle())?;
        Ok(result)
    }

    /// Times one run. The kernels' time comes from a second, since timestamps have their own cost.
    pub fn time(&mut self) -> Result<Timing> {
        let stand = self.stand;
        let passes = || stand.monitor.stats(0).passes;
        let (before, started) = (passes(), Instant::now());
        let result = self.run()?;
        let (seconds, passes) = (started.elapsed().as_secs_f64(), passes() - before);
        drop(result);
        let kernel_time = match &stand.gpu {
            Some((_, backend)) if self.is_pass => backend.timed(|| self.run())?.1,
            _ => None,
        };
        Ok(Timing { seconds, kernel_seconds: kernel_time.map(|time| time.as_secs_f64()), passes })
    }
}
