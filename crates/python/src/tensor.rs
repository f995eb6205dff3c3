//! The handle of a tensor, and the ways to come by one.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use tenfold::ndarray::{Array, Array2, Dimension};
use tenfold::{
    Access, DeviceInfo, Element, Mask, Metadata, Options, Preparation, Result, Selection, Tensor,
    shape_text,
};
use tenfold_core::{Budget, Monitor, invalid};

use crate::arrays;
use crate::convert::{Json, OrRaise};
use crate::run::Run;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Handle>()?;
    module.add_function(wrap_pyfunction!(open, module)?)?;
    module.add_function(wrap_pyfunction!(prepare, module)?)?;
    module.add_function(wrap_pyfunction!(to_device, module)?)?;
    module.add_function(wrap_pyfunction!(devices, module)?)
}

/// Any tensor, as an argument or as a result. Make one with `into`.
#[pyclass(frozen, from_py_object, name = "Tensor", module = "tenfold._native")]
#[derive(Clone)]
pub struct Handle {
    pub tensor: Tensor<'static>,
    /// Whether the values were made for this handle, so that an array may take them over.
    fresh: bool,
}

impl From<Tensor<'static>> for Handle {
    fn from(mut tensor: Tensor<'static>) -> Self {
        let fresh = tensor.values_mut::<f32>().is_some() || tensor.values_mut::<f64>().is_some();
        Self { tensor, fresh }
    }
}

impl Handle {
    /// The handle of an owned `ndarray` array that a job has made.
    pub fn of<E: Element, D: Dimension + 'static>(made: Array<E, D>) -> Self {
        let tensor = Tensor::from(made);
        Self { fresh: arrays::is_shareable(&tensor), tensor }
    }

    /// The handle of a copy of `tensor`.
    pub fn copy_of(tensor: &Tensor<'_>) -> Result<Self> {
        Ok(Self { tensor: copied(tensor, &Options::default())?, fresh: true })
    }

    /// A copy of the values of each handle, which must have two axes.
    pub fn matrices(handles: &[Self]) -> Result<Vec<Array2<f64>>> {
        let matrix = |Self { tensor, .. }: &Self| {
            let refusal = || invalid!("a {} tensor is not a matrix", shape_text(tensor.shape()));
            tensor.to_array()?.into_dimensionality().map_err(|_| refusal())
        };
        handles.iter().map(matrix).collect()
    }
}

#[pymethods]
impl Handle {
    #[new]
    fn new(array: &Bound<'_, PyAny>, element: &str) -> PyResult<Self> {
        arrays::borrow(array, element).map(Self::from)
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.tensor.shape()
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        arrays::dtype(&self.tensor).name()
    }

    #[getter]
    fn metadata(&self) -> Json<Option<Arc<Metadata>>> {
        Json(self.tensor.metadata().cloned())
    }

    fn with_metadata(&self, metadata: Json<Arc<Metadata>>) -> Self {
        self.tensor.clone().with_metadata(Some(metadata.0)).into()
    }

    /// The same values, but NaN wherever `mask`, of the same shape, is true.
    fn masked(&self, mask: Self) -> PyResult<Self> {
        let observed = Some(Mask::Given(mask.tensor.shifted(1.0, -1.0)));
        let hiding = Preparation { mask: observed, ..Preparation::default() };
        hiding.selected(&self.tensor).map(Self::from).or_raise()
    }

    fn block(&self, ranges: Vec<(usize, usize)>) -> PyResult<Self> {
        self.tensor.slice(&to_ranges(ranges)).map(Self::from).or_raise()
    }

    /// The same values without `axes`, which must have length 1.
    fn squeezed(&self, axes: Vec<usize>) -> PyResult<Self> {
        let kept = Vec::from_iter((0..self.tensor.ndim()).filter(|axis| !axes.contains(axis)));
        let tensor = self.tensor.reshaped(self.tensor.layout().of_axes(&kept)).or_raise()?;
        Ok(Self { tensor, fresh: self.fresh })
    }

    /// The values as a NumPy array. Without `copy`, it takes over those of a fresh result.
    pub fn array<'py>(&self, py: Python<'py>, copy: bool) -> PyResult<Bound<'py, PyAny>> {
        let mut tensor = self.tensor.clone();
        if copy || !self.fresh {
            tensor =
                Run::default().over(&tensor).call(py, move |options| copied(&tensor, options))?;
        }
        // SAFETY: a fresh result and a copy are both plain values in memory of their own, which
        // any clone of the tensor keeps alive.
        unsafe { arrays::share(py, &tensor, tensor.clone()) }
    }
}

/// The values of `tensor` in new memory, in the type that NumPy will show.
fn copied(tensor: &Tensor<'_>, options: &Options) -> Result<Tensor<'static>> {
    let monitor = Monitor::new(options.progress.clone());
    monitor.begin_phase("reading", None)?;
    let spool = |tensor: &Tensor<'_>| tensor.spooled(&Budget::unlimited(), &monitor);
    if arrays::is_plain(tensor) {
        return spool(tensor);
    }
    // Decoding reads in small pieces, which a sequential source does not bear.
    let sequential = tensor.source().access() == Access::Sequential;
    let stored = if sequential { spool(tensor)? } else { tensor.clone() };
    spool(&stored.decoded())
}

pub fn to_ranges(bounds: Vec<(usize, usize)>) -> Vec<Range<usize>> {
    bounds.into_iter().map(|(start, end)| start..end).collect()
}

#[pyfunction]
fn open(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    variable: Option<String>,
    channels: Option<Vec<String>>,
) -> PyResult<Handle> {
    let selection = Selection { variable, channels };
    Run::default().call(py, move |_| tenfold::io::open_all(&paths, &selection).map(Handle::from))
}

#[pyfunction]
fn prepare(py: Python<'_>, x: Handle, run: Run) -> PyResult<Handle> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::prepare(x.tensor, options).map(Handle::from))
}

#[pyfunction]
fn to_device(py: Python<'_>, x: Handle, run: Run) -> PyResult<Handle> {
    run.over(&x.tensor)
        .call(py, move |options| tenfold::to_device(x.tensor, options).map(Handle::from))
}

#[pyfunction]
fn devices(py: Python<'_>) -> Json<Vec<DeviceInfo>> {
    Json(py.detach(tenfold::devices))
}
