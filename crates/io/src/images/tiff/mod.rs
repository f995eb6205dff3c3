//! TIFF stacks. The first page's description may say how the pages are arranged, in the words of
//! OME, ImageJ or tifffile.
//!
//! The `tiff` crate is not used, since it inverts white-is-zero pages and refuses those with a
//! palette, where measurements must stay as they are stored.

mod coding;
mod directory;
mod ome;
mod page;

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use tenfold_core::{Axis, AxisKind, Layout, Result, Source, Tensor, ensure};

use self::coding::Coding;
use self::directory::{Directory, is_tiff};
use self::page::Page;
use super::{columns, described, rows, samples, spaced};
use crate::bytes::Bytes;
use crate::limits::{check_axes, check_growth};
use crate::open::{Format, Reader};
use crate::tree::Content;

pub(crate) const FORMAT: Format =
    Format { name: "TIFF", recognises: |file| is_tiff(file), reader: Reader::Variable(open) };

const KIND: u16 = 254;
const DESCRIPTION: u16 = 270;

/// The bits of a page's kind that mark a thumbnail or a transparency mask.
const NOT_DATA: usize = 0b101;

/// The axes that pages are arranged along, slowest first, with their lengths.
type Arrangement = Vec<(Axis, usize)>;

pub(super) fn open(file: Bytes, variable: Option<&str>) -> Result<Tensor<'static>> {
    let directories = Directory::all(&file)?;
    let description = directories[0].text(DESCRIPTION)?;
    let mut series = ome::series(&description, &directories)?;
    if series.is_empty() {
        series = by_shape(&description, &directories)?;
    }
    let numbered = series
        .into_iter()
        .enumerate()
        .map(|(index, x)| (index.to_string(), Content::Array(x).into()));
    Content::Group(numbered.collect()).choose(variable, '/')
}

/// Reads pages, and refuses a file whose pages share their tables so as to seem huge.
fn pages<'a>(directories: impl Iterator<Item = &'a Directory<'a>>) -> Result<Vec<Page>> {
    let (mut pages, mut chunks) = (Vec::new(), 0);
    for tags in directories {
        let page = Page::parse(tags)?;
        chunks += page.coding.chunk_count();
        ensure!(
            chunks <= tags.file.len().max(1 << 24),
            "the file is damaged: its pages share their strips"
        );
        pages.push(page);
    }
    Ok(pages)
}

/// One tensor for each shape and type of page.
fn by_shape(description: &str, directories: &[Directory<'_>]) -> Result<Vec<Tensor<'static>>> {
    let is_data = |tags: &&Directory<'_>| {
        !tags.number(KIND).is_ok_and(|kind| kind.unwrap_or(0) & NOT_DATA != 0)
    };
    let (mut groups, mut places) = (Vec::<Vec<Page>>::new(), HashMap::new());
    for page in pages(directories.iter().filter(is_data))? {
        let place =
            *places.entry((page.coding.shape, page.coding.stored.element)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(page);
    }
    let file_size = directories[0].file.len();
    let tensor = |(index, pages): (usize, &Vec<Page>)| {
        let x = described_stack(if index == 0 { description } else { "" }, pages)?;
        check_growth(x.len() * x.element().size(), || file_size).map(|()| x)
    };
    groups.iter().enumerate().map(tensor).collect()
}

fn described_stack(description: &str, pages: &[Page]) -> Result<Tensor<'static>> {
    let coding = &pages[0].coding;
    let source_of = |count: usize| match pages {
        [only] if count > 1 => only.with_followers(count),
        _ => page::source(pages),
    };
    if let Some(arrangement) = imagej(description, coding) {
        let count = arrangement.iter().fold(1, |count: usize, (_, len)| count.saturating_mul(*len));
        // A description is often copied to a file of other pages, and then says nothing of it.
        if count == pages.len() || count > 1 && pages.len() == 1 && source_of(count).is_ok() {
            return stack(source_of(count)?, arrangement, coding);
        }
        ensure!(
            count < pages.len() || pages.len() > 1 || !pages[0].is_followed(),
            "the file is cut short: its description gives {count} pages"
        );
    }
    if let Ok(Shaped { shape, axes, truncated }) = serde_json::from_str(description) {
        check_axes(shape.len())?;
        let layout = Layout::c(&shape)?;
        let count = if truncated { layout.len() / coding.len() } else { pages.len() };
        if count > 0
            && count.checked_mul(coding.len()) == Some(layout.len())
            && (count == pages.len() || pages.len() == 1)
        {
            let guessed = default_letters(coding, &shape);
            let letters =
                if axes.len() == shape.len() && axes.is_ascii() { &axes } else { &guessed };
            return Ok(described(
                Tensor::shared(source_of(count)?, layout),
                letters.chars().map(axis).collect(),
            ));
        }
    }
    stack(page::source(pages)?, vec![(axis('I'), pages.len())], coding)
}

/// What tifffile says of the array that it saved.
#[derive(Deserialize)]
struct Shaped {
    shape: Vec<usize>,
    #[serde(default)]
    axes: String,
    #[serde(default)]
    truncated: bool,
}

/// The page's own axes, where `shape` ends in them, after any that number pages.
fn default_letters(coding: &Coding, shape: &[usize]) -> String {
    let (letters, lens): (String, Vec<_>) = coding.axes().unzip();
    let letters = if shape.ends_with(&lens) { &*letters } else { "" };
    (if shape.len() == letters.len() + 1 { "I" } else { "Q" }).repeat(shape.len() - letters.len())
        + letters
}

fn axis(letter: char) -> Axis {
    match letter {
        'X' => columns(),
        'Y' => rows(),
        'Z' => Axis::new("z", AxisKind::Space),
        'T' => Axis::new("time", AxisKind::Time),
        'C' => Axis::new("channel", AxisKind::Other),
        'S' => samples(),
        'I' => Axis::new("page", AxisKind::Other),
        _ => Axis::default(),
    }
}

fn imagej(description: &str, coding: &Coding) -> Option<Arrangement> {
    description.starts_with("ImageJ=").then_some(())?;
    let entries: HashMap<_, _> =
        description.lines().filter_map(|line| line.split_once('=')).collect();
    let number = |key| entries.get(key).and_then(|text| text.trim().parse::<f64>().ok());
    let len = |key| number(key).map_or(1, |len| len as usize);
    let (frames, slices) = (len("frames"), len("slices"));
    // The planes of one page may be what the description calls channels.
    let channels = if len("channels") == coding.shape[0] { 1 } else { len("channels") };
    let unit =
        entries.get("tunit").map_or("s", |unit| if unit.starts_with("sec") { "s" } else { unit });
    Some(match (frames, slices, len("channels")) {
        (1, 1, 1) => vec![(axis('I'), len("images"))],
        _ => vec![
            (spaced(axis('T'), number("finterval"), Some(unit)), frames),
            (axis('Z'), slices),
            (axis('C'), channels),
        ],
    })
}

/// The tensor of these pages. Axes of length 1 are left out, but for the rows and columns.
fn stack(
    source: Arc<dyn Source>,
    arrangement: Arrangement,
    coding: &Coding,
) -> Result<Tensor<'static>> {
    let outer = arrangement.into_iter().filter(|(_, len)| *len != 1);
    let (axes, shape): (Vec<_>, Vec<_>) =
        outer.chain(coding.axes().map(|(letter, len)| (axis(letter), len))).unzip();
    Ok(described(Tensor::shared(source, Layout::c(&shape)?), axes))
}
