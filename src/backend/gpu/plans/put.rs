//! Plans the launches of `kernels/indexing/put.c`, which writes the entries of a scatter.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::indexing::Scatter;
use crate::backend::api::jobs::Job;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, PutPlan};
use crate::backend::gpu::codegen::spec::{PUT_ITEMS, Spec};
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;

/// More entries are written in several rounds, so that a claim fits 32 bits and the table stays small.
const MAX_ROUND_LEN: usize = 1 << 25;

impl dyn Launcher {
    pub(crate) fn run_put(&'static self, job: &Job<Scatter>) -> Result<()> {
        let layout = &job.values.layout;
        let (entries, width) = (layout.shape()[0], layout.shape()[1]);
        let hashed_slots = (2 * entries.min(MAX_ROUND_LEN)).next_power_of_two();
        let slots = hashed_slots.min(job.target_len);
        let team = width.next_power_of_two().min(THREADS);
        let strips = width.div_ceil(PUT_ITEMS * team);
        let claims = Buffer::allocate(self, DType::U32, slots)?;
        let buffers = [
            writes(job.target),
            writes(claims.memory()),
            reads(job.destinations),
            reads(job.columns),
            reads(job.values.memory),
        ];
        (0..entries).step_by(MAX_ROUND_LEN).try_for_each(|first| {
            let plan = PutPlan {
                first,
                entries: MAX_ROUND_LEN.min(entries - first),
                width,
                slots,
                hash_shift: if slots < job.target_len { 64 - slots.ilog2() } else { 0 },
                team_bits: team.ilog2(),
                strips: Divisor::new(strips),
                offset: layout.offset(),
                entry_stride: layout.strides()[0],
                column_stride: layout.strides()[1],
            };
            let (word, place) = (job.values.dtype.bits(), Scatter::place_type(job.target_len));
            let launches = [
                Launch::new(0, plan.entries.div_ceil(THREADS), &buffers, &plan),
                Launch::new(1, (slots * team).div_ceil(THREADS) * strips, &buffers, &plan),
            ];
            // SAFETY: `claims` has `slots` words. The launches name only it and the job's buffers,
            // and the job keeps every place within the target.
            unsafe {
                self.fill(claims.memory(), Scalar::zero(DType::U32), slots)?;
                self.run(Job::new(Launches::new(Spec::Put { word, place }, launches)))
            }
        })
    }
}
