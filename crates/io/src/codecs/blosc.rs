//! Blosc, version 1: blocks that are shuffled, split by byte, and handed to another compression.

use tenfold_core::{Result, ensure, invalid};

use super::{Codec, corrupt};
use crate::bytes::within;
use crate::fields::Endian::Little;
use crate::limits::zeroed;

const HEADER: usize = 16;

const BYTE_SHUFFLE: u8 = 1;
const UNCOMPRESSED: u8 = 2;
const BIT_SHUFFLE: u8 = 4;
const UNSPLIT: u8 = 16;

/// The bytes that `packed` says it stands for.
pub(crate) fn blosc_size(packed: &[u8]) -> Result<usize> {
    Ok(Little.get::<u32>(packed, 4)? as usize)
}

pub(super) fn unpack(packed: &[u8], out: &mut [u8]) -> Result<usize> {
    let number = |at| Little.get::<u32>(packed, at).map(|number| number as usize);
    let (total, block_size) = (blosc_size(packed)?, number(8)?);
    let (version, flags, size) = (packed[0], packed[2], usize::from(packed[3]));
    ensure!(version <= 2, "Blosc format {version} is not read; version 1 of Blosc is");
    if total != out.len() || block_size == 0 || size == 0 {
        return Err(corrupt("a wrong Blosc header"));
    }
    if flags & UNCOMPRESSED != 0 {
        return Codec::None.unpack_into(within(packed, HEADER, total)?, out);
    }
    let codec = match flags >> 5 {
        0 => Codec::Lzf { far: true },
        1 => Codec::Lz4,
        3 => Codec::Zlib,
        4 => Codec::Zstd,
        _ => return Err(invalid!("of Blosc's codecs, BloscLZ, LZ4, zlib and Zstandard are read")),
    };
    let mut shuffled = zeroed(block_size.min(total))?;
    for (index, out) in out.chunks_mut(block_size).enumerate() {
        let is_split = flags & UNSPLIT == 0
            && out.len() == block_size
            && size <= 16
            && block_size / size >= 128;
        let (mut at, block) = (number(HEADER + 4 * index)?, &mut shuffled[..out.len()]);
        for part in block.chunks_mut(if is_split { block_size / size } else { block_size }) {
            let stream = within(packed, at + 4, number(at)?)?;
            let codec = if stream.len() == part.len() { Codec::None } else { codec };
            codec.unpack_exactly(stream, part)?;
            at += 4 + stream.len();
        }
        if flags & BIT_SHUFFLE != 0 && (block.len() / size) % 8 == 0 && block.len() >= size {
            gather_bits(block, out, size);
            block.copy_from_slice(out);
            unshuffle(block, out, size);
        } else {
            unshuffle(block, out, if flags & BYTE_SHUFFLE != 0 { size } else { 1 });
        }
    }
    Ok(total)
}

/// Puts together values of `size` bytes whose first bytes come first, then their second, and so on.
pub(crate) fn unshuffle(shuffled: &[u8], out: &mut [u8], size: usize) {
    fn interleave<const SIZE: usize>(shuffled: &[u8], out: &mut [u8]) {
        let values = out.as_chunks_mut::<SIZE>().0;
        let planes: [_; SIZE] =
            std::array::from_fn(|byte| &shuffled[byte * values.len()..][..values.len()]);
        for (index, value) in values.iter_mut().enumerate() {
            *value = planes.map(|plane| plane[index]);
        }
    }
    let count = out.len() / size;
    match size {
        1 => out.copy_from_slice(shuffled),
        2 => interleave::<2>(shuffled, out),
        4 => interleave::<4>(shuffled, out),
        8 => interleave::<8>(shuffled, out),
        _ => (0..count * size).for_each(|at| out[at] = shuffled[at % size * count + at / size]),
    }
    out[count * size..].copy_from_slice(&shuffled[count * size..]);
}

/// Turns eight planes of bits into each plane of bytes.
fn gather_bits(bits: &[u8], out: &mut [u8], size: usize) {
    let count = bits.len() / size;
    out[count * size..].copy_from_slice(&bits[count * size..]);
    for (bits, bytes) in bits.chunks_exact(count).zip(out.chunks_exact_mut(count)).take(size) {
        for (index, eight) in bytes.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut square =
                u64::from_le_bytes(std::array::from_fn(|bit| bits[bit * count / 8 + index]));
            // Transposes 8 x 8 bits by swapping blocks of 1, 2 and 4 across the diagonal.
            for (shift, mask) in
                [(7, 0x00aa_00aa_00aa_00aa), (14, 0xcccc_0000_cccc), (28, 0xf0f0_f0f0)]
            {
                let differing = (square ^ square >> shift) & mask;
                square ^= differing ^ differing << shift;
            }
            *eight = square.to_le_bytes();
        }
    }
}
