//! Launches Fourier transforms and correlations, on dense tensors.

use crate::backend::{
    Buffer, Correlation, Fft, Job, Transform, TransformKind, TransformShape, same_backend,
};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order, check_size};
use crate::graph::core::Core;
use crate::ir::ComplexOp;

impl Core {
    /// Transforms the axes from `first` on. The result is row-major, or column-major if `shape` transposes.
    pub(in crate::graph) fn transform_with(
        mut self,
        library: &'static dyn Fft,
        first: usize,
        shape: TransformShape,
        factor: f64,
    ) -> Result<Self> {
        let TransformShape { kind, part, outer, ref lengths, inner, transposes } = shape;
        let (backend, last) = (self.backend(), first + lengths.len() - 1);
        let (len, bins, mut extents) =
            (lengths[lengths.len() - 1], shape.bins(), Dims::from_slice(self.shape()));
        let (from, to, dtype) = match kind {
            TransformKind::ToReal => (bins, len, part),
            _ => (len, bins, part.complex()),
        };
        assert!(
            matches!(part, DType::F32 | DType::F64)
                && self.dtype().part() == part
                && self.dtype().is_complex() == (kind != TransformKind::FromReal)
        );
        assert!(
            extents[first..last] == lengths[..last - first]
                && extents[last] == from
                && self.numel() > 0
        );
        assert!(library.takes(&shape) && lengths.len() <= TransformShape::MAX_AXES);
        let around = [&extents[..first], &extents[last + 1..]];
        assert!(around.map(|axes| axes.iter().product::<usize>()) == [outer, inner]);
        assert!(factor == 1.0 || library.scales());
        assert!(!transposes || extents.len() == 2 && last == 0);
        extents[last] = to;
        check_size(&extents)?;

        self = { self }.in_order(Order::RowMajor)?.in_memory()?;
        if !backend.is_host() && kind == TransformKind::FromReal && self.layout.offset() % 2 == 1 {
            self = self.copy_as(Layout::row_major(self.shape()))?;
        } else if !backend.is_host() && kind == TransformKind::ToReal {
            // The first write copies the elements if another tensor shares them.
            let dense = Layout::row_major(self.shape());
            for bin in [0, bins - 1].into_iter().take(2 - len % 2) {
                let region = dense.indexed(last, bin);
                let re = self
                    .view(self.place(Some(&region)))
                    .part_of(ComplexOp::Re)
                    .deferred_cast(part.complex());
                self.write(Some(&region), re.into())?;
            }
            self.make_writable()?;
        }
        assert!(self.layout.is_dense(Order::RowMajor));
        let order = if transposes { Order::ColMajor } else { Order::RowMajor };
        let layout = Layout::dense(&extents, order);
        let buffer = Buffer::allocate(backend, dtype, layout.numel())?;
        let job = Transform {
            shape,
            source: self.stored_view()?.memory,
            offset: self.layout.offset(),
            target: buffer.memory(),
            factor,
        };
        // SAFETY: `self` keeps the source alive, and has exclusive use of it if the job overwrites it. The
        // assertions cover its type and shape. The target is new, and has the result's shape.
        library.transform(&unsafe { Job::new(job) })?;
        Ok(Self::from_buffer(buffer, layout))
    }

    /// Runs a [`Correlation`] over the last two axes, which get the extents `output`. Nothing may be empty.
    pub fn correlate(
        &self,
        weights: &Self,
        before: [usize; 2],
        output: [usize; 2],
    ) -> Result<Self> {
        let (backend, dtype) = (self.backend(), self.dtype());
        assert!(matches!(dtype, DType::F32 | DType::F64 | DType::I64) && weights.dtype() == dtype);
        assert!(same_backend(weights.backend(), backend) && !output.contains(&0));
        let (leading, &input) = self.shape().split_last_chunk().expect("it holds matrices");
        let kernel = weights.shape().try_into().expect("the weights are a matrix");
        let shape = [leading, &output].concat();
        check_size(&shape)?;
        let (alive, layout) = ([self.as_row()?, weights.as_row()?], Layout::row_major(&shape));
        let buffer = Buffer::allocate(backend, dtype, layout.numel())?;
        let ([source, weights], batch) =
            (alive.each_ref().map(|row| row.0), leading.iter().product());
        let job = Correlation {
            source,
            weights,
            batch,
            input,
            kernel,
            output,
            before,
            target: buffer.memory(),
        };
        // SAFETY: `alive` keeps the inputs alive, and the extents are theirs. The target is new, and has the
        // result's shape.
        backend.correlate(&unsafe { Job::new(job) })?;
        Ok(Self::from_buffer(buffer, layout))
    }
}
