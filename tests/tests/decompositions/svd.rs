use ndarray::{Array1, Array2, ArrayD, s};
use tenfold::{Device, Float, Options, Precision, SvdSettings, svd};
use tenfold_linalg::orthonormal_rows;
use tenfold_tests::{
    every_device, gaussian, matrix, planted_tucker, relative_distance, test_data, unfolded,
};

use crate::{assert_orthonormal, assert_refused, checked_error, singles};

/// A matrix with exactly these singular values.
fn with_spectrum(rows: usize, columns: usize, values: &Array1<f64>) -> ArrayD<f64> {
    let basis = |len: usize, seed| orthonormal_rows(&matrix(gaussian(&[values.len(), len], seed)));
    (&basis(rows, 1).t() * values).dot(&basis(columns, 2)).into_dyn()
}

#[test]
fn matches_a_dense_svd_in_value_and_sign() {
    let x = planted_tucker(&[23, 31, 17], &[5, 6, 4], 0.05, 0);
    for (axes, options) in
        [&[0][..], &[1], &[2, 0]].into_iter().flat_map(|axes| every_device().map(|on| (axes, on)))
    {
        let settings =
            SvdSettings { mode: tenfold::Modes::Group(axes.to_vec()), ..SvdSettings::new(4) };
        let model = svd(&x, &settings, &options).unwrap();
        let (u, values, _) = tenfold_linalg::svd(&unfolded(&x, axes)).unwrap();
        assert!(relative_distance(&model.s, &values.slice(s![..4])) < 1e-6);
        for (found, exact) in model.u.columns().into_iter().zip(u.columns()) {
            let largest = exact.iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap();
            assert!(relative_distance(&found, &(&exact * largest.signum())) < 1e-4, "{model}");
        }
        assert_orthonormal(&model.vt.t().to_owned(), 1e-5);
        checked_error(&model, &x);
    }
}

#[test]
fn power_iteration_meets_its_tolerance_on_any_decay() {
    let decays: [fn(f64) -> f64; 4] =
        [|k| k.powf(-0.5), |k| 1.0 / k, |k| 0.9f64.powf(k), |k| 1.0 - k / 500.0];
    for (decay, (rows, columns)) in
        decays.into_iter().zip([(3001, 403), (403, 3001)].into_iter().cycle())
    {
        let values = Array1::from_iter((1..=300).map(|k| decay(k.into())));
        let x = singles(&with_spectrum(rows, columns, &values));
        for tol in [1e-3, 1e-4, 1e-5] {
            let model =
                svd(&x, &SvdSettings { tol, ..SvdSettings::new(9) }, &Options::default()).unwrap();
            let worst = model
                .s
                .iter()
                .zip(&values)
                .map(|(found, exact)| (found / exact - 1.0).abs())
                .fold(0.0, f64::max);
            assert!(model.report.fit.converged && worst < tol, "{worst:e} in {model}");
        }
    }
}

#[test]
fn values_over_six_decades_are_each_right() {
    let values = Array1::logspace(10.0, 0.0, -6.0, 13);
    for (rows, columns) in [(40, 700), (900, 500)] {
        let x = with_spectrum(rows, columns, &values);
        for options in every_device() {
            let model = svd(&x, &SvdSettings::new(13), &options).unwrap();
            assert!((&model.s / &values).iter().all(|ratio| (ratio - 1.0).abs() < 1e-4), "{model}");
            assert_orthonormal(&model.vt.t().to_owned(), 1e-6);
        }
    }
}

#[test]
fn a_chosen_precision_is_kept() {
    let x = with_spectrum(30, 40, &Array1::logspace(10.0, 0.0, -6.0, 4));
    let options = Options { precision: Precision::F32, ..Options::default() };
    assert_eq!(svd(&x, &SvdSettings::new(4), &options).unwrap().report.precision, Some(Float::F32));
    let options = Options { precision: Precision::F64, ..Options::on(Device::Gpu(0)) };
    assert_refused(svd(&x, &SvdSettings::new(4), &options), &["f64", "CPU"]);
}

#[test]
fn spare_triplets_are_zero_and_still_orthonormal() {
    for x in [Array2::ones((300, 200)), Array2::zeros((300, 200)), Array2::ones((6, 9))] {
        for options in every_device() {
            let model = svd(&x, &SvdSettings::new(3), &options).unwrap();
            assert!(
                checked_error(&model, &x.clone().into_dyn()) < 1e-6 && model.s[1] < 1e-9,
                "{model}"
            );
            assert_orthonormal(&model.u, 1e-6);
            assert_orthonormal(&model.vt.t().to_owned(), 1e-6);
        }
    }
}

#[test]
fn a_component_that_few_samples_have_is_not_missed() {
    let mut x = planted_tucker(&[4000, 300], &[20, 20], 0.1, 3);
    // In rows that the warm start's sample passes over.
    x.slice_mut(s![5..8, 7]).fill(4000.0);
    let exact = tenfold_linalg::svd(&matrix(x.clone())).unwrap().1;
    let model = svd(&x, &SvdSettings::new(3), &Options::default()).unwrap();
    assert!(
        (&model.s / &exact.slice(s![..3])).iter().all(|ratio| (ratio - 1.0).abs() < 1e-3),
        "{model}"
    );
}

#[test]
fn the_fitted_data_transforms_to_its_own_coordinates() {
    let (x, options) = (gaussian(&[9, 4, 5], 0), Options::default());
    let model = svd(&x, &SvdSettings::new(3), &options).unwrap();
    let features = |x: ndarray::ArrayViewD<'_, f64>| {
        model.transform(x, None, &options).unwrap().to_array::<f64>().unwrap()
    };
    assert!(
        relative_distance(
            &features(x.slice(s![..2, .., ..]).into_dyn()),
            &(&model.u * &model.s).slice(s![..2, ..])
        ) < 1e-5
    );
    assert!(
        relative_distance(
            &features(x.slice(s![.., ..1, ..]).into_dyn()),
            &(&model.vt.t() * &model.s).slice(s![..5, ..])
        ) < 1e-5
    );
}

#[test]
fn bad_settings_are_named() {
    let (x, options) = (gaussian(&[4, 5, 6], 0), Options::default());
    assert_refused(svd(&x, &SvdSettings::new(5), &options), &["from 1 to 4", "4 x 30"]);
    assert_refused(svd(&x, &SvdSettings::new(0), &options), &["from 1 to 4"]);
    assert_refused(
        svd(&x, &SvdSettings { mode: 3.into(), ..SvdSettings::new(1) }, &options),
        &["no mode 3"],
    );
    assert_refused(
        svd(&x, &SvdSettings { mode: [1, 1].into(), ..SvdSettings::new(1) }, &options),
        &["twice"],
    );
    assert_refused(
        svd(&x, &SvdSettings { tol: f64::NAN, ..SvdSettings::new(1) }, &options),
        &["tol"],
    );
}

#[test]
fn indian_pines_has_its_known_spectrum() {
    let Some(path) = test_data("real/hyperspectral/Indian_pines_corrected.npy") else { return };
    let x = tenfold::open(path, &Default::default()).unwrap();
    for options in [Device::Cpu, Device::Gpu(0)].map(Options::on) {
        let model =
            svd(&x, &SvdSettings { mode: 2.into(), ..SvdSettings::new(4) }, &options).unwrap();
        let known = [6292455.6, 748804.3, 162836.4, 106212.7];
        assert!(
            model.s.iter().zip(known).all(|(found, known)| (found / known - 1.0).abs() < 1e-4),
            "{model}"
        );
    }
}
