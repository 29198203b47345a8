//! Extending a tensor past its edges.

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, check_size};
use crate::device::Device;
use crate::graph::Core;
use crate::ir::Border;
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
    pub(crate) fn padded_along(
        &self,
        axis: usize,
        width: (usize, usize),
        mode: PadMode<T>,
    ) -> Result<Self> {
        let mut widths = vec![(0, 0); self.rank()];
        widths[axis] = width;
        if width == (0, 0) { Ok(self.clone()) } else { self.pad_with(widths, mode) }
    }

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
            check_size(&shape)?;
            let (border, fill) = match mode {
                PadMode::Constant(value) => (Border::Constant, value),
                PadMode::Edge => (Border::Edge, T::default()),
                PadMode::Reflect => (Border::Reflect, T::default()),
                PadMode::Wrap => (Border::Wrap, T::default()),
            };
            let (layout, fill) = (Layout::row_major(&shape), Scalar::new(fill));
            let before: Dims = (0..self.rank()).map(|axis| width(axis).0).collect();
            Ok(self.wrap(match self.is_empty() {
                true => Core::filled(self.core.backend(), layout, fill),
                false => self.core.shifted(border, fill, &before, layout),
            }))
        })
    }
}
