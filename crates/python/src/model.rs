//! The handle of a fitted model of any method.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Map, Value};
use tenfold::{AnyFitted, EegSteps, Entry, Options, Record};

use crate::arrays;
use crate::convert::{Json, OrRaise};
use crate::run::Run;
use crate::tensor::{Handle, to_ranges};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Model>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(load, module)?)
}

/// Any model, as an argument or as a result. Make one with `into`.
#[pyclass(frozen, from_py_object, module = "tenfold._native")]
#[derive(Clone)]
pub struct Model {
    pub fitted: Arc<AnyFitted>,
}

impl From<AnyFitted> for Model {
    fn from(fitted: AnyFitted) -> Self {
        Self { fitted: Arc::new(fitted) }
    }
}

type Fields = Json<Map<String, Value>>;
type Arrays = BTreeMap<String, Handle>;

fn record(Json(meta): Fields, arrays: Arrays) -> Record<'static> {
    Record { meta, arrays: arrays.into_iter().map(|(name, array)| (name, array.tensor)).collect() }
}

#[pymethods]
impl Model {
    #[new]
    fn new(fields: Fields, arrays: Arrays) -> PyResult<Self> {
        AnyFitted::from_record(&record(fields, arrays)).map(Self::from).or_raise()
    }

    /// The model's record: its fields, and its arrays as NumPy arrays over the same memory.
    fn record<'py>(&self, py: Python<'py>) -> PyResult<(Fields, Bound<'py, PyDict>)> {
        let (record, named) = (self.fitted.to_record(), PyDict::new(py));
        // Two records at once share an array's address only if the model itself holds the array.
        let twin = self.fitted.to_record();
        for ((name, tensor), (_, other)) in record.arrays.iter().zip(&twin.arrays) {
            let address =
                |tensor: &tenfold::Tensor<'_>| tensor.source().bytes().map(<[u8]>::as_ptr);
            let array = if arrays::is_shareable(tensor) && address(tensor) == address(other) {
                // SAFETY: the values lie in an array of the model, which nothing in Rust changes.
                unsafe { arrays::share(py, tensor, self.fitted.clone()) }
            } else {
                Handle::copy_of(tensor).or_raise()?.array(py, false)
            };
            named.set_item(name, array?)?;
        }
        Ok((Json(record.meta), named))
    }

    fn __str__(&self) -> String {
        self.fitted.to_string()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.fitted.save(path)).or_raise()
    }

    #[pyo3(signature = (path))]
    fn report(&self, py: Python<'_>, path: Option<PathBuf>) -> PyResult<String> {
        py.detach(|| path.map_or_else(|| self.fitted.html(), |path| self.fitted.save_html(path)))
            .or_raise()
    }

    fn report_fragment(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| self.fitted.html_fragment()).or_raise()
    }

    fn reconstruct(
        &self,
        py: Python<'_>,
        block: Option<Vec<(usize, usize)>>,
        run: Run,
    ) -> PyResult<Handle> {
        self.apply(py, run, move |fitted, options| match block {
            Some(block) => fitted.block(&to_ranges(block), options),
            None => fitted.reconstruct(options),
        })
    }

    fn transform(
        &self,
        py: Python<'_>,
        x: Handle,
        mode: Option<usize>,
        run: Run,
    ) -> PyResult<Handle> {
        self.apply(py, run.over(&x.tensor), move |fitted, options| {
            fitted.transform(x.tensor, mode, options)
        })
    }

    fn inverse_transform(&self, py: Python<'_>, features: Handle, run: Run) -> PyResult<Handle> {
        self.apply(py, run.over(&features.tensor), move |fitted, options| {
            fitted.inverse_transform(features.tensor, options)
        })
    }
}

impl Model {
    /// The tensor that `job` makes with this model.
    pub fn apply(
        &self,
        py: Python<'_>,
        run: Run,
        job: impl FnOnce(&AnyFitted, &Options) -> tenfold::Result<tenfold::Tensor<'static>>
        + Send
        + 'static,
    ) -> PyResult<Handle> {
        let fitted = self.fitted.clone();
        run.call(py, move |options| job(&fitted, options).map(Handle::from))
    }
}

/// Fits a model to `x`, which came with the steps and notes in `eeg`. On Ctrl-C, the exception's
/// `model` is the best one so far, or `None`.
#[pyfunction]
fn fit(
    py: Python<'_>,
    method: &str,
    x: Handle,
    settings: Json<Value>,
    start: Option<(Fields, Arrays)>,
    eeg: (Json<Vec<EegSteps>>, Vec<String>),
    run: Run,
) -> PyResult<Model> {
    let start = start.map(|(fields, arrays)| record(fields, arrays));
    let method = Entry::named(method).and_then(|entry| entry.method(settings.0, start.as_ref()));
    let method = method.or_raise()?;
    run.over(&x.tensor).call_keeping(
        py,
        move |options| {
            let (mut fitted, (steps, notes)) =
                (tenfold::fit_any(&x.tensor, &*method, options)?, eeg);
            fitted.remember_eeg(&steps.0);
            fitted.report.fit.notes.extend(notes);
            Ok(Model::from(fitted))
        },
        Some(|interrupt, best| interrupt.setattr("model", best)),
    )
}

#[pyfunction]
fn load(py: Python<'_>, path: PathBuf) -> PyResult<Model> {
    py.detach(|| tenfold::load(path)).map(Model::from).or_raise()
}
