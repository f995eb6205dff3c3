//! What every command that fits a model does: read, fit, save, check and show.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::Serialize;
use tenfold::io::Output;
use tenfold::{AnyFitted, Entry, Error, Options, Result};

use crate::arguments::{Preparing, Running};
use crate::input::{Input, Recording, about};
use crate::output::beside_model;
use crate::print::{Printer, tell};
use crate::progress;

/// A command that fits a model to a file. `S` holds the method's flags, and serialises as its
/// settings.
#[derive(Args)]
// These would smear the marker over other values before it is looked for.
#[command(group = ArgGroup::new("mixing").args(["band", "reference"]).multiple(true).conflicts_with("missing"))]
pub struct FitCommand<S: Args> {
    #[command(flatten)]
    pub settings: S,
    #[command(flatten)]
    pub input: Recording,
    #[command(flatten)]
    pub fitting: Fitting,
}

impl<S: Args> FitCommand<S> {
    pub fn open(&self) -> Result<Input> {
        self.input.open(&self.fitting.running)
    }
}

impl<S: Args + Serialize> FitCommand<S> {
    pub fn run(&self, method: &str, init: Option<&Path>, printer: Printer) -> Result<AnyFitted> {
        self.fitting.run(&self.open()?, (method, &self.settings, init), printer)
    }
}

/// The flags that do not depend on the method or the input.
#[derive(Args)]
pub struct Fitting {
    /// Save the model here, as an .npz file
    #[arg(short, long, value_name = "MODEL.npz", help_heading = "Result")]
    output: Option<PathBuf>,
    /// Repeat the job on the reference backend, and print the difference
    #[arg(long, help_heading = "Result")]
    verify: bool,
    #[command(flatten)]
    preparing: Preparing,
    #[command(flatten)]
    pub running: Running,
}

impl Fitting {
    /// Checks where results other than the model will go, before the work starts.
    pub fn outputs<const N: usize>(
        &self,
        paths: [&Option<PathBuf>; N],
        input: &Input,
        init: Option<&Path>,
    ) -> Result<[Option<Output>; N]> {
        beside_model(paths, self.output.as_deref(), &self.files_read(input, init))
    }

    fn files_read<'a>(&'a self, input: &'a Input, init: Option<&'a Path>) -> Vec<&'a Path> {
        let paths = input.paths.iter().chain(&self.preparing.mask);
        paths.map(PathBuf::as_path).chain(init).collect()
    }

    /// Fits a method, given by its name, settings and `--init`.
    pub fn run(
        &self,
        input: &Input,
        (method, settings, init): (&str, &impl Serialize, Option<&Path>),
        printer: Printer,
    ) -> Result<AnyFitted> {
        let mut settings = serde_json::to_value(settings).expect("flags are plain data");
        let (init_name, init_file) = match init {
            Some(name) if name.extension().is_none() && !name.exists() => (name.to_str(), None),
            file => (None, file),
        };
        settings["init"] = init_name.into();
        let start = init_file.map(tenfold::io::read_model).transpose()?;
        let method = Entry::named(method)?.method(settings, start.as_ref())?;
        let (x, inputs) = (&input.tensor, self.files_read(input, init_file));
        let output = self.output.as_ref().map(|path| Output::create(path, &inputs)).transpose()?;

        let prepare = self.preparing.preparation()?;
        let options = || Options { prepare: prepare.clone(), ..self.running.options() };
        progress::finish_on_interrupt();
        let fitted = tenfold::fit_any(x, &*method, &options());
        let mut fitted = fitted.map_err(|error| about(&input.paths, error))?;
        fitted.remember_eeg(&input.eeg);
        fitted.report.fit.notes.extend_from_slice(&input.notes);
        let mut record = fitted.to_record();
        let mut text = fitted.to_string();
        if let Some((output, path)) = output.zip(self.output.as_ref()) {
            output.write_model(&record)?;
            text += &format!("\nsaved to {}", path.display());
        }
        if self.verify && !progress::was_interrupted() {
            let verification = tenfold::verify(x, &*method, &fitted, &options())?;
            text += &format!("\nverified: {verification}");
            record = record.with_field("verify", verification);
        }
        printer.print_model(record, text)?;

        if progress::was_interrupted() {
            return Err(Error::Invalid(
                "interrupted: the model is the best so far, and --init goes on from it".into(),
            ));
        }
        let was_to_converge = ["tol", "max_iter"].iter().all(|&name| fitted.settings[name] != 0.0);
        if was_to_converge && !fitted.report.fit.converged {
            tell("warning", ["the fit has not converged; --max-iter allows more iterations"]);
        }
        Ok(fitted)
    }
}
