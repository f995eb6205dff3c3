//! `reconstruct`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tenfold::{Result, shape_text};

use crate::arguments::Running;
use crate::input::about;
use crate::output::tensor_output;
use crate::print::Printer;

#[derive(Args)]
pub struct Reconstruct {
    /// A model file
    model: PathBuf,
    /// The file to write: .npy, or any other format that `convert` writes
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
    #[command(flatten)]
    running: Running,
}

impl Reconstruct {
    pub fn run(self, printer: Printer) -> Result<()> {
        let (model, inputs) = (tenfold::load(&self.model)?, std::slice::from_ref(&self.model));
        let output = tensor_output(&self.output, inputs)?;
        let options = self.running.options();
        let x = model.reconstruct_lazily(&options).map_err(|error| about(inputs, error))?;
        output.write_tensor(&x)?;
        let text = format!(
            "wrote a {} tensor of {} to {}",
            shape_text(x.shape()),
            x.element(),
            self.output.display()
        );
        printer.print(&json!({ "shape": x.shape(), "dtype": x.element() }), text)
    }
}
