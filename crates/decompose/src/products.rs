//! Mode products and Gram matrices, as users ask for them.
//!
//! These are one pass each, so a scan beforehand would double their cost. They look at the result
//! instead, and scan the input only if that has gone wrong.

use ndarray::{Array2, ArrayView2};
use tenfold_core::{Error, Result, Tensor, ensure, no_such_mode, shape_text};

use crate::Job;
use crate::input::{Input, Missing};

/// `x` multiplied along each mode by the matrix paired with it.
pub fn multi_mode_product(
    job: &Job<'_>,
    x: &Tensor<'_>,
    matrices: &[(usize, ArrayView2<'_, f64>)],
) -> Result<Tensor<'static>> {
    let mut shape = x.shape().to_vec();
    for (mode, matrix) in matrices {
        let len = shape.get_mut(*mode).ok_or_else(|| no_such_mode(*mode, x.shape()))?;
        ensure!(
            matrix.ncols() == *len,
            "a {} matrix cannot multiply mode {mode} of a {} tensor, which has length {len}",
            shape_text(matrix.shape()),
            shape_text(x.shape())
        );
        ensure!(
            matrix.iter().all(|value| value.is_finite()),
            "the matrix for mode {mode} holds NaN or infinity"
        );
        *len = matrix.nrows();
    }
    let x = job.rereadable(&x.clone().counted(true))?;
    job.monitor.begin_phase("multiplying", None)?;
    let steps = cheapest_order(matrices);
    let [(mode, matrix), rest @ ..] = &steps[..] else {
        return Err(Error::Invalid("a product needs at least one matrix".into()));
    };
    let result = multiply(job, &job.product(&x, *mode, matrix)?, rest)?;
    let summary = job.summary(&result)?;
    if summary.missing > 0 || summary.peak().is_infinite() {
        Input::check(job, &x, Missing::Refused)?;
        job.require_f64()?;
        return Err(Error::Invalid("the product is too large for the precision in use".into()));
    }
    if summary.peak() < f64::from(f32::MIN_POSITIVE).sqrt() {
        job.require_f64()?;
    }
    Ok(result)
}

/// The same product, unchecked.
pub(crate) fn multiply<'a>(
    job: &Job<'_>,
    x: &Tensor<'a>,
    matrices: &[(usize, ArrayView2<'_, f64>)],
) -> Result<Tensor<'a>> {
    cheapest_order(matrices)
        .into_iter()
        .try_fold(x.clone(), |x, (mode, matrix)| job.product(&x, mode, &matrix))
}

/// The products in the order with the fewest operations, unless two share a mode.
fn cheapest_order<'m>(
    matrices: &[(usize, ArrayView2<'m, f64>)],
) -> Vec<(usize, ArrayView2<'m, f64>)> {
    let mut steps = matrices.to_vec();
    if (1..steps.len()).all(|step| steps[..step].iter().all(|earlier| earlier.0 != steps[step].0)) {
        let saving = |matrix: &ArrayView2<'_, f64>| {
            1.0 / matrix.nrows() as f64 - 1.0 / matrix.ncols() as f64
        };
        steps.sort_by(|a, b| saving(&b.1).total_cmp(&saving(&a.1)));
    }
    steps
}

/// The unfolding of `x` along `mode` times its transpose.
pub fn gram(job: &Job<'_>, x: &Tensor<'_>, mode: usize) -> Result<Array2<f64>> {
    let x = job.rereadable(&x.clone().counted(true))?;
    job.monitor.begin_phase("multiplying", None)?;
    let gram = job.gram(&x, mode, None)?;
    let mean_square = gram.diag().sum() / x.len() as f64;
    if (1e-20..f64::INFINITY).contains(&mean_square) {
        return Ok(gram);
    }
    let input = Input::check(job, &x, Missing::Refused)?;
    Ok(job.gram(&input.tensor, mode, None)? * input.scale * input.scale)
}
