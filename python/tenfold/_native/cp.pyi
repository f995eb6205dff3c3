# What crates/python/src/cp.rs registers.
