//! The pixels of a TIFF's pages: in place where they are stored plainly, else strip by strip.

use std::sync::Arc;

use tenfold_core::{ElementType, Layout, Result, Source, ensure, invalid};

use super::directory::Directory;
use crate::bytes::{Bytes, within};
use crate::codecs::{Codec, unshuffle};
use crate::fields::Endian;
use crate::images::picture::jpeg;
use crate::limits::zeroed;
use crate::sources::{Chunked, Grid, Joined, Plain, Stored};

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const FILL_ORDER: u16 = 266;
const STRIP_OFFSETS: u16 = 273;
const SAMPLES: u16 = 277;
const ROWS_A_STRIP: u16 = 278;
const STRIP_SIZES: u16 = 279;
const PLANAR: u16 = 284;
const PREDICTOR: u16 = 317;
const TILE_WIDTH: u16 = 322;
const TILE_HEIGHT: u16 = 323;
const TILE_OFFSETS: u16 = 324;
const TILE_SIZES: u16 = 325;
const SAMPLE_FORMAT: u16 = 339;
const JPEG_TABLES: u16 = 347;
const DEPTH: u16 = 32997;

const JPEG: usize = 7;
const YCBCR: usize = 6;

/// How a page is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Coding {
    /// Planes, rows, columns and samples. A pixel's values lie along the first or the last.
    pub(super) shape: [usize; 4],
    pub(super) stored: Stored,
    /// The rows and columns of a strip or tile.
    chunk: [usize; 2],
    bits: usize,
    /// None for JPEG.
    codec: Option<Codec>,
    predictor: usize,
}

#[derive(Clone)]
pub(super) struct Page {
    pub(super) coding: Coding,
    file: Bytes,
    /// The start and size of each strip or tile.
    chunks: Arc<[(usize, usize)]>,
    jpeg_tables: Vec<u8>,
}

impl Coding {
    fn parse(tags: &Directory<'_>) -> Result<Self> {
        let or = |tag, default| tags.number(tag).map(|found| found.unwrap_or(default));
        let (height, width, samples, bits) =
            (or(HEIGHT, 0)?, or(WIDTH, 0)?, or(SAMPLES, 1)?, or(BITS, 1)?);
        let shape = if or(PLANAR, 1)? == 2 {
            [samples, height, width, 1]
        } else {
            [1, height, width, samples]
        };
        ensure!(
            shape.iter().all(|&len| (1..1 << 32).contains(&len)),
            "the file is damaged: a page has no valid size"
        );
        use ElementType::*;
        let element = match (or(SAMPLE_FORMAT, 1)?, bits) {
            (1 | 4, 1..=8) => U8,
            (1 | 4, 9..=16) => U16,
            (1 | 4, 32) => U32,
            (1 | 4, 64) => U64,
            (2, 8) => I8,
            (2, 16) => I16,
            (2, 32) => I32,
            (2, 64) => I64,
            (3, 16) => F16,
            (3, 32) => F32,
            (3, 64) => F64,
            (format, _) => {
                return Err(invalid!("samples of {bits} bits in format {format} are not read"));
            }
        };
        let codec = match or(COMPRESSION, 1)? {
            1 => Some(Codec::None),
            5 => Some(Codec::Lzw),
            8 | 32946 => Some(Codec::Zlib),
            32773 => Some(Codec::PackBits),
            50000 | 34926 => Some(Codec::Zstd),
            JPEG if element == U8 => None,
            other => {
                return Err(invalid!(
                    "TIFF compression {other} is not read; LZW, deflate, PackBits, Zstandard and JPEG are"
                ));
            }
        };
        let photometric = or(PHOTOMETRIC, 1)?;
        ensure!(
            or(DEPTH, 1)? == 1
                && or(FILL_ORDER, 1)? == 1
                && (photometric != YCBCR || codec.is_none()),
            "volume tiles, reversed bits and YCbCr outside JPEG are not read"
        );
        ensure!(
            tags.numbers(BITS, 4)?.iter().all(|&each| each == bits),
            "its samples differ in width"
        );
        let chunk = match tags.number(TILE_WIDTH)? {
            Some(tile_width) => [or(TILE_HEIGHT, 0)?, tile_width],
            None => [or(ROWS_A_STRIP, height)?.min(height), width],
        };
        ensure!(
            chunk.iter().all(|&len| (1..1 << 32).contains(&len)),
            "the file is damaged: a strip or tile has no valid size"
        );
        Layout::c(&shape)?;
        let predictor = or(PREDICTOR, 1)?;
        ensure!((1..=3).contains(&predictor), "TIFF predictor {predictor} is not read");
        Ok(Self {
            shape,
            stored: Stored { element, endian: tags.endian },
            chunk,
            bits,
            codec,
            predictor,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of chunks along the planes, rows and columns.
    fn counts(&self) -> [usize; 3] {
        [
            self.shape[0],
            self.shape[1].div_ceil(self.chunk[0]),
            self.shape[2].div_ceil(self.chunk[1]),
        ]
    }

    pub(super) fn chunk_count(&self) -> usize {
        self.counts().iter().product()
    }

    /// The axes of a page, by tifffile's letters, and their lengths.
    pub(super) fn axes(&self) -> impl Iterator<Item = (char, usize)> {
        "SYXS".chars().zip(self.shape).filter(|&(letter, len)| letter != 'S' || len > 1)
    }

    /// The rows of the page in the chunk with this number.
    fn rows_in(&self, chunk: usize) -> usize {
        let [_, down, across] = self.counts();
        self.chunk[0].min(self.shape[1] - chunk / across % down * self.chunk[0])
    }

    fn is_whole_bytes(&self) -> bool {
        self.bits == 8 * self.stored.element.size()
    }

    fn is_plain(&self) -> bool {
        self.codec == Some(Codec::None)
            && self.predictor == 1
            && self.is_whole_bytes()
            && self.chunk[1] == self.shape[2]
    }
}

impl Page {
    pub(super) fn parse(tags: &Directory<'_>) -> Result<Self> {
        let coding = Coding::parse(tags)?;
        let count = coding.chunk_count();
        let is_tiled = tags.number(TILE_OFFSETS)?.is_some();
        let starts = tags.numbers(if is_tiled { TILE_OFFSETS } else { STRIP_OFFSETS }, count)?;
        let sizes = tags.numbers(if is_tiled { TILE_SIZES } else { STRIP_SIZES }, count)?;

        ensure!(
            starts.len() >= count && (sizes.len() >= count || coding.is_plain()),
            "the file is damaged: a page has {} of its {count} strips or tiles",
            starts.len().min(sizes.len())
        );
        let mut chunks: Vec<(usize, usize)> = Vec::new();
        for (index, &start) in starts.iter().enumerate() {
            let row_size = || coding.shape[2] * coding.shape[3] * coding.stored.element.size();
            let size =
                if coding.is_plain() { coding.rows_in(index) * row_size() } else { sizes[index] };
            ensure!(start > 0 || !coding.is_plain(), "the file is damaged: a strip is missing");
            within(tags.file, start, size)?;
            match chunks.last_mut() {
                Some((first, len)) if coding.is_plain() && *first + *len == start => *len += size,
                _ => chunks.push((start, size)),
            }
        }
        let tables = tags.stored(JPEG_TABLES)?.map_or(&[][..], |(tables, _)| tables);
        ensure!(tables.len() < 1 << 14, "the file is damaged: its JPEG tables are too long");
        Ok(Self {
            coding,
            file: tags.file.clone(),
            chunks: chunks.into(),
            jpeg_tables: tables.to_vec(),
        })
    }

    /// Whether the file has room for another page after this one's pixels.
    pub(super) fn is_followed(&self) -> bool {
        matches!(*self.chunks, [(start, size)] if self.coding.is_plain() && self.file.len() - start >= 2 * size)
    }

    /// This page and those that follow it with no directory of their own, as ImageJ saves over 4 GB.
    pub(super) fn with_followers(&self, count: usize) -> Result<Arc<dyn Source>> {
        ensure!(
            self.coding.is_plain() && self.chunks.len() == 1,
            "the file is cut short or damaged: its description gives {count} pages, and it has one"
        );
        let (start, size) = self.chunks[0];
        Ok(Arc::new(Plain {
            bytes: self.file.part(start, size.saturating_mul(count))?,
            stored: self.coding.stored,
        }))
    }

    fn decode(&self, chunk: usize) -> Result<Vec<u8>> {
        let (coding, (start, len)) = (&self.coding, self.chunks[chunk]);
        let (packed, size) = (&self.file[start..][..len], coding.stored.element.size());
        let rows = if coding.chunk[1] == coding.shape[2] {
            coding.rows_in(chunk)
        } else {
            coding.chunk[0]
        };
        let (samples, row_len) = (coding.shape[3], coding.chunk[1] * coding.shape[3]);
        let mut values = match coding.codec {
            // A tile that was never written is blank.
            _ if packed.is_empty() => return zeroed(rows * row_len * size),
            None => return self.decode_jpeg(packed),
            Some(codec) if coding.is_whole_bytes() => {
                codec.unpack(packed, rows * row_len * size)?
            }
            Some(codec) => {
                let row_size = (row_len * coding.bits).div_ceil(8);
                return Ok(spread_bits(
                    &codec.unpack(packed, rows * row_size)?,
                    row_size,
                    row_len,
                    coding.bits,
                ));
            }
        };
        if coding.predictor == 3 {
            // Each row holds the values' first bytes, then their second, all as differences.
            let mut planes = vec![0; row_len * size];
            for row in values.chunks_mut(row_len * size) {
                accumulate::<1>(row, samples);
                planes.copy_from_slice(row);
                unshuffle(&planes, row, size);
            }
            Endian::Big.to_host(&mut values, size);
            return Ok(values);
        }
        coding.stored.to_host(&mut values);
        for row in values.chunks_mut(row_len * size).filter(|_| coding.predictor == 2) {
            match size {
                1 => accumulate::<1>(row, samples),
                2 => accumulate::<2>(row, samples),
                4 => accumulate::<4>(row, samples),
                _ => accumulate::<8>(row, samples),
            }
        }
        Ok(values)
    }

    fn decode_jpeg(&self, packed: &[u8]) -> Result<Vec<u8>> {
        // The tables and the strip are each a whole stream, with a mark at either end.
        let stream = match (self.jpeg_tables.split_last_chunk::<2>(), packed.get(2..)) {
            (Some((tables, _)), Some(rest)) => [tables, rest].concat(),
            _ => packed.to_vec(),
        };
        jpeg(&stream).map(|(pixels, _)| pixels)
    }
}

/// Undoes the differences between integers of `SIZE` bytes that lie `stride` apart.
fn accumulate<const SIZE: usize>(row: &mut [u8], stride: usize) {
    let values = row.as_chunks_mut::<SIZE>().0;
    for first in 0..stride {
        let mut sum = 0u64;
        for value in values[first..].iter_mut().step_by(stride) {
            let mut wide = [0; 8];
            Endian::Little.to_host(value, SIZE);
            wide[..SIZE].copy_from_slice(value);
            sum = sum.wrapping_add(u64::from_le_bytes(wide));
            value.copy_from_slice(&sum.to_le_bytes()[..SIZE]);
            Endian::Little.to_host(value, SIZE);
        }
    }
}

/// Gives each sample of `bits` bits a byte of its own, or two. Rows start on a byte.
fn spread_bits(packed: &[u8], row_size: usize, row_len: usize, bits: usize) -> Vec<u8> {
    let mut values = Vec::new();
    for row in packed.chunks(row_size) {
        for first in (0..row_len * bits).step_by(bits) {
            let around =
                std::array::from_fn(|byte| row.get(first / 8 + byte).copied().unwrap_or(0));
            let value = u32::from_be_bytes(around) << (first % 8) >> (32 - bits);
            match bits {
                ..=8 => values.push(value as u8),
                _ => values.extend((value as u16).to_ne_bytes()),
            }
        }
    }
    values
}

/// The values of pages of one shape and type, one page after another.
pub(super) fn source(pages: &[Page]) -> Result<Arc<dyn Source>> {
    let mut joined = Joined::default();
    for alike in pages.chunk_by(|a, b| a.coding == b.coding) {
        let coding = alike[0].coding;
        if coding.is_plain() {
            push_in_place(alike, &mut joined)?;
            continue;
        }
        let ([rows, columns], [planes, height, width, samples]) = (coding.chunk, coding.shape);
        let shape = [alike.len(), planes, height, width, samples];
        let grid = Grid::new(&shape, &[1, 1, rows, columns, samples], coding.stored.element)?;
        let (pages, [_, down, across]) = (alike.to_vec(), coding.counts());
        let decode =
            move |at: &[usize]| pages[at[0]].decode((at[1] * down + at[2]) * across + at[3]);
        joined.push(
            Arc::new(Chunked::new(grid, alike[0].file.path(), decode)),
            alike.len() * coding.len(),
        );
    }
    Ok(joined.finish())
}

/// Adds each unbroken run of pixels as one part, so that most stacks are a single part.
fn push_in_place(pages: &[Page], joined: &mut Joined) -> Result<()> {
    let stored = pages[0].coding.stored;
    let runs = pages
        .iter()
        .flat_map(|page| page.chunks.iter().map(move |&(start, size)| (&page.file, start, size)));
    let touch = |a: &(&Bytes, usize, usize), b: &(&Bytes, usize, usize)| {
        a.0.as_ptr() == b.0.as_ptr() && a.1 + a.2 == b.1
    };
    for run in Vec::from_iter(runs).chunk_by(touch) {
        let ((file, start, _), size) = (run[0], run.iter().map(|&(.., size)| size).sum());
        joined.push(
            Arc::new(Plain { bytes: file.part(start, size)?, stored }),
            size / stored.element.size(),
        );
    }
    Ok(())
}
