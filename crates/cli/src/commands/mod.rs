//! One module for each command or family of commands.

pub mod basic;
pub mod bench;
pub mod cocluster;
pub mod components;
pub mod cp;
pub mod demo;
pub mod devices;
pub mod files;
pub mod reconstruct;
pub mod report;
pub mod running_pca;
pub mod tfr;
pub mod transform;
pub mod tune;
