//! Runs the steps over one row, with the accumulator in SIMD registers.

use pulp::Simd;

use super::steps::Action;
use crate::backend::walk::prefetch_ahead;
use crate::base::dtype::Float;

/// The most vectors in the accumulator.
pub(super) const MAX_VECTORS: usize = 16;

/// Half of the registers hold the accumulator. Being constant, this also keeps longer runs from being
/// compiled.
const fn accumulator_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT / 2 < MAX_VECTORS { S::REGISTER_COUNT / 2 } else { MAX_VECTORS }
}

/// A step, with the address of its operand in the first of some evenly spaced rows.
pub(super) struct Bound<T> {
    pub action: Action,
    pub first: *mut T,
    pub row_stride: isize,
    /// Whether the operand is one element, which stands for all of the row.
    pub is_constant: bool,
    /// All ones if the operand moves along with the column, and zero for a constant or a spill.
    pub column_mask: usize,
    /// A run's loads come in a burst, so without a prefetch the memory would be idle during its arithmetic.
    pub prefetches: bool,
}

/// # Safety
///
/// The target and each operand that moves must have `width` elements, which fill at least a vector.
/// An operand may be the target itself, but may not overlap it otherwise.
#[inline(always)]
pub(super) unsafe fn run_row<S: Simd, T: Lanes<S>>(
    simd: S,
    steps: &[Bound<T>],
    row: isize,
    target: *mut T,
    width: usize,
) {
    let lanes = size_of::<T::Vector>() / size_of::<T>();
    let (mut column, most) = (0, accumulator_vectors::<S>() * lanes);
    while column < width {
        let len = match width - column {
            left if left <= most => left,
            // What is left for the last run must fill a vector.
            left if left < most + lanes => most / 2,
            // Later runs then start on a whole vector, so that none spans two cache lines.
            _ => most - target.wrapping_add(column).addr() / size_of::<T>() % lanes,
        };
        macro_rules! run_halves {
            ($($vectors:literal)+) => {
                match len.div_ceil(2 * lanes) {
                    // SAFETY: the run lies within the row, and is at least one half long.
                    $($vectors if const { 2 * $vectors <= accumulator_vectors::<S>() } => unsafe {
                        run_halves::<S, T, $vectors>(simd, steps, row, target, column, len - $vectors * lanes)
                    },)+
                    _ => unreachable!("a run fits the accumulator"),
                }
            };
        }
        run_halves!(1 2 3 4 5 6 7 8);
        column += len;
    }
}

/// Computes a run of the row as two halves of `N` vectors, which start at `column` and `gap` elements
/// later. Letting them overlap covers any length without a scalar tail. Both are read before either
/// is stored, so the overlap does no harm to a write in place.
///
/// # Safety
///
/// Both halves must lie within the target's row, and within that of each operand that moves. `gap`
/// must be at most the length of a half.
#[inline(always)]
unsafe fn run_halves<S: Simd, T: Lanes<S>, const N: usize>(
    simd: S,
    steps: &[Bound<T>],
    row: isize,
    target: *mut T,
    column: usize,
    gap: usize,
) {
    let mut held = [[T::splat(simd, T::zero()); N]; 2];
    // Runs `$body` for each vector, with its place in the accumulator and its address from `$first`.
    macro_rules! for_vectors {
        ($first:expr, |$own:ident, $address:pat_param| $body:expr) => {
            for at in 0..2 * N {
                let start = $first.wrapping_add(at / N * gap).cast::<T::Vector>();
                let ($own, $address) = (&mut held[at / N][at % N], start.wrapping_add(at % N));
                $body;
            }
        };
    }
    for step in steps {
        let place = step
            .first
            .wrapping_offset(row * step.row_stride)
            .wrapping_add(column & step.column_mask);
        if step.prefetches {
            prefetch_ahead(place.cast(), size_of_val(&held));
        }
        macro_rules! change {
            (|$x:pat_param| $value:expr) => {
                for_vectors!(place, |own, _| {
                    let $x = *own;
                    *own = $value;
                })
            };
        }
        macro_rules! combine {
            (|$x:pat_param, $y:ident| $value:expr) => {
                if step.is_constant {
                    // SAFETY: a constant has its one element.
                    let $y = T::splat(simd, unsafe { place.read() });
                    change!(|$x| $value);
                } else {
                    for_vectors!(place, |own, address| {
                        // SAFETY: an input has these vectors, and a spill was stored before it is read.
                        let ($x, $y) = (*own, unsafe { address.read_unaligned() });
                        *own = $value;
                    })
                }
            };
        }
        match step.action {
            Action::Load => combine!(|_, y| y),
            Action::Add => combine!(|x, y| T::plus(simd, x, y)),
            Action::Sub => combine!(|x, y| T::minus(simd, x, y)),
            Action::SubFrom => combine!(|x, y| T::minus(simd, y, x)),
            Action::Mul => combine!(|x, y| T::times(simd, x, y)),
            Action::Div => combine!(|x, y| T::over(simd, x, y)),
            Action::DivInto => combine!(|x, y| T::over(simd, y, x)),
            Action::Maximum => {
                combine!(|x, y| T::if_number(simd, x, T::if_above(simd, [x, y], x, y), x))
            }
            Action::Minimum => {
                combine!(|x, y| T::if_number(simd, x, T::if_above(simd, [y, x], x, y), x))
            }
            Action::NanTo => combine!(|x, y| T::if_number(simd, x, x, y)),
            Action::Square => change!(|x| T::times(simd, x, x)),
            Action::Cube => change!(|x| T::times(simd, T::times(simd, x, x), x)),
            Action::Fourth => {
                change!(|x| T::times(simd, T::times(simd, x, x), T::times(simd, x, x)))
            }
            Action::Neg => change!(|x| T::negated(simd, x)),
            Action::Spill => {
                // SAFETY: a spill has space for the most vectors of the widest kind.
                for_vectors!(place, |own, address| unsafe { address.write_unaligned(*own) })
            }
        }
    }
    // SAFETY: both halves lie within the target's row.
    for_vectors!(target.wrapping_add(column), |own, address| unsafe {
        address.write_unaligned(*own)
    });
}

/// A float, and the arithmetic on its vectors in the instruction set `S`.
pub(super) trait Lanes<S: Simd>: Float {
    type Vector: Copy;

    fn with_bits(bits: u64) -> Self;
    fn splat(simd: S, x: Self) -> Self::Vector;
    fn negated(simd: S, x: Self::Vector) -> Self::Vector;
    fn plus(simd: S, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn minus(simd: S, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn times(simd: S, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    fn over(simd: S, x: Self::Vector, y: Self::Vector) -> Self::Vector;
    /// `yes` where the first of `pair` is above the second, and `no` elsewhere.
    fn if_above(
        simd: S,
        pair: [Self::Vector; 2],
        yes: Self::Vector,
        no: Self::Vector,
    ) -> Self::Vector;
    /// `yes` where `x` is not NaN, and `no` elsewhere.
    fn if_number(simd: S, x: Self::Vector, yes: Self::Vector, no: Self::Vector) -> Self::Vector;
}

macro_rules! lanes {
    ($T:ty, $Vector:ident, $splat:ident, $neg:ident, [$select:ident $above:ident $equal:ident], $($name:ident $method:ident),+) => {
        impl<S: Simd> Lanes<S> for $T {
            type Vector = S::$Vector;

            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn splat(simd: S, x: Self) -> S::$Vector {
                simd.$splat(x)
            }

            #[inline(always)]
            fn negated(simd: S, x: S::$Vector) -> S::$Vector {
                simd.$neg(x)
            }

            #[inline(always)]
            fn if_above(simd: S, [x, y]: [S::$Vector; 2], yes: S::$Vector, no: S::$Vector) -> S::$Vector {
                simd.$select(simd.$above(x, y), yes, no)
            }

            #[inline(always)]
            fn if_number(simd: S, x: S::$Vector, yes: S::$Vector, no: S::$Vector) -> S::$Vector {
                simd.$select(simd.$equal(x, x), yes, no)
            }

            $(
                #[inline(always)]
                fn $name(simd: S, x: S::$Vector, y: S::$Vector) -> S::$Vector {
                    simd.$method(x, y)
                }
            )+
        }
    };
}

lanes!(f32, f32s, splat_f32s, neg_f32s, [select_f32s greater_than_f32s equal_f32s],
    plus add_f32s, minus sub_f32s, times mul_f32s, over div_f32s);
lanes!(f64, f64s, splat_f64s, neg_f64s, [select_f64s greater_than_f64s equal_f64s],
    plus add_f64s, minus sub_f64s, times mul_f64s, over div_f64s);
