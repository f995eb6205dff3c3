//! Seeded properties over random orders, shapes, types, layouts, scales, offsets, ranks and limits.

use half::{bf16, f16};
use ndarray::{Array2, ArrayD, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use tenfold::{
    CpSettings, Device, IcaMethod, IcaSettings, NmfSettings, Options, PcaSettings, SvdSettings,
    Tensor, TuckerSettings,
};
use tenfold_tests::{
    gaussian, matrix, planted_tucker, relative_distance, stored_in, times, unfolded,
};

use crate::{assert_orthonormal, assert_refused, checked_error};

#[derive(Debug)]
struct Case {
    x: Tensor<'static>,
    /// The ranks to ask for, which may exceed the tensor's own.
    ranks: Vec<usize>,
    mode: usize,
    memory_limit: Option<usize>,
}

fn stored(x: &ArrayD<f64>, kind: u8, scale: f64) -> Tensor<'static> {
    let peak = x.fold(0.0, |peak: f64, value| peak.max(value.abs()));
    match kind {
        0 => x.mapv(|value| (127.5 + 127.0 * value / peak) as u8).into(),
        1 => x.mapv(|value| (3e4 * value / peak) as i16).into(),
        2 => x.mapv(|value| (2e9 * value / peak) as i32).into(),
        3 => x.mapv(|value| f16::from_f64(value / peak)).into(),
        4 => x.mapv(|value| bf16::from_f64(value * scale)).into(),
        5 | 6 => x.mapv(|value| (value * scale) as f32).into(),
        _ => x.mapv(|value| value * scale).into(),
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let axes = (1..=5usize).prop_flat_map(|order| {
        let longest: usize = [300, 200, 34, 13, 8][order - 1];
        let order_stored = Just(Vec::from_iter(0..order)).prop_shuffle();
        (
            prop::collection::vec((1..=longest, 1..=4usize, 1..=5usize), order),
            order_stored,
            0..order,
        )
    });
    let values = (
        0..9u8,
        -30..=30,
        prop::sample::select(&[0.0, 0.0, 3.0, 1e3]),
        prop::sample::select(&[0.0, 1e-3, 0.3]),
    );
    let limits = prop::sample::select(&[None, Some(1 << 20)]);
    (axes, values, limits, 0..1000u64).prop_map(
        |((axes, order, mode), (kind, exponent, offset, noise), memory_limit, seed)| {
            let shape = Vec::from_iter(axes.iter().map(|axis| axis.0));
            let x = planted_tucker(
                &shape,
                &Vec::from_iter(axes.iter().map(|axis| axis.1)),
                noise,
                seed,
            ) + offset;
            let ranks = axes.iter().map(|axis| axis.2.min(axis.0)).collect();
            Case {
                x: stored(&stored_in(&x, &order), kind, 10f64.powi(exponent)),
                ranks,
                mode,
                memory_limit,
            }
        },
    )
}

/// Checks `property` of the values on 400 cases on the CPU and 12 on the GPU.
fn check(seed: u64, property: impl Fn(&Case, &ArrayD<f64>, &Options)) {
    for (device, count) in [(Device::Cpu, 400), (Device::Gpu(0), 12)] {
        let config = ProptestConfig {
            cases: count,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Default::default()
        };
        let outcome = TestRunner::new(config).run(&cases(), |case| {
            let options =
                Options { memory_limit: case.memory_limit, ..Options::on(device.clone()) };
            property(&case, &case.x.to_array().unwrap(), &options);
            Ok(())
        });
        outcome.unwrap();
    }
}

/// The least relative error of any approximation of rank `rank` along `mode`.
fn floor(x: &ArrayD<f64>, mode: usize, rank: usize) -> f64 {
    let values = tenfold_linalg::svd(&unfolded(x, &[mode])).unwrap().1.powi(2);
    (values.iter().skip(rank).sum::<f64>() / values.sum()).sqrt().max(0.0)
}

#[test]
fn products_are_those_of_plain_loops() {
    check(1, |case, x, options| {
        let by = matrix(gaussian(&[case.ranks[0], x.shape()[case.mode]], 0));
        let product = tenfold::mode_product(&case.x, by.view(), case.mode, options)
            .unwrap()
            .to_array::<f64>()
            .unwrap();
        let bound = times(&x.abs(), &by.abs(), case.mode) * 1e-6;
        assert!(
            (product - times(x, &by, case.mode))
                .iter()
                .zip(&bound)
                .all(|(gap, bound)| gap.abs() <= *bound)
        );
        let unfolded = unfolded(x, &[case.mode]);
        assert!(
            relative_distance(
                &tenfold::gram(&case.x, case.mode, options).unwrap(),
                &unfolded.dot(&unfolded.t())
            ) < 1e-6
        );
    });
}

#[test]
fn svd_finds_the_singular_values() {
    check(2, |case, x, options| {
        let exact = tenfold_linalg::svd(&unfolded(x, &[case.mode])).unwrap().1;
        let rank = case.ranks[case.mode].min(exact.len());
        let model = tenfold::svd(
            &case.x,
            &SvdSettings { mode: case.mode.into(), ..SvdSettings::new(rank) },
            options,
        )
        .unwrap();
        let is_right =
            |(found, value): (&f64, &f64)| (found - value).abs() <= 1e-3 * value + 1e-7 * exact[0];
        assert!(
            model.s.iter().zip(&exact).all(is_right),
            "{:e} in {model}",
            exact.slice(s![..rank])
        );
        assert_orthonormal(&model.u, 1e-4);
        checked_error(&model, x);
    });
}

#[test]
fn tucker_is_within_the_bound_of_the_hosvd() {
    check(3, |case, x, options| {
        let model =
            tenfold::tucker(&case.x, &TuckerSettings::ranks(&case.ranks[..]), options).unwrap();
        let bound =
            (0..x.ndim()).map(|mode| floor(x, mode, case.ranks[mode]).powi(2)).sum::<f64>().sqrt();
        assert!(checked_error(&model, x) <= 1.01 * bound + 1e-6, "{bound:e} in {model}");
        model.factors.iter().for_each(|factor| assert_orthonormal(factor, 1e-9));
    });
}

#[test]
fn tucker_meets_any_error() {
    check(4, |case, x, options| {
        let error = [0.5, 0.1, 0.01, 1e-4, 1e-6][case.ranks[0] - 1];
        let model = tenfold::tucker(&case.x, &TuckerSettings::error(error), options).unwrap();
        checked_error(&model, x);
        assert!(relative_distance(&crate::rebuilt(&model), x) <= error, "{error:e} in {model}");
    });
}

#[test]
fn nmf_is_nonnegative_and_no_worse_than_one_component() {
    check(5, |case, x, options| {
        let (x, rank) = (x.abs(), case.ranks[case.mode]);
        let settings =
            NmfSettings { mode: case.mode.into(), max_iter: 30, ..NmfSettings::new(rank) };
        let model = tenfold::nmf(case.x.mapped(f64::abs), &settings, options).unwrap();
        assert!(model.w.iter().chain(&model.h).all(|&value| value >= 0.0));
        assert!(checked_error(&model, &x) <= 1.01 * floor(&x, case.mode, 1) + 1e-5, "{model}");
    });
}

#[test]
fn cp_reports_its_error_and_lies_between_known_bounds() {
    check(6, |case, x, options| {
        let rank = case.ranks[0];
        let settings = CpSettings { restarts: 2, max_iter: 30, ..CpSettings::new(rank) };
        let model = tenfold::cp(&case.x, &settings, options).unwrap();
        // No unfolding of the model has a higher rank, and a truncated HOSVD of rank 1 is a model.
        let floors = |rank| (0..x.ndim()).map(move |mode| floor(x, mode, rank));
        let most = floors(1).map(|floor| floor * floor).sum::<f64>().sqrt();
        let least = floors(rank).fold(0.0, f64::max);
        let bounds = 0.999 * least - 1e-6..=1.01 * most + 1e-5;
        assert!(bounds.contains(&checked_error(&model, x)), "{bounds:?} for {model}");
    });
}

/// The variables along `mode` as rows, less their means.
fn centred(x: &ArrayD<f64>, mode: usize) -> Array2<f64> {
    let rows = unfolded(x, &[mode]);
    &rows - rows.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1))
}

#[test]
fn pca_finds_the_variances() {
    check(7, |case, x, options| {
        let rows = centred(x, case.mode);
        let count = case.ranks[case.mode].min(rows.ncols());
        let settings = PcaSettings { mode: Some(case.mode.into()), ..PcaSettings::new(count) };
        let model = tenfold::pca(&case.x, &settings, options);
        if rows.ncols() == 1 {
            return assert_refused(model, &["sample"]);
        }
        let (model, exact) = (model.unwrap(), tenfold_linalg::svd(&rows).unwrap().1);
        let found = (&model.explained_variance * (rows.ncols() - 1) as f64).sqrt();
        let is_right =
            |(found, value): (&f64, &f64)| (found - value).abs() <= 1e-3 * value + 1e-7 * exact[0];
        assert!(found.iter().zip(&exact).all(is_right), "{exact:e}, not {found:e}, in {model}");
        assert_orthonormal(&model.components.t().to_owned(), 1e-4);
    });
}

#[test]
fn ica_whitens_and_reports_what_it_leaves_out() {
    check(8, |case, x, options| {
        let rows = centred(x, case.mode);
        let settings = IcaSettings {
            components: Some(case.ranks[case.mode].min(rows.ncols())),
            mode: Some(case.mode.into()),
            max_iter: 5,
            ..IcaSettings::new(IcaMethod::FastIca)
        };
        let model = tenfold::ica(&case.x, &settings, options);
        if rows.iter().all(|&value| value == 0.0) {
            return assert_refused(model, &[if rows.ncols() == 1 { "sample" } else { "constant" }]);
        }
        let model = model.unwrap();
        let sources = model.unmixing.dot(&rows);
        assert_orthonormal(&(&sources.t() / (rows.ncols() as f64).sqrt()), 1e-3);
        let actual = relative_distance(&model.mixing.dot(&sources), &rows);
        let reported = model.report.fit.relative_error.unwrap();
        assert!((reported - actual).abs() <= 1e-3 * actual + 1e-5, "{actual:e} for {model}");
    });
}
