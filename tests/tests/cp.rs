//! CP and tensor algebra, against plain sums, planted models and real data.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayD, ArrayView2, Axis, Dimension, Ix2, array};
use proptest::prelude::*;
use tenfold::{Cp, CpSettings, Device, Fitted, Flow, Options, RankSettings, Selection, Tensor};
use tenfold_tests::{every_device, gaussian, relative_distance, test_data, uniform};

fn views(factors: &[Array2<f64>]) -> Vec<ArrayView2<'_, f64>> {
    factors.iter().map(|factor| factor.view()).collect()
}

fn factors_of(
    draw: fn(&[usize], u64) -> ArrayD<f64>,
    shape: &[usize],
    rank: usize,
    seed: u64,
) -> Vec<Array2<f64>> {
    let factor = |(&len, mode)| draw(&[len, rank], 64 * seed + mode).into_dimensionality().unwrap();
    shape.iter().zip(0..).map(factor).collect()
}

/// The sum of the outer products of the factors' columns, entry by entry.
fn tensor_of(factors: &[Array2<f64>]) -> ArrayD<f64> {
    let shape = Vec::from_iter(factors.iter().map(|factor| factor.nrows()));
    ArrayD::from_shape_fn(shape, |index| {
        let term = |k| factors.iter().zip(index.slice()).map(|(f, &i)| f[[i, k]]).product::<f64>();
        (0..factors[0].ncols()).map(term).sum()
    })
}

fn with_noise(x: &ArrayD<f64>, share: f64, seed: u64) -> ArrayD<f64> {
    let noise = gaussian(x.shape(), !seed);
    x + &noise * (share * (x.pow2().sum() / noise.pow2().sum()).sqrt())
}

fn error(model: &Fitted<Cp>) -> f64 {
    model.report.fit.relative_error.unwrap()
}

fn rebuilt(model: &Fitted<Cp>) -> ArrayD<f64> {
    let mut factors = model.factors.clone();
    factors[0] *= &model.weights;
    tensor_of(&factors)
}

fn cp(x: &ArrayD<f64>, rank: usize, options: &Options) -> Fitted<Cp> {
    tenfold::cp(x, &CpSettings::new(rank), options).unwrap()
}

fn seeded(seed: u64) -> Options {
    Options { seed, ..Options::default() }
}

fn shapes_and_orders() -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    prop::collection::vec(1..7usize, 1..6).prop_flat_map(|shape| {
        let order = Just(Vec::from_iter(0..shape.len())).prop_shuffle();
        (Just(shape), order)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn mttkrp_is_the_unfolding_times_the_khatri_rao_product((shape, order) in shapes_and_orders(), rank in 1..20usize) {
        let (x, factors) = (gaussian(&shape, 1000), factors_of(gaussian, &shape, rank, 1));
        let stored = Tensor::from(&x).reordered(&order).unwrap();
        for mode in 0..shape.len() {
            let (ones, mut others) = (Array2::ones((1, rank)), views(&factors));
            others[mode] = ones.view();
            let matrix = tenfold::unfold(&stored, mode).unwrap();
            prop_assert_eq!(&tenfold::fold(&matrix, mode, &shape).unwrap().to_array::<f64>().unwrap(), &x);
            let matrix = matrix.to_array::<f64>().unwrap().into_dimensionality::<Ix2>().unwrap();
            let expected = matrix.dot(&tenfold::khatri_rao(&others).unwrap());
            let found = tenfold::mttkrp(&stored, &views(&factors), mode, &Options::default()).unwrap();
            prop_assert!(relative_distance(&found, &expected) < 1e-12);
        }
    }

    #[test]
    fn sweeps_read_twice_at_most_and_ignore_the_storage_order((shape, order) in shapes_and_orders()) {
        let (x, start) = (gaussian(&shape, 1000), Some(factors_of(gaussian, &shape, 2, 1)));
        let settings = CpSettings { start, max_iter: 4, tol: 0.0, ..CpSettings::new(2) };
        let options = Options::on(Device::Reference);
        let plain = tenfold::cp(&x, &settings, &options).unwrap();
        let other = tenfold::cp(Tensor::from(&x).reordered(&order).unwrap(), &settings, &options).unwrap();
        prop_assert!(relative_distance(&rebuilt(&other), &rebuilt(&plain)) < 1e-6);
        prop_assert!((error(&other) - relative_distance(&rebuilt(&other), &x)).abs() < 1e-7);
        // Besides the check of the input, and the measure of a close fit.
        prop_assert!(other.report.stats.passes <= 2 * 4 + 2);
    }

    #[test]
    fn the_factor_match_finds_the_best_pairing(seed in 0..1000u64) {
        let [a, b] = [(3, seed), (4, seed + 1000)].map(|(rank, seed)| factors_of(gaussian, &[5], rank, seed));
        let cosine = |k: usize, l: usize| {
            let (u, v) = (a[0].column(k), b[0].column(l));
            u.dot(&v).abs() / (u.dot(&u) * v.dot(&v)).sqrt()
        };
        let pairings = ndarray::indices((4, 4, 4)).into_iter().filter(|(i, j, k)| i != j && j != k && i != k);
        let best = pairings.map(|(i, j, k)| cosine(0, i) + cosine(1, j) + cosine(2, k)).fold(0.0, f64::max);
        let found = tenfold::factor_match(&views(&a), &views(&b)).unwrap();
        prop_assert!((found.score - best / 3.0).abs() < 1e-12);
    }
}

#[test]
fn products_fibres_and_slices_by_hand() {
    let (a, b) = (array![[1, 2], [3, 4]], array![[0, 1], [1, 10]]);
    let both = [a.view(), b.view()];
    assert_eq!(tenfold::khatri_rao(&both).unwrap(), array![[0, 2], [1, 20], [0, 4], [3, 40]]);
    assert_eq!(tenfold::kronecker(&both).unwrap().row(3), array![3, 30, 4, 40]);
    let x = tenfold::outer(&both.map(|matrix| matrix.into_dyn())).unwrap();
    assert_eq!((x.shape(), x[[1, 0, 1, 1]]), (&[2; 4][..], 30));
    let fibre = tenfold::fibre(&x, 2, &[0, 1, 1]).unwrap().to_array::<f64>().unwrap();
    assert_eq!(fibre, array![2.0, 20.0].into_dyn());
    let slice = tenfold::slice(&x, 1, 1).unwrap().to_array::<f64>().unwrap();
    assert_eq!(slice, x.index_axis(Axis(1), 1).mapv(f64::from));
    assert!(tenfold::slice(&x, 1, 2).unwrap_err().to_string().contains("no index 2"));
}

#[test]
fn an_exact_tensor_is_recovered_and_its_error_is_the_true_one() {
    let factors = factors_of(gaussian, &[30, 40, 50], 3, 0);
    let x = tensor_of(&factors).mapv(|value| value as f32);
    for options in every_device() {
        let model = tenfold::cp(&x, &CpSettings::new(3), &options).unwrap();
        let truth = relative_distance(&rebuilt(&model), &x.mapv(f64::from));
        assert!(truth < 1e-6 && (error(&model) - truth).abs() < 1e-7, "{model}");
        assert!(model.report.fit.converged);
        let found = tenfold::factor_match(&views(&factors), &views(&model.factors)).unwrap();
        assert!(found.score > 1.0 - 1e-9);
    }
}

#[test]
fn collinear_factors_reach_the_planted_error() {
    for (shape, rank) in
        [&[30; 3][..], &[14; 4], &[8; 5]].into_iter().flat_map(|s| [(s, 3), (s, 5)])
    {
        let reaches = |&seed: &u64| {
            // Orthonormal columns and one more, shared, make every cosine 0.9.
            let collinear = |factor: &Array2<f64>| {
                let rows = tenfold_linalg::orthonormal_rows(&factor.t());
                let (own, shared) = rows.view().split_at(Axis(0), rank);
                (&own * 0.1f64.sqrt() + &shared * 0.9f64.sqrt()).reversed_axes()
            };
            let planted = tensor_of(&Vec::from_iter(
                factors_of(gaussian, shape, rank + 1, seed).iter().map(collinear),
            ));
            let x = with_noise(&planted, 0.1, seed);
            error(&cp(&x, rank, &seeded(seed))) <= relative_distance(&planted, &x)
        };
        assert!((0..20).filter(reaches).count() >= 19, "{shape:?} at rank {rank}");
    }
}

#[test]
fn scale_sign_and_order_depend_on_neither_seed_nor_device() {
    let x = with_noise(&tensor_of(&factors_of(gaussian, &[12, 13, 14], 3, 5)), 0.05, 5);
    let first = cp(&x, 3, &seeded(0));
    assert!(first.weights.iter().is_sorted_by(|a, b| a >= b));
    for options in (1..10).map(seeded).chain(every_device()) {
        let (model, again) = (cp(&x, 3, &options), cp(&x, 3, &options));
        assert_eq!((&model.weights, &model.factors), (&again.weights, &again.factors));
        assert!(relative_distance(&model.weights, &first.weights) < 1e-3);
        assert!(
            model.factors.iter().zip(&first.factors).all(|(a, b)| relative_distance(a, b) < 1e-3)
        );
    }
    for scale in [1e-12, 1e20] {
        assert!(
            relative_distance(&cp(&(&x * scale), 3, &seeded(0)).weights, &(&first.weights * scale))
                < 1e-3
        );
    }
}

#[test]
fn spare_components_have_no_weight() {
    for options in every_device() {
        for shape in [&[5, 6, 7][..], &[3, 2, 2], &[1, 4, 1], &[9], &[2; 8]] {
            let ones = cp(&ArrayD::ones(shape), 2, &options);
            let norm = (shape.iter().product::<usize>() as f64).sqrt();
            assert!(
                (ones.weights[0] / norm - 1.0).abs() < 1e-6 && ones.weights[1] == 0.0,
                "{ones}"
            );
            assert!(error(&ones) < 1e-6 && ones.report.fit.converged);
            let zeros = cp(&ArrayD::zeros(shape), 2, &options);
            assert_eq!((&zeros.weights, error(&zeros)), (&Array1::zeros(2), 0.0));
        }
    }
}

#[test]
fn short_and_long_modes_take_little_memory() {
    let x = tensor_of(&factors_of(gaussian, &[300, 3, 3, 300], 4, 2)).mapv(|value| value as f32);
    for options in every_device() {
        let model = tenfold::cp(&x, &CpSettings::new(4), &options).unwrap();
        assert!(error(&model) < 1e-5, "{model}");
        let is_cpu = model.report.device == "cpu";
        assert!(!is_cpu || model.report.stats.peak_bytes < 4 * x.len() as u64);
    }
}

#[test]
fn a_memory_limit_does_not_change_the_answer() {
    let x = with_noise(&tensor_of(&factors_of(gaussian, &[12, 400, 400], 3, 3)), 0.1, 3)
        .mapv(|v| v as f32);
    for device in [Device::Cpu, Device::Gpu(0)] {
        let [free, limited] = [None, Some(x.len())].map(|memory_limit| {
            let options = Options { memory_limit, ..Options::on(device.clone()) };
            tenfold::cp(&x, &CpSettings::new(3), &options).unwrap()
        });
        assert!(
            limited.factors.iter().zip(&free.factors).all(|(a, b)| relative_distance(a, b) < 1e-4)
        );
        assert!(limited.report.stats.peak_bytes <= x.len() as u64);
    }
}

#[test]
fn three_modes_take_a_pass_and_a_half_a_sweep() {
    let (x, start) = (gaussian(&[40, 41, 42], 0), Some(factors_of(gaussian, &[40, 41, 42], 3, 1)));
    let settings = CpSettings { start, max_iter: 10, tol: 0.0, ..CpSettings::new(3) };
    for options in every_device() {
        let report = tenfold::cp(&x, &settings, &options).unwrap().report;
        assert_eq!(
            (report.stats.passes, report.fit.iterations, report.fit.converged),
            (16, 10, false)
        );
    }
}

#[test]
fn nonnegativity_binds_the_chosen_modes_and_not_the_data() {
    let mut factors = factors_of(uniform, &[20, 21, 22], 3, 4);
    factors.iter_mut().for_each(|factor| factor.mapv_inplace(|value| value.powi(3)));
    for (nonnegative, signed) in [(true.into(), None), ([0, 2].into(), Some(1))] {
        signed.into_iter().for_each(|mode: usize| factors[mode] -= 0.3);
        let x = with_noise(&tensor_of(&factors), 0.2, 4);
        assert!(x.iter().any(|&value| value < 0.0));
        let settings = CpSettings { nonnegative, ..CpSettings::new(3) };
        for options in every_device() {
            let model = tenfold::cp(&x, &settings, &options).unwrap();
            for (mode, factor) in model.factors.iter().enumerate() {
                assert_eq!(factor.iter().any(|&value| value < 0.0), signed == Some(mode));
            }
            assert!(error(&model) <= relative_distance(&tensor_of(&factors), &x));
            assert!((error(&model) - relative_distance(&rebuilt(&model), &x)).abs() < 1e-5);
        }
    }
}

#[test]
fn diverging_components_are_reported() {
    // This has rank 3, and is a limit of tensors of rank 2.
    let pairs = factors_of(gaussian, &[8, 9, 10], 2, 6);
    let columns = |mode: usize| [0, 1, 2].map(|k| usize::from(k == mode));
    let x =
        tensor_of(&Vec::from_iter((0..3).map(|mode| pairs[mode].select(Axis(1), &columns(mode)))));
    let model = cp(&x, 2, &Options::default());
    assert_eq!(model.diverging(), [0, 1]);
    assert!(model.report.fit.notes[0].contains("diverging"));
    assert!((error(&model) - relative_distance(&rebuilt(&model), &x)).abs() < 1e-5);
    assert_eq!(cp(&tensor_of(&pairs), 2, &Options::default()).diverging(), [0; 0]);
}

#[test]
fn an_interrupted_search_still_gives_a_model() {
    let x = gaussian(&[15, 40, 70], 0);
    let finish =
        |at: &tenfold::Progress| if at.has_iterated { Flow::Finish } else { Flow::Continue };
    let model = cp(&x, 13, &Options { progress: Some(Arc::new(finish)), ..Options::default() });
    assert_eq!((model.report.fit.iterations, model.report.fit.converged), (1, false));
    assert!((error(&model) - relative_distance(&rebuilt(&model), &x)).abs() < 1e-5);
}

#[test]
fn a_long_middle_mode_is_recovered() {
    let planted = factors_of(uniform, &[5, 3001, 4], 3, 2);
    let x = tensor_of(&planted);
    let mut holed = x.clone();
    holed.iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
    for (given, nonnegative) in [(&x, false), (&x, true), (&holed, false)] {
        let settings = CpSettings { nonnegative: nonnegative.into(), ..CpSettings::new(3) };
        let model = tenfold::cp(given, &settings, &Options::default()).unwrap();
        assert!(relative_distance(&rebuilt(&model), &x) < 1e-4, "{model}");
    }
}

#[test]
fn bad_input_is_named() {
    let x = gaussian(&[4, 5, 6], 0);
    let refusal = |x: &ArrayD<f64>, settings| {
        tenfold::cp(x, &settings, &Options::default()).unwrap_err().to_string()
    };
    assert!(refusal(&ArrayD::zeros(&[4, 0, 6][..]), CpSettings::new(2)).contains("empty"));
    let vast = CpSettings { restarts: 2000, ..CpSettings::new(2000) };
    assert!(refusal(&gaussian(&[2; 16], 0), vast).contains("memory"));
    assert!(refusal(&x, CpSettings::new(0)).contains("rank must be"));
    assert!(refusal(&(&x / 0.0), CpSettings::new(1)).contains("index [0, 0, 0]"));
    assert!(
        refusal(&x, CpSettings { nonnegative: [3].into(), ..CpSettings::new(1) })
            .contains("no mode 3")
    );
    let start = Some(factors_of(gaussian, &[4, 5, 7], 2, 0));
    assert!(
        refusal(&x, CpSettings { start, ..CpSettings::new(2) }).contains("mode 2 must be 6 x 2")
    );
}

#[test]
fn the_planted_rank_is_recommended() {
    for (shape, rank) in [(&[20, 21, 22][..], 4), (&[9, 10, 11, 12], 2)] {
        let x = with_noise(&tensor_of(&factors_of(gaussian, shape, rank, 7)), 0.2, 7);
        let ranks = tenfold::rank(&x, &RankSettings::new(rank + 2), &Options::default()).unwrap();
        assert_eq!(ranks.recommended, rank, "{ranks}");
        let row = &ranks.table[rank - 1];
        assert!(row.core_consistency > 99.0 && row.agreement > 0.99, "{ranks}");
        assert!((row.held_out_error / row.relative_error - 1.0).abs() < 0.15, "{ranks}");
    }
    let x = with_noise(&tensor_of(&factors_of(gaussian, &[7, 8, 9], 2, 8)), 0.1, 8);
    for options in every_device() {
        let settings = RankSettings { max_iter: 10, ..RankSettings::new(2) };
        assert_eq!(tenfold::rank(&x, &settings, &options).unwrap().recommended, 2);
    }
}

#[test]
fn amino_acids_are_unmixed_and_counted() {
    let Some(path) = test_data("real/fluorescence/amino_claus.mat") else { return };
    let [x, known] = ["X", "y"].map(|name| {
        let selection = Selection { variable: Some(name.into()), ..Selection::default() };
        tenfold::open(&path, &selection).unwrap().to_array::<f64>().unwrap()
    });
    let model = cp(&x, 3, &Options::default());
    assert!(error(&model) <= 0.0251);
    let centred = |columns: ArrayView2<'_, f64>| [&columns - &columns.mean_axis(Axis(0)).unwrap()];
    let (known, found) =
        (centred(known.view().into_dimensionality().unwrap()), centred(model.factors[0].view()));
    for column in known[0].axis_chunks_iter(Axis(1), 1) {
        assert!(tenfold::factor_match(&[column], &views(&found)).unwrap().score > 0.998);
    }
    assert_eq!(
        tenfold::rank(&x, &RankSettings::new(5), &Options::default()).unwrap().recommended,
        3
    );
}

#[test]
fn the_il2_responses_are_fitted_around_their_holes() {
    let Some(path) = test_data("real/missing/IL2_Response_Tensor.npy") else { return };
    let x = tenfold::open(&path, &Selection::default()).unwrap().to_array::<f64>().unwrap();
    for seed in 0..5 {
        let model = cp(&x, 3, &seeded(seed));
        assert!(error(&model) <= 0.2366 && model.report.fit.missing == 192, "{model}");
    }
}
