//! The launch of `kernels/linalg/gemm.c`.

use crate::backend::api::jobs::{Product, View};
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Words, reads, writes};
use crate::backend::gpu::launch::Launch;

const SIDE: usize = 128;

/// Whether so little of each tile would be used that a fused multiply and sum is faster.
pub(crate) fn wastes_its_tiles(m: usize, n: usize) -> bool {
    m.min(SIDE) * n.min(SIDE) <= SIDE * SIDE / 32
}

pub(crate) fn plan(product: &Product) -> (Spec, Launch) {
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = product;
    let (down, across) = (m.div_ceil(SIDE), n.div_ceil(SIDE));
    let mut plan: Words = [m, n, k, down, across].into_iter().map(|size| size as u64).collect();
    // Appends the kernel's `Lines`, and says whether the matrix is denser along them than across.
    let mut describe = |view: &View, line_axis: usize, depth_axis: usize| {
        let strides = [0, line_axis, depth_axis].map(|axis| view.layout.strides()[axis]);
        plan.push(view.layout.offset() as u64);
        plan.extend(strides.map(|stride| stride as u64));
        strides[2].unsigned_abs() <= strides[1].unsigned_abs()
    };
    let spec = Spec::Gemm {
        // Signed and unsigned integers wrap to the same bits.
        dtype: if c.dtype.is_float() { c.dtype } else { c.dtype.bits() },
        a_dense_in_depth: describe(a, 1, 2),
        b_dense_in_depth: describe(b, 2, 1),
    };
    describe(c, 1, 2);
    plan.extend([product.alpha, product.beta].map(|scalar| scalar.widened().bits));
    (
        spec,
        Launch::new(
            0,
            batch * down * across,
            &[writes(c.memory), reads(a.memory), reads(b.memory)],
            plan,
        ),
    )
}
