//! Principal component analysis along any mode.

use ndarray::{Array, Array1, Array2, Dimension};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, invalid};
use tenfold_linalg::{row_gram, scale_rows, solve_gram};

use super::centred::Centred;
use super::principal::Principal;
use super::sparse::{self, check_sparsity};
use super::variables::{Variables, locate};
use super::{Components, maps};
use crate::canonical::{inverse_or_zero, signs};
use crate::method::brief;
use crate::stopping::check_tol;
use crate::subspace::Accuracy;
use crate::{Factor, Fit, Folding, Job, Method, Model, Modes};

/// The settings of a principal component analysis.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PcaSettings {
    /// How many components to keep. Default: all.
    pub components: Components,
    /// The axes of the variables; the others hold the samples. Default: the channel axis where
    /// the input names one, and otherwise the last.
    pub mode: Option<Modes>,
    /// Whether `transform` gives scores of unit variance. Default: no.
    pub whiten: bool,
    /// For sparse PCA: a loading below this share of its component's largest is zero. From 0 up
    /// to 1. Default: 0.
    pub sparsity: f64,
    /// The most passes of power iteration, and the most steps of sparse PCA. Default: 300.
    pub max_iter: usize,
    /// Stop once no variance's relative error is estimated above this, or no sparse component
    /// moves by more. Default: 2e-5.
    pub tol: f64,
}

impl PcaSettings {
    /// The default settings for a count, or another choice, of components.
    pub fn new(components: impl Into<Components>) -> Self {
        Self { components: components.into(), ..Self::default() }
    }

    pub(super) fn accuracy(&self) -> Accuracy {
        Accuracy { tol: self.tol / 2.0, max_iter: self.max_iter, reported: true }
    }
}

impl Default for PcaSettings {
    fn default() -> Self {
        let components = Components::default();
        Self { components, mode: None, whiten: false, sparsity: 0.0, max_iter: 300, tol: 2e-5 }
    }
}

/// Samples as their mean, plus a score times each component.
#[derive(Clone, Debug)]
pub struct Pca {
    /// The mean of each variable.
    pub mean: Array1<f64>,
    /// A unit row for each component, with its largest entry positive. They are orthogonal unless
    /// they are sparse.
    pub components: Array2<f64>,
    /// The variance that each component adds to those before it, greatest first.
    pub explained_variance: Array1<f64>,
    /// The same, as a share of the total variance.
    pub explained_variance_ratio: Array1<f64>,
    /// The variance of each component's scores. It exceeds the explained variance only where
    /// sparse components are correlated.
    pub score_variance: Array1<f64>,
    /// Whether scores are divided by their standard deviation.
    pub whiten: bool,
    /// Where the samples are the voxels of a scan: the scores, with a row for each component.
    pub maps: Option<Array2<f64>>,
    /// The tensor that was fitted, and the axes of its variables.
    pub folding: Folding,
}

impl Method for PcaSettings {
    const NAME: &'static str = "pca";
    type Model = Pca;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Pca, Fit)> {
        check_tol(self.tol)?;
        check_sparsity(self.sparsity)?;
        ensure!(self.max_iter > 0, "max_iter must be at least 1");
        // A vector holds samples of one variable.
        if x.ndim() == 1 && self.mode.is_none() {
            return Err(invalid!("PCA needs samples of variables, not a vector: add an axis"));
        }
        let folding = locate(x, self.mode.as_ref(), x.ndim().saturating_sub(1))?;
        let (variables, samples) = folding.mode.unfolded(x.shape())?;
        self.components.fixed(variables, samples)?;

        let data = Centred::scan(job, &x.clone().counted(true), &folding.mode)?;
        let spare = if self.sparsity > 0.0 { sparse::SPARE_AXES } else { 0 };
        let principal = Principal::of(job, (x, &data), self.components, spare, self.accuracy())?;
        let (mut found, fit) = if self.sparsity > 0.0 && principal.count > 0 {
            sparse::fit(job, &data, principal, self)?
        } else {
            Found::dense(principal)
        };
        found.components = data.in_order(found.components);
        let unit = data.scale * data.scale / (samples - 1) as f64;
        let (mut model, fit) = found.finish(fit, data.mean_in_order(), unit, self.whiten, folding);
        model.maps = maps::find(job, (x, &data), &model.folding, &model.projection())?;
        Ok((model, fit))
    }

    fn work(&self, shape: &[usize]) -> f64 {
        let last = shape.len().saturating_sub(1).into();
        let sides = self.mode.as_ref().unwrap_or(&last).unfolded(shape).unwrap_or((1, 1));
        let by_gram = sides.0.min(sides.1) as f64 / 2.0;
        match self.components {
            Components::Count(count) => by_gram.min(10.0 * (count as f64 + 5.0)),
            _ => by_gram,
        }
    }
}

/// Components, with sums of squares in any one unit.
pub(super) struct Found {
    pub(super) components: Array2<f64>,
    pub(super) explained: Array1<f64>,
    pub(super) scores: Array1<f64>,
    pub(super) total: f64,
    pub(super) residual: f64,
}

impl Found {
    pub(super) fn dense(
        Principal { pairs, count, total, residual, fit }: Principal,
    ) -> (Self, Fit) {
        let pairs = pairs.first(count);
        let (explained, scores) = (pairs.values.clone(), pairs.values);
        (Self { components: pairs.vectors, explained, scores, total, residual }, fit)
    }

    /// The model, where `unit` turns a sum of squares into a variance.
    pub(super) fn finish(
        self,
        mut fit: Fit,
        mean: Array1<f64>,
        unit: f64,
        whiten: bool,
        folding: Folding,
    ) -> (Pca, Fit) {
        let Self { mut components, explained, scores, total, residual } = self;
        let signs = signs(&components);
        scale_rows(&mut components, &signs);
        fit.relative_error = Some((residual.max(0.0) * inverse_or_zero(total)).sqrt());
        if explained.is_empty() {
            fit.notes.push("no component stands out from the noise".into());
        }
        let model = Pca {
            mean,
            components: components.as_standard_layout().into_owned(),
            explained_variance_ratio: &explained * inverse_or_zero(total),
            explained_variance: explained * unit,
            score_variance: scores * unit,
            whiten,
            maps: None,
            folding,
        };
        (model, fit)
    }
}

impl Pca {
    fn variables(&self) -> Variables<'_> {
        Variables { folding: &self.folding, mean: &self.mean }
    }

    /// The matrix that makes scores of centred samples.
    fn projection(&self) -> Array2<f64> {
        let mut matrix = self.components.clone();
        scale_rows(&mut matrix, &self.divisors().mapv(inverse_or_zero));
        matrix
    }

    /// What each score is divided by.
    fn divisors(&self) -> Array1<f64> {
        self.score_variance.mapv(|variance| if self.whiten { variance.sqrt() } else { 1.0 })
    }
}

/// As [`Record::array`], where the model may have no components.
fn possibly_empty<D: Dimension>(record: &Record<'_>, name: &str) -> Result<Array<f64, D>> {
    match record.get(name).filter(|array| array.is_empty()) {
        Some(array) => (array.to_array()?.into_dimensionality())
            .map_err(|_| invalid!("the model's `{name}` has the wrong shape")),
        None => record.array(name),
    }
}

impl Model for Pca {
    fn record(&self) -> Record<'_> {
        let record = (self.folding.record().with_field("whiten", self.whiten))
            .with("mean", &self.mean)
            .with("components", &self.components)
            .with("explained_variance", &self.explained_variance)
            .with("explained_variance_ratio", &self.explained_variance_ratio)
            .with("score_variance", &self.score_variance);
        maps::add_to(record, self.maps.as_ref())
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let (folding, mean) = Variables::read(record)?;
        let mut model = Self {
            maps: None,
            components: possibly_empty(record, "components")?,
            explained_variance: possibly_empty(record, "explained_variance")?,
            explained_variance_ratio: possibly_empty(record, "explained_variance_ratio")?,
            score_variance: possibly_empty(record, "score_variance")?,
            whiten: record.field("whiten")?,
            mean,
            folding,
        };
        let variances =
            [&model.explained_variance, &model.explained_variance_ratio, &model.score_variance];
        let fits = |variances: &&Array1<f64>| {
            model.components.dim() == (variances.len(), model.mean.len())
                && variances.iter().all(|&variance| variance >= 0.0)
        };
        ensure!(variances.iter().all(fits), "the components do not fit the mean and the variances");
        model.maps = maps::read(record, &model.folding, model.components.nrows())?;
        Ok(model)
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        let (count, variables) = self.components.dim();
        let mut lines = vec![
            ("components", format!("{count}, of {variables} variables")),
            ("variance", brief(self.explained_variance.iter().copied())),
            ("explained", format!("{:.2}%", 100.0 * self.explained_variance_ratio.sum().abs())),
        ];
        let zeros = self.components.iter().filter(|&&loading| loading == 0.0).count();
        if zeros > 0 {
            lines.push(("zero loadings", format!("{zeros} of {}", self.components.len())));
        }
        lines
    }

    fn factors(&self) -> Vec<Factor> {
        maps::factors(("components", &self.components.t()), self.maps.as_ref(), &self.folding)
    }

    /// The scores, with the components in place of the variables.
    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        self.variables().project(job, x, mode, &self.projection())
    }

    fn inverse_transform(&self, job: &Job<'_>, scores: &Tensor<'_>) -> Result<Tensor<'static>> {
        // Sparse components overlap, so their transpose does not undo them.
        let mut matrix = solve_gram(&row_gram(&self.components), &self.components)?;
        scale_rows(&mut matrix, &self.divisors());
        self.variables().restore(job, scores, &matrix.t())
    }
}
