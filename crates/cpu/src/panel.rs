//! One panel of an unfolding in cache.

use std::ops::Range;

use tenfold_core::{Result, Runs, Tensor, View};

use crate::block::Block;
use crate::kernel::{Write, combine};
use crate::lanes::Lanes;
use crate::operand::{Operand, plain};
use crate::prefetch::Ahead;
use crate::tiling::{Lie, Tiling};
use crate::transpose::transpose;

/// The values staged at once on their way into a panel. They stay in the L1 cache.
const STAGE: usize = 4096;

/// Runs shorter than this are not worth a read each.
const SHORT_RUN: usize = 12;

/// Something that a panel can be read from.
pub(crate) trait Readable<T> {
    /// Reads each of `runs` into a row of `out`. The rows start `pitch` values apart.
    fn read_into(&self, runs: Runs, out: &mut [T], pitch: usize) -> Result<()>;

    /// The values of `runs`, and the distance between their starts. They are read into `stage` unless
    /// they can be used where they lie.
    fn rows<'a>(&'a self, runs: Runs, stage: &'a mut [T]) -> Result<(&'a [T], usize)> {
        if let Some(values) = self.plain() {
            return Ok((&values[runs.start..], runs.stride));
        }
        self.read_into(runs, stage, runs.len)?;
        Ok((stage, runs.len))
    }

    fn plain(&self) -> Option<&[T]> {
        None
    }
}

impl<T: Lanes> Readable<T> for Tensor<'_> {
    fn plain(&self) -> Option<&[T]> {
        plain(self)
    }

    fn read_into(&self, runs: Runs, out: &mut [T], pitch: usize) -> Result<()> {
        let seamless = runs.stride == runs.len && pitch == runs.len;
        self.read_runs(
            if seamless { Runs::one(runs.start, runs.len * runs.count) } else { runs },
            out,
            pitch,
        )
    }
}

/// `range` in consecutive pieces of at most `most`.
fn pieces(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(most).map(move |start| start..range.end.min(start + most))
}

/// Some entries of some fibres, as the matrix `X` with a column for each fibre.
pub(crate) struct Panel<T> {
    pub(crate) block: Block<T>,
    lie: Lie,
    stage: Block<T>,
}

impl<T: Lanes> Panel<T> {
    /// Room for any panel of `tiling`.
    pub(crate) fn of(tiling: &Tiling) -> Self {
        Self::new(tiling.lie, tiling.height, tiling.width)
    }

    /// Room for `rank` values for each fibre of a panel of `tiling`, a row for each component.
    pub(crate) fn companion(tiling: &Tiling, rank: usize) -> Self {
        Self::new(Lie::Columns, rank, tiling.width)
    }

    fn new(lie: Lie, height: usize, width: usize) -> Self {
        let block = match lie {
            Lie::Columns => Block::blank(height, width),
            Lie::Rows => Block::blank(width, height),
        };
        Self { block, lie, stage: Block::blank(4, STAGE / 4) }
    }

    /// Reads entries `band` of `fibres`, which lie within one slice or are whole slices.
    pub(crate) fn load(
        &mut self,
        from: &impl Readable<T>,
        view: View,
        band: Range<usize>,
        fibres: Range<usize>,
    ) -> Result<()> {
        let Self { block, lie, stage } = self;
        match lie {
            Lie::Columns => block.reshape(band.len(), fibres.len()),
            Lie::Rows => block.reshape(fibres.len(), band.len()),
        }
        let (pitch, out, stage) = (block.pitch(), block.values_mut(), stage.values_mut());
        let View { len, after, .. } = view;
        let position =
            |row: usize, fibre: usize| view.position(band.start + row, fibres.start + fibre);
        // The stored runs of a rectangle, along the fibres or across them.
        let along = |rows: &Range<usize>, group: &Range<usize>| Runs {
            start: position(rows.start, group.start),
            len: rows.len() * after,
            stride: len * after,
            count: group.len() / after,
        };
        let across = |rows: &Range<usize>, group: &Range<usize>| Runs {
            start: position(rows.start, group.start),
            len: group.len(),
            stride: after,
            count: rows.len(),
        };
        let (all_rows, all_fibres) = (0..band.len(), 0..fibres.len());
        match (*lie, after) {
            (Lie::Rows, 1) => from.read_into(along(&all_rows, &all_fibres), out, pitch)?,
            (Lie::Rows, _) => {
                for slice in pieces(all_fibres, after) {
                    for rows in pieces(all_rows.clone(), (STAGE / slice.len() / 16 * 16).max(1)) {
                        let runs = from.rows(across(&rows, &slice), stage)?;
                        let to = &mut out[slice.start * pitch + rows.start..];
                        transpose(runs, (to, pitch), (rows.len(), slice.len()));
                    }
                }
            }
            (Lie::Columns, ..SHORT_RUN) => {
                let height = band.len().min(STAGE / 16 / after);
                let slices = STAGE / (height * after) / 16 * 16;
                for group in pieces(all_fibres, slices * after) {
                    for rows in pieces(all_rows.clone(), height) {
                        let runs = along(&rows, &group);

                        let to = (&mut out[rows.start * pitch + group.start..], pitch);
                        interleave(from.rows(runs, stage)?, to, (runs.count, rows.len(), after));
                    }
                }
            }
            (Lie::Columns, _) => {
                for slice in pieces(all_fibres, after) {
                    from.read_into(across(&all_rows, &slice), &mut out[slice.start..], pitch)?;
                }
            }
        }
        Ok(())
    }

    /// The panel as it was last loaded or computed.
    pub(crate) fn operand(&self) -> Operand<'_, T> {
        Operand { part: self.block.part(), lie: self.lie }
    }

    /// Entries `band` of `fibres`: where they lie in `x` if kernels can read them there, and
    /// otherwise loaded into this panel.
    pub(crate) fn fetch<'a>(
        &'a mut self,
        x: &'a Tensor<'_>,
        view: View,
        band: Range<usize>,
        fibres: Range<usize>,
    ) -> Result<Operand<'a, T>> {
        if let Some(operand) = Operand::in_place(x, view, self.lie, &band, &fibres) {
            return Ok(operand);
        }
        self.load(x, view, band, fibres)?;
        Ok(self.operand())
    }

    /// `X = componentsᵀ weights`
    pub(crate) fn synthesize(
        &mut self,
        components: &Block<T>,
        weights: &Block<T>,
        ahead: &mut Ahead,
    ) {
        let (left, right) = match self.lie {
            Lie::Columns => (components, weights),
            Lie::Rows => (weights, components),
        };
        self.block.reshape(left.columns(), right.columns());
        combine(&mut self.block, Write::Replace, left.part().transposed(), right.part(), ahead);
    }
}

/// Rearranges a `(slices, rows, after)` array, whose slices start `step` apart, into
/// a matrix of `rows × (slices, after)`.
fn interleave<T: Lanes>(
    (from, step): (&[T], usize),
    (to, pitch): (&mut [T], usize),
    (slices, rows, after): (usize, usize, usize),
) {
    if after == 1 {
        return transpose((from, step), (to, pitch), (slices, rows));
    }
    for row in 0..rows {
        let to = &mut to[row * pitch..][..slices * after];
        for offset in 0..after {
            let from = from[row * after + offset..].iter().step_by(step);
            to[offset..].iter_mut().step_by(after).zip(from).for_each(|(to, from)| *to = *from);
        }
    }
}
