//! Factorisations through a vendor's library, with a kernel of our own that turns LU's row swaps
//! into a permutation.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::api::jobs::Job;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::PivotsPlan;
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;

impl dyn Launcher {
    /// Runs a factorisation, usually by calling `library`. For LU, `library` gets a job with one
    /// output: the row swaps in LAPACK's format, as `i32`.
    pub(crate) fn run_factorize(
        &'static self,
        job: &Job<Factorization>,
        library: impl FnOnce(&Job<Factorization>) -> Result<()>,
    ) -> Result<()> {
        let Factorization { batch: matrices, rows, columns, .. } = **job;
        let steps = rows.min(columns);
        self.counters().launches.add(1);
        if job.method != Method::Lu {
            return library(job);
        }
        let swaps = Buffer::allocate(self, DType::I32, matrices * steps)?;
        let with_swaps =
            Factorization { outputs: vec![swaps.memory()], ..Factorization::clone(job) };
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
