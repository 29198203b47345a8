//! Factorisations through a vendor's library, with two kernels of our own: one for batches of small
//! QR factorisations, and one that turns LU's row swaps into a permutation.

use smallvec::smallvec;

use crate::backend::api::buffer::Buffer;
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::api::jobs::Job;
use crate::backend::gpu::codegen::parameters::{HouseholderPlan, PivotsPlan};
use crate::backend::gpu::codegen::spec::{MAX_HOUSEHOLDER_SIDE, Spec};
use crate::backend::gpu::driver::{Driver, reads, writes};
use crate::backend::gpu::launch::{Launch, Launches};
use crate::backend::gpu::{Gpu, THREADS};
use crate::base::dtype::DType;
use crate::base::error::Result;

impl<D: Driver> Gpu<D> {
    /// Runs a factorisation, usually by calling `library`. For LU, `library` gets a job with one
    /// output: the row swaps in LAPACK's format, as `i32`.
    pub(crate) fn run_factorize(
        &'static self,
        job: &Job<Factorization>,
        library: impl FnOnce(&Job<Factorization>) -> Result<()>,
    ) -> Result<()> {
        let Factorization { batch: matrices, rows, columns, dtype, .. } = **job;
        let steps = rows.min(columns);
        // The library would take a batch of small QR factorisations one by one.
        if job.method == Method::Qr && rows.max(columns) <= MAX_HOUSEHOLDER_SIDE && matrices > steps
        {
            let buffers = [writes(job.matrices), writes(job.outputs[0])];
            let launch = Launch::new(
                0,
                matrices.div_ceil(THREADS),
                &buffers,
                &HouseholderPlan { matrices, rows, columns },
            );
            // SAFETY: the kernel touches only the job's matrices and their `Q`, and the test above
            // keeps their sides within the length of its local array.
            return self
                .run(unsafe { Job::new(Launches::new(Spec::Householder { dtype }, [launch])) });
        }
        self.counters.launches.add(1);
        if job.method != Method::Lu {
            return library(job);
        }
        let swaps = Buffer::allocate(self, DType::I32, matrices * steps)?;
        let with_swaps =
            Factorization { outputs: smallvec![swaps.memory()], ..Factorization::clone(job) };
        let buffers = [writes(job.outputs[0]), writes(job.outputs[1]), reads(swaps.memory())];
        let launch = Launch::new(
            0,
            (matrices * rows).div_ceil(THREADS),
            &buffers,
            &PivotsPlan { matrices, rows, swaps: steps },
        );
        // SAFETY: `swaps` has one element for each elimination step of each matrix, and the library
        // writes them before the kernel reads them. The other buffers are the job's.
        unsafe {
            library(&Job::new(with_swaps))?;
            self.run(Job::new(Launches::new(Spec::Pivots, [launch])))
        }
    }
}
