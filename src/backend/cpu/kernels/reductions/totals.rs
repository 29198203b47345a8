//! The reducers that a scan can use, whose state is a running total.

use std::marker::PhantomData;

use super::folds::Fold;
use super::lanes::LANES;
use super::range::Scale;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::base::dtype::{DType, Element, Float, FloatLimits, Real, is_nan, power};
use crate::ir::Reduction;

/// A reducer that a scan can use.
pub(super) trait ScanOp {
    type Value: Copy;
    type Total: Copy;
    /// Whether it is worth compiling for a second instruction set.
    const IS_COMMON: bool = false;

    fn identity() -> Self::Total;
    fn of(x: Self::Value) -> Self::Total;
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;
    fn value(total: Self::Total) -> Self::Value;

    /// Adds one element to a total, in a loop whose every step waits for the one before.
    #[inline(always)]
    fn extend(total: Self::Total, x: Self::Value) -> Self::Total {
        Self::combine(total, Self::of(x))
    }

    /// False for a total that may have overflowed or underflowed.
    #[inline(always)]
    fn is_in_range(_: Self::Total) -> bool {
        true
    }

    /// Later elements can hide an underflow, so this is asked at each step. An overflow lasts.
    #[inline(always)]
    fn has_underflowed(_: Self::Total) -> bool {
        false
    }
}

/// Defines a reducer whose state is a single value of the elements' type.
macro_rules! plain_fold {
    ([$($generics:tt)*] $Fold:ty, $T:ty, $empty:expr, |$a:ident, $b:ident| $merged:expr) => {
        impl<$($generics)*> ScanOp for $Fold {
            type Value = $T;
            type Total = $T;
            const IS_COMMON: bool = matches!(<$T>::DTYPE, DType::F32 | DType::F64);

            fn identity() -> $T {
                $empty
            }

            #[inline(always)]
            fn of(x: $T) -> $T {
                x
            }

            #[inline(always)]
            fn combine($a: $T, $b: $T) -> $T {
                $merged
            }

            #[inline(always)]
            fn value(total: $T) -> $T {
                total
            }
        }

        fold_from_scan!([$($generics)*] $Fold, $T);
    };
}

/// Implements [`Fold`] for a [`ScanOp`]: the result of the reduction is the last running total.
macro_rules! fold_from_scan {
    ([$($generics:tt)*] $Fold:ty, $T:ty $(, $more:item)?) => {
        impl<$($generics)*> Fold for $Fold {
            type Input = $T;
            type State = <Self as ScanOp>::Total;
            type Output = $T;

            fn empty() -> Self::State {
                Self::identity()
            }

            #[inline(always)]
            fn push(state: Self::State, x: $T, _: usize) -> Self::State {
                Self::combine(state, Self::of(x))
            }

            #[inline(always)]
            fn merge(a: Self::State, b: Self::State) -> Self::State {
                Self::combine(a, b)
            }

            fn finish(state: Self::State, _: usize, _: &Reduction, _: Scale) -> [$T; 2] {
                [Self::value(state); 2]
            }

            $($more)?
        }
    };
}

/// An integer sum. Signed and unsigned integers wrap to the same bits, so `u64` serves both.
pub(super) struct WrappingSum;
pub(super) struct WrappingProd;
pub(super) struct Extreme<T, const LARGEST: bool>(PhantomData<T>);
pub(super) struct NanExtreme<T, const LARGEST: bool>(PhantomData<T>);

plain_fold!([] WrappingSum, u64, 0, |a, b| a.wrapping_add(b));
plain_fold!([] WrappingProd, u64, 1, |a, b| a.wrapping_mul(b));
plain_fold!([T: Real, const LARGEST: bool] Extreme<T, LARGEST>, T, worst::<T, LARGEST>(), |a, b| {
    // In this form, the comparison is the processor's own maximum or minimum.
    let better = if beats::<T, LARGEST>(b, a) { b } else { a };
    if is_nan(b) { b } else { better }
});
plain_fold!([T: Float, const LARGEST: bool] NanExtreme<T, LARGEST>, T, T::nan(), |a, b| {
    if beats::<T, LARGEST>(b, a) | is_nan(a) { b } else { a }
});

/// A sum of floats, or with `MULTIPLIES` a product, with no protection against overflow or
/// underflow.
pub(super) struct Plain<T, const MULTIPLIES: bool>(PhantomData<T>);

impl<T: Float, const MULTIPLIES: bool> ScanOp for Plain<T, MULTIPLIES> {
    type Value = T;
    type Total = T;
    const IS_COMMON: bool = true;

    fn identity() -> T {
        if MULTIPLIES { T::one() } else { T::zero() }
    }

    #[inline(always)]
    fn of(x: T) -> T {
        x
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        if MULTIPLIES { a * b } else { a + b }
    }

    #[inline(always)]
    fn value(total: T) -> T {
        total
    }

    #[inline(always)]
    fn is_in_range(total: T) -> bool {
        (total.abs() < T::infinity()) & !Self::has_underflowed(total)
    }

    #[inline(always)]
    fn has_underflowed(total: T) -> bool {
        MULTIPLIES & (total.abs() < T::min_positive_value())
    }
}

/// A running sum of floats that also keeps a scaled-down copy. The total of a block can overflow
/// although no running total does, and the copy then supplies the result.
pub(super) struct RunningSum<T>(PhantomData<T>);

impl<T: Float> ScanOp for RunningSum<T> {
    type Value = T;
    type Total = [T; 2];

    fn identity() -> [T; 2] {
        [T::zero(); 2]
    }

    #[inline(always)]
    fn of(x: T) -> [T; 2] {
        [x, x * T::of(power(-32))]
    }

    #[inline(always)]
    fn combine(a: [T; 2], b: [T; 2]) -> [T; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    #[inline(always)]
    fn value([whole, shrunk]: [T; 2]) -> T {
        if whole.is_finite() { whole } else { shrunk * T::of(power(32)) }
    }
}

/// A product of floats, kept as a fraction times an integer power of `SCALE_UP`, so that no partial
/// product overflows or underflows.
pub(super) struct Prod<T>(PhantomData<T>);

#[inline(always)]
fn renormalized<T: FloatLimits>(fraction: T, steps: i32) -> (T, i32) {
    let is_large = fraction.abs() > T::LARGE_FRACTION;
    let is_small = fraction.abs() < T::LARGE_FRACTION.recip();
    let factor = if is_small { T::SCALE_UP } else { T::one() };
    let steps = steps.wrapping_add(i32::from(is_large)).wrapping_sub(i32::from(is_small));
    (
        fraction * if is_large { T::SCALE_DOWN } else { factor },
        steps.clamp(i32::MIN / 4, i32::MAX / 4),
    )
}

impl<T: FloatLimits> ScanOp for Prod<T> {
    type Value = T;
    type Total = (T, i32);
    const IS_COMMON: bool = true;

    fn identity() -> (T, i32) {
        (T::one(), 0)
    }

    #[inline(always)]
    fn of(x: T) -> (T, i32) {
        renormalized(x, 0)
    }

    #[inline(always)]
    fn combine(a: (T, i32), b: (T, i32)) -> (T, i32) {
        renormalized(a.0 * b.0, a.1.wrapping_add(b.1))
    }

    /// Most steps need no scaling, and a branch lets the next step start without waiting for that test.
    #[inline(always)]
    fn extend(total: (T, i32), x: T) -> (T, i32) {
        #[cold]
        fn scaled<T: FloatLimits>(total: (T, i32), x: T) -> (T, i32) {
            Prod::combine(total, Prod::of(x))
        }
        let product = total.0 * x;
        let is_ordinary = (T::LARGE_FRACTION.recip()..=T::LARGE_FRACTION).contains(&product.abs());
        if is_ordinary { (product, total.1) } else { scaled(total, x) }
    }

    /// Three scalings make any fraction overflow or underflow, so more would change nothing.
    #[inline(always)]
    fn value((fraction, steps): (T, i32)) -> T {
        // Going straight to zero avoids the subnormal numbers, which processors multiply slowly.
        let vanishes = (steps <= -3) & fraction.is_finite();
        let down = if vanishes { T::zero() } else { T::SCALE_DOWN };
        let factor = if steps > 0 { T::SCALE_UP } else { down };
        (0..3).fold(fraction, |value, step| {
            value * if steps.abs() > step { factor } else { T::one() }
        })
    }
}

fold_from_scan!([T: FloatLimits] Prod<T>, T,
    /// Scaling is exact, so plain products have the same digits, as long as none leaves the normal range.
    fn push_steps(lanes: &mut [(T, i32)], steps: &[[T; LANES]]) -> bool {
        with_simd(#[inline(always)] || {
            let lanes = &mut lanes[..LANES];
            let mut products: [T; LANES] = std::array::from_fn(|at| lanes[at].0);
            // Lanes share these, so that they and the products fit the registers.
            let mut least = [T::one(); LANES / 4];
            for step in steps {
                (0..LANES).for_each(|at| products[at] *= step[at]);
                for at in 0..LANES / 4 {
                    let size = |quarter: usize| products[quarter * LANES / 4 + at].abs();
                    let min = |a: T, b: T| if a < b { a } else { b };
                    least[at] = min(least[at], min(min(size(0), size(1)), min(size(2), size(3))));
                }
            }
            // An overflow lasts, so it shows in the last product.
            let are_normal = least.iter().fold(true, |all, &size| all & (size >= T::min_positive_value()))
                & products.iter().fold(true, |all, product| all & product.is_finite());
            for at in 0..if are_normal { LANES } else { 0 } {
                lanes[at] = renormalized(products[at], lanes[at].1);
            }
            are_normal
        })
    }
);

#[inline(always)]
pub(super) fn beats<T: Real, const LARGEST: bool>(a: T, b: T) -> bool {
    if LARGEST { a > b } else { a < b }
}

/// The identity of a maximum or a minimum: every other value beats it or ties with it.
pub(super) fn worst<T: Real, const LARGEST: bool>() -> T {
    let (infinity, bound) =
        if LARGEST { (f64::NEG_INFINITY, T::min_value()) } else { (f64::INFINITY, T::max_value()) };
    num_traits::cast(infinity).unwrap_or(bound)
}
