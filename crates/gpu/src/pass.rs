//! One pass: first its buffers are declared, then its tiles are planned and run.

use std::ops::Range;
use std::sync::Arc;

use tenfold_core::{Counter, Error, Result, View};
use tenfold_plan::{Limits, Need, Plan, Refusal, Tile, plan};
use tenfold_shaders::params::{Operand, Params};
use tenfold_shaders::{Choices, Format, Kernel, Operation, Stored, Walk};

use crate::commands::{Bindings, Commands};
use crate::encoding::Terms;
use crate::job::Job;
use crate::pool::{Buffer, Role};
use crate::small::Small;

/// Tiles of fewer fibres leave most of a workgroup idle, so a pass would sooner take more memory.
const FEW_FIBRES: usize = 128;

/// A buffer that a pass has declared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot(usize);

/// The current tile of a tensor, ready for a kernel.
#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) operand: Operand,
    pub(crate) format: Format,
}

/// One dispatch over the current tile.
#[derive(Clone, Copy, Default)]
pub(crate) struct Call<'a> {
    pub(crate) x: Option<&'a Bound>,
    pub(crate) y: Option<&'a Bound>,
    pub(crate) out: Option<&'a Bound>,
    pub(crate) partials: Option<Slot>,
    pub(crate) operation: Operation,
    pub(crate) denominator: bool,
    /// Those that describe the operands and the tile are filled in.
    pub(crate) params: Params,
}

pub(crate) struct Pass<'j> {
    pub(crate) commands: Commands<'j>,
    pub(crate) view: View,
    pub(crate) small: Small,
    pub(crate) tile: Tile,
    pub(crate) next_tile: Option<Tile>,
    /// The number of the current tile.
    pub(crate) turn: usize,
    /// Whether tiles travel to or from the host, so that each must be submitted at once.
    pub(crate) streams: bool,
    walk: Walk,
    work: usize,
    totals_len: usize,
    needs: Vec<(Role, Need)>,
    buffers: Vec<Buffer>,
}

impl<'j> Pass<'j> {
    const SMALL: Slot = Slot(0);
    pub(crate) const TOTALS: Slot = Slot(1);

    pub(crate) fn new(job: &'j Arc<Job>, view: View) -> Result<Self> {
        Ok(Self {
            commands: Commands::new(job)?,
            view,
            small: Small::default(),
            tile: Tile::default(),
            next_tile: None,
            turn: 0,
            streams: false,
            walk: Walk::of(view.after),
            work: 0,
            totals_len: 0,
            needs: vec![(Role::Storage, Need::fixed(0)); 2],
            buffers: Vec::new(),
        })
    }

    pub(crate) fn job(&self) -> &'j Arc<Job> {
        self.commands.job
    }

    pub(crate) fn reserve(&mut self, role: Role, need: Need) -> Slot {
        self.needs.push((role, need));
        Slot(self.needs.len() - 1)
    }

    /// Reserves room for `rows` floats for each fibre of a tile.
    pub(crate) fn reserve_rows(&mut self, rows: usize) -> Slot {
        self.reserve(Role::Storage, Need::per_fibre(rows * size_of::<f32>()))
    }

    /// Reserves `len` of the numbers that [`Pass::finish`] returns.
    pub(crate) fn reserve_totals(&mut self, len: usize) -> Range<usize> {
        self.totals_len += len;
        self.totals_len - len..self.totals_len
    }

    /// Declares that each fibre takes `work` more multiply-adds.
    pub(crate) fn add_work(&mut self, work: usize) {
        self.work += work;
    }

    /// Ends the declarations, and has `record` give the device its work on each tile.
    pub(crate) fn run(&mut self, mut record: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let plan = self.start()?;
        let mut later = plan.tiles().skip(1);
        for (turn, tile) in plan.tiles().enumerate() {
            (self.turn, self.tile, self.next_tile) = (turn, tile, later.next());
            self.commands.expect(tile.fibres() * self.work)?;
            record(self)?;
            self.commands.progress(tile.fibres() * self.view.len);
            if self.streams {
                self.commands.submit()?;
            }
        }
        Ok(())
    }

    /// Plans the tiles, takes the buffers and sends the small operands.
    fn start(&mut self) -> Result<Plan> {
        let job = self.job();
        self.needs[Self::SMALL.0].1 = Need::fixed(self.small.bytes().len());
        self.needs[Self::TOTALS.0].1 = Need::fixed(self.totals_len * size_of::<[f32; 2]>());
        let plan = self.plan()?;
        for &(role, need) in &self.needs {
            self.buffers.push(Buffer::new(job, role, need.bytes_for(plan.fibres()))?);
        }
        job.gpu.0.queue.write_buffer(self.buffer(Self::SMALL), 0, self.small.bytes());
        job.monitor.count(Counter::BytesUploaded, self.small.bytes().len());
        self.commands.encoder().clear_buffer(&self.buffers[Self::TOTALS.0], 0, None);
        Ok(plan)
    }

    fn plan(&self) -> Result<Plan> {
        let Job { gpu, budget, .. } = &**self.job();
        let needs = Vec::from_iter(self.needs.iter().map(|&(_, need)| need));
        let within = |memory| {
            let limits = Limits { memory, binding: gpu.binding(), work: gpu.submission_work() };
            plan(self.view, &needs, self.work, limits)
        };
        // The fixed workspace comes first, since then the tiles, and so the rounding, do not
        // depend on what else is resident.
        let own = self.commands.own_bytes();
        let usual =
            within(tenfold_plan::workspace(budget.limit()).saturating_sub(own).min(budget.free()));
        let enough = |plan: &Plan| plan.fibres() >= FEW_FIBRES.min(self.view.fibres());
        usual.ok().filter(enough).map_or_else(|| within(budget.free()), Ok).map_err(|refusal| {
            let pass = format!("a pass along a mode of length {}", self.view.len);
            Error::Memory(match refusal {
                Refusal::Binding(bytes) => format!(
                    "{pass} needs a buffer of {bytes} bytes, and those of {} hold at most {}",
                    gpu.info().name,
                    gpu.binding()
                ),
                Refusal::Memory(bytes) => {
                    let least = self.job().limit_for(bytes).div_ceil(1024);
                    format!("{pass} needs a memory limit of at least {least} KiB")
                }
            })
        })
    }

    /// Submits the rest, and returns the totals. With none, the host does not wait: the queue keeps
    /// later passes in order, and whoever next reads from the device meets any fault.
    pub(crate) fn finish(mut self) -> Result<Vec<f64>> {
        let mut pairs = vec![[0f32; 2]; self.totals_len];
        self.commands.submit()?;
        if !pairs.is_empty() {
            // Once submitted, the other buffers can make way for the download.
            let totals = self.buffers.swap_remove(Self::TOTALS.0);
            self.buffers.clear();
            self.commands.download((&totals, 0), bytemuck::cast_slice_mut(&mut pairs))?;
        }
        // The rounding error of an infinite sum is NaN.
        let widen = |[sum, lost]: [f32; 2]| {
            f64::from(sum) + if sum.is_finite() { lost.into() } else { 0.0 }
        };
        Ok(pairs.into_iter().map(widen).collect())
    }

    pub(crate) fn buffer(&self, slot: Slot) -> &Buffer {
        &self.buffers[slot.0]
    }

    /// The commands, together with a buffer to use in them.
    pub(crate) fn commands_with(&mut self, slot: Slot) -> (&mut Commands<'j>, &Buffer) {
        (&mut self.commands, &self.buffers[slot.0])
    }

    /// The blocks of fibres in the current tile.
    pub(crate) fn blocks(&self) -> usize {
        self.walk.blocks(self.tile.batches, self.tile.after)
    }

    /// The current tile of a companion with `rows` rows, as it lies in `buffer` from `base` on with
    /// its rows `row_step` apart.
    pub(crate) fn bind(
        &self,
        buffer: &wgpu::Buffer,
        stored: Stored,
        [base, rows, row_step]: [usize; 3],
    ) -> Bound {
        // A step that is never taken may not fit 32 bits.
        let batch_step = if self.tile.batches > 1 { rows * row_step } else { 0 };
        let row_step = if rows > 1 { row_step } else { 0 };
        let aligned = stored == Stored::F32
            && match self.walk {
                Walk::AlongFibres => (base | row_step | batch_step).is_multiple_of(4),
                Walk::AlongRows => (base | batch_step).is_multiple_of(4),
                Walk::Interleaved => false,
            };
        let [base, rows, row_step, batch_step] =
            [base, rows, row_step, batch_step].map(|n| n as u32);
        let uniform_terms = Terms::PLAIN;
        Bound {
            buffer: buffer.clone(),
            operand: Operand {
                base,
                batch_step,
                row_step,
                rows,
                uniform_terms,
                ..Operand::default()
            },
            format: Format { stored, aligned, ..Format::default() },
        }
    }

    /// Result number `result` in `slot`: a packed tile of `f32` with `rows` rows.
    pub(crate) fn packed(&self, slot: Slot, rows: usize, result: usize) -> Bound {
        let base = result * rows * self.tile.fibres();
        self.bind(self.buffer(slot), Stored::F32, [base, rows, self.tile.after])
    }

    pub(crate) fn dispatch(&mut self, kernel: Kernel, groups: usize, call: Call<'_>) -> Result<()> {
        let Call { x, y, out, partials, operation, denominator, params } = call;
        let operand = |bound: Option<&Bound>| bound.map(|bound| bound.operand).unwrap_or_default();
        let format = |bound: Option<&Bound>| bound.map(|bound| bound.format).unwrap_or_default();
        let params = Params {
            x: operand(x),
            y: operand(y),
            out: operand(out),
            batches: self.tile.batches as u32,
            after: self.tile.after as u32,
            blocks: self.blocks() as u32,
            groups: groups as u32,
            out_pitch: operand(out).rows.wrapping_mul(self.tile.fibres() as u32),
            ..params
        };
        let run = if self.walk == Walk::AlongRows { params.out.rows } else { params.after };
        let out_aligned = format(out).aligned && run.is_multiple_of(4);
        let choices = Choices {
            walk: self.walk,
            operation,
            denominator,
            x: format(x),
            y: format(y),
            out_aligned,
        };
        let [x, y, out] = [x, y, out].map(|bound| bound.map(|bound| &bound.buffer));
        let [small, partials] =
            [Some(Self::SMALL), partials].map(|slot| Some(&*self.buffers[slot?.0]));
        let bindings = Bindings { x, y, small, out, partials };
        self.commands.dispatch((kernel, choices), groups, &params, bindings)
    }
}
