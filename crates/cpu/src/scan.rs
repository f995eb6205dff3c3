//! Extremes, sums and counts of missing values.

use tenfold_core::{Result, Runs, Summary, Tensor};

use crate::Cpu;
use crate::lanes::Lanes;
use crate::operand::plain;
use crate::panel::Panel;
use crate::prefetch::Ahead;
use crate::threads::Cost;
use crate::tiling::Tiling;
use crate::wide::{Wide, vectorized};

/// The values decoded at once. They stay in the L1 cache.
const STRETCH: usize = 2048;

/// Stretches between two reports of progress.
const STRETCHES_A_REPORT: usize = 256;

/// What reading a value costs, in multiply-adds.
const WORK_A_VALUE: usize = 16;

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: Option<usize>,
) -> Result<Vec<Summary>> {
    let parts = match mode {
        Some(mode) => each_index::<T>(cpu, x, mode)?,
        None => whole::<T>(cpu, x)?,
    };
    let merge =
        |a: Vec<Summary>, b: Vec<Summary>| a.iter().zip(b).map(|(a, b)| a.merge(b)).collect();
    Ok(parts.into_iter().reduce(merge).unwrap_or_default())
}

fn whole<T: Lanes>(cpu: &Cpu, x: &Tensor<'_>) -> Result<Vec<Vec<Summary>>> {
    let len = x.len();
    let cost = Cost { work: len * WORK_A_VALUE, block_bytes: STRETCH * size_of::<T>(), totals: 1 };
    cpu.split(len.div_ceil(STRETCH), cost, |stretches| {
        let (mut values, mut summary) = (vec![T::zero(); STRETCH], Summary::default());
        for index in stretches {
            let range = index * STRETCH..len.min((index + 1) * STRETCH);
            let values = match plain::<T>(x) {
                Some(stored) => &stored[range],
                None => {
                    x.read(range.start, &mut values[..range.len()])?;
                    &values[..range.len()]
                }
            };
            let mut ahead = Ahead::over(x, Runs::one((index + 2) * STRETCH, STRETCH));
            summary = summary.merge(summarize(values, &mut ahead));
            if index.is_multiple_of(STRETCHES_A_REPORT) {
                cpu.monitor.advance(STRETCH * STRETCHES_A_REPORT)?;
            }
        }
        Ok(vec![summary])
    })
}

fn each_index<T: Lanes>(cpu: &Cpu, x: &Tensor<'_>, mode: usize) -> Result<Vec<Vec<Summary>>> {
    let view = x.view(mode);
    let tiling = Tiling::columns::<T>(cpu, view, view.len.min(128), 1);
    let block_bytes = tiling.bytes::<T>(1, 0);
    let cost = Cost { work: view.size() * WORK_A_VALUE, block_bytes, totals: 4 * view.len };
    cpu.split(tiling.panels() * tiling.bands(), cost, |tiles| {
        let (mut panel, mut summaries) =
            (Panel::<T>::of(&tiling), vec![Summary::default(); view.len]);
        let place = |tile: usize| (tile / tiling.bands(), tiling.band(tile % tiling.bands()));
        for tile in tiles {
            let ((index, band), (next, next_band)) = (place(tile), place(tile + 1));
            panel.load(x, view, band.clone(), tiling.fibres(index))?;
            let mut ahead = tiling.ahead(x, next, next_band);
            for (row, summary) in summaries[band].iter_mut().enumerate() {
                *summary = summary.merge(summarize(panel.block.row(row), &mut ahead));
            }
            cpu.monitor.advance(panel.block.rows() * panel.block.columns())?;
        }
        Ok(summaries)
    })
}

fn summarize<T: Lanes>(values: &[T], ahead: &mut Ahead) -> Summary {
    let (lines, tail) = values.as_chunks();
    let summary = in_lanes(lines, ahead);
    // Any NaN has spoilt the sum, so only then is it looked for.
    if summary.sum.is_nan() { around_holes(lines) } else { summary }.merge(one_by_one(tail))
}

/// The values that one step takes: enough that the sums' latency is hidden.
const STEP: usize = 16;

vectorized! {
    fn in_lanes<'a, T>(simd, steps: &'a [[T; STEP]], ahead: &'a mut Ahead) -> Summary {
        let mut min = Wide::<T, S>::splat(simd, f64::INFINITY);
        let mut max = min.of(f64::NEG_INFINITY);
        let zero = Wide::<f64, S>::splat(simd, 0.0);
        let (mut sums, mut squares) = ([zero; 2], [zero; 2]);
        let mut cursor = *ahead;
        for step in steps {
            cursor.step();
            for values in step.chunks_exact(Wide::<T, S>::WIDTH) {
                let values = min.load(values);
                (min, max) = (min.min(values), max.max(values));
            }
            for (index, values) in step.chunks_exact(Wide::<f64, S>::WIDTH).enumerate() {
                let (values, chain) = (zero.load(values), index % 2);
                (sums[chain], squares[chain]) = (sums[chain] + values, values.mul_add(values, squares[chain]));
            }
        }
        *ahead = cursor;
        Summary {
            min: T::reduce(simd, min.vector)[1].widen(),
            max: T::reduce(simd, max.vector)[2].widen(),
            sum: (sums[0] + sums[1]).sum(),
            squares: (squares[0] + squares[1]).sum(),
            missing: 0,
        }
    }
}

vectorized! {
    fn around_holes<'a, T>(simd, steps: &'a [[T; STEP]]) -> Summary {
        let zero = Wide::<f64, S>::splat(simd, 0.0);
        let (one, infinity) = (zero.of(1.0), zero.of(f64::INFINITY));
        let (mut min, mut max) = (infinity, zero - infinity);
        let [mut sum, mut squares, mut missing] = [zero; 3];
        for values in steps.as_flattened().chunks_exact(Wide::<f64, S>::WIDTH) {
            let values = zero.load(values);
            let (known, is_hole) = (values.unless_nan(values), one - one.unless_nan(values));
            // Infinite in the holes, and zero elsewhere.
            let away = is_hole * zero.of(f64::MAX) * zero.of(2.0);
            (min, max) = (min.min(known + away), max.max(known - away));
            (sum, squares, missing) = (sum + known, known.mul_add(known, squares), missing + is_hole);
        }
        Summary {
            min: f64::reduce(simd, min.vector)[1],
            max: f64::reduce(simd, max.vector)[2],
            sum: sum.sum(),
            squares: squares.sum(),
            missing: missing.sum() as usize,
        }
    }
}

fn one_by_one<T: Lanes>(values: &[T]) -> Summary {
    values.iter().map(|value| value.widen()).fold(Summary::default(), |summary, value| {
        let known = if value.is_nan() { 0.0 } else { value };
        let missing = value.is_nan().into();
        summary.merge(Summary {
            min: value,
            max: value,
            sum: known,
            squares: known * known,
            missing,
        })
    })
}
