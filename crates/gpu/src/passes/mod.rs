//! The passes of the backend trait, each as a few steps over every tile.

pub(crate) mod compare;
pub(crate) mod contract;
pub(crate) mod halves;
mod linear;
pub(crate) mod scan;
pub(crate) mod sweep;
