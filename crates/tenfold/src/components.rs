//! Component analysis: PCA, ICA and MWCA.

use serde_json::json;
use tenfold_core::{ElementType, Float, Result, Tensor, ensure, invalid};
use tenfold_decompose::{
    Components, Fit, Ica, IcaSettings, Method, Model, Modes, MwcaSettings, Pca, PcaSettings,
    RunningPca, RunningPcaSettings, Steps, Tucker,
};

use crate::engine::{self, Demand};
use crate::reconstruct::stored_as;
use crate::{Fitted, InputInfo, Options, Report, fit, prepare};

/// Principal component analysis: `x ≈ mean + scores · components`. [`Fitted::transform`] gives
/// the scores.
///
/// ```
/// use tenfold::ndarray::array;
/// use tenfold::{Options, PcaSettings};
///
/// let x = array![[1.0, 10.0], [4.0, 14.0], [7.0, 18.0]];
/// let pca = tenfold::pca(&x, &PcaSettings::new(1), &Options::default())?;
/// assert!((pca.explained_variance[0] - 25.0).abs() < 1e-4);
/// let scores = pca.transform(&x, None, &Options::default())?.to_array::<f64>()?;
/// assert!((scores[[2, 0]] - 5.0).abs() < 1e-4);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn pca<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &PcaSettings,
    options: &Options,
) -> Result<Fitted<Pca>> {
    fit(x, settings, options)
}

/// Independent component analysis: `x ≈ mean + mixing · sources`. [`Fitted::transform`] gives
/// the sources.
///
/// ```
/// use tenfold::ndarray::{Array2, array};
/// use tenfold::{IcaSettings, Options};
///
/// let wave = |(source, t): (usize, usize)| (t as f64 * [0.05, 0.37][source]).sin();
/// let x = array![[3.0, 1.0], [3.0, -1.0]].dot(&Array2::from_shape_fn((2, 2000), wave));
/// let options = Options::default();
/// let ica = tenfold::ica(&x, &IcaSettings::default(), &options)?;
///
/// let fast_wave = ica.remove(&x, &[0], &options)?.to_array::<f64>()?;
/// assert!((fast_wave[[0, 30]] - wave((1, 30))).abs() < 0.05);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn ica<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &IcaSettings,
    options: &Options,
) -> Result<Fitted<Ica>> {
    fit(x, settings, options)
}

/// Multiway component analysis: a Tucker model with its own kind of component in each mode.
/// [`ModeMethod::Own`](crate::ModeMethod::Own) takes a two-way method of yours.
///
/// ```
/// use tenfold::ndarray::Array3;
/// use tenfold::{ModeMethod, MwcaSettings, Options};
///
/// // Two waves, each in its own half of the last mode.
/// let wave = |(i, t, k): (usize, usize, usize)| (1 + i) as f64 * (t as f64 * [0.2, 0.9][k / 3]).sin();
/// let x = Array3::from_shape_fn((4, 300, 6), wave);
/// let settings = MwcaSettings::new([1, 2, 2], [ModeMethod::Pca, ModeMethod::Ica, ModeMethod::Nmf]);
/// let model = tenfold::mwca(&x, &settings, &Options::default())?;
///
/// assert!(model.report.fit.relative_error.unwrap() < 1e-3);
/// assert!(model.factors[2].iter().all(|&value| value >= 0.0));
/// assert!(model.factors[2][[0, 0]] * model.factors[2][[5, 0]] < 1e-3);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn mwca<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &MwcaSettings,
    options: &Options,
) -> Result<Fitted<Tucker>> {
    fit(x, settings, options)
}

impl<M: Model + ?Sized> Fitted<M> {
    /// For an ICA: `x` less what the components `which` add to it, with the metadata of `x`. It is
    /// computed as it is read, so it may be of any size. Where the model's input was centred,
    /// scaled or masked, so is `x`, and the result is put back into its own units in memory.
    pub fn remove<'a>(
        &self,
        x: impl Into<Tensor<'a>>,
        which: &[usize],
        options: &Options,
    ) -> Result<Tensor<'a>> {
        let given = x.into();
        self.check_labels(&given, None)?;
        let (x, steps) = prepare::again(&self.steps, &given, None, options)?;
        let ica = Ica::from_record(&self.model.record()).map_err(|_| {
            invalid!("components are removed by an ica model, not by {}", self.method)
        })?;
        let demand = Demand::keeping(&x, which.len() as f64);
        let cleaned =
            engine::run_for_tensor(options, &x, demand, |job| ica.without(job, &x, which))?;
        if !steps.changes_values() {
            return Ok(cleaned);
        }
        let shape = steps.shared_by(x.shape())?.1;
        let metadata =
            given.metadata().filter(|_| shape == given.shape()).or(x.metadata()).cloned();
        let whole = Vec::from_iter(shape.into_iter().map(|len| 0..len));
        let restored = steps.undo(&whole, &|ranges| cleaned.slice(ranges)?.to_array())?;
        Ok(stored_as(given.element().float(), restored).with_metadata(metadata))
    }
}

/// A PCA of this many variables, to which samples can be added and from which they can be removed.
/// Each change costs time in proportion to its own samples alone. [`Fitted::save`] and
/// [`load`](crate::load) keep it for later.
///
/// ```
/// use tenfold::Options;
/// use tenfold::ndarray::array;
///
/// let options = Options::default();
/// let mut running = tenfold::running_pca(2)?;
/// running.add(&array![[1.0, 10.0], [4.0, 14.0], [90.0, 0.0]], None, &options)?;
/// running.add(&array![7.0, 18.0], None, &options)?;
/// running.subtract(&array![90.0, 0.0], None, &options)?;
/// assert!((running.fit(1, false)?.explained_variance[0] - 25.0).abs() < 1e-9);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn running_pca(variables: usize) -> Result<Fitted<RunningPca>> {
    let fit = Fit { converged: true, ..Fit::default() };
    Ok(Fitted {
        model: Box::new(RunningPca::new(variables)?),
        report: Report {
            fit,
            device: "cpu".into(),
            precision: Some(Float::F64),
            ..Report::default()
        },
        method: RunningPcaSettings::NAME.into(),
        settings: json!({}),
        input: InputInfo { shape: vec![0, variables], dtype: ElementType::F64, metadata: None },
        steps: Steps::default(),
    })
}

impl Fitted<RunningPca> {
    /// Adds the samples of `x`, whose variables lie along `mode` as in [`PcaSettings`].
    pub fn add<'a>(
        &mut self,
        x: impl Into<Tensor<'a>>,
        mode: Option<&Modes>,
        options: &Options,
    ) -> Result<()> {
        self.change(&x.into(), mode, options, RunningPca::union)
    }

    /// Removes samples that were added. After an error the set is as it was.
    pub fn subtract<'a>(
        &mut self,
        x: impl Into<Tensor<'a>>,
        mode: Option<&Modes>,
        options: &Options,
    ) -> Result<()> {
        self.change(&x.into(), mode, options, RunningPca::difference)
    }

    /// Adds all the samples of `other`.
    pub fn merge(&mut self, other: &RunningPca) -> Result<()> {
        self.set(self.model.union(other)?);
        Ok(())
    }

    /// The PCA of the samples as they stand.
    pub fn fit(&self, components: impl Into<Components>, whiten: bool) -> Result<Fitted<Pca>> {
        let (started, components) = (std::time::Instant::now(), components.into());
        let (model, fit) = self.model.principal(components, whiten)?;
        let mut pca = Fitted {
            model: Box::new(model),
            report: Report { fit, seconds: started.elapsed().as_secs_f64(), ..self.report.clone() },
            method: PcaSettings::NAME.into(),
            settings: json!({ "components": components, "whiten": whiten }),
            input: self.input.clone(),
            steps: self.steps.clone(),
        };
        pca.remember_eeg(&self.eeg_steps()?);
        Ok(pca)
    }

    fn change(
        &mut self,
        x: &Tensor<'_>,
        mode: Option<&Modes>,
        options: &Options,
        combine: fn(&RunningPca, &RunningPca) -> Result<RunningPca>,
    ) -> Result<()> {
        ensure!(
            options.prepare.center.is_empty() && options.prepare.scale.is_empty(),
            "a running PCA cannot centre or scale each batch on its own"
        );
        let x = &prepare::again(&self.steps, x, None, options)?.0;
        // Removing cancels digits, so the sums keep all that they can.
        let demand = Demand { work: 0.0, float: Float::F64 };
        let (batch, report) =
            engine::run(options, x, demand, |job| self.model.batch(job, x, mode))?;
        self.set(combine(&self.model, &batch)?);
        self.report = report.with_fit(Fit { converged: true, ..Fit::default() });
        Ok(())
    }

    fn set(&mut self, model: RunningPca) {
        self.input.shape = vec![model.samples() as usize, model.mean().len()];
        self.input.metadata = None;
        *self.model = model;
    }
}
