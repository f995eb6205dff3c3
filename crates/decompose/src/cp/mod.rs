//! The CP decomposition, a sum of outer products, with tensor algebra and help with the rank.

mod algebra;
mod als;
mod contractions;
mod matching;
mod model;
mod rank;
mod search;
mod update;

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, shape_text};
use tenfold_linalg::{in_rows, peak, row_gram, scale_rows};

use crate::canonical::inverse_or_zero;
use crate::input::{Input, Missing};
use crate::missing::{Observed, Undetermined};
pub use crate::nonnegative::Nonnegative;
use crate::room::check_room;
use crate::stopping::{Stopping, check_tol};
use crate::{Entry, Fit, Job, Method};
pub use algebra::{fibre, fold, khatri_rao, kronecker, matricized_product, outer, slice, unfold};
use als::{Als, Descent, Factors, Problem};

pub use matching::{FactorMatch, factor_match};
pub use model::Cp;
use model::{normalize, residual_of};
pub use rank::{RankRow, RankSettings, RankTable};
use search::Search;

pub(crate) const METHODS: &[Entry] = &[Entry::of::<CpSettings>(), Entry::of::<RankSettings>()];

/// The most components, and the most starts.
const MOST: usize = 2048;

/// The settings of a CP decomposition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CpSettings {
    /// The number of components.
    pub rank: usize,
    /// The modes whose factors must be nonnegative. Default: none.
    pub nonnegative: Nonnegative,
    /// How many starts to try, where there is no `start`. Default: 8.
    pub restarts: usize,
    /// The most sweeps over the data, of at most two passes each. Default: 1000.
    pub max_iter: usize,
    /// Stop once sweeps lower the error by less than this share of it each. Default: 1e-6.
    pub tol: f64,
    /// One factor for each mode, to take as the only start.
    #[serde(skip)]
    pub start: Option<Vec<Array2<f64>>>,
}

impl CpSettings {
    /// The default settings for `rank` components.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }

    /// Whether each mode of `shape` is nonnegative.
    fn check(&self, shape: &[usize]) -> Result<Vec<bool>> {
        check_tol(self.tol)?;
        ensure!(
            (1..=MOST).contains(&self.rank),
            "the rank must be from 1 to {MOST} for a {} tensor, not {}",
            shape_text(shape),
            self.rank
        );
        ensure!(self.restarts <= MOST, "restarts must be at most {MOST}, not {}", self.restarts);
        ensure!(self.max_iter > 0, "max_iter must be at least 1");
        let nonnegative = self.nonnegative.of_each(shape)?;
        if let Some(start) = &self.start {
            let factors = Vec::from_iter(start.iter().map(|factor| factor.view()));
            algebra::check_factors(&factors, shape, self.rank, None)?;
            for mode in (0..shape.len()).filter(|&mode| nonnegative[mode]) {
                ensure!(
                    start[mode].iter().all(|&value| value >= 0.0),
                    "mode {mode} is to be nonnegative, but its start has a negative entry"
                );
            }
        }
        Ok(nonnegative)
    }

    /// Refuses a job whose factors and normal equations could not be held on the host.
    fn check_size(&self, input: &Input<'_>) -> Result<()> {
        let (rank, shape) = (self.rank as f64, input.tensor.shape());
        // A descent keeps three copies of a factor, and its passes two more. Holes add their pairs.
        let pairs = if input.summary.missing > 0 { rank * (rank + 1.0) } else { 0.0 };
        let grams = self.restarts as f64 * rank * rank;
        let values: f64 = shape.iter().map(|&len| (5.0 * rank + pairs) * len as f64 + grams).sum();
        check_room(8.0 * values, || {
            let (shape, starts) = (shape_text(shape), self.restarts);
            format!("CP of this {shape} tensor at rank {rank} with {starts} starts")
        })
    }

    fn search(&self, finalists: usize) -> Search {
        Search { rank: self.rank, starts: self.restarts.max(1), finalists }
    }

    /// Sweeps over the data from `start`. The model is in the scaled units of `input`.
    fn polish(
        &self,
        job: &Job<'_>,
        input: &Input<'_>,
        problem: &Problem<'_>,
        start: Factors,
    ) -> Result<(Cp, Fit)> {
        let mut stopping = Stopping::begin(job, "ALS", self.max_iter, self.tol)?;
        let begin = if self.start.is_some() { Descent::from_afar } else { Descent::from_nearby };
        let mut als = Als::new(problem, vec![begin(start)]);
        // Even an interrupted job needs one sweep, to have a model of the data and its error.
        while stopping.fit.iterations == 0 || stopping.goes_on() {
            als.sweep(job)?;
            let descent = &als.descents[0];
            let error = input.relative_error(descent.residual);
            stopping.fit.history.push(error);
            stopping.fit.converged =
                self.tol > 0.0 && descent.has_converged(self.tol, problem.squares, job.epsilon());
            stopping.end_iteration(Some(error))?;
        }
        let Descent { best: mut rows, residual, .. } = als.descents.remove(0);
        let undetermined = Undetermined::of(job, input)?;
        rows.iter_mut().enumerate().for_each(|(mode, rows)| undetermined.clear(mode, rows));
        let least_weight = job.epsilon() * problem.squares.sqrt();
        let model = Cp::from_rows(rows, problem.nonnegative, least_weight);

        // Components that cancel cost the norms as many digits as a close fit does.
        let cancellation = (model.weights.dot(&model.weights) / problem.squares).max(1.0);
        let residual = match input.cancels(job, residual / cancellation) {
            true => {
                let x =
                    if problem.data.mask.is_some() { &input.tensor } else { &problem.data.values };
                residual_of(job, x, &model.rows())?
            }
            false => residual,
        };
        let fit = Fit {
            relative_error: Some(input.relative_error(residual)),
            missing: input.summary.missing,
            notes: undetermined.notes().collect(),
            ..stopping.fit
        };
        Ok((model, fit))
    }
}

impl Default for CpSettings {
    fn default() -> Self {
        Self {
            rank: 1,
            nonnegative: Nonnegative::default(),
            restarts: 8,
            max_iter: 1000,
            tol: 1e-6,
            start: None,
        }
    }
}

impl<'a> Problem<'a> {
    fn of(job: &Job<'_>, input: &Input<'a>, nonnegative: &'a [bool]) -> Result<Self> {
        Ok(Self {
            data: Observed::new(job, &input.tensor, input.summary.missing > 0)?,
            squares: input.summary.squares,
            nonnegative,
            bases: vec![None; nonnegative.len()],
        })
    }
}

impl Method for CpSettings {
    const NAME: &'static str = "cp";
    type Model = Cp;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Cp, Fit)> {
        let nonnegative = self.check(x.shape())?;
        let input = Input::check(job, x, Missing::Allowed)?;
        self.check_size(&input)?;
        let problem = Problem::of(job, &input, &nonnegative)?;
        let start = match &self.start {
            Some(factors) => {
                let mut rows = Vec::from_iter(factors.iter().map(|factor| in_rows(factor.t())));
                let weights = normalize(&mut rows);
                let greatest = peak(&weights).max(f64::MIN_POSITIVE);
                scale_rows(&mut rows[0], &(weights / greatest));
                rows
            }
            None => merged(self.search(1).run(job, &input, &problem)?.remove(0)),
        };
        let (mut model, mut fit) = self.polish(job, &input, &problem, start)?;
        model.weights *= input.scale;
        if let diverging @ [_, ..] = &model.diverging()[..] {
            fit.notes.push(format!(
                "components {diverging:?} are diverging: they nearly cancel, and mean nothing on \
                 their own; try a lower rank, or nonnegative factors"
            ));
        }
        Ok((model, fit))
    }

    fn work(&self, _: &[usize]) -> f64 {
        let sweeps = if self.tol > 0.0 { self.max_iter.min(30) } else { self.max_iter };
        1.5 * self.rank.max(8) as f64 * sweeps as f64
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        let mut factors: Vec<Array2<f64>> = arrays.list("factor")?;
        if let Some((first, _)) = factors.first_mut().zip(arrays.get("weights")) {
            let weights: Array1<f64> = arrays.array("weights")?;
            ensure!(
                weights.len() == first.ncols(),
                "the start has {} weights for {} components",
                weights.len(),
                first.ncols()
            );
            *first *= &weights;
        }
        self.start = Some(factors);
        Ok(())
    }
}

/// The same model, with components that differ in at most one mode added up into one. The spare
/// ones are zero in every mode, which no sweep changes.
fn merged(mut rows: Factors) -> Factors {
    const PARALLEL: f64 = 1.0 - 1e-9;
    let mut weights = normalize(&mut rows);
    let mut cosines = Vec::from_iter(rows.iter().map(|rows| row_gram(rows)));
    let rank = weights.len();
    for (kept, spare) in (0..rank).flat_map(|k| (k + 1..rank).map(move |l| (k, l))) {
        let cosine = |mode: usize| cosines[mode][[kept, spare]];
        let mode = match Vec::from_iter((0..rows.len()).filter(|&m| cosine(m).abs() < PARALLEL))[..]
        {
            _ if weights[kept] == 0.0 || weights[spare] == 0.0 => continue,
            [] => 0,
            [mode] => mode,
            _ => continue,
        };
        let sign: f64 =
            (0..rows.len()).filter(|&m| m != mode).map(|m| cosine(m).signum()).product();
        let sum = &rows[mode].row(kept) * weights[kept]
            + &rows[mode].row(spare) * (sign * weights[spare]);
        (weights[kept], weights[spare]) = (sum.dot(&sum).sqrt(), 0.0);
        rows[mode].row_mut(kept).assign(&(sum * inverse_or_zero(weights[kept])));
        rows.iter_mut().for_each(|rows| rows.index_axis_mut(Axis(0), spare).fill(0.0));
        cosines[mode] = row_gram(&rows[mode]);
    }
    scale_rows(&mut rows[0], &weights);
    rows
}
