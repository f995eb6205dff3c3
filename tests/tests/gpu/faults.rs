//! Cancelling, refusals, and devices that are full, lost or missing.

use std::sync::Arc;

use tenfold_core::{Backend, Error, Flow, Map, Monitor};
use tenfold_gpu::{Gpu, GpuBackend};

use crate::{GPU, MIB, assert_gram_is_right, backend, limit_named, matrix, open, singles};

#[test]
fn a_fault_behind_a_queued_product_is_met_by_its_reader() {
    let gpu = open();
    let backend = backend(&gpu, None);
    let queued = backend.product(&singles(&[400, 22, 63], 0), 1, matrix(2, 22).view()).unwrap();
    gpu.device().destroy();
    assert!(matches!(backend.gram(&queued, 1, None), Err(Error::Device(_))));
    assert!(matches!(queued.to_array::<f32>(), Err(Error::Device(_))));
}

#[test]
fn cancelling_stops_a_pass_and_spares_the_device() {
    let monitor = Arc::new(Monitor::new(Some(Arc::new(|_| Flow::Cancel))));
    let x = singles(&[400, 22, 63], 0);
    let cancelled = GpuBackend::new(&GPU, Some(MIB), monitor.clone()).unwrap().gram(&x, 1, None);
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert!(monitor.stats(0).bytes_uploaded < x.len() as u64);
    assert_gram_is_right(&backend(&GPU, Some(MIB)), &x, &x, 1);
}

#[test]
fn a_refusal_names_the_least_limit() {
    let (x, by) = (singles(&[100_000, 3], 0), matrix(2, 100_000));
    let sweep = |limit| backend(&GPU, Some(limit)).sweep(&x, 0, by.view(), Map::Identity);
    let least = limit_named(&sweep(MIB).unwrap_err().to_string());
    assert!(sweep(least).is_ok() && sweep(least - 1024).is_err());
}

#[test]
fn a_full_device_serves_a_smaller_budget() {
    let (gpu, x) = (open(), singles(&[800, 22, 63], 0));
    gpu.simulate_capacity(2 * MIB);
    assert!(matches!(backend(&gpu, None).load(&x), Err(Error::DeviceMemory)));
    assert!(matches!(backend(&gpu, None).gram(&x, 1, None), Err(Error::DeviceMemory)));
    let smaller = backend(&gpu, Some(2 * MIB));
    assert_gram_is_right(&smaller, &smaller.load(&x).unwrap(), &x, 1);
}

#[test]
fn a_device_lost_in_a_pass_gives_errors() {
    let (gpu, x) = (open(), singles(&[400, 22, 63], 0));
    let result = backend(&gpu, None).product(&x, 1, matrix(2, 22).view()).unwrap();
    let device = gpu.device().clone();
    let monitor = Monitor::new(Some(Arc::new(move |_| {
        device.destroy();
        Flow::Continue
    })));
    let backend = GpuBackend::new(&gpu, Some(MIB), Arc::new(monitor)).unwrap();
    assert!(matches!(backend.gram(&x, 1, None), Err(Error::Device(_))));
    assert!(gpu.is_lost());
    assert!(matches!(backend.load(&x), Err(Error::Device(_))));
    assert!(matches!(result.to_array::<f32>(), Err(Error::Device(_))));
}

#[test]
fn a_missing_adapter_is_named() {
    let count = tenfold_gpu::adapters().len();
    assert!(
        Gpu::open(count).unwrap_err().to_string().starts_with(&format!("there is no gpu:{count}"))
    );
}
