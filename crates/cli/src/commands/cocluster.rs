//! `cocluster` and `select-features`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;
use tenfold::{Error, Result};

use crate::fitting::FitCommand;
use crate::print::Printer;

#[derive(Subcommand)]
pub enum Command {
    /// Find the blocks of a matrix or tensor whose values follow a pattern
    Cocluster(FitCommand<Cocluster>),
    /// Keep the features that cocluster with a class
    SelectFeatures(FitCommand<SelectFeatures>),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Cocluster(command) => command.run("cocluster", None, printer),
            Self::SelectFeatures(command) => {
                let SelectFeatures { classes, keep, mode } = &command.settings;
                let settings =
                    json!({ "classes": read_classes(classes)?, "keep": keep, "mode": mode });
                let mut input = command.open()?;
                input.paths.push(classes.clone());
                command.fitting.run(&input, ("select_features", &settings, None), printer)
            }
        }
        .map(drop)
    }
}

#[derive(Args, Serialize)]
pub struct Cocluster {
    /// How blocks are proposed: by the linear grouping algorithm or the Hough transform
    #[arg(long, value_parser = ["lga", "hough"])]
    detector: Option<String>,
    /// Stop once there are this many
    #[arg(long, value_name = "N")]
    max_coclusters: Option<usize>,
}

#[derive(Args)]
pub struct SelectFeatures {
    /// A text file with each sample's class on a line of its own, or a .npy file of numbers
    #[arg(long, value_name = "FILE")]
    classes: PathBuf,
    /// The share of the features to keep, such as 0.2
    #[arg(long, value_name = "SHARE")]
    keep: Option<f64>,
    /// The axis that counts the samples
    #[arg(long, value_name = "N")]
    mode: Option<usize>,
}

fn read_classes(path: &Path) -> Result<Vec<String>> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
        let numbers = tenfold::open(path, &Default::default())?.to_array::<f64>()?;
        return Ok(numbers.iter().map(f64::to_string).collect());
    }
    let text = std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect())
}
