//! Scans, stacks, cubes and pictures.

pub(crate) mod envi;
pub(crate) mod folder;
pub(crate) mod nifti;
pub(crate) mod picture;
pub(crate) mod tiff;

use std::sync::Arc;

use tenfold_core::{Axis, AxisKind, Metadata, Tensor};

fn described(tensor: Tensor<'static>, axes: Vec<Axis>) -> Tensor<'static> {
    tensor.with_metadata(Some(Arc::new(Metadata { axes, ..Metadata::default() })))
}

fn rows() -> Axis {
    Axis::new("row", AxisKind::Space)
}

fn columns() -> Axis {
    Axis::new("column", AxisKind::Space)
}

/// The values that each pixel has, such as red, green and blue.
fn samples() -> Axis {
    Axis::new("sample", AxisKind::Other)
}

/// `axis`, with this step between its indices, if the step is a usable one.
fn spaced(axis: Axis, step: Option<f64>, unit: Option<&str>) -> Axis {
    match step.filter(|step| step.is_normal() && *step > 0.0) {
        Some(step) => Axis { spacing: Some((0.0, step)), unit: unit.map(String::from), ..axis },
        None => axis,
    }
}
