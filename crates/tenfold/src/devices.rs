//! The devices of this machine, and which of them a job should run on.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::Serialize;
use sysinfo::System;
use tenfold_core::{Error, Float, Result, Tensor};
use tenfold_gpu::{AdapterKind, Gpu, adapters};

use crate::engine::{self, Demand};
use crate::{Device, Options, prepare};

/// Rough rates that the choice of device goes by. Only their ratios matter.
mod rate {
    /// Multiply-adds a second on one CPU core.
    pub(super) const CORE: f64 = 40e9;
    /// Multiply-adds a second on a discrete GPU.
    pub(super) const DISCRETE: f64 = 2e12;
    /// Multiply-adds a second on any other GPU.
    pub(super) const INTEGRATED: f64 = 4e11;
    /// Bytes a second from the host to a GPU.
    pub(super) const UPLOAD: f64 = 4e9;
    /// Seconds to open a GPU and compile a job's shaders.
    pub(super) const COLD_START: f64 = 0.5;
    /// Seconds to start a job on a GPU that is open.
    pub(super) const WARM_START: f64 = 0.02;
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
    let threads =
        format!("{} threads, {}", tenfold_cpu::thread_count(), tenfold_cpu::instruction_set());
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
    static BEST: OnceLock<Option<AdapterKind>> = OnceLock::new();
    let start = if BEST.get().is_some() { rate::WARM_START } else { rate::COLD_START };
    let fixed = start + (x.len() * x.element().size().min(size_of::<f32>())) as f64 / rate::UPLOAD;
    let work = work * x.len() as f64;
    let pays = |gpu_rate: f64| {
        let saved = |cores: usize| 1.0 / (rate::CORE * cores as f64) - 1.0 / gpu_rate;
        work * saved(1) > fixed && work * saved(tenfold_cpu::thread_count()) > fixed
    };
    // Even listing the adapters is slow, so a job that no GPU could repay does not ask.
    if !pays(rate::DISCRETE) || !may_use_gpu() {
        return None;
    }
    match (*BEST.get_or_init(|| adapters().first().map(|adapter| adapter.kind)))? {
        AdapterKind::Software => None,
        AdapterKind::Discrete => open_gpu(0).ok(),
        _ => pays(rate::INTEGRATED).then(|| open_gpu(0).ok())?,
    }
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
