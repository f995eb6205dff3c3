//! File readers and writers, and the model file of Tenfold.
//!
//! [`open`] reads a tensor lazily, at its stored width. Everything is written through an
//! [`Output`], which never leaves a partial file under the final name.

mod blob;
mod bytes;
mod codecs;
mod draft;
mod eeg;
mod fields;
mod hdf5;
mod images;
mod limits;
mod mat;
mod model;
mod npy;
mod npz;
mod open;
mod output;
mod pieces;
mod sources;
mod stack;
mod text;
mod tree;
mod zarr;

pub use bytes::in_file;
pub use model::{is_model, read_model};
pub use open::{Selection, open};
pub use output::{Output, TensorFormat};
pub use stack::open_all;
pub use text::write_table;
