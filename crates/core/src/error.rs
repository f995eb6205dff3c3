//! The one error type of the workspace.

use std::path::{Path, PathBuf};

/// A result whose error is Tenfold's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Each displays as one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or the settings do not allow the job.
    #[error("{0}")]
    Invalid(String),
    /// A file is damaged, or is not of a kind that Tenfold reads.
    #[error("{}: {cause}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The operating system refused a read or a write.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: std::io::Error,
    },
    /// The job does not fit in the host's memory, or under the memory limit.
    #[error("{0}")]
    Memory(String),
    /// The device refused an allocation that the budget allowed.
    #[error("the device ran out of memory")]
    DeviceMemory,
    /// There is no such device, or it failed.
    #[error("{0}")]
    Device(String),
    /// `f32` cannot give what was asked. The engine answers this itself, by moving to `f64`.
    #[error("this job needs f64")]
    NeedsF64,
    /// The progress callback cancelled the job.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// An [`Error::Format`] for the file at `path`.
    pub fn format(path: impl AsRef<Path>, cause: impl ToString) -> Self {
        Self::Format { path: path.as_ref().into(), cause: cause.to_string() }
    }

    /// An [`Error::Io`] for the file at `path`.
    pub fn io(path: impl AsRef<Path>, cause: std::io::Error) -> Self {
        Self::Io { path: path.as_ref().into(), cause }
    }
}

/// An [`Error::Invalid`] with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid!($($message)+));
        }
    };
}
