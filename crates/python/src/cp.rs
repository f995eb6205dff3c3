//! Tensor algebra, and the factor match score.

use pyo3::prelude::*;
use tenfold::ndarray::{Array2, ArrayD, ArrayView2, Ix2};
use tenfold::{Error, Float, Modes, Real, Result, Tensor, shape_text};

use crate::convert::OrRaise;
use crate::run::Run;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(mttkrp, module)?)?;
    module.add_function(wrap_pyfunction!(factor_match, module)?)?;
    module.add_function(wrap_pyfunction!(unfold, module)?)?;
    module.add_function(wrap_pyfunction!(fold, module)?)?;
    module.add_function(wrap_pyfunction!(tensor_product, module)?)
}

fn views(matrices: &[Array2<f64>]) -> Vec<ArrayView2<'_, f64>> {
    matrices.iter().map(|matrix| matrix.view()).collect()
}

#[pyfunction]
fn mttkrp(
    py: Python<'_>,
    x: Handle,
    factors: Vec<Handle>,
    mode: usize,
    run: Run,
) -> PyResult<Handle> {
    run.over(&x.tensor).call(py, move |options| {
        tenfold::mttkrp(x.tensor, &views(&Handle::matrices(&factors)?), mode, options)
            .map(Handle::of)
    })
}

#[pyfunction]
fn factor_match(py: Python<'_>, a: Vec<Handle>, b: Vec<Handle>) -> PyResult<(f64, Vec<usize>)> {
    let found = py.detach(|| {
        tenfold::factor_match(&views(&Handle::matrices(&a)?), &views(&Handle::matrices(&b)?))
    });
    found.map(|found| (found.score, found.pairing)).or_raise()
}

#[pyfunction]
fn unfold(x: Handle, axes: Vec<usize>) -> PyResult<Handle> {
    tenfold::unfold(x.tensor, Modes::Group(axes)).map(Handle::from).or_raise()
}

#[pyfunction]
fn fold(matrix: Handle, axes: Vec<usize>, shape: Vec<usize>) -> PyResult<Handle> {
    tenfold::fold(matrix.tensor, Modes::Group(axes), &shape).map(Handle::from).or_raise()
}

/// The `outer`, `kronecker` or `khatri_rao` product, as precise as the most precise operand.
#[pyfunction]
fn tensor_product(py: Python<'_>, kind: &str, operands: Vec<Handle>) -> PyResult<Handle> {
    let tensors = Vec::from_iter(operands.into_iter().map(|operand| operand.tensor));
    py.detach(|| match tensors.iter().map(|tensor| tensor.element().float()).max() {
        Some(Float::F32) => product_in::<f32>(kind, &tensors).map(Handle::of),
        _ => product_in::<f64>(kind, &tensors).map(Handle::of),
    })
    .or_raise()
}

fn product_in<T: Real>(kind: &str, tensors: &[Tensor<'_>]) -> Result<ArrayD<T>> {
    let arrays: Vec<ArrayD<T>> = tensors.iter().map(Tensor::to_array).collect::<Result<_>>()?;
    if kind == "outer" {
        return tenfold::outer(&Vec::from_iter(arrays.iter().map(|array| array.view())));
    }
    let matrices = arrays.iter().map(|array| {
        array.view().into_dimensionality::<Ix2>().map_err(|_| {
            Error::Invalid(format!(
                "{kind} takes matrices, not a {} array",
                shape_text(array.shape())
            ))
        })
    });
    let product = if kind == "kronecker" { tenfold::kronecker } else { tenfold::khatri_rao };
    Ok(product(&matrices.collect::<Result<Vec<_>>>()?)?.into_dyn())
}
