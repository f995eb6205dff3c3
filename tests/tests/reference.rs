//! The conformance cases are sound in themselves: they run, are finite and repeat.

use std::sync::Arc;

use tenfold_reference::Reference;
use tenfold_tests::conformance;

#[test]
fn the_reference_agrees_with_itself() {
    conformance::run(&Reference::new(Arc::default()));
}

#[test]
fn the_reference_passes_the_hard_inputs() {
    conformance::run_hard_inputs(&Reference::new(Arc::default()));
}
