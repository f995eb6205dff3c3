//! Lazy preparation of a tensor, which a model remembers, applies to new data and undoes.

mod gather;
mod mask;
mod span;
mod step;
mod trend;

use serde::{Deserialize, Serialize};
use tenfold_core::{Result, Tensor, ensure};

use crate::Job;
use gather::Gather;
pub use mask::Mask;
pub use span::Span;
use step::Step;
pub use step::Steps;
pub use trend::Runs;
use trend::Trend;

/// What to do to a tensor before it is decomposed, in the order of these fields.
///
/// Modes here are axes of the input. The method's own modes count after `group`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preparation {
    /// A value that marks missing entries, as NaN does.
    pub missing: Option<f64>,
    /// A range of each of the leading axes to keep.
    pub select: Vec<Span>,
    /// The entries that are observed, or the voxels to keep.
    #[serde(skip)]
    pub mask: Option<Mask>,
    /// The mode along which to remove each fibre's straight line.
    pub detrend: Option<usize>,
    /// The runs of that mode, each of which has its own line. Default: one.
    pub runs: Option<Runs>,
    /// Modes to centre across, in turn: each fibre along one loses its mean.
    pub center: Vec<usize>,
    /// Modes to scale within, in turn: each slice of one gets a root mean square of 1.
    pub scale: Vec<usize>,
    /// Neighbouring axes to merge into one mode, in C order.
    pub group: Vec<usize>,
}

impl Preparation {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        let Self { missing, select, mask, detrend, runs, center, scale, group } = self;
        let lists = select.len() + center.len() + scale.len() + group.len();
        lists == 0 && missing.is_none() && mask.is_none() && detrend.is_none() && runs.is_none()
    }

    /// The part of `x` that is selected, with its missing entries as NaN. Models stand for this.
    pub fn selected<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        let marked = mark_missing(x, self.missing);
        let observed = self.mask.as_ref().map_or(Ok(marked.clone()), |mask| mask.hide(&marked))?;
        span::select(&observed, &self.select)
    }

    /// The prepared tensor, and the steps that led to it. `job` should work in `f64`.
    pub fn apply<'a>(&self, job: &Job<'_>, x: &Tensor<'a>) -> Result<(Tensor<'a>, Steps)> {
        ensure!(self.runs.is_none() || self.detrend.is_some(), "runs need a mode to detrend");
        for &mode in self.detrend.iter().chain(&self.center).chain(&self.scale).chain(&self.group) {
            x.check_mode(mode)?;
        }
        let whole = job.rereadable(x)?;
        let mut tensor = self.selected(&whole)?;
        job.monitor.begin_phase("preparing the input", None)?;
        let mut steps = Steps::new(self.missing, self.select.clone());
        let mut push = |tensor: &mut Tensor<'a>, step: Step| -> Result<()> {
            *tensor = job.rereadable(&step.apply(tensor)?)?;
            steps.push(step);
            Ok(())
        };
        if let Some(mask) = &self.mask
            && let Some(voxels) = mask.voxels(job, &tensor, (whole.shape(), &self.select))?
        {
            push(&mut tensor, Step::Gather(voxels))?;
        }
        if let Some(mode) = self.detrend {
            let runs = self.runs.clone().unwrap_or(Runs::Count(1)).lengths(tensor.shape()[mode])?;
            let lines = Trend::lines(job, &tensor, mode, runs)?;
            push(&mut tensor, Step::Trend(lines))?;
        }
        for &mode in &self.center {
            let means = Trend::means(job, &tensor, mode)?;
            push(&mut tensor, Step::Trend(means))?;
        }
        for &mode in &self.scale {
            let scale = Step::scale(job, &tensor, mode)?;
            push(&mut tensor, scale)?;
        }
        if !self.group.is_empty() {
            let group = Gather::group(tensor.shape(), &self.group)?;
            push(&mut tensor, Step::Gather(group))?;
        }
        Ok((tensor, steps))
    }
}

/// `x` with NaN wherever it holds `marker`.
fn mark_missing<'a>(x: &Tensor<'a>, marker: Option<f64>) -> Tensor<'a> {
    let Some(marker) = marker.filter(|marker| !marker.is_nan()) else { return x.clone() };
    // A marker such as -99.9 is stored as the nearest value of the file's own type.
    let stored = x.element().nearest(marker);
    x.mapped(move |value| if value == marker || value == stored { f64::NAN } else { value })
}
