//! What is printed, for people or for programs.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use serde::Serialize;
use serde_json::{Map, Value};
use tenfold::{Error, Record, Result};

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// Prints a command's result, as JSON or as text.
    pub fn print(self, object: &impl Serialize, text: impl Display) -> Result<()> {
        let text = match self.json {
            true => serde_json::to_string(object).expect("results are plain data"),
            false => text.to_string().lines().map(one_line).collect::<Vec<_>>().join("\n"),
        };
        match writeln!(std::io::stdout(), "{text}") {
            // A reader that has gone away, as `head` does, has all that it wanted.
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::io("standard output", cause))
            }
            _ => Ok(()),
        }
    }

    /// Prints a model: as text, or as its fields, its short vectors and the shapes of its arrays.
    pub fn print_model(self, mut record: Record<'_>, text: impl Display) -> Result<()> {
        const LONGEST: usize = 1000;
        let arrays = std::mem::take(&mut record.arrays);
        for (name, vector) in
            arrays.iter().filter(|(_, array)| array.ndim() == 1 && array.len() <= LONGEST)
        {
            let values = vector.to_array::<f64>()?;
            record = match vector.element().is_float() {
                true => record.with_field(name, values.as_slice()),
                false => record.with_field(name, values.mapv(|value| value as i64).as_slice()),
            };
        }
        let shapes = arrays.iter().map(|(name, array)| (name.clone(), Value::from(array.shape())));
        self.print(&record.with_field("arrays", Map::from_iter(shapes)).meta, text)
    }

    /// Adds to the text for people, and not to the one JSON object.
    pub fn say(self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { self.print(&(), text) }
    }
}

/// Writes each line to standard error, after `title`. If that is closed, there is nobody to tell.
pub fn tell(title: &str, lines: impl IntoIterator<Item: Display>) {
    for line in lines {
        let _ = writeln!(std::io::stderr(), "{title}: {}", one_line(&line.to_string()));
    }
}

/// `text` with its control characters spelled out, so that names from files cannot steer a terminal.
fn one_line(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Rows of cells as left-aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{:1$}", one_line(cell), width(column).unwrap_or(0)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
