//! The devices of this machine, and which of them a job should run on.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::Serialize;
use sysinfo::System;
use tenfold_core::{Error, Float, Result, Tensor, thread_count};
use tenfold_gpu::{AdapterInfo, AdapterKind, Ceilings, Gpu, adapters};

use crate::engine::{self, Demand};
use crate::{Device, Options, prepare};

/// Multiply-adds a second on one CPU core.
const CORE_RATE: f64 = 40e9;

/// Seconds to open a GPU and compile a job's shaders.
const COLD_START: f64 = 0.5;

/// Seconds to start a job on a GPU that is open.
const WARM_START: f64 = 0.02;

/// What a GPU does in a second.
#[derive(Clone, Copy)]
struct Rates {
    multiply_adds: f64,
    uploaded_bytes: f64,
}

impl Rates {
    /// More than any commodity card does.
    const BEST: Self = Self { multiply_adds: 30e12, uploaded_bytes: 25e9 };

    /// Those that tuning has `measured`, or else a guess. None for a software adapter.
    fn of(kind: AdapterKind, measured: Option<Ceilings>) -> Option<Self> {
        let (multiply_adds, uploaded_bytes) = match (kind, measured) {
            (AdapterKind::Software, _) => return None,
            // A multiply-add is two operations, and a pass is taken to reach half the ceiling.
            (_, Some(ceilings)) => (ceilings.flops / 4.0, ceilings.upload_bytes_per_second),
            (AdapterKind::Discrete, None) => (2e12, 4e9),
            (_, None) => (4e11, 4e9),
        };
        Some(Self { multiply_adds, uploaded_bytes })
    }
}

/// What a job would cost on a GPU.
#[derive(Clone, Copy)]
struct Cost {
    start_seconds: f64,
    bytes: f64,
    multiply_adds: f64,
}

impl Cost {
    /// Whether a GPU of these rates finishes sooner than so many CPU `cores`.
    fn pays(self, gpu: Rates, cores: usize) -> bool {
        let saved_on_each = 1.0 / (CORE_RATE * cores as f64) - 1.0 / gpu.multiply_adds;
        self.multiply_adds * saved_on_each > self.start_seconds + self.bytes / gpu.uploaded_bytes
    }
}

/// A device that jobs can run on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceInfo {
    /// What to give as the `device` option.
    pub id: String,
    /// The hardware.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `software`, `other`, `cpu` or `reference`.
    pub kind: String,
    /// The graphics API and driver, or the CPU's threads and instructions.
    pub details: String,
}

/// The GPU adapters, best first, then the CPU and the reference backend.
pub fn devices() -> Vec<DeviceInfo> {
    let adapters = if may_use_gpu() { adapters() } else { Vec::new() };
    let gpus = adapters.into_iter().enumerate().map(|(index, adapter)| DeviceInfo {
        id: format!("gpu:{index}"),
        kind: format!("{:?}", adapter.kind).to_lowercase(),
        details: format!("{}, {}", adapter.api, adapter.driver),
        name: adapter.name,
    });
    let host = |id: &str, name: &str, details: String| DeviceInfo {
        id: id.into(),
        name: name.into(),
        kind: id.into(),
        details,
    };
    let mut system = System::new();
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    let processor = system.cpus().first().map_or("CPU", |cpu| cpu.brand().trim());
    let threads = format!("{} threads, {}", thread_count(), tenfold_cpu::instruction_set());
    gpus.chain([
        host("cpu", processor, threads),
        host("reference", "plain f64 loops", "for checking".into()),
    ])
    .collect()
}

/// `x`, kept on the device. Jobs on it run there with no upload, and products of
/// it stay there too. Under [`Device::Auto`] that is the best real GPU, or else the CPU, which
/// shares `x`'s memory.
pub fn to_device<'a>(x: impl Into<Tensor<'a>>, options: &Options) -> Result<Tensor<'a>> {
    let x = prepare(x, options)?;
    let demand = Demand { work: f64::INFINITY, float: Float::F32 };
    Ok(engine::run(options, &x, demand, |job| job.load(&job.rereadable(&x)?))?.0)
}

/// The process that first used a GPU driver. A child forked from it must leave the driver alone.
static DRIVER_OWNER: AtomicU32 = AtomicU32::new(0);

fn is_forked() -> bool {
    ![0, std::process::id()].contains(&DRIVER_OWNER.load(Ordering::Relaxed))
}

fn may_use_gpu() -> bool {
    let _ =
        DRIVER_OWNER.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed);
    !is_forked()
}

/// Whether the best adapter has been opened, so that a job on it starts warm.
static BEST_IS_OPEN: AtomicBool = AtomicBool::new(false);

/// Adapter `index`, opened once and kept for later jobs.
pub(crate) fn open_gpu(index: usize) -> Result<Gpu> {
    static OPEN: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
    if !may_use_gpu() {
        let cause =
            "a forked process cannot use its parent's GPU driver: spawn workers, or use the CPU";
        return Err(Error::Device(cause.into()));
    }
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if open.get(&index).is_none_or(Gpu::is_lost) {
        open.insert(index, Gpu::open(index)?);
        BEST_IS_OPEN.fetch_or(index == 0, Ordering::Relaxed);
    }
    Ok(open[&index].clone())
}

/// The GPU that `options` ask for, or that would finish `work` multiply-adds on each value of `x`
/// sooner than the CPU.
pub(crate) fn choose_gpu(options: &Options, x: &Tensor<'_>, work: f64) -> Result<Option<Gpu>> {
    match &options.device {
        Device::Gpu(index) => open_gpu(*index).map(Some),
        Device::Own(gpu) => Ok(Some(gpu.clone())),
        Device::Cpu | Device::Reference => Ok(None),
        Device::Auto if is_forked() => Ok(None),
        Device::Auto => Ok(Gpu::holding(x).or_else(|| worthwhile_gpu(x, work))),
    }
}

fn worthwhile_gpu(x: &Tensor<'_>, work: f64) -> Option<Gpu> {
    static BEST: OnceLock<Option<AdapterInfo>> = OnceLock::new();
    let cost = Cost {
        start_seconds: if BEST_IS_OPEN.load(Ordering::Relaxed) { WARM_START } else { COLD_START },
        bytes: (x.len() * x.element().size().min(size_of::<f32>())) as f64,
        multiply_adds: work * x.len() as f64,
    };
    let pays = |rates| cost.pays(rates, thread_count());
    // Starting threads and listing adapters are slow, so a job that no GPU could repay does neither.
    if !cost.pays(Rates::BEST, 1) || !pays(Rates::BEST) || !may_use_gpu() {
        return None;
    }
    let best = BEST.get_or_init(|| adapters().into_iter().next()).as_ref()?;
    pays(Rates::of(best.kind, best.measured())?).then(|| open_gpu(0).ok())?
}

/// The host's working memory where the user sets no limit: half of what the process may have.
pub(crate) fn default_host_memory() -> usize {
    static HALF: OnceLock<usize> = OnceLock::new();
    *HALF.get_or_init(|| {
        let mut system = System::new();
        system.refresh_memory();
        let total =
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        usize::try_from(total / 2).unwrap_or(usize::MAX).max(256 << 20)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One second of work for eight cores.
    const JOB: Cost = Cost { start_seconds: COLD_START, bytes: 1e9, multiply_adds: 320e9 };

    fn measured(flops: f64, upload_bytes_per_second: f64) -> Option<Ceilings> {
        Some(Ceilings { copy_bytes_per_second: 1e11, flops, upload_bytes_per_second })
    }

    #[test]
    fn starting_and_uploading_count() {
        let card = Rates::of(AdapterKind::Discrete, None).unwrap();
        assert!(JOB.pays(card, 8) && !JOB.pays(card, 16));
        assert!(!Cost { bytes: 2e9, ..JOB }.pays(card, 8));
        assert!(Cost { bytes: 2e9, start_seconds: WARM_START, ..JOB }.pays(card, 8));
    }

    #[test]
    fn measured_rates_replace_the_guesses() {
        let pays = |kind, ceilings| Rates::of(kind, ceilings).is_some_and(|gpu| JOB.pays(gpu, 8));
        assert!(!pays(AdapterKind::Integrated, None));
        assert!(pays(AdapterKind::Integrated, measured(10e12, 20e9)));
        assert!(!pays(AdapterKind::Discrete, measured(1e12, 20e9)));
        assert!(!pays(AdapterKind::Discrete, measured(10e12, 1e9)));
        assert!(!pays(AdapterKind::Software, measured(10e12, 20e9)));
    }
}
