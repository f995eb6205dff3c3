//! Filling staging memory from the host.

use std::ops::Range;

use tenfold_core::{Access, Result, Runs, Tensor, in_parallel, thread_count};
use wgpu::WriteOnly;

use crate::encoding::Encoding;

/// Values that are computed pass through this many in the cache, since staging memory is slow to
/// read back.
const BOUNCE: usize = 1 << 16;

/// The least bytes that repay a thread.
const BYTES_A_THREAD: usize = 1 << 20;

/// The storage position of value `packed` of `runs`.
const fn position(runs: Runs, packed: usize) -> usize {
    runs.start + packed / runs.len * runs.stride + packed % runs.len
}

/// The position and length of each contiguous stretch, of at most `most`, in a part of `runs`.
pub(crate) fn stretches(
    runs: Runs,
    mut packed: Range<usize>,
    most: usize,
) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let (first, len) = (packed.start, packed.len().min(most));
        let len = len.min(runs.len - first % runs.len);
        packed.start += len;
        (len > 0).then(|| (position(runs, first), len))
    })
}

/// Writes the numbers of `runs` of `x`, from value `first` of them on, until `out` is full.
pub(crate) fn fill(
    x: &Tensor<'_>,
    encoding: &Encoding,
    runs: Runs,
    first: usize,
    mut out: WriteOnly<'_, [u8]>,
) -> Result<()> {
    let size = encoding.stored().size();
    let parts = match x.source().access() {
        Access::Random if out.len() >= 2 * BYTES_A_THREAD => {
            (out.len() / BYTES_A_THREAD).min(thread_count())
        }
        _ => 1,
    };
    let each = (out.len() / size).div_ceil(parts);
    let shares = Vec::from_iter((0..parts).map(|_| take(&mut out, each * size)));
    in_parallel(shares.into_iter().enumerate(), |(part, share)| {
        fill_share(x, encoding, runs, first + part * each, share)
    })?;
    Ok(())
}

fn fill_share(
    x: &Tensor<'_>,
    encoding: &Encoding,
    runs: Runs,
    first: usize,
    mut out: WriteOnly<'_, [u8]>,
) -> Result<()> {
    let size = encoding.stored().size();
    let packed = first..first + out.len() / size;
    if let (Encoding::Stored(_), Some(bytes)) = (encoding, x.source().bytes()) {
        copy_stretches(bytes, size, runs, first, out);
        return Ok(());
    }
    // A sequential source wants large reads.
    let most = if x.source().access() == Access::Random { BOUNCE } else { 32 * BOUNCE };
    let mut bounce = vec![0f32; most.min(packed.len())];
    for (start, len) in stretches(runs, packed, most) {
        match encoding {
            Encoding::Narrowed(_) => x.read(start, &mut bounce[..len])?,
            Encoding::Stored(_) => {
                x.source().read(start, &mut bytemuck::cast_slice_mut(&mut bounce)[..len * size])?;
            }
        }
        take(&mut out, len * size).copy_from_slice(&bytemuck::cast_slice(&bounce)[..len * size]);
    }
    Ok(())
}

/// As [`fill`], for numbers of `size` bytes that lie in memory.
pub(crate) fn copy_stretches(
    bytes: &[u8],
    size: usize,
    runs: Runs,
    first: usize,
    mut out: WriteOnly<'_, [u8]>,
) {
    for (start, len) in stretches(runs, first..first + out.len() / size, usize::MAX) {
        take(&mut out, len * size).copy_from_slice(&bytes[start * size..][..len * size]);
    }
}

/// Splits off the first `bytes` of `out`, or all of it.
fn take<'a>(out: &mut WriteOnly<'a, [u8]>, bytes: usize) -> WriteOnly<'a, [u8]> {
    out.split_off(..bytes.min(out.len())).expect("the range is within the slice")
}
