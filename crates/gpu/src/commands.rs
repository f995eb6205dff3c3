//! Recording, submitting and waiting.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use tenfold_core::{Counter, Result};
use tenfold_plan::grid;
use tenfold_shaders::params::Params;
use tenfold_shaders::{Choices, Kernel};
use wgpu::{MapMode, WriteOnly};

use crate::device::lock;
use crate::job::Job;
use crate::pool::{Buffer, Role};

/// The most dispatches in one submission.
const DISPATCHES: usize = 32;

/// The most unfinished submissions of a job, which bounds the work left behind by cancelling.
const IN_FLIGHT: usize = 16;

/// The buffers of one dispatch. Those left out are not touched.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings<'a> {
    pub(crate) x: Option<&'a wgpu::Buffer>,
    pub(crate) y: Option<&'a wgpu::Buffer>,
    pub(crate) small: Option<&'a wgpu::Buffer>,
    pub(crate) out: Option<&'a wgpu::Buffer>,
    pub(crate) partials: Option<&'a wgpu::Buffer>,
}

/// A stream of work for the device.
pub(crate) struct Commands<'j> {
    pub(crate) job: &'j Arc<Job>,
    encoder: Option<wgpu::CommandEncoder>,
    params_buffer: Buffer,
    params: Vec<u8>,
    params_pitch: usize,
    /// The values and multiply-adds recorded since the last submission.
    values: usize,
    work: usize,
    /// The values that the device has finished, and that the monitor has not heard of.
    finished: Arc<AtomicUsize>,
}

impl<'j> Commands<'j> {
    pub(crate) fn new(job: &'j Arc<Job>) -> Result<Self> {
        let alignment = job.gpu.0.limits.min_uniform_buffer_offset_alignment as usize;
        let params_pitch = size_of::<Params>().next_multiple_of(alignment);
        Ok(Self {
            job,
            encoder: None,
            params_buffer: Buffer::new(job, Role::Params, DISPATCHES * params_pitch)?,
            params: Vec::new(),
            params_pitch,
            values: 0,
            work: 0,
            finished: Arc::default(),
        })
    }

    /// The memory that this takes itself.
    pub(crate) fn own_bytes(&self) -> usize {
        self.params_buffer.size() as usize
    }

    pub(crate) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        let device = self.job.gpu.device();
        self.encoder.get_or_insert_with(|| device.create_command_encoder(&Default::default()))
    }

    pub(crate) fn dispatch(
        &mut self,
        (kernel, choices): (Kernel, Choices),
        groups: usize,
        params: &impl Pod,
        bindings: Bindings<'_>,
    ) -> Result<()> {
        let Job { gpu, monitor, stopwatch, .. } = &**self.job;
        let pipeline = gpu.pipeline(kernel, choices, monitor)?;
        if self.params.len() == DISPATCHES * self.params_pitch {
            self.submit()?;
        }
        let offset = self.params.len();
        self.params.extend_from_slice(bytemuck::bytes_of(params));
        self.params.resize(offset + self.params_pitch, 0);

        let [input, out, partials] = &gpu.interface().blanks;
        let [x, y, small] = [bindings.x, bindings.y, bindings.small].map(|b| b.unwrap_or(input));
        let (out, partials) = (bindings.out.unwrap_or(out), bindings.partials.unwrap_or(partials));
        let uniform = wgpu::BufferBinding {
            buffer: &self.params_buffer,
            offset: offset as u64,
            size: wgpu::BufferSize::new(self.params_pitch as u64),
        };
        let storage = [x, x, y, y, small, out, partials].map(wgpu::Buffer::as_entire_binding);
        let resources = [wgpu::BindingResource::Buffer(uniform)].into_iter().chain(storage);
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let group = gpu.device().create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &gpu.interface().bindings,
            entries: &Vec::from_iter((0..).zip(resources).map(entry)),
        });

        let mut stopwatch = lock(stopwatch);
        let mut pass = self.encoder().begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some(kernel.kind.name()),
            timestamp_writes: stopwatch.as_mut().and_then(|stopwatch| stopwatch.next_lap()),
        });
        let [across, down] =
            grid(groups, gpu.0.limits.max_compute_workgroups_per_dimension as usize);
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(across as u32, down as u32, 1);
        monitor.count(Counter::Dispatches, 1);
        Ok(())
    }

    /// Copies `bytes`, rounded up to whole words, between two places.
    pub(crate) fn copy(
        &mut self,
        from: (&wgpu::Buffer, usize),
        to: (&wgpu::Buffer, usize),
        bytes: usize,
    ) {
        let size = bytes.next_multiple_of(4) as u64;
        self.encoder().copy_buffer_to_buffer(from.0, from.1 as u64, to.0, to.1 as u64, size);
    }

    /// Has `fill` write `bytes` into `staging`, once the device is done with it, and sends them on.
    /// Submit before `staging` is used again.
    pub(crate) fn upload(
        &mut self,
        staging: &Buffer,
        to: (&wgpu::Buffer, usize),
        bytes: usize,
        fill: impl FnOnce(WriteOnly<'_, [u8]>) -> Result<()>,
    ) -> Result<()> {
        let range = self.map(staging, MapMode::Write, bytes, false)?;
        let mut view = range.get_mapped_range_mut().map_err(|cause| self.job.gpu.failure(cause))?;
        fill(view.slice(..bytes))?;
        drop(view);
        unmap(staging);
        self.copy((staging, 0), to, bytes);
        self.job.monitor.count(Counter::BytesUploaded, bytes);
        Ok(())
    }

    /// Reads the `bytes` that a submitted copy puts into `landing`. If they are the `last`, no
    /// other work of this job is under way.
    pub(crate) fn receive<T>(
        &mut self,
        landing: &Buffer,
        bytes: usize,
        last: bool,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let range = self.map(landing, MapMode::Read, bytes, last)?;
        let view = range.get_mapped_range().map_err(|cause| self.job.gpu.failure(cause))?;
        let result = read(&view[..bytes]);
        drop(view);
        unmap(landing);
        Ok(result)
    }

    /// Finishes all the work, and fills `out` from a place on the device: in one wait, if the
    /// budget has room.
    pub(crate) fn download(&mut self, from: (&wgpu::Buffer, usize), out: &mut [u8]) -> Result<()> {
        // Buffer sizes are rounded up, so an eighth of what is free stays unasked.
        let room = (self.job.budget.free() / 8 * 7).saturating_sub(512) / 8 * 8;
        let step = out.len().min(room.clamp(8, 16 << 20));
        let landing = Buffer::new(self.job, Role::Download, step)?;
        for (index, out) in out.chunks_mut(step).enumerate() {
            self.copy((from.0, from.1 + index * step), (&landing, 0), out.len());
            self.submit()?;
            self.receive(&landing, out.len(), true, |bytes| out.copy_from_slice(bytes))?;
        }
        Ok(())
    }

    /// Makes room in this submission for `work` multiply-adds.
    pub(crate) fn expect(&mut self, work: usize) -> Result<()> {
        if self.work + work > self.job.gpu.submission_work() {
            self.submit()?;
        }
        self.work += work;
        Ok(())
    }

    /// Notes that the work recorded so far completes `values` more of the pass.
    pub(crate) fn progress(&mut self, values: usize) {
        self.values += values;
    }

    pub(crate) fn submit(&mut self) -> Result<()> {
        let Some(encoder) = self.encoder.take() else { return Ok(()) };
        let (in_flight, finished) = (self.job.in_flight.clone(), self.finished.clone());
        self.job.wait_until(false, &finished, || in_flight.load(Relaxed) < IN_FLIGHT)?;

        let queue = &self.job.gpu.0.queue;
        if !self.params.is_empty() {
            queue.write_buffer(&self.params_buffer, 0, &self.params);
            self.params.clear();
        }
        queue.submit([encoder.finish()]);
        in_flight.fetch_add(1, Relaxed);
        let values = std::mem::take(&mut self.values);
        queue.on_submitted_work_done(move || {
            finished.fetch_add(values, Relaxed);
            in_flight.fetch_sub(1, Relaxed);
        });
        self.work = 0;
        Ok(())
    }

    /// Submits, and waits for all of it.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.submit()?;
        self.job.wait_until(true, &self.finished, || self.job.in_flight.load(Relaxed) == 0)
    }

    fn map<'b>(
        &self,
        buffer: &'b Buffer,
        mode: MapMode,
        bytes: usize,
        last: bool,
    ) -> Result<wgpu::BufferSlice<'b>> {
        let range = buffer.slice(..bytes.next_multiple_of(8) as u64);
        let outcome = Arc::new(OnceLock::new());
        let callback = outcome.clone();
        buffer.mapped.store(true, Relaxed);
        range.map_async(mode, move |result| drop(callback.set(result)));
        self.job.wait_until(last, &self.finished, || outcome.get().is_some())?;
        outcome.wait().clone().map(|()| range).map_err(|cause| self.job.gpu.failure(cause))
    }
}

fn unmap(buffer: &Buffer) {
    buffer.unmap();
    buffer.mapped.store(false, Relaxed);
}
