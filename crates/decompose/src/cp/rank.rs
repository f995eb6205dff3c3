//! Help with the rank: four measures of each CP model up to some rank, and a recommendation.

use ndarray::{Array2, ArrayView2};
use rand::Rng;
use serde::{Deserialize, Serialize};
use tenfold_core::{Access, Layout, Record, Result, Tensor, ensure};
use tenfold_linalg::{inner, pseudo_inverse, scale_rows, svd};

use super::als::{Factors, Problem};
use super::contractions::Contractions;
use super::model::residual_of;
use super::{Cp, CpSettings, Nonnegative, factor_match, merged};
use crate::input::{Input, Missing};
use crate::products::multiply;
use crate::tucker::imputation::impute;
use crate::{Fit, Job, Method, Model};

/// One entry in this many is held out.
const HELD_OUT: u64 = 10;

/// The starts that run to the end, to be compared.
const FINALISTS: usize = 4;

/// The share by which another component must lower the held-out error to be worth having.
const WORTHWHILE: f64 = 0.005;

/// Below this agreement, starts have found different components.
const LEAST_AGREEMENT: f64 = 0.9;

/// Below this core consistency, the components interact in ways that CP does not model.
const LEAST_CONSISTENCY: f64 = 80.0;

/// The settings of a survey of CP ranks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RankSettings {
    /// The greatest rank to try.
    pub up_to: usize,
    /// As in [`CpSettings`].
    pub nonnegative: Nonnegative,
    /// As in [`CpSettings`], but at least 2.
    pub restarts: usize,
    /// As in [`CpSettings`], for each fit.
    pub max_iter: usize,
    /// As in [`CpSettings`], for each fit. Default: 1e-5.
    pub tol: f64,
}

impl RankSettings {
    /// The default settings for the ranks from 1 to `up_to`.
    pub fn new(up_to: usize) -> Self {
        Self { up_to, ..Self::default() }
    }

    fn at(&self, rank: usize) -> CpSettings {
        let Self { restarts, max_iter, tol, .. } = *self;
        let nonnegative = self.nonnegative.clone();
        CpSettings { rank, nonnegative, restarts, max_iter, tol, start: None }
    }
}

impl Default for RankSettings {
    fn default() -> Self {
        let CpSettings { rank, nonnegative, restarts, max_iter, .. } = CpSettings::default();
        Self { up_to: rank, nonnegative, restarts, max_iter, tol: 1e-5 }
    }
}

/// How each rank fares.
#[derive(Clone, Debug)]
pub struct RankTable {
    /// One row for each rank, from 1 on.
    pub table: Vec<RankRow>,
    /// The rank that the measures together speak for.
    pub recommended: usize,
}

/// The measures of the best model of one rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankRow {
    /// The number of components.
    pub rank: usize,
    /// Over the observed entries.
    pub relative_error: f64,
    /// How nearly diagonal the best Tucker core for the factors is, in percent: at most 100.
    pub core_consistency: f64,
    /// The median factor match score of the next best starts with the best: at most 1.
    pub agreement: f64,
    /// The relative error on a tenth of the entries, of a fit to the others.
    pub held_out_error: f64,
    /// Whether some components nearly cancel each other.
    pub diverging: bool,
}

impl Method for RankSettings {
    const NAME: &'static str = "rank";
    type Model = RankTable;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(RankTable, Fit)> {
        let nonnegative = self.at(self.up_to).check(x.shape())?;
        ensure!(self.restarts >= 2, "agreement between starts needs restarts of at least 2");
        let input = Input::check(job, x, Missing::Allowed)?;
        ensure!(
            input.observed() >= 4 * HELD_OUT as usize,
            "{} values are too few to hold some out: it takes {}",
            input.observed(),
            4 * HELD_OUT
        );
        let problem = Problem::of(job, &input, &nonnegative)?;
        let (held_out, training) =
            (share_of(job, &input.tensor, true)?, share_of(job, &input.tensor, false)?);
        let held_out = Input { summary: job.summary(&held_out)?, tensor: held_out, scale: 1.0 };
        let training = Input { summary: job.summary(&training)?, tensor: training, scale: 1.0 };
        self.at(self.up_to).check_size(&training)?;
        let training_problem = Problem::of(job, &training, &nonnegative)?;

        let (mut table, mut fits) = (Vec::new(), Vec::new());
        for rank in 1..=self.up_to {
            let settings = self.at(rank);
            let finalists = settings.search(FINALISTS).run(job, &input, &problem)?;
            let (model, fit) =
                settings.polish(job, &input, &problem, merged(finalists[0].clone()))?;
            // A start from the model of all the data would have seen what is held out.
            let start = settings.search(1).run(job, &training, &training_problem)?.remove(0);
            let (trained, _) = settings.polish(job, &training, &training_problem, merged(start))?;
            if job.monitor.is_finishing() && rank > 1 {
                break;
            }
            let missed = residual_of(job, &held_out.tensor, &trained.rows())?;
            table.push(RankRow {
                rank,
                relative_error: fit.relative_error.unwrap_or_default(),
                core_consistency: core_consistency(job, &input, &model)?,
                agreement: agreement(&finalists)?,
                held_out_error: held_out.relative_error(missed),
                diverging: !model.diverging().is_empty(),
            });
            fits.push(fit);
        }
        let recommended = recommend(&table, 100.0 * job.epsilon());
        let mut fit = fits.swap_remove(recommended - 1);
        fit.converged &= !job.monitor.is_finishing();
        if recommended == self.up_to {
            fit.notes
                .push("the greatest rank tried is the best, so a greater one may be better".into());
        }
        if x.shape().iter().filter(|&&len| len > 1).count() < 3 {
            fit.notes.push(
                "a matrix has many equally good sets of components, so only the held-out error \
                 tells of its rank"
                    .into(),
            );
        }
        Ok((RankTable { table, recommended }, fit))
    }

    fn work(&self, shape: &[usize]) -> f64 {
        (self.up_to as f64).powi(2) / 4.0 * self.at(self.up_to).work(shape)
    }
}

/// The greatest rank that predicts held-out entries better than all below it, and whose model is
/// sound. Real data goes on rewarding components that model its flaws, and those are not sound.
fn recommend(table: &[RankRow], rounding: f64) -> usize {
    let (mut least, mut useful) = (f64::INFINITY, Vec::new());
    for row in table {
        if row.held_out_error < least * (1.0 - WORTHWHILE) - rounding {
            useful.push(row);
            least = row.held_out_error;
        }
    }
    // Where two more components add nothing, all that is left is noise. That outweighs the core
    // consistency, which noise drags down when true components are alike.
    let leaves_noise = |row: &RankRow| {
        let later = &table[row.rank..];
        row.held_out_error == least
            && !later.is_empty()
            && later.iter().all(|next| next.relative_error >= 0.97 * row.relative_error - rounding)
    };
    let is_sound = |row: &RankRow| {
        row.agreement >= LEAST_AGREEMENT && row.core_consistency >= LEAST_CONSISTENCY
    };
    let best =
        useful.into_iter().rfind(|row| !row.diverging && (is_sound(row) || leaves_noise(row)));
    best.map_or(1, |row| row.rank)
}

/// `x` with NaN for the entries that are held out, or for all the others. The choice follows from
/// the seed and each entry's index, whatever the storage order.
fn share_of<'a>(job: &Job<'_>, x: &Tensor<'a>, held_out: bool) -> Result<Tensor<'a>> {
    let (source, key) = (x.clone(), job.rng(0).random::<u64>());
    let (steps, layout) = (Layout::c(x.shape())?.strides(), x.layout().clone());
    let fastest = layout.order()[x.ndim() - 1];
    let fill = move |start: usize, out: &mut [f64]| {
        source.read(start, out)?;
        let (mut number, mut left) = (0, 0);
        for (position, value) in (start..).zip(out) {
            if left == 0 {
                let index = layout.index_of(position);
                number = index.iter().zip(&steps).map(|(index, step)| index * step).sum();
                left = layout.shape()[fastest] - index[fastest];
            }
            if scrambled(key ^ number as u64).is_multiple_of(HELD_OUT) != held_out {
                *value = f64::NAN;
            }
            (number, left) = (number + steps[fastest], left - 1);
        }
        Ok(())
    };
    Ok(Tensor::computed(x.layout().clone(), Access::Random, fill).counted(true))
}

/// A hash in which every bit of `number` moves every bit of the result.
fn scrambled(number: u64) -> u64 {
    (0..3).fold(number, |bits, _| (bits ^ (bits >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15)) >> 32
}

fn agreement(finalists: &[Factors]) -> Result<f64> {
    fn columns(rows: &Factors) -> Vec<ArrayView2<'_, f64>> {
        rows.iter().map(|rows| rows.t()).collect()
    }
    let score = |other| Ok(factor_match(&columns(&finalists[0]), &columns(other))?.score);
    let mut scores = finalists[1..].iter().map(score).collect::<Result<Vec<f64>>>()?;
    scores.sort_by(f64::total_cmp);
    Ok(scores.get(scores.len() / 2).copied().unwrap_or(1.0))
}

/// Bro and Kiers's diagnostic, with the weights spread evenly over the modes. Holes take the
/// model's values.
fn core_consistency(job: &Job<'_>, input: &Input<'_>, model: &Cp) -> Result<f64> {
    let (rank, order) = (model.weights.len(), model.factors.len());
    let whole = Vec::from_iter(input.tensor.shape().iter().map(|&len| 0..len));
    let x = match input.summary.missing {
        0 => input.tensor.clone(),
        _ => {
            let fitted = model.block(job, &whole)?.reordered(input.tensor.layout().order())?;
            impute(job, &input.tensor, fitted)?.0
        }
    };
    let gains = model.weights.powf((order as f64).recip());
    let inverses = model.factors.iter().map(|factor| pseudo_inverse(&(factor * &gains), 1e-6));
    let inverses: Vec<Array2<f64>> = inverses.collect::<Result<_>>()?;
    // Past a mode's length the core would outgrow the data. Without the left vectors its norm is the same.
    let squared = inverses.iter().map(|inverse| {
        let (_, values, mut vt) = svd(inverse)?;
        scale_rows(&mut vt, &values);
        Ok(vt)
    });
    let squared: Vec<Array2<f64>> = squared.collect::<Result<_>>()?;
    let turned =
        multiply(job, &x, &Vec::from_iter(squared.iter().map(|rows| rows.view()).enumerate()))?;
    let squares = job.summary(&turned)?.squares;
    let first = Contractions::once(job, &x, inverses.clone(), 0)?;
    let trace = inner(&first, &inverses[0]);
    Ok(100.0 * (1.0 - (squares - 2.0 * trace + rank as f64).max(0.0) / rank as f64))
}

impl Model for RankTable {
    fn record(&self) -> Record<'_> {
        Record::default()
            .with_field("recommended", self.recommended)
            .with_field("table", &self.table)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        Ok(Self { table: record.field("table")?, recommended: record.field("recommended")? })
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        let mut lines =
            vec![("", "rank     error  core consistency  agreement  held-out error".into())];
        lines.extend(self.table.iter().map(|row| {
            let RankRow {
                rank, relative_error, core_consistency, agreement, held_out_error, ..
            } = row;
            let consistency = match core_consistency {
                ..0.0 => "below 0".into(),
                percent => format!("{percent:.1}"),
            };
            let text = format!(
                "{rank:4}  {relative_error:8.5}  {consistency:>16}  {agreement:9.3}  \
                 {held_out_error:14.5}{}",
                if row.diverging { "  diverging" } else { "" }
            );
            (if *rank == self.recommended { "recommended" } else { "" }, text)
        }));
        lines
    }
}
