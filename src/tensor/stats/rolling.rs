//! Statistics of every window along an axis, in time that does not depend on the window's length.
//!
//! The method is van Herk's, and Gil and Werman's. The axis is cut into blocks as long as a window, so each
//! window is the end of one block and the start of the next. Running totals backwards through the one and
//! forwards through the other give both parts for all windows. Nothing is ever subtracted from a total, so an
//! element cannot affect a window that does not hold it.
//!
//! The last element of a block, its *pivot*, is in every window that starts in the block. Both runs start
//! from it, and the variance takes its deviations from it.

use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float, FloatLimits, Inexact, Real};
use crate::base::error::{Error, Result};
use crate::base::layout::{Order, Position};
use crate::device::Device;
use crate::graph::IndexCheck;
use crate::ir::Reducer;
use crate::tensor::shape::join::concat;
use crate::tensor::{PadMode, Tensor};

/// Up to this many windows, or windows this long, are quicker to reduce one by one.
const MAX_DIRECT: usize = 8;
/// On a GPU, so are sums of windows this long, because neighbours share their loads.
const MAX_DIRECT_SUM: usize = 64;
/// A larger tensor is done in parts of about this many elements, which bounds the memory for the totals.
const PART_LEN: usize = 1 << 23;

/// The windows of a tensor along one axis, from [`Tensor::rolling`].
///
/// Each method gives one result for each window. NaN, an infinity or an outlier affects only the windows that
/// hold it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rolling<T: Element, D: Device> {
    x: Tensor<T, D>,
    window: usize,
    axis: usize,
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Prepares statistics of each run of `window` neighbours along `axis`. An axis of length `n` has
    /// `n - window + 1` of them, so the results lack the NaNs that pandas puts first.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let prices = tensor![1.0, 3.0, 2.0, 6.0];
    /// assert_eq!(prices.rolling(2, 0)?.mean()?, tensor![2.0, 2.5, 4.0]);
    /// assert_eq!(prices.rolling(3, 0)?.max()?, tensor![3.0, 6.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `window` is 0, or longer than the axis.
    #[doc(alias("moving_average", "maximum_filter1d", "uniform_filter1d"))]
    pub fn rolling(&self, window: usize, axis: impl Position) -> Result<Rolling<T, D>> {
        call("rolling", &[self]).run(|| {
            let axis = self.axis(axis)?;
            if window == 0 || window > self.shape()[axis] {
                let reason = format!(
                    "a window of length {window} does not fit axis {axis} of shape {:?}",
                    self.shape()
                );
                return Err(Error::argument(reason));
            }
            Ok(Rolling { x: self.clone(), window, axis })
        })
    }
}

impl<T: Element, D: Device> Rolling<T, D> {
    fn count(&self) -> usize {
        self.x.shape()[self.axis] - self.window + 1
    }

    fn of<U: Element>(&self, x: Tensor<U, D>) -> Rolling<U, D> {
        Rolling { x, window: self.window, axis: self.axis }
    }

    fn max_direct_sum(&self) -> usize {
        if self.x.core.backend().is_host() { MAX_DIRECT } else { MAX_DIRECT_SUM }
    }

    /// Gives few or short windows to `directly`, as a last axis, and all others to `by_blocks`.
    fn compute<U: Element>(
        &self,
        name: &'static str,
        max_direct: usize,
        directly: &dyn Fn(Tensor<T, D>) -> Result<Tensor<U, D>>,
        by_blocks: &dyn Fn(&Self) -> Result<Tensor<U, D>>,
    ) -> Result<Tensor<U, D>> {
        call(name, &[&self.x]).run(|| {
            let (x, count) = (&self.x, self.count());
            if x.is_empty() || self.window <= max_direct || count <= MAX_DIRECT {
                return directly(x.windows(self.window, self.axis)?);
            }
            // Parts along the windows' own axis overlap, and so must be several windows long.
            let pieces = |axis: usize| {
                if axis == self.axis { count / (4 * self.window) } else { x.shape()[axis] }
            };
            let axis = (0..x.rank()).max_by_key(|&axis| pieces(axis)).expect("there is an axis");
            let parts = (x.numel() / PART_LEN).min(pieces(axis));
            if parts < 2 {
                return by_blocks(&self.of(x.eval()?))?.to_order(Order::RowMajor)?.eval();
            }
            let (len, overlap) =
                if axis == self.axis { (count, self.window - 1) } else { (x.shape()[axis], 0) };
            let step = len.div_ceil(parts);
            let part = |start: usize| {
                by_blocks(
                    &self.of(x.narrowed(axis, start..len.min(start + step) + overlap).eval()?),
                )?
                .eval()
            };
            concat((0..len).step_by(step).map(part).collect::<Result<Vec<_>>>()?, axis)
        })
    }

    /// The blocks in which windows start, all reversed, and those in which they end. Each begins with its pivot,
    /// and runs along a new axis after the windows' own.
    fn blocks(&self) -> Result<[Tensor<T, D>; 2]> {
        let Self { ref x, window, axis } = *self;
        let (blocks, mut shape) = (self.count().div_ceil(window), x.shape().to_vec());
        shape.splice(axis..=axis, [blocks, window]);
        let ends = x.narrowed(axis, window - 1..x.shape()[axis]);
        let ends = ends.padded_along(axis, (0, blocks * window - self.count()), PadMode::Edge)?;
        Ok([
            x.narrowed(axis, 0..blocks * window).flip(axis)?.reshape(&shape[..])?,
            ends.reshape(shape)?,
        ])
    }

    /// The totals of the two parts of each window, from the terms of [`Self::blocks`].
    fn totals<U: Element, V: Element>(
        &self,
        reducer: Reducer,
        [starts, ends]: [Tensor<U, D>; 2],
    ) -> Result<[Tensor<V, D>; 2]> {
        let (axis, mut shape) = (self.axis, self.x.shape().to_vec());
        shape[axis] = starts.shape()[axis] * self.window;
        let running =
            |terms: Tensor<U, D>| terms.scanned::<V>(reducer, axis + 1)?.reshape(&shape[..]);
        Ok([running(starts)?.flip(axis)?, running(ends)?]
            .map(|totals| totals.narrowed(axis, 0..self.count())))
    }

    fn sums(&self) -> Result<Tensor<T::Sum, D>> {
        let [starts, ends] = self.blocks()?;
        let is_pivot = self
            .x
            .index_range(0, self.window)?
            .along_axis(self.axis + 1, ends.rank())
            .broadcast_to(ends.shape())?
            .equal(0)?;
        let [first, second] =
            self.totals(Reducer::Sum, [starts, is_pivot.select(T::default(), ends)?])?;
        Ok(first + second)
    }

    /// The sum of each window, with the result type of [`Tensor::sum`].
    pub fn sum(&self) -> Result<Tensor<T::Sum, D>> {
        self.compute("rolling sum", self.max_direct_sum(), &|windows| windows.sum(-1), &|own| {
            match T::DTYPE.is_half() {
                true => Ok(own.of(own.x.cast::<f32>()).sums()?.cast()),
                false => own.sums(),
            }
        })
    }
}

impl<T: Real, D: Device> Rolling<T, D> {
    /// The smallest element of each window, or NaN if it holds one.
    pub fn min(&self) -> Result<Tensor<T, D>> {
        self.compute("rolling min", MAX_DIRECT, &|windows| windows.min(-1), &|own| {
            own.totals(Reducer::Min, own.blocks()?)
                .and_then(|[first, second]| first.minimum(second))
        })
    }

    /// The largest element of each window, or NaN if it holds one.
    pub fn max(&self) -> Result<Tensor<T, D>> {
        self.compute("rolling max", MAX_DIRECT, &|windows| windows.max(-1), &|own| {
            own.totals(Reducer::Max, own.blocks()?)
                .and_then(|[first, second]| first.maximum(second))
        })
    }
}

impl<T: Inexact, D: Device> Rolling<T, D> {
    /// The mean of each window.
    pub fn mean(&self) -> Result<Tensor<T, D>> {
        fn means<W: Float, D: Device>(own: Rolling<W, D>) -> Result<Tensor<W, D>> {
            // Scaling by a power of two keeps the sums of huge elements finite.
            let shrink = (own.window.next_power_of_two() as f64).recip();
            Ok(own.of(&own.x * W::of(shrink)).sums()? / W::of(own.window as f64 * shrink))
        }
        self.compute("rolling mean", self.max_direct_sum(), &|windows| windows.mean(-1), &|own| {
            own.x.map_parts(|part| match part.has_f64() {
                true => Ok(means(own.of(part.cast::<f64>()))?.cast()),
                false => Ok(means(own.of(part.cast::<f32>()))?.cast()),
            })
        })
    }

    /// The variance of each window, with the `ddof` of [`Tensor::var`]. The default of pandas is 1.
    pub fn var(&self, ddof: usize) -> Result<Tensor<T::Part, D>> {
        self.compute("rolling var", MAX_DIRECT, &|windows| windows.var(-1, ddof), &|own| {
            own.dispersion(ddof, false)
        })
    }

    /// The standard deviation of each window, which is the square root of [`var`](Self::var).
    pub fn std(&self, ddof: usize) -> Result<Tensor<T::Part, D>> {
        self.compute("rolling std", MAX_DIRECT, &|windows| windows.std(-1, ddof), &|own| {
            own.dispersion(ddof, true)
        })
    }

    fn dispersion(&self, ddof: usize, takes_root: bool) -> Result<Tensor<T::Part, D>> {
        match self.x.has_f64() {
            true => self.dispersion_in::<f64>(ddof, takes_root),
            false => self.dispersion_in::<f32>(ddof, takes_root),
        }
    }

    /// Windows whose squares leave the range of `W` take their results from scaled elements.
    fn dispersion_in<W: FloatLimits>(
        &self,
        ddof: usize,
        takes_root: bool,
    ) -> Result<Tensor<T::Part, D>> {
        let squares_at = |scale: W| {
            let of_part = |part: Tensor<T::Part, D>| self.of(part).squared_deviations(scale);
            let squares = of_part(self.x.re())?;
            if T::DTYPE.is_complex() { squares.try_add(of_part(self.x.im())?) } else { Ok(squares) }
        };
        let finish = |squares: Tensor<W, D>| {
            let variance = squares / W::of(self.window.saturating_sub(ddof) as f64);
            if takes_root { variance.sqrt() } else { variance }
        };
        let squares = squares_at(W::one())?;
        if !self.may_have_extremes::<W>()? {
            return Ok(finish(squares).cast());
        }
        let rescaled = |scale: W| {
            let found = finish(squares_at(scale)?) / scale;
            if takes_root { found } else { found / scale }.eval()
        };
        let squares = squares.eval()?;
        let plain = squares
            .less(W::SMALL_SQUARES)?
            .select(rescaled(W::SCALE_UP)?, finish(squares.clone()))?;
        Ok(squares.is_finite().select(plain, rescaled(W::SCALE_DOWN)?)?.cast())
    }

    /// Whether some element's square is near an end of the range of `W`. A graph cannot wait for that answer.
    fn may_have_extremes<W: FloatLimits>(&self) -> Result<bool> {
        if W::DTYPE == DType::F64 && T::DTYPE.part() != DType::F64 {
            return Ok(false);
        }
        let (low, backend) = (W::SMALL_SQUARES.sqrt(), self.x.core.backend());
        let is_extreme = |part: Tensor<T::Part, D>| {
            let size = part.cast::<W>().abs();
            let is_tiny = size.less(low)? & size.greater(W::zero())?;
            (is_tiny | size.greater(low.recip())? & size.is_finite()).any(..)?.item()
        };
        Ok(IndexCheck::are_deferred(backend)
            || is_extreme(self.x.re())?
            || T::DTYPE.is_complex() && is_extreme(self.x.im())?)
    }
}

impl<T: Float, D: Device> Rolling<T, D> {
    /// The sum of each window's squared deviations from its mean, each times `scale`. The pivot is one of its elements, so the
    /// subtraction here cancels at most a factor of the window's length.
    fn squared_deviations<W: Float>(&self, scale: W) -> Result<Tensor<W, D>> {
        let total = |term: fn(Tensor<W, D>) -> Tensor<W, D>| {
            let deviations = |block: Tensor<T, D>| {
                let pivots = block.narrowed(self.axis + 1, 0..1).broadcast_to(block.shape())?;
                let (block, pivots) = (block.cast::<W>(), pivots.cast::<W>());
                // Huge elements must shrink before they are subtracted, and must not grow.
                Ok::<_, Error>(term(match scale {
                    _ if scale.is_one() => block - pivots,
                    _ if scale < W::one() => block * scale - pivots * scale,
                    _ => (block - pivots) * scale,
                }))
            };
            let [starts, ends] = self.blocks()?.map(deviations);
            self.totals::<W, W>(Reducer::Sum, [starts?, ends?])
                .map(|[first, second]| first + second)
        };
        let (sum, squares) =
            (total(|deviations| deviations)?, total(|deviations| deviations.square())?);
        Ok((squares - &sum * (&sum / W::of(self.window as f64))).relu())
    }
}
