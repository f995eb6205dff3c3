//! A panel as a factor of a pass's products, wherever it lies.

use std::ops::Range;

use tenfold_core::{Tensor, View};

use crate::block::{Block, Part, ROW_GROUP};
use crate::kernel::{Entries, Write, combine, dots};
use crate::lanes::Lanes;
use crate::prefetch::Ahead;
use crate::tiling::Lie;

/// Rows a multiple of this many bytes apart crowd into a few sets of the cache.
const CROWDING_STEP: usize = 512;

/// The matrix `X` that has a column for each fibre of a panel.
///
/// In place, its padding is the tensor's next values rather than zeros. Products meet those only
/// with zeros, or put them in padding that is cleared.
pub(crate) struct Operand<'a, T> {
    pub(crate) part: Part<'a, T>,
    pub(crate) lie: Lie,
}

/// The numbers of `x`, if they are in memory and stored as `T`.
fn stored_as<'a, T: Lanes>(x: &'a Tensor<'_>) -> Option<&'a [T]> {
    bytemuck::try_cast_slice(x.source().bytes().filter(|_| x.element() == T::TYPE)?).ok()
}

/// The values of `x`, if they are in memory and need no decoding.
pub(crate) fn plain<'a, T: Lanes>(x: &'a Tensor<'_>) -> Option<&'a [T]> {
    stored_as(x).filter(|_| x.affine().is_identity())
}

/// `x` without its gain, and that gain, if this lets a linear pass read it in place and apply the
/// gain to its small operands instead.
pub(crate) fn without_gain<'a, T: Lanes>(x: &Tensor<'a>) -> (Tensor<'a>, f64) {
    match (x.affine().offsets(), x.affine().gains()) {
        (&[0.0], &[gain]) if (1e-7..1e7).contains(&gain) && stored_as::<T>(x).is_some() => {
            (Tensor::shared(x.source().clone(), x.layout().clone()), gain)
        }
        _ => (x.clone(), 1.0),
    }
}

impl<'a, T: Lanes> Operand<'a, T> {
    /// Entries `band` of `fibres` in `x`'s own memory, if they need no decoding and lie as asked.
    pub(crate) fn in_place(
        x: &'a Tensor<'_>,
        view: View,
        lie: Lie,
        band: &Range<usize>,
        fibres: &Range<usize>,
    ) -> Option<Self> {
        let (rows, columns, row_step) = match lie {
            Lie::Columns if fibres.len() <= view.after => (band.len(), fibres.len(), view.after),
            Lie::Rows if view.after == 1 => (fibres.len(), band.len(), view.len),
            _ => return None,
        };
        if (row_step * size_of::<T>()).is_multiple_of(CROWDING_STEP) {
            return None;
        }
        let reach =
            (rows.next_multiple_of(ROW_GROUP) - 1) * row_step + columns.next_multiple_of(T::LINE);
        let values = plain(x)?[view.position(band.start, fibres.start)..].get(..reach)?;
        Some(Self { part: Part { values, rows, columns, row_step, column_step: 1 }, lie })
    }

    /// `out = matrix X`, or `out += matrix X`.
    pub(crate) fn project(
        &self,
        matrix: Part<'_, T>,
        out: &mut Block<T>,
        write: Write,
        ahead: &mut Ahead,
    ) {
        if self.lie == Lie::Columns {
            out.reshape(matrix.rows, self.part.columns);
            combine(out, write, matrix, self.part, ahead);
        } else {
            out.reshape(matrix.rows, self.part.rows);
            if write == Write::Replace {
                out.clear();
            }
            dots(out, Entries::All, matrix, self.part, ahead);
        }
        out.clear_padding();
    }

    /// `total += weights Xᵀ`. The padding of `total` is left undefined.
    pub(crate) fn accumulate(&self, weights: &Block<T>, total: &mut Block<T>, ahead: &mut Ahead) {
        match self.lie {
            Lie::Columns => dots(total, Entries::All, weights.part(), self.part, ahead),
            Lie::Rows => combine(total, Write::Add, weights.part(), self.part, ahead),
        }
    }
}
