//! What every model needs to turn new data into features.

use ndarray::{Array, Axis, RemoveAxis};
use tenfold_core::{Result, Tensor, ensure, shape_text};

use crate::input::Input;

/// The axis of `new` data that counts its samples: the one `given`, or else the one whose length
/// differs from the `fitted` shape, if any does. All others must match.
pub(crate) fn sample_axis(
    fitted: &[usize],
    new: &Tensor<'_>,
    given: Option<usize>,
) -> Result<Option<usize>> {
    given.map_or(Ok(()), |mode| new.check_mode(mode))?;
    let mut differing = (0..new.ndim()).filter(|&axis| fitted.get(axis) != new.shape().get(axis));
    let mode = given.or_else(|| differing.next());
    ensure!(
        fitted.len() == new.ndim() && differing.all(|axis| Some(axis) == mode),
        "the model is of a {} tensor, so new data may differ only along the axis of its samples, \
         but it is {}",
        shape_text(fitted),
        shape_text(new.shape())
    );
    Ok(mode)
}

/// Features in the units of `input`, with NaN for each sample along `axis` that has no observed
/// value.
pub(crate) fn features_of<D: RemoveAxis + 'static>(
    mut features: Array<f64, D>,
    input: &Input<'_>,
    axis: usize,
    empty: &[usize],
) -> Tensor<'static> {
    features *= input.scale;
    empty.iter().for_each(|&index| features.index_axis_mut(Axis(axis), index).fill(f64::NAN));
    features.into()
}
