//! `report`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tenfold::Result;
use tenfold::io::Output;

use crate::input::about;
use crate::print::Printer;

#[derive(Args)]
pub struct Report {
    /// A model file
    model: PathBuf,
    /// The page to write; by default the model's name with .html
    #[arg(short, long, value_name = "REPORT.html")]
    output: Option<PathBuf>,
}

impl Report {
    pub fn run(self, printer: Printer) -> Result<()> {
        let (model, inputs) = (tenfold::load(&self.model)?, std::slice::from_ref(&self.model));
        let path = self.output.unwrap_or_else(|| self.model.with_extension("html"));
        let output = Output::create(&path, inputs)?;
        let page = model.html().map_err(|error| about(inputs, error))?;
        output.write_with(|out| out.write_all(page.as_bytes()))?;
        let object = json!({ "output": path.to_string_lossy(), "bytes": page.len() });
        printer.print(&object, format!("wrote the report to {}", path.display()))
    }
}
