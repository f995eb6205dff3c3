//! Where tensors will be written. Each place is checked before the work starts.

use std::path::{Path, PathBuf};

use tenfold::io::{Output, TensorFormat};
use tenfold::{Error, Result};

/// A place whose name tells a format, and that is none of `inputs`.
pub fn tensor_output(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Output> {
    TensorFormat::of(path)?;
    Output::create(path, inputs)
}

/// As [`tensor_output`], for several places that must differ from each other and from the `model`'s.
pub fn beside_model<const N: usize>(
    paths: [&Option<PathBuf>; N],
    model: Option<&Path>,
    inputs: &[&Path],
) -> Result<[Option<Output>; N]> {
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.canonicalize()
            .ok()
            .or(Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    let (mut outputs, mut taken) = ([const { None }; N], vec![model.and_then(place)]);
    for (output, path) in outputs.iter_mut().zip(paths) {
        let Some(path) = path else { continue };
        *output = Some(tensor_output(path, inputs)?);
        if taken.contains(&place(path)) {
            return Err(Error::format(path, "two results cannot share one file"));
        }
        taken.push(place(path));
    }
    Ok(outputs)
}
