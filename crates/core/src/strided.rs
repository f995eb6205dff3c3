//! Values that lie at even distances in memory or in another source, read with no copy.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::{Access, ElementType, Layout, Result, Source};

/// How an array lies in memory, in NumPy's terms.
#[derive(Clone, Debug)]
pub struct Strides {
    /// The type of each value.
    pub element: ElementType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The distance in bytes between neighbours along each axis. It may be zero or negative.
    pub bytes: Vec<isize>,
    /// Whether the byte order is the opposite of the host's.
    pub swapped: bool,
}

impl Strides {
    /// The layout that walks memory most nearly front to back.
    pub(crate) fn natural_layout(&self) -> Result<Layout> {
        let mut order = Vec::from_iter(0..self.shape.len());
        order.sort_by_key(|&axis| (self.bytes[axis] != 0, Reverse(self.bytes[axis].abs())));
        let layout = Layout::new(&self.shape, &order)?;
        if layout.is_c() { Layout::c(&self.shape) } else { Ok(layout) }
    }
}

/// What the strides step through.
pub(crate) enum Base<'a> {
    /// Memory, from the value at index zero. The owner keeps it alive.
    Memory { first: *const u8, _owner: Box<dyn Send + Sync + 'a> },
    /// Another source, from the value at this position.
    Source { first: usize, source: Arc<dyn Source + 'a> },
}

// SAFETY: the pointer is only read through, and its owner is `Send` and `Sync`.
unsafe impl Send for Base<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Base<'_> {}

pub(crate) struct Strided<'a> {
    base: Base<'a>,
    element: ElementType,
    swapped: bool,
    /// The length and byte stride of each axis, fastest first, with even neighbours merged.
    axes: Vec<(usize, isize)>,
}

impl<'a> Strided<'a> {
    /// A source that yields the values in the storage order of `layout`.
    pub(crate) fn new(base: Base<'a>, strides: &Strides, layout: &Layout) -> Self {
        let mut axes: Vec<(usize, isize)> = Vec::new();
        for &axis in layout.order().iter().rev().filter(|&&axis| strides.shape[axis] != 1) {
            let (len, step) = (strides.shape[axis], strides.bytes[axis]);
            match axes.last_mut() {
                Some((inner, inner_step)) if *inner as isize * *inner_step == step => *inner *= len,
                _ => axes.push((len, step)),
            }
        }
        if axes.is_empty() {
            axes.push((1, strides.element.size() as isize));
        }
        Self { base, element: strides.element, swapped: strides.swapped, axes }
    }

    fn byte_offset(&self, mut position: usize) -> isize {
        let mut offset = 0;
        for &(len, step) in &self.axes {
            offset += (position % len) as isize * step;
            position /= len;
        }
        offset
    }

    /// Copies values of the fastest axis, starting `offset` bytes from the first value.
    fn read_row(&self, offset: isize, out: &mut [u8]) -> Result<()> {
        let (size, step) = (self.element.size(), self.axes[0].1);
        match &self.base {
            // SAFETY: the offsets are those of values of the array, which its owner keeps alive.
            Base::Memory { first, .. } => unsafe {
                let from = first.offset(offset);
                match size {
                    _ if step == size as isize => from.copy_to(out.as_mut_ptr(), out.len()),
                    1 => gather::<1>(from, step, out),
                    2 => gather::<2>(from, step, out),
                    4 => gather::<4>(from, step, out),
                    _ => gather::<8>(from, step, out),
                }
            },
            Base::Source { first, source } => {
                let piece = if step == size as isize { out.len() } else { size };
                for (index, out) in out.chunks_mut(piece).enumerate() {
                    let distance = (offset + index as isize * step) / size as isize;
                    source.read(first.strict_add_signed(distance), out)?;
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// `from` must point at as many values, `step` bytes apart, as `out` holds.
unsafe fn gather<const SIZE: usize>(from: *const u8, step: isize, out: &mut [u8]) {
    for (index, value) in out.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        // SAFETY: the caller vouches for the address, and a byte array needs no alignment.
        *value = unsafe { from.offset(index as isize * step).cast::<[u8; SIZE]>().read() };
    }
}

fn swap<const SIZE: usize>(bytes: &mut [u8]) {
    bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|value| value.reverse());
}

impl Source for Strided<'_> {
    fn element(&self) -> ElementType {
        self.element
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let (size, (row_len, step)) = (self.element.size(), self.axes[0]);
        let (rows, row_step) = self.axes.get(1).copied().unwrap_or((1, 0));
        let (mut position, mut rest) = (start, &mut *out);
        // Rows may be a few values long, so only the first of each plane has its place worked out.
        while !rest.is_empty() {
            let mut skipped = position % row_len;
            let mut row_start = self.byte_offset(position - skipped);
            for _ in position / row_len % rows..rows {
                let bytes = rest.len().min((row_len - skipped) * size);
                let Some(row) = rest.split_off_mut(..bytes).filter(|_| bytes > 0) else { break };
                self.read_row(row_start + skipped as isize * step, row)?;
                (position, row_start) = (position + row_len - skipped, row_start + row_step);
                skipped = 0;
            }
        }
        match (self.swapped, size) {
            (true, 2) => swap::<2>(out),
            (true, 4) => swap::<4>(out),
            (true, 8) => swap::<8>(out),
            _ => {}
        }
        Ok(())
    }

    fn access(&self) -> Access {
        match &self.base {
            Base::Memory { .. } => Access::Random,
            Base::Source { source, .. } => source.access(),
        }
    }

    fn bytes(&self) -> Option<&[u8]> {
        let size = self.element.size();
        match (&self.base, &self.axes[..]) {
            (Base::Memory { first, .. }, &[(len, step)])
                if step == size as isize && !self.swapped =>
            {
                // SAFETY: the values are contiguous, and their owner lives as long as `self`.
                Some(unsafe { std::slice::from_raw_parts(*first, len * size) })
            }
            _ => None,
        }
    }
}
