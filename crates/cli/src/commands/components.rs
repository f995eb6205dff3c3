//! `pca`, `ica` and `mwca`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;
use tenfold::io::Output;
use tenfold::{Components, Ica, InputInfo, ModeMethod, Modes, Result, Tensor};

use crate::arguments::{Start, Stopping, modes};
use crate::fitting::FitCommand;
use crate::print::{Printer, table};

#[derive(Subcommand)]
pub enum Command {
    /// Principal component analysis, dense or sparse
    Pca(FitCommand<PcaFlags>),
    /// Independent component analysis
    Ica(FitCommand<IcaFlags>),
    /// Multiway component analysis: a Tucker model with its own kind of component in each mode
    Mwca(FitCommand<MwcaFlags>),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Pca(command) => pca(&command, printer),
            Self::Ica(command) => ica(&command, printer),
            Self::Mwca(mwca) => {
                mwca.run("mwca", mwca.settings.start.init.as_deref(), printer).map(drop)
            }
        }
    }
}

#[derive(Args, Serialize)]
pub struct Kept {
    /// How many to keep: a count, a share of the variance such as 0.95, all, auto or bayes
    #[arg(long, value_name = "K")]
    pub components: Option<Components>,
    /// Give the scores unit variance
    #[arg(long)]
    pub whiten: bool,
}

#[derive(Args, Serialize)]
pub struct PcaFlags {
    #[command(flatten)]
    #[serde(flatten)]
    kept: Kept,
    /// The axis, or axes, of the variables; by default the channels, or else the last
    #[arg(long, value_name = "N", value_parser = modes)]
    mode: Option<Modes>,
    /// Zero the loadings below this share of their component's largest, such as 0.3
    #[arg(long, value_name = "S")]
    sparsity: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// Write the scores here
    #[arg(long, value_name = "OUT", help_heading = "Result")]
    #[serde(skip)]
    scores: Option<PathBuf>,
}

fn pca(command: &FitCommand<PcaFlags>, printer: Printer) -> Result<()> {
    let input = command.open()?;
    let [scores] = command.fitting.outputs([&command.settings.scores], &input, None)?;
    let fitted = command.fitting.run(&input, ("pca", &command.settings, None), printer)?;
    let options = command.fitting.running.options();
    write(scores, "the scores", || fitted.transform(&input.tensor, None, &options), printer)
}

#[derive(Args, Serialize)]
pub struct IcaFlags {
    /// The most components; by default the numerical rank
    #[arg(long, value_name = "K")]
    components: Option<usize>,
    /// By default infomax
    #[arg(long, value_parser = ["infomax", "fastica"])]
    method: Option<String>,
    /// Plain Infomax, which assumes that every source is peaked
    #[arg(long = "logistic", action = clap::ArgAction::SetFalse)]
    extended: bool,
    /// What FastICA measures distance from a Gaussian by
    #[arg(long, value_parser = ["logcosh", "gaussian", "kurtosis"])]
    contrast: Option<String>,
    /// The axis, or axes, of the variables; by default the channels, or else the first
    #[arg(long, value_name = "N", value_parser = modes)]
    mode: Option<Modes>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    #[serde(skip)]
    start: Start,
    #[command(flatten)]
    #[serde(skip)]
    results: IcaResults,
}

#[derive(Args)]
pub struct IcaResults {
    /// Write the sources here
    #[arg(long, value_name = "OUT", help_heading = "Result")]
    sources: Option<PathBuf>,
    /// The components to take out of the data, counted from 0, such as 0,2
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        requires = "cleaned",
        help_heading = "Result"
    )]
    remove: Vec<usize>,
    /// Write the data without those components here, as .npy, .edf and so on
    #[arg(long, value_name = "OUT", requires = "remove", help_heading = "Result")]
    cleaned: Option<PathBuf>,
}

fn ica(command: &FitCommand<IcaFlags>, printer: Printer) -> Result<()> {
    let (input, IcaFlags { start, results, .. }) = (command.open()?, &command.settings);
    let (x, init) = (&input.tensor, start.init.as_deref());
    let [sources, cleaned] =
        command.fitting.outputs([&results.sources, &results.cleaned], &input, init)?;
    let fitted = command.fitting.run(&input, ("ica", &command.settings, init), printer)?;
    if let Some(ica) = fitted.as_model::<Ica>() {
        printer.say(&format!("\n{}", listing(ica, &fitted.input)))?;
    }
    let options = command.fitting.running.options();
    write(sources, "the sources", || fitted.transform(x, None, &options), printer)?;
    write(cleaned, "the cleaned data", || fitted.remove(x, &results.remove, &options), printer)
}

/// The leading components, with what helps to choose those to remove.
fn listing(ica: &Ica, input: &InputInfo) -> String {
    const SHOWN: usize = 12;
    let axis = match ica.folding.mode.axes() {
        &[axis] => input.metadata.as_ref().and_then(|known| known.axes.get(axis)),
        _ => None,
    };
    // After a mask or a group, the variables are no longer the indices of that axis.
    let labels = axis.map(|axis| &axis.labels).filter(|labels| labels.len() == ica.mean.len());
    let row = |(k, variable): (usize, usize)| {
        let label = labels.and_then(|labels| labels.get(variable)).cloned();
        let share = format!("{:.1}%", 100.0 * ica.explained_variance_ratio[k]);
        vec![k.to_string(), share, label.unwrap_or(variable.to_string())]
    };
    let mut rows = vec![["component", "variance", "strongest at"].map(String::from).to_vec()];
    rows.extend(ica.strongest().into_iter().enumerate().take(SHOWN).map(row));
    table(&rows)
}

#[derive(Args, Serialize)]
pub struct MwcaFlags {
    /// The number of components in each mode, such as 6,5,4
    #[arg(long, value_delimiter = ',', required = true)]
    ranks: Vec<usize>,
    /// For each mode: pca, nmf, sparse, ica, ica-fibres, or none to leave it whole
    #[arg(long, value_delimiter = ',', required = true, value_parser = mode_method)]
    methods: Vec<Option<ModeMethod>>,
    /// In nmf and sparse modes, zero the entries below this share of their component's largest
    #[arg(long, value_name = "S")]
    sparsity: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    #[serde(skip)]
    start: Start,
}

fn mode_method(text: &str) -> Result<Option<ModeMethod>> {
    if text.trim().eq_ignore_ascii_case("none") { Ok(None) } else { text.parse().map(Some) }
}

fn write<'a>(
    output: Option<Output>,
    what: &str,
    make: impl FnOnce() -> Result<Tensor<'a>>,
    printer: Printer,
) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let text = format!("wrote {what} to {}", output.path().display());
    output.write_tensor(&make()?)?;
    printer.say(&text)
}
