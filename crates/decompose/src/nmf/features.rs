//! The weights that fit new data best, with one factor of a model held.

use ndarray::{Array1, Array2, s};
use tenfold_core::{Comparison, FLOOR, Loss, Penalty, Result, Tensor};
use tenfold_linalg::{Matrix, normalize_rows, scale_rows};

use super::masked::{Slab, stored_companion, undetermined};
use super::{Nmf, check_values};
use crate::Job;
use crate::canonical::inverse_or_zero;
use crate::input::{Input, Missing};
use crate::new_data::features_of;
use crate::stopping::Stopping;
use crate::unfolding::{FIBRE, Unfolding};

/// The most multiplicative updates, and the share of the loss by which the last must lower it.
const MOST_UPDATES: usize = 1000;
const TOL: f64 = 1e-6;

/// A row of features for each new row of the unfolding, as in `w`. Where the samples lie along an
/// axis of its columns, a row for each column instead, as in the transpose of `h`.
pub(super) fn of(
    model: &Nmf,
    job: &Job<'_>,
    x: &Tensor<'_>,
    mode: Option<usize>,
) -> Result<Tensor<'static>> {
    let (axes, held) = model.folding.held((&model.w, &model.h), x, mode)?;
    let mut held = held.to_owned();
    let input = Input::check(job, x, Missing::Allowed)?;
    check_values(&input, model.loss)?;
    let matrix = Unfolding::new(&input.tensor, &axes)?;
    // The held factor may carry any scale, which f32 passes must not see.
    let gains = normalize_rows(&mut held).mapv(inverse_or_zero);
    let held = matrix.to_stored(&held);
    let weights = match model.loss {
        Loss::Frobenius => least_squares(job, &input, &matrix, &held)?,
        loss => by_updates(job, &input, &job.load(&matrix.tensor)?, &held, loss)?,
    };
    let mut weights = matrix.rows_of(&weights)?;
    scale_rows(&mut weights, &gains);
    let [_, empty] = undetermined(job, &input, &matrix)?;
    Ok(features_of(weights.reversed_axes(), &input, 0, &empty))
}

fn least_squares(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
    held: &Matrix,
) -> Result<Tensor<'static>> {
    let mut weights = Array2::zeros((held.nrows(), x.fibres()));
    for slab in Slab::all(job, &x.tensor, held.nrows(), input.summary.missing > 0)? {
        let solution = slab.sums(job, held)?.equations(job).solution(true);
        weights.slice_mut(s![.., slab.fibres]).assign(&solution);
    }
    stored_companion(&x.tensor, weights)
}

fn by_updates(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Tensor<'_>,
    held: &Matrix,
    loss: Loss,
) -> Result<Tensor<'static>> {
    let level =
        input.summary.sum / input.observed() as f64 * held.ncols() as f64 / held.sum().max(FLOOR);
    let mut weights = stored_companion(
        x,
        Array2::from_elem((held.nrows(), x.view(FIBRE).fibres()), level.max(FLOOR)),
    )?;
    let none = Array1::zeros(held.nrows());
    let update = Some(Penalty { l1: none.view(), l2: none.view() });
    let comparison = Comparison { loss, missing: input.summary.missing > 0, measure: true, update };
    let mut stopping = Stopping::begin(job, "projecting", MOST_UPDATES, TOL)?;
    while stopping.goes_on() {
        let total = job.compare(x, FIBRE, held, &mut weights, comparison)?.loss;
        stopping.watch(total, total);
        stopping.end_iteration(None)?;
    }
    Ok(weights)
}
