//! NumPy's .npy: one array after a short header.

mod header;

use std::io::{self, Write};

use tenfold_core::{Layout, Result, Tensor, ensure, shape_text};

pub(crate) use self::header::stored_as;
use self::header::{Header, MAGIC};
use crate::blob::Blob;
use crate::open::{Format, Reader};
use crate::pieces::{arranged, write_stored};
use crate::tree::Content;

pub(crate) const FORMAT: Format = Format {
    name: ".npy",
    recognises: |file| file.starts_with(MAGIC),
    reader: Reader::Whole(|file| read(&Blob::plain(file))?.choose(None, '/')),
};

/// The array that `blob` holds, read in place.
pub(crate) fn read(blob: &Blob) -> Result<Content> {
    let (_, start) = Header::bounds(&blob.head(16)?)?;
    let (header, _) = Header::parse(&blob.head(start)?)?;
    let stored = match stored_as(&header.descr) {
        Ok(stored) => stored,
        Err(why) => return Ok(Content::Refused(why.to_string())),
    };
    let layout = if header.fortran_order { Layout::fortran } else { Layout::c };
    let tensor = blob.tensor(start, stored, layout(&header.shape)?)?;
    let (element, needed) = (stored.element, tensor.len() * stored.element.size());
    ensure!(
        blob.packing.is_some() || blob.bytes.len() - start == needed,
        "the file is longer than its header says: {} {element} values take {needed} bytes, and it \
         has {}",
        shape_text(&header.shape),
        blob.bytes.len() - start
    );
    Ok(Content::Array(tensor))
}

/// Writes `tensor` as a .npy file. A failure to read it comes back inside the [`io::Error`].
pub(crate) fn write(out: &mut impl Write, tensor: &Tensor<'_>) -> io::Result<()> {
    let mut order = Vec::from_iter((0..tensor.ndim()).rev());
    let is_c = tensor.layout().is_c() || tensor.is_empty();
    let fortran_order = !is_c && tensor.layout().of_axes(&order).is_c();
    if !fortran_order {
        order.reverse();
    }
    let lacks_type = header::descr(tensor.element()).is_none();
    let tensor = arranged(tensor, &order, lacks_type).map_err(io::Error::other)?;
    let descr = header::descr(tensor.element()).expect("NumPy has the type");
    out.write_all(&Header { descr, fortran_order, shape: tensor.shape().to_vec() }.to_bytes())?;
    write_stored(out, &tensor)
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

/// Whether `blob` holds text, or a single Python object: what goes beside an array to describe it.
pub(crate) fn is_description(blob: &Blob) -> bool {
    blob.head(4096).and_then(|head| Header::parse(&head)).is_ok_and(|(header, _)| {
        header.descr.contains(['U', 'S']) || header.descr.contains('O') && header.shape.is_empty()
    })
}
