//! The contrast functions of a sweep.

use std::f64::consts::LN_2;

use ndarray::Array2;
use pulp::Simd;
use tenfold_core::Contrast;

use crate::block::Block;
use crate::lanes::Lanes;
use crate::wide::{Wide, vectorized};

vectorized! {
    /// Replaces each `p` by `G'(p)`, and adds each row's sums to its column of `sums`.
    pub(crate) fn apply<'a, T>(
        simd,
        contrast: Contrast,
        measure: bool,
        projected: &'a mut Block<T>,
        sums: &'a mut Array2<f64>,
    ) {
        let last_lanes = Wide::<T, S>::last_lanes(simd, projected.columns());
        for k in 0..projected.rows() {
            let mut totals = [last_lanes.of(0.0); 3];
            let row = projected.vectors_mut::<S>(k);
            let last = row.len() - 1;
            for (index, vector) in row.iter_mut().enumerate() {
                let p = last_lanes.with(*vector);
                let counted = if index == last { last_lanes } else { p.of(1.0) };
                let [value, slope, curvature] = evaluate(contrast, measure, p);
                *vector = slope.vector;
                totals[0] = value.mul_add(counted, totals[0]);
                totals[1] = curvature.mul_add(counted, totals[1]);
                totals[2] = (curvature * p).mul_add(p, totals[2]);
            }
            for (index, total) in totals.into_iter().enumerate().skip(usize::from(!measure)) {
                sums[[index, k]] += total.sum();
            }
        }
    }
}

/// `G(p)`, where that is measured, then `G'(p)` and `G''(p)`.
#[inline(always)]
fn evaluate<T: Lanes, S: Simd>(
    contrast: Contrast,
    measure: bool,
    p: Wide<T, S>,
) -> [Wide<T, S>; 3] {
    let (zero, one) = (p.of(0.0), p.of(1.0));
    match contrast {
        Contrast::LogCosh => {
            let size = p.abs();
            let decay = (size + size).decay();
            let tanh = (one - decay) / (one + decay);
            let value = if measure { size + (one + decay).ln() - p.of(LN_2) } else { zero };
            [value, tanh.signed_as(p), one - tanh * tanh]
        }
        Contrast::Gaussian => {
            let bell = (p.of(0.5) * p * p).decay();
            [zero - bell, p * bell, (one - p * p) * bell]
        }
        Contrast::Kurtosis => {
            let square = p * p;
            [p.of(0.25) * square * square, square * p, p.of(3.0) * square]
        }
    }
}
