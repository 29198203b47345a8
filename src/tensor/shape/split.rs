//! Taking a tensor apart into views.

use std::ops::Range;

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::{Indices, Position};
use crate::device::Device;
use crate::tensor::Tensor;

impl<T: Element, D: Device> Tensor<T, D> {
    /// Splits the tensor into views along `axis`, as NumPy's `split` does. A single number gives
    /// that many equal pieces, and a list gives the positions to cut at.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![1, 2, 3, 4];
    /// assert_eq!(x.split(2, 0)?, [tensor![1, 2], tensor![3, 4]]);
    /// assert_eq!(x.split([1, -1], 0)?, [tensor![1], tensor![2, 3], tensor![4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a number of pieces is not positive, or does not divide the
    /// extent of `axis`.
    #[doc(alias("tensor_split", "split_at", "hsplit", "vsplit"))]
    pub fn split(&self, pieces_or_cuts: impl Indices, axis: impl Position) -> Result<Vec<Self>> {
        call("split", &[self]).run(|| {
            let (axis, numbers) = (self.axis(axis)?, pieces_or_cuts.positions());
            let extent = self.shape()[axis] as i128;
            let cuts: Vec<i128> = if pieces_or_cuts.is_list() {
                numbers
                    .iter()
                    .map(|&cut| if cut < 0 { cut + extent } else { cut }.clamp(0, extent))
                    .collect()
            } else if numbers[0] > 0 && extent % numbers[0] == 0 {
                self.check_pieces(numbers[0] as usize)?;
                (1..numbers[0]).map(|piece| extent / numbers[0] * piece).collect()
            } else {
                let reason = format!(
                    "axis {axis} of shape {:?} does not have {} equal pieces",
                    self.shape(),
                    numbers[0]
                );
                return Err(Error::argument(reason));
            };
            let ranges = [0].iter().chain(&cuts).zip(cuts.iter().chain([&extent]));
            Ok(ranges
                .map(|(&start, &end)| self.piece(axis, start as usize..end.max(start) as usize))
                .collect())
        })
    }

    /// Splits the tensor into at most `count` views along `axis`, as PyTorch's `chunk` does. All
    /// pieces have the same length, except that the last may be shorter.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].chunk(2, 0)?, [tensor![1, 2], tensor![3]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `count` is 0.
    #[doc(alias = "axis_chunks_iter")]
    pub fn chunk(&self, count: usize, axis: impl Position) -> Result<Vec<Self>> {
        call("chunk", &[self]).run(|| {
            let axis = self.axis(axis)?;
            if count == 0 {
                return Err(Error::argument("it needs at least one piece"));
            }
            let extent = self.shape()[axis];
            let size = extent.div_ceil(count).max(1);
            let starts = (0..extent.max(1)).step_by(size);
            self.check_pieces(starts.len())?;
            Ok(starts.map(|start| self.piece(axis, start..extent.min(start + size))).collect())
        })
    }

    /// A view of each position along `axis`, without that axis: the reverse of [`stack`](crate::stack).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].unstack(1)?, [tensor![1, 3], tensor![2, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "unbind")]
    pub fn unstack(&self, axis: impl Position) -> Result<Vec<Self>> {
        call("unstack", &[self]).run(|| {
            let axis = self.axis(axis)?;
            let views = (0..self.shape()[axis])
                .map(|at| self.wrap_view(self.core.piece(self.layout().indexed(axis, at))));
            self.check_pieces(views.len()).map(|()| views.collect())
        })
    }

    fn piece(&self, axis: usize, range: Range<usize>) -> Self {
        self.wrap_view(self.core.piece(self.layout().narrowed(axis, range)))
    }

    /// Checks that a vector of `count` views can be allocated. An empty or broadcast tensor can
    /// have a huge axis without using any memory itself.
    fn check_pieces(&self, count: usize) -> Result<()> {
        let out_of_memory =
            |_| Error::out_of_memory("cpu", count as u128 * size_of::<Self>() as u128);
        Vec::<Self>::new().try_reserve_exact(count).map_err(out_of_memory)
    }

    /// The views of [`unstack`](Self::unstack), one at a time.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![[1, 2], [3, 4]];
    /// assert_eq!(x.axis_iter(0)?.last(), Some(tensor![3, 4]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "outer_iter")]
    pub fn axis_iter<P: Position>(
        &self,
        axis: P,
    ) -> Result<impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + use<T, D, P>> {
        call("axis_iter", &[self]).run(|| {
            let (axis, whole) = (self.axis(axis)?, self.wrap_view(self.core.clone()));
            Ok(AxisIter { positions: 0..self.shape()[axis], whole, axis })
        })
    }
}

/// Unlike a mapped range, this does not make the views that it skips.
struct AxisIter<T: Element, D: Device> {
    whole: Tensor<T, D>,
    axis: usize,
    positions: Range<usize>,
}

impl<T: Element, D: Device> AxisIter<T, D> {
    fn view(&self, at: usize) -> Tensor<T, D> {
        let core = self.whole.core.part(self.whole.layout().indexed(self.axis, at));
        Tensor { lineage: self.whole.lineage.of_sibling(), ..self.whole.wrap(core) }
    }
}

impl<T: Element, D: Device> Iterator for AxisIter<T, D> {
    type Item = Tensor<T, D>;

    fn next(&mut self) -> Option<Self::Item> {
        self.positions.next().map(|at| self.view(at))
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.positions.nth(skipped).map(|at| self.view(at))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}

impl<T: Element, D: Device> DoubleEndedIterator for AxisIter<T, D> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.positions.next_back().map(|at| self.view(at))
    }
}

impl<T: Element, D: Device> ExactSizeIterator for AxisIter<T, D> {}
