//! Project, map, accumulate: both products of an iteration on one reading of each panel.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2};
use tenfold_core::{Map, Result, Rule, Tensor, Totals};

use crate::Cpu;
use crate::block::{Accumulator, Block};
use crate::contrast;
use crate::kernel::{Entries, Write, combine, dots};
use crate::lanes::Lanes;
use crate::operand::without_gain;
use crate::panel::Panel;
use crate::prefetch::Ahead;
use crate::shared::Shared;
use crate::threads::Cost;
use crate::tiling::Tiling;
use crate::weights::{add_sums, descend, merge_sums, multiply, no_sums, writable};

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: usize,
    projection: ArrayView2<'_, f64>,
    map: Map<'_>,
) -> Result<Totals> {
    let (view, rank) = (x.view(mode), projection.nrows());
    let tiling = Tiling::whole::<T>(cpu, view, 1);
    let (x, gain) = &without_gain::<T>(x);
    let pass = Pass { cpu, x, tiling, projection: Block::<T>::scaled(projection, *gain) };
    let cost = Cost {
        work: view.size() * (2 * rank).max(16),
        block_bytes: tiling.bytes::<T>(1, 3 * rank),
        totals: rank * view.len,
    };
    let parts = match map {
        Map::Identity => cpu.split(tiling.panels(), cost, |panels| {
            Ok(Totals { cross: pass.over(panels, |_, _, _| Ok(()))?, ..Totals::default() })
        })?,
        Map::Contrast { contrast, measure } => cpu.split(tiling.panels(), cost, |panels| {
            let mut sums = Array2::zeros((3, rank));
            let cross = pass.over(panels, |_, projected, _| {
                contrast::apply(contrast, measure, projected, &mut sums);
                Ok(())
            })?;
            Ok(Totals { cross, sums, ..Totals::default() })
        })?,
        Map::Nonnegative { rule, weights, gram, l1 } => {
            let step = Step { rule, gram: Block::from_matrix(gram), l1 };
            let weights = writable(cpu, weights, mode)?;
            cpu.split(tiling.panels(), cost, |panels| pass.nonnegative(panels, &step, &weights))?
        }
    };
    let merge = |a: Totals, b: Totals| Totals {
        cross: a.cross + b.cross,
        inner: a.inner + b.inner,
        sums: a.sums + b.sums,
        weights: merge_sums(a.weights, &b.weights),
    };
    let totals = parts.into_iter().reduce(merge).unwrap_or_default();
    Ok(Totals { cross: totals.cross * *gain, ..totals })
}

struct Pass<'a, T> {
    cpu: &'a Cpu,
    x: &'a Tensor<'a>,
    tiling: Tiling,
    projection: Block<T>,
}

impl<T: Lanes> Pass<'_, T> {
    /// `Σ q xᵀ` over `panels`, where `map` turns the block of a panel's `p` into its `q`.
    fn over(
        &self,
        panels: Range<usize>,
        mut map: impl FnMut(Range<usize>, &mut Block<T>, &mut Ahead) -> Result<()>,
    ) -> Result<Array2<f64>> {
        let Self { cpu, x, tiling, projection } = self;
        let (rank, len) = (projection.rows(), tiling.view.len);
        let (mut panel, mut projected) = (Panel::of(tiling), Block::zeros(rank, tiling.width));
        let mut cross = Accumulator::new(rank, len);
        for index in panels {
            let fibres = tiling.fibres(index);
            let operand = panel.fetch(x, tiling.view, 0..len, fibres.clone())?;
            let ahead = &mut tiling.ahead(x, index + 1, 0..len).paced(2 * rank);
            operand.project(projection.part(), &mut projected, Write::Replace, ahead);
            map(fibres.clone(), &mut projected, ahead)?;
            operand.accumulate(&projected, cross.next(), ahead);
            cpu.monitor.advance(fibres.len() * len)?;
        }
        Ok(cross.finish())
    }

    fn nonnegative(
        &self,
        panels: Range<usize>,
        step: &Step<'_, T>,
        weights: &Shared<'_, T>,
    ) -> Result<Totals> {
        let rank = self.projection.rows();
        let mut current = Panel::companion(&self.tiling, rank);
        let mut fitted = Block::zeros(rank, self.tiling.width);
        let (mut inner, mut sums) = (Accumulator::new(rank, rank), no_sums(rank));
        let cross = self.over(panels, |fibres, projected, ahead| {
            // SAFETY: panels do not overlap, and each belongs to one part.
            let mut claim = unsafe { weights.claim(fibres) };
            claim.load(&mut current)?;
            step.take(&mut current.block, projected, &mut fitted, ahead);
            std::mem::swap(&mut current.block, projected);
            claim.store(projected);
            dots(inner.next(), Entries::All, projected.part(), projected.part(), ahead);
            add_sums(&mut sums, projected);
            Ok(())
        })?;
        Ok(Totals { cross, inner: inner.finish(), weights: sums, ..Totals::default() })
    }
}

/// A step toward the nonnegative least-squares weights of each fibre.
struct Step<'a, T> {
    rule: Rule,
    gram: Block<T>,
    l1: ArrayView1<'a, f64>,
}

impl<T: Lanes> Step<'_, T> {
    fn take(
        &self,
        weights: &mut Block<T>,
        target: &Block<T>,
        fitted: &mut Block<T>,
        ahead: &mut Ahead,
    ) {
        let (rank, width) = (weights.rows(), weights.columns());
        match self.rule {
            Rule::Multiplicative => {
                fitted.reshape(rank, width);
                combine(fitted, Write::Replace, self.gram.part(), weights.part(), ahead);
                for k in 0..rank {
                    multiply(weights, k, target, fitted, [self.l1[k], 0.0], false);
                }
            }
            Rule::Coordinate { rounds } => {
                fitted.reshape(1, width);
                for k in (0..rounds).flat_map(|_| 0..rank) {
                    let row = self.gram.part_of(k..k + 1, 0..rank);
                    combine(fitted, Write::Replace, row, weights.part(), ahead);
                    descend(weights, k, target, fitted, self.l1[k], self.gram.row(k)[k].recip());
                }
            }
        }
    }
}
