//! Model, compare, accumulate: the model of each panel lives only in cache.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use tenfold_core::{Backend, Compared, Comparison, FLOOR, Loss, Penalty, Result, Tensor, View};

use crate::Cpu;
use crate::block::{Accumulator, Block};
use crate::kernel::Write;
use crate::lanes::{Lanes, sum_pairs, vectorized};
use crate::panel::Panel;
use crate::shared::Shared;
use crate::threads::Cost;
use crate::tiling::Tiling;
use crate::weights::{add_sums, at_least, merge_sums, no_sums, update, writable};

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
            loss += divergence(comparison, &data.block, &model.block);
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
                loss += divergence(comparison, &data.block, &u.block);
            }
            gradient_parts(comparison, &data.block, &mut u.block, v.as_mut().map(|v| &mut v.block));
            u.project(components.part(), &mut gain, Write::Replace, ahead);
            if let Some(v) = &v {
                v.project(components.part(), &mut cost, Write::Replace, ahead);
            }
            step(comparison.loss, penalty, &mut h.block, &gain, &cost);
            claim.store(&h.block);
            add_sums(&mut sums, &h.block);

            u.synthesize(components, &h.block, ahead);
            gradient_parts(comparison, &data.block, &mut u.block, v.as_mut().map(|v| &mut v.block));
            u.accumulate(&h.block, numerator.next(), ahead);
            if let Some(v) = &v {
                v.accumulate(&h.block, denominator.next(), ahead);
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
}

/// The total loss of a panel's model.
fn divergence<T: Lanes>(comparison: &Comparison<'_>, data: &Block<T>, model: &Block<T>) -> f64 {
    let (floor, tiny) = (T::of(FLOOR), T::min_positive_value());
    match comparison.loss {
        Loss::Frobenius => total(comparison.missing, data, model, |x, m| (x - m) * (x - m)) / 2.0,
        Loss::KullbackLeibler => total(
            comparison.missing,
            data,
            model,
            #[inline(always)]
            |x, m| {
                let m = at_least(floor, m);
                x * at_least(tiny, x / m).logarithm() + (m - x)
            },
        ),
        Loss::ItakuraSaito => total(
            comparison.missing,
            data,
            model,
            #[inline(always)]
            |x, m| {
                let ratio = at_least(tiny, x / at_least(floor, m));
                (ratio - T::one()) - ratio.logarithm()
            },
        ),
    }
}

fn total<T: Lanes>(
    missing: bool,
    data: &Block<T>,
    model: &Block<T>,
    term: impl Fn(T, T) -> T,
) -> f64 {
    vectorized(
        #[inline(always)]
        || {
            let mut total = 0.0;
            for row in 0..data.rows() {
                total += sum_pairs(
                    data.row(row),
                    model.row(row),
                    #[inline(always)]
                    |x, m| {
                        let term = term(x, m);
                        if missing & x.is_nan() { T::zero() } else { term }
                    },
                );
            }
            total
        },
    )
}

/// Turns the model in `u` into `x m^(β−2)`, and writes `m^(β−1)` to `v` if that is wanted.
fn gradient_parts<T: Lanes>(
    comparison: &Comparison<'_>,
    data: &Block<T>,
    u: &mut Block<T>,
    v: Option<&mut Block<T>>,
) {
    let floor = T::of(FLOOR);
    let Some(v) = v else {
        // The padding is 0 / FLOOR, so whole lines can go through.
        let (pitch, padded) = (data.pitch(), data.padded_columns());
        let rows = u.values_mut().chunks_exact_mut(pitch).zip(data.values().chunks_exact(pitch));
        return vectorized(
            #[inline(always)]
            || {
                for (u, x) in rows.take(data.rows()) {
                    let lines = u[..padded].chunks_exact_mut(T::LINE).zip(x.chunks_exact(T::LINE));
                    for (u, x) in lines {
                        for lane in 0..T::LINE {
                            u[lane] = x[lane] / at_least(floor, u[lane]);
                        }
                    }
                }
            },
        );
    };
    v.reshape(data.rows(), data.columns());
    match comparison.loss {
        Loss::Frobenius => both_parts(data, u, v, |x, m| (x, m)),
        Loss::KullbackLeibler => both_parts(data, u, v, |x, m| (x / at_least(floor, m), T::one())),
        Loss::ItakuraSaito => both_parts(data, u, v, |x, m| {
            let inverse = at_least(floor, m).recip();
            (x * inverse * inverse, inverse)
        }),
    }
}

fn both_parts<T: Lanes>(
    data: &Block<T>,
    u: &mut Block<T>,
    v: &mut Block<T>,
    parts: impl Fn(T, T) -> (T, T),
) {
    vectorized(
        #[inline(always)]
        || {
            for row in 0..data.rows() {
                for ((u, v), &x) in u.row_mut(row).iter_mut().zip(v.row_mut(row)).zip(data.row(row))
                {
                    let both = parts(x, *u);
                    (*u, *v) = if x.is_nan() { (T::zero(), T::zero()) } else { both };
                }
            }
        },
    );
}

/// The multiplicative update of a panel's weights.
fn step<T: Lanes>(
    loss: Loss,
    penalty: Penalty<'_>,
    h: &mut Block<T>,
    gain: &Block<T>,
    cost: &Block<T>,
) {
    let (floor, damped) = (T::of(FLOOR), loss == Loss::ItakuraSaito);
    for k in 0..h.rows() {
        let (l1, l2) = (T::of(penalty.l1[k]), T::of(penalty.l2[k]));
        update(h.row_mut(k), gain.row(k), cost.row(k), |h, gain, cost| {
            let ratio = gain / at_least(floor, cost + l1 + l2 * h);
            at_least(floor, h * if damped { ratio.sqrt() } else { ratio })
        });
    }
}
