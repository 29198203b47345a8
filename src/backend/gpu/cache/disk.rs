//! The on-disk cache of compiled kernels. Its files are run as code, so the folder is used only if
//! other users cannot write to it.
//!
//! A cache that cannot be used only costs time, so failures here are logged and never returned.

use crate::base::lock::lock;
use crate::base::sort::sorted_by;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// The largest total size of the cached files.
const MAX_BYTES: u64 = 256 << 20;
/// Listing the folder is slow, so each pruning frees this much space for the writes that follow.
const SLACK_BYTES: u64 = MAX_BYTES / 16;

static FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

pub(crate) fn set_cache_folder(folder: PathBuf) {
    *lock(&FOLDER) = Some(folder);
}

fn folder() -> Option<PathBuf> {
    let configured = lock(&FOLDER).clone();
    let named = || std::env::var_os("STRIDA_CACHE_DIR").filter(|folder| !folder.is_empty());
    configured
        .or_else(|| named().map(PathBuf::from))
        .or_else(|| Some(dirs::cache_dir()?.join("strida")))
}

/// Whether only this user, or root, can have written to the file or folder.
#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions and cannot fail.
    [0, unsafe { libc::geteuid() }].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0
}

/// Always true, because the standard library cannot read access control lists. The default folder
/// is inside the user's own profile.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

fn prepare(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    if is_private(&fs::metadata(folder)?) {
        return Ok(());
    }
    Err(io::Error::other("others can write to it; make it yours alone, as by `chmod go-w`"))
}

/// The cache file for one kernel source. The binary is preceded by its SHA-256 digest, because a
/// driver can crash on a damaged binary.
pub(super) struct Entry {
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// Returns `None` if there is no cache folder that can be trusted.
    pub fn of(compiler: &str, source: &str) -> Option<Self> {
        let folder = folder()?;
        if let Err(error) = prepare(&folder) {
            tracing::warn!(path = %folder.display(), %error, "cannot use the kernel cache");
            return None;
        }
        let key = Sha256::new().chain_update(compiler).chain_update(source).finalize();
        Some(Self { path: folder.join(format!("{key:x}.bin")), folder })
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(&self.path).ok()?, Vec::new());
        // Check the file too: the folder may have been writable by others in the past, or may have
        // been replaced since it was checked.
        file.metadata().ok().filter(is_private)?;
        file.read_to_end(&mut bytes).ok()?;
        // Mark the file as recently used, since pruning goes by the modification time.
        _ = File::options()
            .write(true)
            .open(&self.path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        let (digest, binary) = bytes.split_at_checked(Sha256::output_size())?;
        (Sha256::digest(binary)[..] == *digest).then(|| binary.to_vec())
    }

    pub fn write(&self, binary: &[u8]) {
        if let Err(error) = self.try_write(binary) {
            tracing::warn!(path = %self.path.display(), %error, "cannot write to the kernel cache");
        }
    }

    /// Writes a temporary file and renames it, so other processes never see a partial file.
    fn try_write(&self, binary: &[u8]) -> io::Result<()> {
        /// The bytes written since this process last pruned. The initial value makes the first
        /// write prune too.
        static WRITTEN: AtomicU64 = AtomicU64::new(SLACK_BYTES);
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&Sha256::digest(binary))?;
        file.write_all(binary)?;
        let len = file.persist(&self.path)?.metadata()?.len();
        if WRITTEN.fetch_add(len, Relaxed) + len > SLACK_BYTES {
            WRITTEN.store(0, Relaxed);
            prune(&self.folder)?;
        }
        Ok(())
    }
}

/// Deletes the least recently used kernels. Other files are neither counted nor touched.
fn prune(folder: &Path) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let key = name.to_str()?.strip_suffix(".bin")?;
        let is_ours = key.len() == 64 && key.bytes().all(|digit| digit.is_ascii_hexdigit());
        let metadata = entry.metadata().ok().filter(|_| is_ours)?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    let mut kept = 0;
    for (_, len, path) in sorted_by(&files, |a, b| b.cmp(a)) {
        kept += len;
        if kept > MAX_BYTES - SLACK_BYTES {
            // Another process may be pruning too.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
