//! `tune`.

use clap::Args;
use tenfold::{AdapterInfo, Result, TuneSettings, Tuned, TunedKernel, tune};

use crate::arguments::Running;
use crate::print::{Printer, table};

#[derive(Args)]
pub struct Tune {
    /// Only the kernels whose names hold this text, or `rates`
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    #[command(flatten)]
    running: Running,
}

impl Tune {
    pub fn run(self, printer: Printer) -> Result<()> {
        let tuned = tune(&TuneSettings { only: self.only }, &self.running.options())?;
        printer.print(&tuned, text(&tuned))
    }
}

fn text(Tuned { adapter, software, timestamps, cache, ceilings, kernels }: &Tuned) -> String {
    let AdapterInfo { name, api, driver, .. } = adapter;
    let heading = super::bench::adapter_heading(name, &format!("{api}, {driver}"), *software);
    let time = if *timestamps { "ms in kernels" } else { "ms on the host" };
    let titles = Vec::from(["kernel", "variant", time].map(String::from));
    let lines = Vec::from_iter([titles].into_iter().chain(kernels.iter().flat_map(rows)));
    let table = if kernels.is_empty() { String::new() } else { table(&lines) + "\n\n" };
    let rates = ceilings.map_or(String::new(), |rates| {
        let (flops, upload) = (rates.flops / 1e9, rates.upload_bytes_per_second / 1e9);
        format!("It does {flops:.0} GFLOP/s, and uploads {upload:.1} GB/s\n")
    });
    format!("{heading}\n{table}{rates}The results are saved in {}", cache.display())
}

fn rows(kernel: &TunedKernel) -> impl Iterator<Item = Vec<String>> {
    kernel.variants.iter().enumerate().map(|(index, variant)| {
        let name = if index == 0 { kernel.name } else { "" };
        let verdict = match variant.agrees {
            true if variant.name == kernel.chosen => "chosen",
            true => "",
            false => "wrong on this driver",
        };
        let time = format!("{:8.3}", variant.seconds * 1e3);
        vec![name.into(), variant.name.clone(), time, verdict.into()]
    })
}
