//! The compressions that chunks of TIFF, Zarr and HDF5 files use.

mod blosc;

use std::io::Read;

use flate2::bufread::{GzDecoder, ZlibDecoder};
use tenfold_core::{Error, Result, ensure, invalid};
use weezl::{BitOrder, LzwStatus};

pub(crate) use self::blosc::{blosc_size, unshuffle};
use crate::blob::damaged;
use crate::limits::zeroed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    None,
    Zlib,
    Gzip,
    Zstd,
    Lz4,
    /// LZF, or with `far` its descendant BloscLZ.
    Lzf {
        far: bool,
    },
    Blosc,
    /// TIFF's kind of LZW.
    Lzw,
    PackBits,
}

impl Codec {
    /// The `len` bytes that `packed` stands for.
    pub(crate) fn unpack(self, packed: &[u8], len: usize) -> Result<Vec<u8>> {
        let mut out = zeroed(len)?;
        self.unpack_exactly(packed, &mut out)?;
        Ok(out)
    }

    /// The first `len` bytes that `packed` stands for, which may be padded to `padded_len`.
    pub(crate) fn unpack_padded(
        self,
        packed: &[u8],
        len: usize,
        padded_len: usize,
    ) -> Result<Vec<u8>> {
        let mut out = zeroed(padded_len)?;
        check_len(self.unpack_into(packed, &mut out)?.min(len), len)?;
        out.truncate(len);
        Ok(out)
    }

    fn unpack_exactly(self, packed: &[u8], out: &mut [u8]) -> Result<()> {
        check_len(self.unpack_into(packed, out)?, out.len())
    }

    /// Unpacks until `packed` ends or `out` is full, and returns the bytes written. A count past
    /// the length of `out` says that there were more.
    pub(crate) fn unpack_into(self, packed: &[u8], out: &mut [u8]) -> Result<usize> {
        match self {
            Self::None => fill(packed, out),
            Self::Zlib => fill(ZlibDecoder::new(packed), out),
            Self::Gzip => fill(GzDecoder::new(packed), out),
            Self::Zstd => zrip_decode::decompress_to_slice(packed, out).map_err(corrupt),
            Self::Lz4 => lz4_flex::block::decompress_into(packed, out).map_err(corrupt),
            Self::Lzf { far } => lzf(packed, out, far).ok_or_else(|| corrupt("a bad LZ match")),
            Self::Blosc => blosc::unpack(packed, out),
            Self::Lzw => lzw(packed, out),
            Self::PackBits => Ok(pack_bits(packed, out)),
        }
    }
}

fn check_len(found: usize, due: usize) -> Result<()> {
    ensure!(found >= due, "a chunk is cut short: it holds {found} bytes, not {due}");
    ensure!(found == due, "a chunk holds more than the {due} bytes that its header gives");
    Ok(())
}

pub(crate) fn corrupt(cause: impl std::fmt::Display) -> Error {
    invalid!("the compressed data is damaged ({})", cause.to_string().trim())
}

fn fill(mut stream: impl Read, out: &mut [u8]) -> Result<usize> {
    let mut done = 0;
    while done < out.len() {
        match stream.read(&mut out[done..]).map_err(damaged)? {
            0 => return Ok(done),
            len => done += len,
        }
    }
    // Meeting the end of the stream is what verifies its checksum.
    stream.read(&mut [0]).map(|more| done + more).map_err(damaged)
}

fn lzw(mut packed: &[u8], out: &mut [u8]) -> Result<usize> {
    let mut decoder = weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8)
        .with_yield_on_full_buffer(true)
        .build();
    let mut done = 0;
    while done < out.len() {
        let step = decoder.decode_bytes(packed, &mut out[done..]);
        (packed, done) = (&packed[step.consumed_in..], done + step.consumed_out);
        if !matches!(step.status.map_err(corrupt)?, LzwStatus::Ok) {
            break;
        }
    }
    Ok(done)
}

fn pack_bits(mut packed: &[u8], out: &mut [u8]) -> usize {
    let mut done = 0;
    while let [code, rest @ ..] = packed {
        let (code, room) = (usize::from(*code), &mut out[done..]);
        let (taken, given) = match code {
            ..128 => (code + 1, (code + 1).min(room.len())),
            128 => (0, 0),
            _ => (1, (257 - code).min(room.len())),
        };
        let Some((run, rest)) = rest.split_at_checked(taken) else { break };
        match run {
            [byte] => room[..given].fill(*byte),
            _ => room[..given].copy_from_slice(&run[..given]),
        }
        (packed, done) = (rest, done + given);
    }
    done
}

/// Each code starts up to 32 literal bytes, or gives the length and distance of an earlier run.
fn lzf(mut packed: &[u8], out: &mut [u8], far: bool) -> Option<usize> {
    let mut done = 0;
    let next = |packed: &mut &[u8]| packed.split_off_first().map(|&byte| usize::from(byte));
    while let Some(code) = next(&mut packed) {
        // BloscLZ marks its first code with a version.
        let code = if far && done == 0 { code & 31 } else { code };
        if code < 32 {
            out.get_mut(done..=done + code)?.copy_from_slice(packed.split_off(..=code)?);
            done += code + 1;
            continue;
        }
        let (mut len, mut goes_on) = ((code >> 5) + 2, code >> 5 == 7);
        while goes_on {
            let more = next(&mut packed)?;
            (len, goes_on) = (len + more, far && more == 255);
        }
        let mut distance = (code & 31) << 8 | next(&mut packed)?;
        if far && distance == 8191 {
            distance += next(&mut packed)? << 8 | next(&mut packed)?;
        }
        let (from, end) = (done.checked_sub(distance + 1)?, done + len);
        out.get(..end)?;
        while done < end {
            let step = (done - from).min(end - done);
            out.copy_within(from..from + step, done);
            done += step;
        }
    }
    Some(done)
}
