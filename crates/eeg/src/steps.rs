//! The steps of [`EegSteps`], put together.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::Arc;

use ndarray::ArrayViewMut2;
use tenfold_core::{
    Access, Axis, AxisKind, Budget, Float, Layout, Metadata, Monitor, Real, Result, Tensor, ensure,
    invalid,
};

use crate::channels::listed;
use crate::epochs::{Cut, Epochs, Marks};
use crate::filter::{Filtered, design};
use crate::recording::{Recording, Roles, describe};
use crate::signal::{Referenced, Shared, extremes, signed};
use crate::tiles::{Tiling, stretch};
use crate::{Amplitude, Channels, EegSteps, Interval};

/// The seconds around an event that an epoch takes by default.
const WINDOW: (f64, f64) = (-1.0, 2.0);

/// A tensor, which this dereferences to, whose values are computed as they are read.
#[derive(Clone, Debug)]
pub struct Prepared<'a> {
    /// The tensor.
    pub tensor: Tensor<'a>,
    /// What was left out of it, a line each.
    pub notes: Vec<String>,
    /// The steps that do the same to another recording. They name the channels that were kept.
    pub steps: EegSteps,
}

impl<'a> Deref for Prepared<'a> {
    type Target = Tensor<'a>;

    fn deref(&self) -> &Tensor<'a> {
        &self.tensor
    }
}

impl<'a> From<&Prepared<'a>> for Tensor<'a> {
    fn from(prepared: &Prepared<'a>) -> Self {
        prepared.tensor.clone()
    }
}

impl EegSteps {
    /// `x` after these steps, with its axes in the same order. Epochs add a last axis.
    pub fn apply<'a>(
        &self,
        x: &Tensor<'a>,
        budget: &Budget,
        monitor: &Monitor,
    ) -> Result<Prepared<'a>> {
        let chain = self.chain(x, false, budget, monitor)?;
        let tensor = match (&chain.unchanged, x.element().float()) {
            (Some(tensor), _) => tensor.clone(),
            (None, Float::F32) => chain.tensor::<f32>()?,
            (None, Float::F64) => chain.tensor::<f64>()?,
        };
        Ok(Prepared {
            tensor: tensor.with_metadata(Some(Arc::new(chain.metadata))),
            notes: chain.notes,
            steps: chain.steps,
        })
    }

    /// The signal after these steps. With `finite`, it refuses NaN even if no step here needs to.
    pub(crate) fn chain<'a>(
        &self,
        x: &Tensor<'a>,
        finite: bool,
        budget: &Budget,
        monitor: &Monitor,
    ) -> Result<Chain<'a>> {
        let (mut x, mut metadata, roles) = describe(x, self.rate)?;
        let (axis, len) = (&mut metadata.axes[roles.channel], x.shape()[roles.channel]);
        let own_labels = axis.labels.clone();
        let mut notes = Vec::from_iter(
            self.montage.as_ref().map(|montage| montage.place(axis, len)).transpose()?.flatten(),
        );
        let kept = self.channels.among(axis, len)?;
        if self.channels == Channels::Brain && kept.len() < len {
            let others = (0..len).filter(|channel| kept.binary_search(channel).is_err());
            let names = listed(others.filter_map(|channel| axis.labels.get(channel)));
            notes.push(format!("left out the channels that do not record the brain: {names}"));
        }
        let reference =
            self.reference.as_ref().map(|reference| reference.among(axis, &kept)).transpose()?;
        let steps = self.for_others(axis, &kept, axis.labels != own_labels);
        *axis = axis.picked(&kept);
        if let [unit, others @ ..] = &axis.value_units[..]
            && others.iter().all(|other| other == unit)
        {
            metadata.unit = Some(unit.clone()).filter(|unit| !unit.is_empty());
            axis.value_units.clear();
        }

        let mixes = self.reference.is_some() || self.band.is_some() || self.reject.is_some();
        let cuts = !self.epochs.is_empty() || self.window.is_some();
        let is_unchanged = !(finite || mixes || cuts) && kept.iter().copied().eq(0..len);
        if !is_unchanged && x.source().access() == Access::Sequential {
            monitor.begin_phase("reading the input", None)?;
            x = x.spooled(budget, monitor)?;
        }
        let mut shape = x.shape().to_vec();
        shape[roles.channel] = kept.len();
        let unchanged = is_unchanged.then(|| x.clone());
        let mut recording =
            Recording { tensor: x, roles: roles.clone(), channels: kept, finite: finite || mixes };
        let signal: Shared<'a> = match reference {
            None => Arc::new(recording),
            Some((channels, affected)) => {
                let reference = channels.iter().map(|&channel| recording.row_of(channel)).collect();
                Arc::new(Referenced { inner: Arc::new(recording), reference, affected })
            }
        };
        let mut chain = Chain { signal, shape, roles, metadata, notes, steps, unchanged };
        if let Some(band) = self.band {
            chain.filter(band)?;
        }
        match (&self.epochs[..], self.window) {
            ([], None) => {}
            ([], Some(window)) => chain.keep(window)?,
            (labels, window) => chain.cut(labels, window.unwrap_or_default())?,
        }
        if let Some(amplitude) = self.reject {
            chain.reject(amplitude, monitor)?;
        }
        Ok(chain)
    }

    /// These steps with the `kept` channels by name, and with the montage only if it named them.
    fn for_others(&self, axis: &Axis, kept: &[usize], named_by_montage: bool) -> Self {
        let names = axis.picked(kept).labels;
        let has_names = BTreeSet::from_iter(&axis.labels).len() == axis.labels.len().max(1);
        Self {
            montage: self.montage.clone().filter(|_| named_by_montage),
            channels: if has_names { Channels::Named(names) } else { self.channels.clone() },
            ..self.clone()
        }
    }
}

/// A signal, and the tensor that it stands for.
pub(crate) struct Chain<'a> {
    pub(crate) signal: Shared<'a>,
    pub(crate) shape: Vec<usize>,
    pub(crate) roles: Roles,
    pub(crate) metadata: Metadata,
    pub(crate) notes: Vec<String>,
    /// See [`Prepared::steps`].
    pub(crate) steps: EegSteps,
    /// The input, if no step changes its values.
    unchanged: Option<Tensor<'a>>,
}

impl<'a> Chain<'a> {
    pub(crate) fn channels(&self) -> usize {
        self.shape[self.roles.channel]
    }

    pub(crate) fn samples(&self) -> usize {
        self.shape[self.roles.time]
    }

    pub(crate) fn trials(&self) -> usize {
        self.roles.trials.iter().map(|&axis| self.shape[axis]).product()
    }

    /// The time of the first sample, and the sampling rate.
    pub(crate) fn clock(&self) -> Result<(f64, f64)> {
        let first = self.metadata.axes[self.roles.time].coordinate(0);
        let unknown = || invalid!("the sampling rate is not known: give it as `rate`, in Hz");
        first.zip(self.metadata.sample_rate()).ok_or_else(unknown)
    }

    fn tiling(&self) -> Tiling {
        Tiling::new(
            self.channels(),
            self.samples(),
            stretch(self.signal.overlap(), self.channels()),
        )
    }

    fn filter(&mut self, band: Interval) -> Result<()> {
        let taps = design(band, self.clock()?.1, self.samples())?;
        // The file's rounding is white noise, of which the filter passes this share.
        let noise = taps.iter().map(|tap| tap * tap).sum::<f64>().sqrt();
        self.metadata.quantum = self.metadata.quantum.map(|quantum| quantum * noise);
        self.signal = Arc::new(Filtered::new(self.signal.clone(), taps));
        Ok(())
    }

    /// Makes these cuts the trials, each `samples` long from the time `first` on.
    fn recut(&mut self, cuts: Vec<Cut>, first: f64, samples: usize) -> Result<()> {
        self.metadata.axes[self.roles.time] = Axis::time(first, self.clock()?.1);
        self.shape[self.roles.time] = samples;
        self.signal = Arc::new(Epochs { inner: self.signal.clone(), cuts });
        Ok(())
    }

    /// Keeps a window of each trial's own time.
    fn keep(&mut self, window: Interval) -> Result<()> {
        let ((first, rate), samples) = (self.clock()?, self.samples() as f64);
        let sample = |time: f64| ((time - first) * rate).round_ties_even();
        let (from, to) = (window.0.map_or(0.0, sample), window.1.map_or(samples, sample));
        ensure!(
            0.0 <= from && from < to && to <= samples,
            "the window {window} is not a stretch of the recording, which goes from {first} to {} s",
            first + samples / rate
        );
        let (shift, kept) = (from / rate, (to.min(samples - 1.0) - from) as usize + 1);
        let is_continuous = self.trials() == 1;
        self.metadata.events.iter_mut().for_each(|event| event.onset -= shift);
        self.metadata
            .events
            .retain(|event| is_continuous && (0.0..kept as f64 / rate).contains(&event.onset));
        self.metadata.recorded.take_if(|_| from > 0.0);
        let cuts = (0..self.trials()).map(|trial| Cut { trial, start: from as isize });
        self.recut(cuts.collect(), first + shift, kept)
    }

    fn cut(&mut self, labels: &[String], window: Interval) -> Result<()> {
        let ((_, rate), samples) = (self.clock()?, self.samples());
        let (from, to) = (window.0.unwrap_or(WINDOW.0), window.1.unwrap_or(WINDOW.1));
        ensure!(from < to, "the window {from}:{to} must go from earlier to later");
        let duration = samples as f64 / rate;
        ensure!(
            from.abs().max(to.abs()) <= duration,
            "the window {from}:{to} is in seconds, and only {duration} s were recorded"
        );
        let sample = |time: f64| (time * rate).round_ties_even() as isize;
        let window = sample(from)..sample(to) + 1;
        let events = std::mem::take(&mut self.metadata.events);
        let marks = Marks { events: &events, rate, samples, trials: self.trials() };
        let (found, dropped) = marks.cuts(labels, window.clone())?;
        if dropped > 0 {
            let events = found.len() + dropped;
            self.notes.push(format!(
                "left out {dropped} of {events} epochs, which reach past an end or into bad data"
            ));
        }
        let (cuts, labels): (Vec<_>, _) = found.into_iter().unzip();
        if self.roles.trials.is_empty() {
            self.roles.trials.push(self.shape.len());
            self.shape.push(1);
            self.metadata.axes.push(Axis::default());
        }
        let axis = self.trial_axis()?;
        self.shape[axis] = cuts.len();
        self.metadata.axes[axis] = Axis { labels, ..Axis::new("trial", AxisKind::Trial) };
        self.recut(cuts, window.start as f64 / rate, window.len())
    }

    fn trial_axis(&self) -> Result<usize> {
        match self.roles.trials[..] {
            [axis] => Ok(axis),
            [] => Err(invalid!("a continuous recording has no trials to reject: cut epochs first")),
            _ => Err(invalid!("trials cannot be cut or rejected in a stack of epoched recordings")),
        }
    }

    fn reject(&mut self, amplitude: Amplitude, monitor: &Monitor) -> Result<()> {
        let (axis, trials) = (self.trial_axis()?, self.trials());
        let limit = amplitude.in_unit(self.metadata.unit.as_deref())?;
        monitor.begin_phase("measuring the trials", None)?;
        let mut ranges = vec![vec![(f64::INFINITY, f64::NEG_INFINITY); self.channels()]; trials];
        let measure = |trial, times| {
            let values = self.signal.read(trial, signed(times))?;
            Ok(Vec::from_iter(
                values.outer_iter().map(|row| extremes(row.to_slice().expect("in C order"))),
            ))
        };
        self.tiling().pass(trials, monitor, measure, |trial, found| {
            for (range, (least, most)) in ranges[trial].iter_mut().zip(found) {
                *range = (range.0.min(least), range.1.max(most));
            }
        })?;
        let swing = |trial: usize| {
            ranges[trial].iter().map(|(least, most)| most - least).fold(0.0, f64::max)
        };
        let kept = Vec::from_iter((0..trials).filter(|&trial| swing(trial) <= limit));
        ensure!(
            !kept.is_empty(),
            "every trial swings by more than {limit:.3e}: the calmest by {:.3e}",
            (0..trials).map(swing).fold(f64::INFINITY, f64::min)
        );
        self.notes.push(format!("rejected {} of {trials} trials", trials - kept.len()));
        if kept.len() < trials {
            self.shape[axis] = kept.len();
            self.metadata.axes[axis] = self.metadata.axes[axis].picked(&kept);
            self.metadata.events.clear();
            let cuts = kept.into_iter().map(|trial| Cut { trial, start: 0 }).collect();
            self.signal = Arc::new(Epochs { inner: self.signal.clone(), cuts });
        }
        Ok(())
    }

    fn tensor<T: Real>(&self) -> Result<Tensor<'a>> {
        let Roles { channel, time, trials } = &self.roles;
        let order = Vec::from_iter(trials.iter().rev().chain([time, channel]).copied());
        let signal = self.signal.clone();
        let fill = move |trial, times: Range<usize>, out: &mut [T]| {
            let values = signal.read(trial, signed(times))?;
            let mut frames = ArrayViewMut2::from_shape(values.t().dim(), out).expect("one tile");
            frames.zip_mut_with(&values.t(), |out, &value| *out = T::of(value));
            Ok(())
        };
        Ok(self.tiling().tensor(Layout::new(&self.shape, &order)?, fill))
    }
}
