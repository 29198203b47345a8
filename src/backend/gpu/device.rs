//! The state that every GPU has, whatever its driver.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::cache::memory::KernelCache;
use super::codegen::spec::THREADS;
use super::driver::Driver;
use crate::backend::api::capabilities::Capabilities;
use crate::backend::metrics::counters::Counters;
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::ir::Program;

/// A back end on top of a driver.
pub(crate) struct Gpu<D: Driver> {
    pub driver: D,
    pub counters: Counters,
    pub(super) kernels: KernelCache<D::Kernel>,
    pub(super) map_threads: AtomicUsize,
    pub(super) allows_f64: AtomicBool,
    pub(super) capabilities: fn(&'static Self) -> Capabilities,
}

impl<D: Driver> Gpu<D> {
    pub(super) fn new(driver: D, capabilities: fn(&'static Self) -> Capabilities) -> Self {
        Self {
            allows_f64: AtomicBool::new(driver.limits().has_f64),
            driver,
            counters: Counters::new(),
            kernels: KernelCache::new(),
            map_threads: AtomicUsize::new(THREADS),
            capabilities,
        }
    }

    /// Runs `work` and counts it as one operation. Fails without running it if the device is lost,
    /// or does not support a type that `program` uses.
    pub fn operation(
        &self,
        kind: OperationKind,
        program: Option<&Program>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.counters.operations.measure(kind, program, || {
            self.check_can_run(program)?;
            work()
        })
    }

    fn check_can_run(&self, program: Option<&Program>) -> Result<()> {
        self.driver.health().check_alive()?;
        let mut instructions = program.iter().flat_map(|program| &program.instructions);
        instructions.try_for_each(|instruction| self.require_type(instruction.dtype))
    }

    /// Runs `work` and counts it as one upload or download.
    pub fn copy_operation(
        &self,
        is_download: bool,
        bytes: usize,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (kind, counter) = match is_download {
            true => (OperationKind::Download, &self.counters.bytes_downloaded),
            false => (OperationKind::Upload, &self.counters.bytes_uploaded),
        };
        self.operation(kind, None, work).map(|()| counter.add(bytes))
    }

    pub(super) fn require_type(&self, dtype: DType) -> Result<()> {
        if dtype.part() == DType::F64 && !self.allows_f64.load(Relaxed) {
            let reason = match self.driver.limits().has_f64 {
                true => "its configuration does not allow f64; cast to f32 first",
                false => "it does not support f64; cast to f32 first, or use another device",
            };
            return Err(Error::unavailable(self.driver.name(), reason));
        }
        Ok(())
    }
}
