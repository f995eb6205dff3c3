//! The wgpu backend of Tenfold.
//!
//! A [`Gpu`] is an open device with its pipelines and spare buffers. A [`GpuBackend`] runs one
//! job's passes on it. Each pass declares the buffers that it needs, has the planner cut the
//! tensor into tiles that fit, and records a few dispatches for each tile.

mod adapter;
mod backend;
mod commands;
mod device;
mod encoding;
mod fill;
mod input;
mod job;
mod measure;
mod output;
mod pass;
mod passes;
mod pool;
mod read_ahead;
mod resident;
mod route;
mod small;
mod steps;
mod tune;
mod wait;

pub use adapter::{AdapterInfo, AdapterKind, adapters};
pub use backend::GpuBackend;
pub use device::Gpu;
pub use measure::Ceilings;
#[doc(hidden)]
pub use tune::{TRIALS, Trial};
pub use tune::{Timed, TuneSettings, Tuned, TunedKernel};
pub use wgpu;
