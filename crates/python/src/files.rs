//! Writing tensors, and exporting a model's factors.

use std::path::PathBuf;

use pyo3::prelude::*;
use tenfold::io::Output;

use crate::convert::OrRaise;
use crate::model::Model;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(write_tensor, module)?)?;
    module.add_function(wrap_pyfunction!(export, module)?)
}

#[pyfunction]
fn write_tensor(py: Python<'_>, x: Handle, path: PathBuf, inputs: Vec<PathBuf>) -> PyResult<()> {
    py.detach(|| Output::create(path, &inputs)?.write_tensor(&x.tensor)).or_raise()
}

#[pyfunction]
fn export(
    py: Python<'_>,
    model: Model,
    path: PathBuf,
    factor: Option<&str>,
) -> PyResult<Vec<PathBuf>> {
    py.detach(|| model.fitted.export(path, factor, &[])).or_raise()
}
