//! Finding a table's header, rows and columns among the lines of a file.

use tenfold_core::{Result, ensure, invalid};

use super::cells::{Cell, Line, number};
use super::dialect::{Dialect, NO_TABLE, SAMPLE, sample};

/// What a spreadsheet shows for a formula that failed. These are cells, though they start as remarks do.
const CELL_ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

pub(super) struct Table<'a> {
    pub(super) dialect: Dialect,
    pub(super) decimal: char,
    /// The columns that hold the numbers, and the one that labels the rows.
    pub(super) columns: Vec<usize>,
    pub(super) label_column: Option<usize>,
    /// The names of all the columns, or none.
    pub(super) header: Vec<Cell<'a>>,
    pub(super) rows: Vec<Line<'a>>,
}

impl<'a> Table<'a> {
    /// `lines` are those that are not blank.
    pub(super) fn new(mut lines: Vec<Line<'a>>) -> Result<Self> {
        let last_remark = lines.iter().copied().take_while(is_remark).last();
        let plain = Vec::from_iter(lines.iter().copied().filter(|line| !is_remark(line)));
        let dialect = Dialect::of(&plain)?;
        // A row's label may start as a remark does.
        let is_labelled_row = |line| {
            dialect.is_textual[0]
                && dialect.split(line).len() == dialect.width()
                && dialect.is_data(line)
        };
        lines.retain(|line| !is_remark(line) || is_labelled_row(*line));

        let first = lines.iter().position(|&line| dialect.is_data(line));
        let (above, body) = lines.split_at(first.ok_or_else(|| invalid!("{NO_TABLE}"))?);
        let last = body.iter().rposition(|&line| !dialect.is_note(line)).unwrap_or(0);
        let mut rows = body[..=last].to_vec();
        let header = header(&dialect, above, last_remark, &mut rows);

        let has_gaps = |column: usize, row: &[Cell<'_>]| row.get(column).is_none_or(Cell::is_empty);
        let mut blank =
            Vec::from_iter((0..dialect.width()).filter(|&column| has_gaps(column, &header)));
        for &line in &rows {
            if blank.is_empty() {
                break;
            }
            let row = dialect.split(line);
            blank.retain(|&column| has_gaps(column, &row));
        }
        let mut columns = Vec::from_iter(
            (0..dialect.width()).filter(|column| blank.binary_search(column).is_err()),
        );
        // pandas writes its index under no name, and under this one once it has read it back.
        let is_nameless = |column: &usize| {
            header.get(*column).is_some_and(|cell| ["", "Unnamed: 0"].contains(&&*cell.text))
        };
        let index_column =
            columns.first().copied().filter(|first| is_nameless(first) && columns.len() > 1);
        let label_column =
            columns.iter().copied().find(|&column| dialect.is_textual[column]).or(index_column);
        columns.retain(|&column| !dialect.is_textual[column] && Some(column) != index_column);
        ensure!(!columns.is_empty() && !rows.is_empty(), "{NO_TABLE}");

        let decimal = dialect.decimal(&rows, &columns)?;
        let mut table = Self { dialect, decimal, columns, label_column, header, rows };
        if table.ends_in_totals() {
            table.rows.pop();
        }
        Ok(table)
    }

    /// Whether the last row is called a total, and is the sum of the others.
    fn ends_in_totals(&self) -> bool {
        let Some((&last, others @ [_, ..])) = self.rows.split_last() else { return false };
        let cell = |line, column: usize| {
            self.dialect.split(line).get(column).map(|cell| cell.text.to_lowercase())
        };
        let value = |line| {
            cell(line, self.columns[0])
                .and_then(|text| number(&text, self.decimal))
                .filter(|value| !value.is_nan())
        };
        let label = self.label_column.and_then(|column| cell(last, column)).unwrap_or_default();
        ["total", "totals", "grand total", "sum"].contains(&label.trim_end_matches(':'))
            && value(last).is_some_and(|total| {
                let values = others.iter().filter_map(|&line| value(line));
                let (sum, size) =
                    values.fold((0.0, 0.0), |(sum, size), value| (sum + value, size + value.abs()));
                (sum - total).abs() <= 1e-3 * size
            })
    }
}

fn is_remark((_, line): &Line<'_>) -> bool {
    let line = line.trim_start();
    line.starts_with(['#', '%']) && !CELL_ERRORS.iter().any(|error| line.starts_with(error))
        || line.starts_with("sep=")
}

/// The names of the columns, from the lines `above` the numbers or from the first of `rows`.
fn header<'a>(
    dialect: &Dialect,
    above: &[Line<'a>],
    remark: Option<Line<'a>>,
    rows: &mut Vec<Line<'a>>,
) -> Vec<Cell<'a>> {
    // Of several lines, the first of the fullest names the columns. The rest are titles or units.
    let named = above.iter().rev().take(SAMPLE).map(|&line| (line.1, dialect.split(line)));
    let filled = |row: &[Cell<'_>]| row.iter().skip(1).filter(|cell| !cell.is_empty()).count();
    let named =
        named.filter(|(_, row)| dialect.fits_as_header(row)).max_by_key(|(_, row)| filled(row));
    let others = Vec::from_iter(sample(&rows[1..]).map(|line| dialect.split(line)));
    let first = dialect.split(rows[0]);
    let could_name = !others.is_empty() && first.len() + 1 >= dialect.width();
    let mut header = match named {
        Some((text, header)) => {
            // A header comes again where pages or files were joined.
            rows.retain(|(_, line)| *line != text);
            header
        }
        None if could_name && are_names(&first, &others, dialect.is_textual[0]) => {
            rows.remove(0);
            first
        }
        // NumPy writes its header as a remark. Any remark has words, so spaces tell nothing.
        None => remark
            .map(|(number, line)| dialect.split((number, line.trim_start_matches(['#', '%', ' ']))))
            .filter(|row| row.len() == dialect.width() && dialect.separator != b' ')
            .unwrap_or_default(),
    };
    if !header.is_empty() && header.len() + 1 == dialect.width() {
        let ends_blank =
            dialect.split(rows[0]).last().is_some_and(Cell::is_empty) && !dialect.is_textual[0];
        header.insert(if ends_blank { header.len() } else { 0 }, Cell::default());
    }
    header
}

/// Whether a first row of numbers names the columns, as wavelengths or pandas' own numbers do.
fn are_names(first: &[Cell<'_>], others: &[Vec<Cell<'_>>], has_text_labels: bool) -> bool {
    let Some((corner, names)) = first.split_first() else { return false };
    let leading = Vec::from_iter(others.iter().filter_map(|row| row.first().cloned()));
    let is_quoted =
        |row: &[Cell<'_>]| row.iter().skip(1).any(|cell| cell.is_quoted && cell.is_value());
    let has_marks =
        |row: &[Cell<'_>]| row.iter().skip(1).any(|cell| cell.text.contains(['.', ',']));
    let is_whole_over_decimals = !has_marks(first) && others.iter().all(|row| has_marks(row));
    if is_quoted(first) && !others.iter().any(|row| is_quoted(row)) {
        return true;
    }
    match (has_text_labels, corner.is_empty()) {
        (true, true) => true,
        // As in `gene,0,10,20`: in order, and unlike every other row.
        (true, false) => {
            let is_only_in_order = names.len() > 5
                && !others.iter().any(|row| is_ordered(row.get(1..).unwrap_or_default()));
            names.len() > 2
                && others.len() > 1
                && is_ordered(names)
                && (is_whole_over_decimals || is_only_in_order)
        }
        (false, true) => is_ordered(names) && is_ordered(&leading),
        (false, false) if corner.is_text() => {
            is_ordered(names)
                && !corner.text.contains(char::is_numeric)
                && !corner.text.starts_with('#')
        }
        (false, false) => {
            let counts =
                first.iter().enumerate().all(|(index, cell)| cell.text == index.to_string());
            first.len() > 2 && counts && is_whole_over_decimals
        }
    }
}

/// Whether the cells are all numbers that only rise, or only fall.
fn is_ordered(cells: &[Cell<'_>]) -> bool {
    let numbers: Option<Vec<f64>> =
        cells.iter().map(|cell| cell.text.replace(',', ".").parse().ok()).collect();
    numbers.is_some_and(|all| all.is_sorted_by(|a, b| a < b) || all.is_sorted_by(|a, b| a > b))
}
