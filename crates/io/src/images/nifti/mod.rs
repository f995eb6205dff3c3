//! NIfTI 1 and 2, and their forerunner Analyze: a fixed header, then voxels in Fortran order.

mod orientation;
mod write;

use std::sync::Arc;

use tenfold_core::{
    Axis, AxisKind, ElementType, Layout, Metadata, Result, Tensor, ensure, invalid,
};

pub(crate) use self::write::write;
use super::{samples, spaced};
use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::fields::Endian;
use crate::open::{Format, Reader};
use crate::sources::Stored;

pub(crate) const FORMAT: Format = Format {
    name: "NIfTI",
    recognises: |file| {
        let is_named = ["nii", "hdr"].contains(&&*file.extension());
        Header::of(&Blob::file(file.clone())).is_ok_and(|header| is_named || header.is_nifti())
    },
    reader: Reader::Whole(open),
};

const TYPES: [(i64, ElementType); 10] = {
    use ElementType::*;
    [
        (2, U8),
        (4, I16),
        (8, I32),
        (16, F32),
        (64, F64),
        (256, I8),
        (512, U16),
        (768, U32),
        (1024, I64),
        (1280, U64),
    ]
};
const RGB: i64 = 128;
const RGBA: i64 = 2304;

/// The units of space and of the fourth axis, by their codes.
const LENGTHS: [(i64, &str); 3] = [(1, "m"), (2, "mm"), (3, "um")];
const SECONDS: i64 = 8;
const FOURTH_UNITS: [(i64, &str, f64); 6] = [
    (SECONDS, "s", 1.0),
    (16, "s", 1e-3),
    (24, "s", 1e-6),
    (32, "Hz", 1.0),
    (40, "ppm", 1.0),
    (48, "rad/s", 1.0),
];

/// The world spaces, by their codes from 1.
const WORLDS: [&str; 5] = ["scanner", "aligned", "talairach", "mni", "template"];

/// A field's offset and the size of each of its numbers, in version 1 and in version 2.
type Field = [(usize, usize); 2];

const SIZES: [usize; 2] = [348, 540];
const MAGIC: [usize; 2] = [344, 4];
const DIM: Field = [(40, 2), (16, 8)];
const DATATYPE: Field = [(70, 2), (12, 2)];
const BITPIX: Field = [(72, 2), (14, 2)];
const PIXDIM: Field = [(76, 4), (104, 8)];
/// A float in version 1, and an integer in version 2.
const VOX_OFFSET: Field = [(108, 4), (168, 8)];
/// The slope, then the intercept.
const SCALING: Field = [(112, 4), (176, 8)];
const UNITS: Field = [(123, 1), (500, 4)];
/// The codes of the quaternion's space and of the matrix's.
const FORM_CODES: Field = [(252, 2), (344, 4)];
/// Three numbers of the quaternion, then three of its shift.
const QUATERNION: Field = [(256, 4), (352, 8)];
const MATRIX: Field = [(280, 4), (400, 8)];

struct Header {
    bytes: Bytes,
    endian: Endian,
    /// 0 for version 1, and 1 for version 2.
    version: usize,
}

impl Header {
    fn of(blob: &Blob) -> Result<Self> {
        let bytes = blob.head(SIZES[1])?;
        let sized = |endian: Endian| {
            let size = endian.get::<u32>(&bytes, 0).ok()? as usize;
            Some((endian, SIZES.iter().position(|&known| known == size)?))
        };
        let (endian, version) =
            sized(Endian::Little).or(sized(Endian::Big)).ok_or_else(|| invalid!("not NIfTI"))?;
        Ok(Self { bytes, endian, version })
    }

    /// `n+` for one file, `ni` for a pair, and anything else for Analyze.
    fn magic(&self) -> &[u8] {
        self.bytes.get(MAGIC[self.version]..MAGIC[self.version] + 2).unwrap_or_default()
    }

    fn is_nifti(&self) -> bool {
        matches!(self.magic(), b"n+" | b"ni")
    }

    fn integer(&self, field: Field, index: usize) -> Result<i64> {
        let (start, size) = field[self.version];
        let (bytes, at) = (&self.bytes, start + index * size);
        match size {
            1 => self.endian.get::<u8>(bytes, at).map(i64::from),
            2 => self.endian.get::<i16>(bytes, at).map(i64::from),
            4 => self.endian.get::<i32>(bytes, at).map(i64::from),
            _ => self.endian.get(bytes, at),
        }
    }

    fn floats(&self, field: Field, count: usize) -> Result<Vec<f64>> {
        match field[self.version] {
            (at, 4) => Ok(self
                .endian
                .list::<f32>(&self.bytes, at, count)?
                .into_iter()
                .map(f64::from)
                .collect()),
            (at, _) => self.endian.list(&self.bytes, at, count),
        }
    }

    fn shape(&self) -> Result<Vec<usize>> {
        let count = self.integer(DIM, 0)?;
        ensure!((1..=7).contains(&count), "the header gives {count} axes, and NIfTI has 1 to 7");
        let len = |axis| match self.integer(DIM, axis)? {
            len @ 1.. => Ok(len as usize),
            len => Err(invalid!("the header gives an axis the length {len}")),
        };
        (1..=count as usize).map(len).collect()
    }

    fn axes(&self, count: usize) -> Result<Vec<Axis>> {
        let steps = self.floats(PIXDIM, 8)?;
        let units = if self.is_nifti() { self.integer(UNITS, 0)? } else { 0 };
        let length = LENGTHS.iter().find(|(code, _)| *code == units & 7).map(|(_, unit)| *unit);
        let fourth = FOURTH_UNITS.iter().find(|(code, ..)| *code == units & 56);
        let axis = |index: usize| match (index, fourth) {
            (0..3, _) => spaced(
                Axis::new(["x", "y", "z"][index], AxisKind::Space),
                Some(steps[index + 1].abs()),
                length,
            ),
            (3, Some(&(_, unit @ "s", factor))) => {
                spaced(Axis::new("time", AxisKind::Time), Some(steps[4] * factor), Some(unit))
            }
            (3, Some(&(_, unit, _))) => {
                spaced(Axis::new("frequency", AxisKind::Frequency), Some(steps[4]), Some(unit))
            }
            (3, None) => spaced(Axis::new("time", AxisKind::Time), Some(steps[4]), None),
            _ => Axis::default(),
        };
        Ok((0..count).map(axis).collect())
    }
}

fn open(file: Bytes) -> Result<Tensor<'static>> {
    let mut blob = Blob::file(file);
    let header = Header::of(&blob)?;
    header.bytes.part(0, SIZES[header.version])?;
    let mut shape = header.shape()?;
    let mut axes = header.axes(shape.len())?;
    // CIFTI leaves the axes of space and time unused, and has its own after them.
    if header.version == 1 && shape.len() > 4 && shape[..4] == [1; 4] {
        shape.drain(..4);
        axes.drain(..4);
    }
    let mut order = Vec::from_iter((0..shape.len()).rev());
    let element = match header.integer(DATATYPE, 0)? {
        code @ (RGB | RGBA) => {
            order.push(shape.len());
            shape.push(if code == RGB { 3 } else { 4 });
            axes.push(samples());
            ElementType::U8
        }
        code => {
            TYPES.iter().find(|(known, _)| *known == code).map(|(_, element)| *element).ok_or_else(
                || invalid!("its voxels (datatype {code}) are not real numbers of 8 to 64 bits"),
            )?
        }
    };

    let start = match header.version {
        0 => header.floats(VOX_OFFSET, 1)?[0] as usize,
        _ => header.integer(VOX_OFFSET, 0)? as usize,
    };
    // Some writers leave the offset of a single file at zero.
    let is_single = header.magic() == b"n+" && blob.bytes.extension() != "hdr";
    let start = if is_single { start.max(SIZES[header.version] + 4) } else { start };
    if !is_single {
        ensure!(blob.bytes.extension() == "hdr", "the header is damaged: it lacks NIfTI's mark");
        let image = blob.bytes.companion(None, &["img", "img.gz"])?;
        let is_packed =
            image.path().extension().is_some_and(|last| last.eq_ignore_ascii_case("gz"));
        blob = if is_packed { Blob::file(image) } else { Blob::plain(image) };
    }
    let stored = blob.tensor(
        start,
        Stored { element, endian: header.endian },
        Layout::new(&shape, &order)?,
    )?;

    let scaling = header.floats(SCALING, 2)?;
    let (slope, intercept) =
        if scaling[0].is_normal() { (scaling[0], scaling[1]) } else { (1.0, 0.0) };
    ensure!((intercept / slope).is_finite(), "the header's scl_inter is not a number");
    let (voxel_to_world, world) = orientation::read(&header, &shape)?;
    let quantum = (!element.is_float()).then_some(slope.abs());
    let metadata = Metadata { axes, quantum, voxel_to_world, world, ..Metadata::default() };
    Ok(stored.shifted(-intercept / slope + 0.0, slope).with_metadata(Some(Arc::new(metadata))))
}
