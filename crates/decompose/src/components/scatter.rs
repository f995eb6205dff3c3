//! The sums of products of centred variables, and their spectra.

use ndarray::{Array1, Array2, Axis, s};
use tenfold_core::{Float, Map, Result, Tensor};
use tenfold_linalg::{Matrix, add_product, peak, product, scale_rows, svd};

use super::centred::Centred;
use crate::Job;
use crate::canonical::inverse_or_zero;
use crate::krylov::Eigenpairs;
use crate::unfolding::FIBRE;

/// An `f32` Gram matrix gives a variance to 1e-4 if it is this share of its variables' own.
pub(super) const RESOLVED: f64 = 2e4 * f32::EPSILON as f64;

/// The same share once the matrix has been sharpened.
pub(super) const RESOLVED_WHEN_SHARP: f64 = 1e-9;

/// Variables whose deviations differ by more than this are taken to have different units.
const UNLIKE: f64 = 1e3;

/// `Σ x xᵀ` over centred samples.
pub(super) struct Scatter(pub(super) Array2<f64>);

impl Scatter {
    /// That of `data`, in its unit, from `loaded`, which is its [`Centred::each_scaled`].
    pub(super) fn of(job: &Job<'_>, data: &Centred<'_>, loaded: &Tensor<'_>) -> Result<Self> {
        job.monitor.begin_phase("covariance", None)?;
        Ok(Self(scaled_both_ways(job.gram(loaded, FIBRE, None)?, &data.spreads)))
    }

    /// The same from the values as they lie, which is quicker than centring each. Their means are
    /// taken out afterwards, so `data` must be [`Centred::is_nearly_centred`].
    pub(super) fn uncentred(job: &Job<'_>, data: &Centred<'_>) -> Result<Self> {
        job.monitor.begin_phase("covariance", None)?;
        let mut gram = job.gram(&data.matrix.tensor.scaled(data.scale.recip()), FIBRE, None)?;
        let mean = (&data.mean / data.scale).insert_axis(Axis(0));
        add_product(&mut gram, -(data.samples() as f64), &mean.t(), &mean);
        Ok(Self(gram))
    }

    /// The root of each variable's sum of squares.
    pub(super) fn deviations(&self) -> Array1<f64> {
        self.0.diag().mapv(|squares| squares.max(0.0).sqrt())
    }

    /// Whether some variables dwarf others that are not flat.
    pub(super) fn has_unlike_scales(&self) -> bool {
        let deviations = self.deviations();
        let greatest = peak(&deviations);
        deviations.iter().any(|&deviation| deviation > 0.0 && deviation * UNLIKE < greatest)
    }

    /// The eigenpairs of the correlation matrix, which no choice of units changes.
    pub(super) fn correlations(&self) -> Result<Eigenpairs> {
        Eigenpairs::of(&scaled_both_ways(self.0.clone(), &self.deviations().mapv(inverse_or_zero)))
    }

    /// Rows whose products sum to the part of this matrix that `correlations` span.
    pub(super) fn root(&self, correlations: &Eigenpairs) -> Array2<f64> {
        let mut root = &correlations.vectors * &self.deviations();
        scale_rows(&mut root, &correlations.values.sqrt());
        root
    }

    /// What the sum of squares along each row of `axes` would be if no variables cancelled.
    pub(super) fn uncancelled(&self, axes: &Matrix) -> Array1<f64> {
        axes.pow2().dot(&self.0.diag())
    }

    /// At least `count` principal axes, and the sums of squares along them. Those that are rounding
    /// are zero.
    pub(super) fn axes(&self, count: usize) -> Result<Eigenpairs> {
        let mut pairs = if self.has_unlike_scales() {
            // A root spans half the orders of magnitude, so the small variables keep their digits.
            let (_, roots, vectors) = svd(&self.root(&self.correlations()?))?;
            Eigenpairs { values: roots.pow2(), vectors }
        } else {
            Eigenpairs::leading(&self.0, count)?
        };
        let rounding = self.uncancelled(&pairs.vectors) * (16.0 * f64::EPSILON);
        let rounding = rounding * self.0.nrows() as f64 + pairs.values[0] * 1e-30;
        pairs.values.zip_mut_with(&rounding, |value, &least| *value *= f64::from(*value > least));
        Ok(pairs)
    }

    /// Measures again, in one pass, the directions in which variables cancel beyond what `f32`
    /// resolves. Projecting first makes them cancel before anything is summed. Returns the new
    /// [`Scatter::correlations`].
    pub(super) fn sharpen(
        &mut self,
        job: &Job<'_>,
        data: &Centred<'_>,
        loaded: &Tensor<'_>,
    ) -> Result<Eigenpairs> {
        let (pairs, deviations) = (self.correlations()?, self.deviations());
        let resolved = pairs.values.iter().filter(|&&value| value >= RESOLVED).count();
        let varying = deviations.iter().filter(|&&deviation| deviation > 0.0).count();
        if resolved == varying || job.backend.float() == Float::F64 {
            return Ok(pairs);
        }
        let weak = pairs.vectors.slice(s![resolved.., ..]);
        let standardising = deviations.mapv(inverse_or_zero);
        let gains = &data.spreads * &standardising;
        let measured = job.sweep(loaded, FIBRE, &(&weak * &gains), Map::Identity)?.cross * &gains;

        // Replace those rows and columns of the correlation matrix, as seen in its own eigenbasis.
        let mut correlation = scaled_both_ways(self.0.clone(), &standardising);
        let mut change = measured - product(&weak, &correlation);
        let within = product(&change, &weak.t());
        add_product(&mut change, -0.5, &within, &weak);
        add_product(&mut correlation, 1.0, &weak.t(), &change);
        add_product(&mut correlation, 1.0, &change.t(), &weak);
        self.0 = scaled_both_ways(correlation, &deviations);
        self.correlations()
    }
}

fn scaled_both_ways(matrix: Array2<f64>, gains: &Array1<f64>) -> Array2<f64> {
    matrix * gains * gains.view().insert_axis(Axis(1))
}
