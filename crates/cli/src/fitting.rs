//! What every command that fits a model does: read, fit, save, check and show.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde::Serialize;
use tenfold::io::Output;
use tenfold::{AnyFitted, Entry, Error, Options, Result, Tensor};

use crate::arguments::{Preparing, Running};
use crate::commands::eeg::Recording;
use crate::print::Printer;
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

impl<S: Args + Serialize> FitCommand<S> {
    pub fn run(&self, method: &str, init: Option<&Path>, printer: Printer) -> Result<AnyFitted> {
        let (x, paths) = (self.input.open()?, self.input.paths());
        self.fitting.run(&x, paths, (method, &self.settings, init), printer)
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
    /// Where the model will be saved.
    pub fn output(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Fits a method, given by its name, settings and `--init`, to `x`, which came from `paths`.
    pub fn run(
        &self,
        x: &Tensor<'_>,
        paths: &[PathBuf],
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
        let inputs = Vec::from_iter(
            paths
                .iter()
                .map(PathBuf::as_path)
                .chain(init_file)
                .chain(self.preparing.mask.as_deref()),
        );
        let output = self.output.as_ref().map(|path| Output::create(path, &inputs)).transpose()?;

        let prepare = self.preparing.preparation()?;
        let options = || Options { prepare: prepare.clone(), ..self.running.options() };
        progress::finish_on_interrupt();
        let fitted =
            tenfold::fit_any(x, &*method, &options()).map_err(|error| about(paths, error))?;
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
        printer.print(&with_small_arrays(record)?, text)?;

        if progress::was_interrupted() {
            return Err(Error::Invalid(
                "interrupted: the model is the best so far, and --init goes on from it".into(),
            ));
        }
        if !fitted.report.fit.converged && fitted.settings["tol"] != 0.0 {
            let _ = writeln!(
                std::io::stderr(),
                "warning: the fit has not converged; --max-iter allows more iterations"
            );
        }
        Ok(fitted)
    }
}

/// An error about the data, under the name of the file that it came from.
pub fn about(paths: &[PathBuf], error: Error) -> Error {
    match (paths, error) {
        ([path], Error::Invalid(cause)) => Error::format(path, cause),
        (_, error) => error,
    }
}

/// The record's fields, with its short vectors in full and the shapes of all its arrays.
pub fn with_small_arrays(
    mut record: tenfold::Record<'_>,
) -> Result<serde_json::Map<String, serde_json::Value>> {
    const LONGEST: usize = 1000;
    let arrays = std::mem::take(&mut record.arrays);
    for (name, vector) in
        arrays.iter().filter(|(_, array)| array.ndim() == 1 && array.len() <= LONGEST)
    {
        let values = vector.to_array::<f64>()?;
        record = match vector.element().is_float() {
            true => record.with_field(name, values.as_slice()),
            false => record.with_field(name, values.mapv(|value| value as i64).as_slice()),
        };
    }
    let shapes = serde_json::Map::from_iter(
        arrays.iter().map(|(name, array)| (name.clone(), array.shape().into())),
    );
    Ok(record.with_field("arrays", shapes).meta)
}
