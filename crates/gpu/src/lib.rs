//! The wgpu backend of Tenfold.

mod adapter;

use std::sync::Arc;

pub use adapter::{AdapterInfo, AdapterKind, adapters};
use ndarray::{Array2, ArrayView2};
use tenfold_core::*;
pub use wgpu;

/// An open device. Clones share it.
#[derive(Clone, Debug)]
pub struct Gpu {
    device: wgpu::Device,
    info: AdapterInfo,
}

impl Gpu {
    /// Opens the adapter at `index` of [`adapters`].
    pub fn open(index: usize) -> Result<Self> {
        let request = adapter::find(index)?.request_device(&Default::default());
        let (device, queue) =
            pollster::block_on(request).map_err(|e| Error::Device(e.to_string()))?;
        Ok(Self::from_device(device, queue))
    }

    /// Runs on a device that the host program owns.
    pub fn from_device(device: wgpu::Device, _queue: wgpu::Queue) -> Self {
        Self { info: device.adapter_info().into(), device }
    }

    /// The device that `tensor` is resident on.
    pub fn holding(_tensor: &Tensor<'_>) -> Option<Self> {
        None
    }

    /// The adapter.
    pub fn info(&self) -> &AdapterInfo {
        &self.info
    }

    /// Whether the device has failed for good.
    pub fn is_lost(&self) -> bool {
        self.device.as_core().is_some_and(|core| !core.is_valid())
    }
}

/// Runs one job's passes on a [`Gpu`].
pub struct GpuBackend(Gpu, usize);

impl GpuBackend {
    /// A backend whose working memory stays within `memory_limit`.
    pub fn new(gpu: &Gpu, memory_limit: Option<usize>, _monitor: Arc<Monitor>) -> Result<Self> {
        Ok(Self(gpu.clone(), memory_limit.unwrap_or(1 << 30)))
    }

    /// The limit in force.
    pub fn memory_limit(&self) -> usize {
        self.1
    }
}

fn pending<T>() -> Result<T> {
    Err(Error::Device("this pass has no GPU kernel".into()))
}

impl Backend for GpuBackend {
    fn name(&self) -> String {
        self.0.info.name.clone()
    }
    fn float(&self) -> Float {
        Float::F32
    }
    fn peak_bytes(&self) -> usize {
        0
    }
    fn load<'a>(&self, _: &Tensor<'a>) -> Result<Tensor<'a>> {
        pending()
    }
    fn scan(&self, _: &Tensor<'_>, _: Option<usize>) -> Result<Vec<Summary>> {
        pending()
    }
    fn product(&self, _: &Tensor<'_>, _: usize, _: ArrayView2<'_, f64>) -> Result<Tensor<'static>> {
        pending()
    }
    fn gram(&self, _: &Tensor<'_>, _: usize, _: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        pending()
    }
    fn sweep(
        &self,
        _: &Tensor<'_>,
        _: usize,
        _: ArrayView2<'_, f64>,
        _: Map<'_>,
    ) -> Result<Totals> {
        pending()
    }
    fn compare(
        &self,
        _: &Tensor<'_>,
        _: usize,
        _: ArrayView2<'_, f64>,
        _: &mut Tensor<'static>,
        _: Comparison<'_>,
    ) -> Result<Compared> {
        pending()
    }
}
