//! The time-frequency tensor of a recording.

use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayViewMut3;
use tenfold_core::{
    Axis, AxisKind, Budget, Layout, Metadata, Monitor, Result, Tensor, ensure, in_parallel,
    invalid, thread_count,
};

use crate::settings::MOST_FREQUENCIES;
use crate::signal::Shared;
use crate::steps::Chain;
use crate::tiles::{Tiling, stretch};
use crate::wavelets::{Bank, Morlet};
use crate::{Baseline, Interval, Measure, Prepared, TfrSettings};

/// The default crop, in standard deviations of the longest wavelet. 0.1% of it lies beyond.
const CROP: f64 = 3.0;

/// Times that differ by less than this share of a sample are the same.
const SLACK: f64 = 1e-6;

impl TfrSettings {
    /// The channel x frequency x time (x trial) tensor of `x`, in `f32`.
    pub fn apply<'a>(
        &self,
        x: &Tensor<'a>,
        budget: &Budget,
        monitor: &Monitor,
    ) -> Result<Prepared<'a>> {
        let mut chain = self.steps.chain(x, true, budget, monitor)?;
        let wavelets = self.wavelets(&chain)?;
        let frames = self.frames(&chain, &wavelets)?;
        let baseline = self.baseline_of(&mut chain, frames)?;
        let transform = |frames| Transform::new(&chain, &wavelets, frames, self.measure);
        let gains = baseline
            .map(|frames| transform(frames)?.inverse_means(chain.trials(), monitor))
            .transpose()?;
        let transform = transform(frames)?;

        let (metadata, shape) = self.describe(&chain, frames)?;
        let (measure, averaged) = (self.measure, self.average.then(|| chain.trials()));
        let tensor =
            transform.tiling.tensor(Layout::fortran(&shape)?, move |trial, frames, out| {
                match averaged {
                    Some(trials) => transform.average(trials, frames, out)?,
                    None => transform.fill(trial, frames, out)?,
                }
                if let Some(gains) = &gains {
                    for frame in out.chunks_exact_mut(gains.len()) {
                        frame.iter_mut().zip(gains).for_each(|(value, gain)| *value *= gain);
                    }
                }
                if measure == Measure::Db {
                    out.iter_mut()
                        .for_each(|value| *value = 10.0 * value.max(f32::MIN_POSITIVE).log10());
                }
                Ok(())
            });
        Ok(Prepared {
            tensor: tensor.with_metadata(Some(Arc::new(metadata))),
            notes: chain.notes,
            steps: chain.steps,
        })
    }

    fn wavelets(&self, chain: &Chain<'_>) -> Result<Vec<Morlet>> {
        let (freqs, (_, rate)) = (&self.freqs.0, chain.clock()?);
        ensure!(
            (1..=MOST_FREQUENCIES).contains(&freqs.len()),
            "give from 1 to {MOST_FREQUENCIES} frequencies, not {}",
            freqs.len()
        );
        ensure!(
            self.cycles.len() <= 1 || self.cycles.len() == freqs.len(),
            "give one number of cycles, or one for each of the {} frequencies, not {}",
            freqs.len(),
            self.cycles.len()
        );
        let recorded = chain.signal.extent(0).len() as f64;
        let wavelet = |(index, &hertz): (usize, &f64)| {
            ensure!(
                0.0 < hertz && hertz <= rate / 2.0,
                "frequencies must lie between 0 and {} Hz, half the sampling rate, and {hertz} Hz does not",
                rate / 2.0
            );
            let cycles = self
                .cycles
                .get(index)
                .or(self.cycles.first())
                .copied()
                .unwrap_or(2.0 + hertz / 3.0);
            let wavelet = Morlet::new(hertz / rate, cycles);
            ensure!(
                wavelet.deviation > 0.2,
                "{cycles} cycles at {hertz} Hz are too few to make a wavelet"
            );
            ensure!(
                cycles / wavelet.frequency <= recorded,
                "{cycles:.2} cycles at {hertz} Hz take longer than the {} s recorded in {} samples",
                recorded / rate,
                recorded
            );
            Ok(wavelet)
        };
        freqs.iter().enumerate().map(wavelet).collect()
    }

    fn frames(&self, chain: &Chain<'_>, wavelets: &[Morlet]) -> Result<Frames> {
        let ((_, rate), samples) = (chain.clock()?, chain.samples());
        let deviations = || wavelets.iter().map(|wavelet| wavelet.deviation);
        let step = self.decimate.unwrap_or_else(|| {
            quick_step(deviations().fold(f64::INFINITY, f64::min) / 2.0).min(samples)
        });
        ensure!(
            (1..=samples).contains(&step),
            "decimate must be from 1 to the {samples} samples, not {step}"
        );
        let (before, after) = match self.crop {
            Some(seconds) => {
                ensure!(seconds >= 0.0, "the crop must be 0 or more seconds, not {seconds}");
                (seconds * rate, seconds * rate)
            }
            None if !self.steps.epochs.is_empty() => (0.0, 0.0),
            None => {
                let (crop, extent) =
                    (CROP * deviations().fold(0.0, f64::max), chain.signal.extent(0));
                (crop + extent.start as f64, crop + samples as f64 - extent.end as f64)
            }
        };
        let all = Frames { first: 0, step, count: samples.div_ceil(step) };
        all.within(before, (samples - 1) as f64 - after).ok_or_else(|| {
            invalid!(
                "cropping {:.3} s at each end leaves nothing of {} s: use higher frequencies, fewer cycles or a smaller crop",
                before.max(after) / rate,
                samples as f64 / rate
            )
        })
    }

    /// Those of `frames` that lie in the baseline.
    fn baseline_of(&self, chain: &mut Chain<'_>, frames: Frames) -> Result<Option<Frames>> {
        let (first, rate) = chain.clock()?;
        let sample = |time: f64| (time - first) * rate;
        let within = |Interval(from, to)| {
            frames.within(from.map_or(0.0, sample), to.map_or(f64::INFINITY, sample))
        };
        let time = |frame| first + frames.sample(frame) as f64 / rate;
        let left = format!("{:.3} to {:.3} s", time(0), time(frames.count - 1));
        Ok(match self.baseline {
            Baseline::None => None,
            Baseline::Auto if first >= 0.0 => Some(frames),
            Baseline::Auto => within(Interval(None, Some(0.0))).or_else(|| {
                chain
                    .notes
                    .push(format!("cropping leaves only {left}, so all of that is the baseline"));
                Some(frames)
            }),
            Baseline::Within(interval) => Some(within(interval).ok_or_else(|| {
                invalid!("the baseline {interval} lies outside the {left} that cropping leaves")
            })?),
        })
    }

    /// The labels and the shape of the result.
    fn describe(&self, chain: &Chain<'_>, frames: Frames) -> Result<(Metadata, Vec<usize>)> {
        let ((first, rate), known) = (chain.clock()?, &chain.metadata);
        let frequency = Axis {
            unit: Some("Hz".into()),
            coordinates: self.freqs.0.clone(),
            ..Axis::new("frequency", AxisKind::Frequency)
        };
        let channel = Axis { value_units: Vec::new(), ..known.axes[chain.roles.channel].clone() };
        let time = Axis::time(first + frames.first as f64 / rate, rate / frames.step as f64);
        let mut axes = vec![
            (channel, chain.channels()),
            (frequency, self.freqs.0.len()),
            (time, frames.count),
        ];
        let trials = chain.roles.trials.iter().filter(|_| !self.average);
        axes.extend(trials.map(|&axis| (known.axes[axis].clone(), chain.shape[axis])));
        let unit = match (self.measure, self.baseline) {
            (Measure::Db, _) => Some("dB".into()),
            (Measure::Amplitude, Baseline::None) => known.unit.clone(),
            (Measure::Power, Baseline::None) => known.unit.as_ref().map(|unit| format!("{unit}²")),
            _ => None,
        };
        let (axes, shape) = axes.into_iter().unzip();
        Ok((Metadata { axes, unit, ..Metadata::default() }, shape))
    }
}

/// The longest step of at most `most` samples that keeps transforms quick.
fn quick_step(most: f64) -> usize {
    let is_quick = |&step: &usize| [1, 3, 5].contains(&(step >> step.trailing_zeros()));
    (1..=most as usize).rev().find(is_quick).unwrap_or(1)
}

/// The evenly spaced samples that are kept.
#[derive(Clone, Copy)]
struct Frames {
    first: usize,
    step: usize,
    count: usize,
}

impl Frames {
    fn sample(self, frame: usize) -> usize {
        self.first + frame * self.step
    }

    /// Those from one sample to another, if there are any.
    fn within(self, from: f64, to: f64) -> Option<Self> {
        let frame = |sample: f64| (sample - self.first as f64) / self.step as f64;
        let first = frame(from - SLACK).ceil().max(0.0);
        let last = frame(to + SLACK).floor().min((self.count - 1) as f64);
        (first <= last).then(|| Self {
            first: self.sample(first as usize),
            count: (last - first) as usize + 1,
            ..self
        })
    }
}

/// Amplitudes or powers on some frames, each of which is frequency x channel.
struct Transform<'a> {
    signal: Shared<'a>,
    bank: Bank,
    frames: Frames,
    tiling: Tiling,
    channels: usize,
    is_squared: bool,
}

impl<'a> Transform<'a> {
    fn new(
        chain: &Chain<'a>,
        wavelets: &[Morlet],
        frames: Frames,
        measure: Measure,
    ) -> Result<Self> {
        let (signal, channels) = (chain.signal.clone(), chain.channels());
        let reach = wavelets.iter().map(|wavelet| wavelet.reach()).max().unwrap_or(0);
        let samples =
            stretch(signal.overlap() + 2 * reach, channels * wavelets.len().div_ceil(frames.step));
        let tiling =
            Tiling::new(channels * wavelets.len(), frames.count, samples.div_ceil(frames.step));
        let bank = Bank::new(wavelets, frames.step, tiling.block)?;
        Ok(Self {
            signal,
            bank,
            frames,
            tiling,
            channels,
            is_squared: measure != Measure::Amplitude,
        })
    }

    fn fill(&self, trial: usize, frames: Range<usize>, out: &mut [f32]) -> Result<()> {
        let shape = (frames.len(), self.tiling.width / self.channels, self.channels);
        let tile = ArrayViewMut3::from_shape(shape, &mut *out).expect("one tile");
        self.bank.amplitudes(&*self.signal, (trial, self.frames.sample(frames.start)), tile)?;
        if self.is_squared {
            out.iter_mut().for_each(|value| *value *= *value);
        }
        Ok(())
    }

    fn average(&self, trials: usize, frames: Range<usize>, out: &mut [f32]) -> Result<()> {
        const MOST_PARTS: usize = 8;
        let (len, parts) = (out.len(), thread_count().min(MOST_PARTS).min(trials));
        let sums = in_parallel(0..parts, |part| {
            let (mut values, mut sums) = (vec![0.0; len], vec![0.0; len]);
            for trial in (part..trials).step_by(parts) {
                self.fill(trial, frames.clone(), &mut values)?;
                add(&values, &mut sums);
            }
            Ok(sums)
        })?;
        for (index, mean) in out.iter_mut().enumerate() {
            *mean = (sums.iter().map(|sums| sums[index]).sum::<f64>() / trials as f64) as f32;
        }
        Ok(())
    }

    /// For each value of a frame, one over its mean in all frames and trials.
    fn inverse_means(&self, trials: usize, monitor: &Monitor) -> Result<Vec<f32>> {
        monitor.begin_phase("measuring the baseline", None)?;
        let width = self.tiling.width;
        let measure = |trial, frames: Range<usize>| {
            let (mut values, mut sums) = (vec![0.0; frames.len() * width], vec![0.0; width]);
            self.fill(trial, frames, &mut values)?;
            values.chunks_exact(width).for_each(|frame| add(frame, &mut sums));
            Ok(sums)
        };
        let mut totals = vec![0.0; width];
        self.tiling.pass(trials, monitor, measure, |_, sums| add(&sums, &mut totals))?;
        // A flat channel, such as the reference, stays zero.
        let inverse = |total: f64| {
            Some(((trials * self.frames.count) as f64 / total) as f32)
                .filter(|gain| gain.is_finite())
        };
        Ok(totals.into_iter().map(|total| inverse(total).unwrap_or(0.0)).collect())
    }
}

fn add<T: Copy + Into<f64>>(values: &[T], sums: &mut [f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value.into());
}
