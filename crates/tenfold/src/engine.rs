//! Runs a job on the backend that suits it, and on another if that one cannot finish.

use std::sync::Arc;
use std::time::Instant;

use tenfold_core::{Backend, Budget, Error, Float, Monitor, Result, Tensor};
use tenfold_cpu::Cpu;
use tenfold_decompose::Job;
use tenfold_gpu::{Gpu, GpuBackend};
use tenfold_reference::Reference;

use crate::devices::{choose_gpu, default_host_memory};
use crate::{Device, Options, Precision, Report};

/// A GPU that cannot spare this much is not worth asking again.
const LEAST_GPU_MEMORY: usize = 1 << 20;

/// What a job asks of a device.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// Multiply-adds for each value of the input.
    pub(crate) work: f64,
    /// The precision to work in, where the user leaves that open.
    pub(crate) float: Float,
}

impl Demand {
    /// For a job whose result should be as precise as `x` is.
    pub(crate) fn keeping(x: &Tensor<'_>, work: f64) -> Self {
        Self { work, float: x.element().float() }
    }
}

enum Place {
    Gpu(Gpu, Option<usize>),
    Cpu(Float),
    Reference,
}

/// The result of `task`, and a report in which the fit is still to be filled in.
pub(crate) fn run<T>(
    options: &Options,
    x: &Tensor<'_>,
    demand: Demand,
    task: impl Fn(&Job<'_>) -> Result<T>,
) -> Result<(T, Report)> {
    let mut result = None;
    let report = attempt_until_done(options, x, demand, &mut |job| {
        result = Some(task(job)?);
        Ok(())
    })?;
    Ok((result.expect("the last attempt succeeded"), report))
}

fn attempt_until_done(
    options: &Options,
    x: &Tensor<'_>,
    demand: Demand,
    task: &mut dyn FnMut(&Job<'_>) -> Result<()>,
) -> Result<Report> {
    let started = Instant::now();
    options.check()?;
    let float = match options.precision {
        Precision::Auto => demand.float,
        Precision::F32 => Float::F32,
        Precision::F64 => Float::F64,
    };
    let gpu = match (options.precision, float) {
        (Precision::F64, _) => None,
        // With no work to save, only a GPU that is asked for, or that holds the data, is chosen.
        (_, Float::F64) => choose_gpu(options, x, 0.0)?,
        (_, Float::F32) => choose_gpu(options, x, demand.work)?,
    };
    let mut place = match (gpu, &options.device) {
        (Some(gpu), _) => Place::Gpu(gpu, options.memory_limit),
        (None, Device::Reference) => Place::Reference,
        (None, _) => Place::Cpu(float),
    };

    let monitor = Arc::new(Monitor::new(options.progress.clone()));
    let budget = Budget::new(options.memory_limit.unwrap_or_else(default_host_memory));
    let mut report = Report::default();
    loop {
        let mut gpu_memory = 0;
        let backend: Box<dyn Backend> = match &place {
            Place::Gpu(gpu, limit) => {
                let backend = GpuBackend::new(gpu, *limit, monitor.clone())?;
                gpu_memory = backend.memory_limit();
                Box::new(backend)
            }
            Place::Cpu(float) => Box::new(Cpu::new(*float, budget.clone(), monitor.clone())),
            Place::Reference => Box::new(Reference::new(monitor.clone())),
        };
        let beside_gpu = Cpu::new(Float::F32, budget.clone(), monitor.clone());
        let may_refine = options.precision == Precision::Auto;
        let job = Job {
            backend: &*backend,
            host: if matches!(place, Place::Gpu(..)) { &beside_gpu } else { &*backend },
            monitor: &monitor,
            budget: &budget,
            seed: options.seed,
            may_refine,
        };
        let (next, note) = match (task(&job), place) {
            (Ok(()), _) => {
                report.device = backend.name();
                report.precision = Some(backend.float());
                report.stats = monitor.stats(backend.peak_bytes());
                report.seconds = started.elapsed().as_secs_f64();
                return Ok(report);
            }
            (Err(Error::NeedsF64), Place::Gpu(..) | Place::Cpu(Float::F32)) => (
                Place::Cpu(Float::F64),
                "f32 could not resolve this job, so it ran in f64 on the CPU".into(),
            ),
            (Err(Error::DeviceMemory), Place::Gpu(gpu, _))
                if gpu_memory / 2 >= LEAST_GPU_MEMORY && !gpu.is_lost() =>
            {
                let note = format!(
                    "the GPU ran out of memory, so the job went on within {} MiB",
                    gpu_memory >> 21
                );
                (Place::Gpu(gpu, Some(gpu_memory / 2)), note)
            }
            (Err(fault @ (Error::Device(_) | Error::DeviceMemory)), Place::Gpu(..))
                if matches!(options.device, Device::Auto) =>
            {
                (
                    Place::Cpu(float),
                    format!("the job ran on the CPU, since the GPU failed: {fault}"),
                )
            }
            (Err(error), _) => return Err(error),
        };
        place = next;
        report.fit.notes.push(note);
    }
}

/// As [`run`], for a task that makes a tensor. That stays on a GPU only if `x` was there.
pub(crate) fn run_for_tensor<'a>(
    options: &Options,
    x: &Tensor<'_>,
    demand: Demand,
    task: impl Fn(&Job<'_>) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let fetched = |job: &Job<'_>| match task(job)? {
        result if result.is_resident() && !x.is_resident() => {
            result.spooled(job.budget, job.monitor)
        }
        result => Ok(result),
    };
    Ok(run(options, x, demand, fetched)?.0.counted(false))
}
