//! `bench`.

use clap::Args;
use tenfold::bench::{BenchSettings, GpuResults, Results, Row, bench};
use tenfold::{Error, Result, shape_text};

use crate::arguments::Running;
use crate::print::{Printer, table};

#[derive(Args)]
pub struct Bench {
    /// The size of each tensor, such as 1GiB; the default suits the device
    #[arg(long, value_name = "SIZE", value_parser = tenfold::parse_memory_limit)]
    size: Option<usize>,
    /// Only the workloads whose names hold this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    #[command(flatten)]
    running: Running,
}

impl Bench {
    pub fn run(self, printer: Printer) -> Result<()> {
        let settings = BenchSettings { size: self.size, only: self.only };
        let results = bench(&settings, &self.running.options())?;
        printer.print(&results, text(&results))?;
        match results.rows.iter().find(|row| row.gpu.as_ref().is_some_and(|gpu| !gpu.agrees)) {
            Some(row) => Err(Error::Device(format!("the two devices disagree on {}", row.name))),
            None => Ok(()),
        }
    }
}

fn text(Results { cpu, gpu, rows }: &Results) -> String {
    let mut heading = format!("CPU: {} ({})\n", cpu.name, cpu.details);
    let mut titles = vec!["workload", "shape", "CPU ms"];
    match gpu {
        Some(gpu) => {
            heading += &adapter_text(gpu);
            let time = if gpu.software { "software ms" } else { "GPU ms" };
            titles.extend([time, "in kernels", "speed-up", "of ceiling", "difference"]);
        }
        None => heading += "No GPU was timed.\n",
    }
    let titles = titles.into_iter().map(String::from).collect();
    let lines = Vec::from_iter([titles].into_iter().chain(rows.iter().map(cells)));
    format!("{heading}\n{}", table(&lines))
}

/// The lines that name an adapter, and warn if it is a software one.
pub fn adapter_heading(name: &str, details: &str, software: bool) -> String {
    let (title, caveat) = match software {
        true => ("Software adapter", "It runs on the CPU, so its times say nothing of any GPU.\n"),
        false => ("GPU", ""),
    };
    format!("{title}: {name} ({details})\n{caveat}")
}

fn adapter_text(GpuResults { name, details, software, ceilings }: &GpuResults) -> String {
    format!(
        "{}Ceilings: copy {:.1} GB/s, f32 {:.1} GFLOP/s, upload {:.1} GB/s\n",
        adapter_heading(name, details, *software),
        ceilings.copy_bytes_per_second / 1e9,
        ceilings.flops / 1e9,
        ceilings.upload_bytes_per_second / 1e9,
    )
}

fn cells(row: &Row) -> Vec<String> {
    let time = |seconds: f64| format!("{:8.2}", seconds * 1e3);
    let mut cells = vec![row.name.into(), shape_text(&row.shape), time(row.cpu_seconds)];
    if let Some(gpu) = &row.gpu {
        cells.extend([
            time(gpu.seconds),
            gpu.kernel_seconds.map(time).unwrap_or_default(),
            format!("{:6.2}x", gpu.speedup),
            format!("{:3.0}% {}", gpu.share_of_ceiling * 100.0, gpu.bound),
            format!("{:.0e}{}", gpu.difference, if gpu.agrees { "" } else { " DISAGREE" }),
        ]);
    }
    cells
}
