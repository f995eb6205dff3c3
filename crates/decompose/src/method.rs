//! What every method and every model has in common.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;

use ndarray::Array2;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, invalid};
use tenfold_linalg::Matrix;

use crate::Job;

/// The settings of a method, which know how to fit its model.
pub trait Method: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name in model files and on the command line.
    const NAME: &'static str;

    /// What the method finds.
    type Model: Model;

    /// Fits a model to `x`.
    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Self::Model, Fit)>;

    /// Roughly the multiply-adds for each value of a tensor of this shape, to choose a device by.
    fn work(&self, shape: &[usize]) -> f64;

    /// Makes the fit start from these arrays, named as in the model's own record.
    fn start_from(&mut self, _arrays: &Record<'_>) -> Result<()> {
        Err(invalid!("{} cannot start from a model", Self::NAME))
    }
}

/// A fitted model.
pub trait Model: Any + Debug + Send + Sync {
    /// The model's arrays, and whatever else it needs to be put together again.
    fn record(&self) -> Record<'_>;

    /// Puts a model together again, checking that the parts fit.
    fn from_record(record: &Record<'_>) -> Result<Self>
    where
        Self: Sized;

    /// A title and a short text for each thing worth showing at a glance.
    fn highlights(&self) -> Vec<(&'static str, String)>;

    /// The shape of the tensor that the model stands for, if it stands for one.
    fn shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// The model's factors, for pictures and tables. Column `k` of each belongs to component `k`,
    /// unless the model has a core.
    fn factors(&self) -> Vec<Factor> {
        Vec::new()
    }

    /// A block of that tensor. The caller has checked the ranges against [`Model::shape`].
    fn block(&self, _job: &Job<'_>, _ranges: &[Range<usize>]) -> Result<Tensor<'static>> {
        Err(invalid!("this model does not stand for a whole tensor"))
    }

    /// The features of new data. `mode` is the axis that counts its samples, where the model
    /// leaves a choice.
    fn transform(
        &self,
        _job: &Job<'_>,
        _x: &Tensor<'_>,
        _mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        Err(invalid!("this model does not transform new data"))
    }

    /// The data that these features stand for.
    fn inverse_transform(&self, _job: &Job<'_>, _features: &Tensor<'_>) -> Result<Tensor<'static>> {
        Err(invalid!("this model has no inverse transform"))
    }
}

/// Components over one axis of the input, or over several.
#[derive(Clone, Debug)]
pub struct Factor {
    /// The name of the model's array, such as `factor_0` or `mixing`.
    pub name: String,
    /// The axes of the input that the rows run over, together in C order.
    pub axes: Vec<usize>,
    /// A column for each component.
    pub values: Array2<f64>,
}

impl Factor {
    /// The factor called `name`, with a column for each component and rows over `axes`.
    pub fn new(name: &str, axes: &[usize], values: &Matrix) -> Self {
        Self { name: name.into(), axes: axes.to_vec(), values: values.to_owned() }
    }

    /// One factor for each mode, named as a record names a list.
    pub fn of_each_mode(factors: &[Array2<f64>]) -> Vec<Self> {
        let of_mode = |(mode, values): (usize, &Array2<f64>)| {
            Self::new(&format!("factor_{mode}"), &[mode], values)
        };
        factors.iter().enumerate().map(of_mode).collect()
    }
}

/// How a fit went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fit {
    /// `‖x − model‖ / ‖x‖` over the observed entries, where the model approximates the data.
    pub relative_error: Option<f64>,
    /// The iterations taken.
    pub iterations: usize,
    /// Whether the stopping rule was met, rather than the iterations used up or cut short.
    pub converged: bool,
    /// The number of missing entries.
    pub missing: usize,
    /// What the stopping rule watched, each time that it looked.
    pub history: Vec<f64>,
    /// Anything else that the user should be told.
    pub notes: Vec<String>,
}

/// One axis, or several taken together in C order as one mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a mode is an axis or a list of axes, counted from 0")]
pub enum Modes {
    /// One axis.
    One(usize),
    /// Several axes, such as the three of a scan's voxels.
    Group(Vec<usize>),
}

impl Modes {
    /// The axes.
    pub fn axes(&self) -> &[usize] {
        match self {
            Self::One(axis) => std::slice::from_ref(axis),
            Self::Group(axes) => axes,
        }
    }

    /// The other axes of a tensor that has `ndim`, in order.
    pub fn others(&self, ndim: usize) -> Vec<usize> {
        (0..ndim).filter(|axis| !self.axes().contains(axis)).collect()
    }

    /// The rows and columns of the unfolding of `shape`, which must have these axes.
    pub fn unfolded(&self, shape: &[usize]) -> Result<(usize, usize)> {
        let (axes, others) = (self.axes(), self.others(shape.len()));
        if let Some(axis) = axes.iter().find(|&&axis| axis >= shape.len()) {
            return Err(tenfold_core::no_such_mode(*axis, shape));
        }
        ensure!(
            !axes.is_empty() && axes.len() + others.len() == shape.len(),
            "the mode {axes:?} must name at least one axis, and none twice"
        );
        let length = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).product();
        Ok((length(axes), length(&others)))
    }
}

impl Default for Modes {
    fn default() -> Self {
        Self::One(0)
    }
}

impl From<usize> for Modes {
    fn from(axis: usize) -> Self {
        Self::One(axis)
    }
}

impl<const N: usize> From<[usize; N]> for Modes {
    fn from(axes: [usize; N]) -> Self {
        Self::Group(axes.into())
    }
}

/// The first few of `values`, to five digits, for [`Model::highlights`].
pub(crate) fn brief(values: impl IntoIterator<Item = f64>) -> String {
    const SHOWN: usize = 8;
    let text = |value: f64| match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e8 => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    };
    let mut texts = Vec::from_iter(values.into_iter().take(SHOWN + 1).map(text));
    if let Some(last) = texts.get_mut(SHOWN) {
        *last = "...".into();
    }
    texts.join(", ")
}
