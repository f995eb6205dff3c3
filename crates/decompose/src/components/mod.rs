//! Component analysis: PCA, ICA and MWCA.

use crate::Entry;

pub(crate) const METHODS: &[Entry] = &[];
