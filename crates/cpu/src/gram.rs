//! Gram matrices, in blocks of the output.

use std::ops::Range;

use ndarray::{Array2, s};
use tenfold_core::{Result, Tensor, View, in_parallel};

use crate::Cpu;
use crate::block::Accumulator;
use crate::kernel::{Entries, dots};
use crate::lanes::Lanes;
use crate::operand::without_gain;
use crate::panel::Panel;
use crate::threads::{Cost, share};
use crate::tiling::Tiling;

/// The longest side of a block of the output.
const BLOCK_SIDE: usize = 384;

/// Output blocks computed between two merges into the result, which bounds the memory they take.
const BLOCKS_A_ROUND: usize = 64;

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: usize,
    y: Option<&Tensor<'_>>,
) -> Result<Array2<f64>> {
    let (view, other) = (x.view(mode), y.unwrap_or(x).view(mode));
    let (x, gain) = &if y.is_none() { without_gain::<T>(x) } else { (x.clone(), 1.0) };
    let side = BLOCK_SIDE.min((cpu.budget.limit() / 128).isqrt()).max(T::LINE);
    let height = other.len.div_ceil(other.len.div_ceil(side));
    let tiling = match y {
        Some(_) => Tiling::partial::<T>(cpu, view),
        None => Tiling::columns::<T>(cpu, view, height, 1),
    };
    let pass = Pass { cpu, x, y, tiling, other };
    let blocks: Vec<_> = (0..tiling.bands())
        .flat_map(|band| {
            let limit = if y.is_some() { other.len } else { tiling.band(band).end };
            let starts = (0..limit).step_by(height);
            starts.map(move |start| (tiling.band(band), start..limit.min(start + height)))
        })
        .collect();

    let cost = Cost {
        work: view.size() * other.len.max(16),
        block_bytes: tiling.bytes::<T>(1, height),
        totals: tiling.height * height,
    };
    let parts = cpu.parts(tiling.panels() * blocks.len(), cost);
    let _lease = cpu.budget.lease(parts * cost.bytes());
    // Blocks differ in cost, so the fibres are split too unless there are plenty of blocks.
    let cuts = if blocks.len() >= 4 * parts { 1 } else { parts.min(tiling.panels()) };
    let mut gram = Array2::zeros((view.len, other.len));
    for round in blocks.chunks(if parts == 1 { 1 } else { BLOCKS_A_ROUND.div_ceil(cuts) }) {
        let sums = in_parallel(0..round.len() * cuts, |task| {
            let (rows, columns) = round[task / cuts].clone();
            pass.block::<T>(rows, columns, share(tiling.panels(), cuts, task % cuts), blocks.len())
        })?;
        for (task, sum) in sums.iter().enumerate() {
            let (rows, columns) = round[task / cuts].clone();
            gram.slice_mut(s![rows, columns]).scaled_add(gain * gain, &sum.t());
        }
    }
    if y.is_none() {
        for row in 0..view.len {
            for column in 0..row {
                let within_block = row / height == column / height;
                let sum = if within_block { gram[[column, row]] } else { gram[[row, column]] };
                (gram[[row, column]], gram[[column, row]]) = (sum, sum);
            }
        }
    }
    Ok(gram)
}

struct Pass<'a> {
    cpu: &'a Cpu,
    x: &'a Tensor<'a>,
    y: Option<&'a Tensor<'a>>,
    tiling: Tiling,
    other: View,
}

impl Pass<'_> {
    /// The transpose of one of the output's `blocks`, summed over `panels`. Of a block on the
    /// diagonal of a symmetric output, only that transpose's lower triangle is right.
    fn block<T: Lanes>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        panels: Range<usize>,
        blocks: usize,
    ) -> Result<Array2<f64>> {
        let Self { cpu, x, y, ref tiling, other } = *self;
        let diagonal = y.is_none() && rows == columns;
        let mut left = Panel::<T>::of(tiling);
        let mut right = (!diagonal).then(|| Panel::companion(tiling, columns.len()));
        let mut total = Accumulator::new(columns.len(), rows.len());
        for index in panels {
            let fibres = tiling.fibres(index);

            let ahead = &mut tiling
                .ahead(x, index + 1, rows.clone())
                .paced(columns.len().div_ceil(if diagonal { 2 } else { 1 }));
            if let Some(right) = &mut right {
                right.load(y.unwrap_or(x), other, columns.clone(), fibres.clone())?;
                left.fetch(x, tiling.view, rows.clone(), fibres.clone())?.accumulate(
                    &right.block,
                    total.next(),
                    ahead,
                );
            } else {
                left.load(x, tiling.view, rows.clone(), fibres.clone())?;
                dots(total.next(), Entries::Lower, left.block.part(), left.block.part(), ahead);
            }
            cpu.monitor.advance(fibres.len() * tiling.view.len / blocks)?;
        }
        Ok(total.finish())
    }
}
