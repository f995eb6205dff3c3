//! What an iteration may cost, whatever the device's speed.

use ndarray::Array2;
use tenfold::{Device, Gpu, Loss, NmfSettings, Options, Stats, SvdSettings, TuckerSettings};
use tenfold::{mode_product, nmf, svd, to_device, tucker};
use tenfold_tests::uniform;

use crate::singles;

/// A device of its own, so that other tests do not take its spare buffers.
fn private_gpu() -> Options {
    Options::on(Device::Own(Gpu::open(0).unwrap()))
}

/// Checks what four more iterations add, and returns the waits among that.
fn added_waits(size: usize, passes_each: u64, run: impl Fn(usize, &Options) -> Stats) -> u64 {
    let (short, long) = (run(6, &private_gpu()), run(10, &private_gpu()));
    assert_eq!(long.passes - short.passes, 4 * passes_each);
    assert_eq!(long.device_objects, short.device_objects, "an iteration creates nothing");
    assert!(
        (size..size * 3 / 2).contains(&(long.bytes_uploaded as usize)),
        "one upload of {size}: {long:?}"
    );
    long.host_waits - short.host_waits
}

#[test]
fn svd_and_nmf_read_the_data_once_an_iteration() {
    let x = uniform(&[2000, 230], 0).mapv(|value| (1.0 + 999.0 * value) as u16);
    let waits = added_waits(2 * x.len(), 1, |max_iter, options| {
        svd(&x, &SvdSettings { max_iter, tol: 0.0, ..SvdSettings::new(3) }, options)
            .unwrap()
            .report
            .stats
    });
    assert_eq!(waits, 4);
    for loss in [Loss::Frobenius, Loss::KullbackLeibler] {
        let waits = added_waits(2 * x.len(), 1, |max_iter, options| {
            nmf(&x, &NmfSettings { loss, max_iter, tol: 0.0, ..NmfSettings::new(3) }, options)
                .unwrap()
                .report
                .stats
        });
        assert_eq!(waits, 4);
    }
}

#[test]
fn hooi_reads_the_data_twice_an_iteration() {
    let x = singles(&uniform(&[60, 70, 80], 0));
    let waits = added_waits(4 * x.len(), 2, |max_iter, options| {
        tucker(&x, &TuckerSettings { max_iter, tol: 0.0, ..TuckerSettings::ranks([3]) }, options)
            .unwrap()
            .report
            .stats
    });
    assert!(waits <= 4 * 2, "{waits}");
}

#[test]
fn a_tensor_on_the_device_is_not_uploaded_again() {
    let x = singles(&uniform(&[60, 70, 80], 0));
    let resident = to_device(&x, &Options::on(Device::Gpu(0))).unwrap();
    let model = tucker(
        &resident,
        &TuckerSettings { max_iter: 2, ..TuckerSettings::ranks([3]) },
        &Options::default(),
    )
    .unwrap();
    assert!(
        model.report.stats.dispatches > 0 && model.report.stats.bytes_uploaded < x.len() as u64 / 4,
        "{:?}",
        model.report
    );
    let by = Array2::ones((2, 70));
    assert!(mode_product(&resident, by.view(), 1, &Options::default()).unwrap().is_resident());
    assert!(!mode_product(&x, by.view(), 1, &Options::on(Device::Gpu(0))).unwrap().is_resident());
}
