//! The dispatches that passes are made of. Each step declares its buffers before the pass starts,
//! and then runs once for each tile.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use tenfold_core::Result;
use tenfold_plan::Need;
use tenfold_shaders::params::{Matrix, Params, Reduction};
use tenfold_shaders::{Choices, Kernel, Kind, Shape, Variant};

use crate::commands::Bindings;
use crate::pass::{Bound, Call, Pass, Slot};
use crate::pool::Role;
use crate::small::{BLOCK, Sums, blocks, unblock, unblock_transposed};

/// The most terms that a thread adds one after another in `f32`.
pub(crate) const CHAIN: usize = 1024;

/// Enough workgroups to fill a large device.
const WORKGROUPS: usize = 2048;

/// With fewer fibres, a workgroup spends more on writing its sums than on forming them.
const LEAST_FIBRES: usize = 256;

/// What reading a value costs, in multiply-adds, when work is estimated.
const READ_WORK: usize = 16;

pub(crate) fn work(rows: usize, rank: usize) -> usize {
    4 * blocks(rows) * (4 * blocks(rank) + READ_WORK)
}

/// The work of one product with a fibre of `rows` values, in whole panels of `shape`.
pub(crate) fn padded_work(rows: usize, shape: Shape) -> usize {
    work(rows.next_multiple_of(4 * shape.rows), 4 * shape.rank)
}

/// A kernel whose workgroups each take a chunk of the fibres, `parts` of them to a chunk.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    kernel: Kernel,
    parts: usize,
    /// The fibres in a chunk.
    fibres: usize,
    /// The blocks of fibres that a workgroup takes at once.
    step: usize,
}

impl Split {
    pub(crate) fn new(pass: &Pass<'_>, kernel: Kernel, parts: usize) -> Self {
        let coarseness = if pass.job().variant(kernel) == Variant::Coarse { 4 } else { 1 };
        let kernel = pass.job().tuned(kernel);
        let shape = kernel.shape;
        let (step, most) = match kernel.kind {
            Kind::Map => (shape.threads, shape.threads * CHAIN),
            _ => (shape.width, shape.slices() * CHAIN),
        };
        let fibres = (pass.view.fibres().saturating_mul(parts) / WORKGROUPS).max(LEAST_FIBRES);
        let fibres = (coarseness * fibres).min(most);
        Self { kernel, parts, fibres: fibres.next_multiple_of(4 * step), step }
    }

    /// Returns the number of chunks.
    pub(crate) fn dispatch(self, pass: &mut Pass<'_>, mut call: Call<'_>) -> Result<usize> {
        let chunks = pass.tile.fibres().div_ceil(self.fibres);
        call.params.chunk = pass.blocks().div_ceil(chunks).next_multiple_of(self.step) as u32;
        pass.dispatch(self.kernel, chunks * self.parts, call)?;
        Ok(chunks)
    }
}

/// Blocks of sums over all fibres, to which workgroups add through partial sums.
pub(crate) struct Total {
    partials: Slot,
    range: Range<usize>,
}

impl Total {
    fn new(pass: &mut Pass<'_>, blocks: usize, partials: Need) -> Self {
        Self {
            partials: pass.reserve(Role::Storage, partials),
            range: pass.reserve_totals(blocks * BLOCK),
        }
    }

    /// A loss, to which `groups` workgroups add for each panel of `shape`.
    pub(crate) fn of_loss(pass: &mut Pass<'_>, shape: Shape, groups: usize) -> Self {
        // Padding takes up to an eighth of a panel's fibres.
        Self::new(
            pass,
            1,
            Need { bytes: groups * BLOCK * size_of::<f32>(), fibres: 3 * shape.width },
        )
    }

    /// Runs `groups` workgroups of a kernel that leaves a loss, if `call` measures it.
    pub(crate) fn measure(
        &self,
        pass: &mut Pass<'_>,
        kernel: Kernel,
        groups: usize,
        call: Call<'_>,
    ) -> Result<()> {
        pass.dispatch(kernel, groups, Call { partials: Some(self.partials), ..call })?;
        if call.params.measure != 0 { self.add(pass, groups) } else { Ok(()) }
    }

    /// Adds in the first `count` partial sums.
    fn add(&self, pass: &mut Pass<'_>, count: usize) -> Result<()> {
        let (size, base) = (self.range.len() as u32, 2 * self.range.start as u32);
        let sums = Reduction { size, splits: count as u32, base, ..Reduction::default() };
        let totals = wgpu::Buffer::clone(pass.buffer(Pass::TOTALS));
        reduce(pass, self.partials, &totals, sums)
    }

    pub(crate) fn of<'t>(&self, totals: &'t [f64]) -> &'t [f64] {
        &totals[self.range.clone()]
    }
}

pub(crate) fn reduce(
    pass: &mut Pass<'_>,
    partials: Slot,
    out: &wgpu::Buffer,
    sums: Reduction,
) -> Result<()> {
    let threads = Kind::Reduce.kernel().shape.threads as u32;
    // Threads share a sum only as far as it takes to occupy the device, since that scatters reads.
    let most = if sums.size < 4096 { threads } else { threads / 8 };
    let sharers = (sums.splits / 4).next_power_of_two().min(most);
    let groups = sums.size.div_ceil(threads / sharers) as usize;
    let (commands, partials) = pass.commands_with(partials);
    let bindings = Bindings { x: Some(partials), out: Some(out), ..Bindings::default() };
    commands.dispatch(
        (Kind::Reduce.kernel(), Choices::default()),
        groups,
        &Reduction { sharers, ..sums },
        bindings,
    )
}

/// A kernel that sums over chunks of fibres, with its total.
pub(crate) struct Summing {
    split: Split,
    pub(crate) total: Total,
}

impl Summing {
    pub(crate) fn new(pass: &mut Pass<'_>, kernel: Kernel, parts: usize, blocks: usize) -> Self {
        let split = Split::new(pass, kernel, parts);
        let partials = Need { bytes: blocks * BLOCK * size_of::<f32>(), fibres: split.fibres };
        Self { split, total: Total::new(pass, blocks, partials) }
    }

    /// The map of a companion with `rank` rows.
    pub(crate) fn map(pass: &mut Pass<'_>, rank: usize) -> Self {
        pass.add_work(work(rank, 1));
        Self::new(pass, Kind::Map.kernel(), blocks(rank), blocks(rank))
    }

    pub(crate) fn run(&self, pass: &mut Pass<'_>, call: Call<'_>) -> Result<()> {
        let chunks =
            self.split.dispatch(pass, Call { partials: Some(self.total.partials), ..call })?;
        self.total.add(pass, chunks)
    }
}

/// A whole sweep or comparison in one kernel. It totals the map's sums, then matrices.
pub(crate) struct Fused {
    pub(crate) summing: Summing,
    rank: usize,
    rows: usize,
}

impl Fused {
    pub(crate) fn new(pass: &mut Pass<'_>, kernel: Kernel, rank: usize, matrices: usize) -> Self {
        let (rows, bands) = (pass.view.len, kernel.shape.bands(rank));
        let products = if kernel.kind == Kind::Compare { 4 * matrices } else { 2 };
        pass.add_work(bands * products * padded_work(rows, kernel.shape));
        let summing =
            Summing::new(pass, kernel, bands, (1 + matrices * blocks(rows)) * blocks(rank));
        Self { summing, rank, rows }
    }

    pub(crate) fn sums(&self, totals: &[f64]) -> Sums {
        Sums::new(self.summing.total.of(totals), self.rank)
    }

    /// Matrix number `index`, `rank × rows`.
    pub(crate) fn matrix(&self, totals: &[f64], index: usize) -> Array2<f64> {
        let start = (1 + index * blocks(self.rows)) * blocks(self.rank) * BLOCK;
        unblock_transposed(&self.summing.total.of(totals)[start..], self.rows, self.rank)
    }
}

/// `Σ x yᵀ`, for `x` with `rows` rows and `y` with `rank`.
pub(crate) struct Gram {
    summing: Summing,
    rows: usize,
    rank: Option<usize>,
}

impl Gram {
    /// With no `rank`, `y` is `x`.
    pub(crate) fn new(pass: &mut Pass<'_>, rows: usize, rank: Option<usize>) -> Self {
        let columns = rank.unwrap_or(rows);
        let kernel = Kernel::gram(rows, columns, rank.is_none());
        let parts = rows.div_ceil(4 * kernel.shape.rows) * kernel.shape.bands(columns);
        pass.add_work(work(rows, columns));
        let summing = Summing::new(pass, kernel, parts, blocks(rows) * blocks(columns));
        Self { summing, rows, rank }
    }

    pub(crate) fn run(&self, pass: &mut Pass<'_>, x: &Bound, y: &Bound) -> Result<()> {
        let params = Params { symmetric: self.rank.is_none().into(), ..Params::default() };
        self.summing.run(pass, Call { x: Some(x), y: Some(y), params, ..Call::default() })
    }

    pub(crate) fn result(&self, totals: &[f64]) -> Array2<f64> {
        let mut gram =
            unblock(self.summing.total.of(totals), self.rows, self.rank.unwrap_or(self.rows));
        if self.rank.is_none() {
            for row in 0..self.rows {
                (0..row).for_each(|column| gram[[column, row]] = gram[[row, column]]);
            }
        }
        gram
    }

    /// `Σ y xᵀ`.
    pub(crate) fn transposed(&self, totals: &[f64]) -> Array2<f64> {
        let Some(rank) = self.rank else { return self.result(totals) };
        unblock_transposed(self.summing.total.of(totals), self.rows, rank)
    }
}

/// The workgroups that cover one split of a product.
fn product_groups(pass: &Pass<'_>, matrix: Matrix, shape: Shape) -> usize {
    (matrix.rows as usize).div_ceil(shape.rank) * pass.blocks().div_ceil(shape.width)
}

/// `matrix · x`.
pub(crate) struct Product {
    matrix: Matrix,
    rank: usize,
    /// For a long mode, the number of splits, and room for the result of each.
    splits: Option<(usize, Slot)>,
}

impl Product {
    /// `matrix` is `rank × rows`.
    pub(crate) fn new(pass: &mut Pass<'_>, matrix: Matrix, (rank, rows): (usize, usize)) -> Self {
        pass.add_work(work(rows, rank));
        let splits = rows.div_ceil(CHAIN);
        Self {
            matrix,
            rank,
            splits: (splits > 1).then(|| (splits, pass.reserve_rows(splits * rank))),
        }
    }

    pub(crate) fn run(&self, pass: &mut Pass<'_>, x: &Bound, out: &Bound) -> Result<()> {
        let kernel = pass.job().tuned(Kind::Product.for_rank(self.rank));
        let groups = product_groups(pass, self.matrix, kernel.shape);
        let params =
            Params { matrix: self.matrix, chunk: blocks(CHAIN) as u32, ..Params::default() };
        let call = Call { x: Some(x), out: Some(out), params, ..Call::default() };
        let Some((splits, slot)) = self.splits else { return pass.dispatch(kernel, groups, call) };

        let partials = pass.packed(slot, self.rank, 0);
        pass.dispatch(kernel, groups * splits, Call { out: Some(&partials), ..call })?;
        let size = (self.rank * pass.tile.fibres()) as u32;
        let run = if pass.tile.batches > 1 { size } else { pass.tile.after as u32 };
        let (base, stride) = (out.operand.base, out.operand.row_step);
        let sums =
            Reduction { size, splits: splits as u32, base, run, stride, ..Reduction::default() };
        reduce(pass, slot, &out.buffer, sums)
    }
}

/// The data set against `basis · h`.
pub(crate) struct Residual {
    basis: Matrix,
    kernel: Kernel,
    pub(crate) loss: Total,
}

impl Residual {
    pub(crate) fn new(pass: &mut Pass<'_>, basis: ArrayView2<'_, f64>) -> Self {
        let (rows, rank) = basis.dim();
        let kernel = pass.job().tuned(Kind::Residual.for_rank(rows));
        let loss = Total::of_loss(pass, kernel.shape, kernel.shape.bands(rows));
        pass.add_work(2 * work(rows, rank));
        Self { basis: pass.small.matrix(basis), kernel, loss }
    }

    /// `call` has the weights as `x` and the data as `y`.
    pub(crate) fn run(&self, pass: &mut Pass<'_>, mut call: Call<'_>) -> Result<()> {
        let groups = product_groups(pass, self.basis, self.kernel.shape);
        (call.params.matrix, call.params.chunk) = (self.basis, self.basis.columns);
        self.loss.measure(pass, self.kernel, groups, call)
    }
}
