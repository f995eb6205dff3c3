//! Fetches the next panel from memory while kernels work on this one.

use tenfold_core::{Runs, Tensor};

const LINE: usize = 64;

/// The multiply-adds on each value of a line that the widest kernel does in one step.
const WORK_A_STEP: usize = 24;

/// A cursor over the cache lines of the next panel. It holds addresses, and never reads them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ahead {
    next: usize,
    run_end: usize,
    run_bytes: usize,
    stride: usize,
    runs_left: usize,
    lines_a_step: usize,
}

impl Ahead {
    /// A cursor over `runs` of `x`. It is empty unless `x` lies in memory.
    pub(crate) fn over(x: &Tensor<'_>, runs: Runs) -> Self {
        let Some(bytes) = x.source().bytes() else { return Self::default() };
        let size = x.element().size();
        let first = bytes.as_ptr().expose_provenance() + runs.start * size;
        Self {
            next: first - first % LINE,
            run_end: first + runs.len * size,
            run_bytes: runs.len * size,
            stride: runs.stride * size,
            runs_left: runs.count,
            // Wider numbers fill more lines.
            lines_a_step: size.div_ceil(size_of::<f32>()),
        }
    }

    /// This cursor, fast enough to finish in kernels that spend `work` multiply-adds on each value.
    pub(crate) fn paced(self, work: usize) -> Self {
        Self {
            lines_a_step: (self.lines_a_step * WORK_A_STEP)
                .div_ceil(work)
                .min(4 * self.lines_a_step),
            ..self
        }
    }

    /// Asks for more. Kernels call this once a step.
    #[inline(always)]
    pub(crate) fn step(&mut self) {
        self.line();
        for _ in 1..self.lines_a_step {
            self.line();
        }
    }

    #[inline(always)]
    fn line(&mut self) {
        if self.next >= self.run_end {
            if self.runs_left <= 1 {
                return;
            }
            self.runs_left -= 1;
            self.run_end += self.stride;
            self.next = (self.run_end - self.run_bytes) / LINE * LINE;
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch is a hint that cannot fault, and every x86-64 CPU has it.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch(std::ptr::with_exposed_provenance(self.next), _MM_HINT_T1);
        }
        self.next += LINE;
    }
}
