//! What CUDA and OpenCL share: launch plans, kernel source, and the caches of compiled kernels.

mod cache;
mod driver;
mod expression;
#[cfg(feature = "linalg")]
mod factorize;
mod gemm;
mod map;
mod normalize;
mod operands;
mod order;
mod reduce;
mod registry;
#[cfg(all(test, feature = "cuda"))]
pub(super) mod samples;
mod scan;
mod scatter;
mod source;
mod spec;

pub(super) use driver::{Arguments, Driver, Limits, Stage};
pub(super) use registry::Registry;

use self::cache::Kernels;
use self::spec::Spec;
use super::walk::Walk;
use super::{
    Backend, Buffer, Counters, DeviceInfo, Product, Rows, Scan, Scatter, Selection, Sorted, View,
};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::expr::{Address, Gather, Normalization, Program, Reduction};
use crate::layout::Layout;

/// The threads of every block.
pub(super) const THREADS: usize = 256;

/// One run of one of a module's kernels.
struct Launch {
    /// Which of `Spec::entries`.
    entry: usize,
    blocks: usize,
    arguments: Arguments,
}

impl Launch {
    /// Of a kernel that takes some buffers and one struct.
    fn new(entry: usize, blocks: usize, buffers: &[Option<Address>], plan: driver::Words) -> Self {
        let arguments =
            Arguments { buffers: buffers.into(), structs: [plan].into_iter().collect() };
        Self { entry, blocks, arguments }
    }
}

/// A back end on top of a driver.
struct Gpu<D: Driver> {
    driver: D,
    kernels: Kernels<D::Kernel>,
    counters: Counters,
}

impl<D: Driver> Gpu<D> {
    fn new(driver: D) -> Self {
        Self { driver, kernels: Kernels::new(), counters: Counters::new() }
    }

    /// # Safety
    ///
    /// The launches must have been planned for `spec`, on live buffers.
    unsafe fn run(&self, spec: Spec, launches: &[Launch]) -> Result<()> {
        let kernels = self.kernels.get(spec, &self.driver, &self.counters)?;
        for launch in launches {
            // SAFETY: the caller's promise.
            unsafe {
                self.driver.launch(&kernels[launch.entry], launch.blocks, &launch.arguments)?
            };
            self.counters.launches.add(1);
        }
        Ok(())
    }

    fn check_types(&self, program: &Program) -> Result<()> {
        program.instructions.iter().try_for_each(|instruction| self.check_type(instruction.dtype))
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn name(&self) -> &str {
        self.driver.name()
    }

    fn info(&self) -> Result<DeviceInfo> {
        self.driver.info()
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn check_type(&self, dtype: DType) -> Result<()> {
        if dtype == DType::F64 && !self.driver.limits().has_f64 {
            let reason = "it does not support f64; cast to f32 first, or use another device";
            return Err(Error::unavailable(self.name(), reason));
        }
        Ok(())
    }

    fn fits(&self, program: &Program) -> bool {
        operands::fit(program, self.driver.limits().parameter_bytes)
    }

    fn allocate(&self, _dtype: DType, bytes: usize) -> Result<Address> {
        match self.driver.allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => {
                self.trim().and_then(|()| self.driver.allocate(bytes))
            }
            outcome => outcome,
        }
    }

    unsafe fn release(&self, memory: Address, _dtype: DType, bytes: usize) {
        // SAFETY: the trait's conditions.
        unsafe { self.driver.release(memory, bytes) }
    }

    unsafe fn upload(&self, source: &View, target: Address, start: usize) -> Result<()> {
        let (walk, size) = (Walk::of(source), source.dtype.size());
        let bytes = source.layout.numel() * size;
        // SAFETY: the trait's conditions; the driver's chunks are aligned whole elements.
        unsafe {
            self.driver.upload(target, start * size, bytes, &|chunk, staging| {
                walk.gather(chunk.start / size, chunk.len() / size, staging);
            })?;
        }
        self.counters.bytes_uploaded.add(bytes);
        Ok(())
    }

    unsafe fn download(&self, source: Address, start: usize, target: &View) -> Result<()> {
        let (walk, size) = (Walk::of(target), target.dtype.size());
        let bytes = target.layout.numel() * size;
        // SAFETY: as for `upload`.
        unsafe {
            self.driver.download(source, start * size, bytes, &|chunk, staging| {
                walk.scatter(chunk.start / size, chunk.len() / size, staging);
            })?;
        }
        self.counters.bytes_downloaded.add(bytes);
        Ok(())
    }

    unsafe fn map(&self, program: &Program, target: &View) -> Result<()> {
        self.check_types(program)?;
        let (spec, launch) = map::plan(program, target);
        // SAFETY: the trait's conditions.
        unsafe { self.run(spec, &[launch]) }
    }

    unsafe fn reduce(
        &'static self,
        program: &Program,
        reduction: &Reduction,
        outputs: [Option<Address>; 2],
    ) -> Result<()> {
        self.check_types(program)?;
        let plan = reduce::Plan::new(program, reduction, self.driver.limits().multiprocessors);
        let partials = Buffer::allocate(self, DType::U8, plan.partial_bytes())?;
        let (spec, launches) = plan.launches(outputs, partials.memory());
        // SAFETY: the trait's conditions. The partial states are freed after the launches.
        unsafe { self.run(spec, &launches) }
    }

    fn longest_row(&self, dtype: DType) -> usize {
        normalize::longest_row(dtype)
    }

    unsafe fn normalize(
        &self,
        program: &Program,
        kind: Normalization,
        target: Address,
    ) -> Result<()> {
        self.check_types(program)?;
        let (spec, launch) = normalize::plan(program, kind, target);
        // SAFETY: the trait's conditions.
        unsafe { self.run(spec, &[launch]) }
    }

    unsafe fn scan(&'static self, program: &Program, scan: &Scan) -> Result<()> {
        self.check_types(program)?;
        // SAFETY: the trait's conditions.
        unsafe { self.run_scan(program, scan) }
    }

    unsafe fn gather(&self, gather: &Gather, target: Address) -> Result<()> {
        self.check_types(&gather.program)?;
        let (spec, launch) = map::plan_gather(gather, target);
        // SAFETY: the trait's conditions.
        unsafe { self.run(spec, &[launch]) }
    }

    unsafe fn scatter(&'static self, scatter: &Scatter) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.run_scatter(scatter) }
    }

    unsafe fn sort(&'static self, rows: &Rows, sorted: &Sorted) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.run_sort(rows, sorted) }
    }

    unsafe fn select(&'static self, rows: &Rows, selection: &Selection) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.run_select(rows, selection) }
    }

    unsafe fn search(
        &self,
        sorted: &Rows,
        needles: &Rows,
        is_after_equals: bool,
        target: Address,
    ) -> Result<()> {
        let (spec, launch) = order::plan_search(sorted, needles, is_after_equals, target);
        // SAFETY: the trait's conditions.
        unsafe { self.run(spec, &[launch]) }
    }

    fn prefers_reduction(&self, dtype: DType, m: usize, n: usize) -> bool {
        !self.driver.has_blas(dtype) && gemm::wastes_its_tiles(m, n)
    }

    fn multiplies_in_place(&self, dtype: DType, layout: &Layout) -> bool {
        !self.driver.has_blas(dtype) || self.driver.blas_takes(layout)
    }

    unsafe fn gemm(&self, product: &Product) -> Result<()> {
        if self.driver.has_blas(product.c.dtype) {
            // SAFETY: the trait's conditions.
            unsafe { self.driver.blas_gemm(product)? };
            self.counters.launches.add(1);
            return Ok(());
        }
        let (spec, launch) = gemm::plan(product);
        // SAFETY: the trait's conditions.
        unsafe { self.run(spec, &[launch]) }
    }

    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, method: super::Method, dtype: DType) -> Option<DType> {
        self.driver.factorizes_as(method, dtype)
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&'static self, job: &super::Factorization) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { self.run_factorize(job) }
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }

    fn trim(&self) -> Result<()> {
        self.driver.synchronize()?;
        self.driver.trim()
    }

    fn reserved_bytes(&self) -> u64 {
        self.driver.pool_bytes().unwrap_or_else(|| self.counters.memory_in_use.get())
    }
}
