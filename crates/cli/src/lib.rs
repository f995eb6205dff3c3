//! The tenfold command.
