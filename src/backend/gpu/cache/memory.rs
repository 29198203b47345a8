//! Compiled kernels, kept in memory.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::disk;
use crate::backend::gpu::codegen::source;
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Compiled, Driver};
use crate::backend::metrics::counters::Counters;
use crate::base::error::Result;
use crate::base::explain;
use crate::base::lock::lock;

/// The kernels compiled from one source. Modules are never unloaded.
struct Module<K> {
    kernels: OnceLock<Vec<K>>,
    /// Each module has its own lock, so threads can compile different modules at the same time, but
    /// never compile the same module twice.
    building: Mutex<()>,
}

pub(crate) struct KernelCache<K: 'static>(Mutex<FxHashMap<Spec, &'static Module<K>>>);

impl<K> KernelCache<K> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Returns the kernels that [`Spec::entries`] names, and builds them on first use.
    pub fn get<D: Driver<Kernel = K>>(
        &self,
        spec: &Spec,
        driver: &D,
        counters: &Counters,
    ) -> Result<&[K]> {
        let mut modules = lock(&self.0);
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
        let (source, entries) = (source::assemble(spec, D::PRELUDE), spec.entries());
        explain::report(format_args!(
            "generated the kernels {entries:?} for {}:\n{source}",
            driver.name()
        ));
        let kernels = build(&source, entries, driver, counters)?;
        Ok(module.kernels.get_or_init(|| kernels))
    }
}

/// Loads the named kernels of `source` from the disk cache, or compiles them on a miss.
pub(in crate::backend) fn build<D: Driver>(
    source: &str,
    entries: &[&str],
    driver: &D,
    counters: &Counters,
) -> Result<Vec<D::Kernel>> {
    let (device, start) = (driver.name(), Instant::now());
    let entry = disk::Entry::of(&driver.compiler()?, source);
    let cached = entry.as_ref().and_then(disk::Entry::read);
    if let Some(kernels) = cached.and_then(|binary| driver.load(&binary, entries).ok()) {
        counters.cache_hits.add(1);
        tracing::debug!(device, ?entries, "loaded kernels from the cache");
        return Ok(kernels);
    }
    let Compiled { kernels, binary } = driver.compile(source, entries)?;
    counters.compiles.add(1);
    tracing::debug!(device, ?entries, time = ?start.elapsed(), "compiled kernels");
    if let Some((entry, binary)) = entry.zip(binary) {
        entry.write(&binary);
    }
    Ok(kernels)
}
