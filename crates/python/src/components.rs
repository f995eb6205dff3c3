//! What PCA and ICA do beyond fitting and transforming.

use pyo3::prelude::*;
use tenfold::{AnyFitted, Components, EegSteps, Fitted, Modes, Result, RunningPca};

use crate::convert::{Json, OrRaise};
use crate::model::Model;
use crate::run::Run;
use crate::tensor::Handle;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(remove_components, module)?)?;
    module.add_function(wrap_pyfunction!(running_new, module)?)?;
    module.add_function(wrap_pyfunction!(running_change, module)?)?;
    module.add_function(wrap_pyfunction!(running_merge, module)?)?;
    module.add_function(wrap_pyfunction!(running_fit, module)?)
}

#[pyfunction]
fn remove_components(
    py: Python<'_>,
    model: Model,
    x: Handle,
    which: Vec<usize>,
    run: Run,
) -> PyResult<Handle> {
    run.over(&x.tensor)
        .call(py, move |options| Handle::copy_of(&model.fitted.remove(x.tensor, &which, options)?))
}

/// A copy to change, since Python's handles are shared.
fn running(model: &Model) -> Result<Fitted<RunningPca>> {
    AnyFitted::from_record(&model.fitted.to_record())?.downcast()
}

fn handle<M: tenfold::Model>(fitted: Fitted<M>) -> Model {
    let Fitted { model, report, method, settings, input, steps } = fitted;
    AnyFitted { model, report, method, settings, input, steps }.into()
}

#[pyfunction]
fn running_new(variables: usize) -> PyResult<Model> {
    tenfold::running_pca(variables).map(handle).or_raise()
}

#[pyfunction]
fn running_change(
    py: Python<'_>,
    model: Model,
    x: Handle,
    mode: Json<Option<Modes>>,
    adds: bool,
    eeg: Json<Vec<EegSteps>>,
    run: Run,
) -> PyResult<Model> {
    run.over(&x.tensor).call(py, move |options| {
        let mut set = running(&model)?;
        set.remember_eeg(&eeg.0);
        match adds {
            true => set.add(x.tensor, mode.0.as_ref(), options)?,
            false => set.subtract(x.tensor, mode.0.as_ref(), options)?,
        }
        Ok(handle(set))
    })
}

#[pyfunction]
fn running_merge(model: Model, other: Model) -> PyResult<Model> {
    let (mut set, other) = (running(&model).or_raise()?, running(&other).or_raise()?);
    set.check_eeg(&other.eeg_steps().or_raise()?).or_raise()?;
    set.merge(&other).map(|()| handle(set)).or_raise()
}

#[pyfunction]
fn running_fit(
    py: Python<'_>,
    model: Model,
    components: Json<Components>,
    whiten: bool,
) -> PyResult<Model> {
    Run::default().call(py, move |_| running(&model)?.fit(components.0, whiten).map(handle))
}
