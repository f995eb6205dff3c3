//! Coclustering.

use clap::Subcommand;
use tenfold::Result;

use crate::print::Printer;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _: Printer) -> Result<()> {
        match self {}
    }
}
