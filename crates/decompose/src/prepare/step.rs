//! The steps that prepared a model's input, with all that they learned from it.

use std::ops::Range;

use ndarray::{Array1, ArrayD, Axis, Ix1};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure, invalid, shape_text};

use super::gather::Gather;
use super::mark_missing;
use super::span::{Span, select};
use super::trend::{Runs, Trend};
use crate::input::{Input, Missing};
use crate::{Factor, Job};

/// Computes a block of a tensor.
type Blocks<'a> = &'a dyn Fn(&[Range<usize>]) -> Result<ArrayD<f64>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub(super) enum Step {
    Gather(Gather),
    Trend(Trend),
    Scale {
        mode: usize,
        /// What each slice is divided by.
        #[serde(skip)]
        sizes: Array1<f64>,
    },
}

impl Step {
    /// The step that gives each slice of `mode` a root mean square of 1. One of zeros stays so.
    pub(super) fn scale(job: &Job<'_>, x: &Tensor<'_>, mode: usize) -> Result<Self> {
        let input = Input::check(job, x, Missing::Allowed)?;
        let fibres = x.view(mode).fibres();
        let slices = job.summaries(&input.tensor, mode)?.into_iter();
        let sizes = slices
            .map(|slice| input.scale * (slice.squares / (fibres - slice.missing) as f64).sqrt());
        Ok(Self::Scale {
            mode,
            sizes: sizes.map(|size| if size.is_normal() { size } else { 1.0 }).collect(),
        })
    }

    pub(super) fn apply<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        match self {
            Self::Gather(gather) => gather.apply(x),
            Self::Trend(trend) => trend.apply(x),
            Self::Scale { mode, sizes } => {
                x.shifted_along(*mode, &vec![0.0; sizes.len()], &sizes.recip().to_vec())
            }
        }
    }

    /// Whether what this step learned suits a tensor of `shape`.
    fn fits(&self, shape: &[usize]) -> bool {
        match self {
            Self::Gather(gather) => gather.shape_after(shape).is_ok(),
            Self::Trend(trend) => trend.fits(shape),
            Self::Scale { mode, sizes } => shape.get(*mode) == Some(&sizes.len()),
        }
    }

    /// This step for new data, whose `samples` axis may be known. What was learned across the
    /// samples is kept, and what was learned of each sample is learned afresh.
    fn adapted(&self, job: &Job<'_>, x: &Tensor<'_>, samples: Option<usize>) -> Result<Self> {
        match self {
            Self::Trend(Trend { mode, runs: Some(runs), .. }) => {
                x.check_mode(*mode)?;
                let len = x.shape()[*mode];
                let equal = runs.iter().all(|&run| run == runs[0] && len.is_multiple_of(run));
                let runs = match Runs::Lengths(runs.clone()).lengths(len) {
                    Err(_) if equal => vec![runs[0]; len / runs[0]],
                    Err(_) if runs.len() == 1 => vec![len],
                    lengths => lengths?,
                };
                Trend::lines(job, x, *mode, runs).map(Self::Trend)
            }
            Self::Trend(Trend { mode, .. })
                if !self.fits(x.shape()) || samples.is_some_and(|axis| axis != *mode) =>
            {
                x.check_mode(*mode)?;
                Trend::means(job, x, *mode).map(Self::Trend)
            }
            Self::Scale { mode, .. } if !self.fits(x.shape()) || samples == Some(*mode) => {
                x.check_mode(*mode)?;
                Self::scale(job, x, *mode)
            }
            _ => Ok(self.clone()),
        }
    }
}

/// How a model's input was prepared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Steps {
    missing: Option<f64>,
    select: Vec<Span>,
    steps: Vec<Step>,
}

impl Steps {
    pub(super) fn new(missing: Option<f64>, select: Vec<Span>) -> Self {
        Self { missing: missing.filter(|marker| marker.is_finite()), select, steps: Vec::new() }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Whether the model saw its input as it was.
    pub fn is_empty(&self) -> bool {
        self.missing.is_none() && self.select.is_empty() && !self.changes_values()
    }

    /// Whether there is anything to undo.
    pub fn changes_values(&self) -> bool {
        !self.steps.is_empty()
    }

    /// `record` with these steps. Step `n` keeps what it learned in the array `step_n_values`.
    pub fn add_to<'a>(&'a self, record: Record<'a>) -> Record<'a> {
        let record = record.with_field("preparation", self);
        self.steps.iter().enumerate().fold(record, |record, (index, step)| match step {
            Step::Gather(Gather { kept: None, .. }) => record,
            Step::Gather(Gather { kept: Some(kept), .. }) => record.with(
                &array_name(index),
                Array1::from_iter(kept.iter().map(|&voxel| voxel as i64)),
            ),
            Step::Trend(trend) => record.with(&array_name(index), &trend.terms),
            Step::Scale { sizes, .. } => record.with(&array_name(index), sizes),
        })
    }

    /// The steps in `record`, which must suit an input of `shape`.
    pub fn from_record(record: &Record<'_>, shape: &[usize]) -> Result<Self> {
        let mut steps = record.field::<Option<Self>>("preparation")?.unwrap_or_default();
        for (index, step) in steps.steps.iter_mut().enumerate() {
            let name = array_name(index);
            match step {
                Step::Gather(_) if record.get(&name).is_none() => {}
                Step::Gather(gather) => {
                    gather.kept = Some(
                        record.array::<Ix1>(&name)?.iter().map(|&voxel| voxel as usize).collect(),
                    )
                }
                Step::Trend(trend) => trend.terms = record.array(&name)?,
                Step::Scale { sizes, .. } => *sizes = record.array(&name)?,
            }
        }
        steps.shapes(shape)?;
        Ok(steps)
    }

    /// The shape of the prepared tensor, where that of the selected input is `shape`.
    pub fn shape_after(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(self.shapes(shape)?.pop().unwrap_or_else(|| shape.to_vec()))
    }

    /// The shape after each step.
    fn shapes(&self, shape: &[usize]) -> Result<Vec<Vec<usize>>> {
        let mut shape = shape.to_vec();
        let after = |step: &Step| {
            ensure!(
                step.fits(&shape),
                "the model's preparation does not fit a {} tensor",
                shape_text(&shape)
            );
            if let Step::Gather(gather) = step {
                shape = gather.shape_after(&shape)?;
            }
            Ok(shape.clone())
        };
        self.steps.iter().map(after).collect()
    }

    /// New data, prepared as the model's input was, and the steps as they were adapted to it.
    /// `samples` is the axis that counts its samples, if that is known, and is not selected from.
    pub fn repeat<'a>(
        &self,
        job: &Job<'_>,
        x: &Tensor<'a>,
        samples: Option<usize>,
    ) -> Result<(Tensor<'a>, Self)> {
        let samples = samples.map(|axis| {
            self.steps.iter().rev().fold(axis, |axis, step| match step {
                Step::Gather(gather) => gather.axes_before(axis).start,
                _ => axis,
            })
        });
        let mut spans = self.select.clone();
        if let Some(span) = samples.and_then(|axis| spans.get_mut(axis)) {
            *span = Span::default();
        }
        let mut tensor = select(&mark_missing(&job.rereadable(x)?, self.missing), &spans)?;
        let mut adapted = Self::new(self.missing, spans);
        for step in &self.steps {
            let step = step.adapted(job, &tensor, samples)?;
            tensor = job.rereadable(&step.apply(&tensor)?)?;
            adapted.push(step);
        }
        Ok((tensor, adapted))
    }

    /// A block of the input, in its own units, from the blocks of the `prepared` tensor.
    pub fn undo(&self, ranges: &[Range<usize>], prepared: Blocks<'_>) -> Result<ArrayD<f64>> {
        undo(&self.steps, ranges, prepared)
    }

    /// These steps as far as they hold for any data whose prepared shape is `shape`: without what
    /// was learned of single samples. Also the shape of such data before them.
    pub fn shared_by(&self, shape: &[usize]) -> Result<(Self, Vec<usize>)> {
        let (mut shape, mut steps) = (shape.to_vec(), Vec::new());
        for step in self.steps.iter().rev() {
            if let Step::Gather(gather) = step {
                shape = gather.shape_before(&shape).ok_or_else(|| {
                    invalid!("a {} tensor does not have the model's voxels", shape_text(&shape))
                })?;
            }
            if step.fits(&shape) && !matches!(step, Step::Trend(Trend { runs: Some(_), .. })) {
                steps.insert(0, step.clone());
            }
        }
        Ok((Self { steps, ..Self::default() }, shape))
    }

    /// Factors of the prepared tensor, over the axes of an input of `shape`. Their values stay in
    /// the prepared units, and voxels that were masked out are zero.
    pub fn restore(&self, mut factors: Vec<Factor>, shape: &[usize]) -> Result<Vec<Factor>> {
        for (step, shape) in self.steps.iter().zip(self.shapes(shape)?).rev() {
            if let Step::Gather(gather) = step {
                factors = factors
                    .into_iter()
                    .filter_map(|factor| gather.restore(factor, &shape))
                    .collect();
            }
        }
        Ok(factors)
    }
}

fn array_name(step: usize) -> String {
    format!("step_{step}_values")
}

fn undo(steps: &[Step], ranges: &[Range<usize>], prepared: Blocks<'_>) -> Result<ArrayD<f64>> {
    let Some((step, later)) = steps.split_first() else { return prepared(ranges) };
    let after = |ranges: &[Range<usize>]| undo(later, ranges, prepared);
    match step {
        Step::Gather(gather) => gather.undo(ranges, after),
        Step::Trend(trend) => {
            let mut block = after(ranges)?;
            trend.undo(ranges, &mut block);
            Ok(block)
        }
        Step::Scale { mode, sizes } => {
            let mut block = after(ranges)?;
            for (mut slice, index) in block.axis_iter_mut(Axis(*mode)).zip(ranges[*mode].clone()) {
                slice *= sizes[index];
            }
            Ok(block)
        }
    }
}
