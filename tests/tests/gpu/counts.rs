//! What passes cost in uploads, dispatches, waits and new buffers.

use std::sync::{Arc, Mutex};

use ndarray::{Array1, Array2, ArrayD};
use tenfold_core::{
    Access, Backend, Comparison, Contrast, Layout, Loss, Map, Penalty, Rule, Tensor,
};
use tenfold_gpu::{Gpu, GpuBackend, wgpu};
use tenfold_reference::Reference;
use tenfold_tests::{relative_distance, uniform};

use crate::{GPU, MIB, assert_gram_is_right, backend, counted, matrix, open, singles};

#[test]
fn ica_and_the_kl_update_write_no_intermediate() {
    // Going through device memory would take a dispatch to write and others to read.
    let (backend, stats) = counted(&GPU, None);
    let dispatches = |pass: &mut dyn FnMut()| {
        let before = stats().dispatches;
        pass();
        stats().dispatches - before
    };
    let sweep = |channels: usize| {
        let (x, by) = (singles(&[channels, 37], 0), matrix(channels, channels));
        let map = || Map::Contrast { contrast: Contrast::LogCosh, measure: false };
        dispatches(&mut || drop(backend.sweep(&x, 0, by.view(), map()).unwrap()))
    };
    // The sweep, and the total of its partial sums.
    assert_eq!([125, 256, 257, 512].map(sweep), [2; 4]);
    assert!(sweep(513) > 2);

    let update = |rank: usize| {
        let (x, basis, zeros) = (singles(&[301, 37], 0), matrix(301, rank), Array1::zeros(rank));
        let mut weights = backend.product(&x, 0, basis.t()).unwrap();
        let (loss, penalty) =
            (Loss::KullbackLeibler, Penalty { l1: zeros.view(), l2: zeros.view() });
        let step = Comparison { loss, update: Some(penalty), ..Comparison::default() };
        dispatches(&mut || drop(backend.compare(&x, 0, basis.view(), &mut weights, step).unwrap()))
    };
    // The two gradients, the step between them, and two totals.
    assert_eq!([64, 65, 128, 129, 256].map(update), [5; 5]);
    assert!(update(257) > 5);
}

#[test]
fn a_tile_is_read_while_the_device_has_the_one_before() {
    let (backend, stats) = counted(&open(), Some(MIB));
    // The tiles are contiguous and small, so that each is one read.
    let at_each_read = Mutex::new(Vec::new());
    let x = Tensor::computed(Layout::c(&[30_000, 22]).unwrap(), Access::Random, |_, out| {
        at_each_read.lock().unwrap().push(stats());
        out.fill(1f32);
        Ok(())
    });
    assert_eq!(backend.gram(&x, 1, None).unwrap()[[3, 7]], 30_000.0);

    let at_each_read = at_each_read.lock().unwrap();
    assert!(at_each_read.len() > 10);
    for (earlier, stats) in (0..).zip(&*at_each_read).skip(1) {
        // Every earlier tile has been dispatched, and the host has not waited for the last of them.
        assert_eq!(stats.dispatches, 2 * earlier);
        assert!(stats.host_waits < earlier, "{stats:?}");
    }
}

/// One pass of each kind, at a rank that is fused and at one that is not. Returns how many of them
/// have totals.
fn iterate(backend: &GpuBackend, x: &Tensor<'_>, weights: &mut [Tensor<'static>]) -> u64 {
    for weights in weights.iter_mut() {
        let rank = weights.shape()[1];
        let (by, gram, l1) = (matrix(rank, 22), Array2::eye(rank), Array1::zeros(rank));
        backend.product(x, 1, by.view()).unwrap();
        backend.gram(x, 1, Some(weights)).unwrap();
        let contrast = Map::Contrast { contrast: Contrast::LogCosh, measure: false };
        backend.sweep(x, 1, by.view(), contrast).unwrap();
        let (rule, l1) = (Rule::Coordinate { rounds: 1 }, l1.view());
        backend
            .sweep(x, 1, by.view(), Map::Nonnegative { rule, weights, gram: gram.view(), l1 })
            .unwrap();
        let (loss, update) = (Loss::KullbackLeibler, Some(Penalty { l1, l2: l1 }));
        backend
            .compare(x, 1, by.t(), weights, Comparison { loss, update, ..Comparison::default() })
            .unwrap();
    }
    4 * weights.len() as u64
}

#[test]
fn iterations_stay_on_the_device() {
    // A device of its own, since other jobs would take its spare buffers.
    let (backend, stats) = counted(&open(), None);
    let x = backend.load(&uniform(&[90, 22, 21], 0).mapv(|v| (v * 99.0) as u16).into()).unwrap();
    let x = backend.load(&x.scaled(0.01)).unwrap();
    assert_eq!(stats().bytes_uploaded, 2 * x.len() as u64);

    let mut weights = [5, 70].map(|rank| singles(&[90, rank, 21], 1));
    iterate(&backend, &x, &mut weights);
    iterate(&backend, &x, &mut weights);
    let before = stats();
    let passes = iterate(&backend, &x, &mut weights);
    let after = stats();
    assert_eq!(after.device_objects, before.device_objects);
    assert_eq!(after.host_waits - before.host_waits, passes);
    // Only the small operands, padded to blocks: five matrices and one Gram matrix at each rank.
    let small = 4 * (5 * 24 * (8 + 72) + 8 * 8 + 72 * 72) + 2048;
    assert!(after.bytes_uploaded - before.bytes_uploaded <= small);
}

#[test]
fn a_chain_of_products_waits_once() {
    let (backend, stats) = counted(&open(), None);
    let (host, by) = (singles(&[22, 22, 22], 0), matrix(22, 22));
    let chain = |on: &dyn Backend, x: Tensor<'static>| {
        let product = (0..6).fold(x, |x, turn| on.product(&x, turn % 3, by.view()).unwrap());
        on.gram(&on.contract(&product, 0, 1, by.view()).unwrap(), 1, None).unwrap()
    };
    let x = backend.load(&host.scaled(1e-6)).unwrap();
    let before = stats().host_waits;
    let found = chain(&backend, x);
    assert_eq!(stats().host_waits - before, 1);
    let expected = chain(&Reference::new(Arc::default()), host.scaled(1e-6));
    assert!(relative_distance(&found, &expected) < 1e-5);
}

#[test]
fn a_pinned_prefix_is_not_sent_again() {
    let (backend, stats) = counted(&open(), Some(MIB));
    let host = singles(&[400, 22, 63], 0);
    let x = backend.load(&host).unwrap();
    let pinned = stats().bytes_uploaded;
    assert!(pinned > MIB as u64 / 3);
    backend.gram(&x, 1, None).unwrap();
    let before = stats();
    assert_gram_is_right(&backend, &x, &host, 1);
    let streamed = stats().bytes_uploaded - before.bytes_uploaded;
    assert!((streamed + pinned).abs_diff(4 * x.len() as u64) < 256);
    assert_eq!(stats().device_objects, before.device_objects);
    assert!(backend.peak_bytes() <= MIB);
}

#[test]
fn one_copy_serves_every_view() {
    let (backend, stats) = counted(&GPU, None);
    let host = singles(&[12, 10, 18], 0);
    let (loaded, steps) = (backend.load(&host).unwrap(), Vec::from_iter((1..=10).map(f64::from)));
    let view = |x: &Tensor<'static>, shape: &[usize]| {
        x.shifted_along(1, &steps, &steps).unwrap().reshaped(Layout::c(shape).unwrap()).unwrap()
    };
    for (shape, mode) in [(&[120, 18][..], 0), (&[120, 18], 1), (&[12, 180], 0), (&[12, 180], 1)] {
        assert_gram_is_right(&backend, &view(&loaded, shape), &view(&host, shape), mode);
    }
    assert!(stats().bytes_uploaded < 2 * 4 * host.len() as u64);
    // This shape cuts through the axis that has the offsets, so the host applies them.
    assert_gram_is_right(&backend, &view(&loaded, &[45, 48]), &view(&host, &[45, 48]), 0);
}

#[test]
fn a_later_offset_is_not_taken_from_narrowed_values() {
    let (backend, stats) = counted(&GPU, None);
    let host = Tensor::from(uniform(&[9, 500], 0) + 1e6);
    let loaded = backend.load(&host).unwrap();
    assert_gram_is_right(&backend, &loaded.scaled(1e-6), &host.scaled(1e-6), 0);
    assert!(stats().bytes_uploaded < 4 * host.len() as u64 + 256);
    assert_gram_is_right(&backend, &loaded.shifted(1e6, 1.0), &host.shifted(1e6, 1.0), 0);
}

#[test]
fn a_result_outlives_its_job_and_is_scanned_once() {
    let x = singles(&[3, 50_001], 0);
    let y = backend(&GPU, None).product(&x, 0, matrix(2, 3).view()).unwrap();
    assert_eq!(Gpu::holding(&y).as_ref(), Some(&*GPU));
    let values: ArrayD<f64> = y.to_array().unwrap();

    let (backend, stats) = counted(&GPU, None);
    let summary = backend.scan(&y, None).unwrap()[0];
    let expected = Reference::new(Arc::default()).scan(&values.into(), None).unwrap()[0];
    assert_eq!((summary.min, summary.max), (expected.min, expected.max));
    assert!((summary.squares / expected.squares - 1.0).abs() < 1e-12);
    assert_eq!(backend.scan(&y.scaled(2.0), None).unwrap(), [summary.scaled(2.0)]);
    assert_eq!((stats().dispatches, stats().host_waits), (1, 1));
}

#[test]
fn the_device_can_be_measured() {
    let backend = backend(&GPU, None);
    let (_, time) = backend.timed(|| backend.gram(&singles(&[22, 5000], 0), 0, None)).unwrap();
    let has_timestamps = GPU.device().features().contains(wgpu::Features::TIMESTAMP_QUERY);
    assert_eq!(time.is_some_and(|time| !time.is_zero()), has_timestamps);
    let ceilings = GPU.ceilings().unwrap();
    let rates = [ceilings.copy_bytes_per_second, ceilings.flops, ceilings.upload_bytes_per_second];
    assert!(rates.iter().all(|rate| rate.is_normal()), "{ceilings:?}");
}
