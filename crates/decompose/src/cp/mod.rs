//! CP, tensor algebra and help with the rank.

use crate::Entry;

pub(crate) const METHODS: &[Entry] = &[];
