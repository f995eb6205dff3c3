//! The tensors that a pass writes: on the device if they fit, and otherwise on the host.

use std::sync::Arc;

use tenfold_core::{ElementType, Layout, Result, Runs, Store, Tensor};
use tenfold_plan::Need;
use tenfold_shaders::{Kind, Operation, Stored};

use crate::device::lock;
use crate::fill::{copy_stretches, stretches};
use crate::input::Input;
use crate::job::Job;
use crate::pass::{Bound, Call, Pass, Slot};
use crate::pool::Role;
use crate::resident::{self, Resident};
use crate::route::Route;
use crate::small::blocks;
use crate::steps::Split;

const SIZE: usize = size_of::<f32>();

/// A new `f32` tensor for a pass to fill.
pub(crate) fn allocate(job: &Arc<Job>, layout: &Layout) -> Result<Tensor<'static>> {
    resident::allocate(job, layout)?.map_or_else(|| on_host(job, layout), Ok)
}

fn on_host(job: &Job, layout: &Layout) -> Result<Tensor<'static>> {
    Ok(Tensor::new(Store::new(ElementType::F32, layout.len(), &job.host_budget)?, layout.clone()))
}

/// What an [`Output`] holds when a tile is opened.
pub(crate) enum Contents<'a> {
    /// Nothing yet.
    Blank,
    /// The tensor's own values.
    Own,
    /// A copy of another tensor's values.
    Copy(&'a Tensor<'static>),
}

/// Has `update` change `weights`: in place if nothing shares them, unless they can move from the
/// host to the device.
pub(crate) fn replace<T>(
    job: &Arc<Job>,
    weights: &mut Tensor<'static>,
    update: impl FnOnce(&mut Tensor<'static>, Contents<'_>) -> Result<T>,
) -> Result<T> {
    if Resident::unshared(&job.gpu, weights).is_some() {
        return update(weights, Contents::Own);
    }
    let mut fresh = match resident::allocate(job, weights.layout())? {
        Some(fresh) => fresh,
        None if weights.values_mut::<f32>().is_some() => return update(weights, Contents::Own),
        None => on_host(job, weights.layout())?,
    };
    let result = update(&mut fresh, Contents::Copy(weights))?;
    *weights = fresh;
    Ok(result)
}

/// A tensor that a pass writes.
pub(crate) struct Output<'a> {
    route: Route,
    keeps: bool,
    original: Option<Input<'static>>,
    spill: Option<Spill<'a>>,
}

/// The way back to the host. One tile is read while the device works on the next.
struct Spill<'a> {
    bytes: &'a mut [u8],
    ring: [Slot; 2],
    under_way: Option<(Slot, Runs)>,
}

impl<'a> Output<'a> {
    /// `tensor` comes from [`allocate`] or [`replace`].
    pub(crate) fn new(
        pass: &mut Pass<'_>,
        tensor: &'a mut Tensor<'static>,
        mode: usize,
        contents: Contents<'_>,
    ) -> Result<Self> {
        let (view, resident) = (tensor.view(mode), tensor.resident::<Resident>());
        if let Some(resident) = &resident {
            *lock(&resident.summary) = None;
        }
        let keeps = matches!(contents, Contents::Own);
        let original = match contents {
            Contents::Copy(original) => Some(Input::new(pass, original, mode)?),
            _ => None,
        };
        let spill = tensor.values_mut::<f32>().map(|values| Spill {
            bytes: bytemuck::cast_slice_mut(values),
            ring: [(); 2].map(|()| pass.reserve(Role::Download, Need::per_fibre(view.len * SIZE))),
            under_way: None,
        });
        Ok(Self {
            route: Route::new(pass, view, Stored::F32, resident, keeps),
            keeps,
            original,
            spill,
        })
    }

    /// The current tile.
    pub(crate) fn open(&self, pass: &mut Pass<'_>) -> Result<Bound> {
        let tile = self.route.open(pass, self.keeps, |runs, first, out| {
            let spill = self.spill.as_ref().expect("what no page holds is on the host");
            copy_stretches(spill.bytes, SIZE, runs, first, out);
            Ok(())
        })?;
        if let Some(original) = &self.original {
            let x = original.open(pass)?;
            let call = Call {
                x: Some(&x),
                out: Some(&tile),
                operation: Operation::Identity,
                ..Call::default()
            };
            let rows = blocks(self.route.view.len);
            Split::new(pass, Kind::Map.kernel(), rows).dispatch(pass, call)?;
        }
        Ok(tile)
    }

    /// Puts the current tile, once written, where it belongs.
    pub(crate) fn close(&mut self, pass: &mut Pass<'_>, tile: &Bound) -> Result<()> {
        let Some(spill) = &mut self.spill else { return self.route.transfer(pass, tile, true) };
        let (slot, runs) = (spill.ring[pass.turn % 2], pass.tile.runs(self.route.view));
        let (commands, landing) = pass.commands_with(slot);
        commands.copy((&tile.buffer, 0), (landing, 0), runs.len * runs.count * SIZE);
        commands.submit()?;
        spill.collect(pass)?;
        spill.under_way = Some((slot, runs));
        Ok(())
    }

    /// Brings in the last tile.
    pub(crate) fn finish(self, pass: &mut Pass<'_>) -> Result<()> {
        self.spill.map_or(Ok(()), |mut spill| spill.collect(pass))
    }
}

impl Spill<'_> {
    fn collect(&mut self, pass: &mut Pass<'_>) -> Result<()> {
        let Some((slot, runs)) = self.under_way.take() else { return Ok(()) };
        let (commands, landing) = pass.commands_with(slot);
        let len = runs.len * runs.count;
        commands.receive(landing, len * SIZE, false, |packed| {
            let runs = stretches(runs, 0..len, usize::MAX).zip(packed.chunks(runs.len * SIZE));
            for ((start, _), run) in runs {
                self.bytes[start * SIZE..][..run.len()].copy_from_slice(run);
            }
        })
    }
}
