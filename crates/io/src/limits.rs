//! What a file may claim before it is refused. docs/formats.md states each limit.

use tenfold_core::{Budget, Error, Result, ensure};

/// The memory that a reader or writer may take for a copy before it uses a scratch file.
pub(crate) const WORKING_MEMORY: usize = 64 << 20;

/// The most axes of an array.
const MOST_AXES: usize = 64;

/// The most columns of a table.
pub(crate) const MOST_COLUMNS: usize = 1 << 22;

/// The most bytes in one compressed chunk, strip or picture, once it is unpacked.
const LARGEST_CHUNK: usize = 1 << 30;

/// Up to this size, data may be compressed any number of times over.
const ALWAYS_UNPACKED: usize = 256 << 20;

/// Measured data shrinks a few times, and mostly empty data a few dozen. Only bombs come near.
const MOST_GROWTH: usize = 500;

pub(crate) fn working_budget() -> Budget {
    Budget::new(WORKING_MEMORY)
}

pub(crate) fn check_axes(count: usize) -> Result<()> {
    ensure!(count <= MOST_AXES, "an array has {count} axes, and the limit is {MOST_AXES}");
    Ok(())
}

/// Refuses data that would grow beyond belief from its `packed` size.
pub(crate) fn check_growth(unpacked: usize, packed: impl FnOnce() -> usize) -> Result<()> {
    check_growth_from(ALWAYS_UNPACKED, unpacked, packed)
}

/// As [`check_growth`], for a whole gzipped file. It may be text, which takes more to parse than to hold.
pub(crate) fn check_file_growth(unpacked: usize, packed: usize) -> Result<()> {
    check_growth_from(ALWAYS_UNPACKED / 64, unpacked, || packed)
}

fn check_growth_from(least: usize, unpacked: usize, packed: impl FnOnce() -> usize) -> Result<()> {
    if unpacked > least {
        let packed = packed();
        ensure!(
            unpacked / MOST_GROWTH <= packed,
            "{packed} bytes claim to unpack to {unpacked} or more, and the limit is {MOST_GROWTH} \
             times their size; if the file is sound, save it without compression"
        );
    }
    Ok(())
}

/// The bytes in a chunk of this shape, with `size` bytes a value.
pub(crate) fn chunk_size(shape: &[usize], size: usize) -> Result<usize> {
    let bytes = shape.iter().fold(size, |bytes, &len| bytes.saturating_mul(len));
    ensure!(bytes > 0, "the file is damaged: its chunks or pictures are empty");
    ensure!(
        bytes <= LARGEST_CHUNK,
        "one chunk or picture takes {bytes} bytes, and the limit is {LARGEST_CHUNK}"
    );
    Ok(bytes)
}

/// Zeroed bytes, or an error where there is no room.
pub(crate) fn zeroed(len: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::Memory(format!("cannot allocate {len} bytes")))
}
