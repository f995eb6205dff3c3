//! EEG steps and time-frequency tensors.

use pyo3::prelude::*;
use tenfold::{EegSteps, Prepared, TfrSettings};

use crate::convert::{Json, OrRaise};
use crate::model::Model;
use crate::run::Run;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_recording, module)?)?;
    module.add_function(wrap_pyfunction!(prepare_eeg, module)?)?;
    module.add_function(wrap_pyfunction!(tfr, module)?)?;
    module.add_function(wrap_pyfunction!(repeat_eeg, module)?)?;
    module.add_function(wrap_pyfunction!(check_eeg, module)?)
}

/// The fields of [`Prepared`].
type Parts = (Handle, Vec<String>, Json<EegSteps>);

fn parts(Prepared { tensor, notes, steps }: Prepared<'static>) -> Parts {
    (tensor.into(), notes, Json(steps))
}

#[pyfunction]
fn is_recording(x: Handle) -> bool {
    tenfold::is_recording(&x.tensor)
}

#[pyfunction]
fn prepare_eeg(py: Python<'_>, x: Handle, steps: Json<EegSteps>, run: Run) -> PyResult<Parts> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::prepare_eeg(x.tensor, &steps.0, options).map(parts))
}

#[pyfunction]
fn tfr(py: Python<'_>, x: Handle, settings: Json<TfrSettings>, run: Run) -> PyResult<Parts> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::tfr(x.tensor, &settings.0, options).map(parts))
}

#[pyfunction]
fn repeat_eeg(py: Python<'_>, model: Model, x: Handle, run: Run) -> PyResult<Handle> {
    model.apply(py, run.over(&x.tensor), move |fitted, options| {
        Ok(fitted.repeat_eeg(x.tensor, options)?.tensor)
    })
}

#[pyfunction]
fn check_eeg(model: Model, steps: Json<Vec<EegSteps>>) -> PyResult<()> {
    model.fitted.check_eeg(&steps.0).or_raise()
}
