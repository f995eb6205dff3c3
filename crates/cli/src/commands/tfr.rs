//! `tfr`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tenfold::{
    Baseline, Frequencies, Measure, Monitor, Options, Result, Tensor, TfrSettings, shape_text,
};

use crate::arguments::Running;
use crate::input::Recording;
use crate::output::tensor_output;
use crate::print::{Printer, tell};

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
        let (x, output) = (recording.files.open()?, tensor_output(&path, &recording.paths())?);
        let y = tenfold::tfr(&x, &settings, &running.options());
        let y = y.map_err(|error| recording.files.about(error))?;
        tell("note", &y.notes);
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
