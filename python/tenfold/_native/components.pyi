# What crates/python/src/components.rs registers.
