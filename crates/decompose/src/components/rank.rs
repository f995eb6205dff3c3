//! The numerical rank of samples: the directions that hold more than the rounding of their values.

use ndarray::{Array1, Array3, ArrayView1, Axis};
use tenfold_core::{ElementType, Result, Tensor};

use super::centred::Centred;
use super::scatter::Scatter;
use crate::canonical::inverse_or_zero;
use crate::krylov::Eigenpairs;

/// An eigenvalue of the correlation matrix that may be `f32` rounding, wherever the data has been.
pub(super) const NEGLIGIBLE: f64 = 1e-11;

/// One above this is never put down to rounding, however coarse the values are.
pub(super) const SUBSTANTIAL: f64 = 1e-2;

/// How many times the variance of rounding a real direction has.
const MARGIN: f64 = 2.0;

/// How many directions the samples span.
#[derive(Clone, Copy)]
pub(super) struct Rank {
    /// Those above the rounding that is known of.
    pub(super) possible: usize,
    /// The same, less those beyond a gap that only rounding explains.
    pub(super) likely: usize,
}

impl Rank {
    /// That of `data`, which is a scan of `x`.
    pub(super) fn of(
        x: &Tensor<'_>,
        data: &Centred<'_>,
        scatter: &Scatter,
        correlations: &Eigenpairs,
    ) -> Result<Self> {
        let Eigenpairs { values, vectors } = correlations;
        if values.iter().all(|&value| value >= SUBSTANTIAL) {
            return Ok(Self { possible: values.len(), likely: values.len() });
        }
        let deviations = scatter.deviations() * (data.scale / (data.samples() as f64).sqrt());
        let standardising = deviations.mapv(inverse_or_zero);
        let rounding = rounding_variances(x, data, &deviations, values[values.len() - 1])?
            * standardising.pow2();
        let floors = vectors.pow2().dot(&rounding) * MARGIN;
        let is_real = |k: &usize| values[*k] > floors[*k].clamp(NEGLIGIBLE, SUBSTANTIAL);
        let possible = (0..values.len()).rfind(is_real).map_or(0, |last| last + 1);

        // Filters and rescaling hide the steps of a file, but not the gap that they leave.
        let is_gap = |&k: &usize| {
            let fall = values[k - 1] / values[k];
            let is_average =
                || k + 1 == possible && is_even((&vectors.row(k) * &standardising).view());
            values[k] < SUBSTANTIAL && (fall > 1e6 || fall > 3.0 && is_average())
        };
        let likely = (possible - possible / 4..possible).find(is_gap).unwrap_or(possible);
        Ok(Self { possible, likely })
    }
}

/// Whether `weights` take the average of the variables that are not flat.
fn is_even(weights: ArrayView1<'_, f64>) -> bool {
    let varying = weights.iter().filter(|&&weight| weight != 0.0).count() as f64;
    weights.sum().powi(2) > 0.999 * varying * weights.dot(&weights)
}

/// For each variable, the variance that storing its values has added. A step is not looked for where
/// it would add next to nothing to `weakest`, the least eigenvalue of the correlations.
fn rounding_variances(
    x: &Tensor<'_>,
    data: &Centred<'_>,
    deviations: &Array1<f64>,
    weakest: f64,
) -> Result<Array1<f64>> {
    const SAMPLES: usize = 1024;
    const FEW_SAMPLES: usize = 64;
    let epsilon = match x.element() {
        ElementType::BF16 => 2f64.powi(-7),
        ElementType::F16 => 2f64.powi(-10),
        ElementType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    };
    let tensor = &data.matrix.tensor;
    let view = tensor.view(1);
    let after = view.after.min(SAMPLES);
    let before = view.before.min(SAMPLES / after);
    let middle = |len: usize, kept: usize| (len - kept) / 2..(len - kept) / 2 + kept;
    let block = [middle(view.before, before), 0..view.len, middle(view.after, after)];
    let sample: Array3<f64> =
        tensor.slice(&block)?.to_array()?.into_dimensionality().expect("three axes");

    // The file's step is that of its coarsest variable, so it yields to one that is seen.
    let quantum = x.metadata().and_then(|metadata| metadata.quantum).unwrap_or(0.0);
    let variables = sample.axis_iter(Axis(1)).zip(&data.mean).zip(deviations);
    let variances = variables.map(|((values, mean), &deviation)| {
        let stated = if quantum < 0.1 * deviation { quantum } else { 0.0 };
        let harmless = 0.1 * deviation * (12.0 * weakest / MARGIN).sqrt();
        let gaps = |count: usize| gaps_between(values.iter().take(count).copied().collect());
        let is_fine = stated < harmless && gaps(FEW_SAMPLES).iter().any(|&gap| gap < harmless);
        let step = if is_fine { 0.0 } else { step_of(&gaps(SAMPLES)).unwrap_or(stated) };
        step * step / 12.0 + (epsilon * mean.hypot(deviation)).powi(2) / 2.0
    });
    Ok(variances.collect())
}

/// The distances between neighbours among the distinct `values`.
fn gaps_between(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect()
}

/// The step of the grid that values with these `gaps` lie on, if there is evidence of one.
fn step_of(gaps: &[f64]) -> Option<f64> {
    let step = gaps.iter().copied().min_by(f64::total_cmp)?;
    // The least gap is itself rounded, so only its small multiples can be told from chance.
    let multiples =
        Vec::from_iter(gaps.iter().map(|gap| gap / step).filter(|&multiple| multiple < 12.5));
    let whole = multiples.iter().all(|multiple| (multiple - multiple.round()).abs() < 0.1);
    (whole && multiples.len() >= 12).then_some(step)
}
