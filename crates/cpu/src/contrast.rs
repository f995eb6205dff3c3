//! The contrast functions of a sweep.

use std::f64::consts::LN_2;

use ndarray::Array2;
use tenfold_core::Contrast;

use crate::block::Block;
use crate::lanes::{Lanes, sum_pairs, vectorized};

/// The values whose second derivatives wait to be summed.
const STRETCH: usize = 512;

/// Replaces each `p` by `G'(p)`, and adds each row's sums to its column of `sums`.
pub(crate) fn apply<T: Lanes>(
    contrast: Contrast,
    measure: bool,
    projected: &mut Block<T>,
    sums: &mut Array2<f64>,
) {
    let (one, half) = (T::one(), T::of(0.5));
    let mut rows = Rows { measure, projected, sums };
    match contrast {
        Contrast::LogCosh => rows.apply(
            #[inline(always)]
            |p| p.abs() + (one + (p + p).abs().decay()).logarithm() - T::of(LN_2),
            #[inline(always)]
            |p| {
                let decay = (p + p).abs().decay();
                let tanh = (one - decay) / (one + decay);
                (tanh.copysign(p), one - tanh * tanh)
            },
        ),
        Contrast::Gaussian => rows.apply(
            #[inline(always)]
            |p| -(half * p * p).decay(),
            #[inline(always)]
            |p| {
                let bell = (half * p * p).decay();
                (p * bell, (one - p * p) * bell)
            },
        ),
        Contrast::Kurtosis => {
            rows.apply(|p| (half * p * p) * (half * p * p), |p| (p * p * p, T::of(3.0) * p * p));
        }
    }
}

/// A panel's projections, and the sums that a contrast adds to.
struct Rows<'a, T> {
    measure: bool,
    projected: &'a mut Block<T>,
    sums: &'a mut Array2<f64>,
}

impl<T: Lanes> Rows<'_, T> {
    /// Applies the contrast with this `value`, and these first and second `derivatives`.
    fn apply(&mut self, value: impl Fn(T) -> T, derivatives: impl Fn(T) -> (T, T)) {
        let (mut slopes, mut squares) = ([T::zero(); STRETCH], [T::zero(); STRETCH]);
        vectorized(
            #[inline(always)]
            || {
                for k in 0..self.projected.rows() {
                    for row in self.projected.row_mut(k).chunks_mut(STRETCH) {
                        let (slopes, squares) =
                            (&mut slopes[..row.len()], &mut squares[..row.len()]);
                        if self.measure {
                            for (term, &p) in slopes.iter_mut().zip(&*row) {
                                *term = value(p);
                            }
                            self.sums[[0, k]] += sum_pairs(slopes, slopes, |term, _| term);
                        }
                        for ((p, slope), square) in
                            row.iter_mut().zip(&mut *slopes).zip(&mut *squares)
                        {
                            *square = *p * *p;
                            (*p, *slope) = derivatives(*p);
                        }
                        self.sums[[1, k]] += sum_pairs(slopes, slopes, |slope, _| slope);
                        self.sums[[2, k]] +=
                            sum_pairs(slopes, squares, |slope, square| slope * square);
                    }
                }
            },
        );
    }
}
