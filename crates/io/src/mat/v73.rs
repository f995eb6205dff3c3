//! MAT-files of version 7.3: HDF5 with the axes reversed, and with cells as references.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use hdf5_reader::group::Group;
use hdf5_reader::{Attribute, Dataset, Datatype};
use tenfold_core::{Layout, Result, ensure, invalid};

use super::{COMPLEX, SPARSE};
use crate::bytes::Bytes;
use crate::fields::Endian::Little;
use crate::hdf5::{File, Object, guarded};
use crate::tree::{Content, Node};

const CLASS: &str = "MATLAB_class";

struct Matlab {
    file: File,
    size: usize,
    /// Everything that a reference can point to, by its address.
    referents: OnceLock<HashMap<u64, Object>>,
}

pub(super) fn variables(bytes: Bytes) -> Result<Content> {
    let matlab =
        Arc::new(Matlab { size: bytes.len(), file: File::new(bytes)?, referents: OnceLock::new() });
    let members = matlab.file.root()?.members()?.into_iter();
    let variables = members.filter(|(name, _)| !name.starts_with('#'));
    Ok(Content::Group(variables.map(|(name, object)| (name, matlab.node(object))).collect()))
}

impl Matlab {
    fn node(self: &Arc<Self>, object: Object) -> Node {
        let matlab = self.clone();
        Node::new(move || match &object {
            Object::Group(group) => matlab.fields(group),
            Object::Dataset(dataset) => matlab.value(dataset),
        })
    }

    fn fields(self: &Arc<Self>, group: &Group) -> Result<Content> {
        if guarded(|| Ok(group.attribute("MATLAB_sparse").is_ok()))? {
            return Ok(Content::Refused(SPARSE.into()));
        }
        let members = Object::Group(group.clone()).members()?;
        // Each field of a struct array is a list of references that has no class of its own.
        let column = |(name, object): &(String, Object)| match object {
            Object::Dataset(field) if is_references(field) && field.attribute(CLASS).is_err() => {
                Some(self.references(field).map(|nodes| (name.clone(), nodes)))
            }
            _ => None,
        };
        let columns: Vec<_> = members.iter().filter_map(column).collect::<Result<_>>()?;
        let Some(count) = columns.iter().map(|(_, nodes)| nodes.len()).min() else {
            let fields = members.into_iter().map(|(name, object)| (name, self.node(object)));
            return Ok(Content::Group(fields.collect()));
        };
        let element = |index: usize| {
            let fields = columns.iter().map(|(name, nodes)| (name.clone(), nodes[index].clone()));
            Content::Group(fields.collect()).into()
        };
        Ok(Content::List((0..count).map(element).collect()))
    }

    fn value(self: &Arc<Self>, dataset: &Dataset) -> Result<Content> {
        let has = |name| dataset.attribute(name).is_ok();
        if guarded(|| Ok(has("MATLAB_empty") || has("MATLAB_object_decode")))? {
            return Ok(Content::Other);
        }
        if is_references(dataset) {
            return self.references(dataset).map(Content::List);
        }
        let class = guarded(|| {
            dataset.attribute(CLASS).as_ref().map_or(Ok(String::new()), Attribute::read_string)
        })?;
        match self.file.array(dataset)? {
            Content::Refused(_) if matches!(dataset.dtype(), Datatype::Compound { .. }) => {
                Ok(Content::Refused(COMPLEX.into()))
            }
            Content::Array(codes) if class == "char" => {
                let codes =
                    Vec::from_iter(codes.to_array::<f32>()?.iter().map(|&code| code as u16));
                Ok(Content::Text(String::from_utf16_lossy(&codes)))
            }
            Content::Array(x) => {
                let shape = Vec::from_iter(x.shape().iter().copied().rev());
                x.reshaped(Layout::fortran(&shape)?).map(Content::Array)
            }
            other => Ok(other),
        }
    }

    fn references(self: &Arc<Self>, dataset: &Dataset) -> Result<Vec<Node>> {
        let count = guarded(|| dataset.num_elements())?;
        ensure!(count <= self.size as u64, "the file is damaged: it claims {count} cells");
        let stored = guarded(|| dataset.read_raw_bytes())?;
        let referent = |address| {
            let matlab = self.clone();
            Node::new(move || matlab.node(matlab.referent(address)?).read())
        };
        Ok(Little.list(&stored, 0, stored.len() / 8)?.into_iter().map(referent).collect())
    }

    fn referent(&self, address: u64) -> Result<Object> {
        if self.referents.get().is_none() {
            let mut members = self.file.root()?.members()?.into_iter();
            let holder = members.find(|(name, _)| name == "#refs#");
            let all = holder.map_or(Ok(Vec::new()), |(_, holder)| holder.members())?;
            self.referents
                .get_or_init(|| all.into_iter().map(|(_, one)| (one.address(), one)).collect());
        }
        let found = self.referents.get().and_then(|all| all.get(&address).cloned());
        found.ok_or_else(|| invalid!("the file is damaged: a cell refers to nothing"))
    }
}

fn is_references(dataset: &Dataset) -> bool {
    matches!(dataset.dtype(), Datatype::Reference { .. })
}
