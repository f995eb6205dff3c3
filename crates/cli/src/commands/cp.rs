//! `cp` and `rank`.

use clap::{Args, Subcommand};
use serde::Serialize;
use tenfold::{Nonnegative, Result};

use crate::arguments::{Start, Stopping, modes};
use crate::fitting::FitCommand;
use crate::print::Printer;

#[derive(Subcommand)]
pub enum Command {
    /// CP (PARAFAC) decomposition into a sum of outer products
    Cp(FitCommand<Cp>),
    /// Compare CP models of each rank, and recommend one
    Rank(FitCommand<Rank>),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Cp(cp) => cp.run("cp", cp.settings.start.init.as_deref(), printer).map(drop),
            Self::Rank(rank) => rank.run("rank", None, printer).map(drop),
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
