//! Bringing each tile of a tensor before a kernel: in place, assembled from pages, or streamed.

use std::sync::Arc;

use tenfold_core::{Result, Runs, View};
use tenfold_plan::{Need, Piece};
use tenfold_shaders::params::Transfer;
use tenfold_shaders::{Choices, Format, Kind, Stored};
use wgpu::WriteOnly;

use crate::commands::Bindings;
use crate::pass::{Bound, Pass, Slot};
use crate::pool::Role;
use crate::resident::Resident;

/// The way between a tensor's numbers, wherever they are, and a pass.
pub(crate) struct Route {
    pub(crate) view: View,
    stored: Stored,
    resident: Option<Arc<Resident>>,
    /// For tiles that do not lie in one page.
    packed: Option<Slot>,
    /// Two staging buffers, so that the host fills one while the device empties the other.
    ring: Option<[Slot; 2]>,
}

impl Route {
    /// With no `uploads`, the route only leads out of the pass.
    pub(crate) fn new(
        pass: &mut Pass<'_>,
        view: View,
        stored: Stored,
        resident: Option<Arc<Resident>>,
        uploads: bool,
    ) -> Self {
        let (held, pages) = resident.as_ref().map_or((0, 0), |r| (r.pages.held(), r.pages.count()));
        let (streams, need) = (held < view.size(), Need::per_fibre(view.len * stored.size()));
        pass.streams |= streams;
        let packed = (streams || pages > 1).then(|| pass.reserve(Role::Storage, need));
        let ring = (streams && uploads).then(|| [(); 2].map(|()| pass.reserve(Role::Upload, need)));
        Self { view, stored, resident, packed, ring }
    }

    /// The current tile. If it is to be `filled`, its numbers come from their pages, and the
    /// rest from `from_host(runs, first, out)`.
    pub(crate) fn open(
        &self,
        pass: &mut Pass<'_>,
        filled: bool,
        from_host: impl FnOnce(Runs, usize, WriteOnly<'_, [u8]>) -> Result<()>,
    ) -> Result<Bound> {
        let (runs, View { len: rows, after, .. }) = (pass.tile.runs(self.view), self.view);
        if let Some((buffer, base)) = self.in_one_page(runs) {
            return Ok(pass.bind(buffer, self.stored, [base, rows, after]));
        }
        let packed = self.packed.expect("a tile outside one page has a buffer");
        let bound = pass.bind(pass.buffer(packed), self.stored, [0, rows, pass.tile.after]);
        if filled {
            let (size, len) = (self.stored.size(), runs.len * runs.count);
            let held = self.held(runs);
            if let Some(ring) = self.ring.filter(|_| held < len) {
                let first = held * size / 4 * 4 / size;
                let (commands, staging) = pass.commands_with(ring[pass.turn % 2]);
                let (to, bytes) = ((&bound.buffer, first * size), (len - first) * size);
                commands.upload(staging, to, bytes, |out| from_host(runs, first, out))?;
            }
            self.transfer(pass, &bound, false)?;
        }
        Ok(bound)
    }

    /// Copies what the pages hold of the current tile to `tile`, or back, unless it lies in place.
    pub(crate) fn transfer(&self, pass: &mut Pass<'_>, tile: &Bound, to_pages: bool) -> Result<()> {
        let runs = pass.tile.runs(self.view);
        let Some(resident) = self.resident.as_ref().filter(|_| self.in_one_page(runs).is_none())
        else {
            return Ok(());
        };
        let x = Format { stored: self.stored, ..Format::default() };
        for Piece { page, packed } in self.pieces(runs) {
            let params = Transfer {
                first: packed.start as u32,
                end: packed.end as u32,
                base: runs.start.wrapping_sub(resident.pages.range(page).start) as u32,
                run: runs.len as u32,
                stride: runs.stride as u32,
                to_page: to_pages.into(),
                ..Transfer::default()
            };
            let ends = (&*resident.buffers[page], &tile.buffer);
            let (from, to) = if to_pages { (ends.1, ends.0) } else { ends };
            let bindings = Bindings { x: Some(from), out: Some(to), ..Bindings::default() };
            let words = (packed.len() * self.stored.size()).div_ceil(4) + 1;
            let groups = words.div_ceil(Kind::Transfer.kernel().shape.threads);
            let pipeline = (Kind::Transfer.kernel(), Choices { x, ..Choices::default() });
            pass.commands.dispatch(pipeline, groups, &params, bindings)?;
        }
        Ok(())
    }

    /// How many values at the front of `runs` the pages hold.
    pub(crate) fn held(&self, runs: Runs) -> usize {
        self.pieces(runs).last().map_or(0, |piece| piece.packed.end)
    }

    fn pieces(&self, runs: Runs) -> impl Iterator<Item = Piece> {
        self.resident.iter().flat_map(move |resident| resident.pages.pieces(runs))
    }

    /// The page that holds all of `runs`, and where in it they start.
    fn in_one_page(&self, runs: Runs) -> Option<(&wgpu::Buffer, usize)> {
        let Piece { page, packed } = self.pieces(runs).next()?;
        let resident = self.resident.as_ref().filter(|_| packed.len() == runs.len * runs.count)?;
        Some((&resident.buffers[page], runs.start - resident.pages.range(page).start))
    }
}
