//! A file that takes its name only once it is whole.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

/// What stands for a new file while it is written. Dropping it leaves nothing behind.
pub(crate) enum Draft {
    /// A file with no name, of which not even a kill leaves anything.
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(TempPath),
}

impl Draft {
    /// A new file in `folder`, with ordinary permissions.
    pub(crate) fn create(folder: &Path) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        if let Ok(file) = unnamed::create(folder) {
            return Ok((file.try_clone()?, Self::Unnamed(file)));
        }
        let (file, path) = temporary(folder, |path| File::create_new(path))?.into_parts();
        Ok((file, Self::Named(path)))
    }

    /// Makes the file `target`, in the `folder` that it was created in, in one step.
    pub(crate) fn publish(self, folder: &Path, target: &Path) -> io::Result<()> {
        let path = match self {
            // A link cannot replace a file, but a renaming can.
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => {
                temporary(folder, |path| unnamed::link(&file, path))?.into_temp_path()
            }
            Self::Named(path) => path,
        };
        path.persist(target)?;
        // Makes the new name durable too, where a folder can be opened.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }
}

/// What `make` puts under a free name in `folder`.
fn temporary<T>(
    folder: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix("tenfold-").suffix(".partial").make_in(folder, make)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    /// Fails on a file system that has no such files, such as NFS, and where /proc is absent.
    pub(super) fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from(0o666))?);
        fs::metadata(handle(&file))?;
        Ok(file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}
