//! Checks a result against the reference backend.

use std::fmt;
use std::ops::Range;

use ndarray::{ArrayD, Zip};
use serde::Serialize;
use tenfold_core::{Float, Map, Result, Tensor};
use tenfold_decompose::{AnyMethod, Job};

use crate::engine::{self, Demand};
use crate::{AnyFitted, Device, Options, Precision, fit_any};

/// The multiply-adds that the reference backend is asked to repeat: about half a minute's worth.
const MOST_WORK: f64 = 3e10;

/// The values that it is asked to hold.
const MOST_VALUES: usize = 1 << 25;

/// The values in a sample of a larger input.
const SAMPLE_VALUES: usize = 1 << 20;

/// How far a result is from the reference backend's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verification {
    /// Whether the input was too large to repeat the job, so that passes on a sample were compared.
    pub sampled: bool,
    /// The distance between the two models' tensors (or arrays, or passes), relative to the
    /// reference's.
    pub difference: f64,
    /// The relative error that the reference backend reached, if it repeated the job.
    pub reference_error: Option<f64>,
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = match self.sampled {
            true => {
                "the input is too large to repeat the job, so only the passes were checked, on a \
                 sample: they differ"
            }
            false => "the model differs",
        };
        write!(f, "{subject} from the reference backend's by {:.1e}", self.difference)?;
        self.reference_error
            .map_or(Ok(()), |error| write!(f, "; that one's relative error is {error:.5}"))
    }
}

/// Repeats on the reference backend the job that gave `fitted`, and measures the difference.
pub fn verify(
    x: &Tensor<'_>,
    method: &dyn AnyMethod,
    fitted: &AnyFitted,
    options: &Options,
) -> Result<Verification> {
    let plainly =
        Options { device: Device::Reference, precision: Precision::F64, ..options.clone() };
    if x.len() > MOST_VALUES || method.work_any(x.shape()) * x.len() as f64 > MOST_WORK {
        let sample = x
            .slice(&middle_block(x.shape()))?
            .mapped(|value| if value.is_nan() { 0.0 } else { value });
        // The whole input and its work choose the device, as they did for the job.
        let demand = Demand { work: method.work_any(x.shape()), float: Float::F32 };
        let passes = |options| Ok(engine::run(options, x, demand, |job| passes(job, &sample))?.0);
        let (ours, theirs): (Result<_>, Result<_>) = (passes(options), passes(&plainly));
        return Ok(Verification {
            sampled: true,
            difference: farthest(&ours?, &theirs?),
            reference_error: None,
        });
    }
    let reference = fit_any(x, method, &plainly)?;
    let exactly = Options { precision: Precision::F64, ..Options::default() };
    let arrays = |fitted: &AnyFitted| match fitted.shape() {
        Some(_) => Ok(vec![fitted.reconstruct(&exactly)?.to_array()?]),
        None => fitted
            .record()
            .arrays
            .iter()
            .map(|(_, array)| array.to_array())
            .collect::<Result<Vec<_>>>(),
    };
    let difference = farthest(&arrays(fitted)?, &arrays(&reference)?);
    Ok(Verification {
        sampled: false,
        difference,
        reference_error: reference.report.fit.relative_error,
    })
}

/// A block of at most [`SAMPLE_VALUES`] values, from the middle, where images are not blank.
fn middle_block(shape: &[usize]) -> Vec<Range<usize>> {
    let mut sides = Vec::from_iter(shape.iter().map(|&len| len.min(1024)));
    while sides.iter().product::<usize>() > SAMPLE_VALUES {
        sides.iter_mut().max().into_iter().for_each(|side| *side = side.div_ceil(2));
    }
    shape.iter().zip(sides).map(|(len, side)| (len - side) / 2..(len - side) / 2 + side).collect()
}

/// A product, a Gram matrix and a sweep along each mode.
fn passes(job: &Job<'_>, x: &Tensor<'_>) -> Result<Vec<ArrayD<f64>>> {
    let x = job.rereadable(x)?;
    let x = job.load(&x.scaled(job.summary(&x)?.peak().max(f64::MIN_POSITIVE).recip()))?;
    let mut results = Vec::new();
    for (mode, &len) in x.shape().iter().enumerate() {
        let matrix = job.gaussian(0, (8, len));
        results.push(job.product(&x, mode, &matrix)?.to_array()?);
        results.push(job.gram(&x, mode, None)?.into_dyn());
        results.push(job.sweep(&x, mode, &matrix, Map::Identity)?.cross.into_dyn());
    }
    Ok(results)
}

/// The greatest relative distance between matching arrays. It is 1 if they do not match up.
fn farthest(ours: &[ArrayD<f64>], theirs: &[ArrayD<f64>]) -> f64 {
    if !ours.iter().map(|array| array.shape()).eq(theirs.iter().map(|array| array.shape())) {
        return 1.0;
    }
    let distance = |(a, b): (&ArrayD<f64>, &ArrayD<f64>)| {
        let (gap, size) = Zip::from(a)
            .and(b)
            .fold((0.0, 0.0), |(gap, size), a, b| (gap + (a - b) * (a - b), size + b * b));
        if gap == 0.0 { 0.0 } else { f64::sqrt(gap / size) }
    };
    ours.iter().zip(theirs).map(distance).max_by(f64::total_cmp).unwrap_or(0.0)
}
