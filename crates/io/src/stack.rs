//! Several files of one shape as one tensor.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use tenfold_core::{
    Axis, AxisKind, Error, Float, Layout, Metadata, Result, Tensor, ensure, invalid, shape_text,
};

use crate::bytes::{in_file, split_name};
use crate::limits::working_budget;
use crate::sources::Joined;
use crate::{Selection, open};

/// The tensor of one path, or those of several stacked along a new first axis, `file`.
///
/// The files must agree in shape, and in whatever they say of labels, times, frequencies and unit.
pub fn open_all(paths: &[impl AsRef<Path>], selection: &Selection) -> Result<Tensor<'static>> {
    let paths = Vec::from_iter(paths.iter().map(AsRef::as_ref));
    let mut parts: Vec<_> =
        paths.iter().map(|path| open(path, selection)).collect::<Result<_>>()?;
    let first = parts.first().ok_or_else(|| invalid!("there is no file to read"))?.clone();
    if parts.len() == 1 {
        return Ok(first);
    }
    // A bare array has nothing to hold the labels of the others against.
    let described = parts.iter().position(|part| part.metadata().is_some()).unwrap_or(0);
    for (part, path) in parts.iter().zip(&paths) {
        check_alike(part, &parts[described], paths[described]).map_err(in_file(path))?;
    }
    let metadata = stacked_metadata(&parts, &paths);
    let shape = [&[parts.len()], first.shape()].concat();
    let order =
        Vec::from_iter([0].into_iter().chain(first.layout().order().iter().map(|axis| axis + 1)));
    let is_stored_alike = parts.iter().all(|part| {
        (part.element(), part.affine(), part.layout())
            == (first.element(), first.affine(), first.layout())
    });
    if !is_stored_alike {
        let float = parts.iter().map(|part| part.element().float()).max().unwrap_or(Float::F64);
        parts = parts
            .iter()
            .map(|part| as_floats(part, float, first.layout()))
            .collect::<Result<_>>()?;
    }
    let mut joined = Joined::default();
    parts.iter().for_each(|part| joined.push(part.source().clone(), part.len()));
    let stack = Tensor::shared(joined.finish(), Layout::new(&shape, &order)?);
    let affine = parts[0].affine();
    let stack = match (0..first.ndim()).find(|&axis| {
        (first.view(axis).after, first.shape()[axis]) == (affine.stride(), affine.gains().len())
    }) {
        Some(axis) => stack.shifted_along(axis + 1, affine.offsets(), affine.gains())?,
        None => stack.shifted(affine.offsets()[0], affine.gains()[0]),
    };
    Ok(stack.with_metadata(Some(Arc::new(metadata))))
}

fn check_alike(part: &Tensor<'_>, first: &Tensor<'_>, first_path: &Path) -> Result<()> {
    let differs = |what: &str, own: &str, firsts: &str| -> Error {
        invalid!(
            "cannot stack it: its {what} is {own}, and that of {} is {firsts}",
            first_path.display()
        )
    };
    if part.shape() != first.shape() {
        return Err(differs("shape", &shape_text(part.shape()), &shape_text(first.shape())));
    }
    let Some((own, firsts)) = part.metadata().zip(first.metadata()) else { return Ok(()) };
    if let Some((own, firsts)) = own.sample_rate().zip(firsts.sample_rate())
        && (own / firsts - 1.0).abs() > 1e-4
    {
        return Err(differs("sampling rate", &format!("{own} Hz"), &format!("{firsts} Hz")));
    }
    if let Some((own, firsts)) = own.unit.as_ref().zip(firsts.unit.as_ref()).filter(|(a, b)| a != b)
    {
        return Err(differs("unit", own, firsts));
    }
    for (own, firsts) in own.axes.iter().zip(&firsts.axes) {
        let mut labels = own.labels.iter().zip(&firsts.labels).enumerate();
        // The trials of two subjects need not come in one order. Channels and genes must.
        if own.kind != AxisKind::Trial
            && let Some((index, (label, expected))) =
                labels.find(|(_, (a, b))| !a.eq_ignore_ascii_case(b))
        {
            let error = differs(&format!("{} {index}", own.name), label, expected);
            ensure!(own.kind != AxisKind::Channel, "{error}; --channels reads all in one order");
            return Err(error);
        }
        if let Some((index, [found, expected])) = first_shifted(own, firsts) {
            let text = |at: f64| format!("at {} {}", at as f32, own.unit.as_deref().unwrap_or(""));
            let [found, expected] = [found, expected].map(text);
            return Err(differs(&format!("{} {index}", own.name), found.trim(), expected.trim()));
        }
    }
    Ok(())
}

/// The first time or frequency that lies over half a step apart on two axes, and where it lies.
fn first_shifted(own: &Axis, other: &Axis) -> Option<(usize, [f64; 2])> {
    let is_measured = matches!(own.kind, AxisKind::Time | AxisKind::Frequency);
    let step = (other.coordinate(1)? - other.coordinate(0)?).abs();
    // Of an even axis, only the start: a long recording may drift by more than a step.
    (0..own.coordinates.len().max(1))
        .filter_map(|index| Some((index, [own.coordinate(index)?, other.coordinate(index)?])))
        .find(|(_, [a, b])| is_measured && own.unit == other.unit && (a - b).abs() > step / 2.0)
}

/// The values of `part`, calibrated, and in the storage order of `layout`.
fn as_floats(part: &Tensor<'static>, float: Float, layout: &Layout) -> Result<Tensor<'static>> {
    let floats = match float {
        Float::F32 => part.mapped_as::<f32>(|value| value),
        Float::F64 => part.decoded(),
    };
    if part.layout() == layout {
        return Ok(floats);
    }
    floats.spooled(&working_budget(), &Default::default())?.reordered(layout.order())
}

/// What holds for all the parts, with an axis that names them.
fn stacked_metadata(parts: &[Tensor<'_>], paths: &[&Path]) -> Metadata {
    let all = Vec::from_iter(parts.iter().filter_map(Tensor::metadata));
    let mut metadata = all.first().map_or_else(Metadata::default, |&first| Metadata::clone(first));
    metadata.axes.resize(parts[0].ndim(), Axis::default());
    for (index, axis) in
        metadata.axes.iter_mut().enumerate().filter(|(_, axis)| axis.kind == AxisKind::Trial)
    {
        if all.iter().any(|other| other.axes[index].labels != axis.labels) {
            axis.labels.clear();
        }
    }
    let mut labels = Vec::from_iter(paths.iter().map(|path| split_name(path).0));
    if labels.iter().collect::<HashSet<_>>().len() < labels.len() {
        labels = paths.iter().map(|path| path.display().to_string()).collect();
    }
    metadata.axes.insert(0, Axis { labels, ..Axis::new("file", AxisKind::Trial) });
    let is_placed_alike = |other: &&Arc<Metadata>| {
        let mut entries = other
            .voxel_to_world
            .iter()
            .flatten()
            .flatten()
            .zip(metadata.voxel_to_world.iter().flatten().flatten());
        entries.all(|(a, b)| (a - b).abs() <= 1e-3)
    };
    if !all.iter().all(is_placed_alike) {
        (metadata.voxel_to_world, metadata.world) = (None, None);
    }
    let quantum = all.iter().filter_map(|part| part.quantum).reduce(f64::max);
    Metadata { quantum, events: Vec::new(), recorded: None, ..metadata }
}
