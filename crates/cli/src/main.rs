//! The `tenfold` command. It converts arguments and presents results; the library does the rest.

mod arguments;
mod commands;
mod fitting;
mod input;
mod output;
mod print;
mod progress;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::print::Printer;

#[global_allocator]
static ALLOCATOR: tenfold::LargePages = tenfold::LargePages;

/// Tensor decompositions on any GPU or CPU, at any size.
#[derive(Parser)]
#[command(name = "tenfold", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Make an EEG-like tensor, decompose it, and show the result
    Demo(commands::demo::Demo),
    /// List the devices that jobs can run on
    Devices,
    #[command(flatten)]
    Files(commands::files::Command),
    #[command(flatten)]
    Basic(commands::basic::Command),
    #[command(flatten)]
    Cp(commands::cp::Command),
    #[command(flatten)]
    Components(commands::components::Command),
    /// PCA of a set of samples that grows and shrinks, kept in a file
    #[command(subcommand)]
    RunningPca(commands::running_pca::Command),
    #[command(flatten)]
    Cocluster(commands::cocluster::Command),
    /// Split a recording into frequencies, by Morlet wavelets
    Tfr(commands::tfr::Tfr),
    /// Write the features of new data under a fitted model
    Transform(commands::transform::Transform),
    /// Write the tensor that a model stands for
    Reconstruct(commands::reconstruct::Reconstruct),
    /// Draw a model as one HTML page
    Report(commands::report::Report),
    /// Time each pass and algorithm on the GPU and the CPU, and check that they agree
    Bench(commands::bench::Bench),
    /// Time the variants of each GPU kernel, and keep the fastest for later jobs
    Tune(commands::tune::Tune),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let printer = Printer { json: cli.json };
    let outcome = match cli.command {
        Command::Demo(demo) => demo.run(printer),
        Command::Devices => commands::devices::run(printer),
        Command::Files(command) => command.run(printer),
        Command::Basic(command) => command.run(printer),
        Command::Cp(command) => command.run(printer),
        Command::Components(command) => command.run(printer),
        Command::RunningPca(command) => command.run(printer),
        Command::Cocluster(command) => command.run(printer),
        Command::Tfr(tfr) => tfr.run(printer),
        Command::Transform(transform) => transform.run(printer),
        Command::Reconstruct(reconstruct) => reconstruct.run(printer),
        Command::Report(report) => report.run(printer),
        Command::Bench(bench) => bench.run(printer),
        Command::Tune(tune) => tune.run(printer),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    print::tell("error", [error]);
    ExitCode::FAILURE
}
