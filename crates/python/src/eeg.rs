//! EEG steps, time-frequency tensors and reports.

use std::path::PathBuf;

use pyo3::prelude::*;
use tenfold::{EegSteps, Prepared, TfrSettings};

use crate::convert::{Json, OrRaise};
use crate::model::Model;
use crate::run::Run;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(prepare_eeg, module)?)?;
    module.add_function(wrap_pyfunction!(tfr, module)?)?;
    module.add_function(wrap_pyfunction!(report, module)?)?;
    module.add_function(wrap_pyfunction!(report_fragment, module)?)
}

type WithNotes = (Handle, Vec<String>);

fn with_notes(Prepared { tensor, notes }: Prepared<'static>) -> WithNotes {
    (tensor.into(), notes)
}

#[pyfunction]
fn prepare_eeg(py: Python<'_>, x: Handle, steps: Json<EegSteps>, run: Run) -> PyResult<WithNotes> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::prepare_eeg(x.tensor, &steps.0, options).map(with_notes))
}

#[pyfunction]
fn tfr(py: Python<'_>, x: Handle, settings: Json<TfrSettings>, run: Run) -> PyResult<WithNotes> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::tfr(x.tensor, &settings.0, options).map(with_notes))
}

#[pyfunction]
#[pyo3(signature = (model, path))]
fn report(py: Python<'_>, model: Model, path: Option<PathBuf>) -> PyResult<String> {
    py.detach(|| path.map_or_else(|| model.fitted.html(), |path| model.fitted.save_html(path)))
        .or_raise()
}

#[pyfunction]
fn report_fragment(py: Python<'_>, model: Model) -> PyResult<String> {
    py.detach(|| model.fitted.html_fragment()).or_raise()
}
