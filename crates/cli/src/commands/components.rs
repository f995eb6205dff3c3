//! `pca`, `running-pca`, `ica` and `mwca`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde::Serialize;
use tenfold::io::{Output, TensorFormat};
use tenfold::{
    AnyFitted, Components, Error, Fitted, Ica, ModeMethod, Modes, Result, RunningPca, Tensor,
};

use crate::arguments::{Running, Start, Stopping, modes};
use crate::commands::eeg::Recording;
use crate::fitting::{FitCommand, about, with_small_arrays};
use crate::print::{Printer, table};

#[derive(Subcommand)]
pub enum Command {
    /// Principal component analysis, dense or sparse
    Pca(FitCommand<PcaFlags>),
    /// PCA of a set of samples that grows and shrinks, kept in a file
    #[command(subcommand)]
    RunningPca(RunningCommand),
    /// Independent component analysis
    Ica(FitCommand<IcaFlags>),
    /// Multiway component analysis: a Tucker model with its own kind of component in each mode
    Mwca(FitCommand<MwcaFlags>),
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Pca(command) => pca(&command, printer),
            Self::RunningPca(command) => command.run(printer),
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
    components: Option<Components>,
    /// Give the scores unit variance
    #[arg(long)]
    whiten: bool,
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
    let (x, paths) = (command.input.open()?, command.input.paths());
    let [scores] = outputs([&command.settings.scores], command.fitting.output(), paths)?;
    let fitted = command.fitting.run(&x, paths, ("pca", &command.settings, None), printer)?;
    let options = command.fitting.running.options();
    write(scores, "the scores", || fitted.transform(&x, None, &options), printer)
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
    let (x, paths) = (command.input.open()?, command.input.paths());
    let IcaFlags { start, results, .. } = &command.settings;
    let inputs = Vec::from_iter(paths.iter().chain(&start.init).cloned());
    let [sources, cleaned] =
        outputs([&results.sources, &results.cleaned], command.fitting.output(), &inputs)?;
    let job = ("ica", &command.settings, start.init.as_deref());
    let fitted = command.fitting.run(&x, paths, job, printer)?;
    if let Some(ica) = fitted.as_model::<Ica>() {
        say(printer, &format!("\n{}", listing(ica, &x)))?;
    }
    let options = command.fitting.running.options();
    write(sources, "the sources", || fitted.transform(&x, None, &options), printer)?;
    write(cleaned, "the cleaned data", || fitted.remove(&x, &results.remove, &options), printer)
}

/// The leading components, with what helps to choose those to remove.
fn listing(ica: &Ica, x: &Tensor<'_>) -> String {
    const SHOWN: usize = 12;
    let labels = match ica.folding.mode.axes() {
        &[axis] => x.metadata().and_then(|known| known.axes.get(axis)).map(|axis| &axis.labels),
        _ => None,
    };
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

/// Checks where results will go, beside the `model`, before the work starts.
fn outputs<const N: usize>(
    paths: [&Option<PathBuf>; N],
    model: Option<&Path>,
    inputs: &[PathBuf],
) -> Result<[Option<Output>; N]> {
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.canonicalize()
            .ok()
            .or(Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    let (mut outputs, mut taken) = ([const { None }; N], vec![model.and_then(place)]);
    for (output, path) in outputs.iter_mut().zip(paths) {
        let Some(path) = path else { continue };
        TensorFormat::of(path)?;
        *output = Some(Output::create(path, inputs)?);
        if taken.contains(&place(path)) {
            return Err(Error::format(path, "two results cannot share one file"));
        }
        taken.push(place(path));
    }
    Ok(outputs)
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
    say(printer, &text)
}

/// Adds to the text for people. The one JSON object has been printed already.
pub fn say(printer: Printer, text: &str) -> Result<()> {
    if printer.json { Ok(()) } else { printer.print(&(), text) }
}

#[derive(Subcommand)]
pub enum RunningCommand {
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

impl RunningCommand {
    fn run(self, printer: Printer) -> Result<()> {
        let adds = matches!(self, Self::Add(_));
        match self {
            Self::Add(change) | Self::Remove(change) => {
                let (x, paths) = (change.input.open()?, change.input.paths());
                let output = Output::create(&change.set, paths)?;
                let (mode, options) = (change.mode, change.running.options());
                let changed = if adds && !change.set.exists() {
                    tenfold::fit(&x, &tenfold::RunningPcaSettings { mode }, &options)
                } else {
                    let mut set = read_set(&change.set)?;
                    let apply = if adds { Fitted::add } else { Fitted::subtract };
                    apply(&mut set, &x, mode.as_ref(), &options).map(|()| set)
                };
                save(&changed.map_err(|error| about(paths, error))?, Some(output), printer)
            }
            Self::Merge { set: path, others } => {
                let output = Output::create(&path, &others)?;
                let paths = Vec::from_iter(
                    Some(&path).filter(|path| path.exists()).into_iter().chain(&others),
                );
                let mut set = read_set(paths[0])?;
                for other in &paths[1..] {
                    set.merge(&read_set(other)?.model)?;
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

fn read_set(path: &Path) -> Result<Fitted<RunningPca>> {
    let set = tenfold::load(path).and_then(AnyFitted::downcast);
    set.map_err(|error| about(&[path.into()], error))
}

fn save(
    fitted: &Fitted<impl tenfold::Model>,
    output: Option<Output>,
    printer: Printer,
) -> Result<()> {
    let record = fitted.to_record();
    output.map_or(Ok(()), |output| output.write_model(&record))?;
    printer.print(&with_small_arrays(record)?, fitted)
}
