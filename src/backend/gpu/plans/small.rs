//! Plans the launch of a kernel in `kernels/linalg/small/`.

use crate::backend::api::jobs::{Job, View};
use crate::backend::api::small::{Routine, SmallMatrices, SmallShape};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, Lines, SmallPlan};
use crate::backend::gpu::codegen::spec::{Small, SmallKernel, Spec};
use crate::backend::gpu::driver::Limits;
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;

/// The iterative methods gain nothing beyond this many columns.
const MAX_COLUMNS: usize = 32;
const MAX_SIDE: usize = 64;
/// Beyond this many columns, a device's own solver finds eigenvectors faster than Jacobi's method.
const MAX_EIGH_COLUMNS: usize = 20;
/// Up to this side, `f32` is computed in `f64`, as on the host. The arithmetic then still takes less
/// time than the loads.
const MAX_WIDENED_SIDE: usize = 4;
/// A team has a thread for about this much shared memory, so that many blocks fit a multiprocessor.
const BYTES_PER_THREAD: usize = 256;
const MIN_THREADS: usize = 128;
/// The shared memory that a block needs beside its matrices.
const OTHER_BYTES: usize = 1024;

/// The kernel for matrices of this shape, if they are small enough.
pub(super) fn kernel_for(shape: &SmallShape, limits: &Limits) -> Option<Small> {
    let Limits { has_f64, has_solver, shared_bytes, .. } = *limits;
    let SmallShape { routine, dtype, rows, columns, .. } = *shape;
    let (side, pitch) = (rows.max(columns), columns | 1);
    if side > MAX_SIDE {
        return None;
    }
    // Many right-hand sides are cut into panels, each of which repeats the elimination.
    let panel = if columns > MAX_COLUMNS { 16 } else { columns };
    let sides = if shape.sides == 0 { 0 } else { shape.sides.next_power_of_two().min(panel) };
    let (kernel, max_columns, values) = match routine {
        Routine::Solve | Routine::Det | Routine::Slogdet => {
            (SmallKernel::Eliminate, MAX_SIDE, (rows * ((columns + sides) | 1)).max(2))
        }
        Routine::Cholesky => (SmallKernel::Cholesky, MAX_SIDE, rows * pitch),
        Routine::Qr => (SmallKernel::Qr, MAX_COLUMNS, (2 * rows + 1) * pitch),
        Routine::Eigh { .. } => (SmallKernel::Eigh, MAX_COLUMNS, (2 * rows + 4) * pitch),
        Routine::Svd { .. } => (SmallKernel::Svd, MAX_COLUMNS, (2 * rows + columns + 5) * pitch),
    };
    if has_solver && kernel == SmallKernel::Eigh && columns > MAX_EIGH_COLUMNS {
        return None;
    }
    // A small matrix gets at least the precision that a large one would on this device.
    let is_widened =
        has_f64 && (side <= MAX_WIDENED_SIDE || kernel == SmallKernel::Svd || !has_solver);
    let working = if is_widened { DType::F64 } else { dtype };
    // An odd distance between the teams' matrices spreads them over the banks of shared memory.
    let space = values | 1;
    let bytes = space * working.size();
    let fits = |team: &usize| (MIN_THREADS / team).max(1) * bytes + OTHER_BYTES <= shared_bytes;
    let least = bytes.div_ceil(BYTES_PER_THREAD).next_power_of_two();
    // Matrices this large seldom come in batches that would fill the GPU.
    let least = if side > MAX_COLUMNS { 2 * least } else { least };
    let team = [least, 2 * least].map(|team| team.min(THREADS)).into_iter().find(fits)?;
    let threads = team.max(MIN_THREADS);
    let small = Small { kernel, dtype, working, rows, columns, sides, space, team, threads };
    let is_countable = shape.batch.saturating_mul(panels(shape, &small)) < 1 << 30;
    (columns <= max_columns && is_countable).then_some(small)
}

fn panels(shape: &SmallShape, small: &Small) -> usize {
    shape.sides.div_ceil(small.sides.max(1)).max(1)
}

fn blocks(shape: &SmallShape, small: &Small) -> usize {
    (shape.batch * panels(shape, small)).div_ceil(small.threads / small.team)
}

impl dyn Launcher {
    fn small_kernel(&self, shape: &SmallShape) -> Option<Small> {
        let has_f64 = self.check_type(DType::F64).is_ok();
        kernel_for(shape, &Limits { has_f64, ..*self.limits() })
    }

    /// Each block reports its failures in one flag.
    pub(crate) fn small_blocks(&self, shape: &SmallShape) -> Option<usize> {
        self.small_kernel(shape).map(|small| blocks(shape, &small))
    }

    pub(crate) fn run_small(&'static self, job: &Job<SmallMatrices>) -> Result<()> {
        let SmallMatrices { shape, a, b, outputs, failures } = &**job;
        let small = self.small_kernel(shape).expect("the shape was accepted");
        let (panels, lines) = (panels(shape, &small), |view: &View| Lines::of(view, 0, [1, 2]));
        let plan = SmallPlan {
            tasks: shape.batch * panels,
            panels: Divisor::new(panels),
            sides: shape.sides,
            a: lines(a),
            b: lines(b.as_ref().unwrap_or(a)),
        };
        let [first, second, third] = [0, 1, 2].map(|number| writes(outputs.get(number).copied()));
        let b = reads(b.as_ref().map(|b| b.memory));
        let buffers = [first, second, third, writes(*failures), reads(a.memory), b];
        let launch = Launch::new(0, blocks(shape, &small), &buffers, &plan);
        // SAFETY: the launch names only the job's buffers, which have a flag for each of these blocks.
        self.run(unsafe { Job::new(Launches::new(Spec::Small(small), [launch])) })
    }
}
