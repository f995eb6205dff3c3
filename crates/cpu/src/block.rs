//! The aligned matrices that kernels work on.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2, Axis};
use pulp::Simd;

use crate::lanes::Lanes;
use crate::wide::Wide;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

thread_local! {
    /// Storage of dropped blocks: fresh pages from the system would cost more than a short pass.
    static SPARE: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// The most cache lines that a thread keeps between passes.
const SPARE_LINES: usize = (4 << 20) / size_of::<CacheLine>();

/// The multiple that a block's rows are padded to, since dot products go four rows at a time.
pub(crate) const ROW_GROUP: usize = 4;

/// A row-major matrix. Rows are padded with zeros to whole cache lines, and followed by zero rows
/// up to a multiple of [`ROW_GROUP`], so that kernels have no edge cases.
pub(crate) struct Block<T> {
    lines: Vec<CacheLine>,
    rows: usize,
    columns: usize,
    pitch: usize,
    real: PhantomData<T>,
}

impl<T: Lanes> Block<T> {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let mut block = Self::reused(rows, columns);
        block.clear();
        block
    }

    /// A block whose values are stale, for the caller to overwrite.
    pub(crate) fn blank(rows: usize, columns: usize) -> Self {
        let mut block = Self::reused(rows, columns);
        block.clear_padding();
        block
    }

    fn reused(rows: usize, columns: usize) -> Self {
        // An odd number of lines spreads a column over all the sets of a cache.
        let lines_a_row = columns.div_ceil(T::LINE) | 1;
        let count = rows.next_multiple_of(ROW_GROUP) * lines_a_row;
        let mut lines = SPARE.with_borrow_mut(|spare| {
            let fitting = (0..spare.len()).filter(|&index| spare[index].capacity() >= count);
            let best = fitting.min_by_key(|&index| spare[index].capacity());
            best.map(|index| spare.remove(index)).unwrap_or_default()
        });

        lines.resize(count, CacheLine::zeroed());
        Self { lines, rows, columns, pitch: lines_a_row * T::LINE, real: PhantomData }
    }

    pub(crate) fn from_matrix(matrix: ArrayView2<'_, f64>) -> Self {
        Self::scaled(matrix, 1.0)
    }

    /// `gain` times `matrix`.
    pub(crate) fn scaled(matrix: ArrayView2<'_, f64>, gain: f64) -> Self {
        let mut block = Self::blank(matrix.nrows(), matrix.ncols());
        // A column-major matrix goes in strips, so that it is read from cache.
        let width = if matrix.strides()[1] == 1 { matrix.ncols().max(1) } else { 256 };
        for (strip, columns) in matrix.axis_chunks_iter(Axis(1), width).enumerate() {
            for (index, row) in columns.rows().into_iter().enumerate() {
                let to = block.row_mut(index)[strip * width..].iter_mut();
                match row.as_slice() {
                    Some(row) => to.zip(row).for_each(|(to, &from)| *to = T::of(gain * from)),
                    None => to.zip(row).for_each(|(to, &from)| *to = T::of(gain * from)),
                }
            }
        }
        block
    }

    /// Changes the shape, within the one that the block was made with. Values are left stale, for
    /// the caller to overwrite, but the padding is zero again.
    pub(crate) fn reshape(&mut self, rows: usize, columns: usize) {
        if (rows, columns) != (self.rows, self.columns) {
            (self.rows, self.columns) = (rows, columns);
            self.clear_padding();
        }
    }

    pub(crate) fn clear_padding(&mut self) {
        let Self { rows, columns, pitch, .. } = *self;
        let padded = columns.next_multiple_of(T::LINE);
        let all_rows = self.values_mut().chunks_exact_mut(pitch);
        for (index, row) in all_rows.take(rows.next_multiple_of(ROW_GROUP)).enumerate() {
            row[if index < rows { columns } else { 0 }..padded].fill(T::zero());
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    /// The distance between rows, in values.
    pub(crate) fn pitch(&self) -> usize {
        self.pitch
    }

    /// All the storage, padding included.
    pub(crate) fn values(&self) -> &[T] {
        bytemuck::cast_slice(&self.lines)
    }

    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> &[T] {
        &self.values()[index * self.pitch..][..self.columns]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [T] {
        let (start, len) = (index * self.pitch, self.columns);
        &mut self.values_mut()[start..][..len]
    }

    /// A row as whole vectors, the last of which may hold padding.
    #[inline(always)]
    pub(crate) fn vectors<S: Simd>(&self, row: usize) -> &[T::Vector<S>] {
        let vectors = bytemuck::cast_slice(&self.lines[row * self.pitch / T::LINE..]);
        &vectors[..self.columns.div_ceil(Wide::<T, S>::WIDTH)]
    }

    #[inline(always)]
    pub(crate) fn vectors_mut<S: Simd>(&mut self, row: usize) -> &mut [T::Vector<S>] {
        let vectors = bytemuck::cast_slice_mut(&mut self.lines[row * self.pitch / T::LINE..]);
        &mut vectors[..self.columns.div_ceil(Wide::<T, S>::WIDTH)]
    }

    pub(crate) fn clear(&mut self) {
        self.lines.fill(CacheLine::zeroed());
    }

    /// The block as a kernel's operand.
    pub(crate) fn part(&self) -> Part<'_, T> {
        self.part_of(0..self.rows, 0..self.columns)
    }

    /// Some of the block as a kernel's operand. The columns start at a cache line, and end at one
    /// or at the block's edge.
    pub(crate) fn part_of(&self, rows: Range<usize>, columns: Range<usize>) -> Part<'_, T> {
        assert!(columns.start.is_multiple_of(T::LINE) && columns.end <= self.columns);
        assert!(rows.end <= self.rows);
        Part {
            values: &self.values()[rows.start * self.pitch + columns.start..],
            rows: rows.len(),
            columns: columns.len(),
            row_step: self.pitch,
            column_step: 1,
        }
    }
}

impl<T> Drop for Block<T> {
    fn drop(&mut self) {
        let lines = std::mem::take(&mut self.lines);
        // While a thread is exiting there is no list to return to, and the storage is freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if lines.capacity() <= SPARE_LINES {
                spare.push(lines);
            }
            while spare.iter().map(Vec::capacity).sum::<usize>() > SPARE_LINES {
                spare.remove(0);
            }
        });
    }
}

/// A borrowed rectangle of a [`Block`] or of a tensor, perhaps transposed.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) row_step: usize,
    pub(crate) column_step: usize,
}

impl<T: Lanes> Part<'_, T> {
    /// Whether `rows` rows, each padded to whole lines, can be read.
    pub(crate) fn holds_lines_of(&self, rows: usize) -> bool {
        self.column_step == 1
            && self.values.len()
                >= (rows - 1) * self.row_step + self.columns.next_multiple_of(T::LINE)
    }

    pub(crate) fn transposed(self) -> Self {
        let Self { values, rows, columns, row_step, column_step } = self;
        Self { values, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }
}

/// A running matrix sum: short stretches in `T`, and their total in `f64`.
pub(crate) struct Accumulator<T> {
    recent: Block<T>,
    terms: usize,
    total: Array2<f64>,
}

impl<T: Lanes> Accumulator<T> {
    /// Each kernel call adds one rounded term to an entry. This many lose about one bit.
    const MOST_TERMS: usize = 32;

    pub(crate) fn new(rows: usize, columns: usize) -> Self {
        Self {
            recent: Block::zeros(rows, columns),
            terms: 0,
            total: Array2::zeros((rows, columns)),
        }
    }

    /// The block to add the next panel's terms to.
    pub(crate) fn next(&mut self) -> &mut Block<T> {
        if self.terms == Self::MOST_TERMS {
            self.flush();
        }
        self.terms += 1;
        &mut self.recent
    }

    pub(crate) fn finish(mut self) -> Array2<f64> {
        self.flush();
        self.total
    }

    fn flush(&mut self) {
        for (index, total) in self.total.rows_mut().into_iter().enumerate() {
            ndarray::Zip::from(total)
                .and(self.recent.row_mut(index))
                .for_each(|total, recent| *total += std::mem::replace(recent, T::zero()).widen());
        }
        self.terms = 0;
    }
}
