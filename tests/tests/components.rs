//! PCA, ICA and MWCA against planted truth and plain `f64` algebra, on every backend.

use std::sync::Arc;

use ndarray::{Array1, Array2, Array3, ArrayD, Axis, Ix2, s};
use proptest::prelude::*;
use tenfold::{
    Components, CompressedMode, Contrast, Device, Float, Ica, IcaMethod, IcaSettings, Metadata,
    ModeMethod, Modes, MwcaSettings, Options, Pca, PcaSettings, Tensor, TwoWay,
};
use tenfold_linalg::{Matrix, product, svd};
use tenfold_tests::{every_device, gaussian, relative_distance, uniform};

fn matrix(values: ArrayD<f64>) -> Array2<f64> {
    values.into_dimensionality::<Ix2>().unwrap()
}

fn normal(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    matrix(gaussian(&[rows, columns], seed))
}

fn laplace(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    matrix(uniform(&[rows, columns], seed))
        .mapv(|u| (1.0 - (2.0 * u - 1.0).abs()).ln().copysign(u - 0.5))
}

fn narrow(x: &Matrix) -> Array2<f32> {
    x.mapv(|value| value as f32)
}

fn values(tensor: Tensor<'_>) -> ArrayD<f64> {
    tensor.to_array().unwrap()
}

fn cpu() -> Options {
    Options::on(Device::Cpu)
}

/// The variances along the principal axes of the rows, from an SVD.
fn variances(x: &Matrix) -> Array1<f64> {
    svd(&(x - &*x.mean_axis(Axis(0)).unwrap())).unwrap().1.pow2() / (x.nrows() - 1) as f64
}

#[track_caller]
fn assert_variances(pca: &Pca, x: &Matrix) {
    for (found, exact) in pca.explained_variance.iter().zip(variances(x)) {
        assert!((found / exact - 1.0).abs() < 1e-4, "{found} for {exact}");
    }
}

/// The least, over the true columns, of the cosine to the nearest one found.
fn congruence(truth: &Matrix, found: &Matrix) -> f64 {
    let unit = |a: &Matrix| a / &*a.pow2().sum_axis(Axis(0)).sqrt();
    let cosines = product(&unit(truth).t(), &unit(found)).abs();
    cosines.fold_axis(Axis(1), 0.0, |a, b| b.max(*a)).fold(1.0, |a, b| b.min(a))
}

#[test]
fn pca_agrees_with_an_svd_on_tall_wide_and_offset_data() {
    for (samples, variables, count) in [(5000, 8, 8), (40, 900, 6), (500, 400, 3)] {
        let spread =
            Array1::from_shape_fn(variables, |j| [3.0, 2.0, 1.0].get(j).copied().unwrap_or(0.5));
        let x = narrow(&(normal(samples, variables, 1) * spread + 1e4));
        let settings = PcaSettings::new(count);
        let on_cpu = tenfold::pca(&x, &settings, &cpu()).unwrap();
        for options in every_device() {
            let pca = tenfold::pca(&x, &settings, &options).unwrap();
            assert_variances(&pca, &x.mapv(f64::from));
            assert!(pca.components.row(0).dot(&on_cpu.components.row(0)) > 0.999, "the same signs");
        }
    }
}

#[test]
fn pca_of_nearly_centred_data_takes_two_passes() {
    let x = narrow(&(product(&normal(3000, 10, 1), &normal(10, 10, 2)) + 2.0));
    for options in every_device() {
        let pca = tenfold::pca(&x, &PcaSettings::new(4), &options).unwrap();
        assert_variances(&pca, &x.mapv(f64::from));
        assert_eq!(pca.report.stats.passes, 2);
    }
}

#[test]
fn pca_keeps_small_variances_without_leaving_f32() {
    let rotation = svd(&normal(6, 6, 2)).unwrap().0;
    let cancelling =
        product(&(normal(4000, 6, 3) * Array1::logspace(10.0, 0.0, -3.5, 6)), &rotation);
    let unlike_units =
        product(&normal(4000, 6, 4), &normal(6, 6, 5)) * Array1::logspace(10.0, -5.0, -13.0, 6);
    for x in [cancelling, unlike_units] {
        for options in &every_device()[..2] {
            let pca = tenfold::pca(&x, &PcaSettings::default(), options).unwrap();
            assert_variances(&pca, &x);
            assert_eq!(pca.report.precision, Some(Float::F32));
        }
    }
}

#[test]
fn scores_keep_the_layout_and_invert() {
    let x = gaussian(&[3, 50, 4], 6) + 7.0;
    for mode in [Modes::One(0), Modes::One(2), Modes::Group(vec![2, 0])] {
        for x in [x.view(), x.t().as_standard_layout().t()] {
            let settings =
                PcaSettings { mode: Some(mode.clone()), whiten: true, ..PcaSettings::default() };
            let pca = tenfold::pca(x.view(), &settings, &cpu()).unwrap();
            let scores = values(pca.transform(x.view(), None, &cpu()).unwrap());
            let place = *mode.axes().iter().min().unwrap();
            assert!(scores.axis_iter(Axis(place)).all(|score| (score.std(1.0) - 1.0).abs() < 1e-4));
            let back = values(pca.inverse_transform(&scores, &cpu()).unwrap());
            assert!(relative_distance(&back, &x) < 1e-9);
        }
    }
}

#[test]
fn the_dimension_is_found_at_any_scale() {
    let noise = normal(400, 12, 7) * 0.5;
    let planted = product(&normal(400, 3, 8), &normal(3, 12, 9)) + &noise;
    let referenced = &planted - &planted.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let exact = product(&normal(400, 5, 10), &normal(5, 12, 11));
    let wide = product(&normal(40, 4, 12), &normal(4, 500, 13)) + normal(40, 500, 14);
    for (x, expected) in [(planted, 3), (referenced, 3), (exact, 5), (wide, 4), (noise, 0)] {
        for (rule, scale) in
            [Components::Auto, Components::Bayes].into_iter().flat_map(|r| [(r, 1e-13), (r, 1e20)])
        {
            let pca = tenfold::pca(narrow(&(&x * scale)), &PcaSettings::new(rule), &cpu()).unwrap();
            assert_eq!(pca.components.nrows(), expected, "{rule:?} at {scale}");
        }
    }
}

#[test]
fn sparse_pca_finds_overlapping_loadings_and_counts_their_variance_once() {
    let truth = Array2::from_shape_fn((2, 20), |(k, j)| f64::from((4 * k..4 * k + 6).contains(&j)));
    let scores = product(&normal(2000, 2, 15), &ndarray::array![[3.0, 0.0], [0.0, 2.0]]);
    let x = product(&scores, &truth) + normal(2000, 20, 16) * 0.3;
    for options in every_device() {
        let settings = PcaSettings { sparsity: 0.3, ..PcaSettings::new(2) };
        let pca = tenfold::pca(&x, &settings, &options).unwrap();
        assert_eq!(pca.components.mapv(|loading| f64::from(loading != 0.0)), truth);
        assert!(pca.explained_variance.sum() <= variances(&x).slice(s![..2]).sum());
        assert!(pca.explained_variance[1] < 0.9 * pca.score_variance[1]);
        let back = pca.inverse_transform(pca.transform(&x, None, &options).unwrap(), &options);
        let centred = |a: &Matrix| a - &*pca.mean;
        let error = relative_distance(&centred(&matrix(values(back.unwrap()))), &centred(&x));
        assert!((error - pca.report.fit.relative_error.unwrap()).abs() < 1e-4);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn running_pca_agrees_after_any_changes(changes in prop::collection::vec((0..3u8, 1..30usize), 1..20)) {
        let pool = product(&normal(700, 5, 17), &normal(5, 5, 18)) + 1e4;
        let (mut running, mut held) = (tenfold::running_pca(5).unwrap(), 0..10);
        running.add(pool.slice(s![held.clone(), ..]), None, &cpu()).unwrap();
        for (kind, count) in changes {
            let next = pool.slice(s![held.end..held.end + count, ..]);
            if kind == 0 {
                let gone = held.start..held.start + count.min(held.len() - 8);
                running.subtract(pool.slice(s![gone.clone(), ..]), None, &cpu()).unwrap();
                held.start = gone.end;
                continue;
            }
            let mut other = tenfold::running_pca(5).unwrap();
            if kind == 1 { &mut running } else { &mut other }.add(next, None, &cpu()).unwrap();
            running.merge(&other).unwrap();
            held.end += count;
        }
        assert_variances(&running.fit(5, false).unwrap(), &pool.slice(s![held, ..]));
    }
}

#[test]
fn running_pca_refuses_what_it_cannot_answer() {
    let (x, mut running) = (normal(50, 3, 19), tenfold::running_pca(3).unwrap());
    running.add(&x, None, &cpu()).unwrap();
    let huge = normal(5, 3, 20) * 1e9;
    let error = running.subtract(&huge, None, &cpu()).unwrap_err();
    assert!(error.to_string().contains("never added"));
    assert!(running.subtract(normal(51, 3, 0), None, &cpu()).is_err());
    assert_variances(&running.fit(3, false).unwrap(), &x);

    running.add(&huge, None, &cpu()).unwrap();
    running.subtract(&huge, None, &cpu()).unwrap();
    assert!(running.fit(3, false).unwrap_err().to_string().contains("too few digits"));
}

/// The congruence of the sources that `ica` finds in `x`.
fn recovery(ica: &Ica, x: &Matrix, sources: &Matrix) -> f64 {
    let centred = |a: &Matrix| &a.t() - &a.mean_axis(Axis(1)).unwrap();
    congruence(&centred(sources), &product(&centred(x), &ica.unmixing.t()))
}

#[test]
fn every_ica_method_unmixes_on_every_device() {
    let peaked = laplace(5, 4000, 21);
    let mut both = peaked.clone();
    both.slice_mut(s![..2, ..]).assign(&uniform(&[2, 4000], 22));
    let fast = |contrast| IcaSettings { contrast, ..IcaSettings::new(IcaMethod::FastIca) };
    let cases = [
        (IcaSettings::default(), &both),
        (IcaSettings { extended: false, ..IcaSettings::default() }, &peaked),
        (fast(Contrast::LogCosh), &both),
        (fast(Contrast::Gaussian), &both),
        (fast(Contrast::Kurtosis), &both),
    ];
    for (settings, sources) in cases {
        let x = product(&normal(5, 5, 23), sources) * 1e-5;
        let on_cpu = tenfold::ica(&x, &settings, &cpu()).unwrap();
        assert_eq!(on_cpu.unmixing, tenfold::ica(&x, &settings, &cpu()).unwrap().unmixing);
        for options in every_device() {
            let ica = tenfold::ica(&x, &settings, &options).unwrap();
            assert!(ica.report.fit.converged && recovery(&ica, &x, sources) > 0.99, "{settings:?}");
            assert!(relative_distance(&ica.mixing, &on_cpu.mixing) < 1e-2, "one order and sign");
            let found = values(ica.transform(&x, None, &options).unwrap());
            assert!(found.outer_iter().all(|source| (source.std(0.0) - 1.0).abs() < 1e-3));
        }
    }
}

#[test]
fn ica_finds_the_numerical_rank() {
    let sources = laplace(8, 3000, 24);
    let x = product(&(normal(8, 8, 25) + Array2::<f64>::eye(8) * 4.0), &sources) * 4e-6;
    let referenced = &x - &x.mean_axis(Axis(0)).unwrap();
    let in_steps = referenced.mapv(|volts| (volts / 0.5e-6).round() * 0.5e-6);
    let filtered = &in_steps.slice(s![.., 1..]) - &in_steps.slice(s![.., ..-1]) * 0.31;
    let with_row = |row: Array1<f64>| ndarray::concatenate![Axis(0), x, row.insert_axis(Axis(0))];
    let mut spiked = x.clone();
    spiked.column_mut(100).mapv_inplace(|_| 1e4 * x.std(0.0));
    let cases = [
        ("average reference", referenced, 7),
        ("steps of a file", in_steps, 7),
        ("steps, then a filter", filtered, 7),
        ("a duplicate", with_row(x.row(2).to_owned()), 8),
        ("a flat channel", with_row(Array1::from_elem(3000, 0.1)), 8),
        ("a spike", spiked, 8),
        ("volts and teslas", &x * &Array1::logspace(10.0, 0.0, -9.0, 8).insert_axis(Axis(1)), 8),
    ];
    for (name, x, rank) in cases {
        let x = narrow(&x);
        for options in every_device() {
            let ica = tenfold::ica(&x, &IcaSettings::default(), &options).unwrap();
            assert_eq!(ica.unmixing.nrows(), rank, "{name}");
            let identity = product(&ica.unmixing, &ica.mixing);
            assert!(relative_distance(&identity, &Array2::eye(rank)) < 1e-6, "{name}");
            assert!(
                name != "volts and teslas" || recovery(&ica, &x.mapv(f64::from), &sources) > 0.99
            );
            assert_eq!(
                ica.remove(&x, &[], &options).unwrap().to_array::<f32>().unwrap(),
                x.view().into_dyn()
            );
        }
    }
}

#[test]
fn a_stated_step_counts_where_none_can_be_seen() {
    let x = product(&normal(6, 5, 26), &laplace(5, 3000, 27)) + uniform(&[6, 3000], 28) * 0.05;
    let rank = |quantum| {
        let metadata =
            Metadata { axes: vec![tenfold::Axis::default(); 2], quantum, ..Metadata::default() };
        let x = Tensor::from(&x).with_metadata(Some(Arc::new(metadata)));
        tenfold::ica(x, &IcaSettings::default(), &cpu()).unwrap().unmixing.nrows()
    };
    assert_eq!((rank(None), rank(Some(0.05))), (6, 5));
}

#[test]
fn removing_components_subtracts_them_in_any_layout() {
    let x = product(&normal(4, 4, 29), &laplace(4, 3000, 30)) + 5.0;
    let ica = tenfold::ica(&x, &IcaSettings::default(), &cpu()).unwrap();
    let sources = matrix(values(ica.transform(&x, None, &cpu()).unwrap()));
    let expected =
        &x - &product(&ica.mixing.select(Axis(1), &[0, 2]), &sources.select(Axis(0), &[0, 2]));
    for x in [x.view(), x.t().as_standard_layout().t()] {
        for options in every_device() {
            assert!(
                relative_distance(&values(ica.remove(x, &[2, 0], &options).unwrap()), &expected)
                    < 1e-6
            );
        }
    }
    assert!(ica.remove(&x, &[4], &cpu()).unwrap_err().to_string().contains("no component 4"));
}

#[test]
fn ica_says_when_it_has_not_converged_or_cannot_know() {
    let x = product(&normal(6, 6, 31), &laplace(6, 3000, 32));
    for method in [IcaMethod::Infomax, IcaMethod::FastIca] {
        let brief = IcaSettings { max_iter: 2, ..IcaSettings::new(method) };
        let ica = tenfold::ica(&x, &brief, &cpu()).unwrap();
        assert!(!ica.report.fit.converged && ica.to_string().contains("NOT converged"));
        let ica = tenfold::ica(normal(6, 3000, 33), &IcaSettings::new(method), &cpu()).unwrap();
        assert!(ica.report.fit.notes.iter().any(|note| note.contains("Gaussian")));
    }
}

#[test]
fn a_scan_unmixes_in_space_and_in_time() {
    let (maps, courses) = (laplace(3, 12 * 11 * 10, 34), laplace(3, 300, 35));
    let scan = product(&maps.t(), &courses) + normal(1320, 300, 36) * 0.1;
    let scan = scan.into_shape_with_order((12, 11, 10, 300)).unwrap();
    let settings =
        |mode| IcaSettings { components: Some(3), mode: Some(mode), ..IcaSettings::default() };
    for options in every_device() {
        let spatial = tenfold::ica(&scan, &settings(3.into()), &options).unwrap();
        assert!(congruence(&courses.t(), &spatial.mixing) > 0.99);
        let temporal = tenfold::ica(&scan, &settings([0, 1, 2].into()), &options).unwrap();
        assert!(congruence(&maps.t(), &temporal.mixing) > 0.97);
    }
}

#[test]
fn long_recordings_start_on_a_sample_and_stream_to_the_same_answer() {
    let sources = laplace(6, 60_000, 37);
    let x = product(&normal(6, 6, 38), &sources);
    let ica = tenfold::ica(&x, &IcaSettings::new(IcaMethod::FastIca), &cpu()).unwrap();
    assert!(recovery(&ica, &x, &sources) > 0.999 && ica.report.stats.passes <= 6);
    let tight = Options { memory_limit: Some(256 << 10), ..Options::on(Device::Gpu(0)) };
    let streamed = tenfold::ica(&x, &IcaSettings::new(IcaMethod::FastIca), &tight).unwrap();
    assert!(relative_distance(&streamed.mixing, &ica.mixing) < 1e-3);
}

/// A tensor with a signed core and 10% noise, and its nonnegative and its independent factor.
fn planted(seed: u64) -> (Array3<f64>, Array2<f64>, Array2<f64>) {
    let mut nonnegative = matrix(uniform(&[24, 4], seed));
    nonnegative
        .slice_mut(s![..8, ..])
        .indexed_iter_mut()
        .for_each(|((i, k), x)| *x = f64::from(i / 2 == k));
    let (first, independent) = (normal(12, 3, seed + 1), laplace(700, 3, seed + 2));
    let factors = [(0, first.view()), (1, nonnegative.view()), (2, independent.view())];
    let x = values(
        tenfold::multi_mode_product(gaussian(&[3, 4, 3], seed + 3), &factors, &cpu()).unwrap(),
    );
    let noise = gaussian(x.shape(), seed + 4) * 0.1 * x.pow2().mean().unwrap().sqrt();
    ((x + noise).into_dimensionality().unwrap(), nonnegative, independent)
}

fn usual() -> MwcaSettings {
    MwcaSettings::new([3, 4, 3], [ModeMethod::Pca, ModeMethod::Nmf, ModeMethod::Ica])
}

#[test]
fn mwca_recovers_nonnegative_and_independent_factors() {
    for (seed, options) in [40, 50, 60].into_iter().zip(every_device()) {
        let (x, nonnegative, independent) = planted(seed);
        let model = tenfold::mwca(&x, &usual(), &options).unwrap();
        assert!(model.factors[1].iter().all(|&value| value >= 0.0));
        assert!(congruence(&nonnegative, &model.factors[1]) >= 0.98);
        assert!(congruence(&independent, &model.factors[2]) >= 0.98);
        let error = relative_distance(&values(model.reconstruct(&options).unwrap()), &x);
        assert!((error - model.report.fit.relative_error.unwrap()).abs() < 1e-5 && error < 0.1);
        let core = values(model.transform(&x, None, &options).unwrap());
        assert!(relative_distance(&core, &model.core) < 1e-4);
    }
}

#[test]
fn mwca_fills_holes() {
    let (x, nonnegative, _) = planted(70);
    let holed = &x.view().into_dyn()
        + &uniform(x.shape(), 0).mapv(|u| if u < 0.3 { f64::NAN } else { 0.0 });
    let model = tenfold::mwca(&holed, &usual(), &cpu()).unwrap();
    assert_eq!(model.report.fit.missing, holed.iter().filter(|value| value.is_nan()).count());
    assert!(congruence(&nonnegative, &model.factors[1]) >= 0.98);
    assert!(relative_distance(&values(model.reconstruct(&cpu()).unwrap()), &x) < 0.105);
}

#[test]
fn mwca_has_sparse_whole_and_fibre_modes() {
    let sparse =
        Array2::from_shape_fn((30, 3), |(i, k)| f64::from((8 * k..8 * k + 11).contains(&i)));
    let sparse = sparse * (normal(30, 3, 80).signum() + normal(30, 3, 81) * 0.2);
    let x = product(&sparse, &laplace(3, 2000, 82)) + normal(30, 2000, 83) * 0.05;
    let fit =
        |method| tenfold::mwca(&x, &MwcaSettings::new([3], [Some(method), None]), &cpu()).unwrap();
    let model = fit(ModeMethod::Sparse);
    assert!(congruence(&sparse, &model.factors[0]) > 0.999);
    assert_eq!(model.factors[0].iter().filter(|&&value| value != 0.0).count(), 33);
    assert_eq!(model.factors[1], Array2::<f64>::eye(2000));
    assert!(congruence(&sparse, &fit(ModeMethod::IcaFibres).factors[0]) > 0.99);
}

#[test]
fn mwca_takes_a_method_of_the_user() {
    struct Signs;
    impl TwoWay for Signs {
        fn name(&self) -> &str {
            "signs"
        }
        fn factor(&self, mode: CompressedMode<'_>) -> tenfold::Result<Array2<f64>> {
            Ok(mode.basis().signum())
        }
    }
    let (x, methods) =
        (planted(90).0, [ModeMethod::Own(Arc::new(Signs)), ModeMethod::Pca, ModeMethod::Pca]);
    let model = tenfold::mwca(&x, &MwcaSettings::new([3, 4, 3], methods), &cpu()).unwrap();
    assert!(model.factors[0].iter().all(|value| (value * value * 12.0 - 1.0).abs() < 1e-12));
    assert_eq!(model.settings["methods"][0], "signs");
    let error = relative_distance(&values(model.reconstruct(&cpu()).unwrap()), &x);
    assert!((error - model.report.fit.relative_error.unwrap()).abs() < 1e-5);
}

#[test]
fn odd_shapes_get_an_answer_or_a_clear_error() {
    let pca = |x: ArrayD<f64>, count| tenfold::pca(x, &PcaSettings::new(count), &cpu());
    let ica = |x: ArrayD<f64>| tenfold::ica(x, &IcaSettings::default(), &cpu());
    let mut holed = gaussian(&[3, 40], 0);
    holed[[1, 7]] = f64::NAN;
    let errors = [
        (pca(ArrayD::zeros(vec![0, 3]), 1).err(), "empty"),
        (pca(gaussian(&[9], 0), 1).err(), "vector"),
        (pca(gaussian(&[1, 3], 0), 1).err(), "at least 2 samples"),
        (pca(gaussian(&[9, 3], 0), 4).err(), "from 1 to 3"),
        (ica(holed).err(), "[1, 7] is NaN"),
        (ica(ArrayD::ones(vec![3, 40])).err(), "constant"),
        (ica(gaussian(&[400, 3], 0)).err(), "only 3 samples"),
        (tenfold::mwca(gaussian(&[9, 9, 2], 0), &usual(), &cpu()).err(), "mode 2 has length 2"),
    ];
    for (error, cause) in errors {
        assert!(
            error.as_ref().is_some_and(|error| error.to_string().contains(cause)),
            "{cause}: {error:?}"
        );
    }
    assert_eq!(pca(ArrayD::ones(vec![9, 3]), 2).unwrap().explained_variance.sum(), 0.0);
    assert_eq!(pca(ArrayD::ones(vec![3, 90]), 2).unwrap().explained_variance.sum(), 0.0);
    assert_eq!(pca(gaussian(&[2, 1, 2, 2, 1, 2, 2, 3], 0), 3).unwrap().components.dim(), (3, 3));
    assert_eq!(ica(gaussian(&[1, 50], 0)).unwrap().unmixing.dim(), (1, 1));
    for x in [ArrayD::<f64>::zeros(vec![5, 6, 7]), ArrayD::ones(vec![5, 6, 7])] {
        let model = tenfold::mwca(&x, &usual(), &cpu()).unwrap();
        assert!(model.report.fit.relative_error.unwrap() < 1e-3);
    }
}
