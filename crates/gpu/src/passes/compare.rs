//! Model, compare, accumulate.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use tenfold_core::{Compared, Comparison, Loss, Result, Tensor};
use tenfold_shaders::params::{Params, Reduction};
use tenfold_shaders::{Kernel, Kind, Operation};

use crate::input::Input;
use crate::job::Job;
use crate::output::{Output, replace};
use crate::pass::{Bound, Call, Pass, Slot};
use crate::small::{BLOCK, Sums, blocks, loss, unblock_transposed};
use crate::steps::{CHAIN, Fused, Gram, Product, Residual, Summing, Total, padded_work, reduce};

pub(crate) fn run(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    basis: ArrayView2<'_, f64>,
    weights: &mut Tensor<'static>,
    comparison: Comparison<'_>,
) -> Result<Compared> {
    let Comparison { loss, missing, measure, update } = comparison;
    let operation = match loss {
        Loss::Frobenius => Operation::Frobenius,
        Loss::KullbackLeibler => Operation::KullbackLeibler,
        Loss::ItakuraSaito => Operation::ItakuraSaito,
    };
    let params = Params { measure: measure.into(), missing: missing.into(), ..Params::default() };
    let mut call = Call { operation, params, ..Call::default() };
    let Some(penalty) = update else {
        let loss = if measure { measured(job, x, mode, basis, weights, call)? } else { 0.0 };
        return Ok(Compared { loss, ..Compared::default() });
    };

    replace(job, weights, |weights, contents| {
        let mut pass = Pass::new(job, x.view(mode))?;
        let x = Input::new(&mut pass, x, mode)?;
        let mut weights = Output::new(&mut pass, weights, mode, contents)?;
        // Under the KL divergence `v` is all ones, so its products need no kernel.
        call.denominator = missing || loss != Loss::KullbackLeibler;
        let l1 = if call.denominator {
            penalty.l1.to_owned()
        } else {
            basis.sum_axis(Axis(0)) + penalty.l1
        };
        call.params.penalty = pass.small.penalty(l1.view(), penalty.l2);
        call.params.matrix = pass.small.matrix(basis.t());

        let update = Update::new(&mut pass, basis, call);
        pass.run(|pass| {
            let (x, h) = (x.open(pass)?, weights.open(pass)?);
            update.run(pass, &x, &h, call)?;
            weights.close(pass, &h)
        })?;
        weights.finish(&mut pass)?;
        Ok(update.results(&pass.finish()?, call))
    })
}

fn measured(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    basis: ArrayView2<'_, f64>,
    weights: &Tensor<'_>,
    call: Call<'_>,
) -> Result<f64> {
    let mut pass = Pass::new(job, x.view(mode))?;
    let (x, weights) = (Input::new(&mut pass, x, mode)?, Input::new(&mut pass, weights, mode)?);
    let residual = Residual::new(&mut pass, basis);
    pass.run(|pass| {
        let (x, h) = (x.open(pass)?, weights.open(pass)?);
        residual.run(pass, Call { x: Some(&h), y: Some(&x), ..call })
    })?;
    Ok(loss(residual.loss.of(&pass.finish()?)))
}

/// The work of an update on one tile.
enum Update {
    Fused(Fused),
    Recomputed(Recomputed),
    Staged(Staged),
}

/// An update along a long mode, or at a high rank. One kernel forms `u` and `v` for the step of the weights, and
/// another forms them anew for the totals, so they never reach device memory.
struct Recomputed {
    rows: usize,
    rank: usize,
    /// 1 for `u` alone, and 2 with `v`.
    parts: usize,
    project: Kernel,
    loss: Total,
    /// `basisᵀ` times each part.
    projected: Slot,
    /// If the mode is split, the number of splits, and room for the projections of each.
    splits: Option<(usize, Slot)>,
    map: Summing,
    crosses: Summing,
}

/// An update whose `u` and `v` go through device memory.
struct Staged {
    rank: usize,
    residual: Residual,
    /// `u`, then `v` if it is needed.
    gradient: Slot,
    /// `basisᵀ` times each of those.
    project: Product,
    projected: Slot,
    map: Summing,
    /// Each of those times `hᵀ`.
    crosses: Vec<Gram>,
}

impl Update {
    fn new(pass: &mut Pass<'_>, basis: ArrayView2<'_, f64>, call: Call<'_>) -> Self {
        let ((rows, rank), parts) = (basis.dim(), 1 + usize::from(call.denominator));
        let (job, holds_all) = (pass.job(), |kernel: &Kernel| kernel.shape.bands(rank) == 1);
        let whole = Kernel::fused(&[Kind::Compare], rows, rank).into_iter().filter(holds_all);
        let gradient = Some(Kind::WeightsGradient.for_rank(rank)).filter(holds_all);
        if let Some(kernel) = job.fusing(whole) {
            Self::Fused(Fused::new(pass, kernel, rank, parts))
        } else if let Some(kernel) = job.fusing(gradient) {
            Self::Recomputed(Recomputed::new(pass, kernel, rank, parts))
        } else {
            Self::Staged(Staged {
                rank,
                residual: Residual::new(pass, basis),
                gradient: pass.reserve_rows(parts * rows),
                project: Product::new(pass, call.params.matrix, (rank, rows)),
                projected: pass.reserve_rows(parts * rank),
                map: Summing::map(pass, rank),
                crosses: (0..parts).map(|_| Gram::new(pass, rows, Some(rank))).collect(),
            })
        }
    }

    fn run(&self, pass: &mut Pass<'_>, x: &Bound, h: &Bound, call: Call<'_>) -> Result<()> {
        match self {
            Self::Fused(fused) => {
                fused.summing.run(pass, Call { x: Some(x), out: Some(h), ..call })
            }
            Self::Recomputed(recomputed) => recomputed.run(pass, x, h, call),
            Self::Staged(staged) => staged.run(pass, x, h, call),
        }
    }

    fn results(&self, totals: &[f64], call: Call<'_>) -> Compared {
        let (loss, sums) = match self {
            Self::Fused(fused) => (loss(fused.summing.total.of(totals)), fused.sums(totals)),
            Self::Recomputed(Recomputed { rank, loss: total, map, .. })
            | Self::Staged(Staged { rank, residual: Residual { loss: total, .. }, map, .. }) => {
                (loss(total.of(totals)), Sums::new(map.total.of(totals), *rank))
            }
        };
        let matrix = |part: usize| match self {
            Self::Fused(fused) => fused.matrix(totals, part),
            Self::Recomputed(Recomputed { rows, rank, crosses, .. }) => {
                let start = part * blocks(*rows) * blocks(*rank) * BLOCK;
                unblock_transposed(&crosses.total.of(totals)[start..], *rows, *rank)
            }
            Self::Staged(staged) => staged.crosses[part].transposed(totals),
        };
        let (numerator, weights) = (matrix(0), sums.weights());
        let denominator = if call.denominator {
            matrix(1)
        } else {
            Array2::from_shape_fn(numerator.dim(), |(component, _)| weights.sum[component])
        };
        Compared { loss, numerator, denominator, weights }
    }
}

impl Recomputed {
    fn new(pass: &mut Pass<'_>, project: Kernel, rank: usize, parts: usize) -> Self {
        let (rows, shape) = (pass.view.len, project.shape);
        let (splits, bands) = (rows.div_ceil(CHAIN), rows.div_ceil(4 * shape.rows));
        let project = pass.job().tuned(project);
        let sums = parts * blocks(rows) * blocks(rank);
        pass.add_work(4 * parts * padded_work(rows, shape));
        Self {
            rows,
            rank,
            parts,
            project,
            loss: Total::of_loss(pass, project.shape, splits * parts),
            projected: pass.reserve_rows(parts * rank),
            splits: (splits > 1).then(|| (splits, pass.reserve_rows(splits * parts * rank))),
            map: Summing::map(pass, rank),
            crosses: Summing::new(pass, Kind::BasisGradient.for_rank(rank), parts * bands, sums),
        }
    }

    fn run(&self, pass: &mut Pass<'_>, x: &Bound, h: &Bound, call: Call<'_>) -> Result<()> {
        let (splits, slot) = self.splits.unwrap_or((1, self.projected));
        let (both, out) =
            (Call { x: Some(x), y: Some(h), ..call }, pass.packed(slot, self.rank, 0));
        let params = Params { chunk: blocks(CHAIN) as u32, ..call.params };
        let groups = splits * self.parts * pass.blocks().div_ceil(self.project.shape.width);
        self.loss.measure(pass, self.project, groups, Call { out: Some(&out), params, ..both })?;

        let projected = Vec::from_iter(
            (0..self.parts).map(|part| pass.packed(self.projected, self.rank, part)),
        );
        if splits > 1 {
            let size = (self.parts * self.rank * pass.tile.fibres()) as u32;
            let sums = Reduction { size, splits: splits as u32, run: size, ..Reduction::default() };
            reduce(pass, slot, &projected[0].buffer, sums)?;
        }
        self.map
            .run(pass, Call { x: projected.first(), y: projected.get(1), out: Some(h), ..call })?;
        self.crosses.run(pass, both)
    }
}

impl Staged {
    fn run(&self, pass: &mut Pass<'_>, x: &Bound, h: &Bound, call: Call<'_>) -> Result<()> {
        let parts = |slot, rows| {
            Vec::from_iter((0..self.crosses.len()).map(|part| pass.packed(slot, rows, part)))
        };
        let (gradient, projected) =
            (parts(self.gradient, pass.view.len), parts(self.projected, self.rank));
        let mut compare = Call { x: Some(h), y: Some(x), out: Some(&gradient[0]), ..call };

        self.residual.run(pass, compare)?;
        for (part, out) in gradient.iter().zip(&projected) {
            self.project.run(pass, part, out)?;
        }
        self.map
            .run(pass, Call { x: projected.first(), y: projected.get(1), out: Some(h), ..call })?;
        compare.params.measure = 0;
        self.residual.run(pass, compare)?;
        gradient.iter().zip(&self.crosses).try_for_each(|(part, cross)| cross.run(pass, part, h))
    }
}
