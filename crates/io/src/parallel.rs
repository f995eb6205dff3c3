//! Decoding on every core.

use std::cell::Cell;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use tenfold_core::Result;

thread_local! {
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// One for each core, or `RAYON_NUM_THREADS`, as for the passes.
pub(crate) fn thread_count() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| {
        let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
        asked.or_else(|| thread::available_parallelism().ok()).map_or(1, std::num::NonZero::get)
    })
}

/// Runs `work` on every task, and returns the error of the earliest that fails.
///
/// The threads are its own, since a pool's worker that waits here while it holds a source's lock
/// could be handed another read of that source.
pub(crate) fn try_for_each<T>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    if tasks.len() < 2 || IS_SHARING.get() {
        return tasks.into_iter().try_for_each(work);
    }
    let helpers = thread_count().min(tasks.len()) - 1;
    let queue = Mutex::new(Some(tasks.enumerate()));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let take = || lock().as_mut()?.next();
    let share = || {
        IS_SHARING.set(true);
        let failure =
            std::iter::from_fn(take).find_map(|(index, task)| Some((index, work(task).err()?)));
        IS_SHARING.set(false);
        *lock() = None;
        failure
    };
    let failures: Vec<_> = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers = Vec::from_iter((0..helpers).filter_map(spawn));
        let own = share();
        let joined = helpers.into_iter().map(|helper| helper.join().expect("a decoder panicked"));
        joined.chain([own]).flatten().collect()
    });
    failures.into_iter().min_by_key(|(index, _)| *index).map_or(Ok(()), |(_, error)| Err(error))
}
