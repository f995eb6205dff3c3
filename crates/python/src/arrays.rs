//! NumPy arrays as tensors and tensors as NumPy arrays, through the array interface: neither way
//! copies a value.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use tenfold::{ElementType, Strides, Tensor};

use crate::convert::OrRaise;

/// The values of `array`, a NumPy array, taken to be of the type called `element`.
pub fn borrow(array: &Bound<'_, PyAny>, element: &str) -> PyResult<Tensor<'static>> {
    let size: usize = array.getattr("itemsize")?.extract()?;
    let known =
        ElementType::ALL.iter().find(|known| (known.name(), known.size()) == (element, size));
    let strides = Strides {
        element: *known.ok_or_else(|| PyValueError::new_err(format!("cannot read {element}")))?,
        shape: array.getattr("shape")?.extract()?,
        bytes: array.getattr("strides")?.extract()?,
        swapped: !array.getattr("dtype")?.getattr("isnative")?.is_truthy()?,
    };
    let (address, _read_only): (usize, bool) =
        array.getattr("__array_interface__")?.get_item("data")?.extract()?;
    let first = std::ptr::with_exposed_provenance(address);
    // SAFETY: the address and strides are the array's own, and NumPy neither frees nor resizes an
    // array that has a reference. As with NumPy's own routines, callers must not write to it
    // during a call.
    unsafe { Tensor::from_raw_parts(first, &strides, array.clone().unbind()) }.or_raise()
}

/// The type of the NumPy array that holds the values of `tensor`.
pub fn dtype(tensor: &Tensor<'_>) -> ElementType {
    if is_plain(tensor) { tensor.element() } else { ElementType::F64 }
}

/// Whether the values of `tensor` are its stored numbers, in a type that NumPy has.
pub fn is_plain(tensor: &Tensor<'_>) -> bool {
    tensor.affine().is_identity() && tensor.element() != ElementType::BF16
}

/// Whether NumPy can read the values of `tensor` where they lie.
pub fn is_shareable(tensor: &Tensor<'_>) -> bool {
    is_plain(tensor) && tensor.source().bytes().is_some()
}

/// A writable NumPy array over the values of `tensor`, which `owner` keeps alive.
///
/// # Safety
/// The tensor must be [shareable](is_shareable), in writable memory that stays where it is for as
/// long as `owner` lives.
pub unsafe fn share<'py>(
    py: Python<'py>,
    tensor: &Tensor<'_>,
    owner: impl Send + Sync + 'static,
) -> PyResult<Bound<'py, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (element, bytes) = (tensor.element(), tensor.source().bytes().expect("shareable"));
    let strides = tensor.layout().strides().into_iter().map(|step| step * element.size());
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let interface = PyDict::new(py);
    interface.set_item("version", 3)?;
    interface.set_item("typestr", format!("{order}{}{}", &element.name()[..1], element.size()))?;
    interface.set_item("shape", PyTuple::new(py, tensor.shape())?)?;
    interface.set_item("strides", PyTuple::new(py, strides)?)?;
    interface.set_item("data", (bytes.as_ptr().expose_provenance(), false))?;
    let memory = Memory { interface: interface.unbind(), _owner: Box::new(owner) };
    ASARRAY.import(py, "numpy", "asarray")?.call1((memory,))
}

/// The `base` of an array whose values Rust allocated.
#[pyclass(frozen, module = "tenfold._native")]
struct Memory {
    #[pyo3(get, name = "__array_interface__")]
    interface: Py<PyDict>,
    _owner: Box<dyn Send + Sync>,
}
