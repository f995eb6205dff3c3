//! Coclustering, and feature selection by class.

use tenfold_core::{Result, Tensor};
use tenfold_decompose::{CoclusterSettings, Coclustering, FeatureSelection, FeatureSettings};

use crate::{Fitted, Options, fit};

/// The blocks of a matrix or tensor whose values follow a pattern: constant, constant along a
/// mode, additive, multiplicative or linear. NaN is a missing value, and noise gives no block.
///
/// ```
/// use tenfold::ndarray::{Array2, s};
/// use tenfold::{CoclusterKind, CoclusterSettings, Options};
///
/// let mut x = Array2::from_shape_fn((80, 40), |(i, j)| (((i * 40 + j) as f64).powi(2)).sin());
/// x.slice_mut(s![10..20, 5..10]).fill(4.0);
///
/// let model = tenfold::cocluster(&x, &CoclusterSettings::default(), &Options::default())?;
/// assert_eq!(model.coclusters[0].indices[1], [5, 6, 7, 8, 9]);
/// assert_eq!(model.coclusters[0].kind, CoclusterKind::Constant);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn cocluster<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &CoclusterSettings,
    options: &Options,
) -> Result<Fitted<Coclustering>> {
    fit(x, settings, options)
}

/// The features that cocluster with a class: those on which its samples agree with each other
/// and stand apart from the rest.
///
/// ```
/// use tenfold::ndarray::array;
/// use tenfold::{FeatureSettings, Options};
///
/// let x = array![[1.0, 5.0, 2.0], [3.0, 5.1, 1.0], [3.0, 0.1, 2.0], [1.0, 0.0, 1.0]];
/// let settings = FeatureSettings { keep: 0.3, ..FeatureSettings::new(["a", "a", "b", "b"]) };
/// assert_eq!(tenfold::select_features(&x, &settings, &Options::default())?.indices, [1]);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn select_features<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &FeatureSettings,
    options: &Options,
) -> Result<Fitted<FeatureSelection>> {
    fit(x, settings, options)
}
