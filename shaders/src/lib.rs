//! The WGSL kernels of Tenfold.
