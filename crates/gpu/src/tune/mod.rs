//! Timing the variants of each kernel on a device, and remembering the fastest.

mod cache;
mod trials;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use ndarray::ArrayView3;
use serde::Serialize;
use tenfold_core::{Backend, Error, Monitor, Result, Tensor, ensure};
use tenfold_shaders::{Kernel, Variant};

use crate::device::lock;
use crate::{AdapterInfo, AdapterKind, Ceilings, Gpu, GpuBackend};
use cache::Findings;
pub use trials::{TRIALS, Trial};

/// The variant to use for each standard kernel that has been tuned.
pub(crate) type Tuning = HashMap<Kernel, Variant>;

/// Variants take turns this often, so that a clock that drifts favours none.
const ROUNDS: usize = 5;

/// A rival must take at most this share of the standard time, so that noise changes nothing.
const MARGIN: f64 = 0.97;

/// A rival's result may differ from the standard one by this much of the largest entry.
const AGREEMENT: f32 = 1e-4;

/// The name, beside those of the kernels, for measuring the device's [`Ceilings`].
const RATES: &str = "rates";

/// What to tune.
#[derive(Clone, Debug, Default)]
pub struct TuneSettings {
    /// Only the kernels whose names hold this text, or `rates`. The others keep their choices.
    pub only: Option<String>,
}

/// What tuning measured and chose.
#[derive(Clone, Debug, Serialize)]
pub struct Tuned {
    /// The adapter.
    pub adapter: AdapterInfo,
    /// Whether it runs on the CPU, so that its times say nothing of any GPU.
    pub software: bool,
    /// Whether the times are the device's own timestamps. If it has none, they are the host's.
    pub timestamps: bool,
    /// The file that keeps the choices.
    pub cache: PathBuf,
    /// The device's rates, if they have been measured. The choice of device goes by them.
    pub ceilings: Option<Ceilings>,
    /// One for each kernel.
    pub kernels: Vec<TunedKernel>,
}

/// The variants of one kernel.
#[derive(Clone, Debug, Serialize)]
pub struct TunedKernel {
    /// The kernel, and the largest sizes that it serves.
    pub name: &'static str,
    /// The variant that jobs will use.
    pub chosen: String,
    /// All that the device can run, with the standard one first.
    pub variants: Vec<Timed>,
}

/// How one variant did.
#[derive(Clone, Debug, Serialize)]
pub struct Timed {
    /// The variant.
    pub name: String,
    /// Its best time for a pass.
    pub seconds: f64,
    /// Whether its result matched the standard one. If not, it is never chosen.
    pub agrees: bool,
}

/// What an earlier run left for `adapter`, if it still holds.
pub(crate) fn cached(adapter: &AdapterInfo) -> Findings {
    cache::path(adapter).and_then(|path| cache::read(&path, adapter)).unwrap_or_default()
}

impl AdapterInfo {
    /// The rates that tuning has measured on this adapter and driver.
    pub fn measured(&self) -> Option<Ceilings> {
        cached(self).ceilings
    }
}

impl Gpu {
    /// Times the variants of each kernel. Later jobs use the fastest, in this process and others.
    pub fn tune(
        &self,
        settings: &TuneSettings,
        memory_limit: Option<usize>,
        monitor: Arc<Monitor>,
    ) -> Result<Tuned> {
        let wanted = settings.only.as_deref().unwrap_or_default().to_lowercase();
        let trials = Vec::from_iter(TRIALS.iter().filter(|trial| trial.name.contains(&wanted)));
        let rates = wanted.is_empty() || wanted == RATES;
        ensure!(rates || !trials.is_empty(), "no tuned kernel has `{wanted}` in its name");
        let Some(path) = cache::path(self.info()) else {
            let variable = cache::FOLDER_VARIABLE;
            return Err(Error::Invalid(format!("there is no cache folder: set {variable}")));
        };
        // A folder that cannot be written is found before the work.
        cache::draft(&path).map_err(|cause| Error::io(&path, cause))?;

        let backend = GpuBackend::new(self, memory_limit, monitor.clone())?;
        let software = self.info().kind == AdapterKind::Software;
        // On a real device, larger than any cache.
        let bytes = (backend.memory_limit() / 4).min(if software { 256 << 10 } else { 256 << 20 });
        let values = bytes / size_of::<f32>();
        let longest = trials.iter().map(|trial| trial.shape(values).iter().product()).max();
        let data = Vec::from_iter((0..longest.unwrap_or(0)).map(trials::scattered));

        let (mut findings, mut kernels) = (cached(self.info()), Vec::new());
        if rates {
            monitor.begin_phase(RATES, None)?;
            findings.ceilings = Some(backend.ceilings()?);
        }
        for trial in trials.into_iter().filter(|trial| self.can_run(trial.kernel())) {
            monitor.begin_phase(trial.name, None)?;
            let x = ArrayView3::from_shape(trial.shape(values), &data)
                .expect("the data is long enough");
            let (chosen, variants) = self.contest(&backend, trial, &backend.load(&x.into())?)?;
            findings.tuning.insert(trial.kernel(), chosen);
            kernels.push(TunedKernel { name: trial.name, chosen: chosen.to_string(), variants });
        }
        cache::write(&path, self.info(), &findings).map_err(|cause| Error::io(&path, cause))?;
        let Findings { tuning, ceilings } = findings;
        *lock(&self.0.tuning) = tuning;
        let timestamps = self.device().features().contains(wgpu::Features::TIMESTAMP_QUERY);
        Ok(Tuned {
            adapter: self.info().clone(),
            software,
            timestamps,
            cache: path,
            ceilings,
            kernels,
        })
    }

    /// The best variant for `trial`, and how each did.
    fn contest(
        &self,
        backend: &GpuBackend,
        trial: &Trial,
        x: &Tensor<'_>,
    ) -> Result<(Variant, Vec<Timed>)> {
        let kernel = trial.kernel();
        let rivals = kernel.rivals().into_iter().filter(|&rival| self.can_run(kernel.under(rival)));
        let variants = Vec::from_iter([Variant::Standard].into_iter().chain(rivals));

        // The first run of each compiles its shaders, and shows that the driver gets it right.
        let (mut standard, mut results) = (None, Vec::new());
        for &variant in &variants {
            backend.force(kernel, variant);
            let found = trial.prepare(backend, x)?()?.to_array::<f32>()?;
            let expected = standard.get_or_insert_with(|| found.clone());
            let allowed = AGREEMENT * expected.fold(0f32, |peak, value| peak.max(value.abs()));
            let agrees = found.iter().zip(&*expected).all(|(a, b)| (a - b).abs() <= allowed);
            results.push(Timed { name: variant.to_string(), seconds: f64::INFINITY, agrees });
        }

        let mut pass = trial.prepare(backend, x)?;
        for _ in 0..ROUNDS {
            for (&variant, result) in variants.iter().zip(&mut results) {
                backend.force(kernel, variant);
                backend.settle()?;
                let started = Instant::now();
                let ((), in_kernels) = backend.timed(|| pass().and_then(|_| backend.settle()))?;
                let time = in_kernels.unwrap_or_else(|| started.elapsed());
                result.seconds = result.seconds.min(time.as_secs_f64());
            }
        }
        Ok((variants[winner(&results)], results))
    }
}

fn winner(results: &[Timed]) -> usize {
    let clearly_better = |&index: &usize| {
        results[index].agrees && results[index].seconds < MARGIN * results[0].seconds
    };
    let by_time = |&a: &usize, &b: &usize| results[a].seconds.total_cmp(&results[b].seconds);
    (1..results.len()).filter(clearly_better).min_by(by_time).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_kernel_with_variants_has_one_trial() {
        let tuned = HashSet::<_>::from_iter(Kernel::standard().filter(|k| !k.rivals().is_empty()));
        assert_eq!(HashSet::from_iter(TRIALS.iter().map(Trial::kernel)), tuned);
        assert_eq!(TRIALS.len(), tuned.len());
    }

    #[test]
    fn a_rival_must_be_right_and_clearly_faster() {
        let of = |times: [(f64, bool); 3]| {
            winner(&times.map(|(seconds, agrees)| Timed { name: String::new(), seconds, agrees }))
        };
        assert_eq!(of([(1.0, true), (0.9, true), (0.8, true)]), 2);
        assert_eq!(of([(1.0, true), (0.9, true), (0.1, false)]), 1);
        assert_eq!(of([(1.0, true), (0.99, true), (1.2, true)]), 0);
    }
}
