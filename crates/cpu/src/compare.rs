//! Model, compare, accumulate: the model of each panel lives only in cache.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use tenfold_core::{Backend, Compared, Comparison, Loss, Penalty, Result, Tensor, View};

use crate::block::{Accumulator, Block};
use crate::kernel::Write;
use crate::lanes::Lanes;
use crate::panel::Panel;
use crate::shared::Shared;
use crate::threads::Cost;
use crate::tiling::Tiling;
use crate::weights::{add_sums, merge_sums, multiply, no_sums, writable};
use crate::{Cpu, divergence};

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: usize,
    basis: ArrayView2<'_, f64>,
    weights: &mut Tensor<'static>,
    comparison: Comparison<'_>,
) -> Result<Compared> {
    let (view, rank) = (x.view(mode), basis.ncols());
    let tiling = Tiling::whole::<T>(cpu, view, 2);
    let pass = Pass { cpu, x, tiling, comparison, components: Block::<T>::from_matrix(basis.t()) };
    let cost = Cost {
        work: view.size() * rank.max(16),
        block_bytes: tiling.bytes::<T>(2, rank),
        totals: 1,
    };
    let Some(penalty) = comparison.update else {
        let weights = cpu.load(weights)?;
        let parts = cpu.split(tiling.panels(), cost, |panels| pass.measure(panels, &weights))?;
        return Ok(Compared { loss: parts.iter().sum(), ..Compared::default() });
    };

    // Where `v` is 1 throughout, its two products are sums that are known already.
    let flat = comparison.loss == Loss::KullbackLeibler && !comparison.missing;
    let basis_sums = flat.then(|| basis.sum_axis(Axis(0)));
    let weights = writable(cpu, weights, mode)?;
    let block_bytes = tiling.bytes::<T>(3, 3 * rank);
    let cost = Cost { work: 4 * cost.work, block_bytes, totals: 2 * rank * view.len };
    let parts = cpu.split(tiling.panels(), cost, |panels| {
        pass.update(panels, &weights, penalty, basis_sums.as_ref())
    })?;
    let merge = |a: Compared, b: Compared| Compared {
        loss: a.loss + b.loss,
        numerator: a.numerator + b.numerator,
        denominator: a.denominator + b.denominator,
        weights: merge_sums(a.weights, &b.weights),
    };
    let mut total = parts.into_iter().reduce(merge).unwrap_or_default();
    if flat {
        total.denominator = Array2::from_shape_fn((rank, view.len), |(k, _)| total.weights.sum[k]);
    }
    Ok(total)
}

struct Pass<'a, 'c, T> {
    cpu: &'a Cpu,
    x: &'a Tensor<'a>,
    tiling: Tiling,
    comparison: Comparison<'c>,
    /// The basis, transposed.
    components: Block<T>,
}

impl<T: Lanes> Pass<'_, '_, T> {
    fn measure(&self, panels: Range<usize>, weights: &Tensor<'_>) -> Result<f64> {
        let Self { cpu, x, tiling, comparison, components } = self;
        let (rank, view) = (components.rows(), tiling.view);
        let (mut data, mut model) = (Panel::of(tiling), Panel::of(tiling));
        let mut h = Panel::companion(tiling, rank);
        let mut loss = 0.0;
        for index in panels.filter(|_| comparison.measure) {
            let fibres = tiling.fibres(index);
            data.load(*x, view, 0..view.len, fibres.clone())?;
            h.load(weights, View { len: rank, ..view }, 0..rank, fibres.clone())?;
            model.synthesize(components, &h.block, &mut tiling.ahead(x, index + 1, 0..view.len));
            loss += divergence::total(comparison.loss, &data.block, &model.block);
            cpu.monitor.advance(fibres.len() * view.len)?;
        }
        Ok(loss)
    }

    fn update(
        &self,
        panels: Range<usize>,
        weights: &Shared<'_, T>,
        penalty: Penalty<'_>,
        basis_sums: Option<&Array1<f64>>,
    ) -> Result<Compared> {
        let Self { cpu, x, tiling, comparison, components } = self;
        let (rank, len) = (components.rows(), tiling.view.len);
        let (mut data, mut u) = (Panel::of(tiling), Panel::of(tiling));
        let mut v = basis_sums.is_none().then(|| Panel::of(tiling));
        let mut h = Panel::companion(tiling, rank);
        let (mut gain, mut cost) =
            (Block::zeros(rank, tiling.width), Block::zeros(rank, tiling.width));
        for (k, &sum) in basis_sums.into_iter().flatten().enumerate() {
            cost.row_mut(k).fill(T::of(sum));
        }
        let mut numerator = Accumulator::new(rank, len);
        let mut denominator = Accumulator::new(rank, if v.is_some() { len } else { 0 });
        let (mut loss, mut sums) = (0.0, no_sums(rank));
        for index in panels {
            let fibres = tiling.fibres(index);
            data.load(*x, tiling.view, 0..len, fibres.clone())?;
            let ahead = &mut tiling.ahead(x, index + 1, 0..len);
            // SAFETY: panels do not overlap, and each belongs to one part.
            let mut claim = unsafe { weights.claim(fibres.clone()) };
            claim.load(&mut h)?;

            u.synthesize(components, &h.block, ahead);
            if comparison.measure {
                loss += divergence::total(comparison.loss, &data.block, &u.block);
            }
            self.gradient_parts(&data, &mut u, v.as_mut());
            u.operand().project(components.part(), &mut gain, Write::Replace, ahead);
            if let Some(v) = &v {
                v.operand().project(components.part(), &mut cost, Write::Replace, ahead);
            }
            for k in 0..rank {
                let damped = comparison.loss == Loss::ItakuraSaito;
                multiply(&mut h.block, k, &gain, &cost, [penalty.l1[k], penalty.l2[k]], damped);
            }
            claim.store(&h.block);
            add_sums(&mut sums, &h.block);

            u.synthesize(components, &h.block, ahead);
            self.gradient_parts(&data, &mut u, v.as_mut());
            u.operand().accumulate(&h.block, numerator.next(), ahead);
            if let Some(v) = &v {
                v.operand().accumulate(&h.block, denominator.next(), ahead);
            }
            cpu.monitor.advance(fibres.len() * len)?;
        }
        Ok(Compared {
            loss,
            numerator: numerator.finish(),
            denominator: denominator.finish(),
            weights: sums,
        })
    }

    fn gradient_parts(&self, data: &Panel<T>, u: &mut Panel<T>, v: Option<&mut Panel<T>>) {
        match v {
            Some(v) => divergence::gradient_parts(
                self.comparison.loss,
                &data.block,
                &mut u.block,
                &mut v.block,
            ),
            None => divergence::ratio(&data.block, &mut u.block),
        }
    }
}
