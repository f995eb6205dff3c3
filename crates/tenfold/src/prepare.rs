//! Preparation of the input, which runs on the host in `f64` whatever device takes the job.

use tenfold_core::{Float, Result, Tensor};
use tenfold_decompose::{Job, Steps};

use crate::engine::{self, Demand};
use crate::{Device, Options, Precision};

/// `x` as every computation with these options sees it. Its values are computed as they are read.
///
/// ```
/// use tenfold::ndarray::array;
/// use tenfold::{Options, Preparation};
///
/// let prepare = Preparation { missing: Some(-1.0), center: vec![1], ..Preparation::default() };
/// let x = array![[1.0, 3.0, -1.0], [10.0, 20.0, 30.0]];
/// let centred = tenfold::prepare(&x, &Options { prepare, ..Options::default() })?.to_array::<f64>()?;
/// assert_eq!((centred[[0, 1]], centred[[1, 0]]), (1.0, -10.0));
/// assert!(centred[[0, 2]].is_nan());
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn prepare<'a>(x: impl Into<Tensor<'a>>, options: &Options) -> Result<Tensor<'a>> {
    Ok(with_steps(&x.into(), options)?.0)
}

/// The prepared tensor, and the steps that led to it.
pub(crate) fn with_steps<'a>(x: &Tensor<'a>, options: &Options) -> Result<(Tensor<'a>, Steps)> {
    if options.prepare.is_empty() {
        return Ok((x.clone(), Steps::default()));
    }
    on_host(x, options, |job| options.prepare.apply(job, x))
}

/// New data, prepared by a model's `steps`, and those steps as they were adapted to it.
pub(crate) fn again<'a>(
    steps: &Steps,
    x: &Tensor<'a>,
    samples: Option<usize>,
    options: &Options,
) -> Result<(Tensor<'a>, Steps)> {
    let x = prepare(x, options)?;
    if steps.is_empty() {
        return Ok((x, Steps::default()));
    }
    on_host(&x, options, |job| steps.repeat(job, &x, samples))
}

fn on_host<T>(
    x: &Tensor<'_>,
    options: &Options,
    task: impl Fn(&Job<'_>) -> Result<T>,
) -> Result<T> {
    let host = Options { device: Device::Cpu, precision: Precision::F64, ..options.clone() };
    Ok(engine::run(&host, x, Demand { work: 0.0, float: Float::F64 }, task)?.0)
}
