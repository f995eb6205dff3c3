//! Values in one deflate stream.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tenfold_core::{Access, ElementType, Result, Source};

use super::Stored;
use crate::blob::{Packing, Stream, damaged};
use crate::bytes::{Bytes, in_file};

/// How far past the values to look for the stream's end, where its checksum is.
const LONGEST_TAIL: u64 = 1 << 20;

pub(crate) struct Inflated {
    packed: Bytes,
    packing: Packing,
    /// Where the values are among the unpacked bytes.
    range: Range<usize>,
    stored: Stored,
    /// The stream as the last read left it, and its position.
    open: Mutex<Option<(Stream, usize)>>,
}

impl Inflated {
    pub(crate) fn new(
        packed: Bytes,
        packing: Packing,
        range: Range<usize>,
        stored: Stored,
    ) -> Self {
        Self { packed, packing, range, stored, open: Mutex::default() }
    }

    fn unpack(&self, from: usize, out: &mut [u8]) -> io::Result<()> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut stream, position) = match open.take() {
            Some((stream, position)) if position <= from => (stream, position),
            _ => (Stream::new(self.packed.clone(), self.packing), 0),
        };
        io::copy(&mut stream.by_ref().take((from - position) as u64), &mut io::sink())?;
        stream.read_exact(out)?;
        match from + out.len() {
            end if end < self.range.end => *open = Some((stream, end)),
            _ => drop(io::copy(&mut stream.take(LONGEST_TAIL), &mut io::sink())?),
        }
        Ok(())
    }
}

impl Source for Inflated {
    fn element(&self) -> ElementType {
        self.stored.element
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let from = self.range.start + start * self.element().size();
        self.unpack(from, out).map_err(damaged).map_err(in_file(self.packed.path()))?;
        self.stored.to_host(out);
        Ok(())
    }

    fn access(&self) -> Access {
        Access::Sequential
    }
}
