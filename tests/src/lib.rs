//! Tests that span Tenfold's crates.
