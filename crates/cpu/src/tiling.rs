//! Cuts an unfolding into cache-sized panels.

use std::ops::Range;

use tenfold_core::{Runs, Tensor, View};

use crate::Cpu;
use crate::lanes::Lanes;
use crate::prefetch::Ahead;

/// A panel's size, chosen so that it, the next one and the small operands share an L2 cache.
const PANEL_BYTES: usize = 192 << 10;

/// Fibres up to this long lie as columns even if they are stored as rows, which are too short for
/// vectors.
const LONGEST_TRANSPOSED: usize = 128;

/// Fibres that are stored as columns stay so up to this length. Beyond it, a panel wide enough
/// for dot products would crowd even the last cache.
const LONGEST_COLUMN: usize = 3072;

/// The least length of a row of such a panel, below which summing the lanes would dominate.
const LEAST_ROW_BYTES: usize = 1024;

/// The entries of each fibre in a panel that need not hold all of them.
const BAND_OF_COLUMNS: usize = 128;
const BAND_OF_ROWS: usize = 2048;

/// Which way a panel lies in its block. Vectors run along the block's rows, so the longer side
/// of the panel belongs there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lie {
    /// Each fibre is a column.
    Columns,
    /// Each fibre is a row.
    Rows,
}

/// The panels of one pass: ranges of fibres that do not straddle a slice unless they hold it whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub(crate) view: View,
    pub(crate) lie: Lie,
    /// The most entries of a fibre in a panel.
    pub(crate) height: usize,
    /// The most fibres in a panel.
    pub(crate) width: usize,
    panels_a_slice: usize,
}

impl Tiling {
    /// Panels of whole fibres, for a pass that keeps `blocks` of them at once.
    pub(crate) fn whole<T: Lanes>(cpu: &Cpu, view: View, blocks: usize) -> Self {
        let values = cpu.panel_values::<T>() / blocks;
        let (longest_column, least_width) = match view.after {
            1 => (LONGEST_TRANSPOSED, 32),
            _ => (LONGEST_COLUMN.min(cpu.budget.limit() / (8 * LEAST_ROW_BYTES)) / blocks, 64),
        };
        if view.len <= longest_column {
            Self::columns::<T>(cpu, view, view.len, blocks)
        } else {
            Self::new::<T>(view, Lie::Rows, view.len, (values / view.len).max(least_width))
        }
    }

    /// Panels that may hold part of each fibre, and so can lie the way the tensor is stored.
    pub(crate) fn partial<T: Lanes>(cpu: &Cpu, view: View) -> Self {
        let even =
            |most: usize| view.len.div_ceil(view.len.div_ceil(most)).next_multiple_of(T::LINE);
        if view.len > LONGEST_TRANSPOSED && (view.after == 1 || view.fibres() < 2 * T::LINE) {
            let height = even(BAND_OF_ROWS).min(view.len);
            Self::new::<T>(view, Lie::Rows, height, (cpu.panel_values::<T>() / height).max(T::LINE))
        } else {
            Self::columns::<T>(cpu, view, even(BAND_OF_COLUMNS).min(view.len), 1)
        }
    }

    /// Panels of `height` entries whose fibres are columns.
    pub(crate) fn columns<T: Lanes>(cpu: &Cpu, view: View, height: usize, blocks: usize) -> Self {
        let width = cpu.panel_values::<T>() / blocks / height;
        let least = LEAST_ROW_BYTES / size_of::<T>();
        Self::new::<T>(view, Lie::Columns, height, width.clamp(least, 4 * least))
    }

    fn new<T: Lanes>(view: View, lie: Lie, height: usize, width: usize) -> Self {
        let granule = if lie == Lie::Columns { 4 * T::LINE } else { T::LINE };
        let width = (width / granule).max(1) * granule;
        let panels_a_slice = (view.after + width / 2) / width;
        let width = match panels_a_slice {
            0 | 1 => (width / view.after).clamp(1, view.before) * view.after,
            _ => view.after.div_ceil(panels_a_slice).next_multiple_of(T::LINE),
        };
        Self { view, lie, height, width, panels_a_slice: view.after.div_ceil(width) }
    }

    /// These panels, each cut down to one slice where that is nearly all whole vectors, so that
    /// kernels can read it in place.
    pub(crate) fn within_slices<T: Lanes>(self) -> Self {
        let after = self.view.after;
        let is_worthwhile =
            self.lie == Lie::Columns && after >= 3 * T::LINE && after * self.height >= 2048;
        Self { width: if is_worthwhile { self.width.min(after) } else { self.width }, ..self }
    }

    /// The number of fibre ranges.
    pub(crate) fn panels(&self) -> usize {
        match self.panels_a_slice {
            1 => self.view.fibres().div_ceil(self.width),
            count => count * self.view.before,
        }
    }

    /// The fibres of panel `index`.
    pub(crate) fn fibres(&self, index: usize) -> Range<usize> {
        let (start, limit) = match self.panels_a_slice {
            1 => (index * self.width, self.view.fibres()),
            count => {
                let slice_start = index / count * self.view.after;
                (slice_start + index % count * self.width, slice_start + self.view.after)
            }
        };
        start..limit.min(start + self.width)
    }

    /// The number of ranges that a fibre is cut into.
    pub(crate) fn bands(&self) -> usize {
        self.view.len.div_ceil(self.height)
    }

    /// The entries of each fibre in band `index`.
    pub(crate) fn band(&self, index: usize) -> Range<usize> {
        index * self.height..self.view.len.min((index + 1) * self.height)
    }

    /// The bytes of `blocks` panels, and of `rows` values for each fibre of one.
    pub(crate) fn bytes<T>(&self, blocks: usize, rows: usize) -> usize {
        (blocks * self.height + rows) * self.width * size_of::<T>()
    }

    /// A prefetch cursor over a panel of `x`, which is empty past the last one.
    pub(crate) fn ahead(&self, x: &Tensor<'_>, panel: usize, band: Range<usize>) -> Ahead {
        if panel >= self.panels() {
            return Ahead::default();
        }
        let (View { len, after, .. }, fibres) = (self.view, self.fibres(panel));
        let start = self.view.position(band.start, fibres.start);
        let runs = match self.panels_a_slice {
            1 if band.len() == len => Runs::one(start, len * fibres.len()),
            1 => {
                let count = fibres.len() / after;
                Runs { start, len: band.len() * after, stride: len * after, count }
            }
            _ => Runs { start, len: fibres.len(), stride: after, count: band.len() },
        };
        Ahead::over(x, runs)
    }
}

impl Cpu {
    fn panel_values<T>(&self) -> usize {
        PANEL_BYTES.min(self.budget.limit() / 16) / size_of::<T>()
    }
}
