//! The state of each reducer, and how two states become one. `kernels/fused/reducers.h` is their twin.

use std::marker::PhantomData;

use super::range::{Range, Scale, power, trace_of};
use crate::backend::cpu::interpreter::math::FloatMath;
use crate::base::dtype::{Element, Float, Real};
use crate::ir::{Reducer, Reduction};

pub(crate) trait Fold {
    type Input: Copy;
    type State: Copy + Send + Sync;
    type Output: Element;

    fn empty() -> Self::State;

    /// Takes in the element at `position` along the reduced axes.
    fn push(state: Self::State, x: Self::Input, position: usize) -> Self::State;

    fn merge(a: Self::State, b: Self::State) -> Self::State;

    /// The state had every position been `by` further along.
    fn shifted(state: Self::State, _by: usize) -> Self::State {
        state
    }

    /// The scale at which to take the elements again, if this state has left the type's range.
    fn scale_for(_state: Self::State) -> Scale {
        Scale::One
    }

    /// The results of elements that were multiplied by `scale`.
    fn finish(
        state: Self::State,
        count: usize,
        reduction: &Reduction,
        scale: Scale,
    ) -> [Self::Output; 2];
}

/// A reducer that a scan can use.
pub(super) trait Running {
    type Value: Copy;
    type Total: Copy;

    fn none() -> Self::Total;
    fn of(x: Self::Value) -> Self::Total;
    fn join(a: Self::Total, b: Self::Total) -> Self::Total;
    fn value(total: Self::Total) -> Self::Value;

    /// False for a total that may have overflowed or underflowed.
    #[inline(always)]
    fn is_sound(_: Self::Total) -> bool {
        true
    }
}

/// A reducer whose state is one value like its elements.
macro_rules! plain_fold {
    ([$($generics:tt)*] $Fold:ty, $T:ty, $empty:expr, |$a:ident, $b:ident| $merged:expr) => {
        impl<$($generics)*> Running for $Fold {
            type Value = $T;
            type Total = $T;

            fn none() -> $T {
                $empty
            }

            #[inline(always)]
            fn of(x: $T) -> $T {
                x
            }

            #[inline(always)]
            fn join($a: $T, $b: $T) -> $T {
                $merged
            }

            #[inline(always)]
            fn value(total: $T) -> $T {
                total
            }
        }

        fold_by_running!([$($generics)*] $Fold, $T);
    };
}

/// Makes a reduction of a [`Running`], whose last total is the result.
macro_rules! fold_by_running {
    ([$($generics:tt)*] $Fold:ty, $T:ty) => {
        impl<$($generics)*> Fold for $Fold {
            type Input = $T;
            type State = <Self as Running>::Total;
            type Output = $T;

            fn empty() -> Self::State {
                Self::none()
            }

            #[inline(always)]
            fn push(state: Self::State, x: $T, _: usize) -> Self::State {
                Self::join(state, Self::of(x))
            }

            #[inline(always)]
            fn merge(a: Self::State, b: Self::State) -> Self::State {
                Self::join(a, b)
            }

            fn finish(state: Self::State, _: usize, _: &Reduction, _: Scale) -> [$T; 2] {
                [Self::value(state); 2]
            }
        }
    };
}

/// Signed and unsigned integers wrap to the same bits.
pub(super) struct WrappingSum;
pub(super) struct WrappingProd;
pub(super) struct Extreme<T, const LARGEST: bool>(PhantomData<T>);
pub(super) struct NanExtreme<T, const LARGEST: bool>(PhantomData<T>);

plain_fold!([] WrappingSum, u64, 0, |a, b| a.wrapping_add(b));
plain_fold!([] WrappingProd, u64, 1, |a, b| a.wrapping_mul(b));
plain_fold!([T: Real, const LARGEST: bool] Extreme<T, LARGEST>, T, worst::<T, LARGEST>(), |a, b| {
    if beats::<T, LARGEST>(b, a) | is_nan(b) { b } else { a }
});
plain_fold!([T: Float, const LARGEST: bool] NanExtreme<T, LARGEST>, T, T::nan(), |a, b| {
    if beats::<T, LARGEST>(b, a) | is_nan(a) { b } else { a }
});

/// A sum of floats, or with `SQUARES` the root of the sum of their squares. A mean is a sum too.
pub(crate) struct Sum<T, const SQUARES: bool>(PhantomData<T>);

impl<T: Range, const SQUARES: bool> Fold for Sum<T, SQUARES> {
    type Input = T;
    type State = T;
    type Output = T;

    fn empty() -> T {
        T::zero()
    }

    #[inline(always)]
    fn push(sum: T, x: T, _: usize) -> T {
        sum + if SQUARES { x * x + trace_of(x) } else { x }
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        a + b
    }

    fn scale_for(sum: T) -> Scale {
        if SQUARES { Scale::for_squares(sum) } else { Scale::for_sum(sum) }
    }

    fn finish(sum: T, count: usize, reduction: &Reduction, scale: Scale) -> [T; 2] {
        let result = match reduction.reducer {
            Reducer::Norm => sum.sqrt(),
            Reducer::Mean => sum / T::of(count as f64),
            _ => sum,
        };
        [scale.undo(result); 2]
    }
}

/// A sum of floats, or with `MULTIPLIES` a product, in their own arithmetic.
pub(super) struct Plain<T, const MULTIPLIES: bool>(PhantomData<T>);

impl<T: Float, const MULTIPLIES: bool> Running for Plain<T, MULTIPLIES> {
    type Value = T;
    type Total = T;

    fn none() -> T {
        if MULTIPLIES { T::one() } else { T::zero() }
    }

    #[inline(always)]
    fn of(x: T) -> T {
        x
    }

    #[inline(always)]
    fn join(a: T, b: T) -> T {
        if MULTIPLIES { a * b } else { a + b }
    }

    #[inline(always)]
    fn value(total: T) -> T {
        total
    }

    #[inline(always)]
    fn is_sound(total: T) -> bool {
        (total.abs() < T::infinity()) & (!MULTIPLIES | (total.abs() >= T::min_positive_value()))
    }
}

/// The total of a block can overflow although no running total does, so a smaller copy goes with it.
pub(super) struct RunningSum<T>(PhantomData<T>);

impl<T: Float> Running for RunningSum<T> {
    type Value = T;
    type Total = [T; 2];

    fn none() -> [T; 2] {
        [T::zero(); 2]
    }

    #[inline(always)]
    fn of(x: T) -> [T; 2] {
        [x, x * T::of(power(-32))]
    }

    #[inline(always)]
    fn join(a: [T; 2], b: [T; 2]) -> [T; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    #[inline(always)]
    fn value([whole, shrunk]: [T; 2]) -> T {
        if whole.is_finite() { whole } else { shrunk * T::of(power(32)) }
    }
}

/// A product of floats, as a fraction times `SCALE_UP` to some power. No part of it leaves the range.
pub(super) struct Prod<T>(PhantomData<T>);

#[inline(always)]
fn balanced<T: Range>(fraction: T, steps: i32) -> (T, i32) {
    let is_large = fraction.abs() > T::LARGE_FRACTION;
    let is_small = fraction.abs() < T::LARGE_FRACTION.recip();
    let factor = if is_small { T::SCALE_UP } else { T::one() };
    let steps = steps.wrapping_add(i32::from(is_large)).wrapping_sub(i32::from(is_small));
    (
        fraction * if is_large { T::SCALE_DOWN } else { factor },
        steps.clamp(i32::MIN / 4, i32::MAX / 4),
    )
}

impl<T: Range> Running for Prod<T> {
    type Value = T;
    type Total = (T, i32);

    fn none() -> (T, i32) {
        (T::one(), 0)
    }

    #[inline(always)]
    fn of(x: T) -> (T, i32) {
        balanced(x, 0)
    }

    #[inline(always)]
    fn join(a: (T, i32), b: (T, i32)) -> (T, i32) {
        balanced(a.0 * b.0, a.1.wrapping_add(b.1))
    }

    /// Three steps take any fraction out of the range.
    #[inline(always)]
    fn value((fraction, steps): (T, i32)) -> T {
        let factor = if steps > 0 { T::SCALE_UP } else { T::SCALE_DOWN };
        (0..3).fold(fraction, |value, step| {
            value * if steps.abs() > step { factor } else { T::one() }
        })
    }
}

fold_by_running!([T: Range] Prod<T>, T);

#[inline(always)]
fn is_nan<T: Real>(x: T) -> bool {
    x.partial_cmp(&x).is_none()
}

#[inline(always)]
fn beats<T: Real, const LARGEST: bool>(a: T, b: T) -> bool {
    if LARGEST { a > b } else { a < b }
}

/// The value that every other beats or ties with.
fn worst<T: Real, const LARGEST: bool>() -> T {
    let (infinity, bound) =
        if LARGEST { (f64::NEG_INFINITY, T::min_value()) } else { (f64::INFINITY, T::max_value()) };
    num_traits::cast(infinity).unwrap_or(bound)
}

/// The position of the first NaN, or else of the first of the best elements.
pub(super) struct ArgExtreme<T, const LARGEST: bool>(PhantomData<T>);

impl<T: Real, const LARGEST: bool> Fold for ArgExtreme<T, LARGEST> {
    type Input = T;
    type State = (T, usize);
    type Output = i64;

    fn empty() -> Self::State {
        (worst::<T, LARGEST>(), usize::MAX)
    }

    #[inline(always)]
    fn push(state: Self::State, x: T, position: usize) -> Self::State {
        Self::merge(state, (x, position))
    }

    #[inline(always)]
    fn merge(a: Self::State, b: Self::State) -> Self::State {
        let wins = |x: T, y: T| beats::<T, LARGEST>(x, y) | (is_nan(x) & !is_nan(y));
        if wins(b.0, a.0) | (!wins(a.0, b.0) & (b.1 < a.1)) { b } else { a }
    }

    fn shifted((best, position): Self::State, by: usize) -> Self::State {
        (best, position.saturating_add(by))
    }

    fn finish((_, position): Self::State, _: usize, _: &Reduction, _: Scale) -> [i64; 2] {
        [position as i64; 2]
    }
}

/// The mean and the variance in one pass, by the updates of Youngs and Cramer and of Chan, Golub
/// and LeVeque. Sums are taken from a centre near the data, so a large mean cancels nothing.
pub(super) struct Moments<T, const SKIPS_NAN: bool>(PhantomData<T>);

#[derive(Clone, Copy)]
pub(super) struct MomentState<T> {
    count: T,
    centre: T,
    /// The sum of the elements' distances from the centre.
    sum: T,
    /// The sum of their squared distances from their mean.
    squares: T,
}

impl<T: Range, const SKIPS_NAN: bool> Fold for Moments<T, SKIPS_NAN> {
    type Input = T;
    type State = MomentState<T>;
    type Output = T;

    fn empty() -> MomentState<T> {
        MomentState { count: T::zero(), centre: T::zero(), sum: T::zero(), squares: T::zero() }
    }

    #[inline(always)]
    fn push(state: MomentState<T>, x: T, _: usize) -> MomentState<T> {
        let is_first = state.count.is_zero();
        let centre = if is_first & x.is_finite() { x } else { state.centre };
        let count = state.count + T::one();
        let sum = state.sum + (x - centre);
        let lead = count * (x - centre) - sum;
        let pairs = if is_first { T::one() } else { count * state.count };
        let squares = state.squares + lead * (lead / pairs) + trace_of(lead);
        if SKIPS_NAN && x.is_nan() { state } else { MomentState { count, centre, sum, squares } }
    }

    #[inline(always)]
    fn merge(a: MomentState<T>, b: MomentState<T>) -> MomentState<T> {
        if a.count.is_zero() || b.count.is_zero() {
            return if a.count.is_zero() { b } else { a };
        }
        let count = a.count + b.count;
        let (a_lean, b_share) = (a.sum / a.count, b.count / count);
        let gap = (b.centre - a.centre) + (b.sum / b.count - a_lean);
        let mean = a.centre + (a_lean + gap * b_share);
        let centre = if mean.is_finite() { mean } else { a.centre };
        let moved = |part: MomentState<T>| part.sum + part.count * (part.centre - centre);
        let squares = a.squares + b.squares + gap * (gap * (a.count * b_share)) + trace_of(gap);
        MomentState { count, centre, sum: moved(a) + moved(b), squares }
    }

    fn scale_for(state: MomentState<T>) -> Scale {
        Scale::for_squares(state.squares)
    }

    fn finish(state: MomentState<T>, _: usize, reduction: &Reduction, scale: Scale) -> [T; 2] {
        let freedom = (state.count - T::of(reduction.ddof as f64)).max(T::zero());
        let variance = state.squares / freedom;
        let spread = if reduction.takes_root { variance.sqrt() } else { scale.undo(variance) };
        [state.centre + state.sum / state.count, spread].map(|result| scale.undo(result))
    }
}

/// The count, mean and standard deviation of a group of values.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub count: f64,
    pub mean: f64,
    pub deviation: f64,
}

impl Group {
    /// Both groups as one. They are brought near 1 first, so any finite values stay in range.
    pub fn merge(self, other: Self) -> Self {
        let sizes = [self.mean, other.mean, self.deviation, other.deviation].map(f64::abs);
        let unit = sizes.into_iter().fold(0.0, f64::max).power_of_two();
        let state = |Self { count, mean, deviation }| MomentState {
            count,
            centre: mean / unit,
            sum: 0.0,
            squares: (deviation / unit).powi(2) * count,
        };
        let MomentState { count, centre, sum, squares } =
            Moments::<f64, false>::merge(state(self), state(other));
        Self {
            count,
            mean: (centre + sum / count) * unit,
            deviation: (squares / count).sqrt() * unit,
        }
    }
}
