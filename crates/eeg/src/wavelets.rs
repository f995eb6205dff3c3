//! Morlet wavelets, applied in the frequency domain.
//!
//! A wavelet passes a narrow band, and only every few samples of its output are kept. So that
//! band alone is multiplied, and it is folded onto a short spectrum whose inverse transform is
//! exactly the samples that are kept.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayViewMut3, Axis, s};
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};
use tenfold_core::{Result, in_parallel};

use crate::fourier::{Forward, quick_length};
use crate::signal::{Signal, extremes};

/// A wavelet ends this many standard deviations from its centre.
const DEVIATIONS: f64 = 5.0;

/// Gains below this share of a wavelet's peak are lost in `f32` anyway.
const NEGLIGIBLE: f64 = 2e-7;

/// The channels that are transformed together. Their values fill a cache line of the result.
const CHANNELS_A_TASK: usize = 16;

/// A complex wave under a Gaussian, measured in samples.
#[derive(Clone, Copy)]
pub(crate) struct Morlet {
    /// Cycles a sample.
    pub(crate) frequency: f64,
    /// The Gaussian's standard deviation.
    pub(crate) deviation: f64,
}

impl Morlet {
    pub(crate) fn new(frequency: f64, cycles: f64) -> Self {
        Self { frequency, deviation: cycles / (TAU * frequency) }
    }

    /// The samples on either side of the centre.
    pub(crate) fn reach(self) -> usize {
        (DEVIATIONS * self.deviation).ceil() as usize - 1
    }

    /// The wavelet, with a mean of zero and a squared norm of 2, around index 0 of a circle.
    fn on_circle(self, len: usize) -> Vec<Complex64> {
        let mean = (-0.5 * (TAU * self.frequency * self.deviation).powi(2)).exp();
        let (mut values, reach) = (vec![Complex64::ZERO; len], self.reach() as isize);
        for time in -reach..=reach {
            let envelope = (-0.5 * (time as f64 / self.deviation).powi(2)).exp();
            let wave = Complex64::cis(TAU * self.frequency * time as f64) - mean;
            values[time.rem_euclid(len as isize) as usize] = wave * envelope;
        }
        let gain = (2.0 / values.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt();
        values.into_iter().map(|value| value * gain).collect()
    }
}

/// The gains of a wavelet on consecutive bins.
struct Band {
    /// The first of the bins, counted from the most negative frequency.
    first: usize,
    gains: Vec<Complex32>,
}

/// Wavelets, ready for tiles of up to a given number of frames.
pub(crate) struct Bank {
    bands: Vec<Band>,
    /// The samples from one frame to the next.
    step: usize,
    /// The samples that the longest wavelet reaches on either side.
    reach: usize,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Bank {
    pub(crate) fn new(wavelets: &[Morlet], step: usize, frames: usize) -> Result<Self> {
        let reach = wavelets.iter().map(|wavelet| wavelet.reach()).max().unwrap_or(0);
        let folded = quick_length(frames + 2 * reach.div_ceil(step));
        let len = folded * step;
        let exact = FftPlanner::new().plan_fft_forward(len);
        let bands = in_parallel(0..wavelets.len(), |index| {
            let mut gains = wavelets[index].on_circle(len);
            exact.process(&mut gains);
            gains.rotate_left(len / 2);
            let peak = gains.iter().map(Complex64::norm_sqr).fold(0.0, f64::max);
            let matters = |gain: &Complex64| gain.norm_sqr() >= NEGLIGIBLE.powi(2) * peak;
            let first = gains.iter().position(matters).unwrap_or(0);
            let last = gains.iter().rposition(matters).unwrap_or(0);
            let narrow = |gain: Complex64| Complex32::new(gain.re as f32, gain.im as f32);
            Ok(Band {
                first,
                gains: gains[first..=last].iter().map(|gain| narrow(gain / len as f64)).collect(),
            })
        })?;
        let forward = RealFftPlanner::new().plan_fft_forward(len);
        Ok(Self {
            bands,
            step,
            reach,
            forward,
            inverse: FftPlanner::new().plan_fft_inverse(folded),
        })
    }

    /// Fills `out`, which is frame x frequency x channel, with amplitudes from sample `first` on.
    pub(crate) fn amplitudes(
        &self,
        signal: &dyn Signal,
        (trial, first): (usize, usize),
        mut out: ArrayViewMut3<'_, f32>,
    ) -> Result<()> {
        let (frames, lead) = (out.len_of(Axis(0)), self.reach.div_ceil(self.step));
        let start = first as isize - (lead * self.step) as isize;
        let end = first + (frames - 1) * self.step + self.reach + 1;
        let (values, place) = signal.read_existing(trial, start..end as isize)?;
        let groups = values.axis_chunks_iter(Axis(0), CHANNELS_A_TASK);
        in_parallel(
            groups.zip(out.axis_chunks_iter_mut(Axis(2), CHANNELS_A_TASK)),
            |(rows, mut out)| {
                let mut transform = Forward::new(&*self.forward);
                let spectra = Vec::from_iter(rows.outer_iter().map(|row| {
                    Spectrum::of(row.to_slice().expect("in C order"), place.clone(), &mut transform)
                }));
                let mut folded = vec![Complex32::ZERO; self.inverse.len()];
                let mut scratch = vec![Complex32::ZERO; self.inverse.get_inplace_scratch_len()];
                let mut sizes = ndarray::Array2::zeros((spectra.len(), frames));
                for (index, band) in self.bands.iter().enumerate() {
                    for (spectrum, sizes) in spectra.iter().zip(sizes.outer_iter_mut()) {
                        spectrum.fold(band, &mut folded);
                        self.inverse.process_with_scratch(&mut folded, &mut scratch);
                        let sizes = sizes.into_slice().expect("in C order");
                        for (size, value) in sizes.iter_mut().zip(&folded[lead..]) {
                            *size = value.norm_sqr().sqrt() * spectrum.scale;
                        }
                    }
                    out.slice_mut(s![.., index, ..]).assign(&sizes.t());
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}

/// The transform of one channel, from the most negative frequency on.
struct Spectrum {
    bins: Vec<Complex32>,
    /// What the channel was divided by, so that no square leaves the range of `f32`.
    scale: f32,
}

impl Spectrum {
    /// The transform of `row` less its mean, at `place` among zeros. Wavelets ignore the mean, but
    /// it would use up the digits of `f32` and make a step at each end of the recording.
    fn of(row: &[f64], place: Range<usize>, transform: &mut Forward<'_, f32>) -> Self {
        let mean = ndarray::aview1(row).sum() / row.len() as f64;
        let (least, most) = extremes(row);
        let gain = if most > least { 1.0 / (most - least) } else { 0.0 };
        transform.values.fill(0.0);
        for (narrow, value) in transform.values[place].iter_mut().zip(row) {
            *narrow = ((value - mean) * gain) as f32;
        }
        let half = transform.run();
        let negative = half[1..].iter().rev().map(Complex32::conj);
        let bins = negative.chain(half[..half.len() - 1].iter().copied()).collect();
        Self { bins, scale: (most - least) as f32 }
    }

    /// The product with `band`, wrapped around `folded`.
    fn fold(&self, band: &Band, folded: &mut [Complex32]) {
        folded.fill(Complex32::ZERO);
        // Where the wrapping starts turns the phase of the result, and leaves its size as it is.
        let bins = self.bins[band.first..].chunks(folded.len());
        for (bins, gains) in bins.zip(band.gains.chunks(folded.len())) {
            for ((sum, bin), gain) in folded.iter_mut().zip(bins).zip(gains) {
                *sum += bin * gain;
            }
        }
    }
}
