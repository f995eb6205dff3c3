# What crates/python/src/cocluster.rs registers.
