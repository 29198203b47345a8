//! Factorisations by a vendor's library, and the two kernels that fill its gaps.

use smallvec::smallvec;

use crate::backend::api::buffer::Buffer;
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Driver, reads, writes};
use crate::backend::gpu::launch::Launch;
use crate::backend::gpu::{Gpu, THREADS};
use crate::base::dtype::DType;
use crate::base::error::Result;

/// Of the matrices that `kernels/linalg/householder.c` takes. The library would take a batch one by one.
pub(crate) const MAX_SIDE: usize = 32;

impl<D: Driver> Gpu<D> {
    /// # Safety
    ///
    /// As for `Backend::factorize`.
    pub(crate) unsafe fn run_factorize(&'static self, job: &Factorization) -> Result<()> {
        let Factorization { batch, rows, columns, dtype, .. } = *job;
        if job.method == Method::Qr && rows.max(columns) <= MAX_SIDE && batch > rows.min(columns) {
            let plan = [batch, rows, columns].into_iter().map(|size| size as u64).collect();
            let buffers = [writes(job.matrices), writes(job.outputs[0])];
            let launch = Launch::new(0, batch.div_ceil(THREADS), &buffers, plan);
            // SAFETY: the caller's promise.
            return unsafe { self.run(Spec::Householder { dtype }, [launch]) };
        }
        self.counters.launches.add(1);
        // SAFETY: the caller's promise. The swaps are freed after the launch.
        unsafe {
            if job.method != Method::Lu {
                return self.driver.factorize(job, self);
            }
            let steps = job.rows.min(job.columns);
            let swaps = Buffer::allocate(self, DType::I32, job.batch * steps)?;
            let outputs = smallvec![swaps.memory()];
            self.driver.factorize(&Factorization { outputs, ..job.clone() }, self)?;
            let plan = [job.batch, job.rows, steps].into_iter().map(|size| size as u64).collect();
            let buffers = [writes(job.outputs[0]), writes(job.outputs[1]), reads(swaps.memory())];
            let blocks = (job.batch * job.rows).div_ceil(THREADS);
            self.run(Spec::Pivots, [Launch::new(0, blocks, &buffers, plan)])
        }
    }
}
