//! Project, map, accumulate.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};
use tenfold_core::{Contrast, Map, Result, Rule, Tensor, Totals};
use tenfold_shaders::params::Params;
use tenfold_shaders::{Kernel, Kind, Operation};

use crate::input::Input;
use crate::job::Job;
use crate::output::{Output, replace};
use crate::pass::{Bound, Call, Pass, Slot};
use crate::small::{Sums, blocks};
use crate::steps::{Fused, Gram, Product, Summing};

/// With more rounds of coordinate descent, a fused kernel would loop longer than drivers allow.
const MOST_FUSED_ROUNDS: u32 = 16;

/// The most products of blocks that a thread makes in one dispatch of coordinate descent.
const COORDINATE_STEPS: usize = 1 << 14;

pub(crate) fn run(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    projection: ArrayView2<'_, f64>,
    map: Map<'_>,
) -> Result<Totals> {
    let (operation, measure) = match map {
        Map::Identity => (Operation::Identity, false),
        Map::Contrast { contrast: Contrast::LogCosh, measure } => (Operation::LogCosh, measure),
        Map::Contrast { contrast: Contrast::Gaussian, measure } => (Operation::Gaussian, measure),
        Map::Contrast { contrast: Contrast::Kurtosis, measure } => (Operation::Kurtosis, measure),
        Map::Nonnegative { rule, weights, gram, l1 } => {
            return replace(job, weights, |weights, contents| {
                let mut pass = Pass::new(job, x.view(mode))?;
                let x = Input::new(&mut pass, x, mode)?;
                let weights = Output::new(&mut pass, weights, mode, contents)?;
                nonnegative(pass, &x, projection, weights, (rule, gram, l1))
            });
        }
    };
    let mut pass = Pass::new(job, x.view(mode))?;
    let x = Input::new(&mut pass, x, mode)?;
    let params = Params { measure: measure.into(), ..Params::default() };
    let sweep = Sweep::new(&mut pass, projection, operation, params);
    pass.run(|pass| x.open(pass).and_then(|x| sweep.run(pass, &x, None)))?;

    let (cross, sums) = sweep.results(&pass.finish()?);
    let mut sums = sums.map(|sums| sums.0.slice(s![..3, ..]).to_owned()).unwrap_or_default();
    if !measure && !sums.is_empty() {
        sums.row_mut(0).fill(0.0);
    }
    Ok(Totals { cross, sums, ..Totals::default() })
}

fn nonnegative(
    mut pass: Pass<'_>,
    x: &Input<'_>,
    projection: ArrayView2<'_, f64>,
    mut weights: Output<'_>,
    (rule, gram, l1): (Rule, ArrayView2<'_, f64>, ArrayView1<'_, f64>),
) -> Result<Totals> {
    let rank = projection.nrows();
    let (operation, rounds) = match rule {
        Rule::Multiplicative => (Operation::Multiplicative, 1),
        Rule::Coordinate { rounds } => (Operation::Coordinate, rounds),
    };
    let params = Params {
        coupling: pass.small.coupling(gram),
        penalty: pass.small.penalty(l1, Array1::zeros(rank).view()),
        rounds: rounds as u32,
        ..Params::default()
    };
    pass.add_work(rounds * rank * rank);
    let sweep = Sweep::new(&mut pass, projection, operation, params);
    let inner = Gram::new(&mut pass, rank, None);
    pass.run(|pass| {
        let (x, h) = (x.open(pass)?, weights.open(pass)?);
        sweep.run(pass, &x, Some(&h))?;
        inner.run(pass, &h, &h)?;
        weights.close(pass, &h)
    })?;
    weights.finish(&mut pass)?;

    let totals = pass.finish()?;
    let (cross, sums) = sweep.results(&totals);
    let weights = sums.map(|sums| sums.weights()).unwrap_or_default();
    Ok(Totals { cross, inner: inner.result(&totals), weights, ..Totals::default() })
}

/// The work of a sweep on one tile.
struct Sweep {
    operation: Operation,
    params: Params,
    form: Form,
}

enum Form {
    Fused(Fused),
    Staged(Box<Staged>),
}

/// A product, a map and a Gram matrix, with the projection in device memory between them.
struct Staged {
    rank: usize,
    project: Product,
    projected: Slot,
    /// `gram · h`, for a multiplicative step.
    couple: Option<(Product, Slot)>,
    map: Option<Summing>,
    cross: Gram,
}

impl Sweep {
    fn new(
        pass: &mut Pass<'_>,
        projection: ArrayView2<'_, f64>,
        operation: Operation,
        params: Params,
    ) -> Self {
        let (rank, rows) = projection.dim();
        let params = Params { matrix: pass.small.matrix(projection), ..params };
        let is_contrast =
            matches!(operation, Operation::LogCosh | Operation::Gaussian | Operation::Kurtosis);
        // Under a contrast the components are independent, so workgroups may take them in bands.
        let kinds = if is_contrast { &[Kind::Sweep, Kind::LongSweep][..] } else { &[Kind::Sweep] };
        let kernels = Kernel::fused(kinds, rows, rank).into_iter().filter(|kernel| {
            (is_contrast || kernel.shape.bands(rank) == 1) && params.rounds <= MOST_FUSED_ROUNDS
        });
        let form = if let Some(kernel) = pass.job().fusing(kernels) {
            Form::Fused(Fused::new(pass, kernel, rank, 1))
        } else {
            Form::Staged(Box::new(Staged {
                rank,
                project: Product::new(pass, params.matrix, (rank, rows)),
                projected: pass.reserve_rows(rank),
                couple: (operation == Operation::Multiplicative).then(|| {
                    (Product::new(pass, params.coupling, (rank, rank)), pass.reserve_rows(rank))
                }),
                map: (operation != Operation::Identity).then(|| Summing::map(pass, rank)),
                cross: Gram::new(pass, rows, Some(rank)),
            }))
        };
        Self { operation, params, form }
    }

    fn run(&self, pass: &mut Pass<'_>, x: &Bound, weights: Option<&Bound>) -> Result<()> {
        let call = Call { operation: self.operation, params: self.params, ..Call::default() };
        match &self.form {
            Form::Fused(fused) => {
                fused.summing.run(pass, Call { x: Some(x), out: weights, ..call })
            }
            Form::Staged(staged) => staged.run(pass, x, weights, call),
        }
    }

    /// `Σ q xᵀ`, and the map's sums if it has any.
    fn results(&self, totals: &[f64]) -> (Array2<f64>, Option<Sums>) {
        match &self.form {
            Form::Fused(fused) => {
                let mapped = self.operation != Operation::Identity;
                (fused.matrix(totals, 0), mapped.then(|| fused.sums(totals)))
            }
            Form::Staged(staged) => {
                let Staged { rank, map, cross, .. } = &**staged;
                let sums = map.as_ref().map(|map| Sums::new(map.total.of(totals), *rank));
                (cross.transposed(totals), sums)
            }
        }
    }
}

impl Staged {
    fn run(
        &self,
        pass: &mut Pass<'_>,
        x: &Bound,
        weights: Option<&Bound>,
        call: Call<'_>,
    ) -> Result<()> {
        let p = pass.packed(self.projected, self.rank, 0);
        self.project.run(pass, x, &p)?;
        let q = weights.unwrap_or(&p);
        let call = Call { out: Some(q), ..call };
        match (&self.map, &self.couple) {
            (None, _) => {}
            (Some(map), Some((couple, slot))) => {
                let coupled = pass.packed(*slot, self.rank, 0);
                couple.run(pass, q, &coupled)?;
                map.run(pass, Call { x: Some(&p), y: Some(&coupled), denominator: true, ..call })?;
            }
            (Some(map), None) => {
                if call.operation == Operation::Coordinate {
                    self.descend(pass, Call { x: Some(&p), ..call })?;
                }
                map.run(pass, call)?;
            }
        }
        self.cross.run(pass, x, q)
    }

    fn descend(&self, pass: &mut Pass<'_>, mut call: Call<'_>) -> Result<()> {
        let kernel = Kind::Coordinate.kernel();
        let (height, groups) = (blocks(self.rank), pass.blocks().div_ceil(kernel.shape.threads));
        let chunk = (COORDINATE_STEPS / height).max(1);
        for first in (0..call.params.rounds).flat_map(|_| (0..height).step_by(chunk)) {
            (call.params.first, call.params.chunk) = (first as u32, chunk as u32);
            pass.dispatch(kernel, groups, call)?;
        }
        Ok(())
    }
}
