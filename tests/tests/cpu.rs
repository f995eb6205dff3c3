//! The CPU backend against the reference.

use std::sync::Arc;

use tenfold_core::{Budget, Float};
use tenfold_cpu::Cpu;
use tenfold_tests::conformance;

fn cpu(float: Float, memory_limit: usize) -> Cpu {
    Cpu::new(float, Budget::new(memory_limit), Arc::default())
}

#[test]
fn conforms_in_both_precisions() {
    conformance::run(&cpu(Float::F32, 1 << 30));
    conformance::run(&cpu(Float::F64, 1 << 30));
}

#[test]
fn conforms_at_the_smallest_memory_limit() {
    conformance::run(&cpu(Float::F32, 64 << 10));
    conformance::run(&cpu(Float::F64, 64 << 10));
}

#[test]
fn long_sums_keep_their_digits() {
    conformance::run_hard_inputs(&cpu(Float::F32, 1 << 30));
}
