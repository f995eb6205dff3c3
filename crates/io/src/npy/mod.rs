//! NumPy's .npy: one array after a short header.

mod header;

use std::io::{self, Write};

use tenfold_core::{Access, Budget, Error, Layout, Monitor, Strides, Tensor, shape_text};

use self::header::{Header, MAGIC};
use crate::bytes::Bytes;
use crate::open::Format;

pub(crate) const FORMAT: Format = Format {
    name: ".npy",
    recognises: |_, bytes| bytes.starts_with(MAGIC),
    has_variables: false,
    has_channels: false,
    open: |path, bytes, _| read(bytes).map_err(|cause| Error::format(path, cause)),
};

/// The bytes that are read from a tensor, and written, at once.
const PIECE: usize = 16 << 20;

/// The memory that a copy may take before it goes to a scratch file.
const SPOOL_BUDGET: usize = 64 << 20;

/// The array that `bytes` hold, read in place.
pub(crate) fn read(bytes: Bytes) -> Result<Tensor<'static>, String> {
    let (header, start) = Header::parse(&bytes)?;
    let (element, swapped) = header.element()?;
    let layout = if header.fortran_order { Layout::fortran } else { Layout::c };
    let layout = layout(&header.shape).map_err(|error| error.to_string())?;
    let (needed, found) = (layout.len() * element.size(), bytes.len() - start);
    if needed != found {
        let fault = if found < needed { "is cut short" } else { "is longer than its header says" };
        let shape = shape_text(&header.shape);
        return Err(format!(
            "the file {fault}: {shape} {element} values take {needed} bytes, and it has {found}"
        ));
    }
    let steps = layout.strides().iter().map(|step| (step * element.size()) as isize).collect();
    let strides = Strides { element, shape: header.shape, bytes: steps, swapped };
    // SAFETY: the strides cover exactly the bytes after the header, which never move or change.
    unsafe { Tensor::from_raw_parts(bytes[start..].as_ptr(), &strides, bytes.clone()) }
        .map_err(|error| error.to_string())
}

/// Writes `tensor` as a .npy file. A failure to read it comes back inside the [`io::Error`].
pub(crate) fn write(out: &mut impl Write, tensor: &Tensor<'_>) -> io::Result<()> {
    let (tensor, fortran_order) = as_written(tensor).map_err(io::Error::other)?;
    let descr = header::descr(tensor.element()).expect("NumPy has the type");
    out.write_all(&Header { descr, fortran_order, shape: tensor.shape().to_vec() }.to_bytes())?;
    let (source, size) = (tensor.source(), tensor.element().size());
    let total = tensor.len() * size;
    if let Some(bytes) = source.bytes() {
        return bytes[..total].chunks(PIECE).try_for_each(|piece| out.write_all(piece));
    }
    // Words, so that a computed source can fill them in place.
    let mut buffer = vec![0u64; total.min(PIECE).div_ceil(size_of::<u64>())];
    for start in (0..total).step_by(PIECE) {
        let piece = &mut bytemuck::cast_slice_mut(&mut buffer)[..PIECE.min(total - start)];
        source.read(start / size, piece).map_err(io::Error::other)?;
        out.write_all(piece)?;
    }
    Ok(())
}

/// The tensor whose stored numbers are those of the file, and whether they are in Fortran order.
fn as_written<'a>(tensor: &Tensor<'a>) -> tenfold_core::Result<(Tensor<'a>, bool)> {
    let reversed = Vec::from_iter((0..tensor.ndim()).rev());
    let is_c = tensor.layout().is_c() || tensor.is_empty();
    let is_fortran = !is_c && tensor.layout().of_axes(&reversed).is_c();
    let reorders = !is_c && !is_fortran;
    let decodes = !tensor.affine().is_identity() || header::descr(tensor.element()).is_none();
    let spool = |x: &Tensor<'a>| x.spooled(&Budget::new(SPOOL_BUDGET), &Monitor::default());

    // Decoding reads in small pieces and reordering reads out of order, which only memory bears.
    let mut tensor = tensor.clone();
    if decodes && tensor.source().access() == Access::Sequential && !tensor.is_empty() {
        tensor = spool(&tensor)?;
    }
    if decodes {
        tensor = tensor.decoded();
    }
    if reorders && tensor.source().bytes().is_none() {
        tensor = spool(&tensor)?;
    }
    Ok((if reorders { tensor.in_c_order()? } else { tensor }, is_fortran))
}

/// A .npy file that holds `text` as a Unicode array with no axes.
pub(crate) fn from_text(text: &str) -> Vec<u8> {
    let descr = format!("<U{}", text.chars().count());
    let mut bytes = Header { descr, fortran_order: false, shape: Vec::new() }.to_bytes();
    bytes.extend(text.chars().flat_map(|letter| u32::from(letter).to_le_bytes()));
    bytes
}

/// The text in a .npy file, if it holds one Unicode string.
pub(crate) fn to_text(bytes: &[u8]) -> Option<String> {
    let (header, start) = Header::parse(bytes).ok()?;
    (header.descr.starts_with("<U") && header.shape.is_empty()).then_some(())?;
    let codes = bytes[start..].as_chunks().0.iter().map(|&code| u32::from_le_bytes(code));
    codes.take_while(|&code| code != 0).map(char::from_u32).collect()
}
