//! `running-pca`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use tenfold::io::{Output, in_file};
use tenfold::{AnyFitted, Fitted, Modes, Result, RunningPca, RunningPcaSettings};

use super::components::Kept;
use crate::arguments::{Running, modes};
use crate::input::Recording;
use crate::print::{Printer, tell};

#[derive(Subcommand)]
pub enum Command {
    /// Add the samples of a file to the set, which is made if it is not there
    Add(Change),
    /// Remove the samples of a file from the set
    Remove(Change),
    /// Add the samples of other sets
    Merge {
        /// The set to add to, which is made if it is not there
        #[arg(value_name = "SET.npz")]
        set: PathBuf,
        /// The other sets
        #[arg(required = true)]
        others: Vec<PathBuf>,
    },
    /// The PCA of the set as it stands
    Fit {
        /// The set
        #[arg(value_name = "SET.npz")]
        set: PathBuf,
        #[command(flatten)]
        kept: Kept,
        /// Save the model here, as an .npz file
        #[arg(short, long, value_name = "MODEL.npz")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Change {
    /// The set, which is changed in place
    #[arg(value_name = "SET.npz")]
    set: PathBuf,
    /// The axis, or axes, of the variables; by default the channels, or else the last
    #[arg(long, value_name = "N", value_parser = modes)]
    mode: Option<Modes>,
    #[command(flatten)]
    input: Recording,
    #[command(flatten)]
    running: Running,
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Add(change) => change.run(true, printer),
            Self::Remove(change) => change.run(false, printer),
            Self::Merge { set: path, others } => {
                let output = Output::create(&path, &others)?;
                let paths = Vec::from_iter(
                    Some(&path).filter(|path| path.exists()).into_iter().chain(&others),
                );
                let mut set = read_set(paths[0])?;
                for other in &paths[1..] {
                    let more = read_set(other)?;
                    let merged = set.check_eeg(&more.eeg_steps()?).and_then(|()| set.merge(&more));
                    merged.map_err(in_file(other))?;
                }
                save(&set, Some(output), printer)
            }
            Self::Fit { set, kept, output } => {
                let output = output.map(|path| Output::create(path, &[&set])).transpose()?;
                let pca = read_set(&set)?.fit(kept.components.unwrap_or_default(), kept.whiten)?;
                save(&pca, output, printer)
            }
        }
    }
}

impl Change {
    fn run(self, adds: bool, printer: Printer) -> Result<()> {
        let Self { set: path, mode, input, running } = self;
        let output = Output::create(&path, &input.paths())?;
        let about = |error| input.files.about(error);
        let set = if adds && !path.exists() {
            let first = input.open(&running)?;
            tell("note", &first.notes);
            let set = tenfold::fit(&first.tensor, &RunningPcaSettings { mode }, &running.options());
            let mut set = set.map_err(about)?;
            set.remember_eeg(&first.eeg);
            set
        } else {
            let mut set = read_set(&path)?;
            let x = input.open_for(&set, &running)?;
            let change = if adds { Fitted::add } else { Fitted::subtract };
            change(&mut set, &x, mode.as_ref(), &running.options()).map_err(about)?;
            set
        };
        save(&set, Some(output), printer)
    }
}

fn read_set(path: &Path) -> Result<Fitted<RunningPca>> {
    tenfold::load(path).and_then(AnyFitted::downcast).map_err(in_file(path))
}

fn save(
    fitted: &Fitted<impl tenfold::Model>,
    output: Option<Output>,
    printer: Printer,
) -> Result<()> {
    let record = fitted.to_record();
    output.map_or(Ok(()), |output| output.write_model(&record))?;
    printer.print_model(record, fitted)
}
