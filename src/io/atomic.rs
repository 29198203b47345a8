//! Atomic file replacement: a failed write leaves the old file intact.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

/// A temporary file beside the one that it will replace. Dropping it deletes it.
#[derive(Debug)]
pub(super) struct Replacement {
    pub writer: BufWriter<File>,
    temporary: tempfile::TempPath,
    path: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = resolve_links(path)?;
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        // Create the file directly, so that it gets the default permissions and not tempfile's
        // owner-only ones.
        let create = |name: &Path| File::create_new(name);
        let (file, temporary) = tempfile::Builder::new().make_in(folder, create)?.into_parts();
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
    pub fn commit(mut self) -> io::Result<()> {
        self.writer.into_inner()?.sync_all()?;
        // Unlike tempfile's `persist`, `fs::rename` can replace a file that is open on Windows.
        fs::rename(&self.temporary, &self.path).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied if cfg!(windows) => {
                let reason = format!("{error}; if another program, an `Archive` or an `NpyFile` has it open, close that first");
                io::Error::new(error.kind(), reason)
            }
            _ => error,
        })?;
        self.temporary.disable_cleanup(true);
        Ok(())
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
