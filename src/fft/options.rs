//! The options of a transform, and the checks on its lengths.

use crate::backend::TransformKind;
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Shape};

/// Which direction divides by the number of points `n`. These are the values of NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse transform does.
    #[default]
    Backward,
    /// Both divide by `sqrt(n)`, so a transform keeps the sum of the squared moduli.
    Ortho,
    /// The forward transform does.
    Forward,
}

/// The options of [`fft_with`](super::fft_with) and the other transforms.
///
/// ```
/// # use strida::{fft::{self, FftOptions, Norm}, prelude::*};
/// let options = FftOptions::new().norm(Norm::Forward).lengths([4]);
/// assert_eq!(fft::fft_with(&tensor![8.0], 0, options)?.re(), tensor![2.0, 2.0, 2.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct FftOptions {
    norm: Norm,
    lengths: Option<Dims>,
}

impl FftOptions {
    /// NumPy's defaults: the axes keep their lengths, and the inverse divides by them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which direction divides by the number of points.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// The number of points along each transformed axis. The input is first cut short, or extended with
    /// zeros, to suit them.
    #[doc(alias("n", "s"))]
    pub fn lengths(self, lengths: impl Shape) -> Self {
        Self { lengths: Some(lengths.extents().into()), ..self }
    }

    /// The number of points along each of `axes`. `points` are the lengths that were given for a real result.
    pub(super) fn lengths_of(
        &self,
        kind: TransformKind,
        shape: &[usize],
        axes: &[usize],
        points: &[i128],
    ) -> Result<Dims> {
        let refuse = |reason: String| Err(Error::argument(reason));
        let Some(&last) = axes.last() else {
            return refuse(format!("no axis of shape {shape:?} is given to transform"));
        };
        let mut lengths =
            self.lengths.clone().unwrap_or_else(|| axes.iter().map(|&axis| shape[axis]).collect());
        if lengths.len() != axes.len() {
            return refuse(format!("{} lengths are given for {} axes", lengths.len(), axes.len()));
        } else if let Some(axis) =
            axes.iter().zip(&lengths).find(|own| shape[*own.0] == 0 || *own.1 == 0)
        {
            return refuse(format!(
                "axis {} of shape {shape:?} would be a transform of length 0",
                axis.0
            ));
        } else if kind != TransformKind::ToReal {
            return Ok(lengths);
        }
        let (bins, n) =
            (shape[last], points.last().and_then(|&n| usize::try_from(n).ok()).unwrap_or(0));
        if self.lengths.is_none() {
            if n == 0 || n / 2 + 1 != bins {
                let even = if bins > 1 { format!("{} or ", 2 * bins - 2) } else { String::new() };
                let given = points.last().map_or("none".into(), i128::to_string);
                return refuse(format!(
                    "axis {last} has {bins} frequencies, so n must be {even}{}, not {given}",
                    2 * bins - 1
                ));
            }
            lengths[axes.len() - 1] = n;
        }
        let wanted = &lengths[if points.len() == 1 { axes.len() - 1 } else { 0 }..];
        match wanted.iter().map(|&len| len as i128).eq(points.iter().copied()) {
            true => Ok(lengths),
            false => refuse(format!(
                "n is {points:?}, but axes {axes:?} of the result have the lengths {:?}",
                &lengths[..]
            )),
        }
    }

    /// What a transform's result is divided by, if by anything.
    pub(super) fn divisor(&self, kind: TransformKind, lengths: &[usize]) -> Option<f64> {
        let points: f64 = lengths.iter().map(|&len| len as f64).product();
        match (self.norm, matches!(kind, TransformKind::Forward | TransformKind::FromReal)) {
            (Norm::Ortho, _) => Some(points.sqrt()),
            (Norm::Forward, true) | (Norm::Backward, false) => Some(points),
            _ => None,
        }
    }
}
