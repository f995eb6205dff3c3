//! The search for a good start: several descend together on a compressed tensor, and the worse
//! ones drop out as they go.

use ndarray::{Array2, s};
use rand::Rng;
use tenfold_core::{Result, Tensor};
use tenfold_linalg::{normalize_rows, product};

use super::als::{Als, Descent, Factors, Problem};
use crate::Job;

use crate::equations::pair;
use crate::input::Input;
use crate::missing::Observed;
use crate::subspace::{Accuracy, leading_along};

/// The most sweeps of a search.
const MOST_SWEEPS: usize = 400;

/// The worse half of the starts drop out after this many sweeps, and again each time that doubles.
const FIRST_CUT: usize = 20;

/// An optimum that this many starts have reached, and none has passed, is taken as the best.
const QUORUM: usize = 3;

/// A start is done once sweeps lower its error by less than this share of it.
const TOL: f64 = 1e-5;

/// Up to this many multiply-adds, a pass is over sooner on the host than a GPU can answer.
const SMALL_WORK: usize = 1 << 26;

/// Filled holes blur a compressed tensor, so starts descend on the data itself while a sweep of
/// one takes this many multiply-adds. The more is missing, the more they may take.
const MASKED_WORK: f64 = 2e6;

pub(super) struct Search {
    pub(super) rank: usize,
    pub(super) starts: usize,
    /// How many starts go on to the end, however they fare.
    pub(super) finalists: usize,
}

impl Search {
    /// The factors that the finalists reach, best first.
    pub(super) fn run(
        &self,
        job: &Job<'_>,
        input: &Input<'_>,
        problem: &Problem<'_>,
    ) -> Result<Vec<Factors>> {
        job.monitor.begin_phase("compressing", None)?;
        let (missing, mean) = (input.summary.missing, input.summary.sum / input.observed() as f64);
        let (len, seen) = (input.tensor.len() as f64, input.observed() as f64);
        // Holes take the mean. The rest is stretched to make up for them, or the mean would pass
        // for a component of its own.
        let stretch = len / seen;
        let stretched =
            move |value: f64| if value.is_nan() { mean } else { mean + (value - mean) * stretch };
        let whole = match missing {
            0 => problem.data.values.clone(),
            _ => input.tensor.mapped(stretched),
        };
        let (core, bases) = self.compress(job, &whole)?;
        let is_projected = |mode: usize| core.shape()[mode] < whole.shape()[mode];
        let lifted = |mut factors: Factors| {
            for (mode, factor) in factors.iter_mut().enumerate() {
                if is_projected(mode) && !problem.nonnegative[mode] {
                    *factor = product(factor, &bases[mode]);
                }
            }
            factors
        };
        let starts = (0..self.starts).map(|start| {
            let draw = |(mode, basis): (usize, &Array2<f64>)| {
                let stream = (1 + start * bases.len() + mode) as u64;
                let rows = match (problem.nonnegative[mode], is_projected(mode)) {
                    (false, true) => Array2::eye(basis.nrows()),
                    _ => basis.clone(),
                };
                self.draw(job, stream, rows, start == 0, problem.nonnegative[mode])
            };
            Vec::from_iter(bases.iter().enumerate().map(draw))
        });

        job.monitor.begin_phase("trying starts", Some(MOST_SWEEPS))?;
        let masked_work = len * pair(self.rank + 1, 0) as f64;
        if missing > 0 && masked_work <= MASKED_WORK * stretch.powi(2).min(64.0) {
            return self.race(job, problem, starts.map(lifted).collect());
        }
        let basis =
            |mode| (is_projected(mode) && problem.nonnegative[mode]).then_some(&bases[mode]);
        let is_small = core.len() * self.rank * self.starts <= SMALL_WORK;
        let job = &if is_small { job.on_host() } else { *job };
        let compressed = Problem {
            data: Observed::new(job, &core.clone().counted(false), false)?,
            squares: (problem.squares - seen * mean * mean) * stretch * stretch + len * mean * mean,
            nonnegative: problem.nonnegative,
            bases: (0..bases.len()).map(basis).collect(),
        };
        Ok(self.race(job, &compressed, starts.collect())?.into_iter().map(lifted).collect())
    }

    /// A sequentially truncated HOSVD with some room beyond the rank: the core, and each mode's
    /// leading vectors. Modes that would not shrink stay as they are in the core.
    fn compress<'a>(&self, job: &Job<'_>, x: &Tensor<'a>) -> Result<(Tensor<'a>, Factors)> {
        let kept = self.rank + (self.rank / 4).max(2);
        let mut modes = Vec::from_iter(0..x.ndim());
        modes.sort_by_key(|&mode| std::cmp::Reverse(x.shape()[mode]));
        let (mut core, mut bases) = (x.clone(), vec![Array2::zeros((0, 0)); x.ndim()]);
        for mode in modes {
            let view = core.view(mode);
            let rank = kept.min(view.len).min(view.fibres());
            bases[mode] = leading_along(job, &core, mode, rank, Accuracy::ROUGH, None)?.vectors;
            if rank < view.len {
                core = job.product(&core, mode, &bases[mode])?;
            }
        }
        Ok((core, bases))
    }

    /// Unit rows for one mode of a start: drawn from the seed, but for the `leading` start, which
    /// takes as many as it can from `vectors`.
    fn draw(
        &self,
        job: &Job<'_>,
        stream: u64,
        vectors: Array2<f64>,
        leading: bool,
        nonnegative: bool,
    ) -> Array2<f64> {
        let (shape, mut rng) = ((self.rank, vectors.ncols()), job.rng(stream));
        let mut rows = match nonnegative {
            true => Array2::from_shape_simple_fn(shape, || rng.random::<f64>().powi(2)),
            false => job.gaussian(stream, shape),
        };
        if leading {
            let known = s![..self.rank.min(vectors.nrows()), ..];
            rows.slice_mut(known).assign(&vectors.slice(known));
            if nonnegative {
                rows.mapv_inplace(f64::abs);
            }
        }
        normalize_rows(&mut rows);
        rows
    }

    fn race(
        &self,
        job: &Job<'_>,
        problem: &Problem<'_>,
        starts: Vec<Factors>,
    ) -> Result<Vec<Factors>> {
        let rounding = 4.0 * job.epsilon() * problem.squares;
        let has_converged =
            |descent: &Descent| descent.has_converged(TOL, problem.squares, job.epsilon());
        let by_residual = |a: &Descent, b: &Descent| a.residual.total_cmp(&b.residual);
        let mut als = Als::new(problem, starts.into_iter().map(Descent::from_afar).collect());
        let (mut finished, mut cut_at) = (Vec::<Descent>::new(), FIRST_CUT);
        for sweep in 1..=MOST_SWEEPS {
            als.sweep(job)?;
            job.monitor.end_iteration(None)?;
            let is_last = sweep == MOST_SWEEPS || job.monitor.is_finishing();
            if !is_last && sweep < cut_at && !als.descents.iter().any(has_converged) {
                continue;
            }
            let mut running = als.descents;
            finished.extend(running.extract_if(.., |descent| is_last || has_converged(descent)));
            finished.sort_by(by_residual);
            running.sort_by(by_residual);
            if sweep == cut_at {
                running.truncate(running.len().div_ceil(2).max(self.finalists));
                cut_at *= 2;
            }
            let least = finished.first().map_or(f64::INFINITY, |best| best.residual);
            let margin = 100.0 * TOL * least + rounding;
            let agreeing = finished.iter().filter(|other| other.residual <= least + margin).count();
            let is_found = (agreeing >= QUORUM || least <= rounding)
                && finished.len() >= self.finalists
                && running.iter().all(|other| other.residual >= least - margin);
            if running.is_empty() || is_found {
                break;
            }
            als = Als::new(problem, running);
        }
        Ok(finished.into_iter().take(self.finalists).map(|descent| descent.best).collect())
    }
}
