//! Independent component analysis along any mode, on the full batch.

mod fastica;
mod infomax;
mod model;
mod whitening;

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};
use tenfold_core::{Contrast, Record, Result, Tensor, ensure, shape_text};
use tenfold_linalg::{inverse, log_abs_determinant, product, scale_rows};

use super::centred::Centred;
use super::likelihood::minimise;
use super::rotation::{nearest_orthonormal, unit_rows};
use super::settling::Settling;
use super::variables::locate;
use super::{Components, maps};
use crate::canonical::{ranked, signs};
use crate::stopping::check_tol;
use crate::{Fit, Job, Method, Modes};
use infomax::{Infomax, peakedness};
pub use model::Ica;
use whitening::{White, Whitening};

/// The settings of an independent component analysis.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IcaSettings {
    /// The most components: those of the leading principal subspace. Default: the numerical rank.
    pub components: Option<usize>,
    /// Default: Infomax.
    pub method: IcaMethod,
    /// Whether Infomax finds flat sources as well as peaked ones. If not, it assumes the logistic
    /// density. Default: yes.
    pub extended: bool,
    /// What FastICA measures distance from a Gaussian by. Default: log cosh.
    pub contrast: Contrast,
    /// The axes of the variables; the others hold the samples. Default: the channel axis where
    /// the input names one, and otherwise the first.
    pub mode: Option<Modes>,
    /// The most iterations, of about one pass each. Default: 1000.
    pub max_iter: usize,
    /// Infomax stops once no entry of the relative gradient is above this (default: 1e-4), and
    /// FastICA once no component turns by a `1 − cos` above this (default: 1e-5).
    pub tol: Option<f64>,
    /// An unmixing matrix to start from.
    #[serde(skip)]
    pub start: Option<Array2<f64>>,
}

/// How independent components are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IcaMethod {
    /// The greatest likelihood. The sources may be slightly correlated.
    #[default]
    Infomax,
    /// The uncorrelated sources that are furthest from Gaussian.
    FastIca,
}

impl Default for IcaSettings {
    fn default() -> Self {
        Self {
            components: None,
            method: IcaMethod::default(),
            extended: true,
            contrast: Contrast::default(),
            mode: None,
            max_iter: 1000,
            tol: None,
            start: None,
        }
    }
}

impl Method for IcaSettings {
    const NAME: &'static str = "ica";
    type Model = Ica;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Ica, Fit)> {
        self.fit_uncounted(job, &x.clone().counted(true))
    }

    fn work(&self, shape: &[usize]) -> f64 {
        let count = self.components.unwrap_or(shape.iter().copied().min().unwrap_or(1));
        let passes = if self.method == IcaMethod::Infomax { 50.0 } else { 10.0 };
        passes * (2.0 * count as f64 + 20.0)
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        self.start = Some(arrays.array("unmixing")?);
        Ok(())
    }
}

impl IcaSettings {
    /// The default settings for `method`.
    pub fn new(method: IcaMethod) -> Self {
        Self { method, ..Self::default() }
    }

    /// [`Method::fit`], for a tensor that need not be the job's input.
    pub(super) fn fit_uncounted(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Ica, Fit)> {
        let folding = locate(x, self.mode.as_ref(), 0)?;
        let count = self.check(folding.mode.unfolded(x.shape())?)?;
        let data = Centred::scan(job, x, &folding.mode)?;
        let whitening = Whitening::of(job, x, &data, count)?;
        let start = self.first_guess(job, &data, &whitening)?;
        let (w, mut fit) = self.solve(job, &whitening.white, start, self.max_iter, self.tol())?;

        let Whitening { forward, backward, variance, residual, notes, .. } = whitening;
        let w = unit_rows(w);
        let patterns = data.in_order(product(&inverse(&w).t(), &backward));
        let shares = patterns.pow2().sum_axis(Axis(1)) / variance;
        let order = ranked(&shares);
        let mut patterns = patterns.select(Axis(0), &order);
        let mut unmixing = data.in_order(product(&w.select(Axis(0), &order), &forward));
        let signs = signs(&patterns);
        scale_rows(&mut patterns, &(&signs * data.scale));
        scale_rows(&mut unmixing, &(signs / data.scale));

        fit.relative_error = Some((residual.max(0.0) / variance).sqrt());
        fit.notes.splice(..0, notes);
        let model = Ica {
            mean: data.mean_in_order(),
            maps: maps::find(job, (x, &data), &folding, &unmixing)?,
            unmixing,
            mixing: patterns.reversed_axes(),
            explained_variance_ratio: shares.select(Axis(0), &order),
            folding,
        };
        Ok((model, fit))
    }

    fn tol(&self) -> f64 {
        self.tol.unwrap_or(if self.method == IcaMethod::Infomax { 1e-4 } else { 1e-5 })
    }

    /// The number of components to whiten to, if one is set.
    fn check(&self, (variables, samples): (usize, usize)) -> Result<Option<usize>> {
        check_tol(self.tol())?;
        ensure!(
            self.method == IcaMethod::FastIca || self.contrast == Contrast::LogCosh,
            "a contrast belongs to the method fastica, not to infomax"
        );
        let count = self.components.or(self.start.as_ref().map(Array2::nrows));
        count.map_or(Components::All, Components::Count).fixed(variables, samples)?;
        ensure!(
            count.is_some() || samples > variables,
            "there are {variables} variables and only {samples} samples: give the axis of the \
             variables as the mode, or ask for a few components"
        );
        if let Some(start) = &self.start {
            ensure!(
                Some(start.dim()) == count.zip(Some(variables)),
                "a {} unmixing matrix cannot start {} components of {variables} variables",
                shape_text(start.shape()),
                count.unwrap_or_default()
            );
        }
        Ok(count)
    }

    /// Where the iteration on all the samples starts.
    fn first_guess(
        &self,
        job: &Job<'_>,
        data: &Centred<'_>,
        whitening: &Whitening<'_>,
    ) -> Result<Array2<f64>> {
        let count = whitening.forward.nrows();
        if let Some(start) = &self.start {
            let w = unit_rows(product(&data.matrix.to_stored(start), &whitening.backward.t()));
            ensure!(
                w.is_square() && log_abs_determinant(&w).is_finite(),
                "the start's {} components are not independent in this data, of rank {count}",
                start.nrows()
            );
            return if self.method == IcaMethod::FastIca { nearest_orthonormal(&w) } else { Ok(w) };
        }
        let mut w = nearest_orthonormal(&job.gaussian(2, (count, count)))?;
        let cheapest = whitening.sample.as_ref().unwrap_or(&whitening.white);
        if self.method == IcaMethod::Infomax {
            // Its first steps are long and cheap, and they settle which sources are flat.
            let mut settling =
                Settling::begin(job, "warming up", self.max_iter.min(WARM_UP), 1e-2)?;
            w = fastica::solve(job, cheapest, Contrast::LogCosh, w, &mut settling)?.0;
        }
        if let Some(sample) = &whitening.sample {
            // Beyond its own sampling error, a sample has nothing to teach.
            let error = sample.samples().sqrt().recip();
            let tol = if self.method == IcaMethod::Infomax { error } else { 1e-3 };
            w = self.solve(job, sample, w, self.max_iter.min(60), tol)?.0;
        }
        Ok(w)
    }

    fn solve(
        &self,
        job: &Job<'_>,
        white: &White<'_>,
        start: Array2<f64>,
        max_iter: usize,
        tol: f64,
    ) -> Result<(Array2<f64>, Fit)> {
        let phase = if self.method == IcaMethod::Infomax { "Infomax" } else { "FastICA" };
        let mut settling = Settling::begin(job, phase, max_iter, tol)?;
        let (w, peaks) = match self.method {
            IcaMethod::Infomax => {
                let mut infomax = Infomax::new(job, white, self.extended, start.nrows());
                let point = minimise(&mut infomax, start, &mut settling)?;
                let peaks = peakedness(&point.w, &point.moments);
                (point.w, peaks)
            }
            IcaMethod::FastIca => fastica::solve(job, white, self.contrast, start, &mut settling)?,
        };
        let mut fit = settling.finish();
        fit.notes.extend(note_on_gaussians(&peaks, white.samples()));
        Ok((w, fit))
    }
}

/// The most FastICA iterations before Infomax.
const WARM_UP: usize = 10;

/// Says so if several sources are within four standard errors of a Gaussian's [`peakedness`].
fn note_on_gaussians(peakedness: &Array1<f64>, samples: f64) -> Option<String> {
    let gaussian = peakedness.iter().filter(|value| value.abs() * samples.sqrt() < 1.3).count();
    (gaussian > 1).then(|| {
        format!(
            "{gaussian} sources cannot be told from Gaussian in {samples} samples, so any mixture \
             of those fits as well"
        )
    })
}
