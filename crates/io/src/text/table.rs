//! Working out how a table is set out, from a sample of its lines.

use std::collections::BTreeMap;

use tenfold_core::{Result, ensure, invalid};

use super::cells::{Cell, cells, number};

/// The lines that are looked at from the top, and again from all over the file.
const SAMPLE: usize = 100;

pub(super) type Line<'a> = (usize, &'a str);

pub(super) struct Table<'a> {
    pub(super) separator: u8,
    pub(super) decimal: char,
    /// The cells in a line, and which of them hold the numbers and the row's label.
    pub(super) width: usize,
    pub(super) columns: Vec<usize>,
    pub(super) label_column: Option<usize>,
    /// The names of all the columns, or none.
    pub(super) header: Vec<Cell<'a>>,
    pub(super) rows: Vec<Line<'a>>,
}

/// Lines from the top, or not, and from all over.
fn sample<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = Line<'a>> {
    let (top, rest) = lines.split_at(lines.len().min(SAMPLE));
    top.iter().chain(rest.iter().step_by(rest.len() / SAMPLE + 1)).copied()
}

fn is_text(cell: &Cell<'_>) -> bool {
    number(&cell.text, '.').or_else(|| number(&cell.text, ',')).is_none()
}

fn is_value(cell: &Cell<'_>) -> bool {
    [',', '.']
        .into_iter()
        .any(|decimal| number(&cell.text, decimal).is_some_and(|value| !value.is_nan()))
}

impl<'a> Table<'a> {
    /// `lines` are those that are not blank.
    pub(super) fn new(mut lines: Vec<Line<'a>>) -> Result<Self> {
        let remarks = lines.iter().take_while(|(_, line)| is_remark(line)).count();
        let last_remark = remarks.checked_sub(1).map(|last| lines[last]);
        lines.retain(|(_, line)| !is_remark(line));
        let (separator, width) =
            separator(&lines).ok_or_else(|| invalid!("the text holds no table of numbers"))?;
        let split = |(_, line): Line<'a>| Vec::from_iter(cells(line, separator));

        // A column is one of text unless most of what it holds is numbers.
        let full = Vec::from_iter(
            sample(&lines).map(split).filter(|row| row.len() >= width && row.iter().any(is_value)),
        );
        let body = &full[usize::from(full.len() > 1)..];
        let is_textual = Vec::from_iter((0..width).map(|column| {
            let count =
                |test: fn(&Cell<'_>) -> bool| body.iter().filter(|row| test(&row[column])).count();
            count(is_text) > count(is_value)
        }));
        let numeric = |row: &[Cell<'a>], test: fn(&Cell<'_>) -> bool| {
            row.iter()
                .zip(&is_textual)
                .filter(|(cell, is_textual)| !**is_textual && test(cell))
                .count()
        };
        let is_data = |line: &Line<'a>| {
            let row = split(*line);
            let values = numeric(&row, is_value);
            values > numeric(&row, is_text) && (row.len() >= width || 2 * values > width)
                || row.len() >= width
                    && values == 0
                    && numeric(&row, is_text) == 0
                    && numeric(&row, |cell| !cell.text.is_empty()) > 0
        };
        let first = lines
            .iter()
            .position(is_data)
            .ok_or_else(|| invalid!("the text holds no table of numbers"))?;
        // Notes under the table take one cell.
        let is_note = |line: &Line<'a>| {
            let row = split(*line);
            width > 1
                && row.iter().any(is_text)
                && row.iter().skip(1).all(|cell| cell.text.is_empty())
                && !(is_textual[0] && row.len() >= width)
                || separator == b' '
                    && row.len() != width
                    && numeric(&row, is_text) > numeric(&row, is_value)
        };
        let end =
            lines.iter().rposition(|line| !is_note(line)).map_or(0, |last| last + 1).max(first + 1);
        let mut rows = lines[first..end].to_vec();

        // Of several lines above the numbers, the fullest names the columns: the rest are titles or units.
        let filled =
            |row: &Vec<Cell<'_>>| row.iter().skip(1).filter(|cell| !cell.text.is_empty()).count();
        let above = lines[first.saturating_sub(SAMPLE)..first].iter().map(|line| split(*line));
        let remark = last_remark
            .map(|(number, line)| split((number, line.trim_start_matches(['#', '%', ' ']))));
        let fits = |row: &Vec<Cell<'_>>| {
            (row.len() + 1 == width && is_textual[0] || row.len() >= width)
                && (width == 1 || filled(row) > 0 || row.len() == 1 && first == 1)
                && row.iter().skip(width).all(|cell| cell.text.is_empty())
                || row.len() + 1 == width
                    && width > 2
                    && row.iter().all(|cell| cell.is_quoted || is_text(cell))
        };
        let named = above.filter(fits).rev().max_by_key(filled);
        let mut header = named
            .or(remark.filter(|row| width > 1 && row.len() == width && separator != b' '))
            .unwrap_or_default();
        if header.is_empty()
            && rows.len() > 1
            && is_header(
                &split(rows[0]),
                &Vec::from_iter(sample(&rows[1..]).map(split)),
                is_textual[0],
            )
        {
            header = split(rows.remove(0));
        }
        // R leaves out the corner above the row names.
        let ends_blank = body.iter().all(|row| row[width - 1].text.is_empty());
        if header.len() + 1 == width {
            header.insert(if ends_blank { width - 1 } else { 0 }, Cell::default());
        }
        // A header comes again where pages or files were joined.
        if let Some(&(_, repeated)) = lines[..first].last() {
            rows.retain(|(_, line)| *line != repeated);
        }

        let is_blank = |column: usize| {
            let is_empty =
                |row: &[Cell<'_>]| row.get(column).is_none_or(|cell| cell.text.is_empty());
            is_empty(&header)
                && body.iter().all(|row| is_empty(row))
                && rows.iter().all(|line| is_empty(&split(*line)))
        };
        let mut used = Vec::from_iter((0..width).filter(|&column| !is_blank(column)));
        let is_nameless = |column: &usize| {
            header
                .get(*column)
                .is_some_and(|cell| cell.text.is_empty() || cell.text == "Unnamed: 0")
        };
        let label_column = used.iter().copied().find(|&column| is_textual[column]);
        let index_column =
            used.first().copied().filter(|first| is_nameless(first) && used.len() > 1);
        used.retain(|&column| !is_textual[column] && Some(column) != index_column);
        ensure!(!used.is_empty(), "the text holds no table of numbers");
        let decimal = decimal(&rows, separator, &used)?;
        Ok(Self {
            separator,
            decimal,
            width,
            columns: used,
            label_column: label_column.or(index_column),
            header,
            rows,
        })
    }
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with(['#', '%']) && !line.starts_with("#N/A") || line.starts_with("sep=")
}

/// The separator that finds the most numbers in lines of one width, and that width.
fn separator(lines: &[Line<'_>]) -> Option<(u8, usize)> {
    let tried = b"\t;|, ".map(|separator| {
        let mut by_width: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        for (_, line) in sample(lines)
            .filter(|(_, line)| separator == b' ' || line.contains(char::from(separator)))
        {
            let (width, values) = cells(line, separator).fold((0, 0), |(all, values), cell| {
                (all + 1, values + usize::from(is_value(&cell)))
            });
            let (count, total) = by_width.entry(width).or_default();
            (*count, *total) = (*count + usize::from(values > 0), *total + values);
        }
        let (width, (count, values)) =
            by_width.into_iter().max_by_key(|(_, found)| *found).unwrap_or_default();
        (separator, width, count, values)
    });
    // Commas and spaces also stand inside cells, so any other separator that most lines have wins.
    let most = tried.iter().map(|&(_, _, count, _)| count).max().filter(|&most| most > 0)?;
    let mut common = tried.into_iter().filter(|&(_, _, count, _)| 2 * count > most);
    let first = common.next()?;
    let spaces = common.find(|spaces| first.0 == b',' && spaces.0 == b' ' && spaces.3 > first.3);
    let (separator, width, ..) = spaces.unwrap_or(first);
    Some((separator, width))
}

/// Whether a first row of numbers names the columns, as wavelengths or pandas' own numbers do.
fn is_header(first: &[Cell<'_>], rest: &[Vec<Cell<'_>>], has_text_labels: bool) -> bool {
    fn is_ordered<'a>(cells: impl Iterator<Item = &'a Cell<'a>>) -> bool {
        let numbers = Vec::from_iter(
            cells.map(|cell| number(&cell.text.replace(',', "."), '.').unwrap_or(f64::NAN)),
        );
        numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b)
    }
    let Some((corner, names)) = first.split_first() else { return false };
    let leading = || rest.iter().filter_map(|row| row.first());
    let is_quoted =
        |cells: &[Cell<'_>]| cells.iter().skip(1).any(|cell| cell.is_quoted && is_value(cell));
    let counts = first.len() > 2
        && first.iter().enumerate().all(|(index, cell)| cell.text == index.to_string());
    let has_marks =
        |row: &[Cell<'_>]| row.iter().skip(1).any(|cell| cell.text.contains(['.', ',']));
    if has_text_labels && !corner.text.is_empty() {
        // `gene,0,10,20` over measurements: whole numbers in order, where no other row is so.
        let is_like =
            |row: &[Cell<'_>]| row.len() > 3 && !has_marks(row) && is_ordered(row[1..].iter());
        return is_like(first) && rest.len() > 1 && rest.iter().all(|row| has_marks(row));
    }
    is_text(corner)
        || corner.text.is_empty()
            && (has_text_labels
                || is_ordered(names.iter()) && is_ordered(leading()) && leading().all(is_value))
        || is_quoted(first) && !rest.iter().any(|row| is_quoted(row))
        || counts && rest.iter().all(|row| has_marks(row))
}

/// The decimal mark, from the first number that only one mark explains.
fn decimal(rows: &[Line<'_>], separator: u8, columns: &[usize]) -> Result<char> {
    let mut doubtful = None;
    let may_tell = |(_, line): &&Line<'_>| {
        line.contains('.') || line.contains(if separator == b',' { '"' } else { ',' })
    };
    for &(line_number, line) in rows.iter().filter(may_tell) {
        let numbers = cells(line, separator)
            .enumerate()
            .filter(|(column, _)| columns.binary_search(column).is_ok());
        for (_, cell) in numbers.filter(|(_, cell)| cell.text.contains(['.', ','])) {
            match ['.', ','].map(|mark| number(&cell.text, mark).filter(|value| !value.is_nan())) {
                [Some(_), None] => return Ok('.'),
                [None, Some(_)] => return Ok(','),
                [Some(_), Some(_)] if cell.text.contains(',') => {
                    doubtful = doubtful.or(Some((line_number, cell.text)))
                }
                // Where commas separate, or nothing does, a point is a decimal point.
                [Some(_), Some(_)] if separator != b';' && doubtful.is_none() => return Ok('.'),
                _ => {}
            }
        }
    }
    match doubtful {
        Some((line, text)) if separator != b';' => Err(invalid!(
            "line {line}: the comma in {text:?} could mark decimals or thousands; save the numbers \
             with a decimal point and no thousands mark"
        )),
        Some(_) => Ok(','),
        None => Ok('.'),
    }
}
