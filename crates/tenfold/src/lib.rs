//! Tensor decompositions on any GPU or CPU, at any size.
//!
//! Each method is a function of a tensor, the method's settings and the [`Options`] that all
//! methods share. The tensor may be any `ndarray` array or view, which is never copied, or a file
//! from [`open`], which need not fit in memory.
//!
//! ```
//! use tenfold::ndarray::Array3;
//! use tenfold::{Options, TuckerSettings};
//!
//! let x = Array3::from_shape_fn((40, 30, 20), |(i, j, k)| (0.1 * (i + j + k) as f32).sin());
//! let model = tenfold::tucker(&x, &TuckerSettings::ranks([2, 2, 2]), &Options::default())?;
//!
//! assert_eq!(model.core.shape(), [2, 2, 2]);
//! assert!(model.report.fit.relative_error.unwrap() < 1e-5);
//! let again = model.reconstruct(&Options::default())?.to_array::<f32>()?;
//! assert!((again[[3, 4, 5]] - x[[3, 4, 5]]).abs() < 1e-4);
//! # Ok::<(), tenfold::Error>(())
//! ```

pub mod bench;
mod cocluster;
mod components;
mod cp;
mod devices;
mod eeg;
mod engine;
mod export;
mod fitted;
mod methods;
mod new_data;
mod options;
mod page;
mod prepare;
mod products;
mod reconstruct;
mod report;
mod tune;
mod verify;

pub use cocluster::*;
pub use components::*;
pub use cp::*;
pub use devices::{DeviceInfo, devices, to_device};
pub use eeg::{prepare_eeg, tfr};
pub use fitted::{AnyFitted, Fitted, InputInfo, load};
pub use methods::{fit, fit_any, nmf, svd, tucker};
pub use ndarray;
pub use options::{Device, Options, Precision, parse_memory_limit};
pub use prepare::prepare;
pub use products::{gram, mode_product, multi_mode_product};
pub use report::Report;
pub use tenfold_core::{
    Access, Axis, AxisKind, ChannelType, Contrast, Element, ElementType, Error, Event, Float, Flow,
    LargePages, Layout, Loss, Metadata, Monitor, Observer, Progress, Real, Record, Result, Source,
    Stats, Strides, Tensor, shape_text,
};
pub use tenfold_decompose::*;
pub use tenfold_eeg::*;
pub use tenfold_gpu::{AdapterInfo, AdapterKind, Ceilings, Gpu, wgpu};
pub use tenfold_io::{self as io, Selection, open};
pub use tune::{Timed, TuneSettings, Tuned, TunedKernel, tune};
pub use verify::{Verification, verify};

/// The manual's examples in Rust, which run as this crate's doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/cocluster.md")]
    mod cocluster {}
    #[doc = include_str!("../../../docs/rust.md")]
    mod rust {}
    #[doc = concat!("```\n", include_str!("../examples/own_device.rs"), "```")]
    mod own_device {}
}
