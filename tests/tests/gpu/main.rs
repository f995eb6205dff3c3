//! The GPU backend: its results under several limits, its counts, and its faults.
//! With no adapter these tests fail.

mod counts;
mod faults;
mod results;
mod retrying;

use std::sync::{Arc, LazyLock};

use ndarray::Array2;
use tenfold_core::{Backend, Monitor, Stats, Tensor};
use tenfold_gpu::{Gpu, GpuBackend, wgpu};
use tenfold_reference::Reference;
use tenfold_tests::{relative_distance, uniform};

const MIB: usize = 1 << 20;

static GPU: LazyLock<Gpu> = LazyLock::new(open);

fn open() -> Gpu {
    Gpu::open(0).expect("these tests need an adapter, and a software one will do")
}

/// A device on which tensors span many buffers, and dispatches fold their workgroups.
fn with_buffers_of(bytes: u64) -> Gpu {
    let tiny = |limits| wgpu::Limits {
        max_storage_buffer_binding_size: bytes,
        max_compute_workgroups_per_dimension: 61,
        ..limits
    };
    Gpu::open_with(0, tiny).unwrap()
}

fn backend(gpu: &Gpu, limit: Option<usize>) -> GpuBackend {
    GpuBackend::new(gpu, limit, Arc::default()).unwrap()
}

fn counted(gpu: &Gpu, limit: Option<usize>) -> (GpuBackend, impl Fn() -> Stats + use<>) {
    let monitor = Arc::<Monitor>::default();
    (GpuBackend::new(gpu, limit, monitor.clone()).unwrap(), move || monitor.stats(0))
}

fn singles(shape: &[usize], seed: u64) -> Tensor<'static> {
    uniform(shape, seed).mapv(|value| value as f32).into()
}

fn matrix(rows: usize, columns: usize) -> Array2<f64> {
    uniform(&[rows, columns], 9).into_dimensionality().unwrap()
}

#[track_caller]
fn assert_gram_is_right(backend: &GpuBackend, x: &Tensor<'_>, host: &Tensor<'_>, mode: usize) {
    let expected = Reference::new(Arc::default()).gram(host, mode, None).unwrap();
    let distance = relative_distance(&backend.gram(x, mode, None).unwrap(), &expected);
    assert!(distance < 1e-6, "mode {mode} is off by {distance:e}");
}

/// The limit that a refusal asks for.
fn limit_named(message: &str) -> usize {
    let kib = message.strip_suffix(" KiB").and_then(|rest| rest.rsplit(' ').next());
    1024 * kib.and_then(|kib| kib.parse::<usize>().ok()).expect(message)
}
