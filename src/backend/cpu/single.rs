//! Applies one element-wise operation to a few elements, without building a program.

use std::mem::MaybeUninit;

use super::interpreter::loops::{cast_loop, with_word};
use super::interpreter::power::loop_for_exponent;
use super::interpreter::quick::loop_for_op;
use super::memory::COUNTERS;
use crate::backend::metrics::kind::OperationKind;
use crate::backend::walk::Walk;
use crate::base::dtype::{DType, with_types};
use crate::base::layout::{Layout, Loops, Order};
use crate::ir::{Address, Loop, LoopArgs, Op};

/// The most elements that are computed at once.
pub(crate) const BLOCK: usize = 256;

type Block = MaybeUninit<[u64; BLOCK]>;

/// The elements of an operand or a target, in the order in which they are visited.
pub(crate) enum Elements {
    Dense(*mut u8),
    /// The bits of a scalar.
    Repeated(u64),
    Strided(Box<Walk>),
}

impl Elements {
    /// The elements of a layout, in logical order.
    #[inline]
    pub fn of(memory: Address, dtype: DType, layout: &Layout) -> Self {
        if layout.is_dense(Order::RowMajor) {
            return Self::Dense(memory.0.wrapping_add(layout.offset() * dtype.size()));
        }
        let loops = Loops::row_major(layout);
        Self::Strided(Box::new(Walk::new(memory, dtype.size(), layout.offset(), loops)))
    }

    /// # Safety
    ///
    /// `element` must be readable, and of `dtype`.
    #[inline]
    pub unsafe fn repeating(element: *const u8, dtype: DType) -> Self {
        // SAFETY: the word has the size and alignment of the element.
        #[allow(clippy::useless_conversion, reason = "one body serves every size")]
        Self::Repeated(with_word!(dtype, T => unsafe { element.cast::<T>().read() }.into()))
    }

    /// The address of the elements `start..start + len`. They are copied to `scratch` unless they
    /// are dense.
    ///
    /// # Safety
    ///
    /// Those elements must be readable and of `dtype`, and `scratch` must have space for them.
    #[inline(always)]
    pub(super) unsafe fn read(
        &self,
        dtype: DType,
        start: usize,
        len: usize,
        scratch: *mut u8,
    ) -> *const u8 {
        // SAFETY: the caller guarantees both sides.
        unsafe {
            match self {
                Self::Dense(first) => return first.add(start * dtype.size()),
                Self::Repeated(bits) => with_word!(dtype, T => for index in 0..len {
                    scratch.cast::<T>().add(index).write(*bits as T);
                }),
                Self::Strided(walk) => walk.gather(start, len, scratch),
            }
        }
        scratch
    }
}

#[inline(always)]
fn loop_for(op: Op, dtype: DType, second: &Elements) -> Loop {
    match (op, second) {
        (Op::Pow, &Elements::Repeated(bits)) => loop_for_exponent(dtype, bits),
        _ => loop_for_op(op, dtype),
    }
}

/// Computes up to a [`BLOCK`] of results.
///
/// # Safety
///
/// Each source must have `len` elements of `dtype`, which must not be a 16-bit float. `target` must
/// have space for `len` results, and overlap no source.
#[inline(always)]
pub(crate) unsafe fn apply(
    op: Op,
    dtype: DType,
    len: usize,
    sources: [&Elements; 2],
    target: *mut u8,
) {
    assert!(len <= BLOCK);
    let (mut first, mut second) = (Block::uninit(), Block::uninit());
    // SAFETY: a block has space for `len` elements of any type, and the caller guarantees the rest.
    unsafe {
        let x = sources[0].read(dtype, 0, len, first.as_mut_ptr().cast());
        let y = sources[1].read(dtype, 0, len, second.as_mut_ptr().cast());
        loop_for(op, dtype, sources[1])(&LoopArgs { len, operands: [x, y, x], result: target });
    }
    COUNTERS.operations.count_success(OperationKind::Elementwise);
}

/// # Safety
///
/// `source` must have `len` elements of `from`, and `target` space for as many of `to` elsewhere.
/// Neither type may be a 16-bit float.
pub(crate) unsafe fn cast([from, to]: [DType; 2], len: usize, source: *const u8, target: *mut u8) {
    // SAFETY: the caller guarantees both sides.
    unsafe { cast_loop(from, to)(&LoopArgs { len, operands: [source; 3], result: target }) };
    COUNTERS.operations.count_success(OperationKind::Elementwise);
}

/// Sets each element of `target` to `op` of itself and `source`, or without an `op` to `source`.
/// It is left to the caller to count that as an operation.
///
/// # Safety
///
/// Both must have `len` elements of `dtype`, and must not overlap. Nothing else may use the target,
/// which must repeat no element. With an `op`, the target must be initialised, and `dtype` must be
/// that of the result and not a 16-bit float.
#[inline]
pub(crate) unsafe fn write(
    op: Option<Op>,
    dtype: DType,
    len: usize,
    source: &Elements,
    target: &Elements,
) {
    let (mut old, mut given, mut new) = (Block::uninit(), Block::uninit(), Block::uninit());
    let mut start = 0;
    while start < len {
        let count = BLOCK.min(len - start);
        // SAFETY: each block lies within both sides, and fits the scratch blocks. A loop's result
        // may not overlap its operands, so it goes through `new`.
        unsafe {
            let mut values = source.read(dtype, start, count, given.as_mut_ptr().cast());
            if let Some(op) = op {
                let x = target.read(dtype, start, count, old.as_mut_ptr().cast());
                let result = new.as_mut_ptr().cast();
                loop_for(op, dtype, source)(&LoopArgs {
                    len: count,
                    operands: [x, values, x],
                    result,
                });
                values = result;
            }
            match target {
                Elements::Dense(first) => first
                    .add(start * dtype.size())
                    .copy_from_nonoverlapping(values, count * dtype.size()),
                Elements::Strided(walk) => walk.scatter(start, count, values),
                Elements::Repeated(_) => unreachable!("a scalar is not a target"),
            }
        }
        start += count;
    }
}
