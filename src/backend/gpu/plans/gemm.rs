//! Plans the launch of `kernels/linalg/gemm.c`.

use crate::backend::api::jobs::{Job, Product, View};
use crate::backend::gpu::codegen::parameters::{GemmPlan, Lines};
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::device::Gpu;
use crate::backend::gpu::driver::{Driver, reads, writes};
use crate::backend::gpu::launch::{Launch, Launches};
use crate::base::error::Result;

/// The side of the tile that one block computes. It must equal `SIDE` in the kernel.
const SIDE: usize = 128;

/// Whether so little of each tile would be used that a fused multiply and sum is faster.
pub(crate) fn wastes_its_tiles(m: usize, n: usize) -> bool {
    m.min(SIDE) * n.min(SIDE) <= SIDE * SIDE / 32
}

pub(crate) fn plan(product: &Product) -> Launches {
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = product;
    let lines = |view: &View, line_axis: usize, depth_axis: usize| {
        let [batch_stride, line_stride, depth_stride] =
            [0, line_axis, depth_axis].map(|axis| view.layout.strides()[axis]);
        Lines { offset: view.layout.offset(), batch_stride, line_stride, depth_stride }
    };
    let plan = GemmPlan {
        m,
        n,
        k,
        tiles_down: m.div_ceil(SIDE),
        tiles_across: n.div_ceil(SIDE),
        a: lines(a, 1, 2),
        b: lines(b, 2, 1),
        c: lines(c, 1, 2),
        alpha: product.alpha.widened().bits,
        beta: product.beta.widened().bits,
    };
    let is_dense_in_depth = |lines: &Lines| lines.depth_stride.abs() <= lines.line_stride.abs();
    let spec = Spec::Gemm {
        // Signed and unsigned integers wrap to the same bits.
        dtype: if c.dtype.is_float() { c.dtype } else { c.dtype.bits() },
        a_dense_in_depth: is_dense_in_depth(&plan.a),
        b_dense_in_depth: is_dense_in_depth(&plan.b),
    };
    let buffers = [writes(c.memory), reads(a.memory), reads(b.memory)];
    Launches::new(
        spec,
        [Launch::new(0, batch * plan.tiles_down * plan.tiles_across, &buffers, &plan)],
    )
}

impl<D: Driver> Gpu<D> {
    pub(crate) fn run_gemm(&'static self, job: &Job<Product>) -> Result<()> {
        // SAFETY: the plan takes its buffers, extents and strides from the job's three matrices.
        self.run(unsafe { Job::new(plan(job)) })
    }
}
