//! Where the variables of a PCA or an ICA lie, and maps between them and the components.

use std::sync::Arc;

use ndarray::{Array1, Array2};
use tenfold_core::{
    Access, Axis, AxisKind, Error, Float, Layout, Metadata, Real, Record, Result, Runs, Tensor,
    ensure, shape_text,
};
use tenfold_linalg::Matrix;

use crate::input::{Input, Missing};
use crate::{Folding, Job, Modes, multi_mode_product};

/// The axis of `x` that holds channels, if its file names one.
fn channel_axis(x: &Tensor<'_>) -> Option<usize> {
    x.metadata()?.axis_of(AxisKind::Channel)
}

/// The variables of `x`: along `mode`, or else its channels, or else along axis `otherwise`.
pub(super) fn locate(x: &Tensor<'_>, mode: Option<&Modes>, otherwise: usize) -> Result<Folding> {
    ensure!(x.ndim() > 0, "the input is a single number, not a tensor");
    ensure!(!x.is_empty(), "the tensor is empty: its shape is {}", shape_text(x.shape()));
    let mode = mode.cloned().unwrap_or_else(|| channel_axis(x).unwrap_or(otherwise).into());
    mode.unfolded(x.shape())?;
    Ok(Folding::of(x, &mode))
}

/// A model's variables, and their mean.
#[derive(Clone, Copy)]
pub(super) struct Variables<'m> {
    pub(super) folding: &'m Folding,
    pub(super) mean: &'m Array1<f64>,
}

impl Variables<'_> {
    /// Reads a model's folding and mean, and checks that they fit each other.
    pub(super) fn read(record: &Record<'_>) -> Result<(Folding, Array1<f64>)> {
        let folding = Folding { shape: record.field("shape")?, mode: record.field("mode")? };
        let mean: Array1<f64> = record.array("mean")?;
        Layout::c(&folding.shape)?;
        let (variables, _) = folding.mode.unfolded(&folding.shape)?;
        ensure!(mean.len() == variables, "{} means for {variables} variables", mean.len());
        Ok((folding, mean))
    }

    /// `matrix (x − mean)` for each sample, with the components in place of the variables.
    pub(super) fn project(
        self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
        matrix: &Matrix,
    ) -> Result<Tensor<'static>> {
        let (axes, x) = (self.axes_in(x)?, job.rereadable(x)?);
        ensure!(
            mode.is_none_or(|samples| !axes.contains(&samples)),
            "the variables lie along {axes:?}, so the samples cannot"
        );
        let (merged, place) = merged(&x, &axes)?;
        let centred = merged.shifted_along(place, &self.mean.to_vec(), &self.ones())?;
        let components = checked_product(job, (&x, &centred), place, matrix)?;
        Ok(components.with_metadata(
            x.metadata()
                .filter(|known| known.axes.len() == x.ndim())
                .map(|known| relabelled(known, &axes, matrix.nrows())),
        ))
    }

    /// `mean + matrix y` for the components `y` of each sample.
    pub(super) fn restore(
        self,
        job: &Job<'_>,
        components: &Tensor<'_>,
        matrix: &Matrix,
    ) -> Result<Tensor<'static>> {
        let axes = self.axes_among((components.ndim() + self.lengths().len()).saturating_sub(1));
        let place = axes.iter().copied().min().unwrap_or(0);
        ensure!(
            components.shape().get(place) == Some(&matrix.ncols())
                && axes.iter().all(|axis| axis + 1 < components.ndim() + axes.len()),
            "the model has {} components, which a {} tensor does not have along axis {place}",
            matrix.ncols(),
            shape_text(components.shape())
        );
        let product = checked_product(job, (components, components), place, matrix)?;
        self.split(&product.shifted_along(place, &(-self.mean).to_vec(), &self.ones())?, &axes)
    }

    /// `x − matrix y` for each sample, computed as it is read. `components` are from
    /// [`Variables::project`] of the same `x`.
    pub(super) fn subtract<'a>(
        self,
        x: &Tensor<'a>,
        components: Tensor<'static>,
        matrix: Array2<f64>,
    ) -> Result<Tensor<'a>> {
        let axes = self.axes_in(x)?;
        let (merged, place) = merged(x, &axes)?;
        let components = components.reordered(merged.layout().order())?;
        let difference = match x.element().float() {
            Float::F32 => difference::<f32>(merged, place, components, matrix),
            Float::F64 => difference::<f64>(merged, place, components, matrix),
        };
        Ok(self.split(&difference, &axes)?.with_metadata(x.metadata().cloned()))
    }

    fn ones(self) -> Vec<f64> {
        vec![1.0; self.mean.len()]
    }

    fn lengths(self) -> Vec<usize> {
        self.folding.mode.axes().iter().map(|&axis| self.folding.shape[axis]).collect()
    }

    /// The variables' axes in a tensor that has `ndim`. If they came last, they still do.
    fn axes_among(self, ndim: usize) -> Vec<usize> {
        let (axes, fitted) = (self.folding.mode.axes(), self.folding.shape.len());
        let trailing = ndim >= axes.len() && axes.iter().all(|axis| axis + axes.len() >= fitted);
        axes.iter().map(|axis| if trailing { axis + ndim - fitted } else { *axis }).collect()
    }

    /// The variables' axes in new data.
    pub(super) fn axes_in(self, x: &Tensor<'_>) -> Result<Vec<usize>> {
        let lengths = self.lengths();
        let has = |axes: &Vec<usize>| {
            axes.iter().map(|&axis| x.shape().get(axis)).eq(lengths.iter().map(Some))
        };
        let usual = self.axes_among(x.ndim());
        let channels = channel_axis(x).filter(|_| !has(&usual));
        let axes = channels.map(|axis| vec![axis]).filter(has).unwrap_or(usual);
        ensure!(
            has(&axes),
            "the model has {} variables, which a {} tensor does not have along {axes:?}",
            shape_text(&lengths),
            shape_text(x.shape())
        );
        Ok(axes)
    }

    /// Undoes [`merged`].
    fn split<'a>(self, merged: &Tensor<'a>, axes: &[usize]) -> Result<Tensor<'a>> {
        let ndim = merged.ndim() + axes.len() - 1;
        let (groups, mut shape) = (grouping(axes, ndim), vec![0; ndim]);
        groups.iter().zip(merged.shape()).for_each(|(group, &len)| shape[group[0]] = len);
        axes.iter().zip(self.lengths()).for_each(|(&axis, len)| shape[axis] = len);
        let order = merged.layout().order().iter().flat_map(|&axis| groups[axis].clone());
        merged.reshaped(Layout::new(&shape, &Vec::from_iter(order))?)
    }
}

/// The metadata of scores or sources. The samples' axes are as they were, and `count` components
/// stand where the variables' `axes` did.
fn relabelled(known: &Metadata, axes: &[usize], count: usize) -> Arc<Metadata> {
    let describe = |group: Vec<usize>| match &known.axes[group[0]] {
        sample_axis if group != axes => sample_axis.clone(),
        variables => Axis {
            labels: (0..count).map(|k| format!("component {k}")).collect(),
            ..Axis::new(
                "component",
                if variables.kind == AxisKind::Channel {
                    AxisKind::Channel
                } else {
                    AxisKind::Other
                },
            )
        },
    };
    let axes = grouping(axes, known.axes.len()).into_iter().map(describe).collect();
    Arc::new(Metadata { axes, unit: None, quantum: None, ..known.clone() })
}

/// The axes that each axis stands for, once `axes` have become one where the first of them was.
fn grouping(axes: &[usize], ndim: usize) -> Vec<Vec<usize>> {
    let first = axes.iter().min();
    let group = |axis| match axes.contains(&axis) {
        true => (Some(&axis) == first).then(|| axes.to_vec()),
        false => Some(vec![axis]),
    };
    (0..ndim).filter_map(group).collect()
}

/// `x` with `axes` as one, in C order, and the number of that axis.
fn merged<'a>(x: &Tensor<'a>, axes: &[usize]) -> Result<(Tensor<'a>, usize)> {
    let groups = grouping(axes, x.ndim());
    let length = |group: &Vec<usize>| group.iter().map(|&axis| x.shape()[axis]).product();
    let number = |axis: &usize| groups.iter().position(|group| group[0] == *axis);
    let order = Vec::from_iter(x.layout().order().iter().filter_map(number));
    let gathered = x.reordered(&Vec::from_iter(order.iter().flat_map(|&k| groups[k].clone())))?;
    let layout = Layout::new(&Vec::from_iter(groups.iter().map(length)), &order)?;
    Ok((gathered.reshaped(layout)?, number(&axes[0]).unwrap_or(0)))
}

/// The product of `view`, which shows the values of `x`. A model may have no components.
fn checked_product(
    job: &Job<'_>,
    (x, view): (&Tensor<'_>, &Tensor<'_>),
    mode: usize,
    matrix: &Matrix,
) -> Result<Tensor<'static>> {
    if matrix.is_empty() {
        let layout = view.layout().with_len(mode, matrix.nrows())?;
        return Ok(Tensor::computed(layout, Access::Random, |_, out: &mut [f64]| {
            out.fill(0.0);
            Ok(())
        }));
    }
    let result = multi_mode_product(job, view, &[(mode, matrix.view())]);
    if let Err(Error::Invalid(_)) = result {
        // A bad value is named by its index in the user's own shape.
        Input::check(job, x, Missing::Refused)?;
    }
    result
}

/// `x − matrix y`, where `y` is the fibre of `companion` along `mode`.
fn difference<'a, T: Real>(
    x: Tensor<'a>,
    mode: usize,
    companion: Tensor<'static>,
    matrix: Array2<f64>,
) -> Tensor<'a> {
    /// The fibres whose components are read at once.
    const FIBRES: usize = 1024;
    let (view, rank, matrix) = (x.view(mode), matrix.ncols(), matrix.mapv(T::of));
    let slice = view.len * view.after;
    let fill = move |x: &Tensor<'_>, mut start: usize, mut out: &mut [T]| {
        x.read(start, out)?;
        let mut parts = vec![T::zero(); rank * FIBRES];
        while !out.is_empty() {
            let (before, row, after) =
                (start / slice, start % slice / view.after, start % view.after);
            let first = before * rank * view.after + after;
            let len = if view.after == 1 {
                let len = out.len().min(FIBRES * view.len - row);
                let parts = &mut parts[..(row + len).div_ceil(view.len) * rank];
                companion.read(first, parts)?;
                let each =
                    parts.chunks(rank).flat_map(|y| matrix.rows().into_iter().map(move |a| (a, y)));
                for (value, (weights, y)) in out[..len].iter_mut().zip(each.skip(row)) {
                    *value -= weights.dot(&ndarray::aview1(y));
                }
                len
            } else {
                let len = out.len().min(FIBRES).min(view.after - after);
                let runs = Runs { start: first, len, stride: view.after, count: rank };
                companion.read_runs(runs, &mut parts, len)?;
                for (part, &weight) in parts.chunks(len).zip(matrix.row(row)) {
                    out.iter_mut().zip(part).for_each(|(value, &y)| *value -= weight * y);
                }
                len
            };
            (start, out) = (start + len, &mut out[len..]);
        }
        Ok(())
    };
    let (layout, access) = (x.layout().clone(), x.source().access());
    Tensor::computed(layout, access, move |start, out| fill(&x, start, out))
}
