//! Tensor decompositions on any GPU or CPU, at any size.
