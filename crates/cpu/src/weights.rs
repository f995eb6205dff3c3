//! The nonnegative weights that sweeps and comparisons update in place.

use ndarray::Array1;
use tenfold_core::{Backend, FLOOR, Result, Store, Tensor, WeightSums};

use crate::Cpu;
use crate::block::Block;
use crate::lanes::Lanes;
use crate::shared::Shared;
use crate::wide::{Wide, vectorized};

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

pub(crate) fn merge_sums(a: WeightSums, b: &WeightSums) -> WeightSums {
    WeightSums { sum: a.sum + &b.sum, squares: a.squares + &b.squares }
}

vectorized! {
    /// Adds the rows of a panel's weights to `sums`.
    pub(crate) fn add_sums<'a, T>(simd, sums: &'a mut WeightSums, weights: &'a Block<T>) {
        for k in 0..weights.rows() {
            let [mut sum, mut squares] = [Wide::<T, S>::splat(simd, 0.0); 2];
            for &h in weights.vectors::<S>(k) {
                let h = sum.with(h);
                (sum, squares) = (sum + h, h.mul_add(h, squares));
            }
            sums.sum[k] += sum.sum();
            sums.squares[k] += squares.sum();
        }
    }
}

vectorized! {
    /// `h = h (gain / (cost + l1 + l2 h))` in row `k`, with the ratio's root if it is `damped`.
    pub(crate) fn multiply<'a, T>(
        simd,
        weights: &'a mut Block<T>,
        k: usize,
        gain: &'a Block<T>,
        cost: &'a Block<T>,
        penalty: [f64; 2],
        damped: bool,
    ) {
        let floor = Wide::<T, S>::splat(simd, FLOOR);
        let (l1, l2) = (floor.of(penalty[0]), floor.of(penalty[1]));
        let last_lanes = Wide::last_lanes(simd, weights.columns());
        let row = weights.vectors_mut::<S>(k);
        for ((h, &gain), &cost) in row.iter_mut().zip(gain.vectors::<S>(k)).zip(cost.vectors::<S>(k)) {
            let old = floor.with(*h);
            let ratio = floor.with(gain) / l2.mul_add(old, floor.with(cost) + l1).max(floor);
            *h = (old * if damped { ratio.sqrt() } else { ratio }).max(floor).vector;
        }
        // The floor must not reach the padding.
        let last = row.len() - 1;
        row[last] = (floor.with(row[last]) * last_lanes).vector;
    }
}

vectorized! {
    /// `h = max(0, h + (target − l1 − fitted) rate)` in row `k`, where `fitted` is a single row.
    pub(crate) fn descend<'a, T>(
        simd,
        weights: &'a mut Block<T>,
        k: usize,
        target: &'a Block<T>,
        fitted: &'a Block<T>,
        l1: f64,
        rate: T,
    ) {
        let zero = Wide::<T, S>::splat(simd, 0.0);
        let terms = target.vectors::<S>(k).iter().zip(fitted.vectors::<S>(0));
        for (h, (&target, &fitted)) in weights.vectors_mut::<S>(k).iter_mut().zip(terms) {
            let slope = zero.with(target) - zero.of(l1) - zero.with(fitted);
            *h = slope.mul_add(zero.of(rate), zero.with(*h)).max(zero).vector;
        }
    }
}
