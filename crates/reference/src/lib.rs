//! The plain f64 backend that checks Tenfold's others.
