//! What a command reads: its files, and the EEG steps that a recording goes through first.

use std::path::PathBuf;

use clap::Args;
use tenfold::io::in_file;
use tenfold::{
    Amplitude, Channels, EegSteps, Error, Fitted, Interval, Montage, Prepared, Reference, Result,
    Selection, Tensor,
};

use crate::arguments::Running;
use crate::print::tell;

/// The files that a command reads.
#[derive(Args)]
pub struct Files {
    /// A recording, scan, stack, array, table or folder of images. Several of one shape stack
    /// along a new first axis
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
    /// The array to read, in a file that holds several
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub variable: Option<String>,
    /// The channels to read: names such as Fz,Cz, a type such as eeg, a rate such as 256Hz, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Reading")]
    channels: Option<Vec<String>>,
}

impl Files {
    pub fn open(&self) -> Result<Tensor<'static>> {
        let selection =
            Selection { variable: self.variable.clone(), channels: self.channels.clone() };
        tenfold::io::open_all(&self.paths, &selection)
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// An error about the data, under the name of its file.
    pub fn about(&self, error: Error) -> Error {
        about(&self.paths, error)
    }
}

/// An error about the data, under the name of the file that it came from.
pub fn about(paths: &[PathBuf], error: Error) -> Error {
    match paths {
        [path] => in_file(path)(error),
        _ => error,
    }
}

/// A tensor to fit a model to, and how it came to be.
pub struct Input {
    pub tensor: Tensor<'static>,
    /// The files that were read, none of which an output may replace.
    pub paths: Vec<PathBuf>,
    /// The EEG steps that it went through, if it is a recording.
    pub eeg: Vec<EegSteps>,
    /// What they left out.
    pub notes: Vec<String>,
}

impl From<Tensor<'static>> for Input {
    fn from(tensor: Tensor<'static>) -> Self {
        Self { tensor, paths: Vec::new(), eeg: Vec::new(), notes: Vec::new() }
    }
}

/// The input of a command, and what to do to it first if it is a recording.
#[derive(Args)]
pub struct Recording {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    flags: EegFlags,
}

#[derive(Args, Default, PartialEq)]
#[command(
    next_help_heading = "EEG, in this order (EOG and the like are left out unless --channels is given)"
)]
struct EegFlags {
    /// The sampling rate of a plain array, which is channel x time (x trial)
    #[arg(long, value_name = "HZ")]
    rate: Option<f64>,
    /// Where the electrodes are: 10-05, or a .locs, .sfp, .tsv or .csv file
    #[arg(long, value_name = "NAME|FILE")]
    montage: Option<PathBuf>,
    /// Subtract the mean of all EEG channels, or of some such as M1,M2
    #[arg(long, value_name = "average|NAMES")]
    reference: Option<Reference>,
    /// Pass these frequencies, such as 1:40, 0.5: or :30
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Interval>,
    /// Cut a trial around each event with one of these labels
    #[arg(long, value_name = "EVENTS", value_delimiter = ',')]
    epochs: Vec<String>,
    /// The seconds to keep; around events, by default -1:2
    #[arg(long, value_name = "FROM:TO", allow_hyphen_values = true)]
    window: Option<Interval>,
    /// Drop the trials that swing by more than this, such as 150uV
    #[arg(long, value_name = "AMPLITUDE")]
    reject: Option<Amplitude>,
}

impl Recording {
    /// The input after the EEG steps.
    pub fn open(&self, running: &Running) -> Result<Input> {
        let mut input = Input { paths: self.paths(), ..self.files.open()?.into() };
        if self.has_steps() || tenfold::is_recording(&input.tensor) {
            let prepared = tenfold::prepare_eeg(&input.tensor, &self.steps(), &running.options());
            let Prepared { tensor, notes, steps } =
                prepared.map_err(|error| self.files.about(error))?;
            input = Input { tensor, notes, eeg: vec![steps], ..input };
        }
        Ok(input)
    }

    /// New data for `model`: after the model's own EEG steps, unless the flags give some.
    pub fn open_for<M: ?Sized>(
        &self,
        model: &Fitted<M>,
        running: &Running,
    ) -> Result<Tensor<'static>> {
        let (tensor, notes) = if self.has_steps() || model.eeg_steps()?.is_empty() {
            let Input { tensor, eeg, notes, .. } = self.open(running)?;
            if !eeg.is_empty() {
                model.check_eeg(&eeg).map_err(|error| self.files.about(error))?;
            }
            (tensor, notes)
        } else {
            let prepared = model.repeat_eeg(self.files.open()?, &running.options());
            let Prepared { tensor, notes, .. } =
                prepared.map_err(|error| self.files.about(error))?;
            (tensor, notes)
        };
        tell("note", &notes);
        Ok(tensor)
    }

    /// The files that are read, none of which an output may replace.
    pub fn paths(&self) -> Vec<PathBuf> {
        let montage = self.flags.montage.iter().filter(|path| path.is_file());
        self.files.paths.iter().chain(montage).cloned().collect()
    }

    pub fn steps(&self) -> EegSteps {
        let EegFlags { rate, montage, reference, band, epochs, window, reject } = &self.flags;
        EegSteps {
            rate: *rate,
            montage: montage.clone().map(Montage::from),
            channels: if self.files.channels.is_some() { Channels::All } else { Channels::Brain },
            reference: reference.clone(),
            band: *band,
            epochs: epochs.clone(),
            window: *window,
            reject: *reject,
        }
    }

    fn has_steps(&self) -> bool {
        self.flags != EegFlags::default()
    }
}
