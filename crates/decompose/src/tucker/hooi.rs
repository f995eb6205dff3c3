//! Tucker at given ranks: a sequentially truncated HOSVD, then higher-order orthogonal iteration.
//!
//! One product of the whole tensor, along the *pivot* mode, serves the updates of all the other
//! modes. Two pivots take turns, so an iteration reads the tensor twice whatever its order.

use ndarray::Array2;
use tenfold_core::{Result, Tensor, ensure};
use tenfold_linalg::{orthonormal_rows, product, row_norms};

use super::{Compressed, TuckerSettings};
use crate::input::Input;
use crate::products::multiply;
use crate::stopping::Stopping;
use crate::subspace::{Accuracy, leading_along, require_resolved};
use crate::{Fit, Job};

/// An update starts from the last basis, so a step or two is enough.
const UPDATE: Accuracy = Accuracy { tol: 1e-3, max_iter: 2, reported: false };

/// The first basis comes from the whole tensor, where steps are dear and HOOI is cheaper.
const FIRST_BASIS: Accuracy = Accuracy { max_iter: 1, ..Accuracy::ROUGH };

pub(super) fn fit<'a>(
    job: &Job<'_>,
    input: &Input<'a>,
    ranks: &[usize],
    settings: &TuckerSettings,
) -> Result<(Compressed<'a>, Fit)> {
    let (x, shape) = (&input.tensor, input.tensor.shape());
    // From the shape alone, so that layout and budget do not change the answer.
    let mut modes = Vec::from_iter((0..x.ndim()).filter(|&mode| ranks[mode] < shape[mode]));
    modes.sort_by(|&a, &b| (ranks[a] * shape[b]).cmp(&(ranks[b] * shape[a])));
    let iterates = modes.len() > 1 && settings.max_iter > 0;
    let mut state = State { ranks, bases: vec![None; x.ndim()], drift: 0.0, spread: 1.0 };

    let mut core = x.clone();
    if let Some(factors) = &settings.start {
        let fits = factors
            .iter()
            .map(|factor| factor.dim())
            .eq(shape.iter().copied().zip(ranks.iter().copied()));
        ensure!(fits, "the start needs one factor for each mode, with its length and its rank");
        for &mode in &modes {
            state.bases[mode] = Some(orthonormal_rows(&factors[mode].t()));
        }
    }
    if settings.start.is_some() && modes.len() > 1 {
        core = state.project(job, x, &modes)?;
    } else {
        for (turn, &mode) in modes.iter().enumerate() {
            let accuracy = match (iterates, turn) {
                (true, 0) => FIRST_BASIS,
                (true, _) => Accuracy::ROUGH,
                (false, _) => Accuracy::FINE,
            };
            let (job, partial) = &job.nearby(&core)?;
            let values = state.update(job, partial, mode, accuracy)?;
            if !iterates {
                require_resolved(job, &values)?;
            }
            core = state.project(job, partial, &[mode])?;
        }
    }

    let mut stopping = Stopping::begin(job, "HOOI", settings.max_iter, settings.tol)?;
    stopping.fit.converged = modes.len() < 2 || input.summary.squares == 0.0;
    let watch = |stopping: &mut Stopping<'_>, core: &Tensor<'_>, drift: f64| -> Result<f64> {
        let (job, core) = job.nearby(core)?;
        let total = input.summary.squares;
        let residual = total - job.summary(&core)?.squares;
        let error = input.relative_error(residual);
        stopping.watch(error, error);
        if input.cancels(&job, residual) {
            // The change in the error is lost in rounding, so the bases' own movement decides.
            stopping.fit.converged =
                drift < 10.0 * settings.tol * residual.max(job.epsilon() * total);
        }
        Ok(error)
    };
    if stopping.goes_on() {
        watch(&mut stopping, &core, f64::INFINITY)?;
    }
    while stopping.goes_on() {
        let mut error = None;
        for pivot in [modes[1], modes[0]] {
            if !stopping.fit.converged {
                let others = Vec::from_iter(modes.iter().copied().filter(|&mode| mode != pivot));
                core = state.update_all(job, &state.project(job, x, &[pivot])?, &others)?;
                error = Some(watch(&mut stopping, &core, std::mem::take(&mut state.drift))?);
            }
        }
        stopping.end_iteration(error)?;
    }
    let (job, core) = job.nearby(&core)?;
    // Rounding turns a basis by about ε times its spread, which shows in a fit that is all but exact.
    if state.spread > 1e3
        && job.summary(&core)?.squares > (1.0 - 4.0 * job.epsilon()) * input.summary.squares
    {
        job.require_f64()?;
    }
    Ok((Compressed { core, bases: state.bases }, stopping.fit))
}

struct State<'a> {
    ranks: &'a [usize],
    bases: Vec<Option<Array2<f64>>>,
    /// The energy in directions that updates have brought in. It bounds their gain from above.
    drift: f64,
    /// The greatest ratio of two eigenvalues that an update has kept.
    spread: f64,
}

impl State<'_> {
    fn project<'t>(&self, job: &Job<'_>, x: &Tensor<'t>, modes: &[usize]) -> Result<Tensor<'t>> {
        let basis = |&mode: &usize| Some((mode, self.bases[mode].as_ref()?.view()));
        multiply(job, x, &Vec::from_iter(modes.iter().filter_map(basis)))
    }

    /// Sets the basis of `mode` to the leading singular vectors of `x`, and returns their values.
    fn update(
        &mut self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: usize,
        accuracy: Accuracy,
    ) -> Result<Vec<f64>> {
        let old = self.bases[mode].as_deref();
        let pairs = leading_along(job, x, mode, self.ranks[mode], accuracy, old)?;
        if let Some(old) = old {
            let kept = row_norms(&product(&pairs.vectors, &old.t()));
            self.drift += pairs
                .values
                .iter()
                .zip(kept)
                .map(|(value, kept)| value * (1.0 - kept * kept))
                .sum::<f64>();
        }
        self.spread = self.spread.max(pairs.values[0] / pairs.values[pairs.values.len() - 1]);
        self.bases[mode] = Some(pairs.vectors);
        Ok(pairs.values.to_vec())
    }

    /// Updates `modes` in turn, from `x` with every other mode projected, and returns the core.
    /// Each half of the modes shares the projection of the other half.
    fn update_all<'t>(
        &mut self,
        job: &Job<'_>,
        x: &Tensor<'t>,
        modes: &[usize],
    ) -> Result<Tensor<'t>> {
        let (job, x) = &job.nearby(x)?;
        if let [mode] = *modes {
            require_resolved(job, &self.update(job, x, mode, UPDATE)?)?;
            return self.project(job, x, modes);
        }
        let (first, second) = modes.split_at(modes.len() / 2);
        self.update_all(job, &self.project(job, x, second)?, first)?;
        self.update_all(job, &self.project(job, x, first)?, second)
    }
}
