//! The coclusters of a tensor, as users see and save them.

use std::fmt;

use ndarray::{Array1, Array2, Axis, Ix1};
use serde::{Deserialize, Serialize};
use tenfold_core::{Metadata, Record, Result, Tensor, ensure, shape_text};

use super::cells::Block;
use super::lines::main_direction;
use crate::Model;
use crate::canonical::ranked;
use crate::method::brief;

/// The most rows, and the most columns, of a picture.
const PICTURE: usize = 48;

/// The pattern that a cocluster's values follow, shown for a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CoclusterKind {
    /// `c`
    Constant,
    /// `a[i]` or `b[j]`: see [`Cocluster::constant_along`].
    ConstantAlong,
    /// `a[i] + b[j]`
    Additive,
    /// `a[i] b[j]`
    Multiplicative,
    /// `s[j] a[i] + t[j]`, or the same of the transpose.
    Linear,
}

/// Some indices of every mode, on which the values follow one pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cocluster {
    /// For each mode, ascending indices.
    pub indices: Vec<Vec<usize>>,
    /// For each mode, the labels of those indices, where the input has any.
    pub labels: Vec<Option<Vec<String>>>,
    /// The pattern.
    pub kind: CoclusterKind,
    /// The modes along which the pattern does not change.
    pub constant_along: Vec<usize>,
    /// The evidence against the background, in nats, net of the cost of the search. Noise reaches
    /// a score of `s` with a probability of about `exp(−s)` at most.
    pub score: f64,
    /// The standard deviation of the values about the pattern, in the input's unit.
    pub noise: f64,
    /// A sample of the values, for a heat map: the first mode by all the others, at most 48 by
    /// 48, with rows and columns sorted to show the pattern. Missing values show as the mean.
    #[serde(skip)]
    pub picture: Array2<f64>,
}

/// The coclusters of a tensor.
#[derive(Clone, Debug, Default)]
pub struct Coclustering {
    /// Best first.
    pub coclusters: Vec<Cocluster>,
}

impl Model for Coclustering {
    fn record(&self) -> Record<'_> {
        let mut record = Record::default().with_field("coclusters", &self.coclusters);
        for (number, cocluster) in self.coclusters.iter().enumerate() {
            let indices = cocluster.indices.iter().map(|indices| integers(indices));
            record = record.with_list(&format!("indices_{number}"), indices);
        }
        record.with_list("picture", self.coclusters.iter().map(|cocluster| &cocluster.picture))
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let mut coclusters: Vec<Cocluster> = record.field("coclusters")?;
        for (number, cocluster) in coclusters.iter_mut().enumerate() {
            cocluster.picture = record.array(&format!("picture_{number}"))?;
            let saved = record.list::<Ix1>(&format!("indices_{number}"))?;
            let Cocluster { indices, labels, .. } = &*cocluster;
            let agrees = |mode: usize| {
                saved[mode].iter().copied().eq(indices[mode].iter().map(|&index| index as f64))
                    && labels[mode].as_ref().is_none_or(|names| names.len() == saved[mode].len())
            };
            ensure!(
                [indices.len(), labels.len()] == [saved.len(); 2] && (0..saved.len()).all(agrees),
                "the indices and labels of cocluster {number} do not agree"
            );
        }
        Ok(Self { coclusters })
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![("coclusters", self.coclusters.len().to_string())];
        for (number, cocluster) in self.coclusters.iter().enumerate() {
            lines.push(("cocluster", format!("{number}: {cocluster}")));
            for (mode, (indices, labels)) in
                cocluster.indices.iter().zip(&cocluster.labels).enumerate()
            {
                lines.push(("", format!("  mode {mode}: {}", listed(indices, labels.as_deref()))));
            }
        }
        lines
    }
}

impl fmt::Display for Cocluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match (self.kind, &self.constant_along[..]) {
            (CoclusterKind::ConstantAlong, [mode]) => format!("constant along mode {mode}"),
            (CoclusterKind::ConstantAlong, modes) => {
                format!("constant along modes {}", listed(modes, None))
            }
            (kind, _) => format!("{kind:?}").to_lowercase(),
        };
        let shape = shape_text(&Vec::from_iter(self.indices.iter().map(Vec::len)));
        write!(f, "{shape}, {kind}, score {:.0}, noise {}", self.score, brief([self.noise]))
    }
}

/// Indices as an array that NumPy can index with.
pub(super) fn integers(indices: &[usize]) -> Array1<i64> {
    indices.iter().map(|&index| index as i64).collect()
}

/// The labels of `indices` along `mode`, if it has any.
pub(super) fn labels(
    metadata: Option<&Metadata>,
    mode: usize,
    indices: &[usize],
) -> Option<Vec<String>> {
    let labels = &metadata?.axes.get(mode)?.labels;
    indices.iter().map(|&index| labels.get(index).cloned()).collect()
}

/// The first few labels or, with none, indices.
pub(super) fn listed(indices: &[usize], labels: Option<&[String]>) -> String {
    const SHOWN: usize = 16;
    let name =
        |at: usize| labels.map_or_else(|| indices[at].to_string(), |names| names[at].clone());
    let shown = Vec::from_iter((0..indices.len().min(SHOWN)).map(name)).join(", ");
    match indices.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// [`Cocluster::picture`]
pub(super) fn picture(x: &Tensor<'_>, block: &Block) -> Result<Array2<f64>> {
    let sample = block.sample(0, PICTURE, PICTURE);
    let (values, rows) = (sample.read(x)?, sample.0[0].len());
    let observed = || values.iter().filter(|value| !value.is_nan());
    let mean = observed().sum::<f64>() / observed().count().max(1) as f64;
    let columns = values.len() / rows;
    let centred = Array2::from_shape_fn((rows, columns), |(row, column)| {
        Some(values[row * columns + column] - mean).filter(|value| !value.is_nan()).unwrap_or(0.0)
    });
    // A product about zero has no trend in its means, but has one along its main direction.
    let order = |rows: ndarray::ArrayView2<'_, f64>| {
        let direction = main_direction(&rows);
        let trend = rows.sum_axis(Axis(1)) / (rows.ncols() as f64).sqrt();
        ranked(&(rows.dot(&direction) * direction.sum().signum() + trend))
    };
    let sorted =
        centred.select(Axis(0), &order(centred.view())).select(Axis(1), &order(centred.t()));
    Ok(sorted.as_standard_layout().into_owned() + mean)
}
