//! Holes filled from a model.

use tenfold_core::{Float, Real, Result, Tensor};

use crate::Job;

/// `x` with the values of `model`, which is stored in the same order, in its holes. Also the sum
/// of the squares of their difference elsewhere. The result takes over the model's memory.
pub(crate) fn impute(
    job: &Job<'_>,
    x: &Tensor<'_>,
    model: Tensor<'static>,
) -> Result<(Tensor<'static>, f64)> {
    match model.element().float() {
        Float::F32 => impute_as::<f32>(job, x, model),
        Float::F64 => impute_as::<f64>(job, x, model),
    }
}

fn impute_as<T: Real>(
    job: &Job<'_>,
    x: &Tensor<'_>,
    mut model: Tensor<'static>,
) -> Result<(Tensor<'static>, f64)> {
    const PIECE: usize = 4096;
    const LANES: usize = 8;
    if model.values_mut::<T>().is_none() {
        model = model.spooled(job.budget, job.monitor)?;
    }
    let values = model.values_mut::<T>().expect("a fresh copy has one owner");
    job.begin(x, None)?;
    let (mut data, mut residual) = (vec![T::zero(); PIECE], 0.0);
    for (piece, values) in values.chunks_mut(PIECE).enumerate() {
        let gaps = &mut data[..values.len()];
        x.read(piece * PIECE, gaps)?;
        for (value, gap) in values.iter_mut().zip(gaps.iter_mut()) {
            let kept = if gap.is_nan() { *value } else { *gap };
            (*gap, *value) = (kept - *value, kept);
        }
        let mut lanes = [0.0; LANES];
        for gaps in gaps.chunks(LANES) {
            lanes.iter_mut().zip(gaps).for_each(|(sum, gap)| *sum += gap.widen().powi(2));
        }
        residual += lanes.iter().sum::<f64>();
        job.monitor.advance(values.len())?;
    }
    Ok((job.load(&model)?, residual))
}
