use ndarray::{Array2, ArrayD};
use tenfold::{Device, Loss, NmfInit, NmfSettings, NmfSolver, Options, nmf};
use tenfold_tests::{every_device, gaussian, matrix, relative_distance, test_data, uniform};

use crate::{assert_refused, checked_error};

/// Sparse nonnegative factors of this rank, multiplied, with positive noise.
pub fn planted(rows: usize, columns: usize, rank: usize, noise: f64, seed: u64) -> ArrayD<f64> {
    let factor = |shape: [usize; 2], seed| matrix(uniform(&shape, seed)).powi(3);
    let product = factor([rows, rank], seed).dot(&factor([rank, columns], seed + 1)).into_dyn();
    (product + gaussian(&[rows, columns], seed + 2) * noise).mapv(|value| value.max(1e-3 * noise))
}

/// The textbook update of `w` for the β-divergence.
fn updated(x: &Array2<f64>, w: &Array2<f64>, h: &Array2<f64>, beta: i32) -> Array2<f64> {
    let model = w.dot(h);
    let ratio = (x * model.powi(beta - 2)).dot(&h.t()) / model.powi(beta - 1).dot(&h.t());
    w * if beta == 0 { ratio.sqrt() } else { ratio }
}

#[test]
fn multiplicative_updates_are_the_textbooks() {
    let x = matrix(planted(61, 23, 3, 0.05, 0)) * 1e3 + 1.0;
    let start = (matrix(uniform(&[61, 4], 7)), matrix(uniform(&[4, 23], 8)));
    for (loss, beta) in [(Loss::Frobenius, 2), (Loss::KullbackLeibler, 1), (Loss::ItakuraSaito, 0)]
    {
        let (mut w, mut h) = start.clone();
        for _ in 0..12 {
            w = updated(&x, &w, &h, beta);
            h = updated(&x.t().to_owned(), &h.t().to_owned(), &w.t().to_owned(), beta)
                .reversed_axes();
        }
        let (solver, start) = (Some(NmfSolver::Mu), Some(start.clone()));
        let settings =
            NmfSettings { loss, solver, start, max_iter: 12, tol: 0.0, ..NmfSettings::new(4) };
        for options in every_device() {
            let model = nmf(&x, &settings, &options).unwrap();
            assert!(
                relative_distance(&model.w.dot(&model.h), &w.dot(&h)) < 1e-5,
                "{loss:?}: {model}"
            );
            assert_eq!(model.report.fit.iterations, 12);
            checked_error(&model, &x.clone().into_dyn());
        }
    }
}

#[test]
fn hals_comes_within_reach_of_the_svds_floor() {
    for seed in 0..6 {
        let (rank, x) =
            (8 + 2 * seed as usize, planted(1501, 49, 8 + 2 * seed as usize, 0.05, 10 * seed));
        let values = tenfold_linalg::svd(&matrix(x.clone())).unwrap().1.powi(2);
        let floor = (values.iter().skip(rank).sum::<f64>() / values.sum()).sqrt();
        let init = if seed % 2 == 0 { NmfInit::Nndsvd } else { NmfInit::Random };
        let model =
            nmf(&x, &NmfSettings { init, ..NmfSettings::new(rank) }, &Options::default()).unwrap();
        assert!(
            checked_error(&model, &x) < 1.03 * floor && model.report.fit.converged,
            "{floor}: {model}"
        );
    }
}

#[test]
fn factors_are_canonical_and_alike_on_every_device() {
    let x = planted(37, 210, 3, 0.01, 0).into_shape_with_order(vec![37, 14, 15]).unwrap();
    let models = every_device().map(|options| nmf(&x, &NmfSettings::new(3), &options).unwrap());
    for model in &models {
        assert!(model.w.iter().chain(&model.h).all(|&value| value >= 0.0));
        assert!(
            model.w.columns().into_iter().all(|column| (column.dot(&column) - 1.0).abs() < 1e-12)
        );
        assert!(model.h.rows().into_iter().map(|row| row.dot(&row)).is_sorted_by(|a, b| a >= b));
        assert!(relative_distance(&model.w, &models[2].w) < 1e-2);
    }
}

#[test]
fn each_penalty_acts_on_its_own_factor() {
    let x = planted(90, 70, 5, 0.05, 0);
    let zeros = |factor: &Array2<f64>| {
        factor.iter().filter(|&&value| value < 1e-4).count() as f64 / factor.len() as f64
    };
    for loss in [Loss::Frobenius, Loss::KullbackLeibler] {
        let run = |l1_w, l1_h, l2| {
            nmf(
                &x,
                &NmfSettings { loss, l1_w, l1_h, l2, ..NmfSettings::new(5) },
                &Options::default(),
            )
            .unwrap()
        };
        let (plain, sparse_w, sparse_h, shrunk) =
            (run(0.0, 0.0, 0.0), run(0.1, 0.0, 0.0), run(0.0, 0.1, 0.0), run(0.0, 0.0, 0.5));
        assert!(zeros(&sparse_w.w) > zeros(&plain.w).max(zeros(&sparse_h.w)) + 0.1, "{loss:?}");
        assert!(zeros(&sparse_h.h) > zeros(&plain.h).max(zeros(&sparse_w.h)) + 0.1, "{loss:?}");
        assert!(shrunk.h.powi(2).sum() < 0.9 * plain.h.powi(2).sum(), "{loss:?}");
    }
}

#[test]
fn zeros_and_spare_components_do_no_harm() {
    for x in [ArrayD::<f64>::zeros(vec![9, 7]), ArrayD::ones(vec![9, 7]), ArrayD::ones(vec![9, 2])]
    {
        for loss in [Loss::Frobenius, Loss::KullbackLeibler] {
            let model =
                nmf(&x, &NmfSettings { loss, ..NmfSettings::new(3) }, &Options::default()).unwrap();
            assert!((crate::rebuilt(&model) - &x).iter().all(|gap| gap.abs() < 1e-3), "{model}");
        }
    }
}

#[test]
fn bad_settings_are_named() {
    let (x, options) = (uniform(&[4, 5], 0), Options::default());
    let refused =
        |settings: NmfSettings, word| assert_refused(nmf(&x, &settings, &options), &[word]);
    refused(
        NmfSettings {
            loss: Loss::ItakuraSaito,
            solver: Some(NmfSolver::Hals),
            ..NmfSettings::new(2)
        },
        "mu",
    );
    refused(NmfSettings { l1_h: -1.0, ..NmfSettings::new(2) }, "l1_h");
    refused(
        NmfSettings {
            start: Some((Array2::ones((4, 2)), Array2::ones((2, 6)))),
            ..NmfSettings::new(2)
        },
        "2 x 6",
    );
    refused(
        NmfSettings {
            start: Some((-Array2::ones((4, 2)), Array2::ones((2, 5)))),
            ..NmfSettings::new(2)
        },
        "nonnegative",
    );
}

#[test]
fn indian_pines_comes_near_the_floor() {
    let Some(path) = test_data("real/hyperspectral/Indian_pines_corrected.npy") else { return };
    let x = tenfold::open(path, &Default::default()).unwrap();
    let model =
        nmf(&x, &NmfSettings { mode: 2.into(), ..NmfSettings::new(8) }, &Options::on(Device::Cpu))
            .unwrap();
    assert!(checked_error(&model, &x.to_array().unwrap()) <= 0.0295);
}
