//! Each pass on numbers small enough to work out on paper.

use std::f64::consts::LN_2;
use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayD, Axis, array};
use tenfold_core::{
    Backend, Comparison, Contrast, Error, Flow, Loss, Map, Monitor, Penalty, Rule, Summary, Tensor,
};
use tenfold_reference::Reference;

fn reference() -> Reference {
    Reference::new(Arc::default())
}

fn values(tensor: &Tensor<'_>) -> ArrayD<f64> {
    tensor.to_array().unwrap()
}

#[test]
fn scan_counts_nan_and_leaves_it_out() {
    let x = Tensor::from(array![[1.0, f64::NAN], [-2.0, 3.0]]);
    let whole = Summary { min: -2.0, max: 3.0, sum: 2.0, squares: 14.0, missing: 1 };
    assert_eq!(reference().scan(&x, None).unwrap(), [whole]);
    let last = Summary { min: 3.0, max: 3.0, sum: 3.0, squares: 9.0, missing: 1 };
    assert_eq!(reference().scan(&x, Some(1)).unwrap()[1], last);
}

#[test]
fn gram_and_sweep_of_a_matrix() {
    let x = Tensor::from(array![[1u8, 2, 3], [4, 5, 6]]);
    assert_eq!(reference().gram(&x, 0, None).unwrap(), array![[14.0, 32.0], [32.0, 77.0]]);
    let y = Tensor::from(array![[1.0, 0.0, -1.0]]);
    assert_eq!(reference().gram(&x, 0, Some(&y)).unwrap(), array![[-2.0], [-2.0]]);
    let totals = reference().sweep(&x, 0, array![[1.0, -1.0]].view(), Map::Identity).unwrap();
    assert_eq!(totals.cross, array![[-18.0, -45.0]]);
}

#[test]
fn a_product_with_ones_sums_each_mode_across_blocks() {
    let x = Array3::from_shape_fn((3, 700, 1100), |(i, j, k)| (i * 7 + j * 3 + k) as f64);
    for x in [x.view(), x.t()] {
        for mode in 0..3 {
            let ones = Array2::ones((1, x.shape()[mode]));
            let y = reference().product(&x.into(), mode, ones.view()).unwrap();
            assert_eq!(values(&y), x.sum_axis(Axis(mode)).insert_axis(Axis(mode)).into_dyn());
        }
    }
}

#[test]
fn contrasts_and_their_derivatives() {
    let (bell, x) = ((-2.0f64).exp(), Tensor::from(array![[2.0]]));
    let flat = 2f64.cosh().powi(-2);
    for (contrast, expected) in [
        (Contrast::Kurtosis, [4.0, 12.0, 48.0, 16.0]),
        (Contrast::Gaussian, [-bell, -3.0 * bell, -12.0 * bell, 4.0 * bell]),
        (Contrast::LogCosh, [2f64.cosh().ln(), flat, 4.0 * flat, 2.0 * 2f64.tanh()]),
    ] {
        let map = Map::Contrast { contrast, measure: true };
        let totals = reference().sweep(&x, 0, array![[1.0]].view(), map).unwrap();
        let found = totals.sums.iter().chain(&totals.cross);
        assert!(found.zip(expected).all(|(a, b)| (a - b).abs() < 1e-14), "{contrast:?}");
    }
}

#[test]
fn nonnegative_steps() {
    let (x, identity) = (Tensor::from(array![[9.0], [3.0]]), Array2::eye(2));
    let (gram, l1) = (array![[2.0, 1.0], [1.0, 2.0]], array![0.0, 1.0]);
    for (rule, h) in [
        (Rule::Multiplicative, array![[3.0], [0.75]]),
        (Rule::Coordinate { rounds: 1 }, array![[4.0], [0.0]]),
        (Rule::Coordinate { rounds: 2 }, array![[4.5], [0.0]]),
    ] {
        let mut weights = Tensor::from(array![[1.0], [1.0]]);
        let map =
            Map::Nonnegative { rule, weights: &mut weights, gram: gram.view(), l1: l1.view() };
        let totals = reference().sweep(&x, 0, identity.view(), map).unwrap();
        assert_eq!(totals.inner, h.dot(&h.t()));
        assert_eq!(totals.weights.sum, h.column(0));
        assert_eq!(values(&weights), h.into_dyn());
    }
}

#[test]
fn comparisons_leave_missing_values_out() {
    let (x, basis) = (Tensor::from(array![[4.0], [f64::NAN]]), array![[1.0], [5.0]]);
    let zero = array![0.0];
    for (loss, expected) in [
        (Loss::Frobenius, [4.5, 4.0, 16.0, 0.0, 16.0, 0.0]),
        (Loss::KullbackLeibler, [8.0 * LN_2 - 3.0, 4.0, 4.0, 0.0, 4.0, 0.0]),
        (Loss::ItakuraSaito, [3.0 - 2.0 * LN_2, 2.0, 2.0, 0.0, 1.0, 0.0]),
    ] {
        let mut weights = Tensor::from(array![[1.0]]);
        let update = Some(Penalty { l1: zero.view(), l2: zero.view() });
        let comparison = Comparison { loss, missing: true, measure: true, update };
        let found = reference().compare(&x, 0, basis.view(), &mut weights, comparison).unwrap();
        let scalars = [found.loss, values(&weights).sum()];
        let found = scalars.iter().chain(&found.numerator).chain(&found.denominator);
        assert!(found.zip(expected).all(|(a, b)| (a - b).abs() < 1e-14), "{loss:?}");
    }
}

#[test]
fn a_pass_can_be_cancelled() {
    let monitor = Monitor::new(Some(Arc::new(|_| Flow::Cancel)));
    let outcome = Reference::new(Arc::new(monitor)).gram(&array![[1.0]].into(), 0, None);
    assert!(matches!(outcome, Err(Error::Cancelled)));
}
