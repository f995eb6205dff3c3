//! The workloads of `tenfold bench` under Criterion, on the CPU and on a real GPU if there is one.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use tenfold::bench::{Stand, WORKLOADS};
use tenfold::{Options, Result};

/// More than the caches of most processors hold.
const BYTES: usize = 128 << 20;

fn main() -> Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let devices = tenfold::devices().into_iter();
    for device in devices.filter(|device| !["software", "reference"].contains(&&*device.kind)) {
        let stand = Stand::new(&Options::on(device.id.parse()?))?;
        let mut group = criterion.benchmark_group(&device.id);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Bytes(BYTES as u64));
        for workload in WORKLOADS {
            // Set up on first use, so that a workload that is filtered out costs nothing.
            let mut case = None;
            let prepare = || stand.prepare(workload, &stand.data(&workload.shape(BYTES))?);
            group.bench_function(workload.name, |bencher| {
                let case = case.get_or_insert_with(|| prepare().expect("the workload is set up"));
                bencher.iter(|| black_box(case.run().expect("the workload runs")));
            });
        }
    }
    criterion.final_summary();
    Ok(())
}
