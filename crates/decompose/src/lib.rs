//! The algorithms of Tenfold, written once for every backend.
//!
//! Each is a host loop over the passes of a [`Job`]. Whatever is small is done in `f64` on the
//! host, in matrices that have one *row* for each component.

mod canonical;
mod cocluster;
mod components;
mod cp;
mod equations;
mod factored;
mod input;
mod job;
mod krylov;
mod method;
mod missing;
mod momentum;
mod new_data;
mod nmf;
mod nonnegative;
mod prepare;
mod products;
mod registry;
mod room;
mod stopping;
mod subspace;
mod svd;
mod tucker;
mod unfolding;

pub use cocluster::*;
pub use components::*;
pub use cp::*;
pub use factored::Folding;
pub use job::Job;
pub use method::{Factor, Fit, Method, Model, Modes};
pub use nmf::*;
pub use prepare::{Mask, Preparation, Runs, Span, Steps};
pub use products::{gram, multi_mode_product};
pub use registry::{AnyMethod, Entry};
pub use svd::{Svd, SvdSettings};
pub use tucker::*;

/// Every method, for callers that know one only by name.
fn entries() -> impl Iterator<Item = &'static Entry> {
    const BASIC: &[Entry] =
        &[Entry::of::<SvdSettings>(), Entry::of::<NmfSettings>(), Entry::of::<TuckerSettings>()];
    [BASIC, cp::METHODS, components::METHODS, cocluster::METHODS].into_iter().flatten()
}
