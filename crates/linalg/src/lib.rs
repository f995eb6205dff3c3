//! Small dense f64 algebra for Tenfold.
