//! Masks: of the entries that are observed, or of the voxels to keep.

use std::ops::Range;

use ndarray::{ArrayD, Slice};
use tenfold_core::{AxisKind, Float, Real, Result, Tensor, ensure, invalid, shape_text};

use super::gather::Gather;
use super::span::{Span, ranges};
use crate::Job;
use crate::unfolding::{FIBRE, Unfolding};

/// A voxel is background if it is this much weaker than the bright ones.
const BACKGROUND: f64 = 0.1;

/// The share of the voxels that are not counted among the bright ones.
const DIM: f64 = 0.98;

/// Which entries or voxels to use.
#[derive(Clone, Debug)]
pub enum Mask {
    /// The voxels that vary, and whose root mean square is at least a tenth of the 98th
    /// percentile. They are the input's spatial axes or, where it names none, all but the last.
    Auto,
    /// Those where this is neither zero nor NaN. With the input's shape, it marks the entries that
    /// are observed. With the shape of some neighbouring axes, it marks the voxels to keep, which
    /// then lie along the first of those axes, in C order; the others get length 1.
    Given(Tensor<'static>),
}

fn is_set(value: f64) -> bool {
    value != 0.0 && !value.is_nan()
}

impl Mask {
    /// `x` with NaN in the entries that are not observed, if this is a mask of entries.
    pub(super) fn hide<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        fn hidden<'a, T: Real>(x: Tensor<'a>, mask: Tensor<'a>) -> Tensor<'a> {
            Tensor::computed(
                x.layout().clone(),
                x.source().access(),
                move |start, out: &mut [T]| {
                    let mut flags = vec![T::zero(); out.len()];
                    x.read(start, out)?;
                    mask.read(start, &mut flags)?;
                    for (value, flag) in out.iter_mut().zip(flags) {
                        *value = if is_set(flag.widen()) { *value } else { T::nan() };
                    }
                    Ok(())
                },
            )
        }
        let mask = match self {
            Self::Given(mask) if mask.shape() == x.shape() => mask.reordered(x.layout().order())?,
            _ => return Ok(x.clone()),
        };
        let hidden = match x.element().float() {
            Float::F32 => hidden::<f32>(x.clone(), mask),
            Float::F64 => hidden::<f64>(x.clone(), mask),
        };
        Ok(hidden.with_metadata(x.metadata().cloned()))
    }

    /// The voxels of `x` to keep, if this is a mask of voxels. `x` is what `spans` select of a
    /// tensor of shape `whole`.
    pub(super) fn voxels(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        (whole, spans): (&[usize], &[Span]),
    ) -> Result<Option<Gather>> {
        let spatial = spatial_axes(x);
        let (axes, flags) = match self {
            Self::Given(mask) if mask.shape() == whole => return Ok(None),
            Self::Given(mask) => {
                let (axes, flags) = placed(mask, whole, spatial)?;
                let selected = &ranges(whole, spans)?[axes.clone()];
                let flags =
                    flags.slice_each_axis(|axis| Slice::from(selected[axis.axis.0].clone()));
                (axes, flags.iter().map(|&flag| is_set(flag)).collect())
            }
            Self::Auto => {
                let axes = spatial.unwrap_or(0..x.ndim().saturating_sub(1));
                ensure!(
                    (1..x.ndim()).contains(&axes.len()),
                    "an automatic mask needs voxels and another axis"
                );
                (axes.clone(), foreground(job, x, axes)?)
            }
        };
        let kept = Vec::from_iter(
            flags.iter().enumerate().filter_map(|(index, &keep)| keep.then_some(index)),
        );
        ensure!(!kept.is_empty(), "the mask keeps nothing");
        Ok(Some(Gather::mask(x.shape(), axes, kept)))
    }
}

/// The first axes in a row that the file calls spatial.
fn spatial_axes(x: &Tensor<'_>) -> Option<Range<usize>> {
    let metadata = x.metadata()?;
    let first = metadata.axis_of(AxisKind::Space)?;
    let spatial = metadata.axes[first..].iter().take_while(|axis| axis.kind == AxisKind::Space);
    Some(first..first + spatial.count())
}

/// The axes of `shape` that `mask` covers, and its values. Spatial axes come before others.
fn placed(
    mask: &Tensor<'_>,
    shape: &[usize],
    spatial: Option<Range<usize>>,
) -> Result<(Range<usize>, ArrayD<f64>)> {
    let long = |lens: &[usize]| Vec::from_iter(lens.iter().copied().filter(|&len| len != 1));
    let windows =
        (0..=shape.len().saturating_sub(mask.ndim())).map(|first| first..first + mask.ndim());
    let fits = |axes: &Range<usize>| {
        shape
            .get(axes.clone())
            .is_some_and(|lens| !lens.is_empty() && long(lens) == long(mask.shape()))
    };
    let axes = spatial.into_iter().chain(windows).find(fits).ok_or_else(|| {
        invalid!(
            "a {} mask fits neither a {} tensor nor neighbouring axes of it",
            shape_text(mask.shape()),
            shape_text(shape)
        )
    })?;
    let values =
        mask.to_array()?.into_shape_clone(&shape[axes.clone()]).expect("the lengths agree");
    Ok((axes, values))
}

/// For each voxel in C order, whether it varies and is brighter than the background.
fn foreground(job: &Job<'_>, x: &Tensor<'_>, axes: Range<usize>) -> Result<Vec<bool>> {
    let voxels = Unfolding::new(x, &Vec::from_iter(axes))?;
    let summaries = job.summaries(&voxels.tensor, FIBRE)?;
    let levels = summaries.iter().map(|voxel| match voxel.max > voxel.min {
        true => (voxel.squares / (voxels.fibres() - voxel.missing) as f64).sqrt(),
        false => 0.0,
    });
    let levels =
        voxels.to_logical(ndarray::Array1::from_iter(levels).insert_axis(ndarray::Axis(0)));
    let mut varying = Vec::from_iter(levels.iter().copied().filter(|&level| level > 0.0));
    varying.sort_by(f64::total_cmp);
    let bright =
        varying.get((DIM * varying.len() as f64) as usize).copied().unwrap_or(f64::INFINITY);
    Ok(levels.iter().map(|&level| level >= BACKGROUND * bright).collect())
}
