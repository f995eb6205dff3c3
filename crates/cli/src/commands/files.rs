//! `info`, `convert` and `export`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;
use tenfold::{Axis, Metadata, Result, shape_text};

use crate::input::{Files, about};
use crate::output::tensor_output;
use crate::print::{Printer, table};

/// The labels that `info` shows of a list.
const SHOWN: usize = 8;

#[derive(Subcommand)]
pub enum Command {
    /// Describe a tensor file or a model
    Info(Files),
    /// Write a tensor in another format
    Convert {
        #[command(flatten)]
        input: Files,
        /// The file to write: .npy, .npz, .edf, .bdf, .nii, .nii.gz, .csv or .tsv
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },
    /// Write a model's factors as tables with their labels, or its spatial maps as NIfTI
    Export {
        /// A model file
        model: PathBuf,
        /// Such as factors.csv, which gives factors_0.csv and so on, or maps.nii.gz
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
        /// Write only this factor, under the very name of -o
        #[arg(long, value_name = "NAME")]
        factor: Option<String>,
    },
}

impl Command {
    pub fn run(self, printer: Printer) -> Result<()> {
        match self {
            Self::Info(input) => info(&input, printer),
            Self::Convert { input, output: path } => {
                let (output, x) = (tensor_output(&path, input.paths())?, input.open()?);
                output.write_tensor(&x)?;
                let text =
                    format!("wrote a {} tensor to {}", shape_text(x.shape()), path.display());
                printer.print(&json!({ "shape": x.shape() }), text)
            }
            Self::Export { model, output, factor } => {
                let (fitted, inputs) = (tenfold::load(&model)?, [model]);
                let written = fitted.export(output, factor.as_deref(), &inputs);
                let written = written.map_err(|error| about(&inputs, error))?;
                let lines =
                    Vec::from_iter(written.iter().map(|path| format!("wrote {}", path.display())));
                let files = Vec::from_iter(written.iter().map(|path| path.to_string_lossy()));
                printer.print(&json!({ "files": files }), lines.join("\n"))
            }
        }
    }
}

fn info(input: &Files, printer: Printer) -> Result<()> {
    if let ([path], None) = (input.paths(), &input.variable)
        && tenfold::io::is_model(path)
    {
        let model = tenfold::load(path)?;
        return printer.print(&model.to_record().meta, &model);
    }
    let x = input.open()?;
    let bytes = x.len() * x.element().size();
    let mut rows = vec![
        ("shape".to_owned(), shape_text(x.shape())),
        ("type".into(), x.element().to_string()),
        ("size".into(), indicatif::HumanBytes(bytes as u64).to_string()),
    ];
    let mut object = json!({ "shape": x.shape(), "dtype": x.element(), "bytes": bytes });
    if let Some(metadata) = x.metadata() {
        rows.extend(describe(metadata, x.shape()));
        object["sample_rate"] = json!(metadata.sample_rate());
        for (name, value) in json!(metadata).as_object().into_iter().flatten() {
            object[name] = value.clone();
        }
    }
    printer.print(
        &object,
        table(&Vec::from_iter(rows.into_iter().map(|(title, text)| vec![title, text]))),
    )
}

fn describe(metadata: &Metadata, shape: &[usize]) -> Vec<(String, String)> {
    let mut rows = Vec::from_iter(metadata.unit.clone().map(|unit| ("unit".to_owned(), unit)));
    rows.extend(metadata.sample_rate().map(|rate| ("rate".into(), format!("{} Hz", rate as f32))));
    for (mode, (axis, &len)) in metadata.axes.iter().zip(shape).enumerate() {
        let mut facts = describe_axis(axis, len).into_iter();
        let name = if axis.name.is_empty() { "unnamed" } else { &axis.name };
        let first = facts.next().map(|fact| format!(": {fact}")).unwrap_or_default();
        rows.push((format!("mode {mode}"), format!("{name} ({len}){first}")));
        rows.extend(facts.map(|fact| (String::new(), fact)));
    }
    if !metadata.events.is_empty() {
        rows.push((
            "events".into(),
            tally(metadata.events.iter().map(|event| event.label.clone())),
        ));
    }
    rows.extend(metadata.recorded.clone().map(|time| ("recorded".into(), time.replace('T', " "))));
    rows.extend(metadata.world.clone().map(|world| ("space".into(), world)));
    rows
}

fn describe_axis(axis: &Axis, len: usize) -> Vec<String> {
    let mut facts = Vec::new();
    if !axis.labels.is_empty() {
        let repeats = axis.labels.iter().filter(|label| **label == axis.labels[0]).count() > 1;
        facts.push(if repeats {
            tally(axis.labels.iter().cloned())
        } else {
            abridged(&axis.labels)
        });
    }
    if let Some((first, last)) = axis.coordinate(0).zip(axis.coordinate(len.saturating_sub(1))) {
        let unit = axis.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
        facts.push(format!("{} to {}{unit}", first as f32, last as f32));
    }
    if !axis.types.is_empty() {
        facts.push(format!("types: {}", tally(axis.types.iter().map(|kind| kind.name()))));
    }
    if !axis.value_units.is_empty() {
        facts.push(format!("units: {}", tally(axis.value_units.iter().cloned())));
    }
    if !axis.positions.is_empty() {
        facts.push(format!("positions: {} of {len}", axis.positions.iter().flatten().count()));
    }
    facts
}

/// Each different word with its count, the commonest first.
fn tally(words: impl Iterator<Item = String>) -> String {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0usize) += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    abridged(&Vec::from_iter(counts.iter().map(|(word, count)| format!("{word:?} x {count}"))))
}

fn abridged(items: &[String]) -> String {
    match items.len().saturating_sub(SHOWN) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..SHOWN].join(", ")),
    }
}
