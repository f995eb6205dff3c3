//! Delimited text: a table of numbers, perhaps with labels, as people and spreadsheets save it.

mod cells;
mod dialect;
mod table;
mod write;

use std::sync::Arc;

use tenfold_core::{
    Axis, AxisKind, ElementType, Layout, Metadata, Result, Store, Tensor, ensure, in_parallel,
    invalid,
};

use self::cells::{Line, cells, lines, number};
use self::table::Table;
use self::write::without_guard;
pub(crate) use self::write::write;
pub use self::write::write_table;
use crate::bytes::Bytes;
use crate::limits::working_budget;
use crate::open::{Format, Reader};

pub(crate) const FORMAT: Format =
    Format { name: "delimited text", recognises: is_text, reader: Reader::Whole(open) };

/// What DOS ended a text with.
const END_OF_FILE: char = '\x1a';

/// The values that one thread parses at a time.
const PIECE: usize = 1 << 15;

/// Such a file is a table even if it begins as one of the formats with a header of text does.
pub(crate) fn is_named_as_table(file: &Bytes) -> bool {
    ["csv", "tsv", "txt"].contains(&&*file.extension())
}

fn is_text(file: &Bytes) -> bool {
    let is_control =
        |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace() && *byte != END_OF_FILE as u8;
    match &*file.extension() {
        _ if is_named_as_table(file) => true,
        // What is left of one of these, cut within its header, can pass for a number or two.
        "edf" | "bdf" | "npy" | "pgm" | "ppm" | "hdr" | "vhdr" | "vmrk" => false,
        _ if file.starts_with(b"MATLAB") => false,
        _ => {
            encoding_rs::Encoding::for_bom(file).is_some()
                || !file.iter().take(1024).any(is_control)
        }
    }
}

fn open(file: Bytes) -> Result<Tensor<'static>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&file);
    if is_malformed
        && let Some((line, _)) = lines(&text).find(|(_, line)| line.contains('\u{fffd}'))
    {
        return Err(invalid!("line {line} is not UTF-8 text; save the file as \"CSV UTF-8\""));
    }
    let is_blank =
        |line: &str| line.chars().all(|mark| mark.is_whitespace() || ",;|\"".contains(mark));
    let filled =
        lines(text.trim_end_matches([END_OF_FILE, '\0'])).filter(|(_, line)| !is_blank(line));
    let table = Table::new(filled.collect())?;

    let shape = [table.rows.len(), table.columns.len()];
    // Each value takes at least its separator, so a line that is too short shows before room is made.
    if let Some(&line) = table.rows.iter().find(|(_, line)| line.len() + 1 < shape[1]) {
        table.parse(line, &mut vec![0.0; shape[1]], &mut String::new())?;
    }
    let mut store = Store::new(ElementType::F64, shape[0] * shape[1], &working_budget())?;
    let mut labels = vec![String::new(); shape[0]];
    let rows_a_piece = PIECE.div_ceil(shape[1]);
    let values = bytemuck::cast_slice_mut(store.as_bytes_mut()).chunks_mut(rows_a_piece * shape[1]);
    let pieces = table.rows.chunks(rows_a_piece).zip(values).zip(labels.chunks_mut(rows_a_piece));
    in_parallel(pieces, |((lines, values), labels)| {
        let mut rows = lines.iter().zip(values.chunks_mut(shape[1])).zip(labels);
        rows.try_for_each(|((&line, values), label)| table.parse(line, values, label))
    })?;

    let name_of = |column: usize| table.header.get(column).map(|cell| without_guard(&cell.text));
    let corner = table.label_column.and_then(name_of).filter(|name| !name.is_empty());
    let labels = if table.label_column.is_some() { labels } else { Vec::new() };
    let names = table.columns.iter().filter_map(|&column| name_of(column)).map(String::from);
    let axes = vec![
        Axis { labels, ..Axis::new(corner.unwrap_or("row"), AxisKind::Other) },
        Axis { labels: names.collect(), ..Axis::new("column", AxisKind::Other) },
    ];
    let metadata = Metadata { axes, ..Metadata::default() };
    Ok(Tensor::new(store, Layout::c(&shape)?).with_metadata(Some(Arc::new(metadata))))
}

impl Table<'_> {
    fn parse(
        &self,
        (line_number, line): Line<'_>,
        values: &mut [f64],
        label: &mut String,
    ) -> Result<()> {
        let mut due = self.columns.iter().zip(values).peekable();
        let mut has_extra = false;
        for (column, cell) in cells(line, self.dialect.separator).enumerate() {
            if let Some((_, value)) = due.next_if(|(next, _)| **next == column) {
                *value = number(&cell.text, self.decimal).ok_or_else(|| {
                    let text = String::from_iter(cell.text.chars().take(40));
                    let hint = if self.decimal == ',' { " with a decimal comma" } else { "" };
                    invalid!(
                        "line {line_number}, column {}: {text:?} is not a number{hint}",
                        column + 1
                    )
                })?;
            } else if Some(column) == self.label_column {
                *label = without_guard(&cell.text).into();
            }
            has_extra |= column >= self.dialect.width() && !cell.is_empty();
        }
        ensure!(
            due.next().is_none() && !has_extra,
            "line {line_number} has {} cells, and most lines have {}",
            cells(line, self.dialect.separator).count(),
            self.dialect.width()
        );
        Ok(())
    }
}
