//! The WGSL kernels of Tenfold.
//!
//! A [`Kernel`] is the template of one [`Kind`] in `wgsl/`, and one [`Shape`] from a fixed table.
//! [`Choices`] then fix, for one pipeline, how its operands are stored and which map it applies.
//! The busiest kernels have a few [`Variant`]s.

mod choices;
mod kernel;
pub mod params;
mod shape;
mod source;
mod variant;

pub use choices::{Choices, Format, Operation, Stored, TermsBy, Walk};
pub use kernel::{Kernel, Kind};
pub use shape::Shape;
pub use variant::Variant;
