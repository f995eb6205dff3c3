//! Groups of arguments that several commands share. None has a default of its own.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tenfold::{Device, Mask, Modes, Options, Precision, Preparation, Runs, Span};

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
            ..Options::default()
        }
    }
}

/// What to do to the input first. Modes here are axes of the input.
#[derive(Args)]
#[command(next_help_heading = "Preparation, in this order")]
pub struct Preparing {
    /// A value that marks missing entries, as NaN does
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    missing: Option<f64>,
    /// A range of each leading axis to keep, such as :,100:500
    #[arg(long, value_name = "RANGES", value_delimiter = ',', allow_hyphen_values = true)]
    select: Vec<Span>,
    /// A file that marks the voxels to keep or the observed entries, or auto to drop the background
    #[arg(long, value_name = "FILE|auto")]
    pub mask: Option<PathBuf>,
    /// Remove a straight line from each fibre along this mode
    #[arg(long, value_name = "MODE")]
    detrend: Option<usize>,
    /// Detrend each run on its own: their number if they are equal, or else their lengths
    #[arg(long, value_name = "N|LENGTHS", value_delimiter = ',', requires = "detrend")]
    runs: Vec<usize>,
    /// Remove the mean across each of these modes
    #[arg(long, value_name = "MODES", value_delimiter = ',')]
    center: Vec<usize>,
    /// Give each slice of each of these modes a root mean square of 1
    #[arg(long, value_name = "MODES", value_delimiter = ',')]
    scale: Vec<usize>,
    /// Merge these neighbouring axes into one mode, such as 0,1,2
    #[arg(long, value_name = "AXES", value_delimiter = ',')]
    group: Vec<usize>,
}

impl Preparing {
    pub fn preparation(&self) -> tenfold::Result<Preparation> {
        let mask = |path: &PathBuf| match path.to_str() {
            Some("auto") => Ok(Mask::Auto),
            _ => tenfold::open(path, &Default::default()).map(Mask::Given),
        };
        Ok(Preparation {
            missing: self.missing,
            select: self.select.clone(),
            mask: self.mask.as_ref().map(mask).transpose()?,
            detrend: self.detrend,
            runs: match self.runs[..] {
                [] => None,
                [count] => Some(Runs::Count(count)),
                _ => Some(Runs::Lengths(self.runs.clone())),
            },
            center: self.center.clone(),
            scale: self.scale.clone(),
            group: self.group.clone(),
        })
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
