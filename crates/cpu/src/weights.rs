//! The nonnegative weights that sweeps and comparisons update in place.

use ndarray::Array1;
use tenfold_core::{Backend, Result, Store, Tensor, WeightSums};

use crate::Cpu;
use crate::block::Block;
use crate::lanes::{Lanes, sum_pairs, vectorized};
use crate::shared::Shared;

/// `weights`, ready to overwrite: first copied, if something shares it or it is not stored as `T`.
pub(crate) fn writable<'a, T: Lanes>(
    cpu: &Cpu,
    weights: &'a mut Tensor<'static>,
    mode: usize,
) -> Result<Shared<'a, T>> {
    if weights.values_mut::<T>().is_none() {
        let mut store = Store::new(T::TYPE, weights.len(), &cpu.budget)?;
        cpu.load(weights)?.read::<T>(0, bytemuck::cast_slice_mut(store.as_bytes_mut()))?;
        *weights = Tensor::new(store, weights.layout().clone());
    }
    let view = weights.view(mode);
    Ok(Shared::new(weights.values_mut().expect("a fresh store has one owner"), view))
}

pub(crate) fn no_sums(rank: usize) -> WeightSums {
    WeightSums { sum: Array1::zeros(rank), squares: Array1::zeros(rank) }
}

/// Adds the rows of a panel's weights to `sums`.
pub(crate) fn add_sums<T: Lanes>(sums: &mut WeightSums, weights: &Block<T>) {
    vectorized(
        #[inline(always)]
        || {
            for component in 0..weights.rows() {
                let row = weights.row(component);
                sums.sum[component] += sum_pairs(row, row, |h, _| h);
                sums.squares[component] += sum_pairs(row, row, |h, _| h * h);
            }
        },
    );
}

pub(crate) fn merge_sums(a: WeightSums, b: &WeightSums) -> WeightSums {
    WeightSums { sum: a.sum + &b.sum, squares: a.squares + &b.squares }
}

/// The greater of two values, in one instruction.
#[inline(always)]
pub(crate) fn at_least<T: Lanes>(floor: T, value: T) -> T {
    if value > floor { value } else { floor }
}

/// Replaces each weight by `rule` of it and of the matching entries of two more rows.
pub(crate) fn update<T: Lanes>(
    weights: &mut [T],
    first: &[T],
    second: &[T],
    rule: impl Fn(T, T, T) -> T,
) {
    vectorized(
        #[inline(always)]
        || {
            for ((h, &a), &b) in weights.iter_mut().zip(first).zip(second) {
                *h = rule(*h, a, b);
            }
        },
    );
}
