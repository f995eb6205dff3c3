//! Writing a tensor as NIfTI: version 1, unless an axis is too long for it.

use std::io::{self, Write};

use tenfold_core::{Axis, AxisKind, Metadata, Result, Tensor, ensure};

use super::{
    BITPIX, DATATYPE, DIM, FORM_CODES, FOURTH_UNITS, Field, LENGTHS, MAGIC, MATRIX, PIXDIM,
    SCALING, SIZES, TYPES, UNITS, VOX_OFFSET, WORLDS,
};
use crate::fields::Endian;
use crate::pieces::{arranged, write_stored};

/// The code of a world that is the same as another scan's.
const ALIGNED: usize = 2;

pub(crate) fn write(out: &mut impl Write, tensor: &Tensor<'_>) -> io::Result<()> {
    let (header, voxels) = prepare(tensor).map_err(io::Error::other)?;
    out.write_all(&header)?;
    write_stored(out, &voxels)
}

fn prepare<'a>(tensor: &Tensor<'a>) -> Result<(Vec<u8>, Tensor<'a>)> {
    ensure!(
        (1..=7).contains(&tensor.ndim()) && !tensor.is_empty(),
        "NIfTI holds a tensor of 1 to 7 axes that is not empty"
    );
    let mut metadata =
        tensor.metadata().map_or_else(Metadata::default, |known| Metadata::clone(known));
    metadata.axes.resize(tensor.ndim(), Axis::default());
    // The voxels' axes must lead, as they do not in a stack of scans.
    let mut axes = Vec::from_iter(0..tensor.ndim());
    axes.sort_by_key(|&axis| {
        metadata.voxel_to_world.is_some() && metadata.axes[axis].kind != AxisKind::Space
    });
    axes[3.min(tensor.ndim())..].sort_by_key(|&axis| {
        metadata.voxel_to_world.is_some() && metadata.axes[axis].kind != AxisKind::Time
    });
    metadata.axes = axes.iter().map(|&axis| metadata.axes[axis].clone()).collect();
    let code_of = |x: &Tensor<'_>| {
        TYPES.iter().find(|(_, element)| *element == x.element()).map(|(code, _)| *code)
    };
    let order = Vec::from_iter((0..tensor.ndim()).rev());
    let voxels = arranged(&tensor.permuted(&axes)?, &order, code_of(tensor).is_none())?;

    let version = usize::from(voxels.shape().iter().any(|&len| len > i16::MAX as usize));
    let mut header = Draft { bytes: vec![0; SIZES[version] + 4], version };
    header.integers([(0, 4); 2], [SIZES[version] as i64]);
    let magic: &[u8] = [&b"n+1"[..], b"n+2\0\r\n\x1a\n"][version];
    header.bytes[MAGIC[version]..][..magic.len()].copy_from_slice(magic);
    let lens = voxels.shape().iter().map(|&len| len as i64).chain([1; 7]);
    header.integers(DIM, [voxels.ndim() as i64].into_iter().chain(lens).take(8));
    header.integers(DATATYPE, code_of(&voxels));
    header.integers(BITPIX, [8 * voxels.element().size() as i64]);
    match version {
        0 => header.floats(VOX_OFFSET, [header.bytes.len() as f64]),
        _ => header.integers(VOX_OFFSET, [header.bytes.len() as i64]),
    }
    header.floats(SCALING, [1.0, 0.0]);
    header.place(&metadata);
    Ok((header.bytes, voxels))
}

/// A header in the host's byte order, which readers tell from its first number.
struct Draft {
    bytes: Vec<u8>,
    version: usize,
}

impl Draft {
    fn integers(&mut self, field: Field, values: impl IntoIterator<Item = i64>) {
        let (start, size) = field[self.version];
        for (out, value) in self.bytes[start..].chunks_mut(size).zip(values) {
            out.copy_from_slice(&value.to_le_bytes()[..size]);
            Endian::Little.to_host(out, size);
        }
    }

    fn floats(&mut self, field: Field, values: impl IntoIterator<Item = f64>) {
        let is_single = field[self.version].1 == 4;
        let bits = |value: f64| {
            if is_single { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
        };
        self.integers(field, values.into_iter().map(bits));
    }

    /// Sets the voxels' size, units and place in the world.
    fn place(&mut self, metadata: &Metadata) {
        let step = |axis: usize| match (metadata.voxel_to_world, axis) {
            (Some(matrix), 0..3) => {
                matrix.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt()
            }
            _ => {
                metadata.axes.get(axis).and_then(|axis| axis.spacing).map_or(1.0, |(_, step)| step)
            }
        };
        self.floats(PIXDIM, [1.0].into_iter().chain((0..7).map(step)));
        let unit = |axis: usize| metadata.axes.get(axis).and_then(|axis| axis.unit.as_deref());
        let length =
            LENGTHS.iter().find(|(_, name)| Some(*name) == unit(0)).map_or(0, |(code, _)| *code);
        let fourth = FOURTH_UNITS
            .iter()
            .find(|(_, name, _)| Some(*name) == unit(3))
            .map_or(0, |(code, ..)| *code);
        self.integers(UNITS, [length | fourth]);
        if let Some(matrix) = metadata.voxel_to_world {
            let world = WORLDS.iter().position(|&name| Some(name) == metadata.world.as_deref());
            self.integers(FORM_CODES, [0, world.map_or(ALIGNED, |index| index + 1) as i64]);
            self.floats(MATRIX, matrix[..3].as_flattened().iter().copied());
        }
    }
}
