//! The bytes of a file, mapped or in memory.

use std::fs::{self, File};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use tenfold_core::{Error, Result};

/// Bytes that never move, and live as long as any clone or part of them.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn Deref<Target = [u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    /// Maps the file at `path`.
    pub(crate) fn map(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        // Before opening, which would wait for ever on a pipe.
        let kind = fs::metadata(path).map_err(failed)?;
        if !kind.is_file() {
            let what = if kind.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(Error::format(path, format!("this is {what}, not a file")));
        }
        let file = File::open(path).map_err(failed)?;
        // SAFETY: the map is only read, and Tenfold replaces files rather than writing into them.
        // As with any mapped input, other programs must leave the file alone while it is open.
        let map = unsafe { Mmap::map(&file) }.map_err(failed)?;
        Ok(Self { range: 0..map.len(), owner: Arc::new(map) })
    }

    /// The `len` bytes from `start`, if there are that many.
    pub(crate) fn part(&self, start: usize, len: usize) -> Option<Self> {
        self.get(start..)?.get(..len)?;
        let start = self.range.start + start;
        Some(Self { owner: self.owner.clone(), range: start..start + len })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(bytes) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.owner[self.range.clone()]
    }
}
