//! Tucker at given ranks: a sequentially truncated HOSVD, then higher-order orthogonal iteration.
//!
//! One product of the whole tensor, along the *pivot* mode, serves the updates of all the other
//! modes. Two pivots take turns, so an iteration reads the tensor twice whatever its order.

use ndarray::Array2;
use tenfold_core::{Result, Tensor, ensure};
use tenfold_linalg::orthonormal_rows;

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
    let mut state = State { job, ranks, bases: vec![None; x.ndim()] };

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
        core = state.project(x, &modes)?;
    } else {
        for (turn, &mode) in modes.iter().enumerate() {
            let accuracy = match (iterates, turn) {
                (true, 0) => FIRST_BASIS,
                (true, _) => Accuracy::ROUGH,
                (false, _) => Accuracy::FINE,
            };
            state.update(&core, mode, accuracy, !iterates)?;
            core = state.project(&core, &[mode])?;
        }
    }

    let mut stopping = Stopping::begin(job, "HOOI", settings.max_iter, settings.tol)?;
    stopping.fit.converged = modes.len() < 2;
    let watch = |stopping: &mut Stopping<'_>, core: &Tensor<'_>| -> Result<f64> {
        let error = input.relative_error(input.summary.squares - job.summary(core)?.squares);
        // Below this, a change is the rounding of the two norms.
        let noise = 2.0 * job.epsilon() / error.max(job.epsilon().sqrt());
        stopping.watch(error, error.max(noise / settings.tol));
        Ok(error)
    };
    if stopping.goes_on() {
        watch(&mut stopping, &core)?;
    }
    while stopping.goes_on() {
        let mut error = None;
        for pivot in [modes[1], modes[0]] {
            if !stopping.fit.converged {
                let others = Vec::from_iter(modes.iter().copied().filter(|&mode| mode != pivot));
                core = state.update_all(&state.project(x, &[pivot])?, &others)?;
                error = Some(watch(&mut stopping, &core)?);
            }
        }
        stopping.end_iteration(error)?;
    }
    Ok((Compressed { core, bases: state.bases }, stopping.fit))
}

struct State<'a> {
    job: &'a Job<'a>,
    ranks: &'a [usize],
    bases: Vec<Option<Array2<f64>>>,
}

impl State<'_> {
    fn project<'t>(&self, x: &Tensor<'t>, modes: &[usize]) -> Result<Tensor<'t>> {
        let basis = |&mode: &usize| Some((mode, self.bases[mode].as_ref()?.view()));
        multiply(self.job, x, &Vec::from_iter(modes.iter().filter_map(basis)))
    }

    /// Sets the basis of `mode` to the leading singular vectors of `x`. One that may be final
    /// must be within what the precision resolves.
    fn update(
        &mut self,
        x: &Tensor<'_>,
        mode: usize,
        accuracy: Accuracy,
        is_final: bool,
    ) -> Result<()> {
        let start = self.bases[mode].as_deref();
        let pairs = leading_along(self.job, x, mode, self.ranks[mode], accuracy, start)?;
        if is_final {
            require_resolved(self.job, &pairs.values.to_vec())?;
        }
        self.bases[mode] = Some(pairs.vectors);
        Ok(())
    }

    /// Updates `modes` in turn, from `x` with every other mode projected, and returns the core.
    /// Each half of the modes shares the projection of the other half.
    fn update_all<'t>(&mut self, x: &Tensor<'t>, modes: &[usize]) -> Result<Tensor<'t>> {
        if let [mode] = *modes {
            self.update(x, mode, UPDATE, true)?;
            return self.project(x, modes);
        }
        let (first, second) = modes.split_at(modes.len() / 2);
        self.update_all(&self.project(x, second)?, first)?;
        self.update_all(&self.project(x, first)?, second)
    }
}
