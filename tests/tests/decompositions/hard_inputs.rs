//! Kinds of input that break other libraries.

use std::sync::{Arc, Mutex};

use ndarray::{Array2, ArrayD};
use tenfold::{Error, Flow, Loss, NmfSettings, Options, Progress, SvdSettings, TuckerSettings};
use tenfold::{gram, mode_product, nmf, svd, tucker};
use tenfold_tests::{
    every_device, gaussian, matrix, planted_tucker, relative_distance, times, uniform,
};

use crate::nmf::planted;
use crate::{assert_refused, checked_error, rebuilt, singles};

#[test]
fn a_rank_past_its_mode_names_both() {
    for options in every_device() {
        let result = tucker(gaussian(&[60, 60, 5], 0), &TuckerSettings::ranks([5, 5, 6]), &options);
        assert_refused(result, &["mode 2", "length 5"]);
    }
}

#[test]
fn a_quarter_of_the_memory_gives_the_same_answer() {
    let x = singles(&planted_tucker(&[12, 400, 400], &[3, 4, 4], 0.1, 0));
    for free in every_device() {
        let tight = Options { memory_limit: Some(x.len()), ..free.clone() };
        let [a, b] = [&free, &tight]
            .map(|options| tucker(&x, &TuckerSettings::ranks([3, 4, 4]), options).unwrap());
        assert!(relative_distance(&b.core, &a.core) < 1e-4, "{a}\n{b}");
        assert!(
            b.report.device == "reference" || b.report.stats.peak_bytes <= x.len() as u64,
            "{:?}",
            b.report
        );
        let [a, b] = [&free, &tight].map(|options| svd(&x, &SvdSettings::new(3), options).unwrap());
        assert!(relative_distance(&b.vt, &a.vt) < 1e-4, "{a}\n{b}");
    }
}

#[test]
fn a_tiny_job_runs_on_the_cpu() {
    let model =
        tucker(gaussian(&[3, 2, 2], 0), &TuckerSettings::ranks([2]), &Options::default()).unwrap();
    assert_eq!((model.report.device.as_str(), model.report.stats.device_objects), ("cpu", 0));
}

#[test]
fn a_flat_spectrum_reports_every_phase_and_can_be_stopped() {
    let x = singles(&gaussian(&[15, 40, 7000], 0));
    let settings = TuckerSettings::ranks([13]);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let progress = Arc::new(move |at: &Progress| {
        log.lock().unwrap().push(at.phase);
        Flow::Continue
    });
    let model =
        tucker(&x, &settings, &Options { progress: Some(progress), ..Options::default() }).unwrap();
    assert!(model.report.fit.converged && model.report.stats.passes < 30, "{model}");
    let mut phases = seen.lock().unwrap().clone();
    phases.dedup();
    assert_eq!(phases, ["checking the input", "truncated HOSVD", "HOOI"]);
    for (phase, options) in phases.into_iter().zip(every_device().into_iter().rev()) {
        let progress = Arc::new(
            move |at: &Progress| if at.phase == phase { Flow::Cancel } else { Flow::Continue },
        );
        let result = tucker(&x, &settings, &Options { progress: Some(progress), ..options });
        assert!(matches!(result, Err(Error::Cancelled)), "{phase}");
    }
}

#[test]
fn nmf_does_not_depend_on_the_scale() {
    let x = planted(60, 50, 4, 0.0, 0);
    for options in every_device() {
        for loss in [Loss::Frobenius, Loss::KullbackLeibler] {
            let settings = NmfSettings { loss, max_iter: 15, tol: 0.0, ..NmfSettings::new(4) };
            let errors = [1.0, 1e-6, 1e-12, 1e20].map(|scale| {
                checked_error(
                    &nmf(singles(&(&x * scale)), &settings, &options).unwrap(),
                    &(&x * scale),
                )
            });
            assert!(
                errors.iter().all(|error| (error / errors[0] - 1.0).abs() < 0.02),
                "{errors:?}"
            );
        }
        for scale in [1.0, 1e-12, 1e20] {
            assert!(
                checked_error(
                    &nmf(&(&x * scale), &NmfSettings::new(4), &options).unwrap(),
                    &(&x * scale)
                ) < 1e-4
            );
        }
    }
}

#[test]
fn one_seed_gives_the_same_bits() {
    let x = planted(2100, 190, 4, 0.05, 0).into_shape_with_order(vec![2100, 19, 10]).unwrap();
    for options in every_device() {
        let run = || {
            let settings = NmfSettings { max_iter: 3, ..NmfSettings::new(4) };
            let (svd, nmf) = (
                svd(&x, &SvdSettings::new(3), &options).unwrap(),
                nmf(&x, &settings, &options).unwrap(),
            );
            (
                svd.u.clone(),
                nmf.w.clone(),
                tucker(&x, &TuckerSettings::ranks([3]), &options).unwrap().core.clone(),
            )
        };
        assert_eq!(run(), run());
    }
}

#[test]
fn an_l1_penalty_cannot_be_dodged() {
    let x = planted(40, 30, 3, 0.05, 0);
    for options in every_device() {
        let run = |max_iter| {
            nmf(&x, &NmfSettings { l1_h: 0.2, max_iter, tol: 0.0, ..NmfSettings::new(3) }, &options)
                .unwrap()
        };
        let (early, late) = (run(200), run(2000));
        let unpenalised = checked_error(&nmf(&x, &NmfSettings::new(3), &options).unwrap(), &x);
        assert!(
            relative_distance(&late.h, &early.h) < 1e-2
                && checked_error(&late, &x) > 1.2 * unpenalised
        );
    }
}

#[test]
fn a_bad_value_is_named_with_its_index() {
    let with = |value: f32| {
        let mut x = singles(&(uniform(&[4, 5, 6], 0) + 1.0));
        (x[[1, 2, 3]], x[[2, 0, 0]]) = (value, value);
        tenfold_tests::stored_in(&x, &[2, 1, 0])
    };
    for options in every_device() {
        assert_refused(nmf(with(-0.3), &NmfSettings::new(2), &options), &["[1, 2, 3]", "-0.3"]);
        let settings = NmfSettings { loss: Loss::ItakuraSaito, ..NmfSettings::new(2) };
        assert_refused(nmf(with(0.0), &settings, &options), &["[1, 2, 3]", "is 0.0"]);
        assert_refused(svd(with(f32::NAN), &SvdSettings::new(2), &options), &["[1, 2, 3]", "NaN"]);
        assert_refused(
            tucker(with(f32::INFINITY), &TuckerSettings::ranks([2]), &options),
            &["[1, 2, 3]", "inf"],
        );
        assert_refused(gram(with(f32::NAN), 1, &options), &["[1, 2, 3]", "NaN"]);
        assert_refused(
            mode_product(with(f32::NEG_INFINITY), Array2::ones((2, 4)).view(), 0, &options),
            &["[1, 2, 3]", "-inf"],
        );
    }
}

#[test]
fn products_neither_overflow_nor_underflow() {
    let (x, by) = (gaussian(&[5, 6, 7], 0), matrix(gaussian(&[3, 6], 1)));
    for (scale, options) in
        [1e-30, 1e30].into_iter().flat_map(|scale| every_device().map(|on| (scale, on)))
    {
        let scaled = singles(&(&x * scale));
        let unfolded = tenfold_tests::unfolded(&x, &[1]);
        assert!(
            relative_distance(
                &(gram(&scaled, 1, &options).unwrap() / scale / scale),
                &unfolded.dot(&unfolded.t())
            ) < 1e-6
        );
        let product = mode_product(&scaled, (&by * scale).view(), 1, &options)
            .unwrap()
            .to_array::<f64>()
            .unwrap();
        assert!(relative_distance(&(product / scale / scale), &times(&x, &by, 1)) < 1e-6);
    }
}

#[test]
fn odd_shapes_get_the_right_answer() {
    for shape in [&[1, 7, 1][..], &[9], &[1], &[1, 1, 5, 4], &[2, 3, 2, 1, 2, 3, 2, 2]] {
        let x = uniform(shape, 0);
        let line = ArrayD::from_shape_fn(shape, |index| {
            (1..=shape.len()).map(|axis| 1.0 + index[axis - 1] as f64).product()
        });
        for options in every_device() {
            assert!(
                relative_distance(
                    &rebuilt(&tucker(&x, &TuckerSettings::ranks(shape), &options).unwrap()),
                    &x
                ) < 2e-6
            );
            assert!(
                checked_error(
                    &tucker(&line, &TuckerSettings::ranks([1]), &options).unwrap(),
                    &line
                ) < 2e-6
            );
            assert!(
                checked_error(&svd(&line, &SvdSettings::new(1), &options).unwrap(), &line) < 2e-6
            );
            assert!(
                checked_error(&nmf(&line, &NmfSettings::new(1), &options).unwrap(), &line) < 2e-6
            );
        }
    }
}

#[test]
fn a_result_past_any_memory_is_refused() {
    // Its one value stands for all, so the input itself takes no room.
    let one = ndarray::arr0(1f32);
    let (x, options) = (one.broadcast((1 << 27, 2)).unwrap(), Options::default());
    assert_refused(gram(x, 0, &options), &["134217728 x 134217728", "memory"]);
    assert_refused(
        tucker(x, &TuckerSettings::ranks([1 << 26, 1]), &options),
        &["rank 67108864", "memory"],
    );
    assert_refused(nmf(x, &NmfSettings::new(1 << 26), &options), &["rank 67108864", "memory"]);
}

#[test]
fn an_empty_tensor_is_refused() {
    let x = ArrayD::<f32>::zeros(vec![3, 0, 2]);
    for options in every_device() {
        assert_refused(tucker(&x, &TuckerSettings::ranks([1]), &options), &["empty"]);
        assert_refused(svd(&x, &SvdSettings::new(1), &options), &["empty"]);
        assert_refused(nmf(&x, &NmfSettings::new(1), &options), &["empty"]);
        assert_refused(gram(&x, 0, &options), &["empty"]);
    }
}
