//! Zarr, versions 2 and 3: a folder with a JSON description and a file for each chunk.
//!
//! The `zarrs` crate is not used, since its Blosc and Zstandard need a C compiler.

mod array;
mod description;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tenfold_core::{Error, Result, Tensor};

use self::description::Description;
use crate::bytes::Bytes;
use crate::tree::{Content, Node};

pub(crate) fn is_store(folder: &Path) -> bool {
    [".zarray", ".zgroup", "zarr.json"].iter().any(|name| folder.join(name).is_file())
}

pub(crate) fn open(folder: &Path, variable: Option<&str>) -> Result<Tensor<'static>> {
    content(folder)?.choose(variable, '/')
}

/// The JSON in a file, or null if there is no such file.
fn json(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&Bytes::map(path)?)
        .map_err(|cause| Error::format(path, format!("not valid JSON: {cause}")))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(|cause| Error::io(folder, cause))
}

fn content(folder: &Path) -> Result<Content> {
    let description = match (json(&folder.join(".zarray"))?, json(&folder.join("zarr.json"))?) {
        // Attributes are not needed, and Python lets NaN into them, which JSON does not.
        (array @ Value::Object(_), _) => {
            Description::of_v2(&array, &json(&folder.join(".zattrs")).unwrap_or_default())
        }
        (_, node) if node["node_type"] == "array" => Description::of_v3(&node),
        _ => {
            let mut members = entries(folder)?;
            members.retain(|path| is_store(path));
            members.sort();
            let member = |path: PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (name, Node::new(move || content(&path)))
            };
            return Ok(Content::Group(members.into_iter().map(member).collect()));
        }
    };
    match description.and_then(|description| array::open(folder, description)) {
        Err(Error::Invalid(why)) => Ok(Content::Refused(why)),
        other => other.map(Content::Array),
    }
}
