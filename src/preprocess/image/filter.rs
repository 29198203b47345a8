//! Resizes one axis. Each output position is a weighted sum of a few input positions, called taps.

use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// A wider filter is applied in parts, whose sums are added as a tree.
const MAX_TAPS: usize = 64;

/// How the weight of a tap falls off with its distance.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Curve {
    Triangle,
    /// Keys's cubic with `a = -0.5`.
    Cubic,
}

impl Curve {
    fn radius(self) -> f64 {
        if self == Self::Cubic { 2.0 } else { 1.0 }
    }

    fn at(self, x: f64) -> f64 {
        match self {
            Self::Triangle => (1.0 - x).max(0.0),
            Self::Cubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Cubic if x < 2.0 => ((-0.5 * x + 2.5) * x - 4.0) * x + 2.0,
            Self::Cubic => 0.0,
        }
    }
}

pub(super) struct Filter<W: Float, D: Device> {
    axis: usize,
    new: usize,
    /// The first tap of each part of each output position, and the weights from there on.
    starts: Tensor<u32, D>,
    weights: Tensor<W, D>,
}

impl<W: Float, D: Device> Filter<W, D> {
    pub fn new(curve: Curve, axis: usize, [old, new]: [usize; 2], device: &D) -> Result<Self> {
        let scale = old as f64 / new as f64;
        // The curve widens when shrinking, so that every input position counts.
        let radius = curve.radius() * scale.max(1.0);
        let taps = ((2.0 * radius).ceil() as usize).min(old);
        let (parts, width) = (taps.div_ceil(MAX_TAPS), taps.min(MAX_TAPS));
        let (mut starts, mut weights, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for place in 0..new {
            let first = (((place as f64 + 0.5) * scale - radius + 0.5) as usize).min(old - taps);
            // Integer arithmetic gives a tap where the curve is zero a weight of exactly zero.
            let distance = |source: usize| ((2 * source + 1) * new).abs_diff((2 * place + 1) * old);
            let share = |source| curve.at(distance(source) as f64 / (2 * old.max(new)) as f64);
            shares.clear();
            shares.extend((first..first + taps).map(share));
            let total: f64 = shares.iter().sum();
            for own in (0..taps).step_by(width) {
                // The last part may overlap the one before it, and gives those taps no weight.
                let start = own.min(taps - width);
                let weight = |tap: usize| if tap < own { 0.0 } else { shares[tap] / total };
                starts.push((first + start) as u32);
                weights.extend((start..start + width).map(weight).map(W::of));
            }
        }
        let starts = Tensor::from_vec(starts, [new * parts])?.to(device)?;
        let weights = Tensor::from_vec(weights, [new * parts, width])?.to(device)?;
        Ok(Self { axis, new, starts, weights })
    }

    pub fn apply(&self, images: &Core) -> Result<Tensor<W, D>> {
        let Self { axis, new, starts, weights } = self;
        let sums = weights.wrap(images.banded_product(*axis, starts.core(), weights.core())?);
        let (parts, shape) = (starts.numel() / new, images.shape());
        if parts == 1 {
            return Ok(sums);
        }
        sums.reshape([&shape[..*axis], &[*new, parts], &shape[axis + 1..]].concat())?.sum(axis + 1)
    }
}
