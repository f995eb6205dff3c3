//! CP, tensor algebra and help with the rank.
