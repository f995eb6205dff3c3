//! The SIMD instructions that loops on the host run with.

use std::sync::LazyLock;

use pulp::Arch;

/// The widest set that the processor has, unless `TENFOLD_SIMD` names a narrower one.
#[inline]
pub fn simd() -> Arch {
    static CHOSEN: LazyLock<Arch> = LazyLock::new(|| {
        match std::env::var("TENFOLD_SIMD").unwrap_or_default().to_lowercase().as_str() {
            "none" => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            "avx2" => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        }
    });
    *CHOSEN
}
