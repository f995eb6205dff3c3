//! The one list of cases that holds every backend against the reference.

mod cases;
mod inputs;
mod passes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ndarray::{Array2, arr2};
use tenfold_core::{Backend, Float, Layout, Map, Tensor};
use tenfold_reference::Reference;

use self::cases::{Case, Pass, Storage};
use self::passes::Output;

/// Runs every case on `backend`. `TENFOLD_CASE=text` keeps only those whose names hold the text.
///
/// # Panics
/// If any case fails, naming each that did.
pub fn run(backend: &dyn Backend) {
    let wanted = std::env::var("TENFOLD_CASE").unwrap_or_default();
    let (mut count, mut failures) = (0, Vec::new());
    for (number, case) in cases::all().iter().enumerate() {
        let name = format!("#{number}: {case}");
        if name.contains(&wanted) {
            count += 1;
            let outcome = catch_unwind(AssertUnwindSafe(|| check(backend, case, number as u64)));
            if let Err(fault) = outcome.unwrap_or_else(|_| Err("panicked".into())) {
                failures.push(format!("{name}\n    {fault}"));
            }
        }
    }
    assert!(count > 0, "no case has `{wanted}` in its name");
    let (failed, device) = (failures.len(), backend.name());
    assert!(failed == 0, "{failed} of {count} cases failed on {device}:\n{}", failures.join("\n"));
}

fn check(backend: &dyn Backend, case: &Case, seed: u64) -> Result<(), String> {
    let run = |on: &dyn Backend| passes::run(on, case, seed).map_err(|error| error.to_string());
    let (expected, found) = (run(&Reference::new(Arc::default()))?, run(backend)?);
    let tolerance = tolerance(case, backend.float());
    found
        .iter()
        .zip(&expected)
        .try_for_each(|(found, expected)| agree(found, expected, tolerance))?;
    if case.repeated {
        run(backend)?.iter().zip(&found).try_for_each(|(again, found)| {
            agree(again, found, 0.0).map_err(|fault| format!("on repeat, {fault}"))
        })?;
    }
    Ok(())
}

/// The most that any entry may be off, relative to the largest of its array.
fn tolerance(case: &Case, float: Float) -> f64 {
    // A scan is in f64, but a chained one reads what the backend has rounded.
    let exact =
        matches!(case.pass, Pass::Scan | Pass::ScanMode) && case.storage != Storage::Chained;
    match case.pass {
        _ if exact || float == Float::F64 => 512.0 * f64::EPSILON,
        Pass::Contrast { .. } | Pass::Nonnegative(_) | Pass::Compare { .. } => {
            64.0 * float.epsilon()
        }
        _ => 32.0 * float.epsilon(),
    }
}

fn agree(found: &Output, expected: &Output, tolerance: f64) -> Result<(), String> {
    let (name, shapes) = (&expected.name, [found.values.shape(), expected.values.shape()]);
    if shapes[0] != shapes[1] {
        return Err(format!("{name} has shape {:?}, not {:?}", shapes[0], shapes[1]));
    }
    let finite = expected.values.iter().filter(|value| value.is_finite());
    let allowed = tolerance * finite.fold(expected.least_scale, |peak, v| peak.max(v.abs()));
    let close = |a: f64, b: f64| a == b || (a - b).abs() <= allowed;
    let pairs = found.values.iter().zip(&expected.values).enumerate();
    let mut wrong = pairs.filter(|&(_, (&a, &b))| !close(a, b));
    let Some((position, (a, b))) = wrong.next() else { return Ok(()) };
    let index = Layout::c(shapes[0]).expect("an array's shape").index_of(position);
    let (others, len) = (wrong.count(), found.values.len());
    Err(format!("{name}{index:?} is {a:e}, not {b:e} ± {allowed:.1e} ({others} more of {len})"))
}

/// Runs the passes whose length breaks a naive kernel. They move about 400 MB.
///
/// # Panics
/// If one gives a wrong answer.
pub fn run_hard_inputs(backend: &dyn Backend) {
    the_last_value_counts(backend);
    a_long_gram_is_accurate(backend);
}

/// One value more than 65536 workgroups of 256 threads cover.
fn the_last_value_counts(backend: &dyn Backend) {
    let len = 65536 * 256 + 1;
    let mut values = Array2::<u8>::zeros((1, len));
    (values[[0, 0]], values[[0, len - 1]]) = (1, 7);
    let (x, two) = (Tensor::from(values), arr2(&[[2.0]]));
    let summary = backend.scan(&x, None).unwrap()[0];
    assert_eq!((summary.max, summary.sum), (7.0, 8.0), "the marker in a scan");
    assert_eq!(backend.gram(&x, 0, None).unwrap().sum(), 50.0, "the marker in a Gram");
    let totals = backend.sweep(&x, 0, two.view(), Map::Identity).unwrap();
    assert_eq!(totals.cross.sum(), 100.0, "the marker in a sweep");
    let mut last = [0.0; 2];
    backend.product(&x, 0, two.view()).unwrap().read(len - 2, &mut last).unwrap();
    assert_eq!(last, [0.0, 14.0], "the marker in a product");
}

fn a_long_gram_is_accurate(backend: &dyn Backend) {
    let len = 1 << 24;
    let mut values = Vec::with_capacity(4 * len);
    for seed in 0..4 * 64 {
        values.extend(crate::uniform(&[len / 64], seed).iter().map(|&value| value as f32));
    }
    let x = Tensor::new(values, Layout::c(&[4, len]).unwrap());
    let expected = Reference::new(Arc::default()).gram(&x, 0, None).unwrap();
    let errors = (backend.gram(&x, 0, None).unwrap() - &expected) / &expected;
    assert!(errors.iter().all(|e| e.abs() <= 1e-6), "the Gram of 4 x 2^24 is off by {errors:e}");
}
