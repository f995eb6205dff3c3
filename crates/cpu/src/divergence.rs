//! The losses of a comparison, and the two parts of their gradients, over a panel.

use tenfold_core::{FLOOR, Loss};

use crate::block::Block;
use crate::lanes::Lanes;
use crate::wide::{Wide, vectorized};

vectorized! {
    /// The total loss of a panel's model, over the entries that are not NaN.
    pub(crate) fn total<'a, T>(simd, loss: Loss, data: &'a Block<T>, model: &'a Block<T>) -> f64 {
        let last_lanes = Wide::<T, S>::last_lanes(simd, data.columns());
        let (one, floor) = (last_lanes.of(1.0), last_lanes.of(FLOOR));
        let tiny = one.of(T::min_positive_value());
        let mut total = 0.0;
        for row in 0..data.rows() {
            let (data, model) = (data.vectors::<S>(row), model.vectors::<S>(row));
            let mut sum = one.of(0.0);
            for (index, (&x, &m)) in data.iter().zip(model).enumerate() {
                let (x, m) = (one.with(x), one.with(m));
                let term = match loss {
                    Loss::Frobenius => one.of(0.5) * (x - m) * (x - m),
                    Loss::KullbackLeibler => x.mul_add((x / m.max(floor)).max(tiny).ln(), m.max(floor) - x),
                    Loss::ItakuraSaito => {
                        let ratio = (x / m.max(floor)).max(tiny);
                        (ratio - one) - ratio.ln()
                    }
                };
                sum = term.unless_nan(x).mul_add(if index + 1 == data.len() { last_lanes } else { one }, sum);
            }
            total += sum.sum();
        }
        total
    }
}

vectorized! {
    /// Turns the model in `u` into `x / m`, which is all that Kullback-Leibler needs of full data.
    pub(crate) fn ratio<'a, T>(simd, data: &'a Block<T>, u: &'a mut Block<T>) {
        let floor = Wide::<T, S>::splat(simd, FLOOR);
        for row in 0..data.rows() {
            for (u, &x) in u.vectors_mut::<S>(row).iter_mut().zip(data.vectors::<S>(row)) {
                *u = (floor.with(x) / floor.with(*u).max(floor)).vector;
            }
        }
    }
}

vectorized! {
    /// Turns the model in `u` into `x m^(β−2)`, and writes `m^(β−1)` to `v`. Both are zero where
    /// `x` is NaN. The padding of `v` is not zero, but products meet it only with padding that is.
    pub(crate) fn gradient_parts<'a, T>(
        simd,
        loss: Loss,
        data: &'a Block<T>,
        u: &'a mut Block<T>,
        v: &'a mut Block<T>,
    ) {
        let (one, floor) = (Wide::<T, S>::splat(simd, 1.0), Wide::splat(simd, FLOOR));
        v.reshape(data.rows(), data.columns());
        for row in 0..data.rows() {
            let outputs = u.vectors_mut::<S>(row).iter_mut().zip(v.vectors_mut::<S>(row));
            for ((u, v), &x) in outputs.zip(data.vectors::<S>(row)) {
                let (x, m) = (one.with(x), one.with(*u));
                let (gain, cost) = match loss {
                    Loss::Frobenius => (x, m),
                    Loss::KullbackLeibler => (x / m.max(floor), one),
                    Loss::ItakuraSaito => {
                        let inverse = one / m.max(floor);
                        (x * inverse * inverse, inverse)
                    }
                };
                (*u, *v) = (gain.unless_nan(x).vector, cost.unless_nan(x).vector);
            }
        }
    }
}
