//! Applies one element-wise operation to a few dense elements, without building a program.

use std::mem::MaybeUninit;

use super::interpreter::loops::{loop_for_op, with_word};

use super::memory::COUNTERS;
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::{DType, with_types};
use crate::ir::{Address, LoopArgs, Op};

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Dense(*const u8),
    /// The bits of a scalar.
    Repeated(u64),
}

/// # Safety
///
/// A dense source must have `len` elements of `dtype`, which must not be a 16-bit float. `target`
/// must have space for `len` results, and overlap no source. At most one source may be `Repeated`.
#[inline(always)]
pub(crate) unsafe fn apply<const MAX_LEN: usize>(
    op: Op,
    dtype: DType,
    len: usize,
    sources: [Source; 2],
    target: Address,
) {
    assert!(len <= MAX_LEN);
    let mut repeated = MaybeUninit::<[u64; MAX_LEN]>::uninit();
    let operand = |source| match source {
        Source::Dense(elements) => elements,
        Source::Repeated(bits) => {
            with_word!(dtype, T => for index in 0..len {
                // SAFETY: `repeated` has space for `MAX_LEN` elements of any type.
                unsafe { repeated.as_mut_ptr().cast::<T>().add(index).write(bits as T) };
            });
            repeated.as_ptr().cast()
        }
    };
    let [x, y] = sources.map(operand);
    let call = LoopArgs { len, operands: [x, y, x], result: target.0 };
    // SAFETY: the operands have `len` elements each, and so has the target.
    unsafe { loop_for_op(op, dtype)(&call) };
    COUNTERS.operations.count_success(OperationKind::Elementwise);
}
