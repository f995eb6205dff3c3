//! A model with the account of its fit, and its file.

use std::any::Any;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenfold_core::{
    ElementType, Layout, Metadata, Record, Result, Tensor, ensure, invalid, shape_text,
};
use tenfold_decompose::{Entry, Factor, Model, Steps};
use tenfold_io::{Output, in_file, read_model};

use crate::Report;

/// A model, which this dereferences to, and how it was fitted.
#[derive(Clone, Debug)]
pub struct Fitted<M: ?Sized> {
    /// The model.
    pub model: Box<M>,
    /// How the fit went.
    pub report: Report,
    /// The method's name.
    pub method: String,
    /// The method's settings, the seed and any [EEG steps](Fitted::remember_eeg), as JSON.
    pub settings: Value,
    /// What was decomposed.
    pub input: InputInfo,
    /// How that was prepared. The model's own arrays are those of the prepared tensor.
    pub steps: Steps,
}

/// A fitted model whose kind is known only at run time.
pub type AnyFitted = Fitted<dyn Model>;

/// The tensor that a model was fitted to, or the part of it that was selected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputInfo {
    /// Its shape.
    pub shape: Vec<usize>,
    /// The type that it was stored in.
    pub dtype: ElementType,
    /// Its axis labels, where its file had any.
    pub metadata: Option<Arc<Metadata>>,
}

impl InputInfo {
    pub(crate) fn of(x: &Tensor<'_>) -> Self {
        Self { shape: x.shape().to_vec(), dtype: x.element(), metadata: x.metadata().cloned() }
    }
}

impl<M: Model + ?Sized> Fitted<M> {
    /// The model's arrays, and everything else as JSON.
    pub fn to_record(&self) -> Record<'_> {
        let mut record = Record::default().with_field("method", &self.method);
        record.meta.extend(object_of(&self.report));
        let model = self.model.record();
        record.meta.extend(model.meta);
        let record = Record { arrays: model.arrays, ..record }
            .with_field("settings", &self.settings)
            .with_field("input", &self.input);
        if self.steps.is_empty() { record } else { self.steps.add_to(record) }
    }

    /// Writes the model file: an `.npz` that NumPy opens. An earlier file stays until this one is
    /// whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::create(path, &[] as &[&Path])?.write_model(&self.to_record())
    }

    /// A title and a short text for each thing worth showing at a glance.
    pub(crate) fn all_highlights(&self) -> Vec<(&'static str, String)> {
        [self.model.highlights(), self.report.highlights()].concat()
    }

    /// The model's factors over the axes of the input. Voxels that were masked out are zero.
    pub fn components(&self) -> Result<Vec<Factor>> {
        let (factors, shape) = (self.model.factors(), self.steps.shape_after(&self.input.shape)?);
        let rows = |factor: &Factor| {
            factor.axes.iter().map(|&axis| shape.get(axis)).product::<Option<usize>>()
        };
        let fits = factors.iter().all(|factor| rows(factor) == Some(factor.values.nrows()));
        ensure!(fits, "the model's factors do not fit its {} input", shape_text(&shape));
        self.steps.restore(factors, &self.input.shape)
    }
}

fn object_of(value: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

impl AnyFitted {
    /// Puts together again what [`Fitted::to_record`] took apart.
    pub fn from_record(record: &Record<'_>) -> Result<Self> {
        let method: String = record.field("method")?;
        let model = Entry::named(&method)?.model(record)?;
        let report = Report::deserialize(&record.meta)
            .map_err(|cause| invalid!("the model's report is not valid: {cause}"))?;
        let input: InputInfo = record.field("input")?;
        let axes =
            input.metadata.as_ref().map_or(input.shape.len(), |metadata| metadata.axes.len());
        ensure!(
            axes == input.shape.len(),
            "the model labels {axes} axes of a {} tensor",
            shape_text(&input.shape)
        );
        Layout::c(&input.shape)?;
        let steps = Steps::from_record(record, &input.shape)?;
        let prepared = steps.shape_after(&input.shape)?;
        let fits = model.shape().is_none_or(|shape| shape == prepared);
        ensure!(fits, "the model's arrays do not fit its {} input", shape_text(&prepared));
        Ok(Self { model, report, method, settings: record.field("settings")?, input, steps })
    }

    /// The model, if it is an `M`.
    pub fn as_model<M: Model>(&self) -> Option<&M> {
        (&*self.model as &dyn Any).downcast_ref()
    }

    /// This model under its own type, or an error if it is of another.
    pub fn downcast<M: Model>(self) -> Result<Fitted<M>> {
        let Self { model, report, method, settings, input, steps } = self;
        let model =
            (model as Box<dyn Any>).downcast().map_err(|_| invalid!("this is a {method} model"))?;
        Ok(Fitted { model, report, method, settings, input, steps })
    }
}

/// Reads a model file.
///
/// ```
/// use tenfold::ndarray::Array2;
/// use tenfold::{Options, Svd, SvdSettings};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.npz");
/// let x = Array2::<f64>::eye(4) * 3.0;
/// tenfold::svd(&x, &SvdSettings::new(2), &Options::default())?.save(&path)?;
///
/// let model = tenfold::load(&path)?.downcast::<Svd>()?;
/// assert!((model.s[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<AnyFitted> {
    AnyFitted::from_record(&read_model(&path)?).map_err(in_file(path.as_ref()))
}

impl<M: ?Sized> Deref for Fitted<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.model
    }
}

impl<M: ?Sized> DerefMut for Fitted<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.model
    }
}

impl<M: Model + ?Sized> fmt::Display for Fitted<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of a {} tensor", self.method, shape_text(&self.input.shape))?;
        let lines = self.all_highlights();
        let width = lines.iter().map(|(title, _)| title.len()).max().unwrap_or(0);
        lines.iter().try_for_each(|(title, text)| write!(f, "\n  {title:width$}  {text}"))
    }
}
