//! Atomic file replacement: a failed write leaves the old file intact.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Writes a temporary file beside `path`, and renames it into place once it is complete.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let path = resolve_links(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    // Create the file directly, so that it gets the default permissions and not tempfile's
    // owner-only ones.
    let create = |name: &Path| File::create_new(name);
    let file = tempfile::Builder::new().make_in(folder, create)?;
    if let Ok(old) = fs::metadata(&path) {
        if !old.is_file() || old.permissions().readonly() {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it exists, and is not a writable file",
            ));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    let mut writer = BufWriter::with_capacity(1 << 16, file.as_file());
    write(&mut writer)?;
    writer.flush()?;
    drop(writer);
    file.as_file().sync_all()?;
    // Unlike tempfile's `persist`, `fs::rename` can replace a file that is open on Windows.
    let mut temporary = file.into_temp_path();
    fs::rename(&temporary, &path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied if cfg!(windows) => {
            let reason = format!("{error}; if another program, an `Archive` or an `NpyFile` has it open, close that first");
            io::Error::new(error.kind(), reason)
        }
        _ => error,
    })?;
    temporary.disable_cleanup(true);
    Ok(())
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
