//! Plain arithmetic on rows of floats, with one value for each row.

use std::mem::MaybeUninit;
use std::slice;

use super::simd::with_narrow_simd;
use crate::base::dtype::{DType, Float};
use crate::ir::{LoopArgs, Op};

/// The second operand has one element for each run of so many elements of the first.
pub(crate) type RowLoop = fn(&LoopArgs, usize);

pub(crate) fn row_loop(op: Op, dtype: DType) -> Option<RowLoop> {
    fn of_type<T: Float>(op: Op) -> Option<RowLoop> {
        Some(match op {
            Op::Sub => |call, count| apply(call, count, |x: T, y| x - y),
            Op::Mul => |call, count| apply(call, count, |x: T, y| x * y),
            Op::Div => |call, count| apply(call, count, |x: T, y| x / y),
            _ => return None,
        })
    }
    match dtype {
        DType::F32 => of_type::<f32>(op),
        DType::F64 => of_type::<f64>(op),
        _ => None,
    }
}

#[inline(always)]
fn apply<T: Float>(call: &LoopArgs, count: usize, f: impl Fn(T, T) -> T) {
    // SAFETY: a loop is only given elements of its own type, and a result that overlaps no operand.
    let (x, y, result) = unsafe {
        let [x, y, _] = call.operands.map(<*const u8>::cast::<T>);
        let result = slice::from_raw_parts_mut(call.result.cast::<MaybeUninit<T>>(), call.len);
        (slice::from_raw_parts(x, call.len), slice::from_raw_parts(y, call.len / count), result)
    };
    with_narrow_simd(
        #[inline(always)]
        || {
            for (row, &y) in y.iter().enumerate() {
                let (x, result) = (&x[row * count..][..count], &mut result[row * count..][..count]);
                for at in 0..count {
                    result[at].write(f(x[at], y));
                }
            }
        },
    );
}
