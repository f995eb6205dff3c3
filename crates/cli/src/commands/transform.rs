//! `transform`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tenfold::{Result, shape_text};

use crate::arguments::Running;
use crate::input::Recording;
use crate::output::tensor_output;
use crate::print::Printer;

#[derive(Args)]
pub struct Transform {
    /// A model file
    model: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
    /// The axis that counts the new samples, if not the one whose length differs from the model's
    #[arg(long, value_name = "N")]
    mode: Option<usize>,
    #[command(flatten)]
    input: Recording,
    #[command(flatten)]
    running: Running,
}

impl Transform {
    pub fn run(self, printer: Printer) -> Result<()> {
        let model = tenfold::load(&self.model)?;
        let output = tensor_output(&self.output, &[self.input.paths(), vec![self.model]].concat())?;
        let x = self.input.open_for(&model, &self.running)?;
        let features = model.transform(&x, self.mode, &self.running.options());
        let features = features.map_err(|error| self.input.files.about(error))?;
        output.write_tensor(&features)?;
        let text =
            format!("wrote {} features to {}", shape_text(features.shape()), self.output.display());
        printer.print(&json!({ "shape": features.shape(), "dtype": features.element() }), text)
    }
}
