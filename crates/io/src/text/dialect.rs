//! How a file writes its lines and numbers, worked out from a sample of them.

use std::collections::BTreeMap;

use tenfold_core::{Result, ensure, invalid};

use super::cells::{Cell, Line, cells, number};
use crate::limits::MOST_COLUMNS;

pub(super) const NO_TABLE: &str = "the text holds no table of numbers";

/// The lines that are looked at from the top, and again from all over the file.
pub(super) const SAMPLE: usize = 100;

/// Fewer are looked at where they would take more than this.
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) fn sample<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = Line<'a>> {
    let longest = lines.iter().take(SAMPLE).map(|(_, line)| line.len()).max().unwrap_or(1);
    let count = (SAMPLE_BYTES / longest.max(1)).clamp(3, SAMPLE);
    let (top, rest) = lines.split_at(lines.len().min(count));
    top.iter().chain(rest.iter().step_by(rest.len() / count + 1)).copied()
}

pub(super) struct Dialect {
    pub(super) separator: u8,
    /// Whether each column holds text rather than numbers.
    pub(super) is_textual: Vec<bool>,
}

impl Dialect {
    pub(super) fn of(lines: &[Line<'_>]) -> Result<Self> {
        let (separator, width) = separator(lines).ok_or_else(|| invalid!("{NO_TABLE}"))?;
        ensure!(
            width <= MOST_COLUMNS,
            "the table has {width} columns, and the limit is {MOST_COLUMNS}"
        );
        let rows = sample(lines).map(|(_, line)| Vec::from_iter(cells(line, separator)));
        let rows =
            Vec::from_iter(rows.filter(|row| row.len() >= width && row.iter().any(Cell::is_value)));
        // The first row may yet be a header.
        let body = &rows[usize::from(rows.len() > 1)..];
        let is_textual = |column: usize| {
            let count =
                |test: fn(&Cell<'_>) -> bool| body.iter().filter(|row| test(&row[column])).count();
            count(|cell| cell.is_text()) > count(|cell| cell.is_value())
        };
        Ok(Self { separator, is_textual: (0..width).map(is_textual).collect() })
    }

    /// The cells in a line.
    pub(super) fn width(&self) -> usize {
        self.is_textual.len()
    }

    pub(super) fn split<'a>(&self, (_, line): Line<'a>) -> Vec<Cell<'a>> {
        cells(line, self.separator).collect()
    }

    /// The cells that pass `test` where numbers are due.
    fn count<'a>(&self, row: &[Cell<'a>], test: fn(&Cell<'a>) -> bool) -> usize {
        row.iter()
            .zip(&self.is_textual)
            .filter(|(cell, is_textual)| !**is_textual && test(cell))
            .count()
    }

    /// Whether a line is a row of numbers, rather than a title, a header or a row of units.
    pub(super) fn is_data(&self, line: Line<'_>) -> bool {
        let row = self.split(line);
        let is_whole = row.len() >= self.width();
        match (self.count(&row, Cell::is_value), self.count(&row, Cell::is_text)) {
            (0, 0) => {
                is_whole && self.count(&row, |cell| cell.text.contains(char::is_alphabetic)) > 0
            }
            (values, texts) => values > texts && (is_whole || 2 * values > self.width()),
        }
    }

    /// Whether a line under the table is a note on it.
    pub(super) fn is_note(&self, line: Line<'_>) -> bool {
        let row = self.split(line);
        if self.separator == b' ' {
            return row.len() != self.width()
                && self.count(&row, Cell::is_value) < row.len().div_ceil(2);
        }
        let is_labelled_row = self.is_textual[0] && row.len() >= self.width();
        !is_labelled_row && row[0].is_text() && row[1..].iter().all(Cell::is_empty)
    }

    /// Whether these cells could name the columns. R leaves out the corner above the row names.
    pub(super) fn fits_as_header(&self, row: &[Cell<'_>]) -> bool {
        let width = self.width();
        let is_title = width > 1 && row.iter().skip(1).all(Cell::is_empty);
        let lacks_corner = row.len() + 1 == width && (self.is_textual[0] || !is_title);
        lacks_corner || row.len() >= width && !is_title && row[width..].iter().all(Cell::is_empty)
    }

    /// The decimal mark, from the first number in `columns` that only one mark explains.
    pub(super) fn decimal(&self, rows: &[Line<'_>], columns: &[usize]) -> Result<char> {
        let mut doubtful = None;
        let sign_of_comma = if self.separator == b',' { '"' } else { ',' };
        for &line in
            rows.iter().filter(|(_, line)| line.contains('.') || line.contains(sign_of_comma))
        {
            let row = self.split(line);
            let numbers = columns.iter().filter_map(|&column| row.get(column));
            for Cell { text, .. } in numbers.filter(|cell| cell.text.contains(['.', ','])) {
                match ['.', ','].map(|mark| number(text, mark).is_some_and(|value| !value.is_nan()))
                {
                    [true, false] => return Ok('.'),
                    [false, true] => return Ok(','),
                    [true, true] if text.contains(',') => {
                        doubtful.get_or_insert((line.0, text.clone()));
                    }
                    // A point marks thousands only where semicolons say that commas mark decimals.
                    [true, true] if self.separator != b';' && doubtful.is_none() => return Ok('.'),
                    _ => {}
                }
            }
        }
        match doubtful {
            Some((line, text)) if self.separator != b';' => Err(invalid!(
                "line {line}: the comma in {text:?} could mark decimals or thousands; save the \
                 numbers with a decimal point and no thousands mark"
            )),
            Some(_) => Ok(','),
            None => Ok('.'),
        }
    }
}

/// What a separator makes of the sample's lines of the commonest width.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Yield {
    lines: usize,
    values: usize,
    width: usize,
    separator: u8,
}

/// The separator that finds numbers in the most lines of one width, and that width.
fn separator(lines: &[Line<'_>]) -> Option<(u8, usize)> {
    let tried = b"\t;|, ".map(|separator| {
        let mut by_width = BTreeMap::new();
        for (_, line) in sample(lines)
            .filter(|(_, line)| separator == b' ' || line.contains(char::from(separator)))
        {
            let (width, values) = cells(line, separator).fold((0, 0), |(all, values), cell| {
                (all + 1, values + usize::from(cell.is_value()))
            });
            let found =
                by_width.entry(width).or_insert(Yield { width, separator, ..Yield::default() });
            found.lines += usize::from(values > 0);
            found.values += values;
        }
        by_width.into_values().max().unwrap_or_default()
    });
    // Commas and spaces also stand inside cells, so any other separator that most lines have wins.
    let most = tried.iter().map(|found| found.lines).max().filter(|&most| most > 0)?;
    let mut common = tried.into_iter().filter(|found| 2 * found.lines > most);
    let first = common.next()?;
    let best = common
        .find(|spaces| first.separator == b',' && spaces.values > first.values)
        .unwrap_or(first);
    Some((best.separator, best.width))
}
