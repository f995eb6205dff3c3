//! The model file: a plain .npz of named arrays, and `meta`, a JSON text.

use std::io::{self, Seek, Write};
use std::path::Path;

use serde_json::{Map, Value};
use tenfold_core::{Record, Result, Tensor, ensure, invalid};

use crate::blob::Blob;
use crate::bytes::{Bytes, in_file};
use crate::limits::{WORKING_MEMORY, check_growth};
use crate::npy;
use crate::npz::{self, Entry};

const FORMAT: &str = "tenfold";
const VERSION: u64 = 1;

pub(crate) fn write(out: &mut (impl Write + Seek), record: &Record<'_>) -> io::Result<()> {
    let mut meta = record.meta.clone();
    meta.shift_insert(0, "format".into(), FORMAT.into());
    meta.shift_insert(1, "format_version".into(), VERSION.into());
    npz::write(out, &meta.into(), &record.arrays)
}

pub(crate) fn is_meta(meta: &Map<String, Value>) -> bool {
    meta.get("format").is_some_and(|format| format == FORMAT)
}

/// Whether the file at `path` is a Tenfold model, of any format version.
pub fn is_model(path: impl AsRef<Path>) -> bool {
    let entries = Bytes::map(path.as_ref()).and_then(|file| entries(&file));
    entries
        .is_ok_and(|entries| matches!(npz::meta(&entries), Ok(Some((_, meta))) if is_meta(&meta)))
}

/// The model in the file at `path`, as it was written. Every checksum is verified.
pub fn read_model(path: impl AsRef<Path>) -> Result<Record<'static>> {
    let path = path.as_ref();
    Bytes::map(path).and_then(|file| record(&entries(&file)?)).map_err(in_file(path))
}

fn entries(file: &Bytes) -> Result<Vec<Entry>> {
    ensure!(file.starts_with(b"PK"), "not a Tenfold model, which is an .npz file");
    npz::entries(file)
}

fn record(entries: &[Entry]) -> Result<Record<'static>> {
    let (meta_entry, mut meta) = npz::meta(entries)?
        .filter(|(_, meta)| is_meta(meta))
        .ok_or_else(|| invalid!("not a Tenfold model: it has no `meta` of Tenfold's"))?;
    verified(meta_entry).map_err(|cause| invalid!("cannot read `meta`: {cause}"))?;
    meta.shift_remove("format");
    match meta.shift_remove("format_version").as_ref().and_then(Value::as_u64) {
        Some(VERSION) => {}
        Some(newer @ VERSION..) => {
            return Err(invalid!(
                "the model has format version {newer}, and this Tenfold reads version {VERSION}: \
                 upgrade Tenfold"
            ));
        }
        _ => return Err(invalid!("the model has no valid `format_version`")),
    }
    let (packed, mut unpacked) = (entries.iter().map(|entry| entry.blob.bytes.len()).sum(), 0);
    let named = |entry: &Entry| match array(entry) {
        Ok(array) => {
            unpacked += array.len() * array.element().size();
            check_growth(unpacked, || packed).map(|()| (entry.name.clone(), array))
        }
        Err(cause) => Err(invalid!("cannot read `{}`: {cause}", entry.name.escape_debug())),
    };
    let arrays = entries.iter().filter(|entry| entry.name != meta_entry.name).map(named);
    Ok(Record { meta, arrays: arrays.collect::<Result<_>>()? })
}

fn array(entry: &Entry) -> Result<Tensor<'static>> {
    let mut bytes = verified(entry)?;
    // Small arrays are copied, so that most models do not depend on their file once they are read.
    if bytes.len() < WORKING_MEMORY {
        bytes = bytes.derived(bytes.to_vec());
    }
    npy::read(&Blob::plain(bytes))?.choose(None, '/')
}

fn verified(entry: &Entry) -> Result<Bytes> {
    let (bytes, mut checksum) = (entry.blob.unpacked()?, flate2::Crc::new());
    checksum.update(&bytes);
    ensure!(checksum.sum() == entry.checksum, "its checksum is wrong");
    Ok(bytes)
}
