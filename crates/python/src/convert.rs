//! Errors and plain data, on their way to and from Python.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tenfold::Error;

pyo3::create_exception!(tenfold, DeviceError, PyRuntimeError, "A device is absent, or failed.");

/// Turns Tenfold's errors into Python's exceptions.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for tenfold::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Io { path, cause } => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            // Given the number, Python picks the subclass, such as `FileNotFoundError`.
            Some(number) => {
                let reason = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, reason, path.into_os_string()))
            }
            None => std::io::Error::new(cause.kind(), text).into(),
        },
        Error::Memory(_) => PyMemoryError::new_err(text),
        Error::Device(_) | Error::DeviceMemory => DeviceError::new_err(text),
        _ => PyValueError::new_err(text),
    }
}

/// Plain data that Python sees as dicts, lists, numbers and text.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromPyObject<'_, '_> for Json<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let text = object.py().import("tenfold._arguments")?.call_method1("to_json", (object,))?;
        let invalid = |cause: serde_json::Error| PyValueError::new_err(cause.to_string());
        // By way of a value, so that an error names no line and column of a text never seen.
        let value = serde_json::from_str(text.extract()?).map_err(invalid)?;
        serde_json::from_value(value).map(Self).map_err(invalid)
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Json<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let text = serde_json::to_string(&self.0).expect("plain data");
        py.import("json")?.call_method1("loads", (text,))
    }
}
