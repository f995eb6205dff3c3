//! CP, MTTKRP and help with the rank.

use ndarray::{Array2, ArrayView2};
use tenfold_core::{Result, Tensor};
use tenfold_decompose::{Cp, CpSettings, RankSettings, RankTable};

use crate::engine::{self, Demand};
use crate::{Fitted, Options, fit, prepare};

/// The CP (PARAFAC) decomposition: `x ≈ Σ weights[k] · factors[0][:, k] ∘ factors[1][:, k] ∘ …`.
/// NaN is a missing value.
///
/// ```
/// use tenfold::ndarray::Array3;
/// use tenfold::{CpSettings, Options};
///
/// let mut x = Array3::from_shape_fn((9, 8, 7), |(i, j, k)| (1 + i * j * k) as f32);
/// x[[2, 3, 4]] = f32::NAN;
/// let model = tenfold::cp(&x, &CpSettings::new(2), &Options::default())?;
///
/// assert_eq!(model.report.fit.missing, 1);
/// let hole = model.block(&[2..3, 3..4, 4..5], &Options::default())?.to_array::<f32>()?;
/// assert!((hole.sum() - 25.0).abs() < 0.01);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn cp<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &CpSettings,
    options: &Options,
) -> Result<Fitted<Cp>> {
    fit(x, settings, options)
}

/// The fit, core consistency, agreement between starts and held-out error of CP at each rank, and
/// the rank that they speak for.
///
/// ```
/// use tenfold::ndarray::Array3;
/// use tenfold::{Options, RankSettings};
///
/// let x = Array3::from_shape_fn((9, 8, 7), |(i, j, k)| (20 + i * j * k) as f32);
/// let ranks = tenfold::rank(&x, &RankSettings::new(3), &Options::default())?;
/// assert_eq!((ranks.recommended, ranks.table.len()), (2, 3));
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn rank<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &RankSettings,
    options: &Options,
) -> Result<Fitted<RankTable>> {
    fit(x, settings, options)
}

/// The unfolding of `x` along `mode` times the Khatri-Rao product of the other modes' factors,
/// which is never formed. The factor of `mode` itself is not read.
///
/// ```
/// use tenfold::Options;
/// use tenfold::ndarray::{Array2, Array3};
///
/// let x = Array3::<f32>::ones((2, 3, 4));
/// let factors = [2, 3, 4].map(|len| Array2::ones((len, 5)));
/// let y = tenfold::mttkrp(&x, &factors.each_ref().map(|f| f.view()), 1, &Options::default())?;
/// assert_eq!(y, Array2::from_elem((3, 5), 8.0));
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn mttkrp<'a>(
    x: impl Into<Tensor<'a>>,
    factors: &[ArrayView2<'_, f64>],
    mode: usize,
    options: &Options,
) -> Result<Array2<f64>> {
    let x = prepare(x, options)?;
    let rank = factors.iter().map(|factor| factor.ncols()).max().unwrap_or(0);
    let task = |job: &crate::Job<'_>| tenfold_decompose::matricized_product(job, &x, factors, mode);
    Ok(engine::run(options, &x, Demand::keeping(&x, rank as f64), task)?.0)
}
