//! PCA of a set of samples that grows and shrinks, by closed forms for its mean and scatter
//! (Dimitrov, Holst, Knauer and Kriegel, 2011).

use ndarray::{Array1, Array2, Axis, s};
use serde::{Deserialize, Serialize};
use tenfold_core::{Layout, Record, Result, Tensor, ensure, shape_text};
use tenfold_linalg::add_product;

use super::centred::Centred;
use super::pca::Found;
use super::principal::{LONGEST_SIDE, Principal};
use super::rank::NEGLIGIBLE;
use super::scatter::Scatter;
use super::variables::locate;
use super::{Components, Pca};
use crate::{Fit, Folding, Job, Method, Model, Modes};

/// The relative error in a variance that is let pass in silence.
const TOLERANCE: f64 = 1e-4;

/// The settings for making a [`RunningPca`] of one batch of samples.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunningPcaSettings {
    /// The axes of the variables, as in [`PcaSettings`](super::PcaSettings).
    pub mode: Option<Modes>,
}

/// All that PCA needs to know of a set of samples. Its size does not depend on their number.
#[derive(Clone, Debug)]
pub struct RunningPca {
    samples: u64,
    mean: Array1<f64>,
    /// `Σ (x − mean)(x − mean)ᵀ`
    scatter: Array2<f64>,
    /// For each variable, the rounding that its sum of squares has gathered.
    rounding: Array1<f64>,
}

impl Method for RunningPcaSettings {
    const NAME: &'static str = "running_pca";
    type Model = RunningPca;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(RunningPca, Fit)> {
        let folding = locate(x, self.mode.as_ref(), x.ndim().saturating_sub(1))?;
        let empty = RunningPca::new(folding.mode.unfolded(x.shape())?.0)?;
        let batch = empty.batch(job, x, Some(&folding.mode))?;
        Ok((batch, Fit { iterations: 1, converged: true, ..Fit::default() }))
    }

    fn work(&self, _: &[usize]) -> f64 {
        // Removing cancels digits, so a GPU's `f32` is used only if it is asked for.
        0.0
    }
}

impl RunningPca {
    /// No samples yet.
    pub fn new(variables: usize) -> Result<Self> {
        ensure!(
            (1..=LONGEST_SIDE).contains(&variables),
            "a running PCA has from 1 to {LONGEST_SIDE} variables, not {variables}"
        );
        let (mean, scatter) = (Array1::zeros(variables), Array2::zeros((variables, variables)));
        Ok(Self { samples: 0, rounding: mean.clone(), mean, scatter })
    }

    /// The number of samples in the set.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The mean of each variable.
    pub fn mean(&self) -> &Array1<f64> {
        &self.mean
    }

    /// The samples of `x` alone, which must have this set's variables. A vector is one sample.
    pub fn batch(&self, job: &Job<'_>, x: &Tensor<'_>, mode: Option<&Modes>) -> Result<Self> {
        let variables = self.mean.len();
        if x.is_empty() {
            return Self::new(variables);
        }
        let folding = locate(x, mode, x.ndim().saturating_sub(1))?;
        ensure!(
            folding.mode.unfolded(x.shape())?.0 == variables,
            "the set has {variables} variables, which a {} tensor does not have along {:?}",
            shape_text(x.shape()),
            folding.mode.axes()
        );
        let data = Centred::scan(job, &x.clone().counted(true), &folding.mode)?;
        let scatter = Scatter::of(job, &data, &data.each_scaled()?)?.0 * (data.scale * data.scale);
        let scatter = data.in_order(data.in_order(scatter).reversed_axes());
        let rounding = &scatter.diag() * job.epsilon();
        Ok(Self { samples: data.samples() as u64, mean: data.mean_in_order(), scatter, rounding })
    }

    /// The samples of both sets.
    pub fn union(&self, other: &Self) -> Result<Self> {
        self.combined(other, 1.0, self.samples.saturating_add(other.samples))
    }

    /// The samples that are left once those of `other`, which must be among them, are taken out.
    pub fn difference(&self, other: &Self) -> Result<Self> {
        ensure!(
            other.samples <= self.samples,
            "cannot remove {} samples from {}",
            other.samples,
            self.samples
        );
        let left = self.combined(other, -1.0, self.samples - other.samples)?;
        let squares = left.scatter.diag();
        ensure!(
            squares.iter().zip(&left.rounding).all(|(sum, off)| *sum >= -1e3 * off),
            "{NEVER_ADDED}"
        );
        Ok(left)
    }

    fn combined(&self, other: &Self, sign: f64, samples: u64) -> Result<Self> {
        let (variables, theirs) = (self.mean.len(), other.mean.len());
        ensure!(variables == theirs, "one set has {variables} variables, and the other {theirs}");
        match (samples, self.samples) {
            (0, _) => return Self::new(variables),
            (_, 0) => return Ok(other.clone()),
            _ => {}
        }
        let share = sign * other.samples as f64 / samples as f64;
        let weight = share * self.samples as f64;
        let gap = &other.mean - &self.mean;
        let mut scatter = &self.scatter + &other.scatter * sign;
        let column = gap.view().insert_axis(Axis(1));
        add_product(&mut scatter, weight, &column, &column.t());
        let moved = (gap.abs() + self.mean.abs()) * gap.abs() * weight.abs();
        let rounding =
            (moved + self.scatter.diag().abs()) * f64::EPSILON + &self.rounding + &other.rounding;
        Ok(Self { samples, mean: gap * share + &self.mean, scatter, rounding })
    }

    /// The PCA of the set as it stands.
    pub fn principal(&self, components: Components, whiten: bool) -> Result<(Pca, Fit)> {
        let (variables, samples) = (self.mean.len(), self.samples as usize);
        components.fixed(variables, samples)?;
        let (total, rounding) = (self.scatter.diag().sum(), self.rounding.sum());
        let scatter = Scatter(self.scatter.clone());
        let pairs = scatter.axes(usize::MAX)?;
        ensure!(
            rounding <= TOLERANCE * total.abs(),
            "the samples that were removed were so much larger than those left that too few digits \
             remain: add those left to a new running PCA"
        );
        // Negative eigenvalues were raised to zero, which shows in their sum.
        ensure!(pairs.values.sum() - total <= 1e3 * rounding, "{NEVER_ADDED}");

        let doubts = pairs.vectors.pow2().dot(&self.rounding);
        let floors = scatter.uncancelled(&pairs.vectors) * NEGLIGIBLE + &doubts;
        let rank = (0..variables).take_while(|&k| pairs.values[k] > floors[k]).count();
        let spectrum = pairs.values.slice(s![..variables.min(samples)]).to_vec();
        let count = components.choose(&spectrum, rank, samples.max(variables));
        let doubtful = (0..count.min(rank)).find(|&k| doubts[k] > TOLERANCE * pairs.values[k]);
        let (found, mut fit) = Found::dense(Principal::of_whole(pairs, count));
        fit.notes.extend(doubtful.map(|k| {
            format!("from component {k} on, rounding may have changed the variances by over 1e-4")
        }));
        let folding = Folding { shape: vec![samples, variables], mode: 1.into() };
        Ok(found.finish(fit, self.mean.clone(), ((samples - 1) as f64).recip(), whiten, folding))
    }
}

const NEVER_ADDED: &str = "a variance would be negative: some samples to remove were never added";

impl Model for RunningPca {
    fn record(&self) -> Record<'_> {
        (Record::default().with_field("samples", self.samples))
            .with("mean", &self.mean)
            .with("scatter", &self.scatter)
            .with("rounding", &self.rounding)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let model = Self {
            samples: record.field("samples")?,
            mean: record.array("mean")?,
            scatter: record.array("scatter")?,
            rounding: record.array("rounding")?,
        };
        let variables = model.mean.len();
        Layout::c(&[model.samples as usize, variables])?;
        ensure!(
            model.scatter.dim() == (variables, variables) && model.rounding.len() == variables,
            "a {} scatter matrix does not fit {variables} variables",
            shape_text(model.scatter.shape())
        );
        Ok(model)
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        vec![("samples", self.samples.to_string()), ("variables", self.mean.len().to_string())]
    }
}
