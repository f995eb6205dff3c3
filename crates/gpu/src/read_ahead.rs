//! Having the system read the next tile of a mapped file, while the host copies the current one.

use tenfold_core::{Runs, Tensor};

use crate::fill::stretches;

/// Linux reads no more for one hint than its read-ahead window, which is usually this many bytes.
const HINT: usize = 128 << 10;

/// A shorter run shares its page with the one before, which has brought it in.
const PAGE: usize = 4 << 10;

/// The least bytes that repay a thread.
const LEAST_TILE: usize = 1 << 20;

/// Runs `work`, and meanwhile asks for the numbers of `runs` of `x`, from value `first` of them on.
pub(crate) fn reading_ahead<T>(
    x: &Tensor<'_>,
    runs: Runs,
    first: usize,
    work: impl FnOnce() -> T,
) -> T {
    let (size, rest) = (x.element().size(), first..runs.len * runs.count);
    let worthwhile = runs.len * size >= PAGE && rest.len() * size >= LEAST_TILE;
    let Some(bytes) = x.source().bytes().filter(|_| worthwhile && cfg!(target_os = "linux")) else {
        return work();
    };
    let ask = || {
        stretches(runs, rest, HINT / size)
            .for_each(|(start, len)| will_need(&bytes[start * size..][..len * size]));
    };
    // Asking blocks while the disk's queue is full. With no thread, the copy reads for itself.
    std::thread::scope(|threads| {
        std::thread::Builder::new().spawn_scoped(threads, ask).ok();
        work()
    })
}

#[cfg(target_os = "linux")]
fn will_need(bytes: &[u8]) {
    // SAFETY: asking for the size of a page has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let before = bytes.as_ptr().addr() % page;
    let start = bytes.as_ptr().wrapping_sub(before).cast_mut().cast();
    // SAFETY: the range is the pages that `bytes` lie in, and the advice changes no contents.
    unsafe { libc::madvise(start, before + bytes.len(), libc::MADV_WILLNEED) };
}

#[cfg(not(target_os = "linux"))]
fn will_need(_: &[u8]) {}
