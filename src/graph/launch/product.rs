//! Launches matrix products. A back end takes two batch axes, so further ones are merged or
//! looped over.

use super::writable::Writable;
use crate::backend::{Buffer, Job, Precision, Product, Term, View, same_backend};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Loops};
use crate::graph::core::Core;

/// Splits a layout's shape into its batch axes and the two axes of its matrices.
pub(in crate::graph) fn split_matrices(layout: &Layout) -> (&[usize], [usize; 2]) {
    let (batch, matrix) = layout.shape().split_last_chunk().expect("vectors were made matrices");
    (batch, *matrix)
}

/// The product `alpha * a * b` of non-empty matrices. Both factors are stored, in layouts that the
/// back end can multiply.
pub(in crate::graph) struct Multiplication {
    term: Term,
    alpha: Scalar,
    a: Core,
    b: Core,
    precision: Precision,
}

impl Multiplication {
    pub fn new(alpha: Scalar, a: &Core, b: &Core, precision: Precision) -> Result<Self> {
        assert!(same_backend(a.backend(), b.backend()) && a.dtype() == b.dtype());
        let accepts = |factor: &Core| factor.backend().gemm_accepts(factor.dtype(), &factor.layout);
        // The unit strides choose the method, and so the bits, which must not depend on whether a
        // small view is still attached.
        let stands_in = |source: &Core, factor: &Core| {
            let mut strides = source.layout.moving_axes().zip(factor.layout.moving_axes());
            accepts(source) && strides.all(|((_, own), (_, other))| (own == 1) == (other == 1))
        };
        let prepare =
            |factor: &Core| match factor.source().filter(|source| stands_in(source, factor)) {
                Some(source) => Ok(source),
                None if accepts(factor) => factor.in_memory(),
                None => factor.copy_as(Layout::row_major(factor.shape())),
            };
        Ok(Self { term: Term::Product, alpha, a: prepare(a)?, b: prepare(b)?, precision })
    }

    /// The distances between the rows of `a` and the columns of `b`, in place of their products.
    pub fn of_distances(term: Term, a: &Core, b: &Core) -> Result<Self> {
        assert!(same_backend(a.backend(), b.backend()) && a.dtype() == b.dtype());
        assert!(matches!(a.dtype(), DType::F32 | DType::F64) && term != Term::Product);
        let (alpha, precision) = (Scalar::one(a.dtype()), Precision::default());
        Ok(Self { term, alpha, a: a.in_memory()?, b: b.in_memory()?, precision })
    }

    /// Computes the products into a new tensor with a dense `layout`. The factors' batch axes are
    /// broadcast to those of `layout`.
    pub fn to_new(&self, layout: Layout) -> Result<Core> {
        let buffer = Buffer::allocate(self.a.backend(), self.a.dtype(), layout.numel())?;
        assert!(layout.fills(buffer.len()));
        // SAFETY: the buffer is new and on the factors' device. It is uninitialised, but `beta` is
        // zero, so it is not read.
        unsafe { self.run(Scalar::zero(self.a.dtype()), buffer.view(layout.clone()))? };
        Ok(Core::from_buffer(buffer, layout))
    }

    /// Sets the matrix at `place` to the product plus `beta` times itself.
    pub fn add_to(&self, beta: Scalar, target: Writable, place: Layout) -> Result<()> {
        assert!(same_backend(target.tensor().backend(), self.a.backend()));
        // SAFETY: the target is initialised and on the factors' device. The callers' factors were
        // alive when it was found `Writable`, so they have no element in `place`.
        unsafe { self.run(beta, target.view(place)) }
    }

    /// Merges the batch axes where the strides allow it. The two longest remaining axes become the
    /// job's batch axes, and there is one job for each position on the others.
    ///
    /// # Safety
    ///
    /// `c` must be on the factors' device and used by nothing else. Unless `beta` is zero, it must
    /// be initialised.
    unsafe fn run(&self, beta: Scalar, c: View) -> Result<()> {
        let (backend, (batch, [m, n])) = (self.a.backend(), split_matrices(&c.layout));
        let k = split_matrices(&self.a.layout).1[1];
        assert!([c.dtype, self.alpha.dtype, beta.dtype] == [self.a.dtype(); 3]);
        assert!(c.layout.numel() > 0 && k > 0);
        let broadcast = |factor: &Core, matrix: [usize; 2]| {
            assert_eq!(split_matrices(&factor.layout).1, matrix);
            let shape: Dims = batch.iter().copied().chain(matrix).collect();
            Ok::<_, Error>(View {
                layout: factor.layout.broadcast_to(&shape)?,
                ..factor.stored_view()?
            })
        };
        let views = [&broadcast(&self.a, [m, k])?, &broadcast(&self.b, [k, n])?, &c];
        let mut loops = Loops::new(batch, 0..batch.len(), &views.map(|view| view.layout.strides()));
        let [(longest, count), (second, outer)] = [(); 2].map(|()| {
            let axis = (0..loops.rank()).max_by_key(|&axis| loops.extents[axis]).unwrap_or(0);
            (axis, std::mem::replace(&mut loops.extents[axis], 1))
        });
        let outer_strides = std::array::from_fn(|operand| loops.strides[operand][second]);
        (0..loops.len()).try_for_each(|position| {
            let [a, b, c] = std::array::from_fn(|operand| {
                let layout = &views[operand].layout;
                let (shape, strides) =
                    (&layout.shape()[batch.len()..], &layout.strides()[batch.len()..]);
                let offset =
                    layout.offset().wrapping_add_signed(loops.displacement(operand, position));
                let strides = [loops.strides[operand][longest], strides[0], strides[1]];
                View {
                    layout: Layout::new(&[count, shape[0], shape[1]], &strides, offset),
                    ..*views[operand]
                }
            });
            let product = Product {
                term: self.term,
                alpha: self.alpha,
                a,
                b,
                beta,
                c,
                outer,
                outer_strides,
                allows_tf32: self.precision.tf32,
            };
            // SAFETY: `self` keeps the factors alive, and each view is a part of its operand's
            // batch. The caller guarantees that nothing else uses `c`.
            backend.gemm(&unsafe { Job::new(product) })
        })
    }
}

impl Core {
    /// These matrices, with zeros after their rows and columns up to a `multiple` of elements.
    pub(in crate::graph) fn padded(&self, multiple: usize) -> Result<Self> {
        let (last, mut shape) = (self.layout.rank() - 1, Dims::from_slice(self.shape()));
        if self.layout.strides()[last - 1] == 1 && self.layout.strides()[last] != 1 {
            // Dense columns stay dense, so that the copy need not transpose.
            let padded = self.view(self.layout.swapped(last - 1, last)).padded(multiple)?;
            return Ok(padded.view(padded.layout.swapped(last - 1, last)));
        }
        shape[last - 1..].iter_mut().for_each(|extent| *extent = extent.next_multiple_of(multiple));
        // SAFETY: the three writes below cover every element.
        let mut padded = unsafe { Self::unwritten(self.backend(), self.dtype(), &shape)? };
        let mut region = padded.layout.clone();
        for axis in [last - 1, last] {
            let (used, zero) = (self.shape()[axis], Scalar::zero(self.dtype()));
            padded.write(Some(&region.narrowed(axis, used..shape[axis])), zero.into())?;
            region = region.narrowed(axis, 0..used);
        }
        padded.write(Some(&region), self.into())?;
        Ok(padded)
    }
}
