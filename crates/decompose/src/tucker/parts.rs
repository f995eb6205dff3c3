//! A Tucker model on the host while it is being fitted, and the small algebra of its core.

use ndarray::{Array1, Array2, ArrayD, ArrayView2, Axis, Zip};
use tenfold_core::{Result, Tensor};
use tenfold_linalg::{
    Matrix, normalize_rows, orthonormal_rows, product, pseudo_inverse, row_gram, row_norms,
    scale_rows,
};

use super::Tucker;
use crate::Job;
use crate::canonical::{inverse_or_zero, ranked, signs};
use crate::krylov::Eigenpairs;
use crate::momentum::Momentum;
use crate::products::multiply;

/// For each mode, a matrix, or none where the mode stays as it is.
pub(super) type Matrices = Vec<Option<Array2<f64>>>;

#[derive(Clone)]
pub(super) struct Parts {
    pub(super) core: ArrayD<f64>,
    /// With a row for each component.
    pub(super) bases: Matrices,
}

impl Parts {
    /// The Gram matrix of each basis.
    pub(super) fn grams(&self) -> Matrices {
        self.bases.iter().map(|basis| basis.as_deref().map(row_gram)).collect()
    }

    /// `x` multiplied by the bases of `modes`.
    pub(super) fn project<'t>(
        &self,
        job: &Job<'_>,
        x: &Tensor<'t>,
        modes: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'t>> {
        let basis = |mode: usize| Some((mode, self.bases[mode].as_ref()?.view()));
        multiply(job, x, &Vec::from_iter(modes.into_iter().filter_map(basis)))
    }

    /// The whole tensor, stored in `order`.
    pub(super) fn expand(&self, job: &Job<'_>, order: &[usize]) -> Result<Tensor<'static>> {
        let core = Tensor::from(self.core.clone()).reordered(order)?;
        let bases = self.bases.iter().enumerate();
        let factors: Vec<(usize, ArrayView2<'_, f64>)> =
            bases.filter_map(|(mode, basis)| Some((mode, basis.as_ref()?.t()))).collect();
        multiply(job, &core, &factors)
    }

    /// This model, carried further along its step from `old`.
    pub(super) fn ahead(&self, old: &Self, momentum: Momentum, nonnegative: &[bool]) -> Self {
        let bases = self.bases.iter().zip(&old.bases).zip(nonnegative);
        Self {
            core: momentum.ahead(&old.core, &self.core, !nonnegative.contains(&false)),
            bases: bases
                .map(|((new, old), &bound)| {
                    Some(momentum.ahead(old.as_ref()?, new.as_ref()?, bound))
                })
                .collect(),
        }
    }

    /// Fits the core to data whose projection on the bases is `target`. A nonnegative core takes
    /// `steps` of accelerated projected gradient toward that.
    pub(super) fn fit_core(&mut self, target: &ArrayD<f64>, steps: Option<usize>) -> Result<()> {
        let grams = self.grams();
        let Some(steps) = steps else {
            let inverse = |gram: &Array2<f64>| pseudo_inverse(gram, 1e-10);
            let inverses = grams.iter().map(|gram| gram.as_ref().map(inverse).transpose());
            self.core = along_each(target, &inverses.collect::<Result<Matrices>>()?);
            return Ok(());
        };
        // A diagonal that bounds the Kronecker product of the Gram matrices gives each entry its rate.
        let rates = grams.iter().map(|gram| {
            let norms = gram.as_ref()?.diag().sqrt();
            let bound = gram.as_ref()?.dot(&norms.mapv(inverse_or_zero)) * norms;
            Some(Array2::from_diag(&bound.mapv(inverse_or_zero)))
        });
        let rates = along_each(&ArrayD::ones(target.shape()), &Vec::from_iter(rates));
        let (mut ahead, mut run) = (self.core.clone(), 0.0);
        for _ in 0..steps {
            let (fitted, share) = (along_each(&ahead, &grams), run / (run + 3.0));
            let mut agreement = 0.0;
            Zip::from(&mut self.core)
                .and(&mut ahead)
                .and(target)
                .and(&fitted)
                .and(&rates)
                .for_each(|value, ahead, target, fitted, rate| {
                    let next = (*ahead + (target - fitted) * rate).max(0.0);
                    agreement += (next - *ahead) * (next - *value);
                    (*ahead, *value) = (next + share * (next - *value), next);
                });
            run = if agreement < 0.0 { 0.0 } else { run + 1.0 };
        }
        Ok(())
    }

    /// The model in canonical form. Free modes get orthonormal factors.
    pub(super) fn into_model(self, nonnegative: &[bool]) -> Result<Tucker> {
        let Self { core, bases } = self;
        let (mut units, mut gains) = (Vec::new(), Matrices::new());
        for (mode, basis) in bases.into_iter().enumerate() {
            let mut basis = basis.unwrap_or_else(|| Array2::eye(core.shape()[mode]));
            if nonnegative[mode] {
                let norms = normalize_rows(&mut basis);
                gains.push(Some(Array2::from_diag(&norms)));
                units.push(basis);
            } else {
                units.push(orthonormal_rows(&basis));
                gains.push(Some(product(&units[mode], &basis.t())));
            }
        }
        let core = along_each(&core, &gains);
        let mut turns = Matrices::new();
        for (mode, basis) in units.iter_mut().enumerate() {
            let gram = row_gram(&unfolded(&core, mode));
            let mut turn = match nonnegative[mode] {
                true => Array2::eye(gram.nrows()).select(Axis(0), &ranked(&gram.diag().to_owned())),
                false => Eigenpairs::of(&gram)?.vectors,
            };
            let signs: Array1<f64> = signs(&product(&turn, basis));
            scale_rows(&mut turn, &signs);
            *basis = product(&turn, basis);
            turns.push(Some(turn));
        }
        let factors = units.into_iter().map(Array2::reversed_axes).collect();
        Ok(Tucker { core: along_each(&core, &turns), factors })
    }
}

/// A small array multiplied along each mode by its matrix.
pub(crate) fn along_each(array: &ArrayD<f64>, matrices: &[Option<Array2<f64>>]) -> ArrayD<f64> {
    // Each product moves the first axis to the back, so after the last they are in order again.
    let (mut shape, mut turned) = (array.shape().to_vec(), unfolded(array, 0));
    for (len, matrix) in shape.iter_mut().zip(matrices) {
        let rows = turned.to_shape((*len, turned.len() / *len)).expect("the same size");
        turned = match matrix {
            Some(matrix) => product(&rows.t(), &matrix.t()),
            None => rows.t().as_standard_layout().into_owned(),
        };
        *len = turned.ncols();
    }
    turned.into_shape_clone(shape).expect("the same size")
}

/// The unfolding of a small array.
pub(crate) fn unfolded(array: &ArrayD<f64>, mode: usize) -> Array2<f64> {
    let (mut view, len) = (array.view(), array.shape()[mode]);
    (0..mode).rev().for_each(|axis| view.swap_axes(axis, axis + 1));
    view.to_shape((len, array.len() / len)).expect("the same size").into_owned()
}

/// Nonnegative rows that span nearly what the orthonormal `basis` does.
pub(super) fn nonnegative_rows(basis: &Matrix) -> Result<Array2<f64>> {
    Ok(product(&by_pure_indices(basis)?, basis).mapv_into(|value| value.max(0.0)))
}

/// The mixing of `basis` after which each row is one at an index of its own, and zero at those of
/// the others. Successive projection picks the indices that are most nearly pure.
pub(crate) fn by_pure_indices(basis: &Matrix) -> Result<Array2<f64>> {
    let (mut rest, mut picked) = (basis.to_owned(), Vec::new());
    for _ in 0..basis.nrows() {
        let norms = row_norms(&rest.t());
        let index = ranked(&norms)[0];
        let unit = (&rest.column(index) * inverse_or_zero(norms[index])).insert_axis(Axis(1));
        rest -= &product(&unit, &product(&unit.t(), &rest));
        picked.push(index);
    }
    pseudo_inverse(&basis.select(Axis(1), &picked), 1e-10)
}
