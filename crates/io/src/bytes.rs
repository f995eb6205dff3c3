//! The bytes of a file, mapped or in memory.

use std::fs::{self, File};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use tenfold_core::{Error, Result, invalid};

/// Bytes that never move, and live as long as any clone or part of them.
#[derive(Clone)]
pub(crate) struct Bytes {
    owner: Arc<dyn Deref<Target = [u8]> + Send + Sync>,
    range: Range<usize>,
    path: Arc<Path>,
}

impl Bytes {
    /// Maps the file at `path`.
    pub(crate) fn map(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        // Before opening, which would wait for ever on a pipe.
        let kind = fs::metadata(path).map_err(failed)?;
        if !kind.is_file() {
            let what = if kind.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(Error::format(path, format!("this is {what}, not a file")));
        }
        Self::of_file(&File::open(path).map_err(failed)?, path)
    }

    /// Maps `file`, which messages call `path`.
    pub(crate) fn of_file(file: &File, path: &Path) -> Result<Self> {
        // SAFETY: the map is only read, and Tenfold replaces files rather than writing into them.
        // As with any mapped input, other programs must leave the file alone while it is open.
        let map = unsafe { Mmap::map(file) }.map_err(|cause| Error::io(path, cause))?;
        Ok(Self { range: 0..map.len(), owner: Arc::new(map), path: path.into() })
    }

    /// Other bytes that stem from the same file.
    pub(crate) fn derived(&self, bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), owner: Arc::new(bytes), path: self.path.clone() }
    }

    /// The `len` bytes from `start`.
    pub(crate) fn part(&self, start: usize, len: usize) -> Result<Self> {
        within(self, start, len)?;
        let start = self.range.start + start;
        Ok(Self { range: start..start + len, ..self.clone() })
    }

    /// The bytes from `start` on.
    pub(crate) fn rest(&self, start: usize) -> Result<Self> {
        self.part(start, self.len().saturating_sub(start))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The file's extension in lower case, looking past `.gz`.
    pub(crate) fn extension(&self) -> String {
        split_name(&self.path).1
    }

    /// The file that this one's header calls `name`, or else its namesake with one of
    /// `extensions`. Any folders in `name` are ignored, so it cannot reach elsewhere.
    pub(crate) fn companion(&self, name: Option<&str>, extensions: &[&str]) -> Result<Self> {
        let name = name.and_then(|name| name.rsplit(['/', '\\', ':']).next());
        let named = name.map(|name| self.path.with_file_name(name)).filter(|path| path.is_file());
        match named.or_else(|| namesake(&self.path, extensions)) {
            Some(path) => Self::map(&path),
            None => {
                let expected =
                    || format!("{}.{}", split_name(&self.path).0, extensions.join(" or ."));
                let name = name.map_or_else(expected, String::from);
                Err(invalid!("it needs the file {name:?}, which is not in its folder"))
            }
        }
    }
}

/// The `len` bytes of `bytes` from `start`, or the error for a file that is cut short.
pub(crate) fn within(bytes: &[u8], start: usize, len: usize) -> Result<&[u8]> {
    bytes.get(start..).and_then(|rest| rest.get(..len)).ok_or_else(|| {
        let found = bytes.len();
        invalid!("the file is cut short or damaged: {len} bytes are due at {start}, of {found}")
    })
}

/// A file's stem, and its extension in lower case, both looking past `.gz`.
pub(crate) fn split_name(path: &Path) -> (String, String) {
    let is_packed = path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz"));
    let path = if is_packed { &path.with_extension("") } else { path };
    let [stem, extension] =
        [path.file_stem(), path.extension()].map(|part| part.unwrap_or_default().to_string_lossy());
    (stem.into(), extension.to_lowercase())
}

/// The other file beside `path` that has its stem and the first of `extensions` that one has.
pub(crate) fn namesake(path: &Path, extensions: &[&str]) -> Option<PathBuf> {
    let stem = split_name(path).0;
    let spellings = extensions.iter().flat_map(|&lower| [lower.into(), lower.to_uppercase()]);
    spellings
        .map(|extension| path.with_file_name(format!("{stem}.{extension}").trim_end_matches('.')))
        .find(|other| other != path && other.is_file())
}

/// Puts a complaint about a file's contents under the file's name.
pub fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid(cause) => Error::format(path, cause),
        other => other,
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.owner[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
