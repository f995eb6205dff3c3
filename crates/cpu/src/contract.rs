//! The contraction that keeps a component axis.
//!
//! It uses each value once, so it is bound by memory and can afford to sum in `f64`.

use std::ops::Range;

use ndarray::ArrayView2;
use tenfold_core::{Result, Runs, Store, Tensor, View};

use crate::Cpu;
use crate::lanes::Lanes;
use crate::threads::Cost;

/// The values that are read at once. They stay in the L1 cache.
const STAGE: usize = 4096;

/// What one value costs, in multiply-adds of a product.
const WORK: usize = 16;

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: usize,
    components: usize,
    matrix: ArrayView2<'_, f64>,
) -> Result<Tensor<'static>> {
    let (view, layout) = (x.view(mode), x.layout().with_len(mode, 1)?);
    let (rank, run) = (matrix.nrows(), layout.strides()[components]);
    let interleaved = run == 1 && view.after > 1;
    let matrix = if interleaved { matrix.t() } else { matrix.view() };
    let matrix = matrix.as_standard_layout();
    let weights = matrix.as_slice().expect("standard layout is contiguous");
    let pass = Pass { x, view, weights, rank, run };

    let mut store = Store::new(T::TYPE, layout.len(), &cpu.budget)?;
    let out: &mut [T] = bytemuck::cast_slice_mut(store.as_bytes_mut());
    let tiles = Vec::from_iter(pass.tiles().scan(out, |rest, fibres| {
        let out = rest.split_off_mut(..fibres.len()).expect("tiles cover the fibres once");
        Some((fibres, std::sync::Mutex::new(out)))
    }));
    let cost = Cost { work: WORK * view.size(), block_bytes: STAGE * size_of::<T>(), totals: 0 };
    cpu.split(tiles.len(), cost, |part| {
        let (mut stage, mut sums) = (vec![T::zero(); STAGE.min(view.size())], Vec::new());
        for (fibres, out) in &tiles[part] {
            sums.clear();
            sums.resize(fibres.len(), 0.0);
            pass.add_tile(fibres.start, &mut sums, &mut stage)?;
            let mut out = out.lock().expect("each tile has one writer");
            out.iter_mut().zip(&sums).for_each(|(out, &sum)| *out = T::of(sum));
            cpu.monitor.advance(fibres.len() * view.len)?;
        }
        Ok(())
    })?;
    drop(tiles);
    Ok(Tensor::new(store, layout))
}

struct Pass<'a> {
    x: &'a Tensor<'a>,
    view: View,
    /// A row for each component or, where neighbouring fibres differ in it, a column.
    weights: &'a [f64],
    rank: usize,
    /// How many neighbouring fibres share a component.
    run: usize,
}

impl Pass<'_> {
    /// Ranges of fibres that are whole slices, or lie within one.
    fn tiles(&self) -> impl Iterator<Item = Range<usize>> {
        let View { len, after, .. } = self.view;
        let (span, width) = match STAGE / (len * after) {
            0 => (after, after.div_ceil(after.div_ceil(STAGE / 4))),
            slices => (self.view.fibres(), slices * after),
        };
        (0..self.view.fibres()).step_by(span).flat_map(move |first| {
            let end = first + span;
            (first..end).step_by(width).map(move |start| start..end.min(start + width))
        })
    }

    /// Adds to `sums` the contractions of as many fibres, from `first` on.
    fn add_tile<T: Lanes>(&self, first: usize, sums: &mut [f64], stage: &mut [T]) -> Result<()> {
        let View { len, after, .. } = self.view;
        let (width, height) = (sums.len().min(after), (STAGE / sums.len()).min(len));
        for row in (0..len).step_by(height) {
            let (start, rows) = (self.view.position(row, first), height.min(len - row));
            let stage = &mut stage[..rows * sums.len()];
            let runs = match width == after {
                true => Runs::one(start, stage.len()),
                false => Runs { start, len: width, stride: after, count: rows },
            };
            self.x.read_runs(runs, stage, width)?;
            tenfold_core::simd().dispatch(
                #[inline(always)]
                || {
                    let slices = stage.chunks_exact(rows * width).zip(sums.chunks_exact_mut(width));
                    for (slice, (values, sums)) in slices.enumerate() {
                        self.add_slice(first + slice * width, row, values, sums);
                    }
                },
            );
        }
        Ok(())
    }

    /// `values` has a column for each fibre from `first` on, and starts at their entry `row`.
    #[inline(always)]
    fn add_slice<T: Lanes>(&self, first: usize, row: usize, values: &[T], sums: &mut [f64]) {
        let Self { weights, rank, run, view, .. } = *self;
        let (width, mut component) = (sums.len(), first / run % rank);
        if view.after == 1 {
            sums[0] += dot(values, &weights[component * view.len + row..][..values.len()]);
            return;
        }
        let mut start = 0;
        let mut len = if run == 1 { rank - component } else { run - first % run };
        while start < width {
            let end = width.min(start + len);
            let sums = &mut sums[start..end];
            for (row, values) in (row..).zip(values.chunks_exact(width)) {
                let terms = sums.iter_mut().zip(&values[start..end]);
                if run == 1 {
                    let weights = &weights[row * rank + component..];
                    terms.zip(weights).for_each(|((sum, x), weight)| *sum += weight * x.widen());
                } else {
                    let weight = weights[component * view.len + row];
                    terms.for_each(|(sum, x)| *sum += weight * x.widen());
                }
            }
            start = end;
            (component, len) = if run == 1 { (0, rank) } else { ((component + 1) % rank, run) };
        }
    }
}

#[inline(always)]
fn dot<T: Lanes>(values: &[T], weights: &[f64]) -> f64 {
    const WIDTH: usize = 16;
    let ((values, last_values), (weights, last_weights)) =
        (values.as_chunks::<WIDTH>(), weights.as_chunks::<WIDTH>());
    let tail: f64 = last_values.iter().zip(last_weights).map(|(x, w)| w * x.widen()).sum();
    if values.is_empty() {
        return tail;
    }
    let mut lanes = [0.0; WIDTH];
    for (values, weights) in values.iter().zip(weights) {
        for lane in 0..WIDTH {
            lanes[lane] += weights[lane] * values[lane].widen();
        }
    }
    lanes.iter().sum::<f64>() + tail
}
