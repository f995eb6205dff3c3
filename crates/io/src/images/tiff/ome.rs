//! OME-TIFF: XML that assigns pages, of this file or others beside it, to images of five axes.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use roxmltree::{Document, Node};
use tenfold_core::{Axis, Layout, Result, Tensor, ensure, invalid};

use super::directory::Directory;
use super::page::{self, Page};
use super::{axis, pages, stack};
use crate::images::spaced;
use crate::limits::check_growth;

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn number<T: FromStr>(node: Node<'_, '_>, name: &str) -> Option<T> {
    node.attribute(name)?.trim().parse().ok()
}

/// The pages of this file, under the empty name, and of the others that have been named.
struct Files<'a> {
    own: &'a [Directory<'a>],
    own_id: Option<&'a str>,
    read: HashMap<String, Vec<Page>>,
    size: usize,
}

impl Files<'_> {
    /// The pages of the file that a `TiffData` element points into.
    fn pages(&mut self, data: Node<'_, '_>) -> Result<&[Page]> {
        // A file that was renamed still knows itself by its id.
        let other = children(data, "UUID").find(|id| id.text().map(str::trim) != self.own_id);
        let name = other.and_then(|id| id.attribute("FileName")).unwrap_or_default();
        if !self.read.contains_key(name) {
            let file = self.own[0].file;
            let file =
                if name.is_empty() { file.clone() } else { file.companion(Some(name), &[])? };
            self.size += file.len();
            self.read.insert(name.into(), pages(Directory::all(&file)?.iter())?);
        }
        Ok(&self.read[name])
    }
}

/// The images that `description` sets out, which are none if it is not OME's.
pub(super) fn series(description: &str, own: &[Directory<'_>]) -> Result<Vec<Tensor<'static>>> {
    if !description.trim_end().ends_with("OME>") {
        return Ok(Vec::new());
    }
    // The parser recurses, and OME itself nests under ten deep.
    let mut depths = description.split('<').skip(1).scan(0i32, |depth, tag| {
        let is_leaf = tag.starts_with(['?', '!'])
            || tag.split('>').next().is_some_and(|tag| tag.ends_with('/'));
        *depth += if tag.starts_with('/') { -1 } else { i32::from(!is_leaf) };
        Some(*depth)
    });
    ensure!(depths.all(|depth| depth < 100), "its OME-XML is damaged: it nests too deeply");
    let document = Document::parse(description)
        .map_err(|cause| invalid!("its OME-XML is damaged: {cause}"))?;
    let root = document.root_element();
    let mut files = Files { own, own_id: root.attribute("UUID"), read: HashMap::new(), size: 0 };
    let all = children(root, "Image").flat_map(|image| children(image, "Pixels"));
    all.filter(|pixels| children(*pixels, "TiffData").next().is_some())
        .map(|pixels| image(pixels, &mut files))
        .collect()
}

fn image(pixels: Node<'_, '_>, files: &mut Files<'_>) -> Result<Tensor<'static>> {
    let order = pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY"));
    let order = order
        .filter(|order| order.len() == 3 && "ZCT".chars().all(|letter| order.contains(letter)));
    let letters = Vec::from_iter(
        order.ok_or_else(|| invalid!("its OME-XML has no valid DimensionOrder"))?.chars().rev(),
    );
    let samples =
        children(pixels, "Channel").find_map(|channel| number(channel, "SamplesPerPixel"));
    let len = |letter: &char| {
        let len: usize = number(pixels, &format!("Size{letter}")).unwrap_or(1);
        if *letter == 'C' { len.div_ceil(samples.unwrap_or(1usize).max(1)) } else { len }
    };
    let layout = Layout::c(&Vec::from_iter(letters.iter().map(len)))?;

    let (mut planes, mut visits) = (BTreeMap::new(), 0);
    for data in children(pixels, "TiffData") {
        let first = letters.iter().zip(layout.strides()).fold(0, |plane: usize, (letter, step)| {
            plane.saturating_add(
                step.saturating_mul(number(data, &format!("First{letter}")).unwrap_or(0)),
            )
        });
        let start = number(data, "IFD");
        let count =
            number(data, "PlaneCount").or(number(data, "NumPlanes")).filter(|&count| count > 0);
        let count = count.unwrap_or(if start.is_some() { 1 } else { usize::MAX });
        let pages = files.pages(data)?.iter().skip(start.unwrap_or(0)).take(count);
        planes.extend((first..layout.len()).zip(pages.inspect(|_| visits += 1).cloned()));
        ensure!(visits <= files.size / 16, "its OME-XML is damaged: it uses pages many times over");
    }
    let planes = Vec::from_iter(planes.into_values());
    ensure!(
        planes.len() == layout.len() && !planes.is_empty(),
        "the file is cut short: its OME-XML gives {} planes, and it has {}",
        layout.len(),
        planes.len()
    );
    let kind = |page: &Page| (page.coding.shape, page.coding.stored.element);
    ensure!(
        planes.iter().all(|page| kind(page) == kind(&planes[0])),
        "the planes of an image differ in size or type"
    );

    let describe = |(&letter, &len): (&char, &usize)| {
        let names = children(pixels, "Channel").filter_map(|channel| channel.attribute("Name"));
        let axis = match letter {
            'T' => spaced(
                axis(letter),
                number(pixels, "TimeIncrement"),
                pixels.attribute("TimeIncrementUnit").or(Some("s")),
            ),
            'Z' => spaced(
                axis(letter),
                number(pixels, "PhysicalSizeZ"),
                pixels.attribute("PhysicalSizeZUnit").or(Some("µm")),
            ),
            _ => {
                let labels = Some(Vec::from_iter(names.map(String::from)))
                    .filter(|names| names.len() == len);
                Axis { labels: labels.unwrap_or_default(), ..axis(letter) }
            }
        };
        (axis, len)
    };
    let arrangement = letters.iter().zip(layout.shape()).map(describe).collect();
    let x = stack(page::source(&planes)?, arrangement, &planes[0].coding)?;
    check_growth(x.len() * x.element().size(), || files.size).map(|()| x)
}
