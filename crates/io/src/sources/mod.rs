//! The ways that values lie in files. Every reader puts its tensor together from these.

mod chunked;
mod inflated;
mod joined;
mod picked;

use tenfold_core::{ElementType, Result, Source};

pub(crate) use self::chunked::{Chunked, Grid};
pub(crate) use self::inflated::Inflated;
pub(crate) use self::joined::Joined;
pub(crate) use self::picked::pick;
use crate::bytes::Bytes;
use crate::fields::Endian;

/// How a file stores one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) element: ElementType,
    pub(crate) endian: Endian,
}

impl Stored {
    pub(crate) fn to_host(self, bytes: &mut [u8]) {
        self.endian.to_host(bytes, self.element.size());
    }
}

/// Values that lie side by side.
pub(crate) struct Plain {
    pub(crate) bytes: Bytes,
    pub(crate) stored: Stored,
}

impl Source for Plain {
    fn element(&self) -> ElementType {
        self.stored.element
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self.bytes[start * self.element().size()..][..out.len()]);
        self.stored.to_host(out);
        Ok(())
    }

    fn bytes(&self) -> Option<&[u8]> {
        (self.stored.endian == Endian::HOST || self.element().size() == 1).then_some(&self.bytes)
    }
}

/// A gap in a recording.
pub(crate) struct Zeros(pub(crate) ElementType);

impl Source for Zeros {
    fn element(&self) -> ElementType {
        self.0
    }

    fn read(&self, _: usize, out: &mut [u8]) -> Result<()> {
        out.fill(0);
        Ok(())
    }
}

/// Splits the range that starts at `start` and fills `out` wherever it crosses a multiple of
/// `period`, and yields each piece with its start. Positions count `size` bytes each.
pub(crate) fn split_at_multiples(
    start: usize,
    out: &mut [u8],
    period: usize,
    size: usize,
) -> impl Iterator<Item = (usize, &mut [u8])> {
    let first_len = period - start % period;
    let (first, rest) = out.split_at_mut((first_len * size).min(out.len()));
    let later = (start + first_len..).step_by(period).zip(rest.chunks_mut(period * size));
    [(start, first)].into_iter().filter(|(_, piece)| !piece.is_empty()).chain(later)
}
