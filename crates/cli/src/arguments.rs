//! Groups of arguments that several commands share. None has a default of its own.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tenfold::{Device, Modes, Options, Precision};

use crate::progress;

/// Where and how a job runs.
#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// auto, gpu, gpu:N, cpu or reference
    #[arg(long)]
    device: Option<Device>,
    /// The working memory that the device may use, such as 512MiB
    #[arg(long, value_name = "SIZE", value_parser = tenfold::parse_memory_limit)]
    memory_limit: Option<usize>,
    /// auto, f32 or f64
    #[arg(long)]
    precision: Option<Precision>,
    /// The same seed on the same device gives the same bits
    #[arg(long)]
    seed: Option<u64>,
}

impl Running {
    /// The options for one job, with a progress bar that lasts as long as they do.
    pub fn options(&self) -> Options {
        Options {
            device: self.device.clone().unwrap_or_default(),
            memory_limit: self.memory_limit,
            precision: self.precision.unwrap_or_default(),
            seed: self.seed.unwrap_or_default(),
            progress: Some(progress::bar()),
        }
    }
}

/// When an iterative method stops. These serialise as its settings.
#[derive(Args, Serialize)]
pub struct Stopping {
    /// The most iterations
    #[arg(long, value_name = "N")]
    max_iter: Option<usize>,
    /// Stop when progress falls below this; 0 takes exactly --max-iter iterations
    #[arg(long)]
    tol: Option<f64>,
}

/// Where an iterative method starts.
#[derive(Args)]
pub struct Start {
    /// A model file to go on from, or the name of a way to start
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
}

/// An axis such as `2`, or a group of them such as `0,1,2`.
pub fn modes(text: &str) -> Result<Modes, String> {
    let axes: Result<Vec<usize>, _> = text.split(',').map(|axis| axis.trim().parse()).collect();
    match axes.map_err(|_| "give an axis, counted from 0, or a list such as 0,1,2")?[..] {
        [axis] => Ok(Modes::One(axis)),
        ref axes => Ok(Modes::Group(axes.to_vec())),
    }
}
