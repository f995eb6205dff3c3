//! Fitting the kernels to a GPU.

use std::sync::Arc;

use tenfold_core::{Error, Monitor, Result};
pub use tenfold_gpu::{Timed, TuneSettings, Tuned, TunedKernel};

use crate::devices::open_gpu;
use crate::{Device, Options};

/// Times the variants of each GPU kernel, and keeps the fastest for later jobs. It also measures the
/// rates by which [`Device::Auto`] weighs the GPU against the CPU. No job needs this.
///
/// The adapter is the one that `options` name or, under [`Device::Auto`], the best there is, even
/// a software one. The choices go into the user's cache folder, or into `TENFOLD_CACHE_DIR`, and
/// hold until the driver or Tenfold's shaders change.
///
/// ```no_run
/// let tuned = tenfold::tune(&Default::default(), &Default::default())?;
/// for kernel in &tuned.kernels {
///     println!("{}: {}", kernel.name, kernel.chosen);
/// }
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn tune(settings: &TuneSettings, options: &Options) -> Result<Tuned> {
    options.check()?;
    let gpu = match &options.device {
        Device::Auto => open_gpu(0)?,
        Device::Gpu(index) => open_gpu(*index)?,
        Device::Own(gpu) => gpu.clone(),
        Device::Cpu | Device::Reference => {
            return Err(Error::Invalid("only a GPU's kernels can be tuned".into()));
        }
    };
    gpu.tune(settings, options.memory_limit, Arc::new(Monitor::new(options.progress.clone())))
}
