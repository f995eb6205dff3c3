//! A run of bytes that may be deflated: a file, an entry of an archive or a MATLAB variable.

use std::io::{self, Cursor, ErrorKind, Read, Write};

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use tenfold_core::{Error, Layout, Result, Tensor, ensure, invalid, shape_text};

use crate::bytes::Bytes;
use crate::limits::{WORKING_MEMORY, check_growth};
use crate::sources::{Inflated, Plain, Stored};

/// No deflate stream grows more than this many times.
const DEFLATE_GROWTH: usize = 1032;

#[derive(Clone)]
pub(crate) struct Blob {
    pub(crate) bytes: Bytes,
    pub(crate) packing: Option<Packing>,
}

/// What is wrapped around a deflate stream.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Gzip,
    Zlib,
    Zip { checksum: u32 },
}

impl Blob {
    pub(crate) fn plain(bytes: Bytes) -> Self {
        Self { bytes, packing: None }
    }

    /// A file that may be gzipped.
    pub(crate) fn file(bytes: Bytes) -> Self {
        Self { packing: bytes.starts_with(b"\x1f\x8b\x08").then_some(Packing::Gzip), bytes }
    }

    /// The first `len` bytes, or all if there are fewer.
    pub(crate) fn head(&self, len: usize) -> Result<Bytes> {
        let Some(packing) = self.packing else {
            return self.bytes.part(0, len.min(self.bytes.len()));
        };
        let mut head = Vec::new();
        let stream = Stream::new(self.bytes.clone(), packing);
        stream.take(len as u64).read_to_end(&mut head).map_err(damaged)?;
        Ok(self.bytes.derived(head))
    }

    /// All the bytes, in a scratch file if they unpack to many.
    pub(crate) fn unpacked(&self) -> Result<Bytes> {
        let Some(packing) = self.packing else { return Ok(self.bytes.clone()) };
        let mut stream = Stream::new(self.bytes.clone(), packing);
        let no_scratch = |cause| Error::io(std::env::temp_dir(), cause);
        let (mut piece, mut total, mut scratch) = (Vec::new(), 0, None);
        loop {
            piece.clear();
            let mut next = stream.by_ref().take(WORKING_MEMORY as u64);
            total += next.read_to_end(&mut piece).map_err(damaged)?;
            check_growth(total + WORKING_MEMORY, || stream.consumed())?;
            let is_last = piece.len() < WORKING_MEMORY;
            let file = match &mut scratch {
                Some(file) => file,
                None if is_last => return Ok(self.bytes.derived(piece)),
                None => scratch.insert(tempfile::tempfile().map_err(no_scratch)?),
            };
            file.write_all(&piece).map_err(no_scratch)?;
            if is_last {
                return Bytes::of_file(file, self.bytes.path());
            }
        }
    }

    /// The tensor whose values lie in one run from `start`.
    pub(crate) fn tensor(
        &self,
        start: usize,
        stored: Stored,
        layout: Layout,
    ) -> Result<Tensor<'static>> {
        let (needed, len) = (layout.len() * stored.element.size(), self.bytes.len());
        let room = if self.packing.is_some() { len.saturating_mul(DEFLATE_GROWTH) } else { len };
        ensure!(
            start <= room && needed <= room - start,
            "the file is cut short: {} {} values take {needed} bytes, and it has {}{}",
            shape_text(layout.shape()),
            stored.element,
            if self.packing.is_some() { "room for " } else { "" },
            room.saturating_sub(start)
        );
        let Some(packing) = self.packing else {
            return Ok(Tensor::new(
                Plain { bytes: self.bytes.part(start, needed)?, stored },
                layout,
            ));
        };
        check_growth(start + needed, || len)?;
        let source = Inflated::new(self.bytes.clone(), packing, start..start + needed, stored);
        Ok(Tensor::new(source, layout))
    }
}

/// The unpacked bytes in order. Reading to the end verifies the checksum.
pub(crate) enum Stream {
    Gzip(MultiGzDecoder<Cursor<Bytes>>),
    Zlib(ZlibDecoder<Cursor<Bytes>>),
    Zip(CrcReader<DeflateDecoder<Cursor<Bytes>>>, u32),
}

impl Stream {
    pub(crate) fn new(bytes: Bytes, packing: Packing) -> Self {
        let packed = Cursor::new(bytes);
        match packing {
            Packing::Gzip => Self::Gzip(MultiGzDecoder::new(packed)),
            Packing::Zlib => Self::Zlib(ZlibDecoder::new(packed)),
            Packing::Zip { checksum } => {
                Self::Zip(CrcReader::new(DeflateDecoder::new(packed)), checksum)
            }
        }
    }

    fn consumed(&self) -> usize {
        let packed = match self {
            Self::Gzip(decoder) => decoder.get_ref(),
            Self::Zlib(decoder) => decoder.get_ref(),
            Self::Zip(decoder, _) => decoder.get_ref().get_ref(),
        };
        packed.position() as usize
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(out),
            Self::Zlib(decoder) => decoder.read(out),
            Self::Zip(decoder, checksum) => match decoder.read(out)? {
                0 if !out.is_empty() && decoder.crc().sum() != *checksum => {
                    Err(io::Error::other("the checksum is wrong"))
                }
                len => Ok(len),
            },
        }
    }
}

/// The error for a failure to unpack.
pub(crate) fn damaged(cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::UnexpectedEof => invalid!("the compressed data is cut short"),
        ErrorKind::OutOfMemory => Error::Memory("cannot allocate room to unpack a file".into()),
        _ => invalid!("the compressed data is damaged ({cause})"),
    }
}
