//! Standard output, for people or for programs.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use serde::Serialize;
use tenfold::{Error, Result};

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
}

/// `text` with its control characters spelled out, so that names from files cannot steer a terminal.
pub fn one_line(text: &str) -> String {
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
