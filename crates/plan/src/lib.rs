//! The tile planner of Tenfold.
//!
//! [`plan`] cuts an unfolding into [`Tile`]s of whole fibres, as large as a device's [`Limits`]
//! allow for the buffers that a pass [`Need`]s. [`Pages`] say what stays on the device between
//! passes, and which [`Piece`]s of a tile are there. Nothing here touches a device or a value.

mod grid;
mod pages;
mod tiles;

pub use grid::grid;
pub use pages::{Pages, Piece, pinned_bytes, workspace};
pub use tiles::{Limits, Need, Plan, Refusal, SLACK, Tile, buffer_size, plan};
