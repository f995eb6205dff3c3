//! `tenfold._native`. It converts arguments and results; the `tenfold` crate does the rest.

mod arrays;
mod components;
mod convert;
mod cp;
mod eeg;
mod files;
mod model;
mod options;
mod products;
mod run;
mod tensor;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: tenfold::LargePages = tenfold::LargePages;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DeviceError", module.py().get_type::<convert::DeviceError>())?;
    tensor::register(module)?;
    model::register(module)?;
    products::register(module)?;
    files::register(module)?;
    cp::register(module)?;
    components::register(module)?;
    eeg::register(module)
}
