//! How a TIFF page stores its pixels, and the decoding of one strip or tile.

use tenfold_core::{ElementType, Layout, Result, ensure, invalid};

use super::directory::Directory;
use crate::codecs::{Codec, unshuffle};
use crate::fields::Endian;
use crate::sources::Stored;

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const FILL_ORDER: u16 = 266;
const SAMPLES: u16 = 277;
const ROWS_A_STRIP: u16 = 278;
const PLANAR: u16 = 284;
const PREDICTOR: u16 = 317;
const TILE_WIDTH: u16 = 322;
const TILE_HEIGHT: u16 = 323;
const SAMPLE_FORMAT: u16 = 339;
const DEPTH: u16 = 32997;

const JPEG: usize = 7;
const YCBCR: usize = 6;

const NO_PREDICTOR: usize = 1;
const DIFFERENCES: usize = 2;
const FLOAT_DIFFERENCES: usize = 3;

/// How a page is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Coding {
    /// Planes, rows, columns and samples. A pixel's values lie along the first or the last.
    pub(super) shape: [usize; 4],
    pub(super) stored: Stored,
    /// The rows and columns of a strip or tile.
    pub(super) chunk: [usize; 2],
    bits: usize,
    /// None for JPEG.
    pub(super) codec: Option<Codec>,
    predictor: usize,
}

impl Coding {
    pub(super) fn parse(tags: &Directory<'_>) -> Result<Self> {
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
        let predictor = or(PREDICTOR, NO_PREDICTOR)?;
        ensure!(
            (NO_PREDICTOR..=FLOAT_DIFFERENCES).contains(&predictor),
            "TIFF predictor {predictor} is not read"
        );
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
    pub(super) fn counts(&self) -> [usize; 3] {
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
    pub(super) fn rows_in(&self, chunk: usize) -> usize {
        let [_, down, across] = self.counts();
        self.chunk[0].min(self.shape[1] - chunk / across % down * self.chunk[0])
    }

    fn is_whole_bytes(&self) -> bool {
        self.bits == 8 * self.stored.element.size()
    }

    pub(super) fn is_plain(&self) -> bool {
        self.codec == Some(Codec::None)
            && self.predictor == NO_PREDICTOR
            && self.is_whole_bytes()
            && self.chunk[1] == self.shape[2]
    }

    /// The bytes in a row of a chunk, once it is decoded.
    pub(super) fn row_size(&self) -> usize {
        self.chunk[1] * self.shape[3] * self.stored.element.size()
    }

    /// The rows that a decoded chunk has. One that spans the page is clipped to it.
    pub(super) fn rows_stored(&self, chunk: usize) -> usize {
        if self.chunk[1] == self.shape[2] { self.rows_in(chunk) } else { self.chunk[0] }
    }

    /// The values of the chunk with this number, in the host's byte order.
    pub(super) fn decode(&self, codec: Codec, packed: &[u8], chunk: usize) -> Result<Vec<u8>> {
        let row_len = self.chunk[1] * self.shape[3];
        let row_size = (row_len * self.bits).div_ceil(8);
        let [len, padded_len] = [self.rows_stored(chunk), self.chunk[0]].map(|n| n * row_size);
        let mut values = codec.unpack_padded(packed, len, padded_len)?;
        if !self.is_whole_bytes() {
            return Ok(spread_bits(&values, row_size, row_len, self.bits));
        }
        self.undo_prediction(&mut values);
        Ok(values)
    }

    fn undo_prediction(&self, values: &mut [u8]) {
        let (samples, size) = (self.shape[3], self.stored.element.size());
        if self.predictor == FLOAT_DIFFERENCES {
            // Each row holds the values' first bytes, then their second, all as differences.
            let mut planes = vec![0; self.row_size()];
            for row in values.chunks_mut(self.row_size()) {
                accumulate::<1>(row, samples);
                planes.copy_from_slice(row);
                unshuffle(&planes, row, size);
            }
            return Endian::Big.to_host(values, size);
        }
        self.stored.to_host(values);
        for row in values.chunks_mut(self.row_size()).filter(|_| self.predictor == DIFFERENCES) {
            match size {
                1 => accumulate::<1>(row, samples),
                2 => accumulate::<2>(row, samples),
                4 => accumulate::<4>(row, samples),
                _ => accumulate::<8>(row, samples),
            }
        }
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
