//! The chain of directories in a TIFF or BigTIFF file. Each describes one page by numbered tags.

use std::collections::HashSet;

use tenfold_core::{Result, ensure, invalid};

use crate::bytes::{Bytes, within};
use crate::fields::{Endian, utf8};

/// The tags of one page.
pub(super) struct Directory<'a> {
    pub(super) file: &'a Bytes,
    pub(super) endian: Endian,
    /// The size of an offset: 4, or 8 in BigTIFF.
    word: usize,
    entries: &'a [u8],
}

pub(super) fn is_tiff(file: &[u8]) -> bool {
    matches!(file, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

fn unsigned(endian: Endian, bytes: &[u8], at: usize, size: usize) -> Result<usize> {
    Ok(match size {
        1 => endian.get::<u8>(bytes, at)?.into(),
        2 => endian.get::<u16>(bytes, at)?.into(),
        4 => endian.get::<u32>(bytes, at)? as usize,
        _ => endian.get::<u64>(bytes, at)? as usize,
    })
}

impl<'a> Directory<'a> {
    pub(super) fn all(file: &'a Bytes) -> Result<Vec<Self>> {
        ensure!(is_tiff(file), "{} is not a TIFF file", file.path().display());
        let endian = Endian::big_if(file[0] == b'M');
        let (word, count_size) = if endian.get::<u16>(file, 2)? == 43 { (8, 8) } else { (4, 2) };
        let (mut directories, mut seen, mut total) = (Vec::new(), HashSet::new(), 0);
        let mut at = unsigned(endian, file, word, word)?;
        while at != 0 {
            let count = unsigned(endian, file, at, count_size)?;
            let entries = within(file, at + count_size, count.saturating_mul(4 + 2 * word))?;
            total += entries.len();
            ensure!(
                seen.insert(at) && total <= file.len(),
                "the file is damaged: its pages lead in a circle"
            );
            directories.push(Self { file, endian, word, entries });
            at = unsigned(endian, file, at + count_size + entries.len(), word)?;
        }
        ensure!(!directories.is_empty(), "the file has no pages");
        Ok(directories)
    }

    /// The values of a tag, and the size of each.
    pub(super) fn stored(&self, tag: u16) -> Result<Option<(&'a [u8], usize)>> {
        let is_tag =
            |entry: &&[u8]| self.endian.get::<u16>(entry, 0).is_ok_and(|found| found == tag);
        let Some(entry) = self.entries.chunks(4 + 2 * self.word).find(is_tag) else {
            return Ok(None);
        };
        let size = match self.endian.get::<u16>(entry, 2)? {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            other => return Err(invalid!("the file is damaged: tag {tag} has type {other}")),
        };
        let len = unsigned(self.endian, entry, 4, self.word)?.saturating_mul(size);
        let values = match len <= self.word {
            true => &entry[4 + self.word..][..len],
            false => {
                within(self.file, unsigned(self.endian, entry, 4 + self.word, self.word)?, len)?
            }
        };
        Ok(Some((values, size)))
    }

    /// The first value of a tag.
    pub(super) fn number(&self, tag: u16) -> Result<Option<usize>> {
        self.stored(tag)?.map(|(values, size)| unsigned(self.endian, values, 0, size)).transpose()
    }

    /// The first `most` values of a tag, which are none if it is absent.
    pub(super) fn numbers(&self, tag: u16, most: usize) -> Result<Vec<usize>> {
        let (values, size) = self.stored(tag)?.unwrap_or((&[], 1));
        (0..values.len())
            .step_by(size)
            .take(most)
            .map(|at| unsigned(self.endian, values, at, size))
            .collect()
    }

    pub(super) fn text(&self, tag: u16) -> Result<String> {
        Ok(self.stored(tag)?.map(|(text, _)| utf8(text)).unwrap_or_default())
    }
}
