//! File readers and the model file of Tenfold.
//!
//! [`open`] reads a tensor lazily, at its stored width. Everything is written through an
//! [`Output`], which never leaves a partial file under the final name.

mod bytes;
mod model;
mod npy;
mod open;
mod output;

pub use model::{is_model, read_model};
pub use open::{Selection, open};
pub use output::Output;
