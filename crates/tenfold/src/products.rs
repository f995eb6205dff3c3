//! Mode products and Gram matrices.

use ndarray::{Array2, ArrayView2};
use tenfold_core::{Result, Tensor};

use crate::engine::{self, Demand};
use crate::{Options, prepare};

/// `x ×ₙ matrix`: each fibre of `x` along `mode`, multiplied by `matrix`.
///
/// ```
/// use tenfold::Options;
/// use tenfold::ndarray::{Array3, array};
///
/// let x = Array3::<f32>::ones((2, 3, 4));
/// let y = tenfold::mode_product(&x, array![[1.0, 2.0, 3.0]].view(), 1, &Options::default())?;
/// assert_eq!(y.to_array::<f32>()?, Array3::from_elem((2, 1, 4), 6.0).into_dyn());
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn mode_product<'a>(
    x: impl Into<Tensor<'a>>,
    matrix: ArrayView2<'_, f64>,
    mode: usize,
    options: &Options,
) -> Result<Tensor<'static>> {
    multi_mode_product(x, &[(mode, matrix)], options)
}

/// `x` multiplied along each mode by the matrix paired with it, in the cheapest order.
pub fn multi_mode_product<'a>(
    x: impl Into<Tensor<'a>>,
    matrices: &[(usize, ArrayView2<'_, f64>)],
    options: &Options,
) -> Result<Tensor<'static>> {
    let x = prepare(x, options)?;
    let rows = matrices.iter().map(|(_, matrix)| matrix.nrows()).min().unwrap_or(0);
    engine::run_for_tensor(options, &x, Demand::keeping(&x, rows as f64), |job| {
        tenfold_decompose::multi_mode_product(job, &x, matrices)
    })
}

/// `x₍ₙ₎ x₍ₙ₎ᵀ`: the unfolding along `mode` times its transpose.
///
/// ```
/// use tenfold::Options;
/// use tenfold::ndarray::array;
///
/// let gram = tenfold::gram(&array![[1u8, 2], [3, 4]], 0, &Options::default())?;
/// assert_eq!(gram, array![[5.0, 11.0], [11.0, 25.0]]);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn gram<'a>(x: impl Into<Tensor<'a>>, mode: usize, options: &Options) -> Result<Array2<f64>> {
    let x = prepare(x, options)?;
    x.check_mode(mode)?;
    let demand = Demand::keeping(&x, x.shape()[mode] as f64 / 2.0);
    Ok(engine::run(options, &x, demand, |job| tenfold_decompose::gram(job, &x, mode))?.0)
}
