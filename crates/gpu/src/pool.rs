//! Buffers that go back to their device when dropped, so that iterations create none.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use tenfold_core::{Counter, Error, Lease, Result};
use tenfold_plan::buffer_size;
use wgpu::BufferUsages as Usages;

use crate::Gpu;
use crate::device::lock;
use crate::job::Job;

/// The bytes of spare buffers that a device keeps beyond what its job's limit has room for.
pub(crate) const SPARE: usize = 32 << 20;

/// What a buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Storage,
    Params,
    Upload,
    Download,
    Timestamps,
}

impl Role {
    fn usage(self) -> Usages {
        match self {
            Self::Storage => Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST,
            Self::Params => Usages::UNIFORM | Usages::COPY_DST,
            Self::Upload => Usages::MAP_WRITE | Usages::COPY_SRC,
            Self::Download => Usages::MAP_READ | Usages::COPY_DST,
            Self::Timestamps => Usages::QUERY_RESOLVE | Usages::COPY_SRC,
        }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Oldest first.
    spare: VecDeque<wgpu::Buffer>,
    spare_bytes: usize,
    lent_bytes: usize,
    /// Set only to simulate a full device.
    pub(crate) capacity: Option<usize>,
}

impl Pool {
    fn reuse(&mut self, role: Role, size: usize) -> Option<wgpu::Buffer> {
        let like = |raw: &wgpu::Buffer| raw.size() == size as u64 && raw.usage() == role.usage();
        let raw = self.spare.remove(self.spare.iter().rposition(like)?)?;
        self.spare_bytes -= size;
        Some(raw)
    }

    /// Frees the oldest spare buffers, until they take at most `bytes`, and says if it freed any.
    pub(crate) fn trim(&mut self, bytes: usize) -> bool {
        let frees = self.spare_bytes > bytes;
        while self.spare_bytes > bytes
            && let Some(raw) = self.spare.pop_front()
        {
            self.spare_bytes -= raw.size() as usize;
        }
        frees
    }
}

/// A buffer that counts against a job's budget. It must outlive the submission of its last use.
pub(crate) struct Buffer {
    raw: wgpu::Buffer,
    gpu: Gpu,
    job: Weak<Job>,
    lease: Option<Lease>,
    /// A buffer that an error leaves mapped is not reused.
    pub(crate) mapped: AtomicBool,
}

impl Buffer {
    /// A buffer with room for `bytes`, and any contents.
    pub(crate) fn new(job: &Arc<Job>, role: Role, bytes: usize) -> Result<Self> {
        let gpu = &job.gpu;
        let size = buffer_size(bytes, gpu.binding());
        let lease = job.budget.lease(size);
        let fresh = |spare: usize| {
            // Queued work keeps a freed buffer's memory.
            if lock(&gpu.0.pool).trim(spare) {
                job.settle()?;
            }
            create(gpu, &lock(&gpu.0.pool), role, size)
        };
        let reused = lock(&gpu.0.pool).reuse(role, size);
        let raw = match reused {
            Some(raw) => raw,
            None => {
                job.monitor.count(Counter::DeviceObjects, 1);
                // Only memory in use is a reason to fail.
                fresh(job.budget.free().saturating_add(SPARE)).or_else(|_| fresh(0))?
            }
        };
        lock(&gpu.0.pool).lent_bytes += size;
        let (gpu, job) = (gpu.clone(), Arc::downgrade(job));
        Ok(Self { raw, gpu, job, lease: Some(lease), mapped: false.into() })
    }

    /// The job that pays for it, while that job lasts.
    pub(crate) fn job(&self) -> Option<Arc<Job>> {
        self.job.upgrade()
    }
}

fn create(gpu: &Gpu, pool: &Pool, role: Role, size: usize) -> Result<wgpu::Buffer> {
    if pool.capacity.is_some_and(|capacity| pool.lent_bytes + pool.spare_bytes + size > capacity) {
        return Err(Error::DeviceMemory);
    }
    let (size, usage) = (size as u64, role.usage());
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    gpu.guarded(|| Ok(gpu.device().create_buffer(&descriptor)))
}

impl Deref for Buffer {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.raw
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.lease = None;
        let room = self.job().map_or(0, |job| job.budget.free());
        let mut pool = lock(&self.gpu.0.pool);
        let size = self.raw.size() as usize;
        pool.lent_bytes -= size;
        if !self.mapped.load(Relaxed) {
            pool.spare.push_back(self.raw.clone());
            pool.spare_bytes += size;
        }
        pool.trim(room.saturating_add(SPARE));
    }
}
