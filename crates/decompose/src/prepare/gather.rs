//! Steps that lay the voxels of several axes along one.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayD, Axis as ArrayAxis, Dimension, indices};
use serde::{Deserialize, Serialize};
use tenfold_core::{
    Access, Axis, AxisKind, Float, Layout, Real, Result, Tensor, View, ensure, shape_text,
};

use crate::Factor;
use crate::unfolding::{FIBRE, Unfolding};

/// Neighbouring axes, whose voxels become the rows of the first of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Gather {
    axes: Range<usize>,
    lengths: Vec<usize>,
    /// The voxels that a mask keeps, numbered in C order. A group keeps all, and drops the other
    /// axes, where a mask leaves them at length 1 so that later modes keep their numbers.
    #[serde(skip)]
    pub(super) kept: Option<Vec<usize>>,
}

impl Gather {
    pub(super) fn mask(shape: &[usize], axes: Range<usize>, kept: Vec<usize>) -> Self {
        Self { lengths: shape[axes.clone()].to_vec(), axes, kept: Some(kept) }
    }

    pub(super) fn group(shape: &[usize], axes: &[usize]) -> Result<Self> {
        let range = axes[0]..axes[0] + axes.len();
        ensure!(
            range.clone().eq(axes.iter().copied()),
            "only neighbouring axes, in order, can be grouped, not {axes:?}"
        );
        Ok(Self { lengths: shape[range.clone()].to_vec(), axes: range, kept: None })
    }

    /// The lengths that stand for the gathered axes afterwards.
    fn gathered(&self) -> Vec<usize> {
        match &self.kept {
            Some(kept) => {
                [kept.len()].into_iter().chain(self.axes.clone().skip(1).map(|_| 1)).collect()
            }
            None => vec![self.lengths.iter().product()],
        }
    }

    fn gathered_axes(&self) -> Range<usize> {
        self.axes.start..self.axes.start + self.gathered().len()
    }

    /// The axes that `axis` stands for. Those that a mask leaves at length 1 stand for none.
    pub(super) fn axes_before(&self, axis: usize) -> Range<usize> {
        let gathered = self.gathered_axes();
        let dropped = if axis < gathered.end { 0 } else { self.axes.len() - gathered.len() };
        match gathered.contains(&axis) {
            true if axis == gathered.start => self.axes.clone(),
            true => axis..axis,
            false => axis + dropped..axis + dropped + 1,
        }
    }

    /// The shape after this step, of a tensor that must have the right voxels.
    pub(super) fn shape_after(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let voxels = Layout::c(&self.lengths)?.len();
        let kept = self.kept.as_deref().unwrap_or(&[0]);
        ensure!(
            !self.axes.is_empty()
                && shape.get(self.axes.clone()) == Some(&self.lengths)
                && kept.is_sorted_by(|a, b| a < b)
                && kept.last().is_some_and(|&last| last < voxels),
            "the model takes {} voxels from axis {} on, but the tensor is {}",
            shape_text(&self.lengths),
            self.axes.start,
            shape_text(shape)
        );
        Ok(replaced(shape, self.axes.clone(), &self.gathered()))
    }

    /// The shape before this step, if `shape` can have come from it.
    pub(super) fn shape_before(&self, shape: &[usize]) -> Option<Vec<usize>> {
        (shape.get(self.gathered_axes())? == self.gathered())
            .then(|| replaced(shape, self.gathered_axes(), &self.lengths))
    }

    pub(super) fn apply<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        let shape = self.shape_after(x.shape())?;
        let axes = Vec::from_iter(self.axes.clone());
        let voxels = Unfolding::new(x, &axes)?;
        let stored = voxels.stored_numbers();
        let rows = self
            .kept
            .as_ref()
            .map_or(stored.clone(), |kept| kept.iter().map(|&voxel| stored[voxel]).collect());
        let taken = take(&voxels.tensor, FIBRE, rows)?;

        // The unfolding stores the other axes around its fibre, which is now the gathered axis.
        let others =
            Vec::from_iter((0..shape.len()).filter(|axis| !self.gathered_axes().contains(axis)));
        let number = |place: Option<usize>| {
            place.map_or(self.gathered_axes(), |place| others[place]..others[place] + 1)
        };
        let layout = Layout::new(&shape, &Vec::from_iter(voxels.stored_order().flat_map(number)))?;
        let metadata = x.metadata().map(|metadata| {
            let mut metadata = (**metadata).clone();
            let voxels = self.gathered().into_iter().map(|_| Axis::new("voxel", AxisKind::Space));
            let is_spatial =
                metadata.axes[self.axes.clone()].iter().all(|axis| axis.kind == AxisKind::Space);
            metadata.axes.splice(
                self.axes.clone(),
                voxels.map(|axis| if is_spatial { axis } else { Axis::default() }),
            );
            metadata.voxel_to_world = None;
            Arc::new(metadata)
        });
        Ok(taken.reshaped(layout)?.with_metadata(metadata))
    }

    /// For each voxel of a block, in C order, its row after this step, unless it is masked out.
    fn rows_of(&self, ranges: &[Range<usize>]) -> Vec<Option<usize>> {
        let row = |index: ndarray::IxDyn| {
            let places = index.slice().iter().zip(ranges).zip(&self.lengths);
            let voxel =
                places.fold(0, |voxel, ((offset, range), len)| voxel * len + range.start + offset);
            self.kept.as_ref().map_or(Some(voxel), |kept| kept.binary_search(&voxel).ok())
        };
        indices(Vec::from_iter(ranges.iter().map(Range::len))).into_iter().map(row).collect()
    }

    /// A block of the tensor before this step, from a block of the one after it. Voxels that were
    /// masked out are zero.
    pub(super) fn undo(
        &self,
        ranges: &[Range<usize>],
        after: impl FnOnce(&[Range<usize>]) -> Result<ArrayD<f64>>,
    ) -> Result<ArrayD<f64>> {
        let rows = self.rows_of(&ranges[self.axes.clone()]);
        let shape = Vec::from_iter(ranges.iter().map(Range::len));
        let outer: usize = shape[..self.axes.start].iter().product();
        let inner: usize = shape[self.axes.end..].iter().product();
        let mut block = ndarray::Array3::zeros((outer, rows.len(), inner));
        if let Some((&first, &last)) = rows.iter().flatten().min().zip(rows.iter().flatten().max())
        {
            let mut wanted = Vec::from_iter(self.gathered_axes().map(|_| 0..1));
            wanted[0] = first..last + 1;
            let gathered = after(&replaced(ranges, self.axes.clone(), &wanted))?;
            let gathered = gathered.to_shape((outer, wanted[0].len(), inner)).expect("same size");
            for (mut voxel, row) in block.axis_iter_mut(ArrayAxis(1)).zip(rows) {
                row.into_iter()
                    .for_each(|row| voxel.assign(&gathered.index_axis(ArrayAxis(1), row - first)));
            }
        }
        Ok(block.into_shape_with_order(shape).expect("same size"))
    }

    /// A factor of the tensor after this step, whose shape was `shape`, as one of the tensor
    /// before it. A factor over nothing but a mask's spare axes is dropped.
    pub(super) fn restore(&self, factor: Factor, shape: &[usize]) -> Option<Factor> {
        let first = self.axes.start;
        let axes = Vec::from_iter(factor.axes.iter().flat_map(|&axis| self.axes_before(axis)));
        let (Some(place), Some(kept)) =
            (factor.axes.iter().position(|&axis| axis == first), &self.kept)
        else {
            return (!axes.is_empty()).then_some(Factor { axes, ..factor });
        };
        let inner: usize = factor.axes[place + 1..].iter().map(|&axis| shape[axis]).product();
        let voxels: usize = self.lengths.iter().product();
        let mut values =
            Array2::zeros((factor.values.nrows() / kept.len() * voxels, factor.values.ncols()));
        for (row, components) in factor.values.rows().into_iter().enumerate() {
            let (outer, voxel) = (row / inner / kept.len(), kept[row / inner % kept.len()]);
            values.row_mut((outer * voxels + voxel) * inner + row % inner).assign(&components);
        }
        Some(Factor { axes, values, ..factor })
    }
}

fn replaced<T: Clone>(all: &[T], part: Range<usize>, by: &[T]) -> Vec<T> {
    [&all[..part.start], by, &all[part.end..]].concat()
}

/// The tensor that has only these `rows` of `mode`, in this order.
fn take<'a>(x: &Tensor<'a>, mode: usize, rows: Vec<usize>) -> Result<Tensor<'a>> {
    if rows.iter().copied().eq(0..x.shape()[mode]) {
        return Ok(x.clone());
    }
    let layout = x.layout().with_len(mode, rows.len())?;
    Ok(match x.element().float() {
        Float::F32 => taken::<f32>(x.clone(), x.view(mode), rows, layout),
        Float::F64 => taken::<f64>(x.clone(), x.view(mode), rows, layout),
    })
}

fn taken<'a, T: Real>(x: Tensor<'a>, view: View, rows: Vec<usize>, layout: Layout) -> Tensor<'a> {
    // Short runs are picked out of whole slices, which only a single reading in order repays.
    let by_runs = view.after >= 64;
    let access = if by_runs { x.source().access() } else { Access::Sequential };
    let (after, slice_len) = (view.after, view.len * view.after);
    Tensor::computed(layout, access, move |start, out: &mut [T]| {
        let (mut slice, mut held) = (vec![T::zero(); if by_runs { 0 } else { slice_len }], None);
        let mut done = 0;
        while done < out.len() {
            let (run, offset) = ((start + done) / after, (start + done) % after);
            let (index, within) = (run / rows.len(), rows[run % rows.len()] * after + offset);
            let len = (after - offset).min(out.len() - done);
            if by_runs {
                x.read(index * slice_len + within, &mut out[done..][..len])?;
            } else {
                if held.replace(index) != Some(index) {
                    x.read(index * slice_len, &mut slice)?;
                }
                out[done..][..len].copy_from_slice(&slice[within..][..len]);
            }
            done += len;
        }
        Ok(())
    })
}
