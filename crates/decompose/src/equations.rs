//! The normal equations of a factor that has a row for each component.
//!
//! Each column `h` of the factor minimises `hᵀ gram h − 2 targetᵀ h`. With complete data all
//! columns share one Gram matrix. With missing values each has its own.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Zip, s};
use tenfold_core::Rule;
use tenfold_linalg::{Matrix, add_product, inner, row_gram};

use crate::nonnegative;

#[derive(Clone, Copy)]
pub(crate) struct Equations<'a> {
    pub(crate) target: ArrayView2<'a, f64>,
    pub(crate) gram: Gram<'a>,
    /// The rounding unit of the sums that both came from.
    pub(crate) epsilon: f64,
}

#[derive(Clone, Copy)]
pub(crate) enum Gram<'a> {
    Shared(ArrayView2<'a, f64>),
    /// A row for each pair of components, in the order of [`pair_products`].
    Each(ArrayView2<'a, f64>),
}

impl<'a> Gram<'a> {
    /// The same, for a shorter time.
    pub(crate) fn reborrow<'b>(self) -> Gram<'b>
    where
        'a: 'b,
    {
        match self {
            Self::Shared(gram) => Gram::Shared(gram.reborrow()),
            Self::Each(pairs) => Gram::Each(pairs.reborrow()),
        }
    }
}

/// The row that the pair of components `k` and `l` has in [`pair_products`].
pub(crate) fn pair(k: usize, l: usize) -> usize {
    k.max(l) * (k.max(l) + 1) / 2 + k.min(l)
}

/// The product, entry by entry, of each row with itself and with each row before it.
pub(crate) fn pair_products(rows: &Matrix) -> Array2<f64> {
    let mut products = Array2::zeros((pair(rows.nrows(), 0), rows.ncols()));
    for (k, row) in rows.rows().into_iter().enumerate() {
        Zip::from(products.slice_mut(s![pair(k, 0)..=pair(k, k), ..]))
            .and(rows.slice(s![..=k, ..]))
            .and_broadcast(row)
            .for_each(|product, a, b| *product = a * b);
    }
    products
}

impl Equations<'_> {
    /// The equations of some of the factor's columns.
    pub(crate) fn of_columns(mut self, columns: Range<usize>) -> Self {
        self.target.slice_collapse(s![.., columns.clone()]);
        if let Gram::Each(pairs) = &mut self.gram {
            pairs.slice_collapse(s![.., columns]);
        }
        self
    }

    /// `target − gram · factor`: half the direction of steepest descent.
    pub(crate) fn slope(&self, factor: &Matrix) -> Array2<f64> {
        let mut slope = self.target.to_owned();
        match self.gram {
            Gram::Shared(gram) => add_product(&mut slope, -1.0, &gram, factor),
            Gram::Each(pairs) => {
                for (k, mut row) in slope.rows_mut().into_iter().enumerate() {
                    subtract_fitted(&mut row, pairs, k, factor);
                }
            }
        }
        slope
    }

    /// The sum of squares that `factor`, which has this `slope`, takes out of the data's.
    pub(crate) fn explained(&self, factor: &Matrix, slope: &Matrix) -> f64 {
        inner(factor, &self.target) + inner(factor, slope)
    }

    /// Moves `factor`, which has this `slope`, to the least-squares solution. Along a component
    /// that the data cannot tell from the ones before it, it stays where it is.
    pub(crate) fn solve(&self, factor: &mut Matrix, slope: &Matrix) {
        let rank = factor.nrows();
        let mut cholesky = Cholesky { lower: vec![0.0; pair(rank, 0)], rank };
        match self.gram {
            Gram::Shared(gram) => {
                cholesky.factorize(|k, l| gram[[k, l]], self.epsilon);
                add_product(factor, 1.0, &cholesky.inverse(), slope);
            }
            Gram::Each(pairs) => {
                let mut step = vec![0.0; rank];
                for column in 0..factor.ncols() {
                    cholesky.factorize(|k, l| pairs[[pair(k, l), column]], self.epsilon);
                    step.iter_mut().zip(slope.column(column)).for_each(|(to, from)| *to = *from);
                    cholesky.solve(&mut step);
                    factor.column_mut(column).iter_mut().zip(&step).for_each(|(h, by)| *h += by);
                }
            }
        }
    }

    /// Moves `factor` toward the nonnegative solution, by `rounds` of coordinate descent.
    pub(crate) fn descend(&self, factor: &mut Matrix, rounds: usize) {
        /// The columns that go through all their rounds together, while they are in cache.
        const STRIP: usize = 256;
        let rank = factor.nrows();
        let pairs = match self.gram {
            Gram::Each(pairs) => pairs,
            Gram::Shared(gram) => {
                let (rule, l1) = (Rule::Coordinate { rounds }, Array1::zeros(rank));
                return nonnegative::step(rule, factor, &gram, &self.target, &l1);
            }
        };
        for start in (0..factor.ncols()).step_by(STRIP) {
            let strip = s![.., start..factor.ncols().min(start + STRIP)];
            let (mut factor, pairs) = (factor.slice_mut(strip), pairs.slice(strip));
            let (target, mut slope) = (self.target.slice(strip), Array1::zeros(factor.ncols()));
            for k in (0..rounds).flat_map(|_| 0..rank) {
                slope.assign(&target.row(k));
                subtract_fitted(&mut slope, pairs, k, &factor);
                Zip::from(factor.row_mut(k)).and(&slope).and(pairs.row(pair(k, k))).for_each(
                    |h, slope, &curvature| {
                        *h = if curvature > 0.0 { (*h + slope / curvature).max(0.0) } else { *h }
                    },
                );
            }
        }
    }

    /// The solution itself, from no start.
    pub(crate) fn solution(&self, nonnegative: bool) -> Array2<f64> {
        const MOST_TRIES: usize = 500;
        let mut factor = Array2::zeros(self.target.dim());
        self.solve(&mut factor, &self.target);
        if nonnegative {
            factor.mapv_inplace(|value| value.max(0.0));
            for _ in 0..MOST_TRIES {
                let before = factor.clone();
                self.descend(&mut factor, 10);
                let step = before - &factor;
                if inner(&step, &step) <= self.epsilon.max(1e-12).powi(2) * inner(&factor, &factor)
                {
                    break;
                }
            }
        }
        factor
    }
}

/// Takes row `k` of `gram · factor` from `row`, where each column has its own Gram matrix.
fn subtract_fitted(
    row: &mut ndarray::ArrayRef1<f64>,
    pairs: ArrayView2<'_, f64>,
    k: usize,
    factor: &Matrix,
) {
    for (l, weights) in factor.rows().into_iter().enumerate() {
        Zip::from(&mut *row)
            .and(pairs.row(pair(k, l)))
            .and(weights)
            .for_each(|sum, g, h| *sum -= g * h);
    }
}

/// A factorisation that leaves out dependent components, and allocates nothing: there is one for
/// every column of every update.
struct Cholesky {
    /// The rows of the lower triangle. The diagonal holds inverses, and zero for those left out.
    lower: Vec<f64>,
    rank: usize,
}

impl Cholesky {
    fn factorize(&mut self, gram: impl Fn(usize, usize) -> f64, epsilon: f64) {
        for k in 0..self.rank {
            let (above, row) = self.lower.split_at_mut(pair(k, 0));
            for l in 0..k {
                let other = &above[pair(l, 0)..];
                row[l] = (gram(k, l) - dot(&row[..l], other)) * other[l];
            }
            let pivot = gram(k, k) - dot(&row[..k], row);
            row[k] = if pivot > 32.0 * epsilon * gram(k, k) { pivot.sqrt().recip() } else { 0.0 };
        }
    }

    fn inverse(&self) -> Array2<f64> {
        let mut values = vec![0.0; self.rank * self.rank];
        for k in 0..self.rank {
            let (above, row) = values.split_at_mut(k * self.rank);
            let lower = &self.lower[pair(k, 0)..];
            row[k] = lower[k];
            for (l, other) in above.chunks_exact(self.rank).enumerate() {
                let gain = lower[l] * lower[k];
                row[..=l].iter_mut().zip(other).for_each(|(value, other)| *value -= gain * other);
            }
        }
        let half = Array2::from_shape_vec((self.rank, self.rank), values).expect("a square");
        row_gram(&half.t())
    }

    fn solve(&self, b: &mut [f64]) {
        for k in 0..self.rank {
            let row = &self.lower[pair(k, 0)..];
            b[k] = (b[k] - dot(&b[..k], row)) * row[k];
        }
        for k in (0..self.rank).rev() {
            let row = &self.lower[pair(k, 0)..];
            let value = b[k] * row[k];
            b[k] = value;
            b[..k].iter_mut().zip(row).for_each(|(b, entry)| *b -= entry * value);
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
