//! Feature selection: the coclusters whose samples are given, one for each class.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Axis, Ix1, Zip};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure};

use super::model::{integers, labels, listed};
use crate::canonical::ranked;
use crate::input::{Input, Missing};
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Fit, Job, Method, Model};

/// A class's variance on a feature is drawn toward that of all classes, as by this many samples.
const PRIOR_SAMPLES: f64 = 2.0;

/// The least variance that a class is credited with, relative to the feature's.
const LEAST_VARIANCE: f64 = 1e-4;

/// The settings of feature selection.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeatureSettings {
    /// The name of each sample's class.
    pub classes: Vec<String>,
    /// The share of the features to keep, above 0 and at most 1. Default: 0.2.
    pub keep: f64,
    /// The axis that counts the samples. The others are the features. Default: 0.
    pub mode: usize,
}

impl FeatureSettings {
    /// The default settings for samples of these classes.
    pub fn new(classes: impl IntoIterator<Item: ToString>) -> Self {
        Self {
            classes: classes.into_iter().map(|name| name.to_string()).collect(),
            ..Self::default()
        }
    }
}

impl Default for FeatureSettings {
    fn default() -> Self {
        Self { classes: vec![], keep: 0.2, mode: 0 }
    }
}

/// The features that cocluster with a class.
#[derive(Clone, Debug)]
pub struct FeatureSelection {
    /// The kept features, ascending, numbered in C order.
    pub indices: Vec<usize>,
    /// Their labels, where the features lie along one axis that has any.
    pub labels: Option<Vec<String>>,
    /// For every feature, its evidence in nats, summed over the classes where that is positive.
    pub scores: Array1<f64>,
}

impl Method for FeatureSettings {
    const NAME: &'static str = "select_features";
    type Model = FeatureSelection;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(FeatureSelection, Fit)> {
        let Self { keep, mode, .. } = *self;
        ensure!(keep > 0.0 && keep <= 1.0, "keep must be above 0 and at most 1, not {keep}");
        x.check_mode(mode)?;
        let membership = self.membership(x.shape()[mode])?;
        let input = Input::check(job, x, Missing::Allowed)?;
        job.monitor.begin_phase("scoring the features", None)?;
        let evidence = evidence(job, &input, mode, &membership)?;

        let indices =
            in_turn(&evidence, ((keep * evidence.ncols() as f64).round() as usize).max(1));
        let metadata = x.metadata().filter(|_| x.ndim() == 2);
        let selection = FeatureSelection {
            labels: metadata.and_then(|metadata| labels(Some(metadata), 1 - mode, &indices)),
            scores: evidence.mapv(|nats| nats.max(0.0)).sum_axis(Axis(0)),
            indices,
        };
        let missing = input.summary.missing;
        Ok((selection, Fit { iterations: 1, converged: true, missing, ..Fit::default() }))
    }

    fn work(&self, _: &[usize]) -> f64 {
        20.0
    }
}

impl FeatureSettings {
    /// A row for each class, which is 1 at its samples.
    fn membership(&self, samples: usize) -> Result<Array2<f64>> {
        ensure!(
            self.classes.len() == samples,
            "mode {} has {samples} samples, but there are classes for {}",
            self.mode,
            self.classes.len()
        );
        let mut rows = BTreeMap::new();
        for name in &self.classes {
            let next = rows.len();
            rows.entry(name).or_insert(next);
        }
        ensure!(rows.len() >= 2, "there must be two or more classes");
        ensure!(rows.len() < samples, "every sample has a class of its own");
        let mut membership = Array2::zeros((rows.len(), samples));
        for (sample, name) in self.classes.iter().enumerate() {
            membership[[rows[name], sample]] = 1.0;
        }
        Ok(membership)
    }
}

/// For each class and feature, the nats by which a constant plus normal noise describes the class
/// better than the feature's mean and variance over all samples do, net of stating the constant.
fn evidence(
    job: &Job<'_>,
    input: &Input<'_>,
    mode: usize,
    membership: &Array2<f64>,
) -> Result<Array2<f64>> {
    // Each feature has its own offset, which squares in f32 would not survive.
    job.require_f64()?;
    let mean = input.summary.sum / input.observed() as f64;
    let x = Unfolding::new(&input.tensor.shifted(mean, 1.0).decoded(), &[mode])?;
    let totals = |power: i32| {
        let terms = x.tensor.mapped(move |v| if v.is_nan() { 0.0 } else { v.powi(power) });
        x.rows_of(&job.product(&terms, FIBRE, membership)?)
    };
    let (counts, sums, squares) = (totals(0)?, totals(1)?, totals(2)?);

    let mut evidence = Array2::zeros(counts.dim());
    let features = Zip::from(evidence.columns_mut()).and(counts.columns());
    features.and(sums.columns()).and(squares.columns()).for_each(
        |evidence, counts, sums, squares| {
            let (count, mean) = (counts.sum(), sums.sum() / counts.sum());
            let variance = squares.sum() / count - mean * mean;
            if count == 0.0 || variance <= 64.0 * f64::EPSILON * mean * mean {
                return;
            }
            let offsets = (&sums / &counts.mapv(|count| count.max(1.0))) - mean;
            let scatters =
                (&squares - &(&sums * (&offsets + mean))).mapv(|s| s.max(0.0) / variance);
            let freedom = counts.mapv(|count| (count - 1.0).max(0.0));
            let pooled = if freedom.sum() > 0.0 { scatters.sum() / freedom.sum() } else { 1.0 };
            for (class, nats) in evidence.into_iter().enumerate() {
                let (n, scatter) = (counts[class], scatters[class]);
                let own = (scatter + PRIOR_SAMPLES * pooled) / (freedom[class] + PRIOR_SAMPLES);
                let own = own.max(LEAST_VARIANCE);
                let about_all = scatter + n * offsets[class].powi(2) / variance;
                *nats = 0.5 * (about_all - scatter / own - n * own.ln() - (n / own).ln_1p());
            }
        },
    );
    Ok(evidence)
}

/// `count` features. The classes take turns to add their best, so that none goes without; first
/// among the features whose evidence noise would hardly reach, then among the rest.
fn in_turn(evidence: &Array2<f64>, count: usize) -> Vec<usize> {
    let chance = (evidence.len() as f64).ln();
    let orders = Vec::from_iter(evidence.rows().into_iter().map(|row| ranked(&row)));
    let mut kept = vec![false; evidence.ncols()];
    let mut left = count;
    for least in [chance, 0.0, f64::NEG_INFINITY] {
        for turn in 0..kept.len() {
            for (class, order) in orders.iter().enumerate() {
                let feature = order[turn];
                if left > 0 && !kept[feature] && evidence[[class, feature]] > least {
                    (kept[feature], left) = (true, left - 1);
                }
            }
        }
    }
    (0..kept.len()).filter(|&feature| kept[feature]).collect()
}

impl Model for FeatureSelection {
    fn record(&self) -> Record<'_> {
        let record = Record::default().with_field("indices", &self.indices);
        let record = record.with_field("labels", &self.labels);
        record.with("indices", integers(&self.indices)).with("scores", &self.scores)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let scores = record.array::<Ix1>("scores")?;
        let (indices, labels): (Vec<usize>, Option<Vec<String>>) =
            (record.field("indices")?, record.field("labels")?);
        ensure!(
            indices.iter().all(|&index| index < scores.len())
                && labels.as_ref().is_none_or(|labels| labels.len() == indices.len()),
            "the features' indices, labels and scores do not agree"
        );
        Ok(Self { indices, labels, scores })
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        vec![
            ("kept", format!("{} of {} features", self.indices.len(), self.scores.len())),
            ("features", listed(&self.indices, self.labels.as_deref())),
        ]
    }
}
