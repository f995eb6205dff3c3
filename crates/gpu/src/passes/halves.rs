//! Products and Gram matrices whose small operands do not fit, done on each half of the mode.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use tenfold_core::{Access, Error, Result, Runs, Tensor};

use super::linear;
use crate::fill::stretches;
use crate::job::Job;

/// A shorter mode is not what keeps a pass from fitting.
const LEAST_HALVED: usize = 128;

pub(crate) fn product(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    matrix: ArrayView2<'_, f64>,
) -> Result<Tensor<'static>> {
    unless_refused(linear::product(job, x, mode, matrix), matrix.ncols(), || {
        let on_host = |half: &Tensor<'_>, columns| {
            product(job, half, mode, columns)?.spooled(&job.host_budget, &job.monitor)
        };
        let [first, second] = halves(job, x, mode)?;
        let (left, right) = matrix.split_at(Axis(1), first.shape()[mode]);
        let (mut sum, mut rest) = (on_host(&first, left)?, on_host(&second, right)?);
        let [sums, terms] =
            [&mut sum, &mut rest].map(|copy| copy.values_mut::<f32>().expect("nothing shares it"));
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
        Ok(sum)
    })
}

pub(crate) fn gram(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    y: Option<&Tensor<'_>>,
) -> Result<Array2<f64>> {
    let (rows, columns) = (x.shape()[mode], y.unwrap_or(x).shape()[mode]);
    unless_refused(linear::gram(job, x, mode, y), rows.max(columns), || {
        if let Some(y) = y.filter(|_| columns > rows) {
            return Ok(gram(job, y, mode, Some(x))?.t().as_standard_layout().into_owned());
        }
        let [first, second] = halves(job, x, mode)?;
        let (upper, lower) = (gram(job, &first, mode, y)?, gram(job, &second, mode, y)?);
        if y.is_some() {
            return Ok(concatenate![Axis(0), upper, lower]);
        }
        let between = gram(job, &second, mode, Some(&first))?;
        let (top, bottom) =
            (concatenate![Axis(1), upper, between.t()], concatenate![Axis(1), between, lower]);
        Ok(concatenate![Axis(0), top, bottom].as_standard_layout().into_owned())
    })
}

/// The result of the `whole` pass or, if the planner refused that, of `in_halves`. If those are
/// refused too, the message is the one about the mode that the user knows.
fn unless_refused<T>(
    whole: Result<T>,
    len: usize,
    in_halves: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match whole {
        Err(refusal @ Error::Memory(_)) if len >= LEAST_HALVED => {
            in_halves().map_err(|fault| if let Error::Memory(_) = fault { refusal } else { fault })
        }
        whole => whole,
    }
}

/// The two halves of `x` along `mode`, which stream from the host.
fn halves<'a>(job: &Job, x: &Tensor<'a>, mode: usize) -> Result<[Tensor<'a>; 2]> {
    let x = match x.source().access() {
        Access::Sequential => x.spooled(&job.host_budget, &job.monitor)?,
        _ => x.clone(),
    };
    let view = x.view(mode);
    let half = |rows: Range<usize>| -> Result<Tensor<'a>> {
        let (x, layout) = (x.clone(), x.layout().with_len(mode, rows.len())?);
        let [start, len, stride] = [rows.start, rows.len(), view.len].map(|n| n * view.after);
        let runs = Runs { start, len, stride, count: view.before };
        Ok(Tensor::computed(layout, Access::Random, move |first, mut out: &mut [f32]| {
            stretches(runs, first..first + out.len(), usize::MAX).try_for_each(|(start, len)| {
                x.read(start, out.split_off_mut(..len).expect("the stretches fill `out`"))
            })
        }))
    };
    Ok([half(0..view.len / 2)?, half(view.len / 2..view.len)?])
}
