//! The state of each reducer, and how two states are merged. `kernels/fused/reducers.h` is the GPU
//! version.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use super::lanes::{LANES, merge_ways, push_rows};
use super::range::{Scale, trace_of};
use super::totals::{Extreme, beats, worst};
use crate::backend::cpu::interpreter::math::FloatMath;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::base::dtype::{Element, FloatLimits, Real, is_nan};
use crate::ir::{Reducer, Reduction};

/// A reducer. Parts of the input are folded into separate states, which are then merged.
pub(crate) trait Fold {
    type Input: Element;
    type State: Copy + Send + Sync;
    type Output: Element;
    /// Whether it has [`Self::push_product`].
    const TAKES_PRODUCTS: bool = false;

    fn empty() -> Self::State;

    /// Adds the element at `position` along the reduced axes to the state.
    fn push(state: Self::State, x: Self::Input, position: usize) -> Self::State;

    fn push_product(_state: Self::State, _x: Self::Input, _y: Self::Input) -> Self::State {
        unreachable!("only a sum is given products")
    }

    fn merge(a: Self::State, b: Self::State) -> Self::State;

    /// Adds one or more consecutive elements to a state at once, if that is faster than lanes and gives
    /// the same. A state that records a position must have this.
    fn push_run(_state: Self::State, _run: &[Self::Input], _first: usize) -> Option<Self::State> {
        None
    }

    /// Gives each lane its element of each step, if there is a quicker way than `push` that gives the same.
    /// Returns whether it did.
    fn push_steps(_lanes: &mut [Self::State], _steps: &[[Self::Input; LANES]]) -> bool {
        false
    }

    /// Adds `by` to any position that the state records.
    fn shifted(state: Self::State, _by: usize) -> Self::State {
        state
    }

    /// The scale at which to repeat the reduction, if this state has overflowed or underflowed.
    fn scale_for(_state: Self::State) -> Scale {
        Scale::One
    }

    /// Computes the outputs from the final state, and undoes the `scale` that the elements were
    /// multiplied by.
    fn finish(
        state: Self::State,
        count: usize,
        reduction: &Reduction,
        scale: Scale,
    ) -> [Self::Output; 2];
}

/// Runs `$body` with `$F` naming the [`Fold`] of a reducer, for elements of its working type.
macro_rules! with_fold {
    ($reducer:expr, $dtype:expr, $F:ident => $body:expr) => {{
        use $crate::backend::cpu::kernels::reductions::{folds::*, totals::*};
        use $crate::ir::Reducer;
        let dtype: DType = $dtype;
        macro_rules! with {
            ($Fold:ty) => {{
                type $F = $Fold;
                $body
            }};
        }
        macro_rules! on_floats {
            ($T:ident => $Fold:ty) => {
                with_types!(dtype, $T => with!($Fold); F32 f32, F64 f64)
            };
        }
        macro_rules! on_wide_types {
            ($T:ident => $Fold:ty) => {
                with_types!(dtype, $T => with!($Fold); F32 f32, F64 f64, I64 i64, U64 u64)
            };
        }
        macro_rules! on_all_types {
            ($T:ident => $Fold:ty) => {
                with_types!(if dtype == DType::Bool { DType::U8 } else { dtype }, $T => with!($Fold); F32 f32, F64 f64, U8 u8, U16 u16, I16 i16, I32 i32, U64 u64, I64 i64)
            };
        }
        match $reducer {
            Reducer::Sum | Reducer::Mean if !dtype.is_float() => with!(WrappingSum),
            Reducer::Sum | Reducer::BoundedSum | Reducer::Mean => on_floats!(T => Sum<T, false>),
            Reducer::Prod if dtype.is_float() => on_floats!(T => Prod<T>),
            Reducer::Prod => with!(WrappingProd),
            Reducer::Norm => on_floats!(T => Sum<T, true>),
            Reducer::Min => on_all_types!(T => Extreme<T, false>),
            Reducer::Max => on_all_types!(T => Extreme<T, true>),
            Reducer::NanMin => on_floats!(T => NanExtreme<T, false>),
            Reducer::NanMax => on_floats!(T => NanExtreme<T, true>),
            Reducer::ArgMin => on_wide_types!(T => ArgExtreme<T, false>),
            Reducer::ArgMax => on_wide_types!(T => ArgExtreme<T, true>),
            Reducer::Moments => on_floats!(T => Moments<T, false>),
            Reducer::NanMoments => on_floats!(T => Moments<T, true>),
            Reducer::SumOfPowers => unreachable!("the host's softmax takes two reductions"),
        }
    }};
}

pub(super) use with_fold;

/// A sum of floats, or with `SQUARES` the root of the sum of their squares. A mean is a sum too.
pub(super) struct Sum<T, const SQUARES: bool>(PhantomData<T>);

impl<T: FloatLimits, const SQUARES: bool> Fold for Sum<T, SQUARES> {
    type Input = T;
    type State = T;
    type Output = T;
    const TAKES_PRODUCTS: bool = !SQUARES;

    fn empty() -> T {
        T::zero()
    }

    #[inline(always)]
    fn push(sum: T, x: T, _: usize) -> T {
        sum + if SQUARES { x * x + trace_of(x) } else { x }
    }

    /// The product is rounded first, as it would be if it were stored.
    #[inline(always)]
    fn push_product(sum: T, x: T, y: T) -> T {
        Self::push(sum, x * y, 0)
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        a + b
    }

    fn scale_for(sum: T) -> Scale {
        if SQUARES { Scale::for_squares(sum) } else { Scale::for_sum(sum) }
    }

    #[inline]
    fn finish(sum: T, count: usize, reduction: &Reduction, scale: Scale) -> [T; 2] {
        let result = match reduction.reducer {
            Reducer::Norm => sum.sqrt(),
            Reducer::Mean => sum / T::of(count as f64),
            _ => sum,
        };
        [scale.undo(result); 2]
    }
}

/// The position of the first NaN, or if there is none, of the first maximum or minimum.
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

    /// Lanes of pairs do not vectorise. Finding the extreme does, and so does looking for it.
    fn push_run(state: Self::State, run: &[T], first: usize) -> Option<Self::State> {
        const CHUNK: usize = 32;
        // One chain of comparisons takes less time than merging the lanes of so few elements.
        if run.len() <= 2 * CHUNK && !run.iter().fold(false, |any, &x| any | is_nan(x)) {
            let best = run.iter().zip(first..).fold((run[0], first), |best, (&x, position)| {
                select_unpredictable(beats::<T, LARGEST>(x, best.0), (x, position), best)
            });
            return Some(Self::merge(state, best));
        }
        let mut lanes = [worst::<T, LARGEST>(); CHUNK];
        push_rows::<Extreme<T, LARGEST>>(&mut lanes, run, 0, CHUNK);
        merge_ways::<Extreme<T, LARGEST>>(&mut lanes, 1);
        let is_best = |&x: &T| (x == lanes[0]) | is_nan(x);
        if Self::merge(state, (lanes[0], first)).1 == state.1 {
            return Some(state);
        }
        let skipped = CHUNK
            * run
                .chunks(CHUNK)
                .position(|chunk| chunk.iter().fold(false, |any, x| any | is_best(x)))?;
        Some((lanes[0], first + skipped + run[skipped..].iter().position(is_best)?))
    }

    fn shifted((best, position): Self::State, by: usize) -> Self::State {
        (best, position.saturating_add(by))
    }

    fn finish((_, position): Self::State, _: usize, _: &Reduction, _: Scale) -> [i64; 2] {
        [position as i64; 2]
    }
}

/// The mean and the variance in one pass, by the updates of Youngs and Cramer and of Chan, Golub
/// and LeVeque. Sums are taken relative to a centre near the data, so a large mean causes no
/// cancellation.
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

impl<T: FloatLimits, const SKIPS_NAN: bool> Fold for Moments<T, SKIPS_NAN> {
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
        let deviation = count * (x - centre) - sum;
        let pairs = if is_first { T::one() } else { count * state.count };
        let squares = state.squares + deviation * (deviation / pairs) + trace_of(deviation);
        if SKIPS_NAN && x.is_nan() { state } else { MomentState { count, centre, sum, squares } }
    }

    /// With an array for each field, a step need not take the states apart and put them together again.
    fn push_steps(lanes: &mut [MomentState<T>], steps: &[[T; LANES]]) -> bool {
        with_simd(
            #[inline(always)]
            || {
                let (lanes, mut fields) = (&mut lanes[..LANES], [[T::zero(); LANES]; 4]);
                let get = |fields: &[[T; LANES]; 4], at: usize| {
                    let [count, centre, sum, squares] = fields;
                    MomentState {
                        count: count[at],
                        centre: centre[at],
                        sum: sum[at],
                        squares: squares[at],
                    }
                };
                let set = |fields: &mut [[T; LANES]; 4], at: usize, state: MomentState<T>| {
                    let [count, centre, sum, squares] = fields;
                    MomentState {
                        count: count[at],
                        centre: centre[at],
                        sum: sum[at],
                        squares: squares[at],
                    } = state;
                };
                (0..LANES).for_each(|at| set(&mut fields, at, lanes[at]));
                for step in steps {
                    for (at, &x) in step.iter().enumerate() {
                        let state = Self::push(get(&fields, at), x, 0);
                        set(&mut fields, at, state);
                    }
                }
                (0..LANES).for_each(|at| lanes[at] = get(&fields, at));
            },
        );
        true
    }

    #[inline(always)]
    fn merge(a: MomentState<T>, b: MomentState<T>) -> MomentState<T> {
        if a.count.is_zero() || b.count.is_zero() {
            return if a.count.is_zero() { b } else { a };
        }
        let count = a.count + b.count;
        let (a_offset, b_share) = (a.sum / a.count, b.count / count);
        let gap = (b.centre - a.centre) + (b.sum / b.count - a_offset);
        let mean = a.centre + (a_offset + gap * b_share);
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
pub(crate) struct GroupStats {
    pub count: f64,
    pub mean: f64,
    pub deviation: f64,
}

impl GroupStats {
    /// The statistics of both groups together. The values are scaled to near 1 first, so finite
    /// values cannot overflow.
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
