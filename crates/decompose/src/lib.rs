//! The algorithms of Tenfold, written once for every backend.
