//! Alternating least squares with extrapolation, for any number of starts in the same passes.
//!
//! Progress is the sum of what each update gains. Unlike a difference of two errors, that keeps
//! its digits however small it is, so `f32` passes can tell when to stop even on an exact fit.

use ndarray::{Array2, Axis};
use tenfold_core::Result;
use tenfold_linalg::{in_rows, inner, product, row_gram};

use super::contractions::Contractions;
use super::update::Update;
use crate::Job;
use crate::equations::{Equations, Gram, pair, pair_products};
use crate::missing::Observed;
use crate::momentum::Momentum;

/// The sweeps over which progress is judged. One is too few just after momentum has been dropped.
const WINDOW: usize = 5;

/// For each mode, a matrix with a row for each component.
pub(super) type Factors = Vec<Array2<f64>>;

/// What is to be fitted.
pub(super) struct Problem<'a> {
    pub(super) data: Observed<'a>,
    /// The sum of the squares of the observed values.
    pub(super) squares: f64,
    pub(super) nonnegative: &'a [bool],
    /// Where the data holds a mode's coordinates in a basis but the factor does not, that basis.
    pub(super) bases: Vec<Option<&'a Array2<f64>>>,
}

/// One start on its way down.
#[derive(Clone)]
pub(super) struct Descent {
    /// The best factors so far.
    pub(super) best: Factors,
    /// The sum of squares that they leave, from a difference of norms.
    pub(super) residual: f64,
    /// The factors as their last updates left them.
    solved: Factors,
    /// Those carried further, which the other modes are fitted to.
    ahead: Factors,
    grams: Factors,
    momentum: Momentum,
    /// The sweeps to take before momentum sets in.
    plain_sweeps: usize,
    /// How much less `ahead` leaves than `best` does.
    lead: f64,
    /// The same at the end of the last sweep, before its last extrapolation.
    last_lead: f64,
    /// What each sweep has taken off `residual`.
    gains: Vec<f64>,
}

impl Descent {
    /// From a start that may be anywhere. Its first steps are long, and to lengthen them would
    /// lead to a poor optimum more often.
    pub(super) fn from_afar(factors: Factors) -> Self {
        Self { plain_sweeps: 6, ..Self::from_nearby(factors) }
    }

    pub(super) fn from_nearby(factors: Factors) -> Self {
        let factors = Vec::from_iter(factors.into_iter().map(in_rows));
        Self {
            grams: factors.iter().map(|factor| row_gram(factor)).collect(),
            solved: factors.clone(),
            ahead: factors.clone(),
            best: factors,
            residual: f64::INFINITY,
            momentum: Momentum::new(),
            plain_sweeps: 0,
            lead: 0.0,
            last_lead: 0.0,
            gains: Vec::new(),
        }
    }

    /// Whether recent sweeps have each lowered the error by less than the share `tol` of it.
    pub(super) fn has_converged(&self, tol: f64, squares: f64, epsilon: f64) -> bool {
        let resolved = (self.residual - 4.0 * epsilon * squares).max(0.0);
        let enough = 2.0 * tol * resolved + 4.0 * epsilon * epsilon * squares;
        let mut windows = self.gains.rchunks_exact(WINDOW).map(|gains| gains.iter().sum::<f64>());
        let (recent, earlier) = (windows.next().unwrap_or(f64::INFINITY), windows.next());
        // Where the fit is exact, rounding alone makes every update seem to gain a little.
        let is_rounding = resolved == 0.0
            && recent < 1e5 * epsilon * epsilon * squares
            && earlier.is_some_and(|earlier| earlier <= recent);
        let has_stopped = matches!(self.gains[..], [.., a, b] if a + b <= 0.1 * enough && b > 0.0);
        recent <= WINDOW as f64 * enough || is_rounding || has_stopped
    }

    /// The Gram matrix of the Khatri-Rao product of all factors but that of `mode`.
    fn gram_without(&self, mode: usize) -> Array2<f64> {
        let others = self.grams.iter().enumerate().filter(|(other, _)| *other != mode);
        others.fold(Array2::ones(self.grams[0].dim()), |all, (_, gram)| all * gram)
    }

    fn update(
        &mut self,
        problem: &Problem<'_>,
        mode: usize,
        equations: Equations<'_>,
    ) -> Result<()> {
        let nonnegative = problem.nonnegative[mode];
        let (solved, ahead) = (&mut self.solved[mode], &mut self.ahead[mode]);
        if self.gains.is_empty() && mode == 0 && nonnegative {
            // From a start of the wrong size, coordinate descent would empty whole components.
            let along = inner(ahead, &equations.target);
            let gain = along / (along - inner(ahead, &equations.slope(ahead)));
            *ahead *= if gain > 0.0 && gain.is_finite() { gain } else { 1.0 };
        }
        // More rounds solve it better, and cost little while the factor is small beside the data.
        let spare = problem.data.values.len() / (64 * solved.len());
        let rounds = nonnegative.then_some(spare.clamp(3, 12));
        let update = Update::of(equations, rounds, self.momentum, solved, ahead)?;

        self.lead += update.by_solving;
        if mode + 1 == self.ahead.len() {
            self.end_sweep(problem.squares - update.explained);
        }
        self.lead += update.by_momentum;
        self.grams[mode] = update.gram;
        Ok(())
    }

    /// Judges the model whose last factor is as it was solved, and which leaves `residual`.
    fn end_sweep(&mut self, residual: f64) {
        let is_first = self.gains.is_empty();
        if self.gains.len() >= self.plain_sweeps {
            self.momentum.adapt(is_first || self.lead > self.last_lead);
        }
        self.gains.push(if is_first { f64::INFINITY } else { self.lead.max(0.0) });
        if is_first || self.lead > 0.0 {
            let (last_best, others) = self.best.split_last_mut().expect("at least one mode");
            others.iter_mut().zip(&self.ahead).for_each(|(best, ahead)| best.assign(ahead));
            last_best.assign(&self.solved[others.len()]);
            (self.residual, self.lead) = (residual, 0.0);
        }
        self.last_lead = self.lead;
    }
}

/// Descents that share their passes, in which their components lie side by side.
pub(super) struct Als<'a> {
    problem: &'a Problem<'a>,
    pub(super) descents: Vec<Descent>,
    values: Contractions<'a>,
    mask: Option<Contractions<'a>>,
}

impl<'a> Als<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, descents: Vec<Descent>) -> Self {
        let rank = descents[0].best[0].nrows();
        let blank = |x, rows: usize| Contractions::new(x, rows * descents.len());
        let values = blank(&problem.data.values, rank);
        let mask = problem.data.mask.as_ref().map(|mask| blank(mask, pair(rank, 0)));
        let mut als = Self { problem, descents, values, mask };
        (0..problem.bases.len()).for_each(|mode| als.publish(mode));
        als
    }

    /// Updates every mode of every descent once.
    pub(super) fn sweep(&mut self, job: &Job<'_>) -> Result<()> {
        let rank = self.descents[0].best[0].nrows();
        for (mode, basis) in self.problem.bases.iter().enumerate() {
            let mut targets = self.values.mttkrp(job, mode)?;
            if let Some(basis) = basis {
                targets = product(&targets, basis);
            }
            let pairs =
                self.mask.as_mut().map(|mask| mask.mttkrp(job, mode).map(in_rows)).transpose()?;
            let mut pairs =
                pairs.iter().flat_map(|all| all.axis_chunks_iter(Axis(0), pair(rank, 0)));
            let targets = targets.axis_chunks_iter(Axis(0), rank);
            for (descent, target) in self.descents.iter_mut().zip(targets) {
                let shared = descent.gram_without(mode);
                let gram = pairs
                    .next()
                    .map_or(Gram::Shared(shared.view()), |own| Gram::Each(own.reborrow()));
                let equations =
                    Equations { target: target.reborrow(), gram, epsilon: job.epsilon() };
                descent.update(self.problem, mode, equations)?;
            }
            self.publish(mode);
        }
        Ok(())
    }

    /// Gives the contractions each descent's rows for `mode`, in the data's coordinates.
    fn publish(&mut self, mode: usize) {
        for (index, descent) in self.descents.iter().enumerate() {
            let rows = &descent.ahead[mode];
            match self.problem.bases[mode] {
                Some(basis) => self.values.set(mode, index, &product(rows, &basis.t())),
                None => self.values.set(mode, index, rows),
            }
            if let Some(mask) = &mut self.mask {
                mask.set(mode, index, &pair_products(rows));
            }
        }
    }
}
