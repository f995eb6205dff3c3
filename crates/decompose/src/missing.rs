//! What every method that takes missing values needs.

use tenfold_core::{Result, Tensor};

use crate::Job;
use crate::input::Input;

/// A tensor with holes as two without: passes over them give masked normal equations.
#[derive(Clone)]
pub(crate) struct Observed<'a> {
    /// The data, with zero where it is missing.
    pub(crate) values: Tensor<'a>,
    /// One where the data is observed and zero elsewhere, or none if it is all observed.
    pub(crate) mask: Option<Tensor<'a>>,
}

impl<'a> Observed<'a> {
    /// Both are loaded.
    pub(crate) fn new(job: &Job<'_>, x: &Tensor<'a>, has_holes: bool) -> Result<Self> {
        if !has_holes {
            return Ok(Self { values: job.load(x)?, mask: None });
        }
        let mask = x.mapped_as::<f32>(|value| f64::from(!value.is_nan()));
        Ok(Self { values: kept(job, &filled(x, 0.0))?, mask: Some(kept(job, &mask)?) })
    }
}

/// `x` with `value` in its holes.
pub(crate) fn filled<'a>(x: &Tensor<'a>, value: f64) -> Tensor<'a> {
    x.mapped(move |found| if found.is_nan() { value } else { found })
}

/// A lazy view, loaded, and worked out once and for all if it is small.
fn kept<'a>(job: &Job<'_>, x: &Tensor<'a>) -> Result<Tensor<'a>> {
    let is_small = x.len() * x.element().size() <= (job.budget.limit() / 16).min(4 << 20);
    job.load(&if is_small { x.spooled(job.budget, job.monitor)? } else { x.clone() })
}

/// For each mode, the indices whose slices hold no observed value.
pub(crate) struct Undetermined(pub(crate) Vec<Vec<usize>>);

impl Undetermined {
    pub(crate) fn of(job: &Job<'_>, input: &Input<'_>) -> Result<Self> {
        let x = &input.tensor;
        let empty_slices = |mode| {
            let slice = x.view(mode).fibres();
            if input.summary.missing < slice {
                return Ok(Vec::new());
            }
            let summaries = job.summaries(x, mode)?;
            Ok((0..summaries.len()).filter(|&index| summaries[index].missing == slice).collect())
        };
        (0..x.ndim()).map(empty_slices).collect::<Result<_>>().map(Self)
    }

    /// Sets to zero what a factor of `mode`, with a row for each component, says of them.
    pub(crate) fn clear(&self, mode: usize, rows: &mut tenfold_linalg::Matrix) {
        self.0[mode].iter().for_each(|&index| rows.column_mut(index).fill(0.0));
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        let modes = self.0.iter().enumerate();
        modes.filter_map(|(mode, indices)| undetermined_note(&format!("mode {mode}"), indices))
    }
}

/// Tells of the `indices` of `what` that have no observed value, if there are any.
pub(crate) fn undetermined_note(what: &str, indices: &[usize]) -> Option<String> {
    const SHOWN: usize = 8;
    let shown = &indices[..indices.len().min(SHOWN)];
    let more = match indices.len() - shown.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    (!indices.is_empty()).then(|| {
        format!(
            "no value is observed at indices {shown:?}{more} of {what}, so the model is \
             undetermined there and gives zero"
        )
    })
}
