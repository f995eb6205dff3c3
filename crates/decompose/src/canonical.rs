//! The one rule for the sign and order of components, which makes results comparable.

use ndarray::{Array1, ArrayRef1, ArrayView1};
use tenfold_linalg::{Matrix, peak};

/// The sign that makes the largest entry of `component` positive.
pub(crate) fn sign(component: ArrayView1<'_, f64>) -> f64 {
    // Entries that tie but for rounding must not let the device decide, so the first of them does.
    let peak = peak(&component);
    component
        .iter()
        .find(|value| value.abs() >= peak * (1.0 - 1e-4))
        .map_or(1.0, |value| value.signum())
}

/// [`sign`] of each row.
pub(crate) fn signs(components: &Matrix) -> Array1<f64> {
    components.rows().into_iter().map(sign).collect()
}

/// The indices of `scores`, greatest first.
pub(crate) fn ranked(scores: &ArrayRef1<f64>) -> Vec<usize> {
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// `1 / value`, or zero for zero: the gain that normalises a component unless it is empty.
pub(crate) fn inverse_or_zero(value: f64) -> f64 {
    if value > 0.0 { value.recip() } else { 0.0 }
}
