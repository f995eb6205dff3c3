//! An open device, and what all its jobs share.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenfold_core::{Counter, Error, Monitor, Result, Tensor};
use tenfold_shaders::{Choices, Kernel, Variant};

use crate::adapter::{self, AdapterInfo, AdapterKind};
use crate::pool::Pool;
use crate::resident::Resident;
use crate::tune::{self, Tuning};

const GIB: usize = 1 << 30;

/// Every kernel has one uniform binding, then this many read-only ones, then two that it writes.
const READ_BINDINGS: u32 = 5;

/// An open device. Clones share it, and jobs on several threads may use it at once.
#[derive(Clone)]
pub struct Gpu(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(crate) pool: Mutex<Pool>,
    pub(crate) tuning: Mutex<Tuning>,
    info: AdapterInfo,
    short_of_registers: bool,
    interface: OnceLock<Interface>,
    modules: Mutex<HashMap<Kernel, wgpu::ShaderModule>>,
    pipelines: Mutex<HashMap<(Kernel, Choices), wgpu::ComputePipeline>>,
}

/// The bindings of every kernel.
pub(crate) struct Interface {
    pub(crate) bindings: wgpu::BindGroupLayout,
    layout: wgpu::PipelineLayout,
    /// What stands in for an unused input, `out` and `partials`.
    pub(crate) blanks: [wgpu::Buffer; 3],
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    /// Opens the adapter at `index` of [`adapters`](crate::adapters), with the best limits it has.
    pub fn open(index: usize) -> Result<Self> {
        Self::open_with(index, |limits| limits)
    }

    /// As [`Gpu::open`], with the limits that `choose` makes of the adapter's.
    pub fn open_with(
        index: usize,
        choose: impl FnOnce(wgpu::Limits) -> wgpu::Limits,
    ) -> Result<Self> {
        let adapter = adapter::find(index)?;
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            label: Some("tenfold"),
            required_features: adapter.features()
                & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::SUBGROUP),
            required_limits: choose(adapter.limits()),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|cause| {
            Error::Device(format!("cannot open {}: {cause}", adapter.get_info().name))
        })?;
        Ok(Self::from_device(device, queue))
    }

    /// Runs on a device that the host program owns, within that device's limits and features. Its
    /// error and device-lost callbacks stay the host program's.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let short_of_registers = adapter::is_short_of_registers(&device.adapter_info());
        let info = device.adapter_info().into();
        Self(Arc::new(Shared {
            tuning: Mutex::new(tune::cached(&info).tuning),
            info,
            short_of_registers,
            limits: device.limits(),
            device,
            queue,
            pool: Mutex::default(),
            interface: OnceLock::new(),
            modules: Mutex::default(),
            pipelines: Mutex::default(),
        }))
    }

    /// The device that `tensor` is resident on.
    pub fn holding(tensor: &Tensor<'_>) -> Option<Self> {
        tensor.resident::<Resident>().map(|resident| resident.gpu.clone())
    }

    /// The adapter.
    pub fn info(&self) -> &AdapterInfo {
        &self.0.info
    }

    /// The wgpu device.
    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    /// Whether the device has failed for good.
    pub fn is_lost(&self) -> bool {
        self.0.device.as_core().is_some_and(|core| !core.is_valid())
    }

    /// The memory limit of a job that sets none.
    pub fn default_memory_limit(&self) -> usize {
        match (self.info().kind, adapter::device_memory(self.device())) {
            (AdapterKind::Discrete, Some(bytes)) => bytes / 4 * 3,
            (AdapterKind::Integrated, Some(bytes)) => (bytes / 2).max(GIB),
            (AdapterKind::Discrete | AdapterKind::Integrated, None) => 3 * GIB,
            _ => GIB,
        }
    }

    /// Makes the device refuse buffers past `bytes` in all, to test what a full device does.
    #[doc(hidden)]
    pub fn simulate_capacity(&self, bytes: usize) {
        lock(&self.0.pool).capacity = Some(bytes);
    }

    /// Creates a pipeline, for tools that study the driver's machine code.
    #[doc(hidden)]
    pub fn compile(&self, kernel: Kernel, choices: Choices) -> Result<()> {
        self.guarded(|| self.pipeline(kernel, choices, &Monitor::default()).map(drop))
    }

    /// How the device runs a standard kernel until it is tuned.
    #[doc(hidden)]
    pub fn untuned(&self, kernel: Kernel) -> Variant {
        let lean = self.0.short_of_registers
            && kernel.rivals().contains(&Variant::Lean)
            && self.can_run(kernel.under(Variant::Lean));
        if lean { Variant::Lean } else { Variant::Standard }
    }

    /// The largest buffer that a kernel can take.
    pub(crate) fn binding(&self) -> usize {
        let limits = &self.0.limits;
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        bytes.min(1 << 31) as usize
    }

    /// The multiply-adds of one submission: about a tenth of a second on a slow device of its kind.
    pub(crate) fn submission_work(&self) -> usize {
        match self.info().kind {
            AdapterKind::Discrete => 1 << 35,
            AdapterKind::Software => 1 << 25,
            _ => 1 << 33,
        }
    }

    /// Whether the device's limits and features allow `kernel`.
    pub(crate) fn can_run(&self, kernel: Kernel) -> bool {
        let limits = &self.0.limits;
        let threads =
            limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        kernel.shape.threads <= threads as usize
            && kernel.workgroup_bytes() <= limits.max_compute_workgroup_storage_size as usize
            && (!kernel.shape.subgroups
                || self.device().features().contains(wgpu::Features::SUBGROUP))
    }

    /// Refuses a device whose limits are too low for the kernels that have no fallback.
    pub(crate) fn check_limits(&self) -> Result<()> {
        if Kernel::standard().all(|kernel| kernel.is_optional() || self.can_run(kernel))
            && self.0.limits.max_storage_buffers_per_shader_stage >= READ_BINDINGS + 2
        {
            return Ok(());
        }
        Err(Error::Device(format!(
            "{} was opened with limits below wgpu's defaults: Tenfold needs 7 storage buffers, \
             128 threads and 16 KiB of memory in a workgroup",
            self.info().name
        )))
    }

    /// Runs `work`, and turns whatever wgpu reports meanwhile on this thread into an error.
    pub(crate) fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        self.check_alive()?;
        // Scopes must close in reverse, which is how locals drop if `work` unwinds.
        let internal = self.device().push_error_scope(Internal);
        let validation = self.device().push_error_scope(Validation);
        let memory = self.device().push_error_scope(OutOfMemory);
        let result = work();
        let faults = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
        self.check_alive()?;
        match faults.into_iter().flatten().next() {
            None => result,
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::DeviceMemory),
            Some(fault) => Err(self.failure(fault)),
        }
    }

    pub(crate) fn check_alive(&self) -> Result<()> {
        if self.is_lost() { Err(self.failure("the device was lost")) } else { Ok(()) }
    }

    pub(crate) fn failure(&self, cause: impl ToString) -> Error {
        let one_line = Vec::from_iter(cause.to_string().split_whitespace().map(String::from));
        Error::Device(format!("{} failed: {}", self.info().name, one_line.join(" ")))
    }

    pub(crate) fn interface(&self) -> &Interface {
        self.0.interface.get_or_init(|| Interface::new(self.device()))
    }

    pub(crate) fn pipeline(
        &self,
        kernel: Kernel,
        choices: Choices,
        monitor: &Monitor,
    ) -> Result<wgpu::ComputePipeline> {
        if let Some(pipeline) = lock(&self.0.pipelines).get(&(kernel, choices)) {
            return Ok(pipeline.clone());
        }
        let module =
            lock(&self.0.modules).entry(kernel).or_insert_with(|| self.module(kernel)).clone();
        let pipeline = self.guarded(|| {
            Ok(self.device().create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(kernel.kind.name()),
                layout: Some(&self.interface().layout),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &choices.constants(),
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            }))
        })?;
        monitor.count(Counter::DeviceObjects, 1);
        lock(&self.0.pipelines).insert((kernel, choices), pipeline.clone());
        Ok(pipeline)
    }

    fn module(&self, kernel: Kernel) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(kernel.source().into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(kernel.kind.name()), source };
        let checks = wgpu::ShaderRuntimeChecks::unchecked();
        // SAFETY: the source is one of this crate's kernels. Their loops count to bounds and their
        // divisors are sizes, none of them zero or taken from data. They clamp every index to the
        // sizes in their parameters, from which the planner also sizes the buffers.
        unsafe { self.device().create_shader_module_trusted(descriptor, checks) }
    }
}

impl Interface {
    fn new(device: &wgpu::Device) -> Self {
        let entries = Vec::from_iter((0..READ_BINDINGS + 3).map(|binding| {
            let ty = match binding {
                0 => wgpu::BufferBindingType::Uniform,
                _ => wgpu::BufferBindingType::Storage { read_only: binding <= READ_BINDINGS },
            };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
                count: None,
            }
        }));
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: 0,
        });
        let blank = wgpu::BufferDescriptor {
            label: None,
            size: 256,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        };
        Self { bindings, layout, blanks: [(); 3].map(|()| device.create_buffer(&blank)) }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(self.info()).finish()
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
