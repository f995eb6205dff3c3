//! The input of every command, and `info`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tenfold::{Result, Selection, Tensor, shape_text};

use crate::print::{Printer, table};

/// The file that a command reads.
#[derive(Args)]
pub struct Input {
    /// A .npy file
    #[arg(value_name = "INPUT")]
    path: PathBuf,
}

impl Input {
    pub fn open(&self) -> Result<Tensor<'static>> {
        tenfold::open(&self.path, &Selection::default())
    }

    pub fn paths(&self) -> &[PathBuf] {
        std::slice::from_ref(&self.path)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Describe a tensor file or a model
    Info(Input),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        let Self::Info(input) = self;
        if tenfold::io::is_model(&input.path) {
            let model = tenfold::load(&input.path)?;
            return printer.print(&model.to_record().meta, &model);
        }
        let x = input.open()?;
        let bytes = x.len() * x.element().size();
        let rows = [
            ("shape", shape_text(x.shape())),
            ("type", x.element().to_string()),
            ("size", indicatif::HumanBytes(bytes as u64).to_string()),
        ];
        let text = table(&rows.map(|(title, text)| vec![title.into(), text]));
        printer.print(&json!({ "shape": x.shape(), "dtype": x.element(), "bytes": bytes }), text)
    }
}
