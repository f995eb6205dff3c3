//! The thread pool, and how a pass is split across it.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tenfold_core::Result;

use crate::Cpu;

/// Multiply-adds that repay waking one more thread.
const WORK_A_PART: usize = 1 << 21;

/// Parts for each thread, so that a slow thread does not hold up the pass.
const PARTS_A_THREAD: usize = 4;

struct Pool {
    process: u32,
    threads: Option<ThreadPool>,
}

/// This process's pool, or none where threads cannot start.
fn pool() -> Option<&'static ThreadPool> {
    // No lock, since a forked child would inherit it held. The child inherits no threads either,
    // so it makes a pool of its own.
    static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    // SAFETY: the pointer is null, or comes from `Box::leak` below and is never freed.
    let known = unsafe { POOL.load(Ordering::Acquire).as_ref() };
    let pool = known.filter(|pool| pool.process == process).unwrap_or_else(|| {
        let threads = ThreadPoolBuilder::new().thread_name(|n| format!("tenfold-{n}")).build().ok();
        let pool: &Pool = Box::leak(Box::new(Pool { process, threads }));
        POOL.store(std::ptr::from_ref(pool).cast_mut(), Ordering::Release);
        pool
    });
    pool.threads.as_ref()
}

/// The number of threads that passes use: one for each core, or `RAYON_NUM_THREADS`.
pub fn thread_count() -> usize {
    pool().map_or(1, ThreadPool::current_num_threads)
}

/// The results of `task(0)` to `task(count - 1)`, in order, computed on the backend's threads.
pub fn in_parallel<R: Send>(
    count: usize,
    task: impl Fn(usize) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    let Some(pool) = (count > 1).then(pool).flatten() else {
        return (0..count).map(task).collect();
    };
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(count)));
    let work = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in claims.take_while(|&index| index < count) {
            let result = task(index);
            if result.is_err() {
                next.store(count, Ordering::Relaxed);
            }
            results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        }
    };
    // The caller works too: on a short pass, going to sleep and waking would take as long.
    pool.in_place_scope(|scope| {
        (1..pool.current_num_threads().min(count)).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Part `index` of `0..len` cut into `parts` that differ by at most one.
pub(crate) fn share(len: usize, parts: usize, index: usize) -> Range<usize> {
    let edge = |index: usize| len / parts * index + (len % parts).min(index);
    edge(index)..edge(index + 1)
}

/// What a pass costs, which decides how many parts it is cut into.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Multiply-adds in the whole pass.
    pub(crate) work: usize,
    /// Blocks that a part holds while it runs.
    pub(crate) block_bytes: usize,
    /// Totals that a part returns.
    pub(crate) totals: usize,
}

impl Cpu {
    /// How many parts to cut `items` into. It never depends on timing, so neither do the sums.
    pub(crate) fn parts(&self, items: usize, cost: Cost) -> usize {
        let worthwhile = (cost.work / WORK_A_PART).min(items);
        if worthwhile < 2 {
            return 1;
        }
        // The totals of the parts are added on one thread, which must stay a small share.
        let threads = thread_count();
        let spare = cost.work / (cost.totals.max(1) * threads * threads * 8192);
        let affordable = self.budget.free() / cost.bytes().max(1);
        let parts = (threads * spare.clamp(1, PARTS_A_THREAD)).min(worthwhile).min(affordable);
        if parts > threads { parts - parts % threads } else { parts.max(1) }
    }

    /// Runs `part` on consecutive ranges of `0..items`, and returns the results in order.
    pub(crate) fn split<R: Send>(
        &self,
        items: usize,
        cost: Cost,
        part: impl Fn(Range<usize>) -> Result<R> + Send + Sync,
    ) -> Result<Vec<R>> {
        let parts = self.parts(items, cost);
        let _lease = self.budget.lease(parts * cost.bytes());
        in_parallel(parts, |index| part(share(items, parts, index)))
    }
}

impl Cost {
    pub(crate) fn bytes(self) -> usize {
        self.block_bytes + self.totals * (size_of::<f64>() + size_of::<f32>())
    }
}
