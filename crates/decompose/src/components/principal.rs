//! The principal axes of centred samples, by whichever way their shape makes cheapest.

use ndarray::{Array2, Axis, concatenate, s};
use tenfold_core::{Result, Tensor, ensure};
use tenfold_linalg::{Matrix, orthonormal_rows};

use super::Components;
use super::centred::Centred;
use super::rank::{NEGLIGIBLE, Rank};
use super::scatter::{RESOLVED, RESOLVED_WHEN_SHARP, Scatter};
use crate::krylov::Eigenpairs;
use crate::subspace::{Accuracy, leading, require_resolved};
use crate::svd::Triplets;
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Fit, Job};

/// The longest side of a matrix whose whole spectrum is found. That takes about a minute.
pub(super) const LONGEST_SIDE: usize = 8192;

/// Principal axes, with the sums of squares along them in the unit of a [`Centred`].
pub(super) struct Principal {
    /// At least `count` of them.
    pub(super) pairs: Eigenpairs,
    /// The number that was asked for, or chosen.
    pub(super) count: usize,
    /// The sum of squares of the samples, and the part of it that `count` axes leave.
    pub(super) total: f64,
    pub(super) residual: f64,
    pub(super) fit: Fit,
}

/// Whether the covariance matrix is the cheapest way to `count` axes.
pub(super) fn suits_covariance(data: &Centred<'_>, count: usize) -> bool {
    data.variables() <= data.samples() && data.variables() <= 12 * (count + 10)
}

impl Principal {
    /// The axes of `data`, which is a scan of `x`, and `spare` more where the shape has them.
    pub(super) fn of(
        job: &Job<'_>,
        (x, data): (&Tensor<'_>, &Centred<'_>),
        components: Components,
        spare: usize,
        accuracy: Accuracy,
    ) -> Result<Self> {
        let short = data.variables().min(data.samples());
        let fixed = components.fixed(data.variables(), data.samples())?;
        ensure!(
            fixed.unwrap_or(short) <= LONGEST_SIDE,
            "a spectrum of {} values is too long to find whole: ask for at most {LONGEST_SIDE} \
             components",
            fixed.unwrap_or(short)
        );
        if suits_covariance(data, fixed.unwrap_or(short)) {
            return Self::by_covariance(job, (x, data), components, fixed, spare);
        }
        Self::by_short_side(job, data, components, fixed, spare, accuracy)
    }

    /// The first `count` of all the axes that there are.
    pub(super) fn of_whole(pairs: Eigenpairs, count: usize) -> Self {
        let (total, residual) = (pairs.values.sum(), pairs.values.slice(s![count..]).sum());
        let fit = Fit { iterations: 1, converged: true, ..Fit::default() };
        Self { pairs, count, total, residual, fit }
    }

    fn by_covariance(
        job: &Job<'_>,
        (x, data): (&Tensor<'_>, &Centred<'_>),
        components: Components,
        fixed: Option<usize>,
        spare: usize,
    ) -> Result<Self> {
        let resolves = |scatter: &Scatter, found: &Self, share: f64| {
            let least = scatter.uncancelled(&found.pairs.vectors) * share;
            (0..found.count).all(|k| found.pairs.values[k] >= least[k])
        };
        // The answer from this matrix alone, if that resolves it and what it leaves out.
        let at_once = |scatter: &Scatter, share: f64| -> Result<Option<Self>> {
            let Some(count) = fixed else { return Ok(None) };
            let mut found = Self::of_whole(scatter.axes(count + spare)?, count);
            let uncancelled = scatter.uncancelled(&found.pairs.vectors);
            let mut left_out = uncancelled.slice(s![count..]).sum();
            if uncancelled.len() < data.variables() {
                // Over all the axes, both kinds of sum make up the trace.
                let trace = scatter.0.diag().sum();
                left_out += trace - uncancelled.sum();
                (found.total, found.residual) = (trace, found.residual + (trace - found.total));
            }
            let is_good =
                resolves(scatter, &found, share) && found.residual >= share / 10.0 * left_out;
            Ok(is_good.then_some(found))
        };
        // The leading few are nearly always resolved, so the quick way is seldom wasted on them.
        if fixed.is_some_and(|count| 2 * count <= data.variables())
            && data.is_nearly_centred()
            && let Some(found) = at_once(&Scatter::uncentred(job, data)?, 4.0 * RESOLVED)?
        {
            return Ok(found);
        }
        let loaded = job.load(&data.each_scaled()?)?;
        let mut scatter = Scatter::of(job, data, &loaded)?;
        if let Some(found) = at_once(&scatter, RESOLVED)? {
            return Ok(found);
        }
        let correlations = scatter.sharpen(job, data, &loaded)?;
        let pairs = scatter.axes(data.variables())?;
        let count = match fixed {
            Some(count) => count,
            None => {
                let rank = Rank::of(x, data, &scatter, &correlations)?.likely;
                let flat = scatter.deviations().iter().filter(|&&size| size == 0.0).count();
                let spectrum = pairs.values.slice(s![..(data.variables() - flat).max(1)]);
                components.choose(&spectrum.to_vec(), rank, data.samples())
            }
        };
        let found = Self::of_whole(pairs, count);
        if !resolves(&scatter, &found, RESOLVED_WHEN_SHARP) {
            job.require_f64()?;
        }
        Ok(found)
    }

    /// By power iteration, or by the Gram matrix of the samples where they are the fewer.
    fn by_short_side(
        job: &Job<'_>,
        data: &Centred<'_>,
        components: Components,
        fixed: Option<usize>,
        spare: usize,
        accuracy: Accuracy,
    ) -> Result<Self> {
        let (total, wide) = (data.squares(job)?, data.variables() > data.samples());
        job.monitor.begin_phase("power iteration", Some(accuracy.max_iter))?;
        let axes: &[usize] = if wide { &[0, 2] } else { &[FIBRE] };
        let matrix = Unfolding::new(&data.evenly_scaled()?, axes)?.loaded(job)?;
        // Centring takes one dimension from the samples.
        let most = data.variables().min(data.samples() - 1);
        let sought = fixed.map_or(most, |count| most.min(count + spare));
        let (mut pairs, fit) = leading(job, &matrix, sought, accuracy, None)?;
        let spectrum = pairs.values.to_vec();
        require_resolved(job, &spectrum[..fixed.unwrap_or(most).min(most)])?;
        let count = fixed.unwrap_or_else(|| {
            // White noise looks the same from both sides, so the variables serve as its samples.
            let rank = spectrum.partition_point(|&value| value > NEGLIGIBLE * spectrum[0]);
            components.choose(&spectrum, rank, data.variables())
        });

        let kept = most.min(count + spare).max(1);
        let left = |pairs: &Eigenpairs| total - pairs.values.iter().take(count).sum::<f64>();
        let cancels = count < most && left(&pairs) < RESOLVED * total;
        let mut residual = None;
        if wide || cancels || spectrum[kept - 1] < RESOLVED * spectrum[0] {
            job.monitor.begin_phase("projecting", None)?;
            let basis = pairs.first(kept).vectors;
            let stored = matrix.to_stored(&basis);
            let projected = job.product(&matrix.tensor, FIBRE, &stored)?;
            if cancels && kept == count {
                residual = Some(job.residual(&matrix.tensor, FIBRE, &stored, &projected)?);
            }
            let Triplets { short, values, long } = Triplets::new(job, &matrix, &basis, &projected)?;
            pairs = Eigenpairs { values: values.pow2(), vectors: if wide { long } else { short } };
        }
        let residual = if count < most { residual.unwrap_or(left(&pairs)).max(0.0) } else { 0.0 };
        if count > pairs.values.len() {
            pairs.vectors = with_another_row(job, &pairs.vectors);
            pairs.values = concatenate![Axis(0), pairs.values, ndarray::aview1(&[0.0])];
        }
        Ok(Self { pairs, count, total, residual, fit })
    }
}

/// Orthonormal `rows`, and one more at right angles to them.
fn with_another_row(job: &Job<'_>, rows: &Matrix) -> Array2<f64> {
    orthonormal_rows(&concatenate![Axis(0), rows.view(), job.gaussian(1, (1, rows.ncols()))])
}
