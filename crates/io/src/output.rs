//! Writing a result so that no input and no earlier result can be lost.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use same_file::is_same_file;
use tenfold_core::{Error, Record, Result, Tensor};

use crate::bytes::{in_file, split_name};
use crate::draft::Draft;
use crate::eeg::edf::{self, Width};
use crate::images::nifti;
use crate::open::HEADED;
use crate::{model, npy, npz, text};

/// A format that a tensor can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorFormat {
    /// NumPy's .npy: the values alone. They keep their stored type unless there is an offset or a
    /// gain, or the type is `bf16`, and are in Fortran order if the tensor is, else in C order.
    Npy,
    /// NumPy's .npz: the values as `data`, and all their metadata as JSON in `meta`.
    Npz,
    /// EDF+, at 16 bits, for a recording.
    Edf,
    /// BDF+, at 24 bits, for a recording.
    Bdf,
    /// NIfTI.
    Nifti,
    /// NIfTI, gzipped.
    NiftiGz,
    /// A table with commas.
    Csv,
    /// A table with tabs.
    Tsv,
}

impl TensorFormat {
    const EXTENSIONS: [(&str, Self); 8] = [
        (".npy", Self::Npy),
        (".npz", Self::Npz),
        (".edf", Self::Edf),
        (".bdf", Self::Bdf),
        (".nii", Self::Nifti),
        (".nii.gz", Self::NiftiGz),
        (".csv", Self::Csv),
        (".tsv", Self::Tsv),
    ];

    /// Its extension, with the dot.
    pub fn extension(self) -> &'static str {
        Self::EXTENSIONS[self as usize].0
    }

    /// What stands between cells, if it is a table.
    pub fn separator(self) -> Option<char> {
        match self {
            Self::Csv => Some(','),
            Self::Tsv => Some('\t'),
            _ => None,
        }
    }

    /// The format that the extension of `path` names. Ask before the work starts.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy().to_lowercase();
        let found = Self::EXTENSIONS.iter().find(|(extension, _)| name.ends_with(extension));
        found.map(|(_, format)| *format).ok_or_else(|| {
            let known = Self::EXTENSIONS.map(|(extension, _)| extension).join(", ");
            Error::format(path, format!("the output's name must end in one of {known}"))
        })
    }
}

/// A place that a result can be written to. Make it before the work starts, so that a bad path is
/// found early. Nothing is on disk until it is written, and then the file appears whole.
#[derive(Debug)]
pub struct Output {
    /// As the user gave it, for messages.
    path: PathBuf,
    /// Absolute, with symbolic links followed.
    target: PathBuf,
}

impl Output {
    /// Checks that `path` can be written, and that it is not, and is not inside, one of `inputs`.
    pub fn create(path: impl AsRef<Path>, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |cause: &str| Err(Error::format(path, cause));
        let existing = fs::metadata(path).ok();
        let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
        if ends_in_separator || existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return refuse("the output is a folder; give the name of a file");
        }
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return refuse("the output is a pipe or a device; give the name of a file");
        }
        let output = Self { path: path.into(), target: resolve(path).map_err(unwritable(path))? };
        for input in inputs.iter().map(AsRef::as_ref).filter(|i| i.is_file() || i.is_dir()) {
            let is_input = |place: &Path| is_same_file(place, input).unwrap_or(false);
            match output.target.ancestors().position(is_input) {
                Some(0) => return refuse("the output would overwrite an input"),
                Some(_) if input.is_dir() => {
                    return refuse(&format!("the output is inside the input {}", input.display()));
                }
                _ if existing.is_some() && may_belong_to(input, path) => {
                    return refuse(&format!("the output may be a part of {}", input.display()));
                }
                _ => {}
            }
        }
        if existing.is_some_and(|found| found.permissions().readonly()) {
            return refuse("the output exists and is read-only");
        }
        Draft::create(output.folder()).map_err(unwritable(path))?;
        Ok(output)
    }

    /// The path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `tensor`, with as much of its metadata as will go, in the [`TensorFormat`] that the
    /// path's extension names.
    pub fn write_tensor(self, tensor: &Tensor<'_>) -> Result<()> {
        let (format, path) = (TensorFormat::of(&self.path)?, self.path.clone());
        let written = self.write_with(|out| match format {
            TensorFormat::Npy => npy::write(out, tensor),
            TensorFormat::Npz => npz::write_tensor(out, tensor),
            TensorFormat::Edf => edf::write(out, tensor, Width::Edf),
            TensorFormat::Bdf => edf::write(out, tensor, Width::Bdf),
            TensorFormat::Nifti => nifti::write(out, tensor),
            TensorFormat::NiftiGz => {
                let mut packer = GzEncoder::new(out, Compression::new(2));
                nifti::write(&mut packer, tensor).and_then(|()| packer.try_finish())
            }
            TensorFormat::Csv => text::write(out, tensor, ','),
            TensorFormat::Tsv => text::write(out, tensor, '\t'),
        });
        written.map_err(in_file(&path))
    }

    /// Writes `record` as a model file: an .npz that `numpy.load` opens without pickle.
    pub fn write_model(self, record: &Record<'_>) -> Result<()> {
        self.write_with(|out| model::write(out, record))
    }

    /// Writes what `write` does. If that fails, whatever stood at the path still does. An
    /// [`Error`] that it wraps in [`io::Error::other`] is returned as it was.
    pub fn write_with(
        self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let replace = || {
            let (file, draft) = Draft::create(self.folder())?;
            if let Ok(earlier) = fs::metadata(&self.target) {
                // A private result stays private. Some file systems have no permissions to set.
                file.set_permissions(earlier.permissions()).ok();
            }
            let mut out = BufWriter::new(file);
            write(&mut out)?;
            out.into_inner()?.sync_all()?;
            draft.publish(self.folder(), &self.target)
        };
        replace().map_err(|cause: io::Error| {
            cause.downcast().unwrap_or_else(|cause| Error::io(&self.path, cause))
        })
    }

    fn folder(&self) -> &Path {
        self.target.parent().expect("a file is in a folder")
    }
}

/// Whether `path` is beside `input` and named as the data or header that it may come with is.
fn may_belong_to(input: &Path, path: &Path) -> bool {
    let [input_kind, kind] = [input, path].map(|path| split_name(path).1);
    let families = HEADED.iter().map(|(data, headers)| [*data, *headers].concat());
    let mut families = families.chain([vec!["fif"], vec!["tif", "tiff"]]);
    let folder = |path: &Path| std::path::absolute(path).ok()?.parent()?.canonicalize().ok();
    families.any(|kinds| kinds.contains(&&*input_kind) && kinds.contains(&&*kind))
        && (!kind.is_empty() || split_name(input).0 == split_name(path).0)
        && folder(input) == folder(path)
}

/// The absolute path, free of links, of a file that may not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(cause), Some(folder), Some(name)) if cause.kind() == ErrorKind::NotFound => {
            Ok(folder.canonicalize()?.join(name))
        }
        (found, ..) => found,
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let text = match cause.kind() {
            ErrorKind::NotFound => "the output's folder does not exist".into(),
            _ => format!("cannot write there: {cause}"),
        };
        Error::io(path, io::Error::new(cause.kind(), text))
    }
}
