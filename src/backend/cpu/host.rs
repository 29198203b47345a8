//! The host as a back end.

use std::time::Instant;

use super::info::info;
use super::kernels::indexing::{compact, gather, join, scatter, tally};
use super::kernels::linalg::{banded, gemm, gemv, gevm, tiny};
#[cfg(feature = "linalg")]
use super::kernels::linalg::{factorize, small};
use super::kernels::map;
use super::kernels::ordering::{search, sort};
use super::kernels::reductions::{reduce, rows, scan};
#[cfg(feature = "fft")]
use super::kernels::signal::{correlate, transform};
use super::memory::{self, COUNTERS};
use crate::backend::api::backend::{Allocator, Backend, BackendRef, Kernels};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::capabilities::Capabilities;
use crate::backend::api::indexing::{Compact, CountTrue, Join, Scatter, Tally};
use crate::backend::api::info::DeviceInfo;
use crate::backend::api::jobs::{
    Job, KthElements, Map, Reduce, Release, Scan, Search, Sort, Take, Transfer, View,
};
use crate::backend::api::product::{BandedProduct, Product};
use crate::backend::api::settings::{Settings, reject_unsupported};
#[cfg(feature = "fft")]
use crate::backend::api::{
    capabilities::Fft,
    signal::{Correlation, Transform, TransformKind, TransformShape},
};
#[cfg(feature = "linalg")]
use crate::backend::api::{
    capabilities::Solver,
    factorization::{Factorization, Method},
    small::{SmallMatrices, SmallShape},
};
use crate::backend::metrics::counters::Counters;
use crate::backend::metrics::kind::OperationKind as Kind;
use crate::backend::metrics::meter;
use crate::backend::metrics::meter::Span;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::{Address, Grouping, Program};

/// The unused byte gives `HOST` a unique address, which is how back ends are compared.
struct Host(#[allow(dead_code, reason = "only the size matters")] u8);

static HOST: Host = Host(0);

#[inline]
pub(crate) fn backend() -> BackendRef {
    &HOST
}

#[inline]
pub(crate) fn is_host_memory(buffer: &Buffer) -> bool {
    std::ptr::addr_eq(buffer.backend(), &raw const HOST)
}

/// Whether a buffer is unpinned host memory, which can be read without waiting for a copy.
#[inline]
pub(crate) fn is_ready(buffer: &Buffer) -> bool {
    is_host_memory(buffer) && buffer.pinned().is_none()
}

/// Runs `work` and counts it as one operation. Also times it, if timing is on.
fn try_measure(
    kind: Kind,
    program: Option<&Program>,
    mut work: impl FnMut() -> Result<()>,
) -> Result<()> {
    measure_any(kind, program, &mut work)
}

/// The part of [`try_measure`] that is compiled only once.
fn measure_any(
    kind: Kind,
    program: Option<&Program>,
    work: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    COUNTERS.operations.measure(kind, program, || {
        let start = meter::is_timed().then(Instant::now);
        let outcome = work();
        if let Some(start) = start {
            let (start, end) = (Box::new(start), Box::new(Instant::now()));
            meter::record_span(Span { start, end, stream: 0, launch_shape: None });
        }
        outcome
    })
}

pub(crate) fn measure(kind: Kind, program: Option<&Program>, mut work: impl FnMut()) -> Result<()> {
    try_measure(kind, program, || {
        work();
        Ok(())
    })
}

impl Backend for Host {
    fn name(&self) -> &str {
        "cpu"
    }

    fn info(&self) -> Result<DeviceInfo> {
        Ok(info())
    }

    #[inline]
    fn counters(&self) -> &Counters {
        &COUNTERS
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        let unsupported = [
            ("tf32", settings.precision.tf32, "it has no tensor cores"),
            ("fast_math", settings.precision.fast_math, "it has no approximate functions"),
            ("threads_per_block", settings.threads_per_block.is_some(), "it has no blocks"),
            ("allow_f64", settings.allow_f64 == Some(false), "the other devices rely on its f64"),
            ("unified_memory", settings.unified_memory == Some(true), "only CUDA has that"),
            ("wait_timeout", settings.wait_timeout.is_some(), "its work is done, not waited for"),
        ];
        reject_unsupported(self.name(), unsupported)?;
        settings.pool_size.inspect(|&bytes| memory::set_pool_size(bytes));
        Ok(())
    }

    /// On the host each operation is one launch, so small operations need not update a second
    /// counter.
    fn launches(&self) -> u64 {
        COUNTERS.operations.succeeded.iter().map(|count| count.get()).sum()
    }

    fn is_host(&self) -> bool {
        true
    }

    fn capabilities(&'static self) -> Capabilities {
        Capabilities {
            #[cfg(feature = "linalg")]
            solver: Some(self),
            #[cfg(feature = "fft")]
            fft: Some(self),
            ..Capabilities::default()
        }
    }
}

impl Allocator for Host {
    fn allocate(&self, dtype: DType, bytes: usize) -> Result<Address> {
        let memory = memory::allocate(dtype, bytes)
            .ok_or_else(|| Error::out_of_memory(self.name(), bytes as u128))?;
        // The pool's idle memory counts against the limit too.
        if let Some(remaining) = COUNTERS.remaining_bytes() {
            memory::shrink_pool_to(remaining.saturating_sub(bytes as u64));
        }
        Ok(memory)
    }

    fn release(&self, job: Job<Release>) -> bool {
        memory::release(job);
        true
    }

    fn trim(&self) -> Result<()> {
        memory::shrink_pool_to(0);
        Ok(())
    }

    fn reserved_bytes(&self) -> u64 {
        COUNTERS.memory_in_use.get() + memory::pooled_bytes()
    }
}

impl Kernels for Host {
    fn transfer(&'static self, job: &Job<Transfer>) -> Result<()> {
        let dense = Layout::row_major(job.host.layout.shape());
        let layout = Layout::new(dense.shape(), dense.strides(), job.start);
        let run = &View { memory: job.device, dtype: job.host.dtype, layout };
        let (source, target) = if job.is_download { (run, &job.host) } else { (&job.host, run) };
        let map = Map { program: &source.program(), target };
        // SAFETY: the map reads and writes exactly the elements that the transfer job does.
        self.map(&unsafe { Job::new(map) })
    }

    fn map(&'static self, job: &Job<Map>) -> Result<()> {
        measure(Kind::Elementwise, Some(job.program), || map::run(job))
    }

    fn reduce(&'static self, job: &Job<Reduce>) -> Result<()> {
        let run = if job.is_plain() { reduce::run } else { rows::run };
        measure(job.kind(), Some(job.program), || run(job))
    }

    fn scan(&'static self, job: &Job<Scan>) -> Result<()> {
        measure(Kind::Scan, Some(job.program), || scan::run(job))
    }

    fn gather(&'static self, job: &Job<Take>) -> Result<()> {
        measure(Kind::Gather, Some(&job.gather.program), || gather::run(job))
    }

    fn scatter(&'static self, job: &Job<Scatter>) -> Result<()> {
        try_measure(Kind::Scatter, None, || scatter::run(job))
    }

    fn tally(&'static self, job: &Job<Tally>) -> Result<()> {
        try_measure(Kind::Scatter, Some(job.keys), || tally::run(job))
    }

    fn count_true(&'static self, job: &Job<CountTrue>) -> Result<()> {
        measure(Kind::Reduction, None, || compact::count_true(job))
    }

    fn compact(&'static self, job: &Job<Compact>) -> Result<()> {
        measure(Kind::Gather, None, || compact::run(job))
    }

    fn banded_product(&'static self, job: &Job<BandedProduct>) -> Result<()> {
        measure(Kind::Product, None, || banded::run(job))
    }

    fn join(&'static self, job: &Job<Join>) -> Result<()> {
        measure(Kind::Elementwise, None, || join::run(job))
    }

    #[cfg(feature = "fft")]
    fn correlate(&'static self, job: &Job<Correlation>) -> Result<()> {
        measure(Kind::Convolution, None, || correlate::run(job))
    }

    fn sort(&'static self, job: &Job<Sort>) -> Result<()> {
        try_measure(Kind::Ordering, None, || sort::sort(job))
    }

    fn kth_elements(&'static self, job: &Job<KthElements>) -> Result<()> {
        try_measure(Kind::Ordering, None, || sort::kth_elements(job))
    }

    fn search(&'static self, job: &Job<Search>) -> Result<()> {
        try_measure(Kind::Ordering, None, || search::run(job))
    }

    fn gemm(&'static self, job: &Job<Product>) -> Result<()> {
        try_measure(Kind::Product, None, || gemm::run(job, self))
    }

    #[cfg(feature = "linalg")]
    fn solve_small(&'static self, job: &Job<SmallMatrices>) -> Result<()> {
        measure(Kind::Factorization, None, || small::run(job))
    }

    #[cfg(feature = "linalg")]
    fn small_flags(&'static self, shape: &SmallShape) -> Option<usize> {
        small::takes(shape).then_some(1)
    }

    fn tiles_distances(&self, [m, n, _]: [usize; 3]) -> bool {
        m >= 4 && n >= 3
    }

    /// Products with a vector have their own way to share long sums.
    fn depth_splits(&'static self, _dtype: DType, [m, n, k]: [usize; 3]) -> usize {
        if m.min(n) > 1 && m * n <= 1 << 16 { (k / 4096).min(64) } else { 1 }
    }

    fn fuses_rows(&self, grouping: &Grouping) -> bool {
        matches!(grouping.extents(), [_, 2..=rows::MAX_ROW_LEN, 1])
    }

    /// The host's folds run the loops of a reduction, which choose their own ways.
    fn ways_of_fold(&self, grouping: &Grouping) -> Option<usize> {
        matches!((grouping.reduced.len(), grouping.extents()), (1, [_, 2..rows::MAX_ROW_LEN, 1]))
            .then_some(1)
    }

    fn prefers_reduction(&'static self, dtype: DType, a: &Layout, b: &Layout) -> bool {
        let (m, n) = (a.shape()[a.rank() - 2], b.shape()[b.rank() - 1]);
        let k = a.shape()[a.rank() - 1];
        m.min(n) == 1
            && !tiny::is_tiny(dtype, [m, n, k])
            && !gemv::takes(dtype, a, b)
            && !gevm::takes(dtype, a, b)
    }
}

#[cfg(feature = "linalg")]
impl Solver for Host {
    /// The host always factorises in `f64`, as NumPy does. faer is generic, so using only one
    /// precision halves its build time.
    fn working_type(&self, _method: Method, dtype: DType) -> DType {
        dtype.doubled()
    }

    fn reads_any_triangles(&self) -> bool {
        true
    }

    fn factorize(&'static self, job: &Job<Factorization>) -> Result<()> {
        try_measure(Kind::Factorization, None, || factorize::run(job))
    }
}

#[cfg(feature = "fft")]
impl Fft for Host {
    fn takes(&self, shape: &TransformShape) -> bool {
        match shape.kind {
            TransformKind::Forward | TransformKind::Inverse => true,
            TransformKind::FromReal => shape.inner == 1,
            TransformKind::ToReal => shape.inner == 1 && shape.lengths.len() == 1,
        }
    }

    fn scales(&self) -> bool {
        true
    }

    fn transform(&'static self, job: &Job<Transform>) -> Result<()> {
        try_measure(Kind::Transform, None, || transform::run(job))
    }
}
