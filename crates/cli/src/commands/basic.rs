//! `svd`, `tucker` and `nmf`.

use clap::{ArgGroup, Args, Subcommand};
use serde::Serialize;
use tenfold::{Modes, Result};

use super::cp::Constraint;
use crate::arguments::{Start, Stopping, modes};
use crate::fitting::FitCommand;
use crate::print::Printer;

#[derive(Subcommand)]
pub enum Command {
    /// Truncated singular value decomposition of an unfolding
    Svd(FitCommand<Unfolded>),
    /// Tucker decomposition, at given ranks or to a guaranteed error
    Tucker(FitCommand<Tucker>),
    /// Nonnegative matrix factorisation of an unfolding
    Nmf(FitCommand<Nmf>),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Svd(svd) => svd.run("svd", svd.settings.start.init.as_deref(), printer),
            Self::Tucker(tucker) => {
                tucker.run("tucker", tucker.settings.start.init.as_deref(), printer)
            }
            Self::Nmf(nmf) => nmf.run("nmf", nmf.settings.unfolded.start.init.as_deref(), printer),
        }
        .map(drop)
    }
}

#[derive(Args, Serialize)]
pub struct Unfolded {
    /// The number of components
    #[arg(long, value_name = "K")]
    rank: usize,
    /// The axis, or axes, that number the rows of the unfolding
    #[arg(long, value_name = "N", value_parser = modes)]
    mode: Option<Modes>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    #[serde(skip)]
    start: Start,
}

#[derive(Args, Serialize)]
#[command(group = ArgGroup::new("size").required(true))]
pub struct Tucker {
    /// The length of the core along each mode, such as 30,30,10
    #[arg(long, value_delimiter = ',', group = "size")]
    ranks: Option<Vec<usize>>,
    /// The relative error not to exceed, such as 0.03
    #[arg(long, group = "size")]
    error: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    constraint: Constraint,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    #[serde(skip)]
    start: Start,
}

#[derive(Args, Serialize)]
pub struct Nmf {
    #[command(flatten)]
    #[serde(flatten)]
    unfolded: Unfolded,
    /// The divergence to minimise
    #[arg(long, value_parser = ["frobenius", "kl", "is"])]
    loss: Option<String>,
    /// hals serves the frobenius loss, and mu any
    #[arg(long, value_parser = ["hals", "mu"])]
    solver: Option<String>,
    /// An L1 penalty that makes W sparse, relative to the size of the data
    #[arg(long, value_name = "P")]
    l1_w: Option<f64>,
    /// An L1 penalty that makes H sparse
    #[arg(long, value_name = "P")]
    l1_h: Option<f64>,
    /// An L2 penalty on each component
    #[arg(long, value_name = "P")]
    l2: Option<f64>,
}
