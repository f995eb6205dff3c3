//! Tensors that stay on the device.

use std::sync::{Arc, Mutex};

use tenfold_core::{Access, Budget, ElementType, Layout, Result, Runs, Source, Summary, Tensor};
use tenfold_plan::{Pages, pinned_bytes};
use tenfold_shaders::Stored;

use crate::Gpu;
use crate::commands::Commands;
use crate::encoding::{Encoding, Terms};
use crate::fill::fill;
use crate::job::Job;
use crate::pool::{Buffer, Role};

/// The most bytes that one staging buffer carries while a tensor loads.
const LOAD_STEP: usize = 8 << 20;

/// The device's copy of a tensor, or of its first values.
pub(crate) struct Resident {
    pub(crate) gpu: Gpu,
    pub(crate) encoding: Encoding,
    pub(crate) pages: Pages,
    pub(crate) buffers: Vec<Buffer>,
    /// Of all the stored numbers, once a scan has found it.
    pub(crate) summary: Mutex<Option<Summary>>,
    /// Whether this is the only copy, which the tensor's source reads.
    only_copy: bool,
}

impl Resident {
    fn new(job: &Arc<Job>, encoding: Encoding, pages: Pages, only_copy: bool) -> Result<Arc<Self>> {
        let size = encoding.stored().size();
        let page = |page| Buffer::new(job, Role::Storage, pages.range(page).len() * size);
        let buffers = (0..pages.count()).map(page).collect::<Result<_>>()?;
        let (gpu, summary) = (job.gpu.clone(), Mutex::default());
        Ok(Arc::new(Self { gpu, encoding, pages, buffers, summary, only_copy }))
    }

    /// The copy of `x` on `gpu`, if it can give `x`'s values, and the terms that do so.
    pub(crate) fn of(gpu: &Gpu, x: &Tensor<'_>) -> Option<(Arc<Self>, Terms)> {
        let resident = x.resident::<Self>().filter(|resident| resident.gpu == *gpu)?;
        // The rest of a narrowed prefix is narrowed as it streams, under the present affine.
        let mixed = resident.pages.held() < x.len()
            && matches!(&resident.encoding, Encoding::Narrowed(baked) if baked != x.affine());
        let terms = resident.encoding.terms(x.affine()).filter(|_| !mixed)?;
        Some((resident, terms))
    }

    /// The values of `x` on `gpu`, if nothing else sees them, so that a pass may overwrite them.
    pub(crate) fn unshared(gpu: &Gpu, x: &Tensor<'_>) -> Option<Arc<Self>> {
        let alone = Arc::strong_count(x.source()) == 1 && x.affine().is_identity();
        x.resident::<Self>().filter(|resident| alone && resident.only_copy && resident.gpu == *gpu)
    }
}

/// `x` with as much of it on the device as the budget allows.
pub(crate) fn load<'a>(job: &Arc<Job>, x: &Tensor<'a>) -> Result<Tensor<'a>> {
    if Resident::of(&job.gpu, x).is_some() {
        return Ok(x.clone());
    }
    let encoding = Encoding::of(x);
    let size = encoding.stored().size();
    let (mut x, mut pages) = (x.clone(), Pages::new(x.len(), size, job.gpu.binding()));
    if !job.has_room(pages.bytes()) {
        if x.source().access() == Access::Sequential {
            x = x.spooled(&job.host_budget, &job.monitor)?;
        }
        pages = pages.within(pinned_bytes(job.budget.limit(), job.budget.free()));
    }
    let resident = Resident::new(job, encoding, pages, false)?;

    let mut commands = Commands::new(job)?;
    let step = (job.workspace() / 3).min(LOAD_STEP).min(pages.range(0).len() * size);
    let step = step.max(1).next_multiple_of(16);
    let ring = [Buffer::new(job, Role::Upload, step)?, Buffer::new(job, Role::Upload, step)?];
    let parts = resident.buffers.iter().enumerate().flat_map(|(page, buffer)| {
        let range = pages.range(page);
        range.clone().step_by(step / size).map(move |start| {
            let runs = Runs::one(start, (range.end - start).min(step / size));
            (runs, (&**buffer, (start - range.start) * size))
        })
    });
    for ((runs, to), staging) in parts.zip(ring.iter().cycle()) {
        commands.upload(staging, to, runs.len * size, |out| {
            fill(&x, &resident.encoding, runs, 0, out)
        })?;
        commands.progress(runs.len);
        commands.submit()?;
    }
    commands.finish()?;
    Ok(x.with_resident(resident))
}

/// A new `f32` tensor on the device, with any values, if the budget has room for all of it.
pub(crate) fn allocate(job: &Arc<Job>, layout: &Layout) -> Result<Option<Tensor<'static>>> {
    let pages = Pages::new(layout.len(), size_of::<f32>(), job.gpu.binding());
    if !job.has_room(pages.bytes()) {
        return Ok(None);
    }
    let resident = Resident::new(job, Encoding::Stored(Stored::F32), pages, true)?;
    Ok(Some(Tensor::new(OnDevice(resident.clone()), layout.clone()).with_resident(resident)))
}

/// The source of a tensor that only the device holds.
struct OnDevice(Arc<Resident>);

impl Source for OnDevice {
    fn element(&self) -> ElementType {
        ElementType::F32
    }

    fn access(&self) -> Access {
        Access::Sequential
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        const SIZE: usize = size_of::<f32>();
        let Resident { gpu, pages, buffers, .. } = &*self.0;
        if out.is_empty() {
            return Ok(());
        }
        // The tensor may outlive its job, or be read in the middle of a pass that holds the budget.
        let monitor = buffers[0].job().map(|job| job.monitor.clone()).unwrap_or_default();
        let job = Job::new(gpu, Budget::unlimited(), monitor);
        gpu.guarded(|| {
            let mut commands = Commands::new(&job)?;
            pages.pieces(Runs::one(start, out.len() / SIZE)).try_for_each(|piece| {
                let offset = start + piece.packed.start - pages.range(piece.page).start;
                let out = &mut out[piece.packed.start * SIZE..piece.packed.end * SIZE];
                commands.download((&buffers[piece.page], offset * SIZE), out)
            })
        })
    }
}
