//! The keywords that every computation takes. `tenfold.Options` describes them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenfold::{Options, parse_memory_limit};

use crate::convert::OrRaise;
use crate::run::Run;

impl FromPyObject<'_, '_> for Run {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut run = Self::default();
        let Run { options, progress, .. } = &mut run;
        for (name, value) in keywords.cast::<PyDict>()?.iter() {
            match name.extract()? {
                "progress" => *progress = Some(value.unbind()),
                name => set(options, name, &value)?,
            }
        }
        Ok(run)
    }
}

/// Sets the option called `name`. `None` leaves it at its default.
fn set(options: &mut Options, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let text = || value.str().map(|text| text.to_string());
    match name {
        "device" | "memory_limit" | "precision" | "seed" if value.is_none() => {}
        "device" => options.device = text()?.parse().or_raise()?,
        "memory_limit" => options.memory_limit = Some(parse_memory_limit(&text()?).or_raise()?),
        "precision" => options.precision = text()?.parse().or_raise()?,
        "seed" => {
            options.seed = value.extract().map_err(|_| {
                PyValueError::new_err(format!(
                    "the seed must be from 0 to 2**64 - 1, not {value:?}"
                ))
            })?;
        }
        _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
    }
    Ok(())
}
