//! Tucker with nonnegative factors, missing values or both: alternating least squares with
//! extrapolation. Each sweep first fills the holes from the model.

use ndarray::{Array2, ArrayD};
use tenfold_core::{Result, Tensor, ensure};
use tenfold_linalg::product;

use super::imputation::impute;
use super::parts::{Parts, along_each, nonnegative_rows, unfolded};
use super::{Tucker, TuckerSettings, hooi, residual_of, to_error};
use crate::equations::{Equations, Gram};
use crate::input::Input;
use crate::missing::{Undetermined, filled};
use crate::momentum::Momentum;
use crate::stopping::Stopping;
use crate::{Fit, Job};

/// The sweeps over which progress is judged.
const WINDOW: usize = 5;

/// Below this error, progress is judged in absolute terms: an exact fit is approached for ever.
const NEARLY_EXACT: f64 = 1e-3;

/// The rounds of coordinate descent in an update of a nonnegative factor.
const ROUNDS: usize = 8;

/// The steps in an update of a nonnegative core.
const CORE_STEPS: usize = 20;

pub(super) struct Alternating<'a> {
    pub(super) job: &'a Job<'a>,
    /// Loaded, unless it has holes.
    pub(super) input: &'a Input<'a>,
    /// For each mode. Where all are, so is the core.
    pub(super) nonnegative: &'a [bool],
}

impl Alternating<'_> {
    /// The model of the input in its own units.
    pub(super) fn fit(
        &self,
        ranks: Option<&[usize]>,
        settings: &TuckerSettings,
    ) -> Result<(Tucker, Fit)> {
        let Self { job, input, nonnegative } = *self;
        let (mut parts, mut fit) = match ranks {
            Some(ranks) => self.at_ranks(&self.first_guess(ranks, settings)?, ranks, settings)?,
            None => self.to_error(settings)?,
        };
        let undetermined = Undetermined::of(job, input)?;
        for (mode, basis) in parts.bases.iter_mut().enumerate() {
            undetermined
                .clear(mode, basis.get_or_insert_with(|| Array2::eye(parts.core.shape()[mode])));
        }
        let mut model = parts.into_model(nonnegative)?;
        let residual = residual_of(job, &input.tensor, &Tensor::from(&model.core), &model.factors)?;
        model.core *= input.scale;
        fit.relative_error = Some(input.relative_error(residual));
        fit.missing = input.summary.missing;
        fit.notes.extend(undetermined.notes());
        Ok((model, fit))
    }

    /// The input with the mean in its holes.
    pub(super) fn mean_filled(&self) -> Result<Input<'_>> {
        let Input { tensor, summary, .. } = self.input;
        match summary.missing {
            0 => Ok(Input { tensor: tensor.clone(), ..*self.input }),
            _ => self.complete(
                self.job.load(&filled(tensor, summary.sum / self.input.observed() as f64))?,
            ),
        }
    }

    fn complete<'t>(&self, tensor: Tensor<'t>) -> Result<Input<'t>> {
        Ok(Input { summary: self.job.summary(&tensor)?, tensor, scale: self.input.scale })
    }

    /// The input with its holes filled well enough to start from. Where they are many, their
    /// pattern would pass for a component, so models of growing rank fill them first.
    fn first_guess(&self, ranks: &[usize], settings: &TuckerSettings) -> Result<Input<'_>> {
        let mut guess = self.mean_filled()?;
        if settings.start.is_some() || self.input.summary.missing < self.input.tensor.len() / 5 {
            return Ok(guess);
        }
        let roughly =
            TuckerSettings { tol: 3e-3, max_iter: settings.max_iter.min(50), ..settings.clone() };
        let caps = std::iter::successors(Some(1usize), |cap| Some(cap + cap.div_ceil(2)));
        for cap in caps.take_while(|cap| ranks.iter().any(|rank| cap < rank)) {
            let capped = Vec::from_iter(ranks.iter().map(|&rank| rank.min(cap)));
            let (parts, _) = self.at_ranks(&guess, &capped, &roughly)?;
            guess = self.complete(self.imputed(&parts)?.0)?;
        }
        Ok(guess)
    }

    /// Starts from `guess`, which is the input with something in its holes.
    fn at_ranks(
        &self,
        guess: &Input<'_>,
        ranks: &[usize],
        settings: &TuckerSettings,
    ) -> Result<(Parts, Fit)> {
        // Only a start is wanted, so it need not be resolved.
        let roughly = Job { may_refine: false, ..*self.job };
        let brief =
            TuckerSettings { max_iter: settings.start.is_none().into(), ..settings.clone() };
        let mut bases = hooi::fit(&roughly, guess, ranks, &brief)?.0.bases;
        for mode in (0..ranks.len()).filter(|&mode| self.nonnegative[mode]) {
            let basis = match (&settings.start, &bases[mode]) {
                (Some(factors), _) => factors[mode].t().as_standard_layout().into_owned(),
                (None, Some(basis)) => nonnegative_rows(basis)?,
                (None, None) => Array2::eye(ranks[mode]),
            };
            ensure!(
                basis.iter().all(|&value| value >= 0.0),
                "mode {mode} is to be nonnegative, but its start has a negative entry"
            );
            bases[mode] = Some(basis);
        }
        let mut parts = Parts { core: ArrayD::zeros(ranks), bases };
        self.sweep(&guess.tensor, &mut parts, &[], 10 * CORE_STEPS)?;

        // From the shape alone: the mode that shrinks the tensor most comes first.
        let shape = guess.tensor.shape();
        let mut modes =
            Vec::from_iter((0..ranks.len()).filter(|&mode| parts.bases[mode].is_some()));
        modes.sort_by(|&a, &b| (ranks[a] * shape[b]).cmp(&(ranks[b] * shape[a])));
        self.descend(parts, &modes, settings)
    }

    /// Doubles the ranks until the observed entries are fitted well enough. A model of the tensor
    /// so completed is no further from those entries than it is from all.
    fn to_error(&self, settings: &TuckerSettings) -> Result<(Parts, Fit)> {
        let (x, error) = (&self.input.tensor, settings.error.unwrap_or_default());
        let allowed = error * error * self.input.summary.squares;
        let (mut guess, mut rank, mut iterations) = (self.mean_filled()?, 1, 0);
        while x.shape().iter().any(|&len| rank < len) {
            let ranks = Vec::from_iter(x.shape().iter().map(|&len| rank.min(len)));
            let (parts, fit) = self.at_ranks(&guess, &ranks, settings)?;
            let (imputed, residual) = self.imputed(&parts)?;
            (guess, rank, iterations) =
                (self.complete(imputed)?, 2 * rank, iterations + fit.iterations);
            if residual <= allowed {
                break;
            }
        }
        let share = if allowed > 0.0 { (allowed / guess.summary.squares).sqrt() } else { error };
        let (compressed, fit) = to_error::fit(self.job, &guess, share)?;
        let parts = Parts { core: compressed.core.to_array()?, bases: compressed.bases };
        Ok((parts, Fit { iterations: iterations.max(1), ..fit }))
    }

    fn imputed(&self, parts: &Parts) -> Result<(Tensor<'static>, f64)> {
        let x = &self.input.tensor;
        impute(self.job, x, parts.expand(self.job, x.layout().order())?)
    }

    /// Improves the core, and the bases of `modes`.
    pub(super) fn descend(
        &self,
        start: Parts,
        modes: &[usize],
        settings: &TuckerSettings,
    ) -> Result<(Parts, Fit)> {
        let Self { job, input, nonnegative } = *self;
        let mut stopping = Stopping::begin(job, "ALS", settings.max_iter, settings.tol)?;
        let (mut best, mut last, mut parts) = (start.clone(), start.clone(), start);
        let (mut least, mut previous, mut momentum) =
            (f64::INFINITY, f64::INFINITY, Momentum::new());
        while stopping.goes_on() {
            let residual = if input.summary.missing > 0 {
                // This is of the model before the sweep, which can only lower it.
                let (imputed, residual) = self.imputed(&parts)?;
                self.sweep(&imputed.counted(true), &mut parts, modes, CORE_STEPS)?;
                residual
            } else {
                let estimate = input.summary.squares
                    - self.sweep(&input.tensor, &mut parts, modes, CORE_STEPS)?;
                if input.cancels(job, estimate) { self.measure(&parts)? } else { estimate }
            };
            momentum.adapt(residual < previous);
            if residual < least {
                (best, least) = (parts.clone(), residual);
            }
            let ahead = parts.ahead(&last, momentum, nonnegative);
            (last, parts, previous) = (parts, ahead, residual);
            let error = input.relative_error(least);
            if stopping.fit.iterations.is_multiple_of(WINDOW) {
                stopping.watch(error, WINDOW as f64 * error.max(NEARLY_EXACT));
            }
            stopping.end_iteration(Some(error))?;
        }
        Ok((best, stopping.fit))
    }

    fn measure(&self, parts: &Parts) -> Result<f64> {
        let factors = parts.bases.iter().zip(parts.core.shape()).map(|(basis, &len)| {
            basis.as_ref().map_or_else(|| Array2::eye(len), |basis| basis.t().to_owned())
        });
        residual_of(
            self.job,
            &self.input.tensor,
            &Tensor::from(&parts.core),
            &Vec::from_iter(factors),
        )
    }

    /// Updates the bases of `modes` and then the core, in two passes over `x`, which has no holes.
    /// Returns the sum of squares that the model then explains.
    pub(super) fn sweep(
        &self,
        x: &Tensor<'_>,
        parts: &mut Parts,
        modes: &[usize],
        core_steps: usize,
    ) -> Result<f64> {
        let mut x = x.clone();
        let mut open = Vec::from_iter(0..x.ndim());
        for &mode in modes {
            open.retain(|&other| other != mode);
            let projected = parts.project(self.job, &x, open.iter().copied())?.to_array()?;
            self.update(parts, mode, &projected);
            x = parts.project(self.job, &x, [mode])?;
        }
        let target = parts.project(self.job, &x, open)?.to_array::<f64>()?;
        let target = target.as_standard_layout().into_owned();
        parts.fit_core(&target, (!self.nonnegative.contains(&false)).then_some(core_steps))?;
        Ok(((target * 2.0 - along_each(&parts.core, &parts.grams())) * &parts.core).sum())
    }

    /// Fits the basis of `mode` to the data as `projected` on all the others.
    fn update(&self, parts: &mut Parts, mode: usize, projected: &ArrayD<f64>) {
        let (mut grams, core) = (parts.grams(), unfolded(&parts.core, mode));
        grams[mode] = None;
        let gram = product(&core, &unfolded(&along_each(&parts.core, &grams), mode).t());
        let target = product(&core, &unfolded(projected, mode).t());
        let (target, gram) = (target.view(), Gram::Shared(gram.view()));
        let equations = Equations { target, gram, epsilon: self.job.epsilon() };
        let Some(basis) = &mut parts.bases[mode] else { return };
        if self.nonnegative[mode] {
            equations.descend(basis, ROUNDS);
        } else {
            let slope = equations.slope(basis);
            equations.solve(basis, &slope);
        }
    }
}
