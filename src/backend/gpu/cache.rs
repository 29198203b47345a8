//! Compiled kernels, kept in memory and on disk.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;
use std::{env, fs, io};

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::spec::Spec;
use super::{Driver, source};
use crate::backend::Counters;
use crate::error::Result;

/// Modules are never unloaded.
struct Module<K> {
    kernels: OnceLock<Vec<K>>,
    /// Each has its own, so threads compile different kernels at once, and none twice.
    building: Mutex<()>,
}

pub(super) struct Kernels<K: 'static>(Mutex<FxHashMap<Spec, &'static Module<K>>>);

impl<K> Kernels<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The kernels of `Spec::entries`.
    pub fn get<D: Driver<Kernel = K>>(
        &self,
        spec: &Spec,
        driver: &D,
        counters: &Counters,
    ) -> Result<&[K]> {
        let mut modules = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let module = modules.get(spec).copied().unwrap_or_else(|| {
            let module = Box::new(Module { kernels: OnceLock::new(), building: Mutex::new(()) });
            modules.entry(spec.clone()).or_insert(Box::leak(module))
        });
        drop(modules);
        let _building = module.kernels.get().is_none().then(|| module.building.lock());
        if let Some(kernels) = module.kernels.get() {
            counters.memory_cache_hits.add(1);
            return Ok(kernels);
        }
        let kernels = build(&source::assemble(spec, D::PRELUDE), spec.entries(), driver, counters)?;
        Ok(module.kernels.get_or_init(|| kernels))
    }
}

/// The named kernels of a source, from the cache on disk or else from the compiler.
pub(in crate::backend) fn build<D: Driver>(
    source: &str,
    entries: &[&str],
    driver: &D,
    counters: &Counters,
) -> Result<Vec<D::Kernel>> {
    let (device, start) = (driver.name(), Instant::now());
    let key = Sha256::new().chain_update(driver.compiler()?).chain_update(source).finalize();
    let path = folder().map(|folder| folder.join(format!("{key:x}.bin")));
    let cached = path.as_deref().and_then(read);
    if let Some(kernels) = cached.and_then(|binary| driver.load(&binary, entries).ok()) {
        counters.cache_hits.add(1);
        tracing::debug!(device, ?entries, "loaded kernels from the cache");
        return Ok(kernels);
    }
    let binary = driver.compile(source)?;
    counters.compiles.add(1);
    tracing::debug!(device, ?entries, time = ?start.elapsed(), "compiled kernels");
    // A cache that cannot be written only costs time.
    if let Some(path) = path
        && let Err(error) = write(&path, &binary)
    {
        tracing::warn!(path = %path.display(), %error, "cannot write to the kernel cache");
    }
    driver.load(&binary, entries)
}

static FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

pub(crate) fn set_cache_folder(folder: PathBuf) {
    *FOLDER.lock().unwrap_or_else(PoisonError::into_inner) = Some(folder);
}

fn folder() -> Option<PathBuf> {
    let configured = FOLDER.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let named = || env::var_os("STRIDA_CACHE_DIR").filter(|folder| !folder.is_empty());
    configured
        .or_else(|| named().map(PathBuf::from))
        .or_else(|| Some(dirs::cache_dir()?.join("strida")))
}

/// A file is the digest of the binary and then the binary: drivers do not survive a damaged one.
fn read(path: &Path) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (digest, binary) = file.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(binary)[..] == *digest).then(|| binary.to_vec())
}

/// Renames a whole file into place, so other processes never see a part of one.
fn write(path: &Path, binary: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(binary))?;
    file.write_all(binary)?;
    file.persist(path)?;
    Ok(())
}
