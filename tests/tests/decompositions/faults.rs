//! A device that fails, and a user who interrupts.

use std::sync::Arc;

use tenfold::{Device, Error, Flow, Gpu, NmfSettings, Options, Progress, TuckerSettings};
use tenfold::{nmf, to_device, tucker};
use tenfold_tests::{every_device, planted_tucker, relative_distance};

use crate::nmf::planted;
use crate::{checked_error, singles};

#[test]
fn a_gpu_short_of_memory_goes_on_with_less() {
    let x = singles(&planted_tucker(&[100, 110, 120], &[3, 3, 3], 0.1, 0));
    let gpu = Gpu::open(0).unwrap();
    gpu.simulate_capacity(3 << 20);
    let options = Options { memory_limit: Some(16 << 20), ..Options::on(Device::Own(gpu)) };
    let settings = TuckerSettings::ranks([3]);
    let model = tucker(&x, &settings, &options).unwrap();
    assert!(
        model.report.device != "cpu" && model.report.fit.notes[0].contains("out of memory"),
        "{model}"
    );
    assert!(
        relative_distance(&model.core, &tucker(&x, &settings, &Options::default()).unwrap().core)
            < 1e-4
    );
}

#[test]
fn a_lost_gpu_is_an_error_unless_the_device_was_left_open() {
    let x = planted(300, 40, 3, 0.05, 0);
    let run = |device: fn(Gpu) -> Device| {
        let gpu = Gpu::open(0).unwrap();
        let resident = to_device(&x, &Options::on(Device::Own(gpu.clone()))).unwrap();
        let options = Options::on(device(gpu.clone()));
        let progress = Arc::new(move |at: &Progress| {
            if at.iteration == 3 {
                gpu.device().destroy();
            }
            Flow::Continue
        });
        nmf(&resident, &NmfSettings::new(3), &Options { progress: Some(progress), ..options })
    };
    assert!(matches!(run(Device::Own), Err(Error::Device(_))));
    let model = run(|_| Device::Auto).unwrap();
    assert!(
        model.report.device == "cpu" && model.report.fit.notes[0].contains("GPU failed"),
        "{model}"
    );
    assert_eq!(model.w, nmf(&x, &NmfSettings::new(3), &Options::default()).unwrap().w);
}

#[test]
fn an_interrupted_fit_keeps_its_model_and_can_go_on() {
    let x = planted(300, 40, 6, 0.01, 0);
    for options in every_device() {
        let progress =
            Arc::new(|at: &Progress| if at.iteration == 3 { Flow::Finish } else { Flow::Continue });
        let cut =
            nmf(&x, &NmfSettings::new(6), &Options { progress: Some(progress), ..options.clone() })
                .unwrap();
        assert_eq!((cut.report.fit.iterations, cut.report.fit.converged), (3, false));
        let settings =
            NmfSettings { start: Some((cut.w.clone(), cut.h.clone())), ..NmfSettings::new(6) };
        let resumed = nmf(&x, &settings, &options).unwrap();
        assert!(
            resumed.report.fit.converged && resumed.report.fit.history[0] < checked_error(&cut, &x)
        );
    }
}
