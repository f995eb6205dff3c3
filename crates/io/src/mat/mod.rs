//! MATLAB's .mat: its own format up to version 7, and HDF5 from version 7.3.

mod v5;
mod v73;

use tenfold_core::Result;

use crate::bytes::Bytes;
use crate::open::{Format, Reader};
use crate::tree::Content;

pub(crate) const FORMAT: Format = Format {
    name: "MATLAB .mat",
    recognises: |file| version(file).is_some(),
    reader: Reader::Variable(|file, variable| {
        // MATLAB spells `trials.2.data` as `trials(2).data` or `trials{2}.data`.
        let path = variable.map(|name| name.replace(['(', '{'], ".").replace([')', '}'], ""));
        variables(file)?.choose(path.as_deref(), '.')
    }),
};

const COMPLEX: &str = "it holds complex numbers; save their abs() or real()";
const SPARSE: &str = "it is a sparse matrix; save its full()";

/// 1 for versions 5 to 7, and 2 for version 7.3.
fn version(file: &[u8]) -> Option<u8> {
    match *file.get(124..128)? {
        [0, version @ (1 | 2), b'I', b'M'] | [version @ (1 | 2), 0, b'M', b'I'] => Some(version),
        _ => None,
    }
}

/// The file's variables, as a group.
pub(crate) fn variables(file: Bytes) -> Result<Content> {
    if version(&file) == Some(2) { v73::variables(file) } else { v5::variables(&file) }
}
