//! `cp`, `rank` and `transform`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;
use tenfold::io::Output;
use tenfold::{Nonnegative, Result, shape_text};

use super::eeg::Recording;
use crate::arguments::{Running, Start, Stopping, modes};
use crate::fitting::{FitCommand, about};
use crate::print::Printer;

#[derive(Subcommand)]
pub enum Command {
    /// CP (PARAFAC) decomposition into a sum of outer products
    Cp(FitCommand<Cp>),
    /// Compare CP models of each rank, and recommend one
    Rank(FitCommand<Rank>),
    /// Write the features of new data under a fitted model
    Transform(Transform),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Cp(cp) => cp.run("cp", cp.settings.start.init.as_deref(), printer).map(drop),
            Self::Rank(rank) => rank.run("rank", None, printer).map(drop),
            Self::Transform(transform) => transform.run(printer),
        }
    }
}

#[derive(Args, Serialize)]
pub struct Constraint {
    /// Keep all factors nonnegative, or only those of some modes, as in --nonnegative=0,2
    #[arg(long, value_name = "MODES", value_parser = nonnegative)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    nonnegative: Option<Nonnegative>,
}

fn nonnegative(text: &str) -> Result<Nonnegative, String> {
    match text {
        "all" => Ok(true.into()),
        list => Ok(Nonnegative::Modes(modes(list)?.axes().to_vec())),
    }
}

#[derive(Args, Serialize)]
struct Search {
    #[command(flatten)]
    #[serde(flatten)]
    constraint: Constraint,
    /// How many starts to try
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
}

#[derive(Args, Serialize)]
pub struct Cp {
    /// The number of components
    #[arg(long, value_name = "R")]
    rank: usize,
    #[command(flatten)]
    #[serde(flatten)]
    search: Search,
    #[command(flatten)]
    #[serde(skip)]
    start: Start,
}

#[derive(Args, Serialize)]
pub struct Rank {
    /// The greatest rank to try
    #[arg(long, value_name = "R")]
    up_to: usize,
    #[command(flatten)]
    #[serde(flatten)]
    search: Search,
}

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
    fn run(self, printer: Printer) -> Result<()> {
        let (model, x, paths) =
            (tenfold::load(&self.model)?, self.input.open()?, self.input.paths());
        let inputs = Vec::from_iter(paths.iter().chain([&self.model]));
        let output = Output::create(&self.output, &inputs)?;
        let features = model.transform(&x, self.mode, &self.running.options());
        let features = features.map_err(|error| about(paths, error))?;
        output.write_tensor(&features)?;
        let text =
            format!("wrote {} features to {}", shape_text(features.shape()), self.output.display());
        printer.print(&json!({ "shape": features.shape(), "dtype": features.element() }), text)
    }
}
