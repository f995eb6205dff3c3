//! Mode products and Gram matrices.

use pyo3::prelude::*;

use crate::run::Run;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(multi_mode_product, module)?)?;
    module.add_function(wrap_pyfunction!(gram, module)?)
}

#[pyfunction]
fn multi_mode_product(
    py: Python<'_>,
    x: Handle,
    matrices: Vec<Handle>,
    modes: Vec<usize>,
    run: Run,
) -> PyResult<Handle> {
    run.over(&x.tensor).call(py, move |options| {
        let matrices = Handle::matrices(&matrices)?;
        let steps = Vec::from_iter(modes.into_iter().zip(matrices.iter().map(|m| m.view())));
        tenfold::multi_mode_product(x.tensor, &steps, options).map(Handle::from)
    })
}

#[pyfunction]
fn gram(py: Python<'_>, x: Handle, mode: usize, run: Run) -> PyResult<Handle> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::gram(x.tensor, mode, options).map(Handle::of))
}
