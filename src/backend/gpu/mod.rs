//! What CUDA and OpenCL share: launch plans, kernel source, and the caches of compiled kernels.

mod cache;
mod codegen;
mod driver;
mod health;
mod launch;
mod plans;
mod registry;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub(crate) use self::cache::disk::set_cache_folder;
#[cfg(feature = "cuda")]
pub(super) use self::cache::memory::build;
pub(super) use self::driver::{Arguments, Compiled, Driver, Limits, Stage};
pub(super) use self::health::Health;
pub(super) use self::registry::Registry;
#[cfg(feature = "cuda")]
pub(super) use {self::driver::Use, self::driver::Uses, self::driver::reads, self::driver::writes};

use self::cache::memory::Kernels;
#[cfg(all(test, feature = "cuda"))]
pub(super) use self::plans::samples;
use self::plans::{gemm, map, normalize, operands, reduce, sort};
use super::Backend;
use super::api::buffer::Buffer;
use super::api::info::DeviceInfo;
use super::api::jobs::{KthElements, Product, Rows, Scan, Scatter, Sorted, View};
use super::api::pinned::{CopyEvent, DirectCopy};
use super::api::settings::{Settings, refuse};
use super::metrics::counters::Counters;
use super::metrics::kind::OperationKind as Kind;
use super::walk::Walk;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::{Address, Gather, Normalization, Program, Reduction};

/// The threads of a block. Only element-wise kernels can be given another number, since the order of
/// a sum depends on it.
pub(super) const THREADS: usize = 256;
/// The threads that load and swap values together, on the cards that plans are made for.
const WARP: usize = 32;

/// A back end on top of a driver.
pub(super) struct Gpu<D: Driver> {
    pub driver: D,
    pub counters: Counters,
    kernels: Kernels<D::Kernel>,
    map_threads: AtomicUsize,
    allows_f64: AtomicBool,
}

impl<D: Driver> Gpu<D> {
    fn new(driver: D) -> Self {
        let allows_f64 = AtomicBool::new(driver.limits().has_f64);
        Self {
            driver,
            kernels: Kernels::new(),
            counters: Counters::new(),
            map_threads: AtomicUsize::new(THREADS),
            allows_f64,
        }
    }

    pub fn operation(&self, kind: Kind, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.counters
            .operations
            .measure(kind, || self.driver.health().check_alive().and_then(|()| work()))
    }

    /// An operation on a program, all of whose types the device must have.
    fn fused(
        &self,
        kind: Kind,
        program: &Program,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.operation(kind, || {
            program
                .instructions
                .iter()
                .try_for_each(|instruction| self.check_type(instruction.dtype))?;
            work()
        })
    }

    fn transfer(
        &self,
        is_download: bool,
        bytes: usize,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (kind, counter) = match is_download {
            true => (Kind::Download, &self.counters.bytes_downloaded),
            false => (Kind::Upload, &self.counters.bytes_uploaded),
        };
        self.operation(kind, work).map(|()| counter.add(bytes))
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn name(&self) -> &str {
        self.driver.name()
    }

    fn info(&self) -> Result<DeviceInfo> {
        self.driver.health().check_alive()?;
        self.driver.info()
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        let limits = self.driver.limits();
        let is_bad = |threads: usize| {
            !threads.is_power_of_two() || !(32..=limits.max_threads).contains(&threads)
        };
        let sizes = format!("it takes a power of two from 32 to {}", limits.max_threads);
        let refusals = [
            (
                "tf32",
                settings.precision.tf32 && !limits.has_tf32,
                "that needs CUDA and compute capability 8.0",
            ),
            ("threads_per_block", settings.threads_per_block.is_some_and(is_bad), &sizes),
            (
                "allow_f64",
                settings.allow_f64 == Some(true) && !limits.has_f64,
                "it does not support f64",
            ),
        ];
        refuse(self.name(), refusals)?;
        self.driver.configure(settings)?;
        settings.threads_per_block.inspect(|&threads| self.map_threads.store(threads, Relaxed));
        settings.allow_f64.inspect(|&allows| self.allows_f64.store(allows, Relaxed));
        settings.wait_timeout.inspect(|&limit| self.driver.health().set_timeout(limit));
        Ok(())
    }

    fn utilization(&self) -> Option<f64> {
        self.driver.utilization()
    }

    fn check_type(&self, dtype: DType) -> Result<()> {
        if dtype == DType::F64 && !self.allows_f64.load(Relaxed) {
            let reason = match self.driver.limits().has_f64 {
                true => "its configuration does not allow f64; cast to f32 first",
                false => "it does not support f64; cast to f32 first, or use another device",
            };
            return Err(Error::unavailable(self.name(), reason));
        }
        Ok(())
    }

    fn fits(&self, program: &Program) -> bool {
        operands::fit(program, self.driver.limits().parameter_bytes)
    }

    fn allocate(&self, _dtype: DType, bytes: usize) -> Result<Address> {
        let Some(limit) = self.counters.memory_limit() else { return self.driver.allocate(bytes) };
        // What the pool keeps counts against the limit too. It only grows here.
        let (before, memory) = (self.reserved_bytes(), self.driver.allocate(bytes)?);
        if self.reserved_bytes() > limit.max(before) {
            // The allocation has succeeded, and a device that fails to trim fails its next call too.
            _ = self.trim();
        }
        Ok(memory)
    }

    unsafe fn release(&self, memory: Address, _dtype: DType, bytes: usize) -> bool {
        // SAFETY: the trait's conditions.
        unsafe { self.driver.release(memory, bytes) }
    }

    fn is_shared(&self, memory: Address) -> bool {
        self.driver.is_shared(memory)
    }

    unsafe fn upload(&self, source: &View, target: Address, start: usize) -> Result<()> {
        let (walk, size) = (Walk::of(source), source.dtype.size());
        let bytes = source.layout.numel() * size;
        // SAFETY: the trait's conditions; the driver's chunks are aligned whole elements.
        self.transfer(false, bytes, || unsafe {
            self.driver.upload(target, start * size, bytes, &|chunk, staging| {
                walk.gather(chunk.start / size, chunk.len() / size, staging);
            })
        })
    }

    unsafe fn download(&self, source: Address, start: usize, target: &View) -> Result<()> {
        let (walk, size) = (Walk::of(target), target.dtype.size());
        let bytes = target.layout.numel() * size;
        // SAFETY: as for `upload`.
        self.transfer(true, bytes, || unsafe {
            self.driver.download(source, start * size, bytes, &|chunk, staging| {
                walk.scatter(chunk.start / size, chunk.len() / size, staging);
            })
        })
    }

    fn takes_pinned(&self) -> bool {
        self.driver.takes_pinned()
    }

    unsafe fn start_copy(&self, copy: DirectCopy) -> Result<Arc<dyn CopyEvent>> {
        let mut end = None;
        // SAFETY: the trait's conditions.
        self.transfer(copy.is_download, copy.bytes, || unsafe {
            self.driver.start_copy(copy).map(|started| end = Some(started))
        })?;
        Ok(end.expect("the copy has started"))
    }

    unsafe fn map(&'static self, program: &Program, target: &View) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.fused(Kind::Elementwise, program, || unsafe {
            self.run_map(|block| map::plan(program, target, block))
        })
    }

    unsafe fn reduce(
        &'static self,
        program: &Program,
        reduction: &Reduction,
        outputs: [Option<Address>; 2],
    ) -> Result<()> {
        let plan = reduce::Plan::new(program, reduction, self.driver.limits().multiprocessors);
        let partials = Buffer::allocate(self, DType::U8, plan.partial_bytes())?;
        let (spec, launches) = plan.launches(outputs, partials.memory());
        // SAFETY: the trait's conditions. The partial states are freed after the launches.
        self.fused(Kind::Reduction, program, || unsafe { self.run(spec, launches) })
    }

    fn max_row_len(&self, dtype: DType, is_dense: bool) -> usize {
        normalize::max_row_len(dtype, is_dense)
    }

    unsafe fn normalize(
        &'static self,
        program: &Program,
        kind: Normalization,
        target: &View,
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.fused(Kind::Normalization, program, || unsafe {
            self.run_one(normalize::plan(program, kind, target))
        })
    }

    unsafe fn scan(&'static self, program: &Program, scan: &Scan) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.fused(Kind::Scan, program, || unsafe { self.run_scan(program, scan, false) })
    }

    unsafe fn gather(&'static self, gather: &Gather, target: Address) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.fused(Kind::Gather, &gather.program, || unsafe {
            self.run_map(|block| map::plan_gather(gather, target, block))
        })
    }

    unsafe fn scatter(&'static self, scatter: &Scatter) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.operation(Kind::Scatter, || unsafe { self.run_scatter(scatter) })
    }

    unsafe fn sort(&'static self, rows: &Rows, sorted: &Sorted) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.operation(Kind::Ordering, || unsafe { self.run_sort(rows, sorted) })
    }

    unsafe fn kth_elements(&'static self, rows: &Rows, kth: &KthElements) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.operation(Kind::Ordering, || unsafe { self.run_kth_elements(rows, kth) })
    }

    unsafe fn search(
        &'static self,
        sorted: &Rows,
        needles: &Rows,
        is_after_equals: bool,
        target: Address,
    ) -> Result<()> {
        let plan = sort::plan_search(sorted, needles, is_after_equals, target);
        // SAFETY: the trait's conditions.
        self.operation(Kind::Ordering, || unsafe { self.run_one(plan) })
    }

    fn prefers_reduction(&self, dtype: DType, a: &Layout, b: &Layout) -> bool {
        let (m, n) = (a.shape()[a.rank() - 2], b.shape()[b.rank() - 1]);
        match self.driver.has_blas(dtype) {
            true => self.driver.blas_is_slow([m, n, a.shape()[a.rank() - 1]]),
            false => gemm::wastes_its_tiles(m, n),
        }
    }

    fn multiplies_in_place(&self, dtype: DType, layout: &Layout) -> bool {
        !self.driver.has_blas(dtype) || self.driver.blas_takes(layout)
    }

    unsafe fn gemm(&'static self, product: &Product) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.operation(Kind::Product, || unsafe {
            if !self.driver.has_blas(product.c.dtype) {
                return self.run_one(gemm::plan(product));
            }
            self.driver.blas_gemm(product).map(|()| self.counters.launches.add(1))
        })
    }

    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, method: super::Method, dtype: DType) -> Option<DType> {
        self.driver.factorizes_as(method, dtype)
    }

    #[cfg(feature = "linalg")]
    fn max_height(&self, method: super::Method, columns: usize) -> usize {
        self.driver.max_height(method, columns)
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&'static self, job: &super::Factorization) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.operation(Kind::Factorization, || unsafe { self.run_factorize(job) })
    }

    fn concurrently(&self, work: &mut dyn FnMut()) {
        self.driver.concurrently(work);
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }

    fn trim(&self) -> Result<()> {
        self.driver.trim()
    }

    fn reserved_bytes(&self) -> u64 {
        self.driver.pool_bytes().unwrap_or_else(|| self.counters.memory_in_use.get())
    }
}
