//! Lazy filters, epochs and wavelets for EEG recordings.
//!
//! Each step is a `Signal` that reads a stretch of time from the step before it.
//! The last one becomes a tensor whose tiles are such stretches, so a recording of any length is
//! read once, in order, and in bounded memory.

mod channels;
mod epochs;
mod filter;
mod fourier;
mod montage;
mod positions;
mod recording;
mod settings;
mod signal;
mod steps;
mod tfr;
mod tiles;
mod wavelets;

pub use montage::Montage;
pub use positions::standard_position;
pub use recording::is_recording;
pub use settings::{
    Amplitude, Baseline, Channels, EegSteps, Frequencies, Interval, Measure, Reference, TfrSettings,
};
pub use steps::Prepared;
