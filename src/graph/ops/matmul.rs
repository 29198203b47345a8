//! Matrix products: NumPy's rules for shapes, and the choice between a GEMM and a fused reduction.

use crate::backend::{Precision, Term};
use crate::base::dtype::Scalar;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Order, broadcast_shapes, check_size};
use crate::graph::core::Core;
use crate::graph::launch::{Lowered, Multiplication, split_matrices};
use crate::ir::{Grouping, Op, Reducer};

/// The terms of a tiled distance are added one after another, which longer rows would make inaccurate.
const MAX_TILED_DEPTH: usize = 4096;

fn joined(batch: &[usize], matrix: &[usize]) -> Dims {
    batch.iter().chain(matrix).copied().collect()
}

impl Core {
    /// NumPy's `matmul`. The result is row-major.
    pub fn matmul(a: &Self, b: &Self, precision: Precision) -> Result<Self> {
        a.check_same_device(b)?;
        let mismatch = |reason| Error::shapes(a.shape(), b.shape(), reason);
        let (a_rank, b_rank) = (a.layout.rank(), b.layout.rank());
        if a_rank == 0 || b_rank == 0 {
            return Err(mismatch("a scalar has no axis to multiply along"));
        }
        let mut left = a.view(if a_rank == 1 { a.layout.unsqueezed(0) } else { a.layout.clone() });
        let mut right = b.view(if b_rank == 1 { b.layout.unsqueezed(1) } else { b.layout.clone() });
        let ((a_batch, [m, k]), (b_batch, [depth, n])) =
            (split_matrices(&left.layout), split_matrices(&right.layout));
        if k != depth {
            return Err(mismatch("their inner extents differ"));
        }
        let mut batch = broadcast_shapes(a_batch, b_batch)
            .map_err(|_| mismatch("their leading axes do not broadcast"))?;
        let shape: Dims = batch
            .iter()
            .copied()
            .chain((a_rank > 1).then_some(m))
            .chain((b_rank > 1).then_some(n))
            .collect();
        check_size(&shape)?;
        let (layout, dtype) = (Layout::row_major(&shape), a.dtype());
        if layout.numel() == 0 || k == 0 {
            return Ok(Self::filled(a.backend(), layout, Scalar::zero(dtype)));
        }

        // A batch of matrices times a single matrix is the same as one product with a taller left
        // factor.
        let mut m = m;
        if b.numel() == k * n
            && let Some(tall) = left.layout.reshaped(&[a.numel() / k, k])
        {
            let rank = right.layout.rank();
            (left.layout, right.layout) = (tall, right.layout.select_axes([rank - 2, rank - 1]));
            (batch, m) = (Dims::new(), a.numel() / k);
        }
        if a.backend().prefers_reduction(dtype, &left.layout, &right.layout) {
            let product = Self::multiply_and_sum(&left, &right, &batch)?.deferred_cast(dtype);
            product.materialize()?;
            return Ok(product.view(layout));
        } else if dtype.is_complex() && !a.backend().multiplies_complex() {
            return a.matmul_by_parts(b, precision);
        }
        // The partial sums of 16-bit floats would each be rounded.
        let may_split = batch.is_empty() && !dtype.is_half();
        let splits = if may_split { a.backend().depth_splits(dtype, [m, n, k]) } else { 1 };
        let mut product = match splits {
            2.. => Self::multiply_in_splits(&left, &right, splits, precision)?,
            _ => Self::multiply_aligned(&left, &right, &joined(&batch, &[m, n]), precision)?,
        };
        product.layout = layout;
        Ok(product)
    }

    /// The row-major product of this `shape`. Where the back end asks for it, the product runs on
    /// copies whose rows are aligned.
    fn multiply_aligned(a: &Self, b: &Self, shape: &[usize], precision: Precision) -> Result<Self> {
        let (dtype, rank, (_, [m, k])) = (a.dtype(), shape.len(), split_matrices(&a.layout));
        let (alpha, n) = (Scalar::one(dtype), shape[rank - 1]);
        let multiple = a.backend().gemm_alignment(dtype, [m, n, k]);
        if [a, b].iter().all(|factor| factor.has_aligned_lines(multiple))
            && n.is_multiple_of(multiple)
        {
            return Multiplication::new(alpha, a, b, precision)?.to_new(Layout::row_major(shape));
        }
        let padded_a = a.padded(multiple)?;
        let padded_b = if a.is_same_view(b) { padded_a.clone() } else { b.padded(multiple)? };
        let padded_shape =
            joined(&shape[..rank - 2], &[m, n].map(|extent| extent.next_multiple_of(multiple)));
        let product = Multiplication::new(alpha, &padded_a, &padded_b, precision)?
            .to_new(Layout::row_major(&padded_shape))?;
        product
            .view(product.layout.narrowed(rank - 2, 0..m).narrowed(rank - 1, 0..n))
            .in_order(Order::RowMajor)
    }

    /// Whether each dense row or column of these matrices starts and ends on a `multiple` of elements.
    fn has_aligned_lines(&self, multiple: usize) -> bool {
        let distances = self
            .layout
            .moving_axes()
            .map(|(extent, stride)| if stride == 1 { extent } else { stride.unsigned_abs() });
        multiple == 1
            || distances
                .chain([self.layout.offset()])
                .all(|distance| distance.is_multiple_of(multiple))
    }

    /// The product of two matrices, as the sum of a batch of products over parts of their depth.
    fn multiply_in_splits(a: &Self, b: &Self, splits: usize, precision: Precision) -> Result<Self> {
        let (dtype, (_, [m, k]), n) = (a.dtype(), split_matrices(&a.layout), b.shape()[1]);
        let (a, b, depth) = (a.in_memory()?, b.in_memory()?, k / splits);
        let of_parts = |start: usize, count: usize, depth: usize| {
            let parts = |factor: &Self, axis: usize| {
                let mut layout = factor.layout.narrowed(axis, start..start + depth);
                layout.push_axis(count, factor.layout.strides()[axis] * depth as isize);
                factor.view(layout.moved(2, 0))
            };
            let multiplication =
                Multiplication::new(Scalar::one(dtype), &parts(&a, 1), &parts(&b, 0), precision)?;
            multiplication.to_new(Layout::row_major(&[count, m, n]))
        };
        let mut product =
            of_parts(0, splits, depth)?.reduce(Reducer::Sum, &[0])?.deferred_cast(dtype);
        if splits * depth < k {
            let rest = of_parts(splits * depth, 1, k - splits * depth)?;
            product = Self::defer_op(Op::Add, dtype, [product.into(), rest.into()])?;
        }
        product.in_order(Order::RowMajor)?.in_memory()
    }

    /// The distances between the rows of these matrices and those of `other`, whose leading axes must
    /// broadcast. Returns `None` if a fused reduction would be faster.
    pub fn distances(&self, other: &Self, term: Term) -> Result<Option<Self>> {
        let ((own_batch, [m, k]), (other_batch, [n, _])) =
            (split_matrices(&self.layout), split_matrices(&other.layout));
        let shape = joined(&broadcast_shapes(own_batch, other_batch)?, &[m, n]);
        check_size(&shape)?;
        if shape.contains(&0)
            || !(1..=MAX_TILED_DEPTH).contains(&k)
            || !self.backend().tiles_distances([m, n, k])
        {
            return Ok(None);
        }
        let columns = other.view(other.layout.swapped(other_batch.len(), other_batch.len() + 1));
        Multiplication::of_distances(term, self, &columns)?
            .to_new(Layout::row_major(&shape))
            .map(Some)
    }

    /// `self = alpha * a * b + beta * self` for matrices, or with `b` and `self` both vectors.
    /// Only `region` of `self` takes part. As in BLAS, a zero `alpha` reads no factor and a zero
    /// `beta` does not read `self`.
    pub fn gemm(
        &mut self,
        region: Option<&Layout>,
        alpha: Scalar,
        a: &Self,
        b: &Self,
        beta: Scalar,
        precision: Precision,
    ) -> Result<()> {
        a.check_same_device(b)?;
        a.check_same_device(self)?;
        let as_matrix = |layout: &Layout| {
            if layout.rank() == 1 { layout.unsqueezed(1) } else { layout.clone() }
        };
        let right = b.view(as_matrix(&b.layout));
        let ((_, [m, k]), (_, [depth, n])) =
            (split_matrices(&a.layout), split_matrices(&right.layout));
        if k != depth {
            return Err(Error::shapes(a.shape(), b.shape(), "their inner extents differ"));
        }
        let shape = &[m, n][..b.layout.rank()];
        let place = self.place(region);
        if place.shape() != shape {
            return Err(Error::shapes(
                shape,
                place.shape(),
                "the product has the first, but the output the second",
            ));
        }
        let (backend, dtype) = (self.backend(), self.dtype());
        if m * n == 0 || k == 0 || alpha.is_zero() {
            return self.accumulate(region, None, beta);
        }
        if dtype.is_complex() || backend.prefers_reduction(dtype, &a.layout, &right.layout) {
            let product = match dtype.is_complex() {
                true => Self::matmul(a, b, precision)?,
                false => Self::multiply_and_sum(a, &right, &[])?.view(Layout::row_major(shape)),
            };
            let wide = dtype.computed_as();
            let scaled = Self::defer_op(
                Op::Mul,
                wide,
                [product.deferred_cast(wide).into(), alpha.widened().into()],
            )?;
            return self.accumulate(region, Some(scaled), beta);
        }

        // A factor may be a small view of `self`, which is detached first, so this comes second.
        let multiplication = || Multiplication::new(alpha, a, &right, precision);
        if (self.node.is_stored() || region.is_some())
            && backend.gemm_accepts(dtype, &as_matrix(&place))
            && let Some(target) = self.try_writable_at(&place, None)?
        {
            return multiplication()?.add_to(beta, target, as_matrix(&place));
        }
        let (multiplication, packed) = (multiplication()?, place.packed());
        let mut result;
        if beta.is_zero() {
            result = multiplication.to_new(as_matrix(&packed))?;
            result.layout = packed;
        } else {
            result = self.view(place).private_copy()?;
            multiplication.add_to(beta, result.make_writable()?, as_matrix(&packed))?;
        }
        drop(multiplication);
        if region.is_some() {
            return self.write(region, result.into());
        }
        *self = result;
        Ok(())
    }

    /// Sets `region` to `term` plus `beta` times itself. `term` has the type that `self` is computed
    /// in.
    fn accumulate(
        &mut self,
        region: Option<&Layout>,
        term: Option<Self>,
        beta: Scalar,
    ) -> Result<()> {
        let (dtype, wide) = (self.dtype(), self.dtype().computed_as());
        let kept = (!beta.is_zero())
            .then(|| {
                Self::defer_op(
                    Op::Mul,
                    wide,
                    [
                        self.view(self.place(region)).deferred_cast(wide).into(),
                        beta.widened().into(),
                    ],
                )
            })
            .transpose()?;
        let value = match (term, kept) {
            (Some(term), Some(kept)) => {
                Some(Self::defer_op(Op::Add, wide, [term.into(), kept.into()])?)
            }
            (term, kept) => term.or(kept),
        };
        let value =
            value.map_or(Scalar::zero(dtype).into(), |value| value.deferred_cast(dtype).into());
        self.write(region, value)
    }

    /// Multiplies each matrix in this non-empty batch of single rows by the matching single column.
    pub fn dot_products(&self, columns: &Self) -> Result<Self> {
        self.check_same_device(columns)?;
        Ok(Self::multiply_and_sum(self, columns, &self.shape()[..1])?.deferred_cast(self.dtype()))
    }

    /// Computes the product as an element-wise multiplication fused into a sum. The result is
    /// row-major, and has the type that the sum gives.
    fn multiply_and_sum(a: &Self, b: &Self, batch: &[usize]) -> Result<Self> {
        let ((_, [m, k]), (_, [_, n])) = (split_matrices(&a.layout), split_matrices(&b.layout));
        let mut program = Lowered::new(a.backend(), &joined(batch, &[m, k, n]));
        check_size(&program.shape)?;
        let left = a.view(a.layout.unsqueezed(a.layout.rank()));
        let right = b.view(b.layout.unsqueezed(b.layout.rank() - 2));
        if a.dtype().is_complex() {
            let terms = Self::defer_op(
                Op::Mul,
                a.dtype(),
                [left.in_memory()?.into(), right.in_memory()?.into()],
            )?;
            let sum = terms
                .view(terms.layout.broadcast_to(&program.shape)?)
                .reduce(Reducer::Sum, &[batch.len() + 1])?;
            return sum.copy_as(Layout::row_major(sum.shape()));
        }
        // The axes are ordered so that the larger factor is read in the order of its storage.
        let larger = if b.numel() > a.numel() { &right } else { &left };
        let grouping = Grouping::new(
            Reducer::Sum,
            a.dtype().computed_as(),
            &larger.layout.broadcast_to(&program.shape)?,
            &[batch.len() + 1],
        );

        let stored = |factor: &Self| factor.source().map_or_else(|| factor.in_memory(), Ok);
        let (left, right) = (stored(&left)?, stored(&right)?);
        let mut load = |factor: &Self| {
            let value = program.load(factor)?;
            Ok::<_, Error>(program.cast(value, a.dtype().computed_as()))
        };
        let (x, y) = (load(&left)?, load(&right)?);
        let terms = program.binary(Op::Mul, x, y);
        let ([sum, _], layout) = (program.reduce(Reducer::Sum.into(), terms), grouping.results());
        let sum = program.with_rows(grouping.into(), sum, Vec::new()).map(layout)?;
        let sum = sum.in_order(Order::RowMajor)?;
        Ok(sum.view(Layout::row_major(sum.shape())))
    }
}
