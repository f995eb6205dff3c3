//! Multiway component analysis: a Tucker model with its own kind of component in each mode.
//!
//! An orthogonal Tucker model compresses the tensor once. Each mode's factor is then found within
//! that model, and the core follows from the factors' pseudo-inverses.

mod independent;
mod methods;
mod nonnegative;
mod oblique;

use ndarray::{Array1, Array2, ArrayD, Axis};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, shape_text};
use tenfold_linalg::{add_product, orthonormal_rows, product, pseudo_inverse, scale_rows};

use super::principal::LONGEST_SIDE;
use super::rotation::unit_rows;
use super::sparse::check_sparsity;
use crate::canonical::{ranked, signs};
use crate::input::{Input, Missing};
use crate::products::multiply;
use crate::tucker::{check_ranks, residual_of};
use crate::{Fit, Job, Method, Model, Tucker, TuckerSettings};
pub use methods::{CompressedMode, ModeMethod, TwoWay};

/// The settings of a multiway component analysis.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MwcaSettings {
    /// The number of components in each mode. A single rank stands for all modes. That of a mode
    /// which is left whole is not used, and may be absent.
    pub ranks: Vec<Option<usize>>,
    /// The kind of component in each mode, or none to leave the mode whole. A single one stands
    /// for all modes.
    pub methods: Vec<Option<ModeMethod>>,
    /// In `nmf` and `sparse` modes, an entry below this share of its component's largest is zero.
    /// Default: 0 for `nmf`, and 0.05 for `sparse`.
    pub sparsity: Option<f64>,
    /// The most iterations of the compression. Default: as for Tucker.
    pub max_iter: usize,
    /// When the compression stops. Default: as for Tucker.
    pub tol: f64,
    /// Factors that the compression starts from.
    #[serde(skip)]
    pub start: Option<Vec<Array2<f64>>>,
}

impl MwcaSettings {
    /// The default settings for these ranks and methods, one of each for each mode.
    pub fn new(
        ranks: impl IntoIterator<Item = usize>,
        methods: impl IntoIterator<Item: Into<Option<ModeMethod>>>,
    ) -> Self {
        let ranks = ranks.into_iter().map(Some).collect();
        Self { ranks, methods: methods.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The method of each mode of `shape`, and the rank that it is compressed to.
    fn plan(&self, shape: &[usize]) -> Result<(Vec<Option<&ModeMethod>>, Vec<usize>)> {
        self.sparsity.map_or(Ok(()), check_sparsity)?;
        for (what, given) in [("ranks", self.ranks.len()), ("methods", self.methods.len())] {
            let (tensor, modes) = (shape_text(shape), shape.len());
            ensure!(
                given == 1 || given == modes,
                "a {tensor} tensor needs {modes} {what}, not {given}"
            );
        }
        let methods =
            Vec::from_iter(self.methods.iter().cycle().take(shape.len()).map(Option::as_ref));
        let mut ranks = Vec::new();
        for (mode, (&len, method)) in shape.iter().zip(&methods).enumerate() {
            let rank = self.ranks[mode % self.ranks.len()];
            ensure!(
                method.is_none() || rank.is_some(),
                "mode {mode} has a method, so it needs a rank"
            );
            ensure!(
                method.is_some() || len <= LONGEST_SIDE,
                "mode {mode} is too long to leave whole, since its factor is {len} x {len}: give it \
                 the method pca, which loses nothing at the product of the other ranks"
            );
            ranks.push(method.and(rank).unwrap_or(len));
        }
        let mut ranks = check_ranks(&ranks, shape)?;
        for (mode, method) in methods.iter().enumerate() {
            let others = (ranks.iter().product::<usize>() / ranks[mode].max(1)).max(1);
            ensure!(
                ranks[mode] <= others || matches!(method, None | Some(ModeMethod::Pca)),
                "the other modes' ranks can tell only {others} components apart in mode {mode}, \
                 not {}",
                ranks[mode]
            );
            // A whole mode has no more than this to say about the others' factors.
            ranks[mode] = if method.is_none() { ranks[mode].min(others) } else { ranks[mode] };
        }
        Ok((methods, ranks))
    }
}

impl Default for MwcaSettings {
    fn default() -> Self {
        let TuckerSettings { max_iter, tol, .. } = TuckerSettings::default();
        Self { ranks: Vec::new(), methods: Vec::new(), sparsity: None, max_iter, tol, start: None }
    }
}

impl Method for MwcaSettings {
    const NAME: &'static str = "mwca";
    type Model = Tucker;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Tucker, Fit)> {
        ensure!(x.ndim() > 0, "the input is a single number, not a tensor");
        let (methods, ranks) = self.plan(x.shape())?;
        let mut input = Input::check(job, x, Missing::Allowed)?;
        if input.summary.missing == 0 {
            input.tensor = job.load(&input.tensor)?;
        }
        let (max_iter, tol, start) = (self.max_iter, self.tol, self.start.clone());
        let compression = TuckerSettings { max_iter, tol, start, ..TuckerSettings::ranks(ranks) };
        let (tucker, mut fit) = compression.fit(job, &input.tensor)?;

        let host = job.on_host();
        let (mut factors, mut keeps_spans) = (Vec::new(), true);
        for (mode, method) in methods.into_iter().enumerate() {
            let relative_error = fit.relative_error.unwrap_or_default();
            let compressed = CompressedMode { tucker: &tucker, mode, relative_error };
            let factor = match method {
                Some(method) => method.components(&host, compressed, self.sparsity, &mut fit)?,
                None => Array2::eye(x.shape()[mode]),
            };
            keeps_spans &=
                factor.nrows() == compressed.basis().ncols() && is_within(&factor, compressed);
            factors.push((unit_rows(factor), method.is_some()));
        }

        job.monitor.begin_phase("fitting the core", None)?;
        let mut model = with_factors(&host, &tucker, &factors)?;
        if !keeps_spans {
            fit.relative_error = Some(refit_core(job, &input, &mut model, &factors)?);
        }
        model.core *= input.scale;
        Ok((canonical(model, &factors), fit))
    }

    fn work(&self, shape: &[usize]) -> f64 {
        self.plan(shape).map_or(0.0, |(_, ranks)| TuckerSettings::ranks(ranks).work(shape))
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        self.start = Some(arrays.list("factor")?);
        Ok(())
    }
}

/// A mode's components as rows, and whether the mode has any: a whole one has the identity.
type Rows = (Array2<f64>, bool);

/// Whether the rows of `factor` span just what the compression's basis does.
fn is_within(factor: &Array2<f64>, compressed: CompressedMode<'_>) -> bool {
    let (basis, mut rest) = (compressed.basis(), orthonormal_rows(factor));
    let overlap = product(&rest, &basis);
    add_product(&mut rest, -1.0, &overlap, &basis.t());
    rest.pow2().sum() < 1e-16
}

/// The pseudo-inverse of a factor.
fn inverse_of((rows, has_components): &Rows) -> Result<Option<Array2<f64>>> {
    has_components.then(|| pseudo_inverse(&rows.t(), 1e-7)).transpose()
}

/// `x` multiplied along each mode by its matrix, where it has one.
fn along_each(
    job: &Job<'_>,
    x: &Tensor<'_>,
    matrices: &[Option<Array2<f64>>],
) -> Result<ArrayD<f64>> {
    let steps =
        matrices.iter().enumerate().filter_map(|(mode, m)| Some((mode, m.as_ref()?.view())));
    multiply(job, x, &Vec::from_iter(steps))?.to_array()
}

/// The model with these factors that is nearest to `tucker`.
fn with_factors(job: &Job<'_>, tucker: &Tucker, factors: &[Rows]) -> Result<Tucker> {
    let change = |(factor, basis): (&Rows, &Array2<f64>)| {
        Ok(Some(
            inverse_of(factor)?.map_or_else(|| basis.clone(), |inverse| product(&inverse, basis)),
        ))
    };
    let changes = factors.iter().zip(&tucker.factors).map(change).collect::<Result<Vec<_>>>()?;
    let core = along_each(job, &Tensor::from(&tucker.core), &changes)?;
    Ok(Tucker { core, factors: factors.iter().map(|(rows, _)| rows.t().to_owned()).collect() })
}

/// Fits the core to the data, and returns the relative error that remains.
fn refit_core(
    job: &Job<'_>,
    input: &Input<'_>,
    model: &mut Tucker,
    factors: &[Rows],
) -> Result<f64> {
    model.core = match input.summary.missing {
        0 => along_each(
            job,
            &input.tensor,
            &factors.iter().map(inverse_of).collect::<Result<Vec<_>>>()?,
        )?,
        _ => model.transform(job, &input.tensor, None)?.to_array()?,
    };
    let residual = residual_of(job, &input.tensor, &Tensor::from(&model.core), &model.factors)?;
    Ok(input.relative_error(residual))
}

/// `model` with each mode's components in the order of their energy, and their usual signs.
fn canonical(Tucker { mut core, factors: columns }: Tucker, factors: &[Rows]) -> Tucker {
    let arrange = |(mode, factor): (usize, Array2<f64>)| {
        if !factors[mode].1 {
            return factor;
        }
        let energies =
            Array1::from_iter(core.axis_iter(Axis(mode)).map(|slice| slice.pow2().sum()));
        let order = ranked(&energies);
        let mut rows = factor.t().select(Axis(0), &order);
        let signs = signs(&rows);
        scale_rows(&mut rows, &signs);
        core = core.select(Axis(mode), &order);
        core.axis_iter_mut(Axis(mode)).zip(signs).for_each(|(mut slice, sign)| slice *= sign);
        rows.reversed_axes()
    };
    let factors = columns.into_iter().enumerate().map(arrange).collect();
    Tucker { core: core.as_standard_layout().into_owned(), factors }
}
