//! The GPU backend: the conformance cases under several limits, its counts, and its faults.
//! With no adapter these tests fail.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ndarray::{Array1, Array2, ArrayD, ArrayView2};
use tenfold_core::{
    Backend, Compared, Comparison, Contrast, Error, Float, Flow, Layout, Loss, Map, Monitor,
    Penalty, Result, Rule, Stats, Summary, Tensor, Totals,
};
use tenfold_gpu::{Gpu, GpuBackend, TRIALS, wgpu};
use tenfold_reference::Reference;
use tenfold_tests::{conformance, relative_distance, uniform};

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

/// One at a time, so that each finds the others' pipelines in the driver's cache.
fn replay(backend: &dyn Backend) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    conformance::run(backend);
}

/// A backend whose refused passes are tried again on the one that `next` makes of the message.
struct Retrying<F> {
    first: GpuBackend,
    next: F,
    refusals: AtomicUsize,
}

impl<F: Fn(&str) -> GpuBackend> Retrying<F> {
    fn new(first: GpuBackend, next: F) -> Self {
        Self { first, next, refusals: 0.into() }
    }

    fn attempt<T>(&self, mut pass: impl FnMut(&GpuBackend) -> Result<T>) -> Result<T> {
        match pass(&self.first) {
            Err(Error::Memory(message)) => {
                self.refusals.fetch_add(1, Relaxed);
                pass(&(self.next)(&message))
            }
            result => result,
        }
    }
}

impl<F: Fn(&str) -> GpuBackend + Send + Sync> Backend for Retrying<F> {
    fn name(&self) -> String {
        self.first.name()
    }

    fn float(&self) -> Float {
        self.first.float()
    }

    fn peak_bytes(&self) -> usize {
        self.first.peak_bytes()
    }

    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        self.first.load(x)
    }

    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
        self.first.scan(x, mode)
    }

    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        by: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.attempt(|on| on.product(x, mode, by))
    }

    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        by: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.attempt(|on| on.contract(x, mode, components, by))
    }

    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        self.attempt(|on| on.gram(x, mode, y))
    }

    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        by: ArrayView2<'_, f64>,
        mut map: Map<'_>,
    ) -> Result<Totals> {
        self.attempt(|on| {
            let map = match &mut map {
                Map::Identity => Map::Identity,
                &mut Map::Contrast { contrast, measure } => Map::Contrast { contrast, measure },
                Map::Nonnegative { rule, weights, gram, l1 } => {
                    Map::Nonnegative { rule: *rule, weights, gram: gram.view(), l1: l1.view() }
                }
            };
            on.sweep(x, mode, by, map)
        })
    }

    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        self.attempt(|on| on.compare(x, mode, basis, weights, comparison))
    }
}

/// The limit that a refusal asks for.
fn limit_named(message: &str) -> usize {
    let kib = message.strip_suffix(" KiB").and_then(|rest| rest.rsplit(' ').next());
    1024 * kib.and_then(|kib| kib.parse::<usize>().ok()).expect(message)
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
    assert!(backend.refusals.into_inner() <= 4);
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
    assert!(backend.refusals.into_inner() <= 13);
}

#[test]
fn every_variant_is_right() {
    let (backend, reference) = (backend(&GPU, None), Reference::new(Arc::default()));
    for (turn, trial) in TRIALS.iter().enumerate() {
        // Enough fibres for several workgroups, read along the fibres and along the rows in turn.
        let [rows, middle, _] = trial.shape(0);
        let x = match turn % 2 {
            0 => singles(&[rows, middle, 23], 0),
            _ => uniform(&[23, middle, rows], 0).mapv(|v| v as f32).reversed_axes().into(),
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
fn ica_and_the_kl_update_write_no_intermediate() {
    // Going through device memory would take a dispatch to write and others to read.
    let (backend, stats) = counted(&GPU, None);
    let dispatches = |pass: &mut dyn FnMut()| {
        let before = stats().dispatches;
        pass();
        stats().dispatches - before
    };
    for channels in [125, 250] {
        let (x, by) = (singles(&[channels, 21], 0), matrix(channels, channels));
        let map = || Map::Contrast { contrast: Contrast::LogCosh, measure: false };
        // The sweep, and the total of its partial sums.
        assert_eq!(dispatches(&mut || drop(backend.sweep(&x, 0, by.view(), map()).unwrap())), 2);
    }

    let (x, basis, zeros) = (singles(&[301, 21], 0), matrix(301, 61), Array1::zeros(61));
    let mut weights = backend.product(&x, 0, basis.t()).unwrap();
    let update = Some(Penalty { l1: zeros.view(), l2: zeros.view() });
    let comparison = Comparison { loss: Loss::KullbackLeibler, update, ..Comparison::default() };
    let mut step = || drop(backend.compare(&x, 0, basis.view(), &mut weights, comparison).unwrap());
    // The two gradients, the step between them, and two totals.
    assert_eq!(dispatches(&mut step), 5);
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
fn a_fault_behind_a_queued_product_is_met_by_its_reader() {
    let gpu = open();
    let backend = backend(&gpu, None);
    let queued = backend.product(&singles(&[400, 22, 63], 0), 1, matrix(2, 22).view()).unwrap();
    gpu.device().destroy();
    assert!(matches!(backend.gram(&queued, 1, None), Err(Error::Device(_))));
    assert!(matches!(queued.to_array::<f32>(), Err(Error::Device(_))));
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
