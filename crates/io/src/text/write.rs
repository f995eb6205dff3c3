//! Writing a tensor as delimited text, with its labels.

use std::io::{self, Write};

use tenfold_core::{Axis, Float, Layout, Tensor};

use crate::pieces::{arranged, rereadable};

/// A spreadsheet takes a cell that begins with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `text` as a cell of a CSV file: quoted, and led by an apostrophe where a spreadsheet would
/// otherwise run it as a formula.
fn text_cell(text: &str) -> String {
    let guard = if is_formula(text) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with(FORMULA_STARTS)
}

/// The text that [`text_cell`] was given.
pub(super) fn without_guard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// Writes a matrix with just the labels that it has, so that it reads back the same. A tensor of
/// more axes is written as by [`write_table`].
pub(crate) fn write(out: &mut impl Write, tensor: &Tensor<'_>, separator: char) -> io::Result<()> {
    write_with_keys(out, tensor, separator, tensor.ndim() > 2)
}

/// Writes a column for each index of the last axis, and a row for each index of the others, led by
/// its labels, or else its coordinates or indices.
pub fn write_table(out: &mut impl Write, tensor: &Tensor<'_>, separator: char) -> io::Result<()> {
    write_with_keys(out, tensor, separator, true)
}

fn write_with_keys(
    out: &mut impl Write,
    tensor: &Tensor<'_>,
    separator: char,
    always: bool,
) -> io::Result<()> {
    let (mut shape, unknown) = (tensor.shape().to_vec(), Axis::default());
    shape.resize(shape.len().max(2), 1);
    let axis =
        |mode: usize| tensor.metadata().and_then(|known| known.axes.get(mode)).unwrap_or(&unknown);
    let (last, columns) = (shape.len() - 1, shape[shape.len() - 1]);
    let keys = if always || !axis(0).labels.is_empty() { last } else { 0 };
    if keys > 0 || !axis(last).labels.is_empty() {
        // A blank corner tells a reader that the first column is not data, though it be numbers.
        let is_plain = |mode| axis(mode).labels.is_empty() && axis(mode).coordinate(0).is_none();
        let title = |mode| match (&axis(mode).name, &axis(mode).unit) {
            _ if keys == 1 && (is_plain(mode) || !always) => String::new(),
            (name, _) if name.is_empty() => format!("mode {mode}"),
            (name, Some(unit)) if axis(mode).labels.is_empty() && !is_plain(mode) => {
                format!("{name} ({unit})")
            }
            (name, _) => name.clone(),
        };
        let names = (0..columns).map(|column| key(axis(last), column));
        let header = Vec::from_iter((0..keys).map(title).chain(names).map(|text| text_cell(&text)));
        writeln!(out, "{}", header.join(&separator.to_string()))?;
    }

    let (element, is_stored) = (tensor.element(), tensor.affine().is_identity());
    let values =
        arranged(tensor, &Vec::from_iter(0..tensor.ndim()), false).and_then(|x| rereadable(&x));
    let (values, mut row) = (values.map_err(io::Error::other)?, vec![0.0; columns]);
    let rows = Layout::c(&shape[..last]).map_err(io::Error::other)?;
    for number in 0..rows.len() {
        values.read::<f64>(number * columns, &mut row).map_err(io::Error::other)?;
        for (mode, index) in rows.index_of(number).into_iter().enumerate().take(keys) {
            let key = key(axis(mode), index);
            write!(
                out,
                "{}{separator}",
                if axis(mode).labels.is_empty() { key } else { text_cell(&key) }
            )?;
        }
        for (column, &value) in row.iter().enumerate() {
            let end = if column + 1 == columns { '\n' } else { separator };
            // The fewest digits that read back the same.
            match () {
                _ if is_stored && !element.is_float() => write!(out, "{value}{end}")?,
                _ if is_stored && element.float() == Float::F32 => {
                    write!(out, "{:?}{end}", value as f32)?
                }
                _ => write!(out, "{value:?}{end}")?,
            }
        }
    }
    Ok(())
}

/// An index's label, or else its coordinate or the index itself.
fn key(axis: &Axis, index: usize) -> String {
    let rounded = |at: f64| format!("{at:.11e}").parse().unwrap_or(at);
    let number = || axis.coordinate(index).map_or(index as f64, rounded).to_string();
    axis.labels.get(index).cloned().unwrap_or_else(number)
}
