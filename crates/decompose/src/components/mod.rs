//! Component analysis: PCA, ICA and MWCA.

mod centred;
mod dimension;
mod ica;
mod likelihood;
mod maps;
mod mwca;
mod pca;
mod principal;
mod rank;
mod rotation;
mod running;
mod scatter;
mod settling;
mod sparse;
mod variables;

pub use dimension::Components;
pub use ica::{Ica, IcaMethod, IcaSettings};
pub use mwca::{CompressedMode, ModeMethod, MwcaSettings, TwoWay};
pub use pca::{Pca, PcaSettings};
pub use running::{RunningPca, RunningPcaSettings};

use crate::Entry;

pub(crate) const METHODS: &[Entry] = &[
    Entry::of::<PcaSettings>(),
    Entry::of::<IcaSettings>(),
    Entry::of::<MwcaSettings>(),
    Entry::of::<RunningPcaSettings>(),
];
