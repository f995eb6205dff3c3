//! Writable host storage that spills to a scratch file.

use std::sync::{Mutex, OnceLock, PoisonError};

use fs4::fs_std::FileExt;
use memmap2::MmapMut;

use crate::pages::zeroed;
use crate::source::copy_from;
use crate::{Access, Budget, ElementType, Error, Lease, Monitor, Result, Source, Tensor};

/// Zeroed values in host memory or, past the budget, in a mapped scratch file that has no name.
pub struct Store {
    element: ElementType,
    size: usize,
    pages: Pages,
    _lease: Option<Lease>,
}

enum Pages {
    Heap(Vec<u64>),
    Mapped(MmapMut),
}

impl Store {
    /// Room for `len` values. It is in memory if that leaves a quarter of `budget` to the passes.
    pub fn new(element: ElementType, len: usize, budget: &Budget) -> Result<Self> {
        let size = len * element.size();
        if size > budget.free().saturating_sub(budget.limit() / 4) {
            let map = scratch_file(size).map_err(|cause| Error::io(std::env::temp_dir(), cause))?;
            return Ok(Self { element, size, pages: Pages::Mapped(map), _lease: None });
        }
        let words = zeroed(size.div_ceil(size_of::<u64>()));
        let pages = Pages::Heap(
            words.ok_or_else(|| Error::Memory(format!("cannot allocate {size} bytes")))?,
        );
        Ok(Self { element, size, pages, _lease: Some(budget.lease(size)) })
    }

    /// The values' bytes, aligned for any element type.
    pub fn as_bytes(&self) -> &[u8] {
        match &self.pages {
            Pages::Heap(words) => &bytemuck::cast_slice(words)[..self.size],
            Pages::Mapped(map) => map,
        }
    }

    /// The values' bytes, aligned for any element type.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.pages {
            Pages::Heap(words) => &mut bytemuck::cast_slice_mut(words)[..self.size],
            Pages::Mapped(map) => map,
        }
    }
}

fn scratch_file(size: usize) -> std::io::Result<MmapMut> {
    let file = tempfile::tempfile()?;
    // With the blocks reserved, a full disk is an error now rather than a signal later.
    file.allocate(size as u64)?;
    // SAFETY: the file has no name, so nothing else can change or shorten it.
    unsafe { MmapMut::map_mut(&file) }
}

impl Source for Store {
    fn element(&self) -> ElementType {
        self.element
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        copy_from(self.as_bytes(), self.element, start, out);
        Ok(())
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(self.as_bytes())
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        Some(self.as_bytes_mut())
    }
}

/// A sequential tensor's numbers, copied at the first read, for a view that reads them in pieces.
pub(crate) struct SpooledOnDemand<'a> {
    original: Tensor<'a>,
    copy: OnceLock<Tensor<'static>>,
    copying: Mutex<()>,
}

impl<'a> SpooledOnDemand<'a> {
    /// A view belongs to no job, so it keeps to an amount that any memory limit allows on top.
    const MEMORY: usize = 32 << 20;

    pub(crate) fn new(original: Tensor<'a>) -> Self {
        Self { original, copy: OnceLock::new(), copying: Mutex::new(()) }
    }
}

impl Source for SpooledOnDemand<'_> {
    fn element(&self) -> ElementType {
        self.original.element()
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        if let Some(copy) = self.copy.get() {
            return copy.source().read(start, out);
        }
        let _turn = self.copying.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = match self.copy.get() {
            Some(copy) => copy.clone(),
            None => self.original.spooled(&Budget::new(Self::MEMORY), &Monitor::default())?,
        };
        self.copy.get_or_init(|| copy).source().read(start, out)
    }

    fn access(&self) -> Access {
        Access::Sequential
    }
}
