//! The state of each reducer, and how two states become one. `kernels/reducers.h` is their twin.

use std::marker::PhantomData;

use crate::dtype::{Element, Float, Real};
use crate::expr::Reduction;

pub(super) trait Fold {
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

    fn finish(state: Self::State, count: usize, reduction: &Reduction) -> [Self::Output; 2];
}

/// A reducer whose state is one value like its elements.
macro_rules! plain_fold {
    ([$($generics:tt)*] $Fold:ty, $T:ty, $empty:expr, |$a:ident, $b:ident| $merged:expr
        $(, |$total:ident, $count:ident| $finished:expr)?) => {
        impl<$($generics)*> Fold for $Fold {
            type Input = $T;
            type State = $T;
            type Output = $T;

            fn empty() -> $T {
                $empty
            }

            #[inline(always)]
            fn push(state: $T, x: $T, _: usize) -> $T {
                Self::merge(state, x)
            }

            #[inline(always)]
            fn merge($a: $T, $b: $T) -> $T {
                $merged
            }

            fn finish(state: $T, _count: usize, _: &Reduction) -> [$T; 2] {
                $(let state = { let ($total, $count) = (state, _count); $finished };)?
                [state; 2]
            }
        }
    };
}

pub(super) struct Sum<T>(PhantomData<T>);
pub(super) struct Mean<T>(PhantomData<T>);
pub(super) struct Prod<T>(PhantomData<T>);
/// Signed and unsigned integers wrap to the same bits.
pub(super) struct WrappingSum;
pub(super) struct WrappingProd;
pub(super) struct Extreme<T, const LARGEST: bool>(PhantomData<T>);
pub(super) struct NanExtreme<T, const LARGEST: bool>(PhantomData<T>);

plain_fold!([T: Float] Sum<T>, T, T::zero(), |a, b| a + b);
plain_fold!([T: Float] Mean<T>, T, T::zero(), |a, b| a + b, |sum, count| sum / T::of(count as f64));
plain_fold!([T: Float] Prod<T>, T, T::one(), |a, b| a * b);
plain_fold!([] WrappingSum, u64, 0, |a, b| a.wrapping_add(b));
plain_fold!([] WrappingProd, u64, 1, |a, b| a.wrapping_mul(b));
plain_fold!([T: Real, const LARGEST: bool] Extreme<T, LARGEST>, T, worst::<T, LARGEST>(), |a, b| {
    if beats::<T, LARGEST>(b, a) | is_nan(b) { b } else { a }
});
plain_fold!([T: Float, const LARGEST: bool] NanExtreme<T, LARGEST>, T, T::nan(), |a, b| {
    if beats::<T, LARGEST>(b, a) | is_nan(a) { b } else { a }
});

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

    fn finish((_, position): Self::State, _: usize, _: &Reduction) -> [i64; 2] {
        [position as i64; 2]
    }
}

/// The mean and the variance in one pass, by the updates of Youngs and Cramer and of Chan, Golub
/// and LeVeque. Sums are taken from a centre near the data, so a large mean cancels nothing.
pub(super) struct Moments<T, const SKIPS_NAN: bool>(PhantomData<T>);

#[derive(Clone, Copy)]
pub(super) struct Spread<T> {
    count: T,
    centre: T,
    /// The sum of the elements' distances from the centre.
    sum: T,
    /// The sum of their squared distances from their mean.
    squares: T,
}

impl<T: Float, const SKIPS_NAN: bool> Fold for Moments<T, SKIPS_NAN> {
    type Input = T;
    type State = Spread<T>;
    type Output = T;

    fn empty() -> Spread<T> {
        Spread { count: T::zero(), centre: T::zero(), sum: T::zero(), squares: T::zero() }
    }

    #[inline(always)]
    fn push(state: Spread<T>, x: T, _: usize) -> Spread<T> {
        let is_first = state.count.is_zero();
        let centre = if is_first & x.is_finite() { x } else { state.centre };
        let count = state.count + T::one();
        let sum = state.sum + (x - centre);
        let lead = count * (x - centre) - sum;
        let pairs = if is_first { T::one() } else { count * state.count };
        let squares = state.squares + lead * (lead / pairs);
        if SKIPS_NAN && x.is_nan() { state } else { Spread { count, centre, sum, squares } }
    }

    #[inline(always)]
    fn merge(a: Spread<T>, b: Spread<T>) -> Spread<T> {
        if a.count.is_zero() || b.count.is_zero() {
            return if a.count.is_zero() { b } else { a };
        }
        let count = a.count + b.count;
        let (a_lean, b_share) = (a.sum / a.count, b.count / count);
        let gap = (b.centre - a.centre) + (b.sum / b.count - a_lean);
        let mean = a.centre + (a_lean + gap * b_share);
        let centre = if mean.is_finite() { mean } else { a.centre };
        let moved = |part: Spread<T>| part.sum + part.count * (part.centre - centre);
        let squares = a.squares + b.squares + gap * (gap * (a.count * b_share));
        Spread { count, centre, sum: moved(a) + moved(b), squares }
    }

    fn finish(state: Spread<T>, _: usize, reduction: &Reduction) -> [T; 2] {
        let freedom = (state.count - T::of(reduction.ddof as f64)).max(T::zero());
        let variance = state.squares / freedom;
        [
            state.centre + state.sum / state.count,
            if reduction.takes_root { variance.sqrt() } else { variance },
        ]
    }
}
