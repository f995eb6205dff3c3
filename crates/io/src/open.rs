//! From a path to a tensor, whatever the format.

use std::path::Path;

use tenfold_core::{Result, Tensor, ensure, invalid};

use crate::blob::Blob;
use crate::bytes::{Bytes, in_file, namesake};
use crate::eeg::{brainvision, edf, eeglab, fif};
use crate::images::{envi, folder, nifti, picture, tiff};
use crate::limits::check_file_growth;
use crate::{hdf5, mat, npy, npz, text, zarr};

/// Which part of a file to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The array to read, in a file that holds several. A nested one is named by its path, such as
    /// `study.power` or `group/data`.
    pub variable: Option<String>,
    /// The channels to read from a recording, in this order. Each entry is a name, a type such as
    /// `eeg`, a sampling rate such as `256Hz`, or `all`.
    pub channels: Option<Vec<String>>,
}

/// A kind of file that [`open`] reads.
pub(crate) struct Format {
    /// Its name in messages.
    pub(crate) name: &'static str,
    /// Whether a file is of this kind, by its contents where they tell.
    pub(crate) recognises: fn(&Bytes) -> bool,
    pub(crate) reader: Reader,
}

/// A reader, by the part of a [`Selection`] that it takes.
pub(crate) enum Reader {
    Whole(fn(Bytes) -> Result<Tensor<'static>>),
    Variable(fn(Bytes, Option<&str>) -> Result<Tensor<'static>>),
    Channels(fn(Bytes, Option<&[String]>) -> Result<Tensor<'static>>),
}

/// The formats that a file's first bytes give away. Any other file may be text.
const FORMATS: &[Format] = &[
    npy::FORMAT,
    npz::FORMAT,
    eeglab::FORMAT,
    mat::FORMAT,
    hdf5::FORMAT,
    edf::FORMAT,
    brainvision::FORMAT,
    fif::FORMAT,
    nifti::FORMAT,
    tiff::FORMAT,
    envi::FORMAT,
    picture::FORMAT,
];

/// The extensions of files that hold bare values or marks, and those of the header beside each.
pub(crate) const HEADED: &[(&[&str], &[&str])] = &[
    (&["eeg", "vmrk", "seg", "dat"], &["vhdr"]),
    (&["fdt", "dat"], &["set"]),
    (envi::DATA_EXTENSIONS, &["hdr", "hdr.gz"]),
];

/// The tensor in the file or folder at `path`. Its values are read when they are needed, so the
/// file must not be changed in place while the tensor lives.
pub fn open(path: impl AsRef<Path>, selection: &Selection) -> Result<Tensor<'static>> {
    let path = path.as_ref();
    let tensor = match path.is_dir() {
        true => open_folder(path, selection),
        false => Bytes::map(path).and_then(|file| open_file(header_of(file)?, selection)),
    };
    tensor.map_err(in_file(path))
}

fn open_folder(path: &Path, selection: &Selection) -> Result<Tensor<'static>> {
    ensure!(selection.channels.is_none(), "a folder names no channels to choose from");
    if zarr::is_store(path) {
        return zarr::open(path, selection.variable.as_deref());
    }
    ensure!(selection.variable.is_none(), "a folder of images has no variable to choose");
    folder::open(path)
}

/// The header that describes `file`, if it is the data of a pair, or else `file`.
fn header_of(file: Bytes) -> Result<Bytes> {
    let extension = file.extension();
    let mut headers = HEADED.iter().filter(|(data, _)| data.contains(&&*extension));
    // `cube.bil.hdr` can only be this file's, where `cube.hdr` may be another's.
    let appended = Some(file.path().with_added_extension("hdr"))
        .filter(|path| path.is_file() && !FORMATS.iter().any(|format| (format.recognises)(&file)));
    match appended.or_else(|| headers.find_map(|(_, headers)| namesake(file.path(), headers))) {
        Some(header) => Bytes::map(&header),
        None => Ok(file),
    }
}

fn open_file(mut file: Bytes, selection: &Selection) -> Result<Tensor<'static>> {
    // Only NIfTI is commonly gzipped, and its reader unpacks as it goes.
    if !(nifti::FORMAT.recognises)(&file) {
        let packed = file.len();
        file = Blob::file(file).unpacked()?;
        check_file_growth(file.len(), packed)?;
    }
    ensure!(!file.is_empty(), "the file is empty");
    let formats = || FORMATS.iter().chain([&text::FORMAT]);
    let Some(Format { name, reader, .. }) = formats().find(|format| (format.recognises)(&file))
    else {
        let names = Vec::from_iter(formats().map(|format| format.name)).join(", ");
        return Err(invalid!(
            "not in a format that Tenfold reads ({names}), or its header is damaged"
        ));
    };
    match (reader, selection.variable.as_deref(), selection.channels.as_deref()) {
        (Reader::Whole(read), None, None) => read(file),
        (Reader::Variable(read), variable, None) => read(file, variable),
        (Reader::Channels(read), None, channels) => read(file, channels),
        (Reader::Whole(_) | Reader::Channels(_), Some(_), _) => {
            Err(invalid!("{name} files hold one array, so there is no variable to choose"))
        }
        _ => Err(invalid!("{name} files name no channels to choose from")),
    }
}
