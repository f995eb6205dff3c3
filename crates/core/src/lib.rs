//! Tensors, sources and the backend trait of Tenfold.
//!
//! A [`Tensor`] is a [`Layout`] over a [`Source`] of stored values. A [`Backend`] runs a few
//! passes over tensors, and every algorithm is a host loop over those passes.

mod affine;
mod backend;
mod budget;
mod decode;
mod element;
mod error;
mod layout;
mod metadata;
mod monitor;
mod pages;
mod record;
mod simd;
mod source;
mod store;
mod strided;
mod summary;
mod tensor;
mod threads;
mod views;

pub use affine::Affine;
pub use backend::{
    Backend, Compared, Comparison, Contrast, FLOOR, Loss, Map, Penalty, Rule, Totals, WeightSums,
};
pub use budget::{Budget, Lease};
pub use element::{Element, ElementType, Float, Real};
pub use error::{Error, Result};
pub use layout::{Layout, Runs, View, no_such_mode, shape_text};
pub use metadata::{Axis, AxisKind, ChannelType, Event, Metadata};
pub use monitor::{Counter, Flow, Monitor, Observer, Progress, Stats};
pub use pages::LargePages;
pub use record::Record;
pub use simd::simd;
pub use source::{Access, Source};
pub use store::Store;
pub use strided::Strides;
pub use summary::Summary;
pub use tensor::Tensor;
pub use threads::{in_parallel, thread_count};
