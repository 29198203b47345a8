//! The host: programs run block by block in the L1 cache, with SIMD and threads.

mod buffer;
mod info;
mod interpreter;
mod kernels;
mod memory;

use std::time::Instant;

pub(crate) use self::info::info;
pub(crate) use self::interpreter::loops::custom_loop;
pub(crate) use self::interpreter::single::{Source, apply};
#[cfg(feature = "linalg")]
use self::kernels::linalg::factorize;
use self::kernels::linalg::{gemm, gemv};
use self::kernels::ordering::{search, sort};
use self::kernels::reductions::{normalize, reduce, scan};
use self::kernels::{gather, map, scatter};
pub(crate) use self::memory::try_vec;
#[cfg(feature = "io")]
pub(crate) use self::memory::try_zeros;
use super::api::buffer::Buffer;
use super::api::info::DeviceInfo;
use super::api::jobs::{KthElements, Product, Rows, Scan, Scatter, Sorted, View};
use super::api::settings::{Settings, refuse};
use super::metrics::counters::Counters;
use super::metrics::kind::OperationKind as Kind;
use super::metrics::meter;
use super::metrics::meter::Span;
use super::{Backend, BackendRef};
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::{Address, Gather, Normalization, Program, Reduction};

struct Host {
    counters: Counters,
}

static HOST: Host = Host { counters: Counters::new() };

#[inline]
pub(crate) fn backend() -> BackendRef {
    &HOST
}

/// Whether this is ordinary host memory, which can be read at any time.
#[inline]
pub(crate) fn owns(buffer: &Buffer) -> bool {
    std::ptr::addr_eq(buffer.backend(), &raw const HOST) && buffer.pinned().is_none()
}

/// Compiles `work` for each instruction set and runs the best that this processor has.
/// Only what is inlined into `work` benefits.
#[inline(always)]
fn with_simd<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// How many threads are worth waking for `elements` runs of a program.
fn threads_for(program: &Program, elements: usize) -> usize {
    const STEPS_PER_THREAD: usize = 1 << 17;
    elements.saturating_mul(program.instructions.len()) / STEPS_PER_THREAD
}

fn dense_like(view: &View, memory: Address, start: usize) -> View {
    let dense = Layout::row_major(view.layout.shape());
    View { memory, dtype: view.dtype, layout: Layout::new(dense.shape(), dense.strides(), start) }
}

impl Host {
    /// One pass over the data.
    fn try_pass(&self, kind: Kind, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.counters.operations.measure(kind, || {
            let start = meter::is_timed().then(Instant::now);
            let outcome = work();
            if let Some(start) = start {
                meter::note(Span {
                    start: Box::new(start),
                    end: Box::new(Instant::now()),
                    stream: 0,
                    launch_shape: None,
                });
            }
            outcome
        })
    }

    fn pass(&self, kind: Kind, work: impl FnOnce()) -> Result<()> {
        self.try_pass(kind, || {
            work();
            Ok(())
        })
    }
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
        &self.counters
    }

    fn configure(&self, settings: &Settings) -> Result<()> {
        let refusals = [
            ("tf32", settings.precision.tf32, "it has no tensor cores"),
            ("fast_math", settings.precision.fast_math, "it has no approximate functions"),
            ("threads_per_block", settings.threads_per_block.is_some(), "it has no blocks"),
            ("allow_f64", settings.allow_f64 == Some(false), "the other devices rely on its f64"),
            ("unified_memory", settings.unified_memory == Some(true), "only CUDA has that"),
            ("wait_timeout", settings.wait_timeout.is_some(), "its work is done, not waited for"),
        ];
        refuse(self.name(), refusals)?;
        settings.pool_size.inspect(|&bytes| memory::set_pool_size(bytes));
        Ok(())
    }

    /// Every operation is one pass, so the small ones are spared a second counter.
    fn launches(&self) -> u64 {
        self.counters.operations.succeeded.iter().map(|count| count.get()).sum()
    }

    fn is_host(&self) -> bool {
        true
    }

    fn allocate(&self, dtype: DType, bytes: usize) -> Result<Address> {
        let memory = memory::allocate(dtype, bytes)
            .ok_or_else(|| Error::out_of_memory(self.name(), bytes as u128))?;
        // What the pool keeps counts against the limit too.
        if let Some(room) = self.counters.remaining_bytes() {
            memory::shrink_pool_to(room.saturating_sub(bytes as u64));
        }
        Ok(memory)
    }

    unsafe fn release(&self, memory: Address, dtype: DType, bytes: usize) -> bool {
        // SAFETY: the trait's conditions.
        unsafe { memory::release(memory, dtype, bytes) };
        true
    }

    unsafe fn upload(&self, source: &View, target: Address, start: usize) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { HOST.map(&source.program(), &dense_like(source, target, start)) }
    }

    unsafe fn download(&self, source: Address, start: usize, target: &View) -> Result<()> {
        // SAFETY: the trait's conditions.
        unsafe { HOST.map(&dense_like(target, source, start).program(), target) }
    }

    unsafe fn map(&self, program: &Program, target: &View) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.pass(Kind::Elementwise, || unsafe { map::run(program, target) })
    }

    unsafe fn reduce(
        &'static self,
        program: &Program,
        reduction: &Reduction,
        outputs: [Option<Address>; 2],
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.pass(Kind::Reduction, || unsafe { reduce::run(program, reduction, outputs) })
    }

    fn max_row_len(&self, _dtype: DType, is_dense: bool) -> usize {
        if is_dense { normalize::MAX_ROW_LEN } else { 0 }
    }

    unsafe fn normalize(
        &self,
        program: &Program,
        kind: Normalization,
        target: &View,
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.pass(Kind::Normalization, || unsafe { normalize::run(program, kind, target.memory) })
    }

    unsafe fn scan(&'static self, program: &Program, scan: &Scan) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.pass(Kind::Scan, || unsafe { scan::run(program, scan) })
    }

    unsafe fn gather(&self, gather: &Gather, target: Address) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.pass(Kind::Gather, || unsafe { gather::run(gather, target) })
    }

    unsafe fn scatter(&'static self, scatter: &Scatter) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Scatter, || unsafe { scatter::run(scatter) })
    }

    unsafe fn sort(&'static self, rows: &Rows, sorted: &Sorted) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Ordering, || unsafe { sort::sort(rows, sorted) })
    }

    unsafe fn kth_elements(&'static self, rows: &Rows, kth: &KthElements) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Ordering, || unsafe { sort::kth_elements(rows, kth) })
    }

    unsafe fn search(
        &self,
        sorted: &Rows,
        needles: &Rows,
        is_after_equals: bool,
        target: Address,
    ) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Ordering, || unsafe {
            search::run(sorted, needles, is_after_equals, target)
        })
    }

    fn prefers_reduction(&self, dtype: DType, a: &Layout, b: &Layout) -> bool {
        let (m, n) = (a.shape()[a.rank() - 2], b.shape()[b.rank() - 1]);
        m.min(n) == 1 && !gemv::takes(dtype, a, b)
    }

    unsafe fn gemm(&self, product: &Product) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Product, || unsafe { gemm::run(product) })
    }

    fn trim(&self) -> Result<()> {
        memory::shrink_pool_to(0);
        Ok(())
    }

    fn reserved_bytes(&self) -> u64 {
        self.counters.memory_in_use.get() + memory::pooled_bytes()
    }

    /// NumPy widens too. faer is generic, so one type halves the time to build it.
    #[cfg(feature = "linalg")]
    fn factorizes_as(&self, _method: super::Method, _dtype: DType) -> Option<DType> {
        Some(DType::F64)
    }

    #[cfg(feature = "linalg")]
    unsafe fn factorize(&'static self, job: &super::Factorization) -> Result<()> {
        // SAFETY: the trait's conditions.
        self.try_pass(Kind::Factorization, || unsafe { factorize::run(job) })
    }
}
