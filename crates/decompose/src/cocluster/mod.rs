//! Coclustering.

use crate::Entry;

pub(crate) const METHODS: &[Entry] = &[];
