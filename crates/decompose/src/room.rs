//! Refuses a job whose matrices the host cannot hold, which would otherwise end the process.

use tenfold_core::{Error, Result};

/// Checks that the system would grant `bytes` for `what`.
pub(crate) fn check_room(bytes: f64, what: impl FnOnce() -> String) -> Result<()> {
    // Reserving touches no page. Below this it would not fail, and is not worth a system call.
    const ALWAYS_GRANTED: f64 = (64 << 20) as f64;
    let mut probe = Vec::<u8>::new();
    if bytes < ALWAYS_GRANTED
        || std::hint::black_box(&mut probe).try_reserve_exact(bytes as usize).is_ok()
    {
        return Ok(());
    }
    Err(Error::Memory(format!(
        "{} needs about {:.0} GB of memory, which the system refuses",
        what(),
        (bytes / 1e9).ceil()
    )))
}

/// As [`check_room`], for `f64` factors, each given by its rank and its length, and the
/// copies that an iteration makes of them and of their Gram matrices.
pub(crate) fn check_factor_room(factors: impl IntoIterator<Item = (usize, usize)>) -> Result<()> {
    let (mut values, mut greatest) = (0.0, 0);
    for (rank, len) in factors {
        values += rank as f64 * (2.0 * len as f64 + 4.0 * rank as f64);
        greatest = greatest.max(rank);
    }
    check_room(8.0 * values, || format!("a model of rank {greatest}"))
}
