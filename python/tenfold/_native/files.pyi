# What crates/python/src/files.rs registers.
