//! Sparse PCA: uncorrelated scores and thresholded loadings, each fitted to the other in turn.

use ndarray::{Array1, Array2, Axis, s};
use tenfold_core::{Result, ensure};
use tenfold_linalg::{
    Matrix, add_product, peak, product, row_gram, row_norms, scale_rows, solve_gram,
};

use super::PcaSettings;
use super::centred::Centred;
use super::pca::Found;
use super::principal::Principal;
use super::rotation::{nearest_orthonormal, unit_rows, varimax};
use super::settling::Settling;
use crate::canonical::inverse_or_zero;
use crate::unfolding::FIBRE;
use crate::{Fit, Job};

/// Where the covariance is not formed, this many axes beyond the components stand for it.
pub(super) const SPARE_AXES: usize = 10;

pub(super) fn check_sparsity(sparsity: f64) -> Result<()> {
    ensure!((0.0..1.0).contains(&sparsity), "sparsity must be from 0 up to 1, not {sparsity}");
    Ok(())
}

/// Zeroes the entries of each row that are below `share` of its largest, and returns those limits.
pub(super) fn threshold(rows: &mut Matrix, share: f64) -> Array1<f64> {
    let limits = rows.map_axis(Axis(1), |row| share * peak(&row));
    for (mut row, &limit) in rows.rows_mut().into_iter().zip(&limits) {
        row.mapv_inplace(|value| if value.abs() < limit { 0.0 } else { value });
    }
    limits
}

pub(super) fn fit(
    job: &Job<'_>,
    data: &Centred<'_>,
    principal: Principal,
    settings: &PcaSettings,
) -> Result<(Found, Fit)> {
    let Principal { pairs, count, total, fit, .. } = principal;
    let axes = pairs.first(count).vectors;
    // These few rows have the same covariance as the samples.
    let mut root = pairs.vectors;
    scale_rows(&mut root, &pairs.values.sqrt());
    let leading = root.slice(s![..count, ..]);
    let mut loadings = product(&varimax(&leading)?, &leading);

    let mut settling = Settling::begin(job, "sparse PCA", settings.max_iter, settings.tol)?;
    while settling.goes_on() {
        let mut shrunk = loadings.clone();
        let limits = threshold(&mut shrunk, settings.sparsity).insert_axis(Axis(1));
        shrunk.zip_mut_with(&limits, |value, limit| {
            *value -= limit.min(value.abs()).copysign(*value)
        });
        let next = product(&nearest_orthonormal(&product(&shrunk, &root.t()))?, &root);

        let change = peak(&(&next - &loadings)) * inverse_or_zero(peak(&next));
        loadings = next;
        settling.watch(change);
        settling.end_iteration()?;
    }
    // Shrinking chose the loadings to keep. They keep their full size.
    threshold(&mut loadings, settings.sparsity);
    for (k, _) in row_norms(&loadings).iter().enumerate().filter(|(_, norm)| **norm == 0.0) {
        loadings.row_mut(k).assign(&axes.row(k));
    }
    let components = unit_rows(loadings);

    let scores = if root.nrows() == data.variables() {
        row_gram(&product(&components, &root.t()))
    } else {
        job.gram(&job.product(&data.evenly_scaled()?, FIBRE, &components)?, FIBRE, None)?
    };
    let residual = total - solve_gram(&row_gram(&components), &scores)?.diag().sum();
    let (order, explained) = adjusted(scores.clone());
    let found = Found {
        components: components.select(Axis(0), &order),
        scores: scores.diag().select(Axis(0), &order),
        explained,
        total,
        residual,
    };
    let own = settling.finish();
    Ok((found, Fit { converged: fit.converged && own.converged, ..own }))
}

/// Correlated scores in the order of what each adds to those before it, and those sums of squares
/// (Zou, Hastie and Tibshirani, 2006). They come from a pivoted Cholesky factorisation.
fn adjusted(mut scatter: Array2<f64>) -> (Vec<usize>, Array1<f64>) {
    let (mut order, mut added) = (Vec::new(), Vec::new());
    let mut waiting = Vec::from_iter(0..scatter.nrows());
    while !waiting.is_empty() {
        waiting.sort_by(|&a, &b| scatter[[a, a]].total_cmp(&scatter[[b, b]]));
        let Some(next) = waiting.pop() else { break };
        let (pivot, row) = (scatter[[next, next]], scatter.select(Axis(0), &[next]));
        if pivot > 1e-12 * added.first().unwrap_or(&0.0) {
            add_product(&mut scatter, -pivot.recip(), &row.t(), &row);
        }
        order.push(next);
        added.push(pivot.max(0.0));
    }
    (order, added.into())
}
