//! Chooses how a product runs: in `kernels/linalg/gemm_small.c` if its sums are short, in `gemm_deep.c` if
//! they are long and few, else in the vendor's library if there is one, and else in `gemm.c`.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::capabilities::Blas;
use crate::backend::api::jobs::{Job, View};
use crate::backend::api::product::{Product, Term};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{
    AddressPlan, Divisor, GemmPlan, Lines, Parameter, SmallGemmPlan,
};
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Use, reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;

/// The side of the tile that one block computes. It must equal `SIDE` in the kernel.
const SIDE: usize = 128;

/// The share of each tile that a result of this size uses.
pub(crate) fn tile_use(m: usize, n: usize) -> f64 {
    (m.min(SIDE) * n.min(SIDE)) as f64 / (SIDE * SIDE) as f64
}

/// The number of blocks that the tiled kernel has for one matrix.
pub(crate) fn tiles(m: usize, n: usize) -> usize {
    m.div_ceil(SIDE) * n.div_ceil(SIDE)
}

/// Whether `count` products have so few terms, and so few results along one side, that tiles would
/// be mostly empty. Tensor cores win sooner for 16-bit floats.
pub(crate) fn is_small(dtype: DType, count: usize, [m, n, k]: [usize; 3]) -> bool {
    let most = if dtype.is_half() { 16 } else { 32 };
    (m.max(n).max(k) <= most || m.min(n).max(k) <= 8) && count.saturating_mul(m * n) < 1 << 30
}

/// Whether `count` products take less time than the call of a vendor's library would.
fn is_brief(count: usize, [m, n, k]: [usize; 3]) -> bool {
    m.max(n).max(k) <= 96 && count <= (1 << 20) / (m * n * k)
}

fn suits_small(product: &Product, has_blas: bool) -> bool {
    let ([batch, m, n, k], Product { a, b, c, outer, .. }) = (product.extents(), product);
    let reaches = [a, b, c]
        .into_iter()
        .zip(product.outer_strides)
        .map(|(view, stride)| view.layout.span().len() + outer * stride.unsigned_abs());
    let (count, extents) = (outer * batch, [m, n, k]);
    (is_small(c.dtype, count, extents) || has_blas && is_brief(count, extents))
        && reaches.max() < Some(1 << 30)
}

impl Lines {
    /// `axes` are the one that numbers the lines, and the one that runs along them.
    pub(super) fn of(view: &View, outer_stride: isize, axes: [usize; 2]) -> Self {
        let [batch_stride, line_stride, depth_stride] =
            [0, axes[0], axes[1]].map(|axis| view.layout.strides()[axis]);
        Self { offset: view.layout.offset(), outer_stride, batch_stride, line_stride, depth_stride }
    }
}

fn operands(product: &Product) -> ([Lines; 3], [Use; 3], DType) {
    let Product { a, b, c, outer_strides: [a_outer, b_outer, c_outer], .. } = product;
    let lines = [
        Lines::of(a, *a_outer, [1, 2]),
        Lines::of(b, *b_outer, [2, 1]),
        Lines::of(c, *c_outer, [1, 2]),
    ];
    // Signed and unsigned integers wrap to the same bits.
    let dtype = if c.dtype.is_float() { c.dtype } else { c.dtype.bits() };
    (lines, [writes(c.memory), reads(a.memory), reads(b.memory)], dtype)
}

/// Whether `b` is the transpose of `a`.
fn is_symmetric(product: &Product) -> bool {
    let ([_, m, n, _], ([a, b, _], ..)) = (product.extents(), operands(product));
    product.a.memory == product.b.memory && m == n && a.to_words() == b.to_words()
}

/// Whether these are many small results of long sums down the rows of tables. A vendor's library wins
/// once they fill enough of its tiles, and sooner in `f64`, for which it has tensor cores.
fn suits_deep(product: &Product, has_blas: bool) -> bool {
    let ([batch, m, n, k], ([a, b, _], _, dtype)) = (product.extents(), operands(product));
    let is_table = |lines: &Lines| lines.line_stride == 1 && lines.depth_stride.abs() < 1 << 20;
    let widest = match (has_blas, dtype, is_symmetric(product)) {
        (false, ..) => 64,
        (_, DType::F32, true) => 48,
        (_, DType::F32, false) | (_, _, true) => 16,
        _ => 8,
    };
    matches!(dtype, DType::F32 | DType::F64)
        && m.max(n) <= widest
        && k >= 256
        && (!has_blas || product.outer * batch >= 128)
        && is_table(&a)
        && is_table(&b)
}

/// Launches `spec` on a block for each tile of each result.
fn plan_blocks(product: &Product, spec: Spec) -> Launches {
    let ([batch, m, n, k], ([a, b, c], buffers, _)) = (product.extents(), operands(product));
    let [alpha, beta] = [product.alpha, product.beta].map(|scalar| scalar.widened().bits);
    let (tiles_down, tiles_across) = (m.div_ceil(SIDE), n.div_ceil(SIDE));
    let plan = GemmPlan { batch, m, n, k, tiles_down, tiles_across, a, b, c, alpha, beta };
    Launches::new(spec, [Launch::new(0, product.outer * batch * tiles(m, n), &buffers, &plan)])
}

pub(super) fn plan_tiled(product: &Product) -> Launches {
    let ([a, b, _], _, dtype) = operands(product);
    let is_dense_in_depth = |lines: &Lines| lines.depth_stride.abs() <= lines.line_stride.abs();
    let spec = Spec::Gemm {
        dtype,
        term: product.term,
        a_dense_in_depth: is_dense_in_depth(&a),
        b_dense_in_depth: is_dense_in_depth(&b),
    };
    plan_blocks(product, spec)
}

pub(super) fn plan_deep(product: &Product) -> Launches {
    let ([_, m, n, _], is_symmetric) = (product.extents(), is_symmetric(product));
    let patches = [m, n].map(|side| side.div_ceil(4));
    plan_blocks(product, Spec::DeepGemm { dtype: product.c.dtype, patches, is_symmetric })
}

pub(super) fn plan_small(product: &Product) -> Launches {
    let ([batch, m, n, k], ([a, b, c], buffers, dtype)) = (product.extents(), operands(product));
    // A larger patch needs fewer loads for each result, but may hang further over the edge. The
    // threads of a narrow matrix would write far apart.
    let cost = |side: &usize| m.div_ceil(*side) * n.div_ceil(*side) * side * (8 + side);
    // A product that is only brief has few results, which need a thread each.
    let is_few = !is_small(product.c.dtype, product.outer * batch, [m, n, k]);
    let widest = if is_few { 1 } else { (m.min(n) / 4).clamp(1, 4) };
    let side = (1..=widest).min_by_key(cost).unwrap_or(1);
    let items = if side == 1 && !is_few { 4 } else { 1 };
    let (down, across) = (m.div_ceil(side), n.div_ceil(side));
    let [alpha, beta] = [product.alpha, product.beta].map(|scalar| scalar.widened().bits);
    let patches = product.outer * batch * down * across;
    let [batch, down, across] = [batch, down, across].map(Divisor::new);
    let plan = SmallGemmPlan { patches, batch, down, across, m, n, k, a, b, c, alpha, beta };
    let launch = Launch::new(0, patches.div_ceil(THREADS * items), &buffers, &plan);
    Launches::new(Spec::SmallGemm { dtype, side, items }, [launch])
}

impl dyn Launcher {
    pub(crate) fn run_gemm(
        &'static self,
        job: &Job<Product>,
        blas: Option<&dyn Blas>,
    ) -> Result<()> {
        let launches = match (job.term, blas) {
            (_, Some(blas)) if job.c.dtype.is_complex() => return self.run_blas(job, blas),
            (Term::Product, _) if suits_small(job, blas.is_some()) => plan_small(job),
            (Term::Product, _) if suits_deep(job, blas.is_some()) => plan_deep(job),
            (Term::Product, Some(blas)) => return self.run_blas(job, blas),
            _ => plan_tiled(job),
        };
        // SAFETY: the plan takes its buffers, extents and strides from the job's three matrices.
        self.run(unsafe { Job::new(launches) })
    }

    fn run_blas(&'static self, job: &Job<Product>, blas: &dyn Blas) -> Result<()> {
        let multiply = |job: &Job<Product>, lists| {
            blas.multiply(job, lists).map(|()| self.counters().launches.add(1))
        };
        if job.outer == 1 || !blas.takes_lists(job) {
            return (0..job.outer).try_for_each(|number| multiply(&job.part(number), None));
        }
        let (batch, ([a, b, c], ..)) = (job.extents()[0], operands(job));
        let plan = AddressPlan {
            matrices: job.outer * batch,
            batch,
            element_bytes: job.c.dtype.size(),
            a,
            b,
            c,
        };
        let lists = Buffer::allocate(self, DType::U64, 3 * plan.matrices)?;
        let buffers = [
            writes(lists.memory()),
            reads(job.a.memory),
            reads(job.b.memory),
            writes(job.c.memory),
        ];
        let launch = Launch::new(0, plan.matrices.div_ceil(THREADS), &buffers, &plan);
        // SAFETY: the kernel writes only the lists, which have three addresses for each matrix.
        self.run(unsafe { Job::new(Launches::new(Spec::Addresses, [launch])) })?;
        multiply(job, Some(lists.memory()))
    }
}
