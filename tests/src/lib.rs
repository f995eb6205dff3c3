//! What the tests that span Tenfold's crates share: the conformance cases, seeded data, and the
//! way to outside test files.

pub mod conformance;

use std::io::Write;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayD, ArrayRef, Axis, Dimension};
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, StandardNormal, StandardUniform};
use rand_pcg::Pcg64;
use tenfold::{Device, Options};

/// Independent standard normal values, in C order.
pub fn gaussian(shape: &[usize], seed: u64) -> ArrayD<f64> {
    sample(shape, seed, StandardNormal)
}

/// Independent values, uniform from 0 to 1, in C order.
pub fn uniform(shape: &[usize], seed: u64) -> ArrayD<f64> {
    sample(shape, seed, StandardUniform)
}

fn sample(shape: &[usize], seed: u64, distribution: impl Distribution<f64>) -> ArrayD<f64> {
    let mut random = Pcg64::seed_from_u64(seed);
    ArrayD::from_shape_simple_fn(shape, || random.sample(&distribution))
}

/// `‖a − b‖ / ‖b‖` in the Frobenius norm, or zero if the two are equal.
///
/// # Panics
/// If the shapes differ.
#[track_caller]
pub fn relative_distance<D: Dimension, E: Dimension>(
    a: &ArrayRef<f64, D>,
    b: &ArrayRef<f64, E>,
) -> f64 {
    assert_eq!(a.shape(), b.shape(), "the shapes differ");
    let gap: f64 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
    if gap == 0.0 { 0.0 } else { (gap / b.iter().map(|b| b * b).sum::<f64>()).sqrt() }
}

/// The path of an outside test file. Where their folder (`TENFOLD_TEST_DATA`, or else
/// `../shared/data` from the workspace) is absent, says that the test is skipped.
pub fn test_data(relative_path: impl AsRef<Path>) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data");
    let folder = std::env::var_os("TENFOLD_TEST_DATA").map_or_else(beside, PathBuf::from);
    if folder.is_dir() {
        return Some(folder.join(relative_path));
    }
    let thread = std::thread::current();
    let (test, file) = (thread.name().unwrap_or("a test"), relative_path.as_ref().display());
    // The harness hides what `eprintln!` prints in a test that passes.
    writeln!(std::io::stderr(), "skipped {test}: set TENFOLD_TEST_DATA to a folder with {file}")
        .ok();
    None
}

/// Options for the CPU, the GPU and the reference backend in turn.
pub fn every_device() -> [Options; 3] {
    [Device::Cpu, Device::Gpu(0), Device::Reference].map(Options::on)
}

/// A Gaussian tensor of these multilinear `ranks`, plus noise of `noise` times its norm.
pub fn planted_tucker(shape: &[usize], ranks: &[usize], noise: f64, seed: u64) -> ArrayD<f64> {
    let mut x = gaussian(ranks, seed);
    for (mode, (&len, &rank)) in shape.iter().zip(ranks).enumerate() {
        x = times(&x, &matrix(gaussian(&[len, rank], seed + 1 + mode as u64)), mode);
    }
    let size = (x.iter().map(|value| value * value).sum::<f64>() / x.len() as f64).sqrt();
    x + gaussian(shape, seed + 99) * (noise * size)
}

/// An array of two axes, as a matrix.
pub fn matrix(array: ArrayD<f64>) -> Array2<f64> {
    array.into_dimensionality().expect("two axes")
}

/// The mode product, fibre by fibre.
pub fn times(x: &ArrayD<f64>, matrix: &Array2<f64>, mode: usize) -> ArrayD<f64> {
    let mut shape = x.shape().to_vec();
    shape[mode] = matrix.nrows();
    let mut product = ArrayD::zeros(shape);
    for (mut to, from) in product.lanes_mut(Axis(mode)).into_iter().zip(x.lanes(Axis(mode))) {
        to.assign(&matrix.dot(&from));
    }
    product
}

/// The unfolding whose rows run over `axes`, by copying.
pub fn unfolded(x: &ArrayD<f64>, axes: &[usize]) -> Array2<f64> {
    let others = (0..x.ndim()).filter(|axis| !axes.contains(axis));
    let order = Vec::from_iter(axes.iter().copied().chain(others));
    let rows: usize = axes.iter().map(|&axis| x.shape()[axis]).product();
    x.view().permuted_axes(order).to_shape((rows, x.len() / rows)).expect("same size").into_owned()
}

/// The same values, stored in another `order` of the axes, slowest first.
pub fn stored_in<E: Clone>(x: &ArrayD<E>, order: &[usize]) -> ArrayD<E> {
    let mut places = Vec::from_iter(0..order.len());
    places.sort_by_key(|&place| order[place]);
    x.view().permuted_axes(order).as_standard_layout().into_owned().permuted_axes(places)
}

/// Runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
