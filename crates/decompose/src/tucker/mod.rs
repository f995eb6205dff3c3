//! The Tucker decomposition: a small core, multiplied along each mode by a factor.

mod alternating;
mod features;
mod hooi;
pub(crate) mod imputation;
mod model;
pub(crate) mod parts;
mod to_error;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, invalid, shape_text};
use tenfold_linalg::{product, scale_rows};

use crate::canonical::signs;
use crate::input::{Input, Missing};
use crate::krylov::Eigenpairs;
use crate::products::multiply;
use crate::room::check_factor_room;
use crate::stopping::check_tol;
use crate::{Fit, Job, Method, Nonnegative};
use alternating::Alternating;
pub use model::Tucker;

/// The settings of a Tucker decomposition. Give either `ranks` or `error`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TuckerSettings {
    /// The length of the core along each mode. A single rank stands for all modes.
    pub ranks: Option<Vec<usize>>,
    /// The relative error not to exceed, with as small a core as can be found.
    pub error: Option<f64>,
    /// The modes whose factors must be nonnegative. Where all must, so must the core. Default: none.
    pub nonnegative: Nonnegative,
    /// The most iterations, of two passes each on complete data. With 0 the result is the
    /// sequentially truncated HOSVD. Default: 500.
    pub max_iter: usize,
    /// Stop once a pass lowers the error by less than this share of it. Default: 1e-4.
    pub tol: f64,
    /// Factors to start from.
    #[serde(skip)]
    pub start: Option<Vec<Array2<f64>>>,
}

impl TuckerSettings {
    /// The default settings for a core of this shape.
    pub fn ranks(ranks: impl Into<Vec<usize>>) -> Self {
        Self { ranks: Some(ranks.into()), ..Self::default() }
    }

    /// The default settings for a relative error of at most `error`.
    pub fn error(error: f64) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl Default for TuckerSettings {
    fn default() -> Self {
        Self {
            ranks: None,
            error: None,
            nonnegative: Nonnegative::default(),
            max_iter: 500,
            tol: 1e-4,
            start: None,
        }
    }
}

/// One rank for each mode of `shape`, from a list of them or a single one.
pub(crate) fn check_ranks(ranks: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
    let ranks = if let [rank] = ranks { vec![*rank; shape.len()] } else { ranks.to_vec() };
    ensure!(
        ranks.len() == shape.len(),
        "a {} tensor needs {} ranks, not {}",
        shape_text(shape),
        shape.len(),
        ranks.len()
    );
    for (mode, (&rank, &len)) in ranks.iter().zip(shape).enumerate() {
        ensure!(
            shape.contains(&0) || (1..=len).contains(&rank),
            "mode {mode} has length {len}, so its rank must be from 1 to {len}, not {rank}"
        );
    }
    check_factor_room(ranks.iter().copied().zip(shape.iter().copied()))?;
    Ok(ranks)
}

impl Method for TuckerSettings {
    const NAME: &'static str = "tucker";
    type Model = Tucker;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Tucker, Fit)> {
        check_tol(self.tol)?;
        let ranks = match (&self.ranks, self.error) {
            (Some(ranks), None) => Some(check_ranks(ranks, x.shape())?),
            (None, Some(error)) => {
                ensure!(
                    error > 0.0 && error < 1.0,
                    "the error must be between 0 and 1, not {error}"
                );
                ensure!(
                    self.start.is_none(),
                    "a start fixes the ranks, so give those and no error"
                );
                None
            }
            _ => return Err(invalid!("tucker needs either ranks or an error, and not both")),
        };
        let nonnegative = self.nonnegative.of_each(x.shape())?;
        ensure!(
            ranks.is_some() || !nonnegative.contains(&true),
            "nonnegative factors cannot guarantee an error, so give ranks"
        );
        let mut input = Input::check(job, x, Missing::Allowed)?;
        job.monitor.begin_phase("truncated HOSVD", None)?;
        if input.summary.missing == 0 {
            input.tensor = job.load(&input.tensor)?;
        }
        let (model, fit) = if input.summary.missing > 0 || nonnegative.contains(&true) {
            Alternating { job, input: &input, nonnegative: &nonnegative }
                .fit(ranks.as_deref(), self)?
        } else {
            let (compressed, fit) = match (ranks, self.error) {
                (Some(ranks), _) => hooi::fit(job, &input, &ranks, self)?,
                (None, error) => to_error::fit(job, &input, error.unwrap_or_default())?,
            };
            let (model, error) = compressed.finish(job, &input)?;
            (model, Fit { relative_error: Some(error), ..fit })
        };
        let error = fit.relative_error.unwrap_or_default();
        if let Some(target) = self.error.filter(|&target| error > target) {
            job.require_f64()?;
            return Err(invalid!(
                "an error of {target:e} is out of reach in this precision: {error:.1e} remains"
            ));
        }
        Ok((model, fit))
    }

    fn work(&self, shape: &[usize]) -> f64 {
        match &self.ranks {
            Some(ranks) => 8.0 * ranks.iter().copied().min().unwrap_or(1).max(8) as f64,
            None => shape.iter().map(|&len| len.min(1024) as f64).sum(),
        }
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        self.start = Some(arrays.list("factor")?);
        Ok(())
    }
}

/// A tensor projected onto orthonormal bases.
pub(crate) struct Compressed<'a> {
    pub(crate) core: Tensor<'a>,
    /// For each mode, the basis as rows, or none where the mode is still whole.
    pub(crate) bases: Vec<Option<Array2<f64>>>,
}

impl Compressed<'_> {
    /// Turns each basis so that the core's slices are orthogonal, greatest first, and gives it
    /// the canonical signs.
    pub(crate) fn align(&mut self, job: &Job<'_>) -> Result<()> {
        for (mode, basis) in self.bases.iter_mut().enumerate() {
            let mut rotation = Eigenpairs::of(&job.gram(&self.core, mode, None)?)?.vectors;
            let mut rotated =
                basis.as_ref().map_or_else(|| rotation.clone(), |basis| product(&rotation, basis));
            let signs = signs(&rotated);
            scale_rows(&mut rotated, &signs);
            scale_rows(&mut rotation, &signs);
            self.core = job.product(&self.core, mode, &rotation)?;
            *basis = Some(rotated);
        }
        Ok(())
    }

    /// The model of `input` in its own units, and its relative error.
    fn finish(mut self, job: &Job<'_>, input: &Input<'_>) -> Result<(Tucker, f64)> {
        self.align(job)?;
        let core = self.core.to_array::<f64>()?;
        let factors = Vec::from_iter(self.bases.into_iter().flatten().map(Array2::reversed_axes));
        let residual = input.summary.squares - core.iter().map(|value| value * value).sum::<f64>();
        let error = input
            .true_error(job, residual, || residual_of(job, &input.tensor, &self.core, &factors))?;
        let core = core.as_standard_layout().mapv(|value| value * input.scale);
        Ok((Tucker { core, factors }, error))
    }
}

/// The sum of the squares of `x` less a Tucker model, measured over the entries that are not NaN.
pub(crate) fn residual_of(
    job: &Job<'_>,
    x: &Tensor<'_>,
    core: &Tensor<'_>,
    factors: &[Array2<f64>],
) -> Result<f64> {
    // The last product is made inside the pass. Leaving the greatest growth for it keeps the
    // intermediate small, but a very long fibre would not fit a tile.
    let growth = |mode: &usize| {
        let (len, rank) = factors[*mode].dim();
        (len.saturating_mul(len) <= x.len().max(1 << 24), len * 1024 / rank)
    };
    let last = (0..factors.len()).max_by_key(growth).unwrap_or(0);
    let others: Vec<(usize, ArrayView2<'_, f64>)> = factors
        .iter()
        .map(|factor| factor.view())
        .enumerate()
        .filter(|(mode, _)| *mode != last)
        .collect();
    let core = Tensor::from(core.to_array::<f64>()?).reordered(x.layout().order())?;
    job.residual(x, last, &factors[last].t(), &multiply(job, &core, &others)?)
}
