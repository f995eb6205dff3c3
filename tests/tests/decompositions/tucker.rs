use ndarray::{Array3, ArrayD, s};
use tenfold::{Device, Options, Precision, TuckerSettings, tucker};
use tenfold_tests::{
    every_device, gaussian, planted_tucker, relative_distance, test_data, times, unfolded,
};

use crate::{assert_orthonormal, assert_refused, checked_error, rebuilt};

fn hilbert(len: usize) -> ArrayD<f64> {
    Array3::from_shape_fn((len, len + 1, len + 2), |(i, j, k)| 1.0 / (1 + i + j + k) as f64)
        .into_dyn()
}

#[test]
fn recovers_a_planted_model_in_canonical_form() {
    let cases: [(&[usize], &[usize]); 4] = [
        (&[33, 29, 41], &[4, 3, 5]),
        (&[9, 11, 8, 13], &[3, 4, 2, 3]),
        (&[5, 2001, 6], &[5, 3, 2]),
        (&[150, 170], &[3, 3]),
    ];
    for (shape, ranks) in cases {
        let (clean, x) =
            (planted_tucker(shape, ranks, 0.0, 1), planted_tucker(shape, ranks, 0.1, 1));
        let models = every_device()
            .map(|options| tucker(&x, &TuckerSettings::ranks(ranks), &options).unwrap());
        for model in &models {
            assert!(
                checked_error(model, &x) < relative_distance(&clean, &x)
                    && model.report.fit.converged,
                "{model}"
            );
            assert!(relative_distance(&model.core, &models[2].core) < 1e-3, "{model}");
            for (mode, factor) in model.factors.iter().enumerate() {
                assert_orthonormal(factor, 1e-9);
                let slices = unfolded(&model.core, &[mode]);
                assert!(slices.dot(&slices.t()).diag().iter().is_sorted_by(|a, b| a >= b));
                assert!(
                    factor.columns().into_iter().all(|column| column.fold(0.0, |a, &b| b.max(a))
                        >= -0.999 * column.fold(0.0, |a, &b| b.min(a)))
                );
            }
        }
    }
}

#[test]
fn hooi_improves_on_the_hosvd_and_never_goes_back() {
    let x = gaussian(&[14, 15, 16], 0);
    let run = |max_iter| {
        tucker(
            &x,
            &TuckerSettings { max_iter, tol: 0.0, ..TuckerSettings::ranks([3]) },
            &Options::default(),
        )
        .unwrap()
    };
    let (hosvd, hooi) = (run(0), run(7));
    assert_eq!((hooi.report.fit.iterations, hooi.report.fit.converged), (7, false));
    assert!(checked_error(&hooi, &x) < checked_error(&hosvd, &x) - 1e-3);
    assert!(hooi.report.fit.history.is_sorted_by(|a, b| a + 1e-6 >= *b));
}

#[test]
fn a_start_is_taken_up_where_it_left_off() {
    let (x, options) = (gaussian(&[14, 15, 16], 0), Options::default());
    let first = tucker(&x, &TuckerSettings::ranks([3]), &options).unwrap();
    let settings = TuckerSettings {
        start: Some(first.factors.clone()),
        max_iter: 0,
        ..TuckerSettings::ranks([3])
    };
    assert!(
        relative_distance(&rebuilt(&tucker(&x, &settings, &options).unwrap()), &rebuilt(&first))
            < 1e-5
    );
}

#[test]
fn an_error_is_met_with_little_to_spare() {
    let x = hilbert(30);
    for (error, options) in
        [0.2, 1e-2, 1e-4, 1e-6].into_iter().flat_map(|error| every_device().map(|on| (error, on)))
    {
        let model = tucker(&x, &TuckerSettings::error(error), &options).unwrap();
        assert!(relative_distance(&rebuilt(&model), &x) <= error, "{model}");
        let smaller = Vec::from_iter(model.core.shape().iter().map(|&rank| (rank - 1).max(1)));
        let exactly = Options { precision: Precision::F64, ..Options::default() };
        assert!(
            checked_error(&tucker(&x, &TuckerSettings::ranks(smaller), &exactly).unwrap(), &x)
                > error,
            "{model}"
        );
    }
}

#[test]
fn an_error_just_above_the_noise_finds_the_planted_ranks() {
    for shape in [[40, 37, 45], [3, 1100, 1300]] {
        let ranks = [3, 4, 5];
        let model = tucker(
            planted_tucker(&shape, &ranks, 0.02, 2),
            &TuckerSettings::error(0.025),
            &Options::default(),
        )
        .unwrap();
        assert_eq!(model.core.shape(), ranks);
    }
}

#[test]
fn an_error_out_of_reach_is_refused() {
    let options = Options { precision: Precision::F32, ..Options::default() };
    assert_refused(tucker(hilbert(9), &TuckerSettings::error(1e-12), &options), &["out of reach"]);
    assert_refused(
        tucker(hilbert(9), &TuckerSettings::default(), &options),
        &["ranks or an error"],
    );
    assert_refused(tucker(hilbert(9), &TuckerSettings::ranks([2, 2]), &options), &["3 ranks"]);
}

#[test]
fn blocks_and_lazy_pieces_are_those_of_the_whole() {
    let options = Options::default();
    let model =
        tucker(gaussian(&[6, 7, 8], 0), &TuckerSettings::ranks([2, 3, 4]), &options).unwrap();
    let whole = model
        .factors
        .iter()
        .enumerate()
        .fold(model.core.clone(), |x, (mode, factor)| times(&x, factor, mode));
    let block = model.block(&[1..3, 6..7, 0..8], &options).unwrap().to_array::<f64>().unwrap();
    assert!(relative_distance(&block, &whole.slice(s![1..3, 6..7, ..])) < 1e-14);
    let mut piece = ndarray::Array1::zeros(190);
    model.reconstruct_lazily(&options).unwrap().read(13, piece.as_slice_mut().unwrap()).unwrap();
    assert!(relative_distance(&piece, &whole.flatten().slice(s![13..203])) < 1e-14);
    assert_refused(model.block(&[0..7, 0..1, 0..1], &options), &["not a block"]);
}

#[test]
fn indian_pines_fits_as_well_as_the_peers() {
    let Some(path) = test_data("real/hyperspectral/Indian_pines_corrected.npy") else { return };
    let x = tenfold::open(path, &Default::default()).unwrap();
    let values = x.to_array().unwrap();
    for options in [Device::Cpu, Device::Gpu(0)].map(Options::on) {
        assert!(
            checked_error(
                &tucker(&x, &TuckerSettings::ranks([30, 30, 10]), &options).unwrap(),
                &values
            ) <= 0.0484
        );
    }
    let model = tucker(&x, &TuckerSettings::error(0.03), &Options::default()).unwrap();
    assert!(checked_error(&model, &values) <= 0.03 && model.core.len() <= 95 * 72 * 12, "{model}");
}
