//! MAT-files of versions 5 to 7: tagged elements that nest, with each variable perhaps deflated.

use tenfold_core::{ElementType, Layout, Result, ensure, invalid};

use super::{COMPLEX, SPARSE};
use crate::blob::{Blob, Packing};
use crate::bytes::Bytes;
use crate::fields::{Endian, utf8};
use crate::limits::check_axes;
use crate::sources::Stored;
use crate::tree::{Content, Node};

const FILE_HEADER: usize = 128;

/// Enough of a variable to hold its flags, shape and name, and the tag of its values.
const VARIABLE_HEADER: usize = 4096;

const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;

const IS_COMPLEX: u32 = 0x800;

/// The type and extent of an element.
struct Tag {
    kind: u32,
    start: usize,
    len: usize,
    /// Where the next element begins.
    next: usize,
}

impl Tag {
    fn at(bytes: &[u8], at: usize, endian: Endian) -> Result<Self> {
        let kind: u32 = endian.get(bytes, at)?;
        // Up to four bytes share their tag's eight.
        if kind >> 16 != 0 {
            return Ok(Self {
                kind: kind & 0xffff,
                start: at + 4,
                len: kind as usize >> 16,
                next: at + 8,
            });
        }
        let len = endian.get::<u32>(bytes, at + 4)? as usize;
        let padded = if kind == COMPRESSED { len } else { len.next_multiple_of(8) };
        Ok(Self { kind, start: at + 8, len, next: at + 8 + padded })
    }

    fn element(&self) -> Result<ElementType> {
        use ElementType::*;
        Ok(match self.kind {
            1 => I8,
            2 | 16 => U8,
            3 => I16,
            4 | 17 => U16,
            5 => I32,
            6 | 18 => U32,
            7 => F32,
            9 => F64,
            12 => I64,
            13 => U64,
            other => return Err(invalid!("the file is damaged: {other} is not a type of number")),
        })
    }
}

pub(super) fn variables(file: &Bytes) -> Result<Content> {
    let endian = Endian::big_if(file[126] == b'M');
    let (mut variables, mut at) = (Vec::new(), FILE_HEADER);
    while at + 8 <= file.len() {
        let tag = Tag::at(file, at, endian)?;
        let blob = match tag.kind {
            COMPRESSED => {
                Blob { bytes: file.part(tag.start, tag.len)?, packing: Some(Packing::Zlib) }
            }
            MATRIX => Blob::plain(file.part(at, 8 + tag.len)?),
            0 if file[at..].iter().all(|&byte| byte == 0) => break,
            other => return Err(invalid!("the file is damaged: a variable has type {other}")),
        };
        let name = Matrix::parse(blob.clone(), endian)?.map(|matrix| matrix.name);
        // The element with no name holds the innards of objects.
        variables
            .extend(name.filter(|name| !name.is_empty()).map(|name| (name, node(blob, endian))));
        at = tag.next;
    }
    Ok(Content::Group(variables))
}

fn node(blob: Blob, endian: Endian) -> Node {
    Node::new(move || {
        Matrix::parse(blob.clone(), endian)?.map_or(Ok(Content::Other), Matrix::content)
    })
}

/// Any MATLAB value, with its header read.
struct Matrix {
    blob: Blob,
    head: Bytes,
    endian: Endian,
    flags: u32,
    shape: Vec<usize>,
    name: String,
    /// Where the elements after the name begin.
    body: usize,
}

impl Matrix {
    /// The matrix at the start of `blob`, unless it is the empty placeholder.
    fn parse(blob: Blob, endian: Endian) -> Result<Option<Self>> {
        let head = blob.head(VARIABLE_HEADER)?;
        let outer = Tag::at(&head, 0, endian)?;
        ensure!(outer.kind == MATRIX, "the file is damaged: a value has type {}", outer.kind);
        if outer.len == 0 {
            return Ok(None);
        }
        let flags_tag = Tag::at(&head, outer.start, endian)?;
        let flags: u32 = endian.get(&head, flags_tag.start)?;
        let (mut tag, mut shape) = (Tag::at(&head, flags_tag.next, endian)?, Vec::new());
        // Strings, tables and other opaque objects have no shape here.
        if flags & 0xff != 17 {
            check_axes(tag.len / 4)?;
            let lens = endian.list::<u32>(&head, tag.start, tag.len / 4)?;
            shape = lens.into_iter().map(|len| len as usize).collect();
            tag = Tag::at(&head, tag.next, endian)?;
        }
        let name = utf8(&head.part(tag.start, tag.len)?);
        Ok(Some(Self { blob, head, endian, flags, shape, name, body: tag.next }))
    }

    fn content(self) -> Result<Content> {
        match self.flags & 0xff {
            1 => Ok(Content::List(self.children(&self.blob.unpacked()?, self.body, 1)?)),
            2 => self.fields(false),
            3 => self.fields(true),
            4 => self.text().map(Content::Text),
            5 => Ok(Content::Refused(SPARSE.into())),
            6..=15 if self.flags & IS_COMPLEX != 0 => Ok(Content::Refused(COMPLEX.into())),
            6..=15 => self.numbers(),
            _ => Ok(Content::Other),
        }
    }

    /// MATLAB stores whole numbers in the narrowest type that holds them, and they stay in it.
    fn numbers(self) -> Result<Content> {
        let (tag, layout) =
            (Tag::at(&self.head, self.body, self.endian)?, Layout::fortran(&self.shape)?);
        let stored = Stored { element: tag.element()?, endian: self.endian };
        ensure!(
            tag.len == layout.len() * stored.element.size(),
            "the file is damaged: {} values are stored in {} bytes",
            layout.len(),
            tag.len
        );
        self.blob.tensor(tag.start, stored, layout).map(Content::Array)
    }

    fn text(&self) -> Result<String> {
        let bytes = self.blob.unpacked()?;
        let tag = Tag::at(&bytes, self.body, self.endian)?;
        Ok(match tag.element()?.size() {
            2 => String::from_utf16_lossy(&self.endian.list(&bytes, tag.start, tag.len / 2)?),
            _ => utf8(&bytes.part(tag.start, tag.len)?),
        })
    }

    /// The matrices from `at` on, `each` for every index of this one.
    fn children(&self, bytes: &Bytes, mut at: usize, each: usize) -> Result<Vec<Node>> {
        let mut children = Vec::new();
        for _ in 0..Layout::c(&self.shape)?.len().saturating_mul(each) {
            let tag = Tag::at(bytes, at, self.endian)?;
            children.push(node(Blob::plain(bytes.part(at, 8 + tag.len)?), self.endian));
            at = tag.next;
        }
        Ok(children)
    }

    fn fields(&self, has_class_name: bool) -> Result<Content> {
        let bytes = self.blob.unpacked()?;
        let mut width_tag = Tag::at(&bytes, self.body, self.endian)?;
        if has_class_name {
            width_tag = Tag::at(&bytes, width_tag.next, self.endian)?;
        }
        let width = self.endian.get::<u32>(&bytes, width_tag.start)?.max(1) as usize;
        let tag = Tag::at(&bytes, width_tag.next, self.endian)?;
        let names = bytes.part(tag.start, tag.len)?;
        let count = names.len().div_ceil(width);
        let children = self.children(&bytes, tag.next, count)?;
        let elements = children.chunks(count.max(1)).map(|values| {
            let (names, values) = (names.clone(), values.to_vec());
            Node::new(move || {
                Ok(Content::Group(names.chunks(width).map(utf8).zip(values.clone()).collect()))
            })
        });
        match Vec::from_iter(elements) {
            one if one.len() == 1 => one[0].read(),
            many => Ok(Content::List(many)),
        }
    }
}
