//! The options that every computation takes.

use std::fmt;
use std::str::FromStr;

use tenfold_core::{Error, Observer, Result, ensure, invalid};
use tenfold_decompose::Preparation;
use tenfold_gpu::Gpu;

/// The least memory limit that passes can work in.
const LEAST_MEMORY_LIMIT: usize = 64 << 10;

/// Where and how a computation runs.
///
/// ```
/// use std::sync::Arc;
/// use tenfold::{Device, Flow, Options};
///
/// let options = Options {
///     device: Device::Cpu,
///     memory_limit: Some(tenfold::parse_memory_limit("512MiB")?),
///     progress: Some(Arc::new(|at| if at.iteration < 20 { Flow::Continue } else { Flow::Finish })),
///     ..Options::default()
/// };
/// # Ok::<(), tenfold::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Options {
    /// The device.
    pub device: Device,
    /// The bytes of working memory that the device may use. What does not fit is streamed. The
    /// default suits the device.
    pub memory_limit: Option<usize>,
    /// The precision of the passes.
    pub precision: Precision,
    /// The same seed on the same device gives the same bits.
    pub seed: u64,
    /// What to do to the input first. A model remembers this, and repeats it on new data.
    pub prepare: Preparation,
    /// Hears how the job is going, and can stop it.
    pub progress: Option<Observer>,
}

impl Options {
    /// The default options on `device`.
    pub fn on(device: Device) -> Self {
        Self { device, ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let limit = self.memory_limit.unwrap_or(usize::MAX);
        ensure!(
            limit >= LEAST_MEMORY_LIMIT,
            "the memory limit must be at least 64KiB, not {limit} bytes"
        );
        let on_gpu = matches!(self.device, Device::Gpu(_) | Device::Own(_));
        ensure!(
            !(on_gpu && self.precision == Precision::F64),
            "precision f64 runs on the CPU only, not on a GPU"
        );
        Ok(())
    }
}

/// What a computation runs on.
#[derive(Clone, Debug, Default)]
pub enum Device {
    /// The fastest real device for the job: never a software adapter, and the CPU for small jobs.
    #[default]
    Auto,
    /// The adapter with this number in [`devices`](crate::devices), even a software one.
    Gpu(usize),
    /// A device that the host program has opened.
    Own(Gpu),
    /// The threaded SIMD backend.
    Cpu,
    /// Plain `f64` loops, to check the others by.
    Reference,
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "gpu" => Ok(Self::Gpu(0)),
            "cpu" => Ok(Self::Cpu),
            "reference" => Ok(Self::Reference),
            other => other
                .strip_prefix("gpu:")
                .and_then(|index| index.parse().ok())
                .map(Self::Gpu)
                .ok_or_else(|| {
                    invalid!("the device must be auto, gpu, gpu:N, cpu or reference, not `{text}`")
                }),
        }
    }
}

/// The float type of the passes. Their totals are always in `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Products keep `f64` input in `f64`, unless a GPU is asked for. Decompositions work in
    /// `f32`, and move to `f64` where that cannot give what was asked.
    #[default]
    Auto,
    /// `f32`, whatever it costs in accuracy.
    F32,
    /// `f64`, on the CPU.
    F64,
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "f32" => Ok(Self::F32),
            "f64" => Ok(Self::F64),
            _ => Err(invalid!("the precision must be auto, f32 or f64, not `{text}`")),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("device", &self.device)
            .field("memory_limit", &self.memory_limit)
            .field("precision", &self.precision)
            .field("seed", &self.seed)
            .field("prepare", &self.prepare)
            .finish_non_exhaustive()
    }
}

/// The bytes in a text such as `512MiB`, `1.5 GB` or `1000000`.
pub fn parse_memory_limit(text: &str) -> Result<usize> {
    let bytes = parse_size::parse_size(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| invalid!("the memory limit must be a size such as 512MiB, not `{text}`"))
}
