//! Tensors, sources and the backend trait of Tenfold.
