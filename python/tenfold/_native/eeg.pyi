# What crates/python/src/eeg.rs registers.
