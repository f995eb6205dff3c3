//! Two register-tiled matrix products, which every pass is made of.
//!
//! Both run vectors along the long, contiguous side of a panel and take the other side a few rows
//! at a time, so that they are near peak at any rank.

#![expect(clippy::needless_range_loop, reason = "a tile's indices name registers")]

use bytemuck::Zeroable;
use pulp::{Simd, WithSimd};

use crate::block::{Block, Part, ROW_GROUP};
use crate::lanes::Lanes;
use crate::prefetch::Ahead;
use crate::threads::share;
use crate::wide::Wide;

/// The bytes of a row that one dot-product tile takes, so that its rows stay in the L1 cache.
const DOT_BYTES: usize = 2048;

/// The rows of the second operand that dot products keep in the L2 cache.
const DOT_ROWS: usize = 128;

/// Whether a product replaces its output or adds to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Replace,
    Add,
}

/// Which entries of a product are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entries {
    All,
    /// Those on and below the diagonal. Others hold partial sums.
    Lower,
}

/// `c = a b` or `c += a b`. Vectors run along the rows of `b`, which must not be transposed.
pub(crate) fn combine<T: Lanes>(
    c: &mut Block<T>,
    write: Write,
    a: Part<'_, T>,
    b: Part<'_, T>,
    ahead: &mut Ahead,
) {
    assert!(
        (c.rows(), c.columns(), a.columns) == (a.rows, b.columns, b.rows)
            && b.holds_lines_of(b.rows)
    );
    tenfold_core::simd().dispatch(Combine { c, write, a, b, ahead });
}

/// `c += a bᵀ`. Vectors run along the rows of both, which must not be transposed.
pub(crate) fn dots<T: Lanes>(
    c: &mut Block<T>,
    entries: Entries,
    a: Part<'_, T>,
    b: Part<'_, T>,
    ahead: &mut Ahead,
) {
    assert!((c.rows(), c.columns(), a.columns) == (a.rows, b.rows, b.columns));
    assert!(a.holds_lines_of(a.rows) && b.holds_lines_of(b.rows.next_multiple_of(ROW_GROUP)));
    tenfold_core::simd().dispatch(Dots { c, entries, a, b, ahead });
}

/// Calls `$tile` with `$value`, which is from 1 to 6, as the constant `$name`.
macro_rules! with_constant {
    ($name:ident = $value:expr, $tile:expr) => {
        with_constant!($name = $value, $tile, 1 2 3 4 5 6)
    };
    ($name:ident = $value:expr, $tile:expr, $($size:literal)+) => {
        match $value {
            $($size => { const $name: usize = $size; $tile })+
            _ => unreachable!("no tile has this size"),
        }
    };
}

/// The corner of a tile in each operand, and the steps between rows.
struct Tile<T> {
    a: *const T,
    a_row: usize,
    a_column: usize,
    b: *const T,
    b_row: usize,
    c: *mut T,
    c_row: usize,
    depth: usize,
}

struct Combine<'a, T> {
    c: &'a mut Block<T>,
    write: Write,
    a: Part<'a, T>,
    b: Part<'a, T>,
    ahead: &'a mut Ahead,
}

impl<T: Lanes> WithSimd for Combine<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { c, write, a, b, ahead } = self;
        let (most_rows, most_vectors) = if S::REGISTER_COUNT >= 32 { (6, 4) } else { (4, 3) };
        let vectors = b.columns.div_ceil(Wide::<T, S>::WIDTH);
        let (strips, bands) = (vectors.div_ceil(most_vectors), a.rows.div_ceil(most_rows));
        let (c_row, mut cursor) = (c.pitch(), *ahead);
        for strip in (0..strips).map(|index| share(vectors, strips, index)) {
            let column = strip.start * Wide::<T, S>::WIDTH;
            for band in (0..bands).map(|index| share(a.rows, bands, index)) {
                let tile = Tile {
                    a: a.values[band.start * a.row_step..].as_ptr(),
                    a_row: a.row_step,
                    a_column: a.column_step,
                    b: b.values[column..].as_ptr(),
                    b_row: b.row_step,
                    c: c.values_mut()[band.start * c_row + column..].as_mut_ptr(),
                    c_row,
                    depth: b.rows,
                };
                // SAFETY: the shapes agree, `b` has whole vectors, and `c` is a block.
                unsafe {
                    with_constant!(
                        ROWS = band.len().min(most_rows),
                        with_constant!(
                            VECTORS = strip.len().min(most_vectors),
                            tile.combine::<S, ROWS, VECTORS>(simd, write, &mut cursor),
                            1 2 3 4
                        )
                    )
                }
            }
        }
        *ahead = cursor;
    }
}

struct Dots<'a, T> {
    c: &'a mut Block<T>,
    entries: Entries,
    a: Part<'a, T>,
    b: Part<'a, T>,
    ahead: &'a mut Ahead,
}

impl<T: Lanes> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { c, entries, a, b, ahead } = self;
        let most_rows = if S::REGISTER_COUNT >= 32 { 6 } else { 3 };
        let vectors = a.columns.div_ceil(Wide::<T, S>::WIDTH);
        let stretches = (a.columns * size_of::<T>()).div_ceil(DOT_BYTES);
        let bands = a.rows.div_ceil(most_rows);
        let (c_row, mut cursor) = (c.pitch(), *ahead);
        for stretch in (0..stretches).map(|index| share(vectors, stretches, index)) {
            let column = stretch.start * Wide::<T, S>::WIDTH;
            for first in (0..b.rows).step_by(DOT_ROWS) {
                for band in (0..bands).map(|index| share(a.rows, bands, index)) {
                    let wanted = if entries == Entries::Lower { band.end } else { b.rows };
                    for group in (first..wanted.min(first + DOT_ROWS)).step_by(ROW_GROUP) {
                        let tile = Tile {
                            a: a.values[band.start * a.row_step + column..].as_ptr(),
                            a_row: a.row_step,
                            a_column: 1,
                            b: b.values[group * b.row_step + column..].as_ptr(),
                            b_row: b.row_step,
                            c: c.values_mut()[band.start * c_row + group..].as_mut_ptr(),
                            c_row,
                            depth: stretch.len(),
                        };
                        // SAFETY: the shapes agree, both operands have whole vectors,
                        // and `b` has whole groups of rows.
                        unsafe {
                            with_constant!(
                                ROWS = band.len().min(most_rows),
                                tile.dots::<S, ROWS>(simd, &mut cursor)
                            )
                        }
                    }
                }
            }
        }
        *ahead = cursor;
    }
}

impl<T: Lanes> Tile<T> {
    /// # Safety
    /// `a` must have `ROWS × depth` values, `b` `depth × VECTORS` vectors, and `c`
    /// `ROWS × VECTORS` aligned vectors.
    #[inline(always)]
    unsafe fn combine<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        write: Write,
        ahead: &mut Ahead,
    ) {
        let mut sums = [[T::Vector::<S>::zeroed(); VECTORS]; ROWS];
        // SAFETY: every offset is within what the caller vouches for.
        unsafe {
            for k in 0..self.depth {
                ahead.step();
                let b =
                    self.b.add(k * self.b_row).cast::<[T::Vector<S>; VECTORS]>().read_unaligned();
                for i in 0..ROWS {
                    let a = T::splat(simd, *self.a.add(i * self.a_row + k * self.a_column));
                    for j in 0..VECTORS {
                        sums[i][j] = T::fused(simd, [a, b[j], sums[i][j]]);
                    }
                }
            }
            for i in 0..ROWS {
                let c = self.c.add(i * self.c_row).cast::<T::Vector<S>>();
                for j in 0..VECTORS {
                    *c.add(j) = match write {
                        Write::Replace => sums[i][j],
                        Write::Add => T::plus(simd, [*c.add(j), sums[i][j]]),
                    };
                }
            }
        }
    }

    /// # Safety
    /// `a` must have `ROWS × depth` vectors, `b` `ROW_GROUP × depth` vectors, and
    /// `c` `ROWS × ROW_GROUP` values.
    #[inline(always)]
    unsafe fn dots<S: Simd, const ROWS: usize>(&self, simd: S, ahead: &mut Ahead) {
        let mut sums = [[T::Vector::<S>::zeroed(); ROW_GROUP]; ROWS];
        // SAFETY: every offset is within what the caller vouches for.
        unsafe {
            for k in 0..self.depth {
                ahead.step();
                let mut a = [T::Vector::<S>::zeroed(); ROWS];
                for i in 0..ROWS {
                    a[i] =
                        self.a.add(i * self.a_row).cast::<T::Vector<S>>().add(k).read_unaligned();
                }
                for j in 0..ROW_GROUP {
                    let b =
                        self.b.add(j * self.b_row).cast::<T::Vector<S>>().add(k).read_unaligned();
                    for i in 0..ROWS {
                        sums[i][j] = T::fused(simd, [a[i], b, sums[i][j]]);
                    }
                }
            }
            for i in 0..ROWS {
                let totals = T::totals(simd, sums[i]);
                let c = &mut *self.c.add(i * self.c_row).cast::<[T; ROW_GROUP]>();
                for j in 0..ROW_GROUP {
                    c[j] += totals[j];
                }
            }
        }
    }
}
