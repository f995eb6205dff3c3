//! Coclustering.
