//! SVD, Tucker, NMF and products, on every backend, against planted truth and dense algebra.

mod counts;
mod faults;
mod fixtures;
mod hard_inputs;
mod nmf;
mod preparation;
mod properties;
mod svd;
mod tucker;

use ndarray::{Array2, ArrayD};
use tenfold::{Fitted, Model, Options, Precision};
use tenfold_tests::relative_distance;

fn singles(x: &ArrayD<f64>) -> ArrayD<f32> {
    x.mapv(|value| value as f32)
}

fn rebuilt<M: Model + ?Sized>(model: &Fitted<M>) -> ArrayD<f64> {
    let exactly = Options { precision: Precision::F64, ..Options::default() };
    model.reconstruct(&exactly).unwrap().to_array().unwrap()
}

/// The error that `model` reports, which must be its true error to 0.1%, or to `f32`'s rounding.
#[track_caller]
fn checked_error<M: Model + ?Sized>(model: &Fitted<M>, x: &ArrayD<f64>) -> f64 {
    let peak = x.fold(f64::MIN_POSITIVE, |peak, value| peak.max(value.abs()));
    let actual = relative_distance(&(rebuilt(model) / peak), &(x / peak));
    let reported = model.report.fit.relative_error.unwrap();
    assert!(
        (reported - actual).abs() <= 1e-3 * actual + 5e-7,
        "{actual:e} is the error of {model}"
    );
    reported
}

#[track_caller]
fn assert_orthonormal(columns: &Array2<f64>, tolerance: f64) {
    let gap = columns.t().dot(columns) - Array2::<f64>::eye(columns.ncols());
    assert!(gap.iter().all(|entry| entry.abs() < tolerance), "{gap:e}");
}

#[track_caller]
fn assert_refused<T>(result: tenfold::Result<T>, words: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
