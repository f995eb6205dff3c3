//! The model file: a plain .npz of named arrays, and `meta`, a JSON text.

use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use serde_json::{Map, Value};
use tenfold_core::{Error, Record, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::bytes::Bytes;
use crate::npy;

const META: &str = "meta.npy";
const FORMAT: &str = "tenfold";
const VERSION: u64 = 1;

/// An array of this many bytes stays in the mapped file. Smaller ones are copied, so that most
/// models do not depend on their file once they are read.
const MAP_FROM: u64 = 64 << 20;

/// The most that a compressed array may grow, which is over what fitted numbers ever do.
const MOST_GROWTH: u64 = 100;

pub(crate) fn write(out: &mut (impl Write + Seek), record: &Record<'_>) -> io::Result<()> {
    let mut meta = record.meta.clone();
    meta.shift_insert(0, "format".into(), FORMAT.into());
    meta.shift_insert(1, "format_version".into(), VERSION.into());
    // A fixed date, so that one record always gives the same bytes.
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(out);
    archive.start_file(META, options)?;
    archive.write_all(&npy::from_text(&Value::Object(meta).to_string()))?;
    for (name, array) in &record.arrays {
        let large = array.len() * size_of::<f64>() >= 1 << 31;
        archive.start_file(format!("{name}.npy"), options.large_file(large))?;
        npy::write(&mut archive, array)?;
    }
    archive.finish()?;
    Ok(())
}

/// Whether the file at `path` is a Tenfold model, of any format version.
pub fn is_model(path: impl AsRef<Path>) -> bool {
    Bytes::map(path.as_ref())
        .is_ok_and(|bytes| Archive::new(&bytes).and_then(|mut a| a.meta()).is_ok())
}

/// The model in the file at `path`, as it was written. Every checksum is verified.
pub fn read_model(path: impl AsRef<Path>) -> Result<Record<'static>> {
    let bytes = Bytes::map(path.as_ref())?;
    Archive::new(&bytes).and_then(Archive::record).map_err(|cause| Error::format(path, cause))
}

struct Archive<'a> {
    bytes: &'a Bytes,
    zip: ZipArchive<Cursor<&'a [u8]>>,
}

impl<'a> Archive<'a> {
    fn new(bytes: &'a Bytes) -> Result<Self, String> {
        if !bytes.starts_with(b"PK") {
            return Err("not a Tenfold model, which is an .npz file".into());
        }
        let zip = ZipArchive::new(Cursor::new(&bytes[..]))
            .map_err(|cause| format!("the file is damaged or cut short ({cause})"))?;
        Ok(Self { bytes, zip })
    }

    fn meta(&mut self) -> Result<Map<String, Value>, String> {
        let index = self.zip.index_for_name(META).ok_or("not a Tenfold model: it has no `meta`")?;
        let bytes = self.entry(index).map_err(|cause| format!("cannot read `meta`: {cause}"))?;
        npy::to_text(&bytes)
            .and_then(|text| serde_json::from_str::<Map<_, _>>(&text).ok())
            .filter(|meta| meta.get("format").is_some_and(|format| format == FORMAT))
            .ok_or_else(|| "not a Tenfold model: its `meta` is not Tenfold's".into())
    }

    fn record(mut self) -> Result<Record<'static>, String> {
        let mut record = Record { meta: self.meta()?, arrays: Vec::new() };
        record.meta.shift_remove("format");
        match record.meta.shift_remove("format_version").as_ref().and_then(Value::as_u64) {
            Some(VERSION) => {}
            Some(newer @ VERSION..) => {
                return Err(format!(
                    "the model has format version {newer}, and this Tenfold reads version \
                     {VERSION}: upgrade Tenfold"
                ));
            }
            _ => return Err("the model has no valid `format_version`".into()),
        }
        let names = self.zip.file_names().map(|name| name.map(String::from));
        let names: Vec<_> = names.collect::<Result<_, _>>().map_err(|cause| cause.to_string())?;
        for (index, name) in names.iter().enumerate().filter(|(_, name)| *name != META) {
            let Some(name) = name.strip_suffix(".npy") else { continue };
            let array = self.entry(index).map_err(|cause| cause.to_string()).and_then(npy::read);
            let array =
                array.map_err(|cause| format!("cannot read `{}`: {cause}", name.escape_debug()))?;
            record.arrays.push((name.into(), array));
        }
        Ok(record)
    }

    /// The bytes of an entry. Reading it to its end is what verifies the checksum.
    fn entry(&mut self, index: usize) -> io::Result<Bytes> {
        let mut entry = self.zip.by_index(index)?;
        let size = entry.size();
        if size >= MAP_FROM && entry.compression() == CompressionMethod::Stored {
            let len = io::copy(&mut entry, &mut io::sink())?;
            let part = |start| self.bytes.part(start as usize, len as usize);
            return entry.data_start().and_then(part).ok_or(io::ErrorKind::UnexpectedEof.into());
        }
        if size >= MAP_FROM && size / MOST_GROWTH > self.bytes.len() as u64 {
            return Err(io::Error::other(format!("it claims to unpack to {size} bytes")));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize)?;
        entry.take(size + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != size {
            return Err(io::Error::other("it is not of the size that the archive states"));
        }
        Ok(bytes.into())
    }
}
