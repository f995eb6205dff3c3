//! A folder of images of one shape, as one tensor.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenfold_core::{
    Axis, AxisKind, Error, Layout, Metadata, Result, Tensor, ensure, invalid, shape_text,
};

use super::{picture, tiff};
use crate::bytes::{Bytes, in_file, split_name};
use crate::limits::zeroed;
use crate::sources::{Chunked, Grid};

const EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "pgm", "ppm", "pnm", "tif", "tiff"];

pub(crate) fn open(folder: &Path) -> Result<Tensor<'static>> {
    let mut paths = Vec::new();
    gather(folder, &mut paths, &mut HashSet::new())?;
    ensure!(
        !paths.is_empty(),
        "the folder holds no PNG, JPEG, PGM or TIFF images, and is not a Zarr store"
    );
    let first = image(&paths[0])?;
    let shape = [&[paths.len()], first.shape()].concat();
    let grid = Grid::new(&shape, &[&[1], first.shape()].concat(), first.element())?;

    let label = |path: &PathBuf| {
        let parts =
            path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        Vec::from_iter(parts).join("/")
    };
    let mut metadata =
        first.metadata().map_or_else(Metadata::default, |known| Metadata::clone(known));
    let labels = paths.iter().map(label).collect();
    metadata.axes.insert(0, Axis { labels, ..Axis::new("image", AxisKind::Trial) });

    let kind = |x: &Tensor<'_>| format!("{} {}", shape_text(x.shape()), x.element());
    let expected = kind(&first);
    let source = Chunked::new(grid, folder, move |place| {
        let (path, first) = (&paths[place[0]], paths[0].display());
        let image = image(path)?;
        if kind(&image) != expected {
            return Err(Error::format(
                path,
                format!("it is {}, and {first} is {expected}", kind(&image)),
            ));
        }
        let mut pixels = zeroed(image.len() * image.element().size())?;
        image.source().read(0, &mut pixels)?;
        Ok(pixels)
    });
    Ok(Tensor::new(source, Layout::c(&shape)?).with_metadata(Some(Arc::new(metadata))))
}

fn image(path: &Path) -> Result<Tensor<'static>> {
    let file = Bytes::map(path)?;
    let image = if (tiff::FORMAT.recognises)(&file) {
        tiff::open(file, None)
    } else if (picture::FORMAT.recognises)(&file) {
        picture::open(file)
    } else {
        Err(invalid!("it is not a PNG, JPEG, PGM or TIFF image, or it is damaged"))
    };
    image.map_err(in_file(path))
}

/// Adds the images under `folder` in natural order, so that `2.png` comes before `10.png`.
fn gather(folder: &Path, images: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> Result<()> {
    let failed = |cause| Error::io(folder, cause);
    // A link may lead back to a folder above it.
    if !seen.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && name != "__MACOSX" {
            entries.push((name, entry.path()));
        }
    }
    entries.sort_by_cached_key(|(name, _)| (natural_key(name), name.clone()));
    for (_, path) in entries {
        if path.is_dir() {
            gather(&path, images, seen)?;
        } else if EXTENSIONS.contains(&&*split_name(&path).1) {
            images.push(path);
        }
    }
    Ok(())
}

/// A name's runs of letters, in lower case, and of digits, which compare as numbers.
fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits = Vec::from_iter(run.iter().copied().skip_while(|&digit| digit == b'0'));
            (digits.len(), digits)
        }
        false => (usize::MAX, run.to_ascii_lowercase()),
    };
    runs.map(key).collect()
}
