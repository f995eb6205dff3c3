//! The zero-phase FIR filter.

use std::f64::consts::PI;
use std::sync::Mutex;

use ndarray::{Array2, Axis};
use realfft::RealFftPlanner;
use tenfold_core::{Result, ensure, in_parallel, invalid};

use crate::Interval;
use crate::fourier::{Forward, quick_length};
use crate::signal::{Shared, Signal, Times};
use crate::tiles::lock;

/// The length of a Hamming-windowed sinc, in periods of the width of its transition.
const PERIODS: f64 = 3.3;

/// A filter that is this many times as long as the signal tells nothing about it.
const LONGEST: f64 = 100.0;

/// The channels that one thread filters at a time.
const CHANNELS_A_TASK: usize = 16;

/// The taps of the filter that passes `band`, an odd number of them.
///
/// Each edge is a Hamming-windowed sinc whose transition lies outside the band and is a quarter of
/// the edge's frequency wide, but at least 2 Hz where there is room.
pub(crate) fn design(band: Interval, rate: f64, samples: usize) -> Result<Vec<f64>> {
    let nyquist = rate / 2.0;
    let (low, high) = (band.0.filter(|&low| low != 0.0), band.1);
    ensure!(low.is_some() || high.is_some(), "the band needs a lower or an upper edge");
    for edge in low.into_iter().chain(high) {
        ensure!(
            0.0 < edge && edge < nyquist,
            "the band must lie between 0 and {nyquist} Hz, half the sampling rate, and {edge} Hz does not"
        );
    }
    ensure!(
        low.zip(high).is_none_or(|(low, high)| low < high),
        "the band {band} must go from low to high"
    );
    let width = |edge: f64, room: f64| (edge / 4.0).max(2.0).min(room);
    let low_pass = |edge: f64, (from, to): (f64, f64)| {
        let (from, to) = (from / nyquist, to / nyquist);
        let taps = (PERIODS / ((to - from) / 2.0)).round_ties_even();
        ensure!(
            taps <= LONGEST * samples as f64,
            "an edge at {edge} Hz takes a filter of {:.0} s, far longer than the {:.3} s recorded",
            taps / rate,
            samples as f64 / rate
        );
        Ok(windowed_sinc(taps as usize / 2, (from + to) / 2.0))
    };
    let passed = high
        .map_or(Ok(vec![1.0]), |high| low_pass(high, (high, high + width(high, nyquist - high))))?;
    let stopped = low.map_or(Ok(vec![0.0]), |low| low_pass(low, (low - width(low, low), low)))?;
    let mut taps = vec![0.0; passed.len().max(stopped.len())];
    for (part, sign) in [(passed, 1.0), (stopped, -1.0)] {
        let margin = (taps.len() - part.len()) / 2;
        taps[margin..].iter_mut().zip(part).for_each(|(tap, value)| *tap += sign * value);
    }
    Ok(taps)
}

/// A low-pass of unit gain, with `half` taps on either side. `cutoff` is 1 at half the rate.
fn windowed_sinc(half: usize, cutoff: f64) -> Vec<f64> {
    let tap = |index: usize| {
        let angle = PI * (index as f64 - half as f64);
        let sinc = if index == half { 1.0 } else { (cutoff * angle).sin() / (cutoff * angle) };
        sinc * (0.54 + 0.46 * (angle / half as f64).cos())
    };
    let taps = Vec::from_iter((0..=2 * half).map(tap));
    let gain: f64 = taps.iter().sum();
    taps.into_iter().map(|tap| tap / gain).collect()
}

/// A signal convolved with symmetric taps. It works in `f64`, since an amplifier's offset can be
/// thousands of times the signal.
pub(crate) struct Filtered<'a> {
    inner: Shared<'a>,
    taps: Vec<f64>,
    planner: Mutex<RealFftPlanner<f64>>,
}

impl<'a> Filtered<'a> {
    pub(crate) fn new(inner: Shared<'a>, taps: Vec<f64>) -> Self {
        Self { inner, taps, planner: Mutex::new(RealFftPlanner::new()) }
    }
}

impl Signal for Filtered<'_> {
    fn read(&self, trial: usize, times: Times) -> Result<Array2<f64>> {
        let half = self.taps.len() as isize / 2;
        let needed = times.start - half..times.end + half;
        let (values, place) = self.inner.read_existing(trial, needed.clone())?;
        let len = quick_length(needed.len());
        let (forward, inverse) = {
            let mut planner = lock(&self.planner);
            (planner.plan_fft_forward(len), planner.plan_fft_inverse(len))
        };
        let mut kernel = Forward::new(&*forward);
        kernel.values[..self.taps.len()].copy_from_slice(&self.taps);
        kernel.values.rotate_left(half as usize);
        let gains = Vec::from_iter(kernel.run().iter().map(|bin| bin.re / len as f64));

        let mut out = Array2::zeros((values.nrows(), times.len()));
        let groups = values.axis_chunks_iter(Axis(0), CHANNELS_A_TASK);
        in_parallel(
            groups.zip(out.axis_chunks_iter_mut(Axis(0), CHANNELS_A_TASK)),
            |(rows, mut out)| {
                let mut transform = Forward::new(&*forward);
                let (mut filtered, mut scratch) =
                    (inverse.make_output_vec(), inverse.make_scratch_vec());
                for (row, out) in rows.outer_iter().zip(out.outer_iter_mut()) {
                    let (extended, unused) = transform.values.split_at_mut(needed.len());
                    unused.fill(0.0);
                    extend(row.to_slice().expect("in C order"), place.start, extended);
                    let spectrum = transform.run();
                    spectrum.iter_mut().zip(&gains).for_each(|(bin, gain)| *bin *= gain);
                    (inverse.process_with_scratch(spectrum, &mut filtered, &mut scratch))
                        .map_err(|_| invalid!("the values are too large to filter"))?;
                    let out = out.into_slice().expect("in C order");
                    out.copy_from_slice(&filtered[half as usize..][..times.len()]);
                }
                Ok(())
            },
        )?;
        Ok(out)
    }

    fn extent(&self, trial: usize) -> Times {
        self.inner.extent(trial)
    }

    fn overlap(&self) -> usize {
        self.inner.overlap() + self.taps.len() - 1
    }
}

/// Puts `row` into `out` from `start` on, and turns it about each end to fill the rest, so that
/// neither its value nor its slope jumps there.
fn extend(row: &[f64], start: usize, out: &mut [f64]) {
    let (before, rest) = out.split_at_mut(start);
    let (within, after) = rest.split_at_mut(row.len());
    within.copy_from_slice(row);
    let last = row.len() - 1;
    for (value, distance) in before.iter_mut().rev().zip(1..) {
        *value = 2.0 * row[0] - row[last.min(distance)];
    }
    for (value, distance) in after.iter_mut().zip(1..) {
        *value = 2.0 * row[last] - row[last.saturating_sub(distance)];
    }
}
