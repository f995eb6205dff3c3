//! Results against the reference: the conformance cases under several limits, and every variant.

use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{Array1, Array2};
use tenfold_core::{Backend, Map, Rule, Tensor};
use tenfold_gpu::{Gpu, TRIALS, wgpu};
use tenfold_reference::Reference;
use tenfold_tests::{conformance, relative_distance, uniform};

use crate::retrying::Retrying;
use crate::{
    GPU, MIB, assert_gram_is_right, backend, limit_named, matrix, singles, with_buffers_of,
};

/// One at a time, so that each finds the others' pipelines in the driver's cache.
fn replay(backend: &dyn Backend) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    conformance::run(backend);
}

#[test]
fn conforms_at_the_adapters_limits() {
    replay(&backend(&GPU, None));
}

#[test]
fn conforms_at_the_default_limits() {
    replay(&backend(&Gpu::open_with(0, |_| wgpu::Limits::default()).unwrap(), None));
}

#[test]
fn conforms_at_the_smallest_memory_limit() {
    let as_asked = |message: &str| backend(&GPU, Some(limit_named(message)));
    let backend = Retrying::new(backend(&GPU, Some(MIB)), as_asked);
    replay(&backend);
    assert!(backend.peak_bytes() <= MIB);
    // Those of rank 200, and the contractions along a mode of 100,000.
    backend.assert_refusals_at_most(4);
}

#[test]
fn conforms_across_many_buffers() {
    let on_large_buffers = |message: &str| {
        assert!(message.ends_with("hold at most 170000"), "{message}");
        backend(&GPU, None)
    };
    let backend = Retrying::new(backend(&with_buffers_of(170_000), None), on_large_buffers);
    replay(&backend);
    // Those whose small operands are larger than a buffer.
    backend.assert_refusals_at_most(13);
}

#[test]
fn every_variant_is_right() {
    let (backend, reference) = (backend(&GPU, None), Reference::new(Arc::default()));
    for (turn, trial) in TRIALS.iter().enumerate() {
        // Enough fibres for several workgroups, read along the rows and along the fibres in turn.
        let [rows, middle, _] = trial.shape(0);
        let x = match turn % 2 {
            0 => uniform(&[23, middle, rows], 0).mapv(|v| v as f32).reversed_axes().into(),
            _ => singles(&[rows, middle, 23], 0),
        };
        let result = |on: &dyn Backend| {
            trial.prepare(on, &x).and_then(|mut pass| pass()?.to_array::<f64>()).unwrap()
        };
        let expected = result(&reference);
        for variant in trial.kernel().rivals() {
            backend.force(trial.kernel(), variant);
            let distance = relative_distance(&result(&backend), &expected);
            assert!(distance < 1e-6, "{}, {variant}: off by {distance:e}", trial.name);
        }
    }
}

#[test]
fn bytes_are_assembled_across_buffers() {
    let host = Tensor::from(uniform(&[7, 1409, 11], 0).mapv(|value| (value * 255.0) as u8));
    let backend = backend(&with_buffers_of(10_000), None);
    let x = backend.load(&host).unwrap();
    [0, 2].into_iter().for_each(|mode| assert_gram_is_right(&backend, &x, &host, mode));
}

#[test]
fn hard_inputs_are_right() {
    conformance::run_hard_inputs(&backend(&GPU, None));
}

#[test]
fn a_mode_of_a_million_is_right() {
    let (x, by) = (singles(&[1_000_000, 3], 0), matrix(2, 1_000_000));
    let product =
        |on: &dyn Backend| on.product(&x, 0, by.view()).unwrap().to_array::<f64>().unwrap();
    let expected = product(&Reference::new(Arc::default()));
    assert!(relative_distance(&product(&backend(&GPU, None)), &expected) < 1e-6);
}

#[test]
fn small_operands_that_do_not_fit_are_halved() {
    let (backend, reference) = (backend(&GPU, Some(MIB)), Reference::new(Arc::default()));
    let (x, y) = (singles(&[2, 451, 5], 0), singles(&[2, 701, 5], 1));
    assert_gram_is_right(&backend, &backend.load(&x).unwrap(), &x, 1);
    let cross = |on: &dyn Backend| on.gram(&x, 1, Some(&y)).unwrap();
    assert!(relative_distance(&cross(&backend), &cross(&reference)) < 1e-6);

    let (x, by) = (singles(&[2, 100_001, 3], 0), matrix(2, 100_001));
    let product =
        |on: &dyn Backend| on.product(&x, 1, by.view()).unwrap().to_array::<f64>().unwrap();
    assert!(relative_distance(&product(&backend), &product(&reference)) < 1e-6);
    assert!(backend.peak_bytes() <= MIB);
}

#[test]
fn an_update_leaves_shared_weights_alone() {
    let backend = backend(&GPU, None);
    let (x, by) = (singles(&[19, 22, 21], 0), matrix(5, 22));
    let mut weights = backend.product(&x, 1, by.view()).unwrap();
    let (gram, l1) = (Array2::eye(5), Array1::ones(5));
    let step = |weights: &mut Tensor<'static>| {
        let (rule, gram, l1) = (Rule::Multiplicative, gram.view(), l1.view());
        let totals = backend.sweep(&x, 1, by.view(), Map::Nonnegative { rule, weights, gram, l1 });
        let summary = backend.scan(weights, None).unwrap()[0];
        assert!((summary.sum / totals.unwrap().weights.sum.sum() - 1.0).abs() < 1e-6);
    };
    let (kept, values) = (weights.clone(), weights.to_array::<f32>().unwrap());
    step(&mut weights);
    assert_eq!(kept.to_array::<f32>().unwrap(), values);
    let place = Arc::as_ptr(weights.source());
    step(&mut weights);
    assert!(std::ptr::addr_eq(place, Arc::as_ptr(weights.source())));
}

#[test]
fn jobs_on_several_threads_share_a_device() {
    std::thread::scope(|threads| {
        for seed in 0..4 {
            threads.spawn(move || {
                let (backend, host) = (backend(&GPU, Some(MIB)), singles(&[300, 22, 63], seed));
                let x = backend.load(&host).unwrap();
                (0..4).for_each(|_| assert_gram_is_right(&backend, &x, &host, 1));
            });
        }
    });
}
