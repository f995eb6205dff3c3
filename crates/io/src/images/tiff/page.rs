//! The pixels of a TIFF's pages: in place where they are stored plainly, else strip by strip.

use std::sync::Arc;

use tenfold_core::{Result, Source, ensure};

use super::coding::Coding;
use super::directory::Directory;
use crate::bytes::{Bytes, within};
use crate::images::picture::jpeg;
use crate::limits::zeroed;
use crate::sources::{Chunked, Grid, Joined, Plain};

const STRIP_OFFSETS: u16 = 273;
const STRIP_SIZES: u16 = 279;
const TILE_OFFSETS: u16 = 324;
const TILE_SIZES: u16 = 325;
const JPEG_TABLES: u16 = 347;

#[derive(Clone)]
pub(super) struct Page {
    pub(super) coding: Coding,
    file: Bytes,
    /// The start and size of each strip or tile.
    chunks: Arc<[(usize, usize)]>,
    jpeg_tables: Vec<u8>,
}

impl Page {
    pub(super) fn parse(tags: &Directory<'_>) -> Result<Self> {
        let coding = Coding::parse(tags)?;
        let count = coding.chunk_count();
        let is_tiled = tags.number(TILE_OFFSETS)?.is_some();
        let starts = tags.numbers(if is_tiled { TILE_OFFSETS } else { STRIP_OFFSETS }, count)?;
        let sizes = tags.numbers(if is_tiled { TILE_SIZES } else { STRIP_SIZES }, count)?;

        ensure!(
            starts.len() >= count && (sizes.len() >= count || coding.is_plain()),
            "the file is damaged: a page has {} of its {count} strips or tiles",
            starts.len().min(sizes.len())
        );
        let mut chunks: Vec<(usize, usize)> = Vec::new();
        for (index, &start) in starts.iter().enumerate() {
            let size = if coding.is_plain() {
                coding.rows_in(index) * coding.row_size()
            } else {
                sizes[index]
            };
            ensure!(start > 0 || !coding.is_plain(), "the file is damaged: a strip is missing");
            within(tags.file, start, size)?;
            match chunks.last_mut() {
                Some((first, len)) if coding.is_plain() && *first + *len == start => *len += size,
                _ => chunks.push((start, size)),
            }
        }
        let tables = tags.stored(JPEG_TABLES)?.map_or(&[][..], |(tables, _)| tables);
        ensure!(tables.len() < 1 << 14, "the file is damaged: its JPEG tables are too long");
        Ok(Self {
            coding,
            file: tags.file.clone(),
            chunks: chunks.into(),
            jpeg_tables: tables.to_vec(),
        })
    }

    /// Whether the file has room for another page after this one's pixels.
    pub(super) fn is_followed(&self) -> bool {
        matches!(*self.chunks, [(start, size)] if self.coding.is_plain() && self.file.len() - start >= 2 * size)
    }

    /// This page and those that follow it with no directory of their own, as ImageJ saves over 4 GB.
    pub(super) fn with_followers(&self, count: usize) -> Result<Arc<dyn Source>> {
        ensure!(
            self.coding.is_plain() && self.chunks.len() == 1,
            "the file is cut short or damaged: its description gives {count} pages, and it has one"
        );
        let (start, size) = self.chunks[0];
        Ok(Arc::new(Plain {
            bytes: self.file.part(start, size.saturating_mul(count))?,
            stored: self.coding.stored,
        }))
    }

    fn decode(&self, chunk: usize) -> Result<Vec<u8>> {
        let (coding, (start, len)) = (&self.coding, self.chunks[chunk]);
        let packed = &self.file[start..][..len];
        match coding.codec {
            // A tile that was never written is blank.
            _ if packed.is_empty() => zeroed(coding.rows_stored(chunk) * coding.row_size()),
            Some(codec) => coding.decode(codec, packed, chunk),
            None => self.decode_jpeg(packed),
        }
    }

    fn decode_jpeg(&self, packed: &[u8]) -> Result<Vec<u8>> {
        // The tables and the strip are each a whole stream, with a mark at either end.
        let stream = match (self.jpeg_tables.split_last_chunk::<2>(), packed.get(2..)) {
            (Some((tables, _)), Some(rest)) => [tables, rest].concat(),
            _ => packed.to_vec(),
        };
        jpeg(&stream).map(|(pixels, _)| pixels)
    }
}

/// The values of pages of one shape and type, one page after another.
pub(super) fn source(pages: &[Page]) -> Result<Arc<dyn Source>> {
    let mut joined = Joined::default();
    for alike in pages.chunk_by(|a, b| a.coding == b.coding) {
        let coding = alike[0].coding;
        if coding.is_plain() {
            push_in_place(alike, &mut joined)?;
            continue;
        }
        let ([rows, columns], [planes, height, width, samples]) = (coding.chunk, coding.shape);
        let shape = [alike.len(), planes, height, width, samples];
        let grid = Grid::new(&shape, &[1, 1, rows, columns, samples], coding.stored.element)?;
        let (pages, [_, down, across]) = (alike.to_vec(), coding.counts());
        let decode =
            move |at: &[usize]| pages[at[0]].decode((at[1] * down + at[2]) * across + at[3]);
        joined.push(
            Arc::new(Chunked::new(grid, alike[0].file.path(), decode)),
            alike.len() * coding.len(),
        );
    }
    Ok(joined.finish())
}

/// Adds each unbroken run of pixels as one part, so that most stacks are a single part.
fn push_in_place(pages: &[Page], joined: &mut Joined) -> Result<()> {
    let stored = pages[0].coding.stored;
    let runs = pages
        .iter()
        .flat_map(|page| page.chunks.iter().map(move |&(start, size)| (&page.file, start, size)));
    let touch = |a: &(&Bytes, usize, usize), b: &(&Bytes, usize, usize)| {
        a.0.as_ptr() == b.0.as_ptr() && a.1 + a.2 == b.1
    };
    for run in Vec::from_iter(runs).chunk_by(touch) {
        let ((file, start, _), size) = (run[0], run.iter().map(|&(.., size)| size).sum());
        joined.push(
            Arc::new(Plain { bytes: file.part(start, size)?, stored }),
            size / stored.element.size(),
        );
    }
    Ok(())
}
