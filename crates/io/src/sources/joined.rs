//! Several sources, end to end.

use std::sync::Arc;

use tenfold_core::{Access, ElementType, Result, Source};

/// Parts of one element type.
#[derive(Default)]
pub(crate) struct Joined {
    parts: Vec<Arc<dyn Source>>,
    /// The position after the last value of each part.
    ends: Vec<usize>,
    is_sequential: bool,
}

impl Joined {
    pub(crate) fn push(&mut self, part: Arc<dyn Source>, len: usize) {
        self.is_sequential |= part.access() == Access::Sequential;
        self.ends.push(self.len().saturating_add(len));
        self.parts.push(part);
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The source, which must have a part.
    pub(crate) fn finish(mut self) -> Arc<dyn Source> {
        if self.parts.len() == 1 { self.parts.remove(0) } else { Arc::new(self) }
    }
}

impl Source for Joined {
    fn element(&self) -> ElementType {
        self.parts[0].element()
    }

    fn read(&self, mut start: usize, mut out: &mut [u8]) -> Result<()> {
        let size = self.element().size();
        let mut index = self.ends.partition_point(|&end| end <= start);
        while !out.is_empty() {
            let first = index.checked_sub(1).map_or(0, |before| self.ends[before]);
            let (piece, rest) =
                out.split_at_mut(((self.ends[index] - start) * size).min(out.len()));
            self.parts[index].read(start - first, piece)?;
            (start, index, out) = (self.ends[index], index + 1, rest);
        }
        Ok(())
    }

    fn access(&self) -> Access {
        if self.is_sequential { Access::Sequential } else { Access::Random }
    }
}
