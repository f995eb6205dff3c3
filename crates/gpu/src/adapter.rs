//! Finding adapters.

use std::collections::HashMap;

use serde::Serialize;
use tenfold_core::{Error, Result};

/// What an adapter says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AdapterInfo {
    /// The product's name.
    pub name: String,
    /// `vulkan`, `metal` or `dx12`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
    /// What it is built from.
    pub kind: AdapterKind,
}

/// The kinds of adapter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A card with memory of its own.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual machine's share of a GPU.
    Virtual,
    /// The driver does not say.
    Other,
    /// A driver that runs shaders on the CPU.
    Software,
}

impl From<wgpu::AdapterInfo> for AdapterInfo {
    fn from(info: wgpu::AdapterInfo) -> Self {
        Self {
            name: info.name,
            api: info.backend.to_str().into(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::VirtualGpu => AdapterKind::Virtual,
                wgpu::DeviceType::Other => AdapterKind::Other,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
            },
        }
    }
}

/// Whether this is one of AMD's GCN cards, up to Vega: the only ones of theirs with no waves of 32
/// threads. A thread that takes over 128 registers leaves room there for no other wave.
pub(crate) fn is_short_of_registers(info: &wgpu::AdapterInfo) -> bool {
    const AMD: u32 = 0x1002;
    info.vendor == AMD && info.subgroup_min_size == 64
}

/// One entry for each physical device, best first. Empty where there is no working driver.
pub fn adapters() -> Vec<AdapterInfo> {
    enumerate().unwrap_or_default().iter().map(|adapter| adapter.get_info().into()).collect()
}

/// The adapter at `index` of [`adapters`].
pub(crate) fn find(index: usize) -> Result<wgpu::Adapter> {
    let found = enumerate()?;
    found.get(index).cloned().ok_or_else(|| {
        Error::Device(match found.len() {
            0 => {
                "no GPU found: no installed driver offers a device that runs compute shaders".into()
            }
            count => format!("there is no gpu:{index}; the last adapter is gpu:{}", count - 1),
        })
    })
}

fn enumerate() -> Result<Vec<wgpu::Adapter>> {
    let mut found = pollster::block_on(instance()?.enumerate_adapters(wgpu::Backends::PRIMARY));
    found.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    found.sort_by_cached_key(|adapter| {
        let info = adapter.get_info();
        let backend = info.backend as u8;
        (AdapterInfo::from(info).kind, backend)
    });
    // Two APIs may offer one card, while two like cards under one API are two devices.
    let mut first_api = HashMap::new();
    found.retain(|adapter| {
        let info = adapter.get_info();
        *first_api.entry((info.vendor, info.device)).or_insert(info.backend) == info.backend
    });
    Ok(found)
}

/// A Vulkan instance with no Wayland extension. With it, Mesa looks for a compositor, and
/// complains on standard error wherever there is no desktop.
#[cfg(target_os = "linux")]
fn instance() -> Result<wgpu::Instance> {
    use wgpu::hal::{InstanceDescriptor, api, vulkan};

    let descriptor = InstanceDescriptor {
        name: "tenfold",
        flags: wgpu::InstanceFlags::empty().with_env(),
        memory_budget_thresholds: Default::default(),
        backend_options: Default::default(),
        telemetry: None,
        display: None,
    };
    let headless = |arguments: vulkan::CreateInstanceCallbackArgs<'_, '_, '_>| {
        arguments.extensions.retain(|&name| name != c"VK_KHR_wayland_surface");
    };
    // SAFETY: wgpu uses that extension only to create a Wayland surface, after checking that the
    // instance has it, and this instance never leaves the crate.
    let raw =
        unsafe { vulkan::Instance::init_with_callback(&descriptor, Some(Box::new(headless))) }
            .map_err(|cause| {
                Error::Device(format!(
                    "no GPU found: Vulkan does not start ({cause}); install the Vulkan loader and \
                 your card's Vulkan driver"
                ))
            })?;
    // SAFETY: the instance was just created, and nothing else owns it.
    Ok(unsafe { wgpu::Instance::from_hal::<api::Vulkan>(raw) })
}

#[cfg(not(target_os = "linux"))]
fn instance() -> Result<wgpu::Instance> {
    Ok(wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    }))
}

/// The size of the device's own memory, which only Vulkan tells.
#[cfg(any(target_os = "linux", windows))]
pub(crate) fn device_memory(device: &wgpu::Device) -> Option<usize> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the handles are only read, and live as long as the guard that they come from.
    let memory = unsafe {
        let raw = device.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = raw.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(raw.raw_physical_device())
    };
    let heaps = memory.memory_heaps_as_slice().iter();
    let own = heaps.filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0);
    own.map(|heap| heap.size).max()?.try_into().ok()
}

#[cfg(not(any(target_os = "linux", windows)))]
pub(crate) fn device_memory(_: &wgpu::Device) -> Option<usize> {
    None
}
