//! The wgpu backend of Tenfold.
