//! Timing kernels, and measuring the limits that a device sets on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tenfold_core::{Layout, Result, Runs, Tensor};
use tenfold_plan::SLACK;
use tenfold_shaders::params::Ceiling;
use tenfold_shaders::{Choices, Kind};

use crate::commands::{Bindings, Commands};
use crate::device::lock;
use crate::encoding::Encoding;
use crate::fill::fill;
use crate::job::Job;
use crate::pool::{Buffer, Role};
use crate::{AdapterKind, Gpu, GpuBackend};

/// A measurement repeats its work until it lasts this long.
const LONG_ENOUGH: Duration = Duration::from_millis(100);

/// Timestamps on either side of each dispatch.
pub(crate) struct Stopwatch {
    queries: wgpu::QuerySet,
    used: u32,
}

impl Stopwatch {
    pub(crate) fn next_lap(&mut self) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.used += 2;
        (self.used <= wgpu::QUERY_SET_MAX_QUERIES).then_some(wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(self.used - 2),
            end_of_pass_write_index: Some(self.used - 1),
        })
    }
}

pub(crate) fn timed<T>(
    job: &Arc<Job>,
    passes: impl FnOnce() -> Result<T>,
) -> Result<(T, Option<Duration>)> {
    let (device, count) = (job.gpu.device(), wgpu::QUERY_SET_MAX_QUERIES);
    *lock(&job.stopwatch) =
        device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
            Stopwatch { queries: device.create_query_set(&descriptor), used: 0 }
        });
    let result = passes();
    let stopwatch = lock(&job.stopwatch).take().filter(|watch| (1..=count).contains(&watch.used));
    let result = result?;
    let Some(Stopwatch { queries, used }) = stopwatch else { return Ok((result, None)) };

    let mut laps = vec![[0u64; 2]; used as usize / 2];
    let resolved = Buffer::new(job, Role::Timestamps, size_of_val(&*laps))?;
    let mut commands = Commands::new(job)?;
    commands.encoder().resolve_query_set(&queries, 0..used, &resolved, 0);
    commands.download((&resolved, 0), bytemuck::cast_slice_mut(&mut laps))?;
    let ticks: u64 = laps.iter().map(|[start, end]| end.saturating_sub(*start)).sum();
    let nanoseconds = ticks as f64 * f64::from(job.gpu.0.queue.get_timestamp_period());
    Ok((result, Some(Duration::from_nanos(nanoseconds as u64))))
}

/// The most that a device can do, as measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ceilings {
    /// Bytes read plus bytes written in a second, by a kernel that copies.
    pub copy_bytes_per_second: f64,
    /// `f32` operations in a second, counting two for a multiply-add.
    pub flops: f64,
    /// Bytes in a second from host memory to the device.
    pub upload_bytes_per_second: f64,
}

impl Gpu {
    /// Measures the device, which takes about a second.
    pub fn ceilings(&self) -> Result<Ceilings> {
        GpuBackend::new(self, Some(usize::MAX), Arc::default())?.ceilings()
    }
}

pub(crate) fn ceilings(job: &Arc<Job>) -> Result<Ceilings> {
    const ROUNDS: usize = 256;
    const FMAS_A_THREAD: usize = 64 * ROUNDS;
    let gpu = &job.gpu;
    // On a real device, larger than any cache.
    let wanted = if gpu.info().kind == AdapterKind::Software { 16 << 20 } else { 256 << 20 };
    let bytes = (gpu.binding() - SLACK).min(wanted).min(job.budget.limit() / 5) / 16 * 16;
    let (from, to) =
        (Buffer::new(job, Role::Storage, bytes)?, Buffer::new(job, Role::Storage, bytes)?);
    let mut commands = Commands::new(job)?;

    let step = bytes.min(16 << 20);
    let ring = [Buffer::new(job, Role::Upload, step)?, Buffer::new(job, Role::Upload, step)?];
    let values = Tensor::new(vec![0.5f32; bytes / 4], Layout::c(&[bytes / 4])?);
    let uploads = rate(&mut commands, |commands, turn| {
        let offset = turn % (bytes / step) * step;
        let runs = Runs::one(offset / 4, step / 4);
        let encoding = Encoding::of(&values);
        commands.upload(&ring[turn % 2], (&from, offset), step, |out| {
            fill(&values, &encoding, runs, 0, out)
        })
    })?;

    let bindings = Bindings { x: Some(&from), out: Some(&to), ..Bindings::default() };
    let mut dispatches = |vectors: usize, rounds: usize| {
        let params =
            Ceiling { vectors: vectors as u32, rounds: rounds as u32, ..Ceiling::default() };
        let groups = vectors.div_ceil(Kind::Ceiling.kernel().shape.threads);
        let pipeline = (Kind::Ceiling.kernel(), Choices::default());
        rate(&mut commands, |commands, _| commands.dispatch(pipeline, groups, &params, bindings))
    };
    let threads = (gpu.submission_work() / FMAS_A_THREAD).min(bytes / 16);
    Ok(Ceilings {
        copy_bytes_per_second: dispatches(bytes / 16, 0)? * (2 * bytes) as f64,
        flops: dispatches(threads, ROUNDS)? * (2 * threads * FMAS_A_THREAD) as f64,
        upload_bytes_per_second: uploads * step as f64,
    })
}

/// How many times in a second the device does the work that `record` gives it, once warm.
fn rate(
    commands: &mut Commands<'_>,
    mut record: impl FnMut(&mut Commands<'_>, usize) -> Result<()>,
) -> Result<f64> {
    let mut count = 1;
    loop {
        let start = Instant::now();
        for turn in 0..count {
            record(commands, turn)?;
            commands.submit()?;
        }
        commands.finish()?;
        if count > 1 && start.elapsed() >= LONG_ENOUGH {
            return Ok(count as f64 / start.elapsed().as_secs_f64());
        }
        count *= 2;
    }
}
