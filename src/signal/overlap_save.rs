//! Filtering through Fourier transforms, by the overlap-save method.
//!
//! A product of two transforms gives a *circular* correlation, in which the kernel wraps round the end of the
//! block. So the signal is cut into blocks that overlap by the kernel's length, and the results that have
//! wrapped are dropped. Blocks of a few kernels' lengths are faster than one long transform.

use num_complex::Complex;

use super::convolve::Axis;
use super::frames;
use crate::backend::TransformKind;
use crate::base::dtype::{ComplexPart, Inexact};
use crate::base::error::Result;
use crate::device::Device;
use crate::fft::{self, FftOptions, Norm};
use crate::graph::{Core, IndexCheck};
use crate::tensor::Tensor;

/// The FFT's cost for each point and each halving of a block, and its fixed cost, in multiplications of the
/// direct method.
const POINT_COST: f64 = 24.0;
const FIXED_COST: f64 = 4e6;

/// What an element contributes to a count.
type Factor<T, D> = fn(&Tensor<T, D>) -> Tensor<T, D>;

/// The filtered axes, each with the length of its blocks.
pub(super) struct Blocks(Vec<(Axis, usize)>);

/// The next length with no prime factor above 5.
fn fast_len(least: usize) -> usize {
    let with_twos = |odd: usize| odd * least.div_ceil(odd).next_power_of_two();
    [1, 3, 5, 9, 15, 25].map(with_twos).into_iter().min().unwrap_or(least)
}

impl Blocks {
    pub fn new(axes: &[Axis]) -> Self {
        let (times, least) = if axes.len() == 1 { (4, 4096) } else { (3, 256) };
        let len = |axis: &Axis| {
            let (whole, block) = (
                axis.output + axis.kernel - 1,
                (times * axis.kernel).next_power_of_two().max(least),
            );
            if whole <= 2 * block { fast_len(whole) } else { block }
        };
        Self(axes.iter().map(|axis| (*axis, len(axis))).collect())
    }

    /// The results that one block gives, and the number of blocks.
    fn steps(&(axis, len): &(Axis, usize)) -> [usize; 2] {
        let hop = len - axis.kernel + 1;
        [hop, axis.output.div_ceil(hop)]
    }

    /// Whether this method should be faster than the direct one, for so many signals.
    pub fn are_faster(&self, batch: usize, x: &Core) -> bool {
        let product = |of: &dyn Fn(&(Axis, usize)) -> f64| self.0.iter().map(of).product::<f64>();
        // The direct method works on runs of results, with every weight that meets the input for one of them.
        let direct =
            product(&|(axis, _)| axis.output as f64 * axis.kernel.min(axis.input + 64) as f64);
        let points = product(&|own| Self::steps(own)[1] as f64 * own.1 as f64);
        let by_fft = POINT_COST * points * product(&|own| own.1 as f64).log2();
        // A GPU waits for the check of the result, and without a library it also waits for the host.
        let (backend, parts) = (x.backend(), if x.dtype().is_complex() { 2.0 } else { 1.0 });
        let fixed = if backend.is_host() { FIXED_COST } else { 500.0 * FIXED_COST };
        let slowness = if backend.capabilities().fft.is_some() { 1.0 } else { 50.0 };
        batch as f64 * (parts * direct - slowness * by_fft) > fixed
    }

    /// Correlates real or complex signals. Anything that is not finite spoils its whole block.
    fn correlate<T: Inexact<Part: ComplexPart>, D: Device>(
        &self,
        x: &Tensor<T, D>,
        weights: &Tensor<T, D>,
    ) -> Result<Tensor<T, D>> {
        let (rank, batch) = (self.0.len(), x.rank() - self.0.len());
        let (mut blocks, mut widths) = (x.clone(), vec![(0, 0); batch]);
        for (at, own @ (axis, len)) in (batch..).zip(&self.0) {
            let [hop, count] = Self::steps(own);
            let needed = (count - 1) * hop + len - axis.before;
            blocks = blocks.narrowed(at, 0..needed.min(axis.input));
            widths.push((axis.before, needed.saturating_sub(axis.input)));
        }
        blocks = blocks.pad(widths)?;
        for (at, own) in (batch..).zip(&self.0) {
            blocks = frames(&blocks, at, own.1, Self::steps(own)[0])?;
        }

        // Only the kernel's transform is divided by the length, which saves a pass over the signal.
        let (lengths, axes): (Vec<usize>, Vec<isize>) =
            self.0.iter().map(|own| own.1).zip(-(rank as isize)..).unzip();
        let divided = || FftOptions::new().norm(Norm::Forward).lengths(&lengths[..]);
        let mut sums: Tensor<T, D> = if T::DTYPE.is_complex() {
            let response = fft::fftn_with(&weights.conj(), .., divided())?.conj().eval()?;
            let product = fft::fftn(&blocks, &axes[..])? * response;
            fft::ifftn_with(&product, &axes[..], divided())?.cast()
        } else {
            let response =
                fft::rfftn_with(&weights.re(), .., divided())?.conj().contiguous()?.eval()?;
            let product = fft::rfftn(&blocks.re(), &axes[..])? * response;
            // Handing over the product saves a GPU's library a copy of it.
            let (axes, len) = (Vec::from_iter(batch + rank..batch + 2 * rank), lengths[rank - 1]);
            x.wrap(product.into_core().transform(TransformKind::ToReal, &axes, len, &mut None)?)
        };

        // Each axis of blocks goes just before the axis within them, and the two then merge.
        let mut shape = x.shape()[..batch].to_vec();
        for (number, own) in self.0.iter().enumerate() {
            let ([hop, count], within) = (Self::steps(own), batch + rank + number);
            sums = sums
                .narrowed(within, 0..hop.min(own.0.output))
                .move_axis(within, batch + 2 * number + 1)?;
            shape.push(count * hop.min(own.0.output));
        }
        let sums = sums.reshape(shape)?;
        Ok((batch..).zip(&self.0).fold(sums, |sums, (at, own)| sums.narrowed(at, 0..own.0.output)))
    }

    /// Gives what the direct method would, whatever the elements are.
    ///
    /// The finite elements are filtered alone, scaled so that no transform overflows. Two more filters then
    /// count each result's terms that are not finite, and add up their signs. The result is an infinity if
    /// those all have one sign, and NaN otherwise.
    fn correlate_carefully<T: ComplexPart, D: Device>(
        &self,
        x: &Tensor<T, D>,
        weights: &Tensor<T, D>,
    ) -> Result<Tensor<T, D>> {
        let finite = |all: &Tensor<T, D>, room: T| {
            let (finite, axes) = (
                all.is_finite().select(all, T::zero())?,
                Vec::from_iter(-(self.0.len() as isize)..0),
            );
            let unit = finite.unit(axes)?;
            let unit = if room > T::one() { (unit / room).maximum(T::one())? } else { unit };
            Result::Ok((finite / &unit, unit))
        };
        // The signal shrinks no more than the transforms need, or its quiet parts would become subnormal.
        let room = (<T as num_traits::Float>::max_value().log2().round() - T::of(48.0)).exp2();
        let ((signal, signal_unit), (kernel, kernel_unit)) =
            (finite(x, room)?, finite(weights, T::one())?);
        let sums = self.correlate(&signal, &kernel)?.times_units(&signal_unit, &kernel_unit)?;
        let [count, signs] = match x.has_f64() {
            true => self.count_specials::<f64, T, D>(x, weights)?,
            false => self.count_specials::<T, T, D>(x, weights)?,
        };
        let special = signs.abs().equal(&count)?.select(signs * T::infinity(), T::nan())?;
        count.equal(T::zero())?.select(sums, special)?.eval()
    }

    /// Counts in the type `W`, whose rounding errors must stay below one half.
    fn count_specials<W: ComplexPart, T: ComplexPart, D: Device>(
        &self,
        x: &Tensor<T, D>,
        weights: &Tensor<T, D>,
    ) -> Result<[Tensor<T, D>; 2]> {
        let (x, weights) = (&x.cast::<W>(), &weights.cast::<W>());
        let total = |factor: Factor<W, D>| {
            let special = |all: &Tensor<W, D>| all.is_finite().select(W::zero(), factor(all));
            let sums = self.correlate(&special(x)?, &factor(weights))?
                + self.correlate(&factor(x), &special(weights)?)?;
            sums.round().cast().eval()
        };
        Ok([total(Tensor::ones_like)?, total(|all| all.sign().without_nan(W::zero()))?])
    }
}

/// Correlates signals of `T` or of `Complex<T>`.
pub(super) fn filter<T: ComplexPart, D: Device>(
    x: &Core,
    weights: &Core,
    blocks: &Blocks,
    device: &D,
) -> Result<Core> {
    fn quickly<E: Inexact<Part: ComplexPart>, D: Device>(
        cores: [&Core; 2],
        blocks: &Blocks,
        device: &D,
    ) -> Result<Option<Core>> {
        // A CUDA graph cannot look at the result before it decides.
        if IndexCheck::are_deferred(cores[0].backend()) {
            return Ok(None);
        }
        let [x, weights] =
            cores.map(|core| Tensor::<E, D>::from_core(core.clone(), device.clone()));
        let sums = blocks.correlate(&x, &weights)?;
        Ok(sums.is_finite().all(..)?.item()?.then(|| sums.into_core()))
    }
    let mut carefully = |x: &Core, weights: &Core| {
        let [x, weights] =
            [x, weights].map(|core| Tensor::<T, D>::from_core(core.clone(), device.clone()));
        Ok(blocks.correlate_carefully(&x, &weights)?.into_core())
    };
    match x.dtype().is_complex() {
        true => quickly::<Complex<T>, D>([x, weights], blocks, device)?
            .map_or_else(|| x.multiply_parts(weights, &mut carefully), Ok),
        false => {
            quickly::<T, D>([x, weights], blocks, device)?.map_or_else(|| carefully(x, weights), Ok)
        }
    }
}
