//! The EEG flags of every command that fits a model, and `tfr`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::Args;
use serde_json::json;
use tenfold::io::{Output, TensorFormat};
use tenfold::{
    Amplitude, Baseline, Channels, EegSteps, Frequencies, Interval, Measure, Monitor, Montage,
    Options, Prepared, Reference, Result, Tensor, TfrSettings, shape_text,
};

use crate::arguments::Running;
use crate::commands::files::Input;
use crate::fitting::about;
use crate::print::{Printer, one_line};
use crate::progress;

/// The input of a command, and what to do to it first if it is a recording.
#[derive(Args)]
pub struct Recording {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    flags: EegFlags,
    #[arg(skip)]
    paths: OnceLock<Vec<PathBuf>>,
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
    pub fn open(&self) -> Result<Tensor<'static>> {
        let x = self.input.open()?;
        if self.flags == EegFlags::default() && !tenfold::is_recording(&x) {
            return Ok(x);
        }
        let options = Options { progress: Some(progress::bar()), ..Options::default() };
        let prepared = tenfold::prepare_eeg(&x, &self.steps(), &options);
        drop(options);
        self.with_notes_told(prepared)
    }

    /// The files that are read, none of which an output may replace.
    pub fn paths(&self) -> &[PathBuf] {
        let montage = self.flags.montage.iter().filter(|path| path.is_file());
        self.paths.get_or_init(|| self.input.paths().iter().chain(montage).cloned().collect())
    }

    fn steps(&self) -> EegSteps {
        let EegFlags { rate, montage, reference, band, epochs, window, reject } = &self.flags;
        EegSteps {
            rate: *rate,
            montage: montage.clone().map(Montage::from),
            channels: if self.input.picks_channels() { Channels::All } else { Channels::Brain },
            reference: reference.clone(),
            band: *band,
            epochs: epochs.clone(),
            window: *window,
            reject: *reject,
        }
    }

    fn with_notes_told(&self, prepared: Result<Prepared<'static>>) -> Result<Tensor<'static>> {
        let Prepared { tensor, notes } =
            prepared.map_err(|error| about(self.input.paths(), error))?;
        for note in notes {
            let _ = writeln!(std::io::stderr(), "note: {}", one_line(&note));
        }
        Ok(tensor)
    }
}

#[derive(Args)]
pub struct Tfr {
    /// In Hz: 2:40:20 for 20 from 2 to 40, 2:40:20:log for even ratios, or a list such as 6,10,20
    #[arg(long, value_name = "FROM:TO:COUNT")]
    freqs: Frequencies,
    /// The file to write: an .npz keeps the channels' names, Hz, seconds and conditions
    #[arg(short, long, value_name = "OUT.npz")]
    output: PathBuf,
    /// The cycles of all wavelets, or of each; by default 2 and a third of the frequency
    #[arg(long, value_name = "N", value_delimiter = ',')]
    cycles: Vec<f64>,
    /// The time to drop at each end; by default what the longest wavelet blurs
    #[arg(long, value_name = "SECONDS")]
    crop: Option<f64>,
    /// Keep one sample in N; by default as few as the shortest wavelet allows
    #[arg(long, value_name = "N")]
    decimate: Option<usize>,
    /// The seconds that values are relative to; by default those up to zero, or else all
    #[arg(long, value_name = "FROM:TO|none", allow_hyphen_values = true)]
    baseline: Option<Baseline>,
    /// By default amplitude
    #[arg(long, value_name = "amplitude|power|db")]
    measure: Option<Measure>,
    /// Give the mean over trials
    #[arg(long)]
    average: bool,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    running: Running,
}

impl Tfr {
    pub fn run(self, printer: Printer) -> Result<()> {
        let Self {
            freqs,
            output: path,
            cycles,
            crop,
            decimate,
            baseline,
            measure,
            average,
            recording,
            running,
        } = self;
        let (baseline, measure) = (baseline.unwrap_or_default(), measure.unwrap_or_default());
        let settings = TfrSettings {
            freqs,
            cycles,
            crop,
            decimate,
            baseline,
            measure,
            average,
            steps: recording.steps(),
        };
        let x = recording.input.open()?;
        TensorFormat::of(&path)?;
        let output = Output::create(&path, recording.paths())?;
        let prepared = tenfold::tfr(&x, &settings, &running.options());
        let y = recording.with_notes_told(prepared)?;
        output.write_tensor(&watched(&y, running.options()))?;

        let axes = Vec::from_iter(
            y.metadata().iter().flat_map(|known| &known.axes).map(|axis| axis.name.as_str()),
        );
        let text =
            format!("wrote {} ({}) to {}", shape_text(y.shape()), axes.join(" x "), path.display());
        printer.print(&json!({ "shape": y.shape(), "dtype": y.element(), "axes": axes }), text)
    }
}

/// `x`, which moves the progress bar as it is read.
fn watched(x: &Tensor<'static>, options: Options) -> Tensor<'static> {
    let (inner, monitor) = (x.clone(), Monitor::new(options.progress));
    monitor.begin_pass(x.len());
    let read = move |start, out: &mut [f32]| {
        inner.read(start, out).and_then(|()| monitor.advance(out.len()))
    };
    Tensor::computed(x.layout().clone(), x.source().access(), read)
        .with_metadata(x.metadata().cloned())
}
