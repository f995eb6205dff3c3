//! Coclustering, by lines among the rows of each mode's singular vectors.
//!
//! The singular vectors only propose blocks (`seeds`, `lines`). Each is then refined and judged on
//! the data itself (`refine`), by how much better a `pattern` describes it than the `background`.

mod background;
mod cells;
mod density;
mod features;
mod lines;
mod model;
mod pattern;
mod refine;
mod search;
mod seeds;
mod split;

use serde::{Deserialize, Serialize};
use tenfold_core::{Result, Tensor, ensure, shape_text};

use self::cells::Cover;
pub use self::features::{FeatureSelection, FeatureSettings};
pub use self::model::{Cocluster, CoclusterKind, Coclustering};
use self::pattern::Form;
use self::refine::Candidate;
use self::search::{Findings, search};
use crate::input::{Input, Missing};
use crate::{Entry, Fit, Job, Method};

pub(crate) const METHODS: &[Entry] =
    &[Entry::of::<CoclusterSettings>(), Entry::of::<FeatureSettings>()];

/// How groups of indices are found among the rows of the singular vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detector {
    /// The linear grouping algorithm.
    #[default]
    Lga,
    /// The Hough transform.
    Hough,
}

/// The settings of coclustering. None needs to be set.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CoclusterSettings {
    /// How blocks are proposed. Default: linear grouping.
    pub detector: Detector,
    /// The search stops once it has this many, from 1 to 100. Default: 30.
    pub max_coclusters: usize,
}

impl Default for CoclusterSettings {
    fn default() -> Self {
        Self { detector: Detector::default(), max_coclusters: 30 }
    }
}

impl Method for CoclusterSettings {
    const NAME: &'static str = "cocluster";
    type Model = Coclustering;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Coclustering, Fit)> {
        ensure!(
            (1..=Cover::MOST).contains(&self.max_coclusters),
            "max_coclusters must be from 1 to {}, not {}",
            Cover::MOST,
            self.max_coclusters
        );
        let input = Input::check(job, x, Missing::Allowed)?;
        let modes = Vec::from_iter((0..x.ndim()).filter(|&mode| x.shape()[mode] > 1));
        ensure!(
            modes.len() >= 2,
            "coclustering needs two or more modes longer than 1, but the shape is {}",
            shape_text(x.shape())
        );
        let squeezed = input.tensor.reshaped(input.tensor.layout().of_axes(&modes))?;
        let missing = input.summary.missing;

        let Findings { found, uneven, fit } = search(job, &squeezed, self)?;
        let describe = |found: Candidate| {
            let (kind, constant) = kind_of(&found, &uneven);
            let mut indices = vec![vec![0]; x.ndim()];
            modes.iter().zip(&found.block.0).for_each(|(&mode, own)| indices[mode].clone_from(own));
            let labels = |mode| model::labels(x.metadata().map(|m| &**m), mode, &indices[mode]);
            Ok(Cocluster {
                labels: (0..x.ndim()).map(labels).collect(),
                kind,
                constant_along: constant.into_iter().map(|mode| modes[mode]).collect(),
                score: found.evidence,
                noise: found.noise * input.scale,
                picture: model::picture(&squeezed, &found.block)? * input.scale,
                indices,
            })
        };
        let coclusters = found.into_iter().map(describe).collect::<Result<_>>()?;
        Ok((Coclustering { coclusters }, Fit { missing, ..fit }))
    }

    /// Most of the time goes to small blocks on the host, which no device shortens.
    fn work(&self, _: &[usize]) -> f64 {
        20.0
    }
}

/// The kind of a cocluster's values, and the modes along which they are constant. Offsets of the
/// background that the pattern adds to are part of them.
fn kind_of(found: &Candidate, uneven: &[usize]) -> (CoclusterKind, Vec<usize>) {
    let (form, ndim) = (found.hypothesis.form, found.block.0.len());
    let changes = |&mode: &usize| match form {
        _ if found.hypothesis.adds && uneven.contains(&mode) => true,
        Form::Constant => false,
        Form::Only(only) => mode == only,
        Form::Without(without) => mode != without,
        Form::Additive | Form::Multiplicative | Form::Linear(_) => true,
    };
    let constant = Vec::from_iter((0..ndim).filter(|mode| !changes(mode)));
    let kind = match form {
        _ if constant.len() == ndim => CoclusterKind::Constant,
        _ if !constant.is_empty() => CoclusterKind::ConstantAlong,
        Form::Multiplicative => CoclusterKind::Multiplicative,
        Form::Without(_) | Form::Linear(_) => CoclusterKind::Linear,
        Form::Constant | Form::Only(_) | Form::Additive => CoclusterKind::Additive,
    };
    (kind, constant)
}
