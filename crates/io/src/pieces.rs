//! A tensor's numbers in the order, and the type, that a file wants them in.

use std::io::{self, Write};

use tenfold_core::{Access, Monitor, Result, Tensor};

use crate::limits::working_budget;

/// The bytes that are read from a tensor, and written, at once.
const PIECE: usize = 16 << 20;

/// The tensor whose stored numbers are the values of `tensor`, in storage `order`. They keep their
/// type unless there is an offset or a gain to apply, which gives `f64`, or `widens` asks for `f32`.
pub(crate) fn arranged<'a>(
    tensor: &Tensor<'a>,
    order: &[usize],
    widens: bool,
) -> Result<Tensor<'a>> {
    if tensor.is_empty() {
        return Ok(if widens { tensor.decoded() } else { tensor.clone() });
    }
    let reorders = !tensor.layout().of_axes(order).is_c();
    // Decoding reads in small pieces and reordering reads out of order, which only memory bears.
    let mut tensor = tensor.clone();
    if !tensor.affine().is_identity() {
        tensor = rereadable(&tensor)?.decoded();
    } else if widens {
        tensor = rereadable(&tensor)?.mapped(|value| value);
    }
    if reorders && tensor.source().bytes().is_none() {
        tensor = tensor.spooled(&working_budget(), &Monitor::default())?;
    }
    tensor.reordered(order)
}

/// `tensor`, copied once if it is dear to read twice or out of order.
pub(crate) fn rereadable<'a>(tensor: &Tensor<'a>) -> Result<Tensor<'a>> {
    match tensor.source().access() {
        Access::Random => Ok(tensor.clone()),
        Access::Sequential => tensor.spooled(&working_budget(), &Monitor::default()),
    }
}

/// Writes the stored numbers. A failure to read them comes back inside the [`io::Error`].
pub(crate) fn write_stored(out: &mut impl Write, tensor: &Tensor<'_>) -> io::Result<()> {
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
