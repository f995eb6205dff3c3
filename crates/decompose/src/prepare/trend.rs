//! Centring and detrending: each fibre loses its mean, or a straight line for each run.

use std::ops::Range;

use ndarray::{Array2, ArrayD, Axis, Slice, Zip};
use serde::{Deserialize, Serialize};
use tenfold_core::{Float, Real, Result, Tensor, View, ensure};

use crate::Job;
use crate::input::{Input, Missing};

/// How a mode divides into runs, such as those of an fMRI session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "runs are a count, or a list of lengths")]
pub enum Runs {
    /// This many, of equal length.
    Count(usize),
    /// Runs of these lengths.
    Lengths(Vec<usize>),
}

impl Runs {
    /// The lengths of the runs of a mode of length `len`.
    pub(super) fn lengths(self, len: usize) -> Result<Vec<usize>> {
        let lengths = match self {
            Self::Count(count) => {
                ensure!(
                    count > 0 && len > 0 && len.is_multiple_of(count),
                    "a mode of length {len} does not divide into {count} equal runs"
                );
                vec![len / count; count]
            }
            Self::Lengths(lengths) => lengths,
        };
        let total = lengths
            .iter()
            .try_fold(0usize, |total, &run| total.checked_add(run).filter(|_| run > 0));
        ensure!(total == Some(len), "runs of {lengths:?} do not make up a mode of length {len}");
        Ok(lengths)
    }
}

/// What is taken from each fibre along a mode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Trend {
    pub(super) mode: usize,
    /// The length of each run, if lines are removed rather than means.
    pub(super) runs: Option<Vec<usize>>,
    /// The tensor's shape but along the mode, where this has the mean or, for each run, the level
    /// at its middle and the slope.
    #[serde(skip)]
    pub(super) terms: ArrayD<f64>,
}

impl Trend {
    pub(super) fn means(job: &Job<'_>, x: &Tensor<'_>, mode: usize) -> Result<Self> {
        let terms = fit_lines(job, x, mode, &[x.shape()[mode]], false)?;
        Ok(Self {
            mode,
            runs: None,
            terms: terms.slice_axis(Axis(mode), Slice::from(..1)).to_owned(),
        })
    }

    pub(super) fn lines(
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: usize,
        runs: Vec<usize>,
    ) -> Result<Self> {
        Ok(Self { mode, terms: fit_lines(job, x, mode, &runs, true)?, runs: Some(runs) })
    }

    /// Whether these terms can be taken from a tensor of `shape`.
    pub(super) fn fits(&self, shape: &[usize]) -> bool {
        let Some(&len) = shape.get(self.mode) else { return false };
        let mut expected = shape.to_vec();
        expected[self.mode] = self.runs.as_ref().map_or(1, |runs| 2 * runs.len());
        let covers = |runs: &Vec<usize>| Runs::Lengths(runs.clone()).lengths(len).is_ok();
        self.terms.shape() == expected && self.runs.as_ref().is_none_or(covers)
    }

    /// For each index of the mode: the term that is its level, and its time from the run's middle.
    fn places(&self) -> Option<Vec<(usize, f64)>> {
        let run = |(index, &len): (usize, &usize)| times(len).map(move |time| (2 * index, time));
        Some(self.runs.as_ref()?.iter().enumerate().flat_map(run).collect())
    }

    pub(super) fn apply<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        let terms = Tensor::from(&self.terms).reordered(x.layout().order())?;
        let mut stored = vec![0.0; terms.len()];
        terms.read(0, &mut stored)?;
        let removal = Removal {
            view: x.view(self.mode),
            terms_view: terms.view(self.mode),
            terms: stored,
            places: self.places(),
        };
        let removed = match x.element().float() {
            Float::F32 => removal.of::<f32>(x.clone()),
            Float::F64 => removal.of::<f64>(x.clone()),
        };
        Ok(removed.with_metadata(x.metadata().cloned()))
    }

    /// Adds the trend back to a block.
    pub(super) fn undo(&self, ranges: &[Range<usize>], block: &mut ArrayD<f64>) {
        let along = Axis(self.mode);
        let terms = self.terms.slice_each_axis(|axis| {
            if axis.axis == along { Slice::from(..) } else { ranges[axis.axis.0].clone().into() }
        });
        let Some(places) = self.places() else { return *block += &terms };
        for (slice, &(level, time)) in
            block.axis_iter_mut(along).zip(&places[ranges[self.mode].clone()])
        {
            Zip::from(slice)
                .and(terms.index_axis(along, level))
                .and(terms.index_axis(along, level + 1))
                .for_each(|value, level, slope| *value += level + slope * time);
        }
    }
}

fn times(len: usize) -> impl Iterator<Item = f64> {
    (0..len).map(move |index| index as f64 - (len - 1) as f64 / 2.0)
}

/// The least-squares level and slope of each run of each fibre, over the entries that are not NaN.
fn fit_lines(
    job: &Job<'_>,
    x: &Tensor<'_>,
    mode: usize,
    runs: &[usize],
    sloping: bool,
) -> Result<ArrayD<f64>> {
    let has_holes = Input::check(job, x, Missing::Allowed)?.summary.missing > 0;
    let mut ranges = Vec::from_iter(x.shape().iter().map(|&len| 0..len));
    let mut terms = ArrayD::zeros(x.layout().with_len(mode, 2 * runs.len())?.shape());
    ranges[mode] = 0..0;
    for (index, &len) in runs.iter().enumerate() {
        ranges[mode] = ranges[mode].end..ranges[mode].end + len;
        let times = Vec::from_iter(times(len).map(|time| if sloping { time } else { 0.0 }));
        let powers =
            Array2::from_shape_fn((3, len), |(power, index)| times[index].powi(power as i32));
        let run = x.slice(&ranges)?;
        let moments = |x: &Tensor<'_>| job.product(x, mode, &powers)?.to_array::<f64>();
        let (sums, counts) = if has_holes {
            let observed = run.mapped(|value| if value.is_nan() { 0.0 } else { 1.0 });
            (
                moments(&run.mapped_as::<f64>(|value| if value.is_nan() { 0.0 } else { value }))?,
                moments(&observed)?,
            )
        } else {
            let mut shape = vec![1; x.ndim()];
            shape[mode] = 3;
            (
                moments(&run)?,
                powers.sum_axis(Axis(1)).into_shape_with_order(shape).expect("three sums"),
            )
        };
        let counts = counts.broadcast(sums.shape()).expect("the shapes agree but for ones");
        let mut line = terms.slice_axis_mut(Axis(mode), Slice::from(2 * index..2 * index + 2));
        Zip::from(line.lanes_mut(Axis(mode)))
            .and(sums.lanes(Axis(mode)))
            .and(counts.lanes(Axis(mode)))
            .for_each(|mut line, sums, counts| {
                let count = counts[0].max(1.0);
                let (mean, middle) = (sums[0] / count, counts[1] / count);
                // Two samples are at least 1 apart, so any real spread is at least a half.
                let spread = counts[2] - middle * counts[1];
                let slope = if spread > 0.25 { (sums[1] - mean * counts[1]) / spread } else { 0.0 };
                (line[0], line[1]) = (mean - slope * middle, slope);
            });
    }
    Ok(terms)
}

/// A trend in the storage order of the tensor that it is taken from.
struct Removal {
    view: View,
    terms_view: View,
    terms: Vec<f64>,
    places: Option<Vec<(usize, f64)>>,
}

impl Removal {
    fn of<'a, T: Real>(self, x: Tensor<'a>) -> Tensor<'a> {
        Tensor::computed(x.layout().clone(), x.source().access(), move |start, out: &mut [T]| {
            // In f64, so that a large mean is gone before the value is narrowed.
            let mut values = vec![0.0; out.len().min(4096)];
            for (index, out) in out.chunks_mut(4096).enumerate() {
                let values = &mut values[..out.len()];
                x.read(start + index * 4096, values)?;
                self.subtract(start + index * 4096, values);
                out.iter_mut().zip(values).for_each(|(out, value)| *out = T::of(*value));
            }
            Ok(())
        })
    }

    fn subtract(&self, mut position: usize, mut values: &mut [f64]) {
        let View { len, after, .. } = self.view;
        // What is left of a constant fibre is rounding, which scaling must not magnify.
        let less = |value: f64, trend: f64| {
            if (value - trend).abs() <= 1e-13 * trend.abs() { 0.0 } else { value - trend }
        };
        while !values.is_empty() {
            let (row, fibre) =
                (position / after % len, position / after / len * after + position % after);
            let terms = |term: usize| &self.terms[self.terms_view.position(term, fibre)..];
            let count = if after == 1 { len - row } else { after - position % after };
            let (run, rest) = values.split_at_mut(count.min(values.len()));
            match (&self.places, after) {
                (None, 1) => {
                    run.iter_mut().for_each(|value| *value = less(*value, self.terms[fibre]))
                }
                (None, _) => run
                    .iter_mut()
                    .zip(terms(0))
                    .for_each(|(value, &mean)| *value = less(*value, mean)),
                (Some(places), 1) => {
                    let terms = terms(0);
                    for (value, &(level, time)) in run.iter_mut().zip(&places[row..]) {
                        *value = less(*value, terms[level] + terms[level + 1] * time);
                    }
                }
                (Some(places), _) => {
                    let (level, time) = places[row];
                    for ((value, level), slope) in
                        run.iter_mut().zip(terms(level)).zip(terms(level + 1))
                    {
                        *value = less(*value, level + slope * time);
                    }
                }
            }
            (position, values) = (position + run.len(), rest);
        }
    }
}
