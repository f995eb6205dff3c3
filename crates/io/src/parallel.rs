//! Decoding on every core.

pub(crate) use tenfold_core::thread_count;
use tenfold_core::{Result, in_parallel};

/// Runs `work` on every task, and returns the error of the earliest that fails.
pub(crate) fn try_for_each<T>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    in_parallel(tasks, work).map(drop)
}
