//! Tensor algebra: unfoldings, fibres and slices, and the products that build tensors.

use ndarray::{
    Array2, ArrayD, ArrayView2, ArrayViewD, Axis, LinalgScalar, Zip, aview1, linalg::kron,
};
use tenfold_core::{Layout, Result, Tensor, ensure, invalid, shape_text};
use tenfold_linalg::{in_rows, peak};

use super::contractions::Contractions;
use crate::input::{Input, Missing, power_of_two_near};
use crate::room::check_room;
use crate::{Job, Modes};

/// The unfolding that has `mode` as its rows, and the other axes, in C order, as its columns.
/// No value is copied until it is read.
pub fn unfold<'a>(x: impl Into<Tensor<'a>>, mode: impl Into<Modes>) -> Result<Tensor<'a>> {
    let (x, mode) = (x.into(), mode.into());
    let (rows, columns) = mode.unfolded(x.shape())?;
    let order = [mode.axes(), &mode.others(x.ndim())].concat();
    x.reordered(&order)?.reshaped(Layout::c(&[rows, columns])?)
}

/// The tensor of this `shape` that `matrix` is the unfolding of. It undoes [`unfold`].
pub fn fold<'a>(
    matrix: impl Into<Tensor<'a>>,
    mode: impl Into<Modes>,
    shape: &[usize],
) -> Result<Tensor<'a>> {
    let (matrix, mode) = (matrix.into(), mode.into());
    Layout::c(shape)?;
    let (rows, columns) = mode.unfolded(shape)?;
    ensure!(
        matrix.shape() == [rows, columns],
        "this unfolding of a {} tensor is {rows} x {columns}, not {}",
        shape_text(shape),
        shape_text(matrix.shape())
    );
    let order = [mode.axes(), &mode.others(shape.len())].concat();
    matrix.in_c_order()?.reshaped(Layout::new(shape, &order)?)
}

/// The vector along `mode` at the given index of each other axis.
pub fn fibre<'a>(x: impl Into<Tensor<'a>>, mode: usize, index: &[usize]) -> Result<Tensor<'a>> {
    let x = x.into();
    x.check_mode(mode)?;
    let others = Modes::One(mode).others(x.ndim());
    ensure!(
        index.len() == others.len(),
        "a fibre of a {} tensor needs {} indices, not {}",
        shape_text(x.shape()),
        others.len(),
        index.len()
    );
    fixed(&x, &others, index)
}

/// The part of `x` that has `index` along `mode`, without that axis.
pub fn slice<'a>(x: impl Into<Tensor<'a>>, mode: usize, index: usize) -> Result<Tensor<'a>> {
    let x = x.into();
    x.check_mode(mode)?;
    fixed(&x, &[mode], &[index])
}

fn fixed<'a>(x: &Tensor<'a>, axes: &[usize], indices: &[usize]) -> Result<Tensor<'a>> {
    let mut ranges = Vec::from_iter(x.shape().iter().map(|&len| 0..len));
    for (&axis, &index) in axes.iter().zip(indices) {
        let len = x.shape()[axis];
        ensure!(index < len, "mode {axis} has length {len}, and so no index {index}");
        ranges[axis] = index..index + 1;
    }
    let block = x.slice(&ranges)?;
    block.reshaped(block.layout().of_axes(&Modes::Group(axes.into()).others(x.ndim())))
}

/// The outer product, which has the axes of all the `tensors` in turn.
pub fn outer<A: LinalgScalar>(tensors: &[ArrayViewD<'_, A>]) -> Result<ArrayD<A>> {
    let shape = Vec::from_iter(tensors.iter().flat_map(|tensor| tensor.shape().to_vec()));
    check_size::<A>(tensors.len(), &shape)?;
    let rows = Vec::from_iter(
        tensors.iter().map(|tensor| tensor.to_shape((1, tensor.len())).expect("the same size")),
    );
    let product = row_products(rows.iter().map(|row| row.view()));
    Ok(product.into_shape_clone(shape).expect("the same size"))
}

/// The Kronecker product of the `matrices`, the first of which varies slowest.
pub fn kronecker<A: LinalgScalar>(matrices: &[ArrayView2<'_, A>]) -> Result<Array2<A>> {
    let sides = Vec::from_iter(matrices.iter().flat_map(|matrix| matrix.shape().to_vec()));
    check_size::<A>(matrices.len(), &sides)?;
    Ok(matrices.iter().rev().fold(Array2::ones((1, 1)), |product, matrix| kron(matrix, &product)))
}

/// The Khatri-Rao product: each column is the Kronecker product of that column of the `matrices`.
pub fn khatri_rao<A: LinalgScalar>(matrices: &[ArrayView2<'_, A>]) -> Result<Array2<A>> {
    let columns = Vec::from_iter(matrices.iter().map(|matrix| matrix.ncols()));
    ensure!(
        columns.windows(2).all(|pair| pair[0] == pair[1]),
        "a Khatri-Rao product needs matrices with equally many columns, not {columns:?}"
    );
    let sides = matrices.iter().map(|matrix| matrix.nrows()).chain(columns.first().copied());
    check_size::<A>(matrices.len(), &Vec::from_iter(sides))?;
    Ok(row_products(matrices.iter().map(|matrix| matrix.t())).reversed_axes())
}

/// Refuses a product of nothing, and one whose `sides` multiply to more than memory holds.
fn check_size<A>(operands: usize, sides: &[usize]) -> Result<()> {
    ensure!(operands > 0, "a product needs at least one operand");
    let len = Layout::c(sides)?.len();
    check_room(len as f64 * size_of::<A>() as f64, || format!("a product of {len} values"))
}

/// Each row is the Kronecker product of that row of the `matrices`, of which there is at least one.
pub(super) fn row_products<'m, A: LinalgScalar>(
    mut matrices: impl Iterator<Item = ArrayView2<'m, A>>,
) -> Array2<A> {
    let first = matrices.next().expect("at least one matrix").to_owned();
    matrices.fold(first, |slow, fast| {
        let (rank, fast) = (slow.nrows(), fast.as_standard_layout());
        let mut product = ndarray::Array3::zeros((rank, slow.ncols(), fast.ncols()));
        Zip::from(&mut product)
            .and_broadcast(slow.view().insert_axis(Axis(2)))
            .and_broadcast(fast.view().insert_axis(Axis(1)))
            .for_each(|product, &a, &b| *product = a * b);
        product.into_shape_with_order((rank, slow.ncols() * fast.ncols())).expect("the same size")
    })
}

/// MTTKRP: the unfolding of `x` along `mode` times the Khatri-Rao product of the other modes' factors,
/// which is never formed. The factor of `mode` itself is not read.
pub fn matricized_product(
    job: &Job<'_>,
    x: &Tensor<'_>,
    factors: &[ArrayView2<'_, f64>],
    mode: usize,
) -> Result<Array2<f64>> {
    x.check_mode(mode)?;
    let rank = factors.get((mode + 1) % x.ndim()).map_or(0, |factor| factor.ncols());
    check_factors(factors, x.shape(), rank, Some(mode))?;
    // Factors of any size must not overflow f32 on the way.

    let (mut gain, mut rows) = (1.0, vec![Array2::zeros((rank, 0)); x.ndim()]);
    for (other, factor) in factors.iter().enumerate().filter(|(other, _)| *other != mode) {
        let scale = power_of_two_near(peak(factor));
        rows[other] = in_rows(factor.t()) / scale;
        gain *= scale;
    }
    let x = job.rereadable(&x.clone().counted(true))?;
    job.monitor.begin_phase("multiplying", None)?;
    // A scan beforehand would double the cost, so only a suspect result has the input checked.
    let mut result = Contractions::once(job, &x, rows.clone(), mode)?;
    let values = aview1(result.as_slice_memory_order().expect("a new array has no gaps"));
    if !(1e-40..f64::INFINITY).contains(&(values.dot(&values) / values.len() as f64)) {
        let input = Input::check(job, &x, Missing::Refused)?;
        result = Contractions::once(job, &input.tensor, rows, mode)? * input.scale;
    }
    Ok((result * gain).reversed_axes())
}

/// Checks that there is a finite factor of `rank` columns for each mode of `shape` but `unread`.
pub(super) fn check_factors(
    factors: &[ArrayView2<'_, f64>],
    shape: &[usize],
    rank: usize,
    unread: Option<usize>,
) -> Result<()> {
    ensure!(
        factors.len() == shape.len(),
        "a {} tensor needs {} factors, not {}",
        shape_text(shape),
        shape.len(),
        factors.len()
    );
    for (mode, factor) in factors.iter().enumerate().filter(|(mode, _)| Some(*mode) != unread) {
        ensure!(
            factor.dim() == (shape[mode], rank),
            "the factor of mode {mode} must be {} x {rank}, not {}",
            shape[mode],
            shape_text(factor.shape())
        );
        if !factor.iter().all(|value| value.is_finite()) {
            return Err(invalid!("the factor of mode {mode} holds NaN or infinity"));
        }
    }
    ensure!(rank > 0, "the factors have no columns");
    Ok(())
}
