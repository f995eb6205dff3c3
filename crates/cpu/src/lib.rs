//! The threaded SIMD backend of Tenfold.
