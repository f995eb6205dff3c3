//! How a pass is split among threads.

use std::ops::Range;

use tenfold_core::{Result, in_parallel, thread_count};

use crate::Cpu;

/// Multiply-adds that repay waking one more thread.
const WORK_A_THREAD: usize = 1 << 20;

/// Multiply-adds that repay the blocks of one more part for a thread.
const WORK_A_PART: usize = 1 << 24;

/// Parts for each thread, so that a slow thread does not hold up the pass.
const PARTS_A_THREAD: usize = 4;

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
        let worthwhile = (cost.work / WORK_A_THREAD).min(items);
        if worthwhile < 2 {
            return 1;
        }
        // The totals of the parts are added on one thread, which must stay a small share.
        let threads = thread_count();
        let spare = cost.work / threads / WORK_A_PART.max(cost.totals * threads * 8192);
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
        in_parallel(0..parts, |index| part(share(items, parts, index)))
    }
}

impl Cost {
    pub(crate) fn bytes(self) -> usize {
        self.block_bytes + self.totals * (size_of::<f64>() + size_of::<f32>())
    }
}
