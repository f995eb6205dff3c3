//! The keywords that every computation takes. `tenfold.Options` describes them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenfold::{Mask, Preparation, parse_memory_limit};

use crate::convert::{Json, OrRaise};
use crate::run::Run;
use crate::tensor::Handle;

impl FromPyObject<'_, '_> for Run {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (py, mut run) = (keywords.py(), Self::default());
        let Run { options, progress, preparing, .. } = &mut run;
        for (name, value) in keywords.cast::<PyDict>()?.iter() {
            let text = || value.str().map(|text| text.to_string());
            match name.extract()? {
                "device" | "memory_limit" | "precision" | "seed" if value.is_none() => {}
                "device" => options.device = text()?.parse().or_raise()?,
                "memory_limit" => {
                    options.memory_limit = Some(parse_memory_limit(&text()?).or_raise()?);
                }
                "precision" => options.precision = text()?.parse().or_raise()?,
                "seed" => options.seed = value.extract().map_err(|_| bad_seed(&value))?,
                "progress" => *progress = Some(value.unbind()),
                other => {
                    let preparing = preparing.get_or_insert_with(|| PyDict::new(py).unbind());
                    preparing.bind(py).set_item(other, value)?;
                }
            }
        }
        Ok(run)
    }
}

fn bad_seed(seed: &Bound<'_, PyAny>) -> PyErr {
    PyValueError::new_err(format!("the seed must be from 0 to 2**64 - 1, not {seed:?}"))
}

/// What `keywords` ask to be done to an input with `ndim` axes. A misspelt one is refused here.
pub fn preparation(keywords: &Bound<'_, PyDict>, ndim: usize) -> PyResult<Preparation> {
    let module = keywords.py().import("tenfold._prepare")?;
    let (Json(fields), mask): (Json<Preparation>, Option<Bound<'_, PyAny>>) =
        module.call_method1("preparation", (keywords, ndim))?.extract()?;
    let given = |mask: Handle| Mask::Given(mask.tensor);
    Ok(Preparation { mask: mask.map(|mask| mask.extract().map_or(Mask::Auto, given)), ..fields })
}
