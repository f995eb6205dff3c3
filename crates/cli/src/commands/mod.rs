//! One module for each command or family of commands.

pub mod basic;
pub mod bench;
pub mod cocluster;
pub mod components;
pub mod cp;
pub mod demo;
pub mod devices;
pub mod eeg;
pub mod files;
pub mod reconstruct;
pub mod report;
pub mod tune;
