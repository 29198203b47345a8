//! Atomic file replacement: a failed write leaves the old file intact.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A temporary file beside the one that it will replace. Dropping it deletes it.
#[derive(Debug)]
pub(super) struct Replacement {
    pub writer: BufWriter<File>,
    /// `None` while the file has no name.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = resolve_links(path)?;
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        // Create the file directly, so that it gets the default permissions and not tempfile's
        // owner-only ones.
        let create = |name: &Path| File::create_new(name);
        let (file, temporary) = match unnamed::create(folder) {
            Some(file) => (file, None),
            None => {
                let (file, name) = tempfile::Builder::new().make_in(folder, create)?.into_parts();
                (file, Some(name))
            }
        };
        if let Ok(old) = fs::metadata(&path) {
            if !old.is_file() || old.permissions().readonly() {
                return Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "it exists, and is not a writable file",
                ));
            }
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { writer: BufWriter::with_capacity(1 << 16, file), temporary, path })
    }

    /// Renames the complete file into place.
    pub fn commit(self) -> io::Result<()> {
        let (file, folder) = (self.writer.into_inner()?, self.path.with_file_name(""));
        file.sync_all()?;
        let link = || tempfile::Builder::new().make_in(folder, |name| unnamed::link(&file, name));
        let mut temporary =
            self.temporary.map_or_else(|| link().map(|own| own.into_temp_path()), Ok)?;
        drop(file);
        // Unlike tempfile's `persist`, `fs::rename` can replace a file that is open on Windows.
        fs::rename(&temporary, &self.path).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied if cfg!(windows) => {
                let reason = format!("{error}; if another program, an `Archive` or an `NpyFile` has it open, close that first");
                io::Error::new(error.kind(), reason)
            }
            _ => error,
        })?;
        temporary.disable_cleanup(true);
        Ok(())
    }
}

/// A file without a name goes with its process, so even one that is killed leaves nothing behind.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;

    use super::{File, Path, io};

    /// Returns `None` on a file system that has no such files, such as NFS.
    pub fn create(folder: &Path) -> Option<File> {
        let open = || File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok();
        // A sandbox may let such a file be made but not named, which must not come out only at the end.
        let probe = open()?;
        tempfile::Builder::new()
            .make_in(folder, |name| link(&probe, name))
            .ok()
            .and_then(|_| open())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let to = CString::new(name.as_os_str().as_bytes())?;
        let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
        // SAFETY: both names end in a NUL.
        match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_folder: &Path) -> Option<File> {
        None
    }

    pub fn link(_file: &File, _name: &Path) -> io::Result<()> {
        unreachable!("every file has a name")
    }
}

pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let mut replacement = Replacement::new(path)?;
    write(&mut replacement.writer)?;
    replacement.commit()
}

/// Follows symbolic links to the final path, which need not exist yet. Replacing that file leaves
/// the links intact.
fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    // This is the limit that Linux uses.
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links lead round in a loop"))
}
