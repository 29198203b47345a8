//! Fourier transforms along any axes, as a few calls of a library that takes only adjacent ones.

use crate::backend::{Fft, TransformKind, TransformShape, cpu};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout};
use crate::graph::core::Core;
use crate::graph::function::Function;
use crate::graph::node::Pending;

impl Core {
    /// Transforms a tensor that is not empty along `axes`, without dividing by their lengths. The last of
    /// them is the one on which real numbers have fewer frequencies, and `len` is its number of points.
    ///
    /// A matrix is left in the order that the last call wrote, which is the same on every device. Any other
    /// result is row-major unless this tensor is column-major. A device without a library for transforms
    /// sends the tensor to the host.
    ///
    /// If the last call can multiply its results by `factor`, it takes that. Otherwise the caller must.
    pub fn transform(
        self,
        kind: TransformKind,
        axes: &[usize],
        len: usize,
        factor: &mut Option<f64>,
    ) -> Result<Self> {
        let (backend, order) = (self.backend(), self.result_order());
        let Some(library) = backend.capabilities().fft else {
            return self.to(cpu::backend())?.transform(kind, axes, len, factor)?.to(backend);
        };
        let (&last, others) = axes.split_last().expect("there is an axis");
        let (mut x, mut left) = (self, Dims::from_slice(others));
        match kind {
            TransformKind::FromReal => {
                x = x.transform_some(library, kind, &mut left, Some((last, len)), false, factor)?
            }
            TransformKind::ToReal => {}
            _ => left.push(last),
        }
        let is_forward = matches!(kind, TransformKind::Forward | TransformKind::FromReal);
        left.retain(|axis| x.shape()[*axis] > 1);
        while !left.is_empty() {
            let is_final = kind != TransformKind::ToReal;
            let kind = if is_forward { TransformKind::Forward } else { TransformKind::Inverse };
            x = x.transform_some(library, kind, &mut left, None, is_final, factor)?;
        }
        if kind == TransformKind::ToReal {
            x = x.transform_some(library, kind, &mut left, Some((last, len)), false, factor)?;
        }
        let order = if x.shape().len() == 2 { x.result_order() } else { order };
        if x.layout.is_dense(order) {
            return Ok(x);
        }
        let (dtype, dense) = (x.dtype(), Layout::dense(x.shape(), order));
        Ok(Self::deferred(backend, dtype, Pending::new(dense, Function::Cast, [x.into()])))
    }

    /// Transforms as many of the axes in `left` as one call can take, and removes them from that list. A
    /// `real` axis, which is given with its length, is transformed in any case.
    ///
    /// A complex transform `is_final` if no real one follows. It then writes a matrix's columns as dense lines,
    /// which is quicker.
    fn transform_some(
        mut self,
        library: &'static dyn Fft,
        kind: TransformKind,
        left: &mut Dims,
        real: Option<(usize, usize)>,
        is_final: bool,
        factor: &mut Option<f64>,
    ) -> Result<Self> {
        if let Some((_, 1)) = real {
            let dtype = if kind == TransformKind::ToReal {
                self.dtype().part()
            } else {
                self.dtype().complex()
            };
            return Ok(self.deferred_cast(dtype));
        }
        // Following the storage saves a copy of a transposed tensor.
        let (mut order, extents) =
            (self.layout.axes_slowest_first(), Dims::from_slice(self.shape()));
        let move_last = |order: &mut Dims, at: usize| {
            order[at..].rotate_left(1);
            order.len() - 1
        };
        let is_wanted = |axis: &usize| left.contains(axis) && extents[*axis] > 1;
        let mut last = match real {
            Some((axis, _)) => {
                let at = order.iter().position(|&own| own == axis).expect("it is an axis");
                move_last(&mut order, at)
            }
            None => order.iter().rposition(is_wanted).expect("one is left"),
        };
        let shape_of = |order: &Dims, first: usize, last: usize| {
            let count = |axes: &[usize]| axes.iter().map(|&axis| extents[axis]).product();
            let mut lengths: Dims = order[first..last].iter().map(|&axis| extents[axis]).collect();
            lengths.push(real.map_or(extents[order[last]], |real| real.1));
            let (outer, inner) = (count(&order[..first]), count(&order[last + 1..]));
            TransformShape {
                kind,
                part: self.dtype().part(),
                outer,
                lengths,
                inner,
                transposes: false,
            }
        };
        if !library.takes(&shape_of(&order, last, last)) {
            last = move_last(&mut order, last);
        }
        // A plan for both axes of a real matrix is slower than one for each.
        let (mut first, is_matrix) = (last, order.len() == 2);
        while first > 0
            && !(is_matrix && real.is_some())
            && last - first + 1 < TransformShape::MAX_AXES
            && is_wanted(&order[first - 1])
            && library.takes(&shape_of(&order, first - 1, last))
        {
            first -= 1;
        }
        let mut shape = shape_of(&order, first, last);
        shape.transposes = is_final && is_matrix && shape.inner > 1;
        left.retain(|axis| !order[first..=last].contains(axis));
        self.layout = self.layout.select_axes(order.iter().copied());
        let is_last = (real.is_some() || is_final) && left.iter().all(|&axis| extents[axis] == 1);
        let factor = factor.take_if(|_| is_last && library.scales()).unwrap_or(1.0);
        let mut result = self.transform_with(library, first, shape, factor)?;
        let places = (0..order.len())
            .map(|axis| order.iter().position(|&own| own == axis).expect("it is listed"));
        result.layout = result.layout.select_axes(places);
        Ok(result)
    }
}
