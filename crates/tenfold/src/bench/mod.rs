//! Times every pass and algorithm on a GPU and on the CPU, and checks that the two agree.
//!
//! ```
//! use tenfold::bench::{BenchSettings, bench};
//! use tenfold::{Device, Options};
//!
//! let settings = BenchSettings { size: Some(1 << 20), only: Some("gram".into()) };
//! let results = bench(&settings, &Options::on(Device::Cpu))?;
//! assert_eq!(results.rows[0].name, "gram, first mode");
//! # Ok::<(), tenfold::Error>(())
//! ```

mod stand;
mod workloads;

use std::time::{Duration, Instant};

use serde::Serialize;
use tenfold_core::{Monitor, Result, Tensor, ensure};

use crate::{AdapterKind, Ceilings, Device, DeviceInfo, Options, Precision, devices};
pub use stand::{Case, Stand, Timing};
pub use workloads::{WORKLOADS, Workload};

/// Two devices agree if their results are this close, relative to the CPU's.
pub const AGREEMENT: f64 = 1e-3;

/// After a first run, a workload is repeated this often, or until this much time has gone.
const REPEATS: (usize, Duration) = (5, Duration::from_secs(1));

const LEAST_SIZE: usize = 256 << 10;

/// What to time.
#[derive(Clone, Debug, Default)]
pub struct BenchSettings {
    /// The bytes in each tensor. Default: 256 MiB, but 64 MiB with no GPU and 2 MiB with a
    /// software adapter.
    pub size: Option<usize>,
    /// Only the workloads whose names hold this text.
    pub only: Option<String>,
}

/// What [`bench`] measured.
#[derive(Clone, Debug, Serialize)]
pub struct Results {
    /// The processor.
    pub cpu: DeviceInfo,
    /// The adapter, if there was one to time.
    pub gpu: Option<GpuResults>,
    /// One for each workload.
    pub rows: Vec<Row>,
}

/// The adapter that was timed.
#[derive(Clone, Debug, Serialize)]
pub struct GpuResults {
    /// Its name.
    pub name: String,
    /// The graphics API and driver.
    pub details: String,
    /// Whether it runs on the CPU, so that its times say nothing of any GPU.
    pub software: bool,
    /// The most that it can do.
    pub ceilings: Ceilings,
}

/// One workload's best times, with the data on the device already.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// [`Workload::name`]
    pub name: &'static str,
    /// The shape of the data.
    pub shape: Vec<usize>,
    /// Seconds on the CPU.
    pub cpu_seconds: f64,
    /// How the adapter did.
    pub gpu: Option<GpuRow>,
}

/// One workload on the adapter.
#[derive(Clone, Debug, Serialize)]
pub struct GpuRow {
    /// Seconds from the call to its result.
    pub seconds: f64,
    /// Seconds in kernels, by the device's timestamps. Measured for single passes only.
    pub kernel_seconds: Option<f64>,
    /// The CPU's time over `seconds`.
    pub speedup: f64,
    /// The ceiling that the workload would meet first: `memory` or `arithmetic`.
    pub bound: &'static str,
    /// The share of that ceiling reached, by the kernels' time where there is one.
    pub share_of_ceiling: f64,
    /// The distance between the two devices' results, relative to the CPU's.
    pub difference: f64,
    /// Whether that is within [`AGREEMENT`].
    pub agrees: bool,
}

/// Runs the workloads on the CPU and on the adapter that `options` name. Under [`Device::Auto`]
/// that is the best one there is, even a software one.
pub fn bench(settings: &BenchSettings, options: &Options) -> Result<Results> {
    ensure!(
        options.precision != Precision::F64 && !matches!(options.device, Device::Reference),
        "the benchmark times f32 on the CPU and on a GPU only"
    );
    let known = devices();
    let device = match &options.device {
        Device::Auto if known[0].id.starts_with("gpu") => Device::Gpu(0),
        device => device.clone(),
    };
    let cpu = Stand::new(&Options { device: Device::Cpu, ..options.clone() })?;
    let other = Stand::new(&Options { device, ..options.clone() })?;
    let wanted = settings.only.as_deref().unwrap_or_default().to_lowercase();
    let chosen =
        Vec::from_iter(WORKLOADS.iter().filter(|w| w.name.to_lowercase().contains(&wanted)));
    ensure!(!chosen.is_empty(), "no workload has `{wanted}` in its name");
    let size = settings.size.unwrap_or(match other.gpu().map(|gpu| gpu.info().kind) {
        None => 64 << 20,
        Some(AdapterKind::Software) => 2 << 20,
        Some(_) => 256 << 20,
    });
    ensure!(size >= LEAST_SIZE, "the size must be at least 256KiB, not {size} bytes");

    let monitor = Monitor::new(options.progress.clone());
    monitor.begin_phase("measuring the device", None)?;
    let gpu = other.gpu().map(|gpu| {
        let info = gpu.info();
        gpu.ceilings().map(|ceilings| GpuResults {
            name: info.name.clone(),
            details: format!("{}, {}", info.api, info.driver),
            software: info.kind == AdapterKind::Software,
            ceilings,
        })
    });
    let gpu = gpu.transpose()?;

    let mut rows = Vec::new();
    for workload in chosen {
        monitor.begin_phase(workload.name, None)?;
        let shape = workload.shape(size);
        let x = cpu.data(&shape)?;
        let (expected, on_cpu) = best_of(cpu.prepare(workload, &x)?)?;
        let gpu = gpu.as_ref().map(|GpuResults { ceilings, .. }| -> Result<GpuRow> {
            let (found, timing) = best_of(other.prepare(workload, &x)?)?;
            let (bytes, operations) = workload.cost(&shape);
            let memory = bytes / ceilings.copy_bytes_per_second;
            let arithmetic = operations / ceilings.flops;
            let least = memory.max(arithmetic) * x.len() as f64 * timing.passes as f64;
            let difference = distance(&found, &expected)?;
            Ok(GpuRow {
                seconds: timing.seconds,
                kernel_seconds: timing.kernel_seconds,
                speedup: on_cpu.seconds / timing.seconds,
                bound: if memory >= arithmetic { "memory" } else { "arithmetic" },
                share_of_ceiling: least / timing.kernel_seconds.unwrap_or(timing.seconds),
                difference,
                agrees: difference <= AGREEMENT,
            })
        });
        let gpu = gpu.transpose()?;
        rows.push(Row { name: workload.name, shape, cpu_seconds: on_cpu.seconds, gpu });
    }
    let cpu = known.into_iter().find(|device| device.id == "cpu").expect("there is always a CPU");
    Ok(Results { cpu, gpu, rows })
}

/// The result of a first run, which also compiles the shaders, and the best time of later ones.
fn best_of(mut case: Case<'_>) -> Result<(Tensor<'static>, Timing)> {
    let result = case.run()?;
    let started = Instant::now();
    let mut best = case.time()?;
    for _ in (1..REPEATS.0).take_while(|_| started.elapsed() < REPEATS.1) {
        best = best.best(case.time()?);
    }
    Ok((result, best))
}

fn distance(found: &Tensor<'_>, expected: &Tensor<'_>) -> Result<f64> {
    let (found, expected) = (found.to_array::<f64>()?, expected.to_array::<f64>()?);
    Ok(((found - &expected).powi(2).sum() / expected.powi(2).sum()).sqrt())
}
