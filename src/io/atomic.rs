//! Replacing a file so that a failure leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Writes a temporary file beside `path`, and renames it into place once it is complete.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    // A link keeps pointing at its file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    // Unlike a plain temporary file, this gets the permissions of any new file.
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
    file.persist(&path)?;
    Ok(())
}
