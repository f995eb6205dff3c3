//! The plain f64 backend that checks Tenfold's others.
//!
//! Each pass is its definition, written out over blocks of fibres. It uses no planner and no
//! kernel of another backend, so it can catch both out.

mod fibres;
mod formulas;

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use tenfold_core::{
    Access, Backend, Budget, Compared, Comparison, Float, Map, Monitor, Result, Summary, Tensor,
    Totals, WeightSums,
};

use crate::fibres::{Companion, columns};
use crate::formulas::Fit;

/// About how many values a pass holds at once.
const BLOCK: usize = 1 << 17;

/// The backend that the others are held against. It keeps to no memory limit.
pub struct Reference {
    monitor: Arc<Monitor>,
    budget: Budget,
}

impl Reference {
    /// A backend that reports to `monitor`.
    pub fn new(monitor: Arc<Monitor>) -> Self {
        Self { monitor, budget: Budget::unlimited() }
    }

    /// One pass: adds up what `visit` makes of each block of fibres. It is given their numbers,
    /// and their values as columns.
    fn pass<T>(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        add: fn(T, T) -> T,
        mut visit: impl FnMut(Range<usize>, Array2<f64>) -> Result<T>,
    ) -> Result<T> {
        let (x, view) = (self.load(x)?, x.view(mode));
        let width = (BLOCK / view.len).clamp(16, 1024);
        pairwise(0..view.fibres(), width, add, &mut |fibres| {
            let total = visit(fibres.clone(), columns(&x, mode, fibres.clone())?)?;
            self.monitor.advance(fibres.len() * view.len)?;
            Ok(total)
        })
    }
}

impl Backend for Reference {
    fn name(&self) -> String {
        "reference".into()
    }

    fn float(&self) -> Float {
        Float::F64
    }

    fn peak_bytes(&self) -> usize {
        self.budget.peak()
    }

    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        match x.source().access() {
            Access::Random => Ok(x.clone()),
            Access::Sequential => x.spooled(&self.budget, &self.monitor),
        }
    }

    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
        let Some(mode) = mode else {
            let x = self.load(x)?;
            let whole = pairwise(0..x.len(), 4096, Summary::merge, &mut |positions| {
                let mut values = vec![0.0; positions.len()];
                x.read(positions.start, &mut values)?;
                self.monitor.advance(values.len())?;
                Ok(formulas::summary(&values))
            })?;
            return Ok(vec![whole]);
        };
        let merge = |a: Vec<Summary>, b| a.into_iter().zip(b).map(|(a, b)| a.merge(b)).collect();
        self.pass(x, mode, merge, |_, x| Ok(x.rows().into_iter().map(formulas::summary).collect()))
    }

    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        let mut y = Companion::new(x, mode, matrix.nrows(), &self.budget)?;
        let nothing = |(), ()| ();
        self.pass(x, mode, nothing, |fibres, x| {
            y.write(fibres, &matrix.dot(&x));
            Ok(())
        })?;
        Ok(y.into_tensor())
    }

    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        let mut y = Companion::new(x, mode, 1, &self.budget)?;
        let run = x.layout().with_len(mode, 1)?.strides()[components];
        let nothing = |(), ()| ();
        self.pass(x, mode, nothing, |fibres, x| {
            let sums = Array2::from_shape_fn((1, fibres.len()), |(_, column)| {
                matrix.row((fibres.start + column) / run % matrix.nrows()).dot(&x.column(column))
            });
            y.write(fibres, &sums);
            Ok(())
        })?;
        Ok(y.into_tensor())
    }

    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        let y = y.map(|y| self.load(y)).transpose()?;
        let [gram] = self.pass(x, mode, add_each, |fibres, x| match &y {
            Some(y) => Ok([x.dot(&columns(y, mode, fibres)?.t())]),
            None => Ok([x.dot(&x.t())]),
        })?;
        Ok(gram)
    }

    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        projection: ArrayView2<'_, f64>,
        map: Map<'_>,
    ) -> Result<Totals> {
        match map {
            Map::Identity => {
                let [cross] =
                    self.pass(x, mode, add_each, |_, x| Ok([projection.dot(&x).dot(&x.t())]))?;
                Ok(Totals { cross, ..Totals::default() })
            }
            Map::Contrast { contrast, measure } => {
                let [cross, sums] = self.pass(x, mode, add_each, |_, x| {
                    let mut q = projection.dot(&x);
                    let mut sums = Array2::zeros((3, q.nrows()));
                    for ((k, _), entry) in q.indexed_iter_mut() {
                        let p = *entry;
                        let [value, slope, curvature] = formulas::contrast(contrast, p);
                        *entry = slope;
                        sums[[0, k]] += if measure { value } else { 0.0 };
                        sums[[1, k]] += curvature;
                        sums[[2, k]] += curvature * p * p;
                    }
                    Ok([q.dot(&x.t()), sums])
                })?;
                Ok(Totals { cross, sums, ..Totals::default() })
            }
            Map::Nonnegative { rule, weights, gram, l1 } => {
                let old = self.load(weights)?;
                let mut new = Companion::new(x, mode, projection.nrows(), &self.budget)?;
                let [cross, inner, sums] = self.pass(x, mode, add_each, |fibres, x| {
                    let mut h = columns(&old, mode, fibres.clone())?;
                    formulas::nonnegative_step(rule, &mut h, &projection.dot(&x), gram, l1);
                    new.write(fibres, &h);
                    Ok([h.dot(&x.t()), h.dot(&h.t()), row_sums(&h)])
                })?;
                *weights = new.into_tensor();
                Ok(Totals { cross, inner, weights: weight_sums(&sums), ..Totals::default() })
            }
        }
    }

    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        let Comparison { loss, missing, measure, update } = comparison;
        let (fit, old) = (Fit { loss, missing, basis }, self.load(weights)?);
        let measured = |x: &Array2<f64>, h: &Array2<f64>| {
            Array2::from_elem((1, 1), if measure { fit.loss(x, h) } else { 0.0 })
        };
        let Some(penalty) = update else {
            let [loss] = self.pass(x, mode, add_each, |fibres, x| {
                Ok([measured(&x, &columns(&old, mode, fibres)?)])
            })?;
            return Ok(Compared { loss: loss.sum(), ..Compared::default() });
        };
        let mut new = Companion::new(x, mode, basis.ncols(), &self.budget)?;
        let [loss, numerator, denominator, sums] = self.pass(x, mode, add_each, |fibres, x| {
            let mut h = columns(&old, mode, fibres.clone())?;
            let loss = measured(&x, &h);
            fit.step(&x, &mut h, penalty);
            new.write(fibres, &h);
            let (u, v) = fit.gradient_parts(&x, &h);
            Ok([loss, h.dot(&u.t()), h.dot(&v.t()), row_sums(&h)])
        })?;
        *weights = new.into_tensor();
        Ok(Compared { loss: loss.sum(), numerator, denominator, weights: weight_sums(&sums) })
    }
}

/// Halves `range` down to pieces of at most `width`, and adds what `leaf` makes of each, so that
/// rounding grows only with the logarithm of the length.
fn pairwise<T>(
    range: Range<usize>,
    width: usize,
    add: fn(T, T) -> T,
    leaf: &mut impl FnMut(Range<usize>) -> Result<T>,
) -> Result<T> {
    if range.len() <= width {
        return leaf(range);
    }
    let middle = range.start.midpoint(range.end);
    let first = pairwise(range.start..middle, width, add, leaf)?;
    Ok(add(first, pairwise(middle..range.end, width, add, leaf)?))
}

fn add_each<const N: usize>(mut a: [Array2<f64>; N], b: [Array2<f64>; N]) -> [Array2<f64>; N] {
    a.iter_mut().zip(&b).for_each(|(a, b)| *a += b);
    a
}

/// For each row of `h`, a row with its sum and its sum of squares.
fn row_sums(h: &Array2<f64>) -> Array2<f64> {
    let squares = Zip::from(h.rows()).map_collect(|row| row.dot(&row));
    ndarray::stack![Axis(1), h.sum_axis(Axis(1)), squares]
}

fn weight_sums(sums: &Array2<f64>) -> WeightSums {
    WeightSums { sum: sums.slice(s![.., 0]).to_owned(), squares: sums.slice(s![.., 1]).to_owned() }
}
