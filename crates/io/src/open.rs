//! From a path to a tensor, whatever the format.

use std::path::Path;

use tenfold_core::{Error, Result, Tensor};

use crate::bytes::Bytes;
use crate::npy;

/// Which part of a file to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The array to read, in a file that holds several.
    pub variable: Option<String>,
    /// The channels to read, by name, in a recording.
    pub channels: Option<Vec<String>>,
}

/// A kind of file that [`open`] reads.
pub(crate) struct Format {
    /// Its name in messages.
    pub(crate) name: &'static str,
    /// Whether a file is of this kind, by its contents where they tell.
    pub(crate) recognises: fn(&Path, &[u8]) -> bool,
    /// Whether it takes [`Selection::variable`].
    pub(crate) has_variables: bool,
    /// Whether it takes [`Selection::channels`].
    pub(crate) has_channels: bool,
    pub(crate) open: fn(&Path, Bytes, &Selection) -> Result<Tensor<'static>>,
}

const FORMATS: &[Format] = &[npy::FORMAT];

/// The tensor in the file at `path`. Its values are read when they are needed, so the file must
/// not be changed in place while the tensor lives.
pub fn open(path: impl AsRef<Path>, selection: &Selection) -> Result<Tensor<'static>> {
    let path = path.as_ref();
    let bytes = Bytes::map(path)?;
    let cause = match FORMATS.iter().find(|format| (format.recognises)(path, &bytes)) {
        _ if bytes.is_empty() => "the file is empty".into(),
        None if crate::is_model(path) => "this is a Tenfold model, not a tensor".into(),
        None => {
            let names = Vec::from_iter(FORMATS.iter().map(|format| format.name));
            format!("not in a format that Tenfold reads ({})", names.join(", "))
        }
        Some(format) if selection.variable.is_some() && !format.has_variables => {
            format!("{} files hold one array, so there is no variable to choose", format.name)
        }
        Some(format) if selection.channels.is_some() && !format.has_channels => {
            format!("{} files name no channels to choose from", format.name)
        }
        Some(format) => return (format.open)(path, bytes, selection),
    };
    Err(Error::format(path, cause))
}
