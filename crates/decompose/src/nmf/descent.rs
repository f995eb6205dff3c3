//! The iterations of an NMF. Each is one pass, which updates the weights and adds up all that the
//! components' update needs.

use ndarray::{Array2, Axis, Zip};
use tenfold_core::{Comparison, FLOOR, Loss, Map, Penalty, Result, Rule, Tensor, WeightSums};
use tenfold_linalg::{inner, row_gram};

use super::penalty::{Penalties, sums_of};
use super::{NmfSettings, NmfSolver};
use crate::input::Input;
use crate::momentum::Momentum;
use crate::stopping::Stopping;
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Fit, Job, nonnegative};

/// The iterations between two looks at the error.
pub(super) const WINDOW: usize = 5;

/// The looks over which progress is judged. NMF crosses plateaus, and momentum makes the error
/// swing, so a single one would be fooled.
const LOOKS: usize = 2;

/// Below this error, progress is judged in absolute terms: an exact fit is approached for ever.
const NEARLY_EXACT: f64 = 0.01;

/// Takes a look at the error, as is due every [`WINDOW`] iterations.
pub(super) fn watch(stopping: &mut Stopping<'_>, error: f64) {
    stopping.watch_over(LOOKS, error, (LOOKS * WINDOW) as f64 * error.max(NEARLY_EXACT));
}

/// Improves the components and weights of `start`, and returns them as rows in C order.
pub(super) fn run(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
    settings: &NmfSettings,
    transposed: bool,
    (components, weights): (Array2<f64>, Array2<f64>),
) -> Result<(Array2<f64>, Array2<f64>, Fit)> {
    let mut state = State {
        job,
        x: &x.tensor,
        penalties: Penalties::on_weights(settings, input, x, transposed),
        components: x.to_stored(&components).as_standard_layout().into_owned(),
        sums: sums_of(&weights),
        weights: x.companion_of(weights)?,
        ahead: None,
        momentum: Momentum::new(),
        merit: f64::NEG_INFINITY,
    };
    let missing = input.summary.missing;
    let by_sweeps = settings.loss == Loss::Frobenius && missing == 0;
    // Twice the loss over this is about the square of the relative error.
    let unit = match settings.loss {
        Loss::Frobenius => input.summary.squares,
        Loss::KullbackLeibler => input.summary.sum,
        Loss::ItakuraSaito => input.observed() as f64,
    };
    let mut stopping = Stopping::begin(job, "NMF", settings.max_iter, settings.tol)?;
    let mut residual = None;
    while stopping.goes_on() {
        let looks = stopping.fit.iterations.is_multiple_of(WINDOW);
        let loss = if by_sweeps {
            let estimate = input.summary.squares - state.sweep(settings.solver())?;
            let is_unclear = looks && settings.tol > 0.0 && input.cancels(job, estimate);
            *residual.insert(if is_unclear { state.residual()? } else { estimate }) / 2.0
        } else {
            let comparison = Comparison {
                loss: settings.loss,
                missing: missing > 0,
                measure: looks,
                update: None,
            };
            state.compare(comparison)?
        };
        if looks {
            let objective = loss + state.penalties.total(&state.sums, &sums_of(&state.components));
            let error = (2.0 * objective.max(0.0) / unit.max(FLOOR)).sqrt();
            watch(&mut stopping, error);
        }
        stopping.end_iteration(residual.map(|residual| input.relative_error(residual)))?;
    }
    let error = input.true_error(job, residual.unwrap_or(-1.0), || state.residual())?;
    let fit = Fit { relative_error: Some(error), missing, ..stopping.fit };
    Ok((x.to_logical(state.components), x.rows_of(&state.weights)?, fit))
}

struct State<'a> {
    job: &'a Job<'a>,
    x: &'a Tensor<'a>,
    penalties: Penalties,
    components: Array2<f64>,
    weights: Tensor<'static>,
    sums: WeightSums,
    /// The components, carried further along their last step.
    ahead: Option<Array2<f64>>,
    momentum: Momentum,
    /// The energy that the last iteration explained, less its penalties.
    merit: f64,
}

impl State<'_> {
    fn residual(&self) -> Result<f64> {
        self.job.residual(self.x, FIBRE, &self.components, &self.weights)
    }

    /// An iteration on the Frobenius loss. Returns the energy that the new factors explain.
    fn sweep(&mut self, solver: NmfSolver) -> Result<f64> {
        let (rank, len) = self.components.dim();
        // More rounds solve each half better, and are cheap beside the products while they are few.
        let rule = |affordable: usize| match solver {
            NmfSolver::Hals => Rule::Coordinate { rounds: affordable.clamp(4, 12) },
            NmfSolver::Mu => Rule::Multiplicative,
        };
        let ahead = self.ahead.take().unwrap_or_else(|| self.components.clone());
        let ahead_sums = sums_of(&ahead);
        let (l1, l2) = self.penalties.coefficients(&self.sums, &ahead_sums);
        let gram = row_gram(&ahead) + Array2::from_diag(&(l2 + FLOOR));
        let map = Map::Nonnegative {
            rule: rule(len / (2 * rank)),
            weights: &mut self.weights,
            gram: gram.view(),
            l1: l1.view(),
        };
        let totals = self.job.sweep(self.x, FIBRE, &ahead, map)?;
        self.sums = totals.weights;

        let (l1, l2) = self.penalties.reversed().coefficients(&ahead_sums, &self.sums);
        let mut next = ahead.clone();
        nonnegative::step(
            rule(self.x.len() / len / (32 * rank)),
            &mut next,
            &(Array2::from_diag(&l2) + &totals.inner),
            &totals.cross,
            &l1,
        );
        let explained = 2.0 * inner(&totals.cross, &next) - inner(&totals.inner, &row_gram(&next));
        if solver == NmfSolver::Hals {
            let merit = explained - 2.0 * self.penalties.total(&self.sums, &sums_of(&next));
            let rounding = 4.0 * self.job.epsilon() * explained;
            let gain = merit - std::mem::replace(&mut self.merit, merit);
            // Where the gain is lost in rounding, an update that pulls against the step is the sign.
            let pulls_along = || inner(&(&next - &ahead), &(&next - &self.components)) >= 0.0;
            self.momentum.adapt(gain > rounding || (gain >= -rounding && pulls_along()));
            self.ahead = Some(self.momentum.ahead(&self.components, &next, true));
        }
        self.components = next;
        Ok(explained)
    }

    /// A multiplicative iteration on any loss. Returns the loss before it, if that is measured.
    fn compare(&mut self, comparison: Comparison<'_>) -> Result<f64> {
        let component_sums = sums_of(&self.components);
        let (l1, l2) = self.penalties.coefficients(&self.sums, &component_sums);
        let Comparison { loss, missing, measure, .. } = comparison;
        let update = Some(Penalty { l1: l1.view(), l2: l2.view() });
        let comparison = Comparison { loss, missing, measure, update };
        let totals =
            self.job.compare(self.x, FIBRE, &self.components, &mut self.weights, comparison)?;
        self.sums = totals.weights;

        let (l1, l2) = self.penalties.reversed().coefficients(&component_sums, &self.sums);
        Zip::from(&mut self.components)
            .and(&totals.numerator)
            .and(&totals.denominator)
            .and_broadcast(&l1.insert_axis(Axis(1)))
            .and_broadcast(&l2.insert_axis(Axis(1)))
            .for_each(|value, gain, cost, l1, l2| {
                let ratio = gain / (cost + l1 + l2 * *value).max(FLOOR);
                *value = (*value * if loss == Loss::ItakuraSaito { ratio.sqrt() } else { ratio })
                    .max(FLOOR);
            });
        Ok(totals.loss)
    }
}
