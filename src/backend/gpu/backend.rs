//! Implements the back-end traits for a GPU, by passing each job to its planner in `plans`.

use std::sync::atomic::Ordering::Relaxed;

use super::device::Gpu;
use super::driver::{Chunks, Driver};
use super::plans::{gemm, operands, rows, teams};
use crate::backend::api::backend::{Allocator, Backend, Kernels};
use crate::backend::api::capabilities::{Blas, Capabilities};
use crate::backend::api::indexing::{Compact, CountTrue, Join, Scatter, Tally};
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::{
    Job, KthElements, Map, Reduce, Release, Scan, Search, Sort, Take, Transfer,
};
use crate::backend::api::product::{BandedProduct, Product};
use crate::backend::api::settings::{Settings, reject_unsupported};
#[cfg(feature = "fft")]
use crate::backend::api::signal::Correlation;
#[cfg(feature = "linalg")]
use crate::backend::api::small::{SmallMatrices, SmallShape};
use crate::backend::metrics::counters::Counters;
use crate::backend::metrics::kind::OperationKind as Kind;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::{Address, Grouping, Program};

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
        reject_unsupported(self.name(), refusals)?;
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
        self.require_type(dtype)
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }

    fn capabilities(&'static self) -> Capabilities {
        (self.capabilities)(self)
    }
}

impl<D: Driver> Allocator for Gpu<D> {
    fn allocate(&self, _dtype: DType, bytes: usize) -> Result<Address> {
        let Some(limit) = self.counters.memory_limit() else { return self.driver.allocate(bytes) };
        // Idle memory in the pool counts against the limit too. The pool only grows during an
        // allocation, so this is the place to trim it.
        let (before, memory) = (self.reserved_bytes(), self.driver.allocate(bytes)?);
        if self.reserved_bytes() > limit.max(before) {
            // The allocation succeeded, so ignore an error here. The device's next call will fail
            // too.
            _ = self.trim();
        }
        Ok(memory)
    }

    fn release(&self, job: Job<Release>) -> bool {
        self.driver.release(job)
    }

    fn is_shared(&self, memory: Address) -> bool {
        self.driver.is_shared(memory)
    }

    fn trim(&self) -> Result<()> {
        self.driver.trim()
    }

    fn reserved_bytes(&self) -> u64 {
        self.driver.pool_bytes().unwrap_or_else(|| self.counters.memory_in_use.get())
    }
}

impl<D: Driver> Gpu<D> {
    fn blas_for(&'static self, dtype: DType) -> Option<&'static dyn Blas> {
        self.capabilities().blas.filter(|_| !dtype.is_exact())
    }
}

impl<D: Driver> Kernels for Gpu<D> {
    fn transfer(&'static self, job: &Job<Transfer>) -> Result<()> {
        self.copy_operation(job.is_download, job.bytes(), || {
            self.driver.transfer(&Chunks::new(job))
        })
    }

    fn map(&'static self, job: &Job<Map>) -> Result<()> {
        self.operation(Kind::Elementwise, Some(job.program), || self.launcher().run_map(job))
    }

    fn reduce(&'static self, job: &Job<Reduce>) -> Result<()> {
        self.operation(job.kind(), Some(job.program), || {
            match job.is_plain() && !rows::takes_moments(job) {
                true => self.launcher().run_reduce(job),
                false => self.launcher().run_rows(job),
            }
        })
    }

    fn scan(&'static self, job: &Job<Scan>) -> Result<()> {
        self.operation(Kind::Scan, Some(job.program), || self.launcher().run_scan(job, false))
    }

    fn gather(&'static self, job: &Job<Take>) -> Result<()> {
        self.operation(Kind::Gather, Some(&job.gather.program), || self.launcher().run_gather(job))
    }

    fn scatter(&'static self, job: &Job<Scatter>) -> Result<()> {
        self.operation(Kind::Scatter, None, || match job.adds {
            true => self.launcher().run_scatter_add(job),
            false => self.launcher().run_put(job),
        })
    }

    fn tally(&'static self, job: &Job<Tally>) -> Result<()> {
        self.operation(Kind::Scatter, Some(job.keys), || self.launcher().run_tally(job))
    }

    fn count_true(&'static self, job: &Job<CountTrue>) -> Result<()> {
        self.operation(Kind::Reduction, None, || self.launcher().run_count_true(job))
    }

    fn compact(&'static self, job: &Job<Compact>) -> Result<()> {
        self.operation(Kind::Gather, None, || self.launcher().run_compact(job))
    }

    fn banded_product(&'static self, job: &Job<BandedProduct>) -> Result<()> {
        self.operation(Kind::Product, None, || self.launcher().run_banded(job))
    }

    fn join(&'static self, job: &Job<Join>) -> Result<()> {
        self.operation(Kind::Elementwise, None, || self.launcher().run_join(job))
    }

    #[cfg(feature = "fft")]
    fn correlate(&'static self, job: &Job<Correlation>) -> Result<()> {
        self.operation(Kind::Convolution, None, || self.launcher().run_correlation(job))
    }

    fn sort(&'static self, job: &Job<Sort>) -> Result<()> {
        self.operation(Kind::Ordering, None, || self.launcher().run_sort(job))
    }

    fn kth_elements(&'static self, job: &Job<KthElements>) -> Result<()> {
        self.operation(Kind::Ordering, None, || self.launcher().run_kth_elements(job))
    }

    fn search(&'static self, job: &Job<Search>) -> Result<()> {
        self.operation(Kind::Ordering, None, || self.launcher().run_search(job))
    }

    fn gemm(&'static self, job: &Job<Product>) -> Result<()> {
        self.operation(Kind::Product, None, || {
            self.launcher().run_gemm(job, self.blas_for(job.c.dtype))
        })
    }

    #[cfg(feature = "linalg")]
    fn solve_small(&'static self, job: &Job<SmallMatrices>) -> Result<()> {
        self.operation(Kind::Factorization, None, || self.launcher().run_small(job))
    }

    #[cfg(feature = "linalg")]
    fn small_flags(&'static self, shape: &SmallShape) -> Option<usize> {
        self.launcher().small_blocks(shape)
    }

    fn fits(&self, program: &Program) -> bool {
        operands::arguments_fit(program, self.driver.limits().parameter_bytes)
    }

    fn fuses_rows(&self, grouping: &Grouping) -> bool {
        teams::is_short(grouping)
    }

    fn ways_of_fold(&self, grouping: &Grouping) -> Option<usize> {
        let [lanes, team] = teams::divide_row(grouping, false);
        (grouping.reduced.len() == 1 && teams::is_short(grouping)).then_some(lanes * team)
    }

    fn prefers_reduction(&'static self, dtype: DType, a: &Layout, b: &Layout) -> bool {
        let (m, n) = (a.shape()[a.rank() - 2], b.shape()[b.rank() - 1]);
        let k = a.shape()[a.rank() - 1];
        let count = (a.numel() / (m * k)).max(b.numel() / (k * n));
        match self.blas_for(dtype) {
            Some(blas) => blas.is_slow([m, n, k]),
            None => gemm::tile_use(m, n) <= 1.0 / 32.0 && !gemm::is_small(dtype, count, [m, n, k]),
        }
    }

    fn multiplies_complex(&'static self) -> bool {
        self.capabilities().blas.is_some()
    }

    fn tiles_distances(&self, [m, n, k]: [usize; 3]) -> bool {
        gemm::tile_use(m, n) * k.min(16) as f64 >= 2.0
    }

    /// A vendor's library splits long sums by itself, but too little for a very small result.
    fn depth_splits(&'static self, dtype: DType, [m, n, k]: [usize; 3]) -> usize {
        let is_ours =
            self.blas_for(dtype).is_none() || (m.min(n) > 1 && m * n <= 1 << 12 && k >= 1 << 16);
        if is_ours { (k / 512).min(512 / gemm::tiles(m, n)) } else { 1 }
    }

    /// Tensor cores need rows that are whole multiples of 16 bytes.
    fn gemm_alignment(&'static self, dtype: DType, extents: [usize; 3]) -> usize {
        let is_large = extents.iter().all(|&extent| extent >= 128)
            && extents.iter().map(|&extent| extent as f64).product::<f64>() >= 5e8;
        if dtype.is_half() && is_large && self.blas_for(dtype).is_some() { 8 } else { 1 }
    }

    fn gemm_accepts(&'static self, dtype: DType, layout: &Layout) -> bool {
        self.blas_for(dtype).is_none_or(|blas| blas.takes(layout))
    }
}
