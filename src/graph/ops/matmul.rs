//! Matrix products, brought into the one form that back ends take.

use crate::backend::{Buffer, Precision, Product, View};
use crate::base::dtype::Scalar;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Loops, Order, broadcast_shapes, check_size};
use crate::graph::Core;
use crate::ir::{Op, Program, Reducer, Reduction};

/// The batch axes of a layout, and the extents of its matrices.
fn split(layout: &Layout) -> (&[usize], [usize; 2]) {
    let (batch, matrix) = layout.shape().split_last_chunk().expect("vectors were made matrices");
    (batch, *matrix)
}

fn joined(batch: &[usize], matrix: &[usize]) -> Dims {
    batch.iter().chain(matrix).copied().collect()
}

impl Core {
    /// NumPy's `matmul`. The result is row-major.
    pub fn matmul(op: &'static str, a: &Self, b: &Self, precision: Precision) -> Result<Self> {
        a.check_same_device(op, b)?;
        let mismatch = |reason| Error::shapes(op, a.shape(), b.shape(), reason);
        let (a_rank, b_rank) = (a.layout.rank(), b.layout.rank());
        if a_rank == 0 || b_rank == 0 {
            return Err(mismatch("a scalar has no axis to multiply along"));
        }
        let mut left = a.view(if a_rank == 1 { a.layout.unsqueezed(0) } else { a.layout.clone() });
        let mut right = b.view(if b_rank == 1 { b.layout.unsqueezed(1) } else { b.layout.clone() });
        let ((a_batch, [m, k]), (b_batch, [depth, n])) =
            (split(&left.layout), split(&right.layout));
        if k != depth {
            return Err(mismatch("their inner extents differ"));
        }
        let mut batch = broadcast_shapes(op, a_batch, b_batch)
            .map_err(|_| mismatch("their leading axes do not broadcast"))?;
        let shape: Dims = batch
            .iter()
            .copied()
            .chain((a_rank > 1).then_some(m))
            .chain((b_rank > 1).then_some(n))
            .collect();
        check_size(op, &shape)?;
        let (layout, dtype) = (Layout::row_major(&shape), a.dtype());
        if layout.numel() == 0 || k == 0 {
            return Ok(Self::filled(a.backend(), layout, Scalar::zero(dtype)));
        }

        // A batch of matrices times one matrix is one taller product.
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
        }
        let (left, right) = (left.as_factor()?, right.as_factor()?);
        let buffer = Buffer::allocate(a.backend(), dtype, layout.numel())?;
        let target = buffer.view(Layout::row_major(&joined(&batch, &[m, n])));
        // SAFETY: the buffer is new.
        unsafe {
            Self::multiply(
                Scalar::one(dtype),
                &left,
                &right,
                Scalar::zero(dtype),
                &target,
                precision,
            )?
        };
        Ok(Self::from_buffer(buffer, layout))
    }

    /// `self = alpha * a * b + beta * self` for matrices, or with `b` and `self` both vectors.
    /// As in BLAS, a zero `alpha` reads no factor and a zero `beta` does not read `self`.
    pub fn gemm(
        &mut self,
        op: &'static str,
        alpha: Scalar,
        a: &Self,
        b: &Self,
        beta: Scalar,
        precision: Precision,
    ) -> Result<()> {
        a.check_same_device(op, b)?;
        a.check_same_device(op, self)?;
        self.bound = None;
        let as_matrix = |layout: &Layout| {
            if layout.rank() == 1 { layout.unsqueezed(1) } else { layout.clone() }
        };
        let right = b.view(as_matrix(&b.layout));
        let ((_, [m, k]), (_, [depth, n])) = (split(&a.layout), split(&right.layout));
        if k != depth {
            return Err(Error::shapes(op, a.shape(), b.shape(), "their inner extents differ"));
        }
        let shape = &[m, n][..b.layout.rank()];
        if self.shape() != shape {
            return Err(Error::shapes(
                op,
                shape,
                self.shape(),
                "the product has the first, but the output the second",
            ));
        }
        let (backend, dtype) = (self.backend(), self.dtype());
        if m * n == 0 || k == 0 || alpha.is_zero() {
            return self.update(op, None, beta);
        }
        if backend.prefers_reduction(dtype, &a.layout, &right.layout) {
            let product = Self::multiply_and_sum(a, &right, &[])?.view(Layout::row_major(shape));
            let wide = dtype.computed_as();
            let scaled = Self::deferred(
                op,
                Op::Mul,
                wide,
                [product.deferred_cast(wide).into(), alpha.widened().into()],
            )?;
            return self.update(op, Some(scaled), beta);
        }

        let (left, right) = (a.as_factor()?, right.as_factor()?);
        let is_in_place =
            self.is_writable() && backend.multiplies_in_place(dtype, &as_matrix(&self.layout));
        let packed = self.layout.packed();
        let fresh = match (is_in_place, beta.is_zero()) {
            (true, _) => None,
            (false, true) => {
                Some(Self::from_buffer(Buffer::allocate(backend, dtype, m * n)?, packed))
            }
            (false, false) => Some(self.private_copy()?),
        };
        let target = fresh.as_ref().unwrap_or(self).writable_view()?;
        // SAFETY: nobody else can reach the target, and an uninitialised one is not read.
        unsafe {
            Self::multiply(
                alpha,
                &left,
                &right,
                beta,
                &View { layout: as_matrix(&target.layout), ..target },
                precision,
            )?
        };
        if let Some(fresh) = fresh {
            *self = fresh;
        }
        Ok(())
    }

    /// `self = term + beta * self`, where `term` has the type that `self` is computed in.
    fn update(&mut self, op: &'static str, term: Option<Self>, beta: Scalar) -> Result<()> {
        let (dtype, wide) = (self.dtype(), self.dtype().computed_as());
        let kept = (!beta.is_zero())
            .then(|| {
                Self::deferred(
                    op,
                    Op::Mul,
                    wide,
                    [self.clone().deferred_cast(wide).into(), beta.widened().into()],
                )
            })
            .transpose()?;
        let value = match (term, kept) {
            (Some(term), Some(kept)) => {
                Some(Self::deferred(op, Op::Add, wide, [term.into(), kept.into()])?)
            }
            (term, kept) => term.or(kept),
        };
        let value =
            value.map_or(Scalar::zero(dtype).into(), |value| value.deferred_cast(dtype).into());
        self.write(op, &|all| Ok(all.clone()), value)
    }

    /// These matrices in memory, in a layout that the back end multiplies.
    fn as_factor(&self) -> Result<Self> {
        if self.backend().multiplies_in_place(self.dtype(), &self.layout) {
            return self.in_memory();
        }
        self.copy_as(Layout::row_major(self.shape()))
    }

    /// The products of a non-empty batch of single rows with one of single columns.
    pub fn dot_products(&self, columns: &Self) -> Result<Self> {
        self.check_same_device("matmul", columns)?;
        Ok(Self::multiply_and_sum(self, columns, &self.shape()[..1])?.deferred_cast(self.dtype()))
    }

    /// The product as a fused reduction: row-major, and in the type of a sum.
    fn multiply_and_sum(a: &Self, b: &Self, batch: &[usize]) -> Result<Self> {
        let ((_, [m, k]), (_, [_, n])) = (split(&a.layout), split(&b.layout));
        let mut program = Program::new(&joined(batch, &[m, k, n]));
        check_size("matmul", &program.shape)?;
        let left = a.view(a.layout.unsqueezed(a.layout.rank()));
        let right = b.view(b.layout.unsqueezed(b.layout.rank() - 2));
        // The larger factor is the one to read in the order of its storage.
        let larger = if b.numel() > a.numel() { &right } else { &left };
        let reduction = Reduction::new(
            Reducer::Sum,
            &larger.layout.broadcast_to("matmul", &program.shape)?,
            &[batch.len() + 1],
        );

        let (left, right) = (left.in_memory()?, right.in_memory()?);
        let mut load = |factor: &Self| {
            let value = factor.load_into(&mut program)?;
            Ok::<_, Error>(program.cast(value, a.dtype().computed_as()))
        };
        let (x, y) = (load(&left)?, load(&right)?);
        program.binary(Op::Mul, x, y);

        // SAFETY: `left` and `right` keep the inputs alive.
        let [sum, _] = unsafe { a.reduce_program(&program, &reduction, [true, false])? };
        let sum = sum.expect("it was asked for").in_order(Order::RowMajor)?;
        Ok(sum.view(Layout::row_major(sum.shape())))
    }

    /// Back ends take one batch axis. After merging, that is the longest; any others are looped over.
    ///
    /// # Safety
    ///
    /// The factors must come from [`Core::as_factor`], and `c` be writable, and readable unless `beta` is zero.
    unsafe fn multiply(
        alpha: Scalar,
        a: &Self,
        b: &Self,
        beta: Scalar,
        c: &View,
        precision: Precision,
    ) -> Result<()> {
        let batch = split(&c.layout).0;
        let broadcast = |factor: &Self| {
            let layout =
                factor.layout.broadcast_to("matmul", &joined(batch, &split(&factor.layout).1))?;
            Ok::<_, Error>(factor.materialize()?.view(layout))
        };
        let views = [broadcast(a)?, broadcast(b)?, c.clone()];
        let mut loops =
            Loops::new(batch, 0..batch.len(), &views.each_ref().map(|view| view.layout.strides()));
        let longest = (0..loops.rank()).max_by_key(|&axis| loops.extents[axis]).unwrap_or(0);
        let count = std::mem::replace(&mut loops.extents[longest], 1);
        (0..loops.len()).try_for_each(|position| {
            let [left, right, c] = std::array::from_fn(|operand| {
                let layout = &views[operand].layout;
                let (shape, strides) =
                    (&layout.shape()[batch.len()..], &layout.strides()[batch.len()..]);
                let offset =
                    layout.offset().wrapping_add_signed(loops.displacement(operand, position));
                let strides = [loops.strides[operand][longest], strides[0], strides[1]];
                View {
                    layout: Layout::new(&[count, shape[0], shape[1]], &strides, offset),
                    ..views[operand]
                }
            });
            // SAFETY: the caller's promise.
            unsafe {
                a.backend().gemm(&Product {
                    alpha,
                    a: left,
                    b: right,
                    beta,
                    c,
                    allows_tf32: precision.tf32,
                })
            }
        })
    }
}
