//! The passes that every backend runs. Algorithms are written against nothing else.
//!
//! Below, `x` is one fibre of the tensor along `mode`, of length `n`, and sums run over all
//! fibres. A *companion* is a tensor with the same view but for its length along the mode, so that
//! it holds one short vector for each fibre. The caller has checked all shapes, and no tensor is
//! empty.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{Float, Result, Summary, Tensor};

/// The least value of a multiplicative update's result and of its divisors, for data scaled to
/// about 1. Its square is a normal `f32`, so nothing decays into denormals.
pub const FLOOR: f64 = 1.0 / (1u64 << 50) as f64;

/// A device that runs passes for one job.
///
/// A pass takes any tensor, in any place. It sums in blocks, adds the blocks in `f64` or pairwise
/// in a fixed order, and reports each tile to the job's [`Monitor`](crate::Monitor).
pub trait Backend: Send + Sync {
    /// The device, as results name it.
    fn name(&self) -> String;

    /// The type that passes compute in, and that the tensors they return are stored in.
    fn float(&self) -> Float;

    /// The most working memory in use at once, so far.
    fn peak_bytes(&self) -> usize;

    /// The same tensor, made ready for many passes: as much of it as the budget allows stays on
    /// the device for as long as the result, or a clone of it, lives.
    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>>;

    /// A summary for each index of `mode` or, with no mode, one for the whole tensor. Values are
    /// not narrowed first, and sums are in `f64`.
    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>>;

    /// The companion that holds `matrix · x` for each fibre. `matrix` is `r × n`.
    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>>;

    /// The companion that holds one value for each fibre: `matrix[k] · x`, where `k` is the
    /// fibre's index along another axis, `components`. `matrix` has a row for each such index.
    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>>;

    /// `Σ x yᵀ`, where `y` is the fibre of a companion or, with none, `x` itself.
    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>>;

    /// Project, map, accumulate: for each fibre, `p = projection · x` and `q = map(p)`.
    /// `projection` is `r × n`.
    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        projection: ArrayView2<'_, f64>,
        map: Map<'_>,
    ) -> Result<Totals>;

    /// Model, compare, accumulate: for each fibre, sets `m = basis · h` against `x`, where `h` is
    /// the fibre of the companion `weights`. `basis` is `n × r`. An update replaces `weights`,
    /// in place if nothing else shares it.
    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared>;
}

/// What a sweep makes of each projected fibre `p`.
pub enum Map<'a> {
    /// `q = p`.
    Identity,
    /// `q = G'(p)`, entry by entry, with [`Totals::sums`].
    Contrast {
        /// The function `G`.
        contrast: Contrast,
        /// Whether to total `G(p)` too. If not, that row of the sums is zero.
        measure: bool,
    },
    /// `q` is the fibre `h` of `weights` after a step on `½ hᵀ gram h − (p − l1)ᵀ h` over `h ≥ 0`,
    /// with [`Totals::inner`] and [`Totals::weights`].
    Nonnegative {
        /// How to step.
        rule: Rule,
        /// A companion, which the step replaces: in place if nothing else shares it.
        weights: &'a mut Tensor<'static>,
        /// Symmetric, `r × r`, with a positive diagonal.
        gram: ArrayView2<'a, f64>,
        /// One penalty for each component.
        l1: ArrayView1<'a, f64>,
    },
}

/// An even function `G` that measures distance from a Gaussian.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Contrast {
    /// `G(p) = log cosh p`
    #[default]
    LogCosh,
    /// `G(p) = −exp(−p² / 2)`
    Gaussian,
    /// `G(p) = p⁴ / 4`
    Kurtosis,
}

/// A step toward a nonnegative least-squares solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// For all `k` at once: `h[k] = max(FLOOR, h[k] p[k] / max(FLOOR, (gram h)[k] + l1[k]))`.
    Multiplicative,
    /// For each `k` in turn: `h[k] = max(0, h[k] + (p[k] − l1[k] − (gram h)[k]) / gram[k, k])`.
    Coordinate {
        /// How many times to go through the components.
        rounds: usize,
    },
}

/// What a sweep adds up. A total that the map does not ask for is empty.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// `Σ q xᵀ`, `r × n`.
    pub cross: Array2<f64>,
    /// `Σ q qᵀ`, `r × r`.
    pub inner: Array2<f64>,
    /// `3 × r`: for each component, `Σ G(p)`, `Σ G''(p)` and `Σ G''(p) p²`.
    pub sums: Array2<f64>,
    /// The sums of the new weights.
    pub weights: WeightSums,
}

/// For each component of a companion, sums over its fibres.
#[derive(Clone, Debug, Default)]
pub struct WeightSums {
    /// `Σ h`
    pub sum: Array1<f64>,
    /// `Σ h²`
    pub squares: Array1<f64>,
}

/// A β-divergence of a value `x` from its model `m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Loss {
    /// `(x − m)² / 2`, with β = 2.
    #[default]
    #[serde(rename = "frobenius")]
    Frobenius,
    /// `x log(x / m) − x + m`, with β = 1. The first term is zero where `x` is.
    #[serde(rename = "kl")]
    KullbackLeibler,
    /// `x / m − log(x / m) − 1`, with β = 0.
    #[serde(rename = "is")]
    ItakuraSaito,
}

/// What a comparison does. Except under the Frobenius loss, `m` is at least [`FLOOR`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Comparison<'a> {
    /// The divergence.
    pub loss: Loss,
    /// Whether `x` may hold NaN. Such entries then add nothing to any sum.
    pub missing: bool,
    /// Whether to total the loss of the weights as they were given.
    pub measure: bool,
    /// Whether to update the weights, and under what penalty. With `u = x m^(β−2)` and
    /// `v = m^(β−1)`, entry by entry, the step is
    /// `h = max(FLOOR, h · (basisᵀ u / max(FLOOR, basisᵀ v + l1 + l2 h))^γ)`,
    /// where γ is ½ for Itakura-Saito and otherwise 1.
    pub update: Option<Penalty<'a>>,
}

/// `l1 h + l2 h² / 2`, with one coefficient of each kind for each component.
#[derive(Clone, Copy, Debug)]
pub struct Penalty<'a> {
    /// The coefficients of `h`.
    pub l1: ArrayView1<'a, f64>,
    /// The coefficients of `h² / 2`.
    pub l2: ArrayView1<'a, f64>,
}

/// What a comparison adds up. Without an update, the arrays are empty.
#[derive(Clone, Debug, Default)]
pub struct Compared {
    /// The total loss, or zero if it was not measured.
    pub loss: f64,
    /// `Σ h uᵀ`, `r × n`, with `h` and `u` those after the update.
    pub numerator: Array2<f64>,
    /// `Σ h vᵀ`, `r × n`, likewise.
    pub denominator: Array2<f64>,
    /// The sums of the new weights.
    pub weights: WeightSums,
}
