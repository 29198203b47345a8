//! The optional capabilities of a CUDA device: cuBLAS, cuSOLVER, cuFFT, and concurrent copies and streams.

use std::any::Any;
use std::sync::Arc;

use super::device::Device;
use super::driver::call::driver;
use super::driver::event::Event;
use super::gpu::Cuda;
use super::libraries::blas;
#[cfg(feature = "linalg")]
use super::libraries::{limits, solver};
use super::memory::allocation::device_pointer;
use super::streams::command::Repeatable;
use super::streams::state::StreamState;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::capabilities::{Blas, Capabilities, Concurrency};
use crate::backend::api::jobs::{DirectCopy, Job, PeerCopy};
use crate::backend::api::pinned::CopyEvent;
use crate::backend::api::product::Product;
#[cfg(feature = "fft")]
use crate::backend::api::{
    backend::Backend,
    capabilities::Fft,
    signal::{Transform, TransformKind, TransformShape},
};
#[cfg(feature = "linalg")]
use crate::backend::api::{
    capabilities::Solver,
    factorization::{Factorization, Method},
};
use crate::backend::cuda::driver::sys::CUdeviceptr;
use crate::backend::gpu::{Gpu, reads, writes};
use crate::backend::metrics::kind::OperationKind;
use crate::backend::metrics::meter;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Address;

pub(super) fn capabilities(gpu: &'static Gpu<Cuda>) -> Capabilities {
    Capabilities {
        blas: Some(&gpu.driver),
        #[cfg(feature = "linalg")]
        solver: Some(gpu),
        #[cfg(feature = "fft")]
        fft: Some(gpu),
        concurrency: Some(gpu),
    }
}

impl Blas for Cuda {
    fn takes(&self, layout: &Layout) -> bool {
        blas::takes(layout)
    }

    fn is_slow(&self, extents: [usize; 3]) -> bool {
        blas::is_slow(extents)
    }

    fn takes_lists(&self, product: &Product) -> bool {
        blas::takes_lists(product)
    }

    fn multiply(&self, product: &Job<Product>, lists: Option<Address>) -> Result<()> {
        let Product { a, b, c, .. } = &**product;
        let uses = [reads(a.memory), reads(b.memory), writes(c.memory), reads(lists)];
        let product = Product::clone(product);
        if meter::is_timed() {
            // Creating the handle takes most of a second, so keep it out of the product's timing.
            let (_bound, stream) = (self.context.bind()?, self.streams.current());
            stream.blas.prepare(stream)?;
        }
        // SAFETY: the pointers are those of the job's buffers, or of a graph's copies of them.
        self.submit(
            &uses,
            Repeatable::Blas,
            move |stream: &StreamState, pointers: &[CUdeviceptr]| unsafe {
                stream.blas.gemm(stream, &product, pointers)
            },
        )
    }
}

#[cfg(feature = "linalg")]
impl Solver for Gpu<Cuda> {
    fn working_type(&self, method: Method, dtype: DType) -> DType {
        solver::working_type(method, dtype)
    }

    fn max_height(&self, method: Method, columns: usize) -> usize {
        limits::max_height(method, columns)
    }

    fn factorize(&'static self, job: &Job<Factorization>) -> Result<()> {
        let by_library = |job: &Job<Factorization>| {
            let written = job.outputs.iter().copied().chain([job.matrices, job.status]);
            let uses: Vec<_> = written.map(writes).chain([reads(job.triangles)]).collect();
            self.driver.submit_once(&uses, "a factorisation", |stream| {
                stream.solver.factorize(stream, &stream.blas, job, self)
            })
        };
        self.operation(OperationKind::Factorization, None, || {
            self.launcher().run_factorize(job, by_library)
        })
    }
}

#[cfg(feature = "fft")]
impl Fft for Gpu<Cuda> {
    /// A plan has only one distance between the transforms of its batch.
    fn takes(&self, shape: &TransformShape) -> bool {
        let is_complex = matches!(shape.kind, TransformKind::Forward | TransformKind::Inverse);
        (shape.inner == 1 || shape.outer == 1 && is_complex)
            && (shape.kind != TransformKind::ToReal || shape.lengths.len() == 1)
    }

    fn transform(&'static self, job: &Job<Transform>) -> Result<()> {
        self.operation(OperationKind::Transform, None, || {
            // The plan is made now, because making one while the driver captures a graph can crash.
            let plan = self.driver.plans.get(self.driver.streams.current(), &job.shape)?;
            let work = Buffer::allocate(self, DType::U8, plan.work_bytes.max(1))?;
            let (kind, part) = (job.shape.kind, job.shape.part);
            let source =
                if kind == TransformKind::ToReal { writes(job.source) } else { reads(job.source) };
            let skipped = job.offset
                * if kind == TransformKind::FromReal { part } else { part.complex() }.size();
            let uses = [source, writes(job.target), writes(work.memory())];
            // SAFETY: the pointers are those of the job's buffers and the work area, or of a graph's copies.
            let run = move |stream: &StreamState, pointers: &[CUdeviceptr]| unsafe {
                plan.run(stream, [pointers[0] + skipped as u64, pointers[1], pointers[2]])
            };
            self.driver.submit(&uses, Repeatable::Fft, run)?;
            self.counters().launches.add(1);
            Ok(())
        })
    }
}

impl Concurrency for Gpu<Cuda> {
    fn allocate_pinned(&'static self, dtype: DType, len: usize) -> Result<Buffer> {
        Device(self).allocate_pinned(dtype, len)
    }

    fn start_copy(&self, copy: &Job<DirectCopy>) -> Result<Arc<dyn CopyEvent>> {
        let (host, device) =
            (copy.host.0.cast(), device_pointer(copy.device) + copy.device_offset as u64);
        let used = if copy.is_download { reads(copy.device) } else { writes(copy.device) };
        let end = Arc::new(Event::new(self.driver.context, false)?);
        let start = |stream: &'static StreamState| {
            // SAFETY: both sides have the job's bytes, and the host's side is pinned.
            stream.check(unsafe {
                match copy.is_download {
                    true => driver!(cuMemcpyDtoHAsync_v2(host, device, copy.bytes, stream.handle)),
                    false => driver!(cuMemcpyHtoDAsync_v2(device, host, copy.bytes, stream.handle)),
                }
            })?;
            // If recording fails, wait for the copy now. Without the event, nothing would keep the
            // host's memory alive until the copy ends.
            stream.record(&end).inspect_err(|_| _ = stream.drain())?;
            if copy.is_download {
                stream.downloads.add(end.clone());
            }
            Ok(())
        };
        self.copy_operation(copy.is_download, copy.bytes, || {
            self.driver.submit_once(&[used], "a transfer", start)
        })?;
        Ok(end)
    }

    fn copy_from_peer(&self, source: &dyn Concurrency, copy: &Job<PeerCopy>) -> Result<()> {
        let source: &Self = (source as &dyn Any).downcast_ref().expect("only CUDA has peers");
        self.operation(OperationKind::PeerCopy, None, || {
            self.driver.copy_from(&source.driver, copy)
        })
    }

    fn on_own_stream(&self, work: &mut dyn FnMut()) {
        match self.driver.streams.open() {
            Ok(stream) => stream.run(work),
            // If the work needs the device, it will hit the same error and report it.
            Err(_) => work(),
        }
    }
}
