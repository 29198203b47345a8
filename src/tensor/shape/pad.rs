//! Extending a tensor past its edges.

use std::ops::Range;

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout};
use crate::device::Device;
use crate::graph::{Argument, Core};
use crate::tensor::Tensor;

/// How [`Tensor::pad_with`] fills the border. Each variant shows `1 2 3` padded by 2 on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum PadMode<T> {
    /// `v v 1 2 3 v v`
    Constant(T),
    /// `1 1 1 2 3 3 3`
    Edge,
    /// `3 2 1 2 3 2 1`
    Reflect,
    /// `2 3 1 2 3 1 2`
    Wrap,
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Pads the tensor with zeros. `widths` holds one `(before, after)` pair for each axis, or a
    /// single pair for all axes.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[7]].pad([(0, 1), (2, 0)])?, tensor![[0, 0, 7], [0, 0, 0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `widths` has neither one pair nor one for each axis.
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>) -> Result<Self> {
        self.pad_with(widths, PadMode::Constant(T::default()))
    }

    /// [`pad`](Self::pad) with a choice of border values. A width may exceed the extent of its
    /// axis.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].pad_with([(2, 1)], PadMode::Reflect)?, tensor![3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `widths` has neither one pair nor one for each axis, or if a
    /// mode other than [`PadMode::Constant`] would extend an empty axis.
    pub fn pad_with(&self, widths: impl AsRef<[(usize, usize)]>, mode: PadMode<T>) -> Result<Self> {
        call("pad", &[self]).run(|| {
            let (widths, extents) = (widths.as_ref(), self.shape());
            let reject_unsupported = |why| {
                Err(Error::argument(format!(
                    "widths {widths:?} do not suit shape {extents:?}: {why}"
                )))
            };
            if widths.len() != 1 && widths.len() != self.rank() {
                return reject_unsupported("give one pair, or one for each axis");
            }
            let width = |axis: usize| widths[axis % widths.len()];
            let grown = |axis: usize| {
                extents[axis].saturating_add(width(axis).0).saturating_add(width(axis).1)
            };
            let shape: Dims = (0..self.rank()).map(grown).collect();
            let grows_from_nothing =
                extents.iter().zip(&shape).any(|(&old, &new)| old == 0 && new > 0);
            if grows_from_nothing && !matches!(mode, PadMode::Constant(_)) {
                return reject_unsupported("an empty axis has nothing to extend");
            }
            // The part that has been written once the axes before `axis` have been extended.
            let inside = |all: &Layout, axis: usize| {
                let original = |axis: usize| width(axis).0..width(axis).0 + extents[axis];
                (axis..self.rank())
                    .fold(all.clone(), |part, axis| part.narrowed(axis, original(axis)))
            };
            // SAFETY: the centre and the borders together cover every element, and each border
            // reads only elements that have already been written.
            let mut padded = unsafe { Core::unwritten(self.core.backend(), T::DTYPE, &shape)? };
            padded.write(Some(&inside(&padded.layout, 0)), (&self.core).into())?;
            for (axis, &extent) in extents.iter().enumerate() {
                let mut done = width(axis).0..width(axis).0 + extent;
                let slab = inside(&padded.layout, axis + 1);
                while done.len() < shape[axis] {
                    let (border, value) = extension(&padded, &slab, axis, extent, &done, mode);
                    done = done.start.min(border.start)..done.end.max(border.end);
                    padded.write(Some(&slab.narrowed(axis, border)), value)?;
                }
            }
            Ok(self.wrap(padded))
        })
    }
}

/// The next range to fill along `axis` of `slab`, next to the range that is `done`, and its value.
/// The axis had `extent` elements before padding.
///
/// A periodic border is a view of whole periods that are done, so a wide one doubles at each step.
fn extension<T: Element>(
    padded: &Core,
    slab: &Layout,
    axis: usize,
    extent: usize,
    done: &Range<usize>,
    mode: PadMode<T>,
) -> (Range<usize>, Argument) {
    let is_before = done.start > 0;
    let missing = if is_before { done.start } else { slab.shape()[axis] - done.end };
    let part = |start: usize, len: usize| slab.narrowed(axis, start..start + len);
    let (len, value) = match mode {
        PadMode::Constant(value) => (missing, Scalar::new(value).into()),
        PadMode::Wrap => {
            let shift = done.len() / extent * extent;
            let len = shift.min(missing);
            let start = if is_before { done.start + shift - len } else { done.end - shift };
            (len, padded.view(part(start, len)).into())
        }
        PadMode::Reflect if extent > 1 => {
            let len = ((done.len() - 1) / (extent - 1) * (extent - 1)).min(missing);
            let start = if is_before { done.start + 1 } else { done.end - 1 - len };
            (len, padded.view(part(start, len).flipped(&[axis])).into())
        }
        _ => (
            missing,
            padded.view(part(if is_before { done.start } else { done.end - 1 }, 1)).into(),
        ),
    };
    (if is_before { done.start - len..done.start } else { done.end..done.end + len }, value)
}
