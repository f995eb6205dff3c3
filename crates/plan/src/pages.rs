//! What stays on the device between passes.

use std::ops::Range;

use tenfold_core::Runs;

use crate::{SLACK, buffer_size};

/// Kernels address a page's values in 32 bits.
const LARGEST_PAGE: usize = 1 << 31;

/// The part of a memory limit that resident tensors leave to the passes.
pub fn workspace(limit: usize) -> usize {
    (limit / 4).min(1 << 30)
}

/// How many bytes may go to the front of a tensor that does not fit whole. Passes are cyclic, so a
/// pinned prefix is the best that a cache can do. Half the limit stays free for results.
pub fn pinned_bytes(limit: usize, free: usize) -> usize {
    free.saturating_sub(limit / 2)
}

/// The first values of a tensor, in storage order, cut into buffers. They serve every unfolding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pages {
    len: usize,
    per_page: usize,
    size: usize,
    binding: usize,
}

/// The part of a tile that lies in one page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The page.
    pub page: usize,
    /// Its values' places in the packed tile.
    pub packed: Range<usize>,
}

impl Pages {
    /// Pages for `len` values of `size` bytes, none larger than `binding`.
    pub fn new(len: usize, size: usize, binding: usize) -> Self {
        let per_page = (binding.min(LARGEST_PAGE) / SLACK - 1) * SLACK / size;
        Self { len, per_page, size, binding }
    }

    /// The longest prefix of these pages that takes at most `bytes`.
    pub fn within(self, bytes: usize) -> Self {
        if self.bytes() <= bytes {
            return self;
        }
        // Rounding adds under a sixteenth to a page, and a small one takes 256 bytes more.
        let whole = bytes / buffer_size(self.per_page * self.size, self.binding);
        let left = bytes % buffer_size(self.per_page * self.size, self.binding);
        let rest = (left / 8 * 7).saturating_sub(512) / SLACK * SLACK / self.size;
        Self { len: self.len.min(whole * self.per_page + rest), ..self }
    }

    /// The number of values held.
    pub const fn held(self) -> usize {
        self.len
    }

    /// The number of pages.
    pub const fn count(self) -> usize {
        self.len.div_ceil(self.per_page)
    }

    /// The positions that `page` holds.
    pub fn range(self, page: usize) -> Range<usize> {
        page * self.per_page..self.len.min((page + 1) * self.per_page)
    }

    /// The memory that all the pages take.
    pub fn bytes(self) -> usize {
        let page = |len: usize| buffer_size(len * self.size, self.binding);
        let (whole, rest) = (self.len / self.per_page, self.len % self.per_page);
        whole * page(self.per_page) + if rest == 0 { 0 } else { page(rest) }
    }

    /// The pieces of `runs` that are held, in order. Together they are a prefix of the packed tile.
    pub fn pieces(self, runs: Runs) -> impl Iterator<Item = Piece> {
        let total = runs.len * runs.count;
        let packed_before = move |position: usize| {
            let past = position.saturating_sub(runs.start);
            total.min(past / runs.stride * runs.len + runs.len.min(past % runs.stride))
        };
        let mut done = 0;
        std::iter::from_fn(move || {
            let position = runs.start + done / runs.len * runs.stride + done % runs.len;
            (done < total && position < self.len).then(|| {
                let page = position / self.per_page;
                let packed = done..packed_before(self.range(page).end);
                done = packed.end;
                Piece { page, packed }
            })
        })
    }
}
