//! What CP shares with Tucker and NMF: nonnegativity, missing values and new data.

use ndarray::{Array2, ArrayD, Axis, Ix2, Slice, Zip, s};
use tenfold::{
    AnyFitted, AnyMethod, CpSettings, Loss, NmfSettings, Options, Tensor, TuckerSettings,
};
use tenfold_tests::{every_device, gaussian, relative_distance, uniform};

const SHAPE: [usize; 3] = [20, 18, 16];

fn factors() -> [Array2<f64>; 3] {
    [0, 1, 2]
        .map(|mode| uniform(&[SHAPE[mode], 2], mode as u64).powi(2).into_dimensionality().unwrap())
}

/// Of rank 2 and nonnegative, as a CP model, a Tucker model and along any mode.
fn planted() -> ArrayD<f64> {
    let factors = factors();
    let terms = tenfold::khatri_rao(&factors.each_ref().map(|factor| factor.view())).unwrap();
    terms.sum_axis(Axis(1)).into_shape_with_order(&SHAPE[..]).unwrap()
}

fn with_holes(x: &ArrayD<f64>, share: f64) -> ArrayD<f64> {
    Zip::from(x)
        .and(&uniform(x.shape(), 9))
        .map_collect(|&x, &p| if p < share { f64::NAN } else { x })
}

fn nonnegative_tucker(ranks: &[usize]) -> TuckerSettings {
    TuckerSettings { nonnegative: true.into(), ..TuckerSettings::ranks(ranks) }
}

fn methods() -> Vec<Box<dyn AnyMethod>> {
    vec![
        Box::new(CpSettings::new(2)),
        Box::new(CpSettings { nonnegative: true.into(), ..CpSettings::new(2) }),
        Box::new(TuckerSettings::ranks([2])),
        Box::new(nonnegative_tucker(&[2])),
        Box::new(NmfSettings::new(2)),
        Box::new(NmfSettings { mode: [0, 2].into(), ..NmfSettings::new(2) }),
    ]
}

fn fit(x: &ArrayD<f64>, method: &dyn AnyMethod, options: &Options) -> (AnyFitted, ArrayD<f64>) {
    let model = tenfold::fit_any(&x.into(), method, options).unwrap();
    let rebuilt = model.reconstruct(&Options::default()).unwrap().to_array().unwrap();
    (model, rebuilt)
}

fn observed_error(x: &ArrayD<f64>, model: &ArrayD<f64>) -> f64 {
    let observed =
        |of| Zip::from(of).and(x).map_collect(|&v: &f64, x| if x.is_nan() { 0.0 } else { v });
    relative_distance(&observed(model), &observed(x))
}

fn features(
    model: &AnyFitted,
    x: &ArrayD<f64>,
    mode: Option<usize>,
    options: &Options,
) -> ArrayD<f64> {
    model.transform(x, mode, options).unwrap().to_array().unwrap()
}

#[test]
fn holes_are_recovered_and_the_error_is_over_the_rest() {
    let truth = planted();
    let x = with_holes(&(&truth + gaussian(&SHAPE, 3) * 0.003).abs(), 0.3);
    for (method, options) in
        methods().iter().flat_map(|m| every_device().map(|options| (m, options)))
    {
        let (model, rebuilt) = fit(&x, &**method, &options);
        let fit = &model.report.fit;
        assert!(relative_distance(&rebuilt, &truth) < 0.02 && fit.converged, "{model}");
        assert!(
            (fit.relative_error.unwrap() - observed_error(&x, &rebuilt)).abs() < 2e-5,
            "{model}"
        );
        assert_eq!(fit.missing, x.iter().filter(|value| value.is_nan()).count());
    }
}

#[test]
fn a_slice_with_no_observed_value_is_undetermined() {
    let mut x = with_holes(&planted(), 0.1);
    x.index_axis_mut(Axis(0), 7).fill(f64::NAN);
    let along_rows = methods().into_iter().take(5);
    for (model, rebuilt) in along_rows.map(|method| fit(&x, &*method, &Options::default())) {
        assert!(model.report.fit.notes[0].contains("indices [7]"), "{model}");
        assert!(rebuilt.index_axis(Axis(0), 7).iter().all(|value| value.abs() < 1e-9), "{model}");
        assert!(observed_error(&x, &rebuilt) < 1e-3, "{model}");
    }
}

#[test]
fn most_values_may_be_missing() {
    let truth = planted();
    for method in &methods()[..4] {
        let (model, rebuilt) = fit(&with_holes(&truth, 0.85), &**method, &Options::default());
        assert!(relative_distance(&rebuilt, &truth) < 5e-3, "{model}");
    }
}

#[test]
fn tucker_keeps_to_an_error_over_the_observed_entries() {
    let x = with_holes(&(planted() + gaussian(&SHAPE, 3) * 0.003), 0.3);
    let (model, rebuilt) = fit(&x, &TuckerSettings::error(0.03), &Options::default());
    assert!(observed_error(&x, &rebuilt) <= 0.03);
    assert_eq!(model.as_model::<tenfold::Tucker>().unwrap().core.shape(), [2, 2, 2]);
}

#[test]
fn masked_hals_in_many_slabs_matches_its_own_error() {
    let x = with_holes(&uniform(&[3, 45, 2500], 0), 0.2);
    let settings = NmfSettings { mode: 1.into(), max_iter: 3, l1_h: 0.01, ..NmfSettings::new(42) };
    let (model, rebuilt) = fit(&x, &settings, &Options::default());
    let error = model.report.fit.relative_error.unwrap();
    assert!(error < 0.3 && (error - observed_error(&x, &rebuilt)).abs() < 1e-5, "{model}");
}

#[test]
fn nonnegative_tucker_binds_the_chosen_modes_and_not_the_data() {
    let truth = planted();
    let x = &truth + gaussian(&SHAPE, 3) * 0.02;
    assert!(x.iter().any(|&value| value < 0.0));
    for options in every_device() {
        let all = tenfold::tucker(&x, &nonnegative_tucker(&[2]), &options).unwrap();
        assert!(all.core.iter().chain(all.factors.iter().flatten()).all(|&value| value >= 0.0));
        let settings =
            TuckerSettings { nonnegative: [1].into(), ..TuckerSettings::ranks([2, 2, 16]) };
        let one = tenfold::tucker(&x, &settings, &options).unwrap();
        assert!(one.factors[1].iter().all(|&value| value >= 0.0));
        assert!(
            relative_distance(&one.factors[0].t().dot(&one.factors[0]), &Array2::eye(2)) < 1e-9
        );
        for model in [all, one] {
            let rebuilt = model.reconstruct(&options).unwrap().to_array::<f64>().unwrap();
            let error = model.report.fit.relative_error.unwrap();
            assert!(error <= relative_distance(&truth, &x), "{model}");
            assert!((error - relative_distance(&rebuilt, &x)).abs() < 1e-5, "{model}");
        }
    }
}

#[test]
fn new_samples_get_the_features_that_rebuild_them() {
    let truth = planted();
    let part = |range| truth.slice_axis(Axis(0), Slice::from(range)).to_owned();
    let (known, new) = (part(0..15), part(15..20));
    let kl = NmfSettings { loss: Loss::KullbackLeibler, tol: 1e-6, ..NmfSettings::new(2) };
    for method in methods().into_iter().take(5).chain([Box::new(kl) as _]) {
        let (model, _) = fit(&known, &*method, &Options::default());
        let factors = Vec::from_iter(model.factors().into_iter().map(|factor| factor.values));
        // What each feature of a sample stands for, as a column.
        let held = Vec::from_iter(factors[1..].iter().map(|factor| factor.view()));
        let product =
            if method.name() == "tucker" { tenfold::kronecker } else { tenfold::khatri_rao };
        let basis = product(&held).unwrap();
        for options in every_device() {
            for x in [new.clone(), with_holes(&new, 0.3)] {
                let found = features(&model, &x, None, &options);
                let rows = found.to_shape((5, basis.ncols())).unwrap();
                let rebuilt = rows.dot(&basis.t()).into_shape_clone(new.shape()).unwrap();
                assert!(
                    relative_distance(&rebuilt, &new) < 5e-3,
                    "{model} on {:?}",
                    options.device
                );
            }
        }
        let wrong = model.transform(truth.slice(s![.., 1.., ..]), None, &Options::default());
        assert!(wrong.unwrap_err().to_string().contains("only along the axis of its samples"));
    }
}

#[test]
fn the_fitted_data_has_the_models_own_features() {
    let (x, options) = (planted() + uniform(&SHAPE, 3) * 0.05, Options::default());
    let of = |features: tenfold::Result<Tensor<'_>>| features.unwrap().to_array::<f64>().unwrap();
    let cp = tenfold::cp(&x, &CpSettings::new(2), &options).unwrap();
    assert!(
        relative_distance(
            &of(cp.transform(&x, Some(2), &options)),
            &(&cp.factors[2] * &cp.weights)
        ) < 1e-4
    );
    assert!(cp.transform(&x, None, &options).unwrap_err().to_string().contains("give the mode"));
    let tucker = tenfold::tucker(&x, &TuckerSettings::ranks([3]), &options).unwrap();
    assert!(relative_distance(&of(tucker.transform(&x, None, &options)), &tucker.core) < 1e-5);
    let nmf = tenfold::nmf(&x, &NmfSettings::new(2), &options).unwrap();
    assert!(relative_distance(&of(nmf.transform(&x, None, &options)), &nmf.w) < 0.01);
    assert!(relative_distance(&of(nmf.transform(&x, Some(1), &options)), &nmf.h.t()) < 0.01);

    let mut unseen = x.clone();
    unseen.index_axis_mut(Axis(2), 4).fill(f64::NAN);
    let features =
        of(cp.transform(&unseen, Some(2), &options)).into_dimensionality::<Ix2>().unwrap();
    assert!(features.indexed_iter().all(|((row, _), value)| value.is_nan() == (row == 4)));
    let block = of(cp.block(&[3..5, 0..18, 7..8], &options));
    assert!(
        relative_distance(&block, &of(cp.reconstruct(&options)).slice(s![3..5, .., 7..8])) < 1e-12
    );
}
