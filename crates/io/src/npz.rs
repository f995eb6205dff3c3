//! NumPy's .npz: a zip archive of .npy files. Tenfold's own also hold `meta`, a JSON text.

use std::io::{self, Cursor, Seek, Write};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};
use tenfold_core::{Metadata, Result, Tensor, ensure, invalid};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::blob::{Blob, Packing};
use crate::bytes::Bytes;
use crate::open::{Format, Reader};
use crate::tree::{Content, Node};
use crate::{model, npy};

pub(crate) const FORMAT: Format = Format {
    name: ".npz",
    recognises: |file| file.starts_with(b"PK\x03\x04"),
    reader: Reader::Variable(open),
};

const META: &str = "meta";
const DATA: &str = "data";

/// One .npy file of an archive.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) blob: Blob,
    pub(crate) checksum: u32,
}

pub(crate) fn entries(file: &Bytes) -> Result<Vec<Entry>> {
    let damaged = |cause| invalid!("the file is damaged or cut short ({cause})");
    let mut archive = ZipArchive::new(Cursor::new(&file[..])).map_err(damaged)?;
    let (mut entries, mut total) = (Vec::new(), 0);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let checksum = entry.crc32();
        let packing = match entry.compression() {
            _ if entry.encrypted() => return Err(invalid!("the archive is encrypted")),
            CompressionMethod::Stored => None,
            CompressionMethod::Deflated => Some(Packing::Zip { checksum }),
            other => return Err(invalid!("the archive uses {other}, and only deflate is read")),
        };
        let start = entry.data_start().unwrap_or(u64::MAX) as usize;
        let bytes = file.part(start, entry.compressed_size() as usize)?;
        total += bytes.len();
        ensure!(total <= file.len(), "the file is damaged: its entries overlap");
        entries.push(Entry { name: name.into(), blob: Blob { bytes, packing }, checksum });
    }
    Ok(entries)
}

/// The entry `meta`, and the JSON object in it.
pub(crate) fn meta(entries: &[Entry]) -> Result<Option<(&Entry, Map<String, Value>)>> {
    let entry = entries.iter().find(|entry| entry.name == META && npy::is_description(&entry.blob));
    let Some(entry) = entry else { return Ok(None) };
    let text = npy::to_text(&entry.blob.unpacked()?);
    Ok(text.and_then(|text| serde_json::from_str(&text).ok()).map(|object| (entry, object)))
}

fn open(file: Bytes, variable: Option<&str>) -> Result<Tensor<'static>> {
    let entries = entries(&file)?;
    ensure!(
        !entries.is_empty(),
        "this zip archive holds no .npy arrays; save a spreadsheet as CSV, and unzip anything else"
    );
    let meta = meta(&entries)?.map(|(_, meta)| meta);
    ensure!(
        variable.is_some() || !meta.as_ref().is_some_and(model::is_meta),
        "this is a Tenfold model, not a tensor; --variable reads one of its arrays"
    );
    let metadata = meta.and_then(|meta| Metadata::deserialize(meta).ok()).map(Arc::new);
    let member = |Entry { name, blob, .. }| {
        let metadata = metadata.clone().filter(|_| name == DATA);
        let node = Node::new(move || match npy::read(&blob)? {
            Content::Refused(_) if npy::is_description(&blob) => Ok(Content::Other),
            Content::Array(x) => {
                let fitting = metadata.clone().filter(|metadata| metadata.fits(x.shape()));
                Ok(Content::Array(x.with_metadata(fitting)))
            }
            other => Ok(other),
        });
        (name, node)
    };
    Content::Group(entries.into_iter().map(member).collect()).choose(variable, '/')
}

/// Writes `tensor` as `data`, and its metadata as `meta`.
pub(crate) fn write_tensor(out: &mut (impl Write + Seek), tensor: &Tensor<'_>) -> io::Result<()> {
    let meta = serde_json::to_value(tensor.metadata().cloned().unwrap_or_default())?;
    write(out, &meta, &[(DATA.into(), tensor.clone())])
}

/// Writes the arrays uncompressed and aligned, so that they can be read in place.
pub(crate) fn write(
    out: &mut (impl Write + Seek),
    meta: &Value,
    arrays: &[(String, Tensor<'_>)],
) -> io::Result<()> {
    // A fixed date, so that the same arrays always give the same bytes.
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(out);
    archive.start_file(format!("{META}.npy"), options)?;
    archive.write_all(&npy::from_text(&meta.to_string()))?;
    for (name, array) in arrays {
        let large = array.len() * size_of::<f64>() >= 1 << 31;
        archive.start_file(format!("{name}.npy"), options.large_file(large).with_alignment(64))?;
        npy::write(&mut archive, array)?;
    }
    archive.finish()?;
    Ok(())
}
