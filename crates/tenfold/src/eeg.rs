//! EEG recordings, made ready for a decomposition. All of this runs on the host.

use tenfold_core::{Budget, Monitor, Result, Tensor, ensure};
use tenfold_eeg::{EegSteps, Prepared, TfrSettings};

use crate::Options;
use crate::devices::default_host_memory;

/// A recording with its channels picked, re-referenced, filtered and cut into epochs.
///
/// The values are computed as they are read, so the recording may be of any length. Only
/// rejection reads it before that. The axes keep their order, and epochs add a last one.
///
/// ```
/// use tenfold::ndarray::Array2;
/// use tenfold::{EegSteps, Interval, Options};
///
/// let wave = |hertz: f64, sample: usize| (std::f64::consts::TAU * hertz * sample as f64 / 250.0).sin();
/// let x = Array2::from_shape_fn((2, 5000), |(_, t)| 3.0 + wave(10.0, t) + wave(60.0, t));
/// let steps = EegSteps { rate: Some(250.0), band: Some(Interval::new(1.0, 40.0)), ..EegSteps::default() };
///
/// let clean = tenfold::prepare_eeg(&x, &steps, &Options::default())?.to_array::<f64>()?;
/// assert!((clean[[0, 2506]] - wave(10.0, 2506)).abs() < 0.01);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn prepare_eeg<'a>(
    x: impl Into<Tensor<'a>>,
    steps: &EegSteps,
    options: &Options,
) -> Result<Prepared<'a>> {
    let (budget, monitor) = host(options)?;
    steps.apply(&x.into(), &budget, &monitor)
}

/// The channel x frequency x time (x trial) tensor of a recording, by Morlet wavelets.
///
/// The values are computed as they are read, once the baseline has been measured.
///
/// ```
/// use tenfold::ndarray::Array1;
/// use tenfold::{Baseline, Options, TfrSettings};
///
/// let x = Array1::from_shape_fn(2000, |t| (std::f64::consts::TAU * 10.0 * t as f64 / 200.0).sin());
/// let mut settings = TfrSettings { baseline: Baseline::None, ..TfrSettings::new([5.0, 10.0, 20.0]) };
/// settings.steps.rate = Some(200.0);
///
/// let amplitude = tenfold::tfr(&x, &settings, &Options::default())?.to_array::<f32>()?;
/// assert_eq!(amplitude.shape()[..2], [1, 3]);
/// assert!(amplitude[[0, 1, 100]] > 100.0 * amplitude[[0, 0, 100]]);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn tfr<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &TfrSettings,
    options: &Options,
) -> Result<Prepared<'a>> {
    let (budget, monitor) = host(options)?;
    settings.apply(&x.into(), &budget, &monitor)
}

fn host(options: &Options) -> Result<(Budget, Monitor)> {
    options.check()?;
    ensure!(
        options.prepare.is_empty(),
        "select, mask, center and their like belong to the decomposition, not to the EEG steps"
    );
    let budget = Budget::new(options.memory_limit.unwrap_or_else(default_host_memory));
    Ok((budget, Monitor::new(options.progress.clone())))
}
