//! Component analysis: PCA, ICA and MWCA.
