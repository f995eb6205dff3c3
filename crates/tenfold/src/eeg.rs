//! EEG recordings, made ready for a decomposition. All of this runs on the host.

use serde::Deserialize;
use serde_json::json;
use tenfold_core::{AxisKind, Budget, Monitor, Result, Tensor, ensure, invalid};
use tenfold_eeg::{Channels, EegSteps, Prepared, TfrSettings, is_recording};

use crate::devices::default_host_memory;
use crate::{Fitted, Options};

/// The entry of a model's settings that holds its EEG steps.
const SETTING: &str = "eeg";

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

impl<M: ?Sized> Fitted<M> {
    /// Keeps the [`Prepared::steps`] that led to the model's input, for [`Fitted::repeat_eeg`] and
    /// in the model's file. There are several where one prepared recording went into the next.
    pub fn remember_eeg(&mut self, steps: &[EegSteps]) {
        if let Some(settings) = self.settings.as_object_mut().filter(|_| !steps.is_empty()) {
            settings.insert(SETTING.into(), json!(steps));
        }
    }

    /// The EEG steps that the model remembers.
    pub fn eeg_steps(&self) -> Result<Vec<EegSteps>> {
        let steps = Option::deserialize(&self.settings[SETTING]).map(Option::unwrap_or_default);
        steps.map_err(|cause| invalid!("the model's EEG steps are not valid: {cause}"))
    }

    /// A new recording after the EEG steps that the model remembers, with the model's channels in
    /// the model's order.
    ///
    /// ```
    /// use tenfold::ndarray::Array2;
    /// use tenfold::{EegSteps, Options, PcaSettings, Reference};
    ///
    /// let (x, options) = (Array2::from_shape_fn((3, 90), |(i, t)| ((i * t) as f64).sin()), Options::default());
    /// let steps = EegSteps { reference: Some(Reference::Average), ..EegSteps::default() };
    /// let clean = tenfold::prepare_eeg(&x, &steps, &options)?;
    /// let mut model = tenfold::pca(&clean, &PcaSettings::new(2), &options)?;
    /// model.remember_eeg(&[clean.steps.clone()]);
    ///
    /// let again = model.repeat_eeg(&x, &options)?;
    /// assert_eq!(again.to_array::<f64>()?, clean.to_array::<f64>()?);
    /// assert_eq!(model.transform(&again, None, &options)?.shape(), [2, 90]);
    /// # Ok::<(), tenfold::Error>(())
    /// ```
    pub fn repeat_eeg<'a>(
        &self,
        x: impl Into<Tensor<'a>>,
        options: &Options,
    ) -> Result<Prepared<'a>> {
        let (x, all) = (x.into(), self.eeg_steps()?);
        let mut prepared = Prepared { tensor: x, notes: Vec::new(), steps: EegSteps::default() };
        let needs_names = all.first().is_some_and(|first| {
            matches!(first.channels, Channels::Named(_))
                && first.montage.is_none()
                && first.rate.is_none()
        });
        let fitted_to = self.input.metadata.as_deref();
        // Wavelets are not repeated.
        if fitted_to.is_some_and(|known| known.axis_of(AxisKind::Frequency).is_some()) {
            return Ok(prepared);
        }
        // A bare array does not tell what has been done to it.
        if needs_names && !is_recording(&prepared) {
            return self.check_eeg(&[]).map(|()| prepared);
        }
        let options = Options { prepare: Default::default(), ..options.clone() };
        for steps in all {
            let Prepared { tensor, notes, steps } = prepare_eeg(prepared.tensor, &steps, &options)?;
            prepared = Prepared { tensor, notes: [prepared.notes, notes].concat(), steps };
        }
        Ok(prepared)
    }

    /// Refuses new data whose own EEG `steps` lack the reference or the band of the model's.
    pub fn check_eeg(&self, steps: &[EegSteps]) -> Result<()> {
        let mixing = |steps: &EegSteps| {
            let reference =
                steps.reference.as_ref().map(|chosen| format!("the reference {chosen}"));
            reference.into_iter().chain(steps.band.map(|band| format!("the band {band}")))
        };
        let given = Vec::from_iter(steps.iter().flat_map(mixing));
        let is_given = |due: &String| given.iter().any(|given| given.eq_ignore_ascii_case(due));
        let fitted = self.eeg_steps()?;
        let lacking = Vec::from_iter(fitted.iter().flat_map(mixing).filter(|due| !is_given(due)));
        ensure!(
            lacking.is_empty(),
            "the model was fitted with {}, which this data was not given: ask for the same, or give \
             a recording and no EEG steps, so that the model's own are repeated",
            lacking.join(" and ")
        );
        Ok(())
    }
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
