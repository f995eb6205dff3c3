//! The CPU backend against the reference.

use std::process::Command;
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

/// The instruction set is chosen once in a process, so each narrower one gets its own.
#[test]
fn conforms_with_narrower_instructions() {
    if let Ok(asked) = std::env::var("TENFOLD_SIMD") {
        assert!(["no SIMD", &asked].contains(&tenfold_cpu::instruction_set()));
        return;
    }
    for simd in ["AVX2", "none"].into_iter().skip(usize::from(!cfg!(target_arch = "x86_64"))) {
        let mut replay = Command::new(std::env::current_exe().unwrap());
        let output = replay.env("TENFOLD_SIMD", simd).output().unwrap();
        assert!(output.status.success(), "{simd}: {}", String::from_utf8_lossy(&output.stdout));
    }
}
