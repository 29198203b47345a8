//! The launches of `kernels/ordering/scatter.c`.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Scatter};
use crate::backend::gpu::codegen::parameters::ScatterPlan;
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Driver, reads, writes};
use crate::backend::gpu::launch::{Launch, Launches};
use crate::backend::gpu::{Gpu, THREADS};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;

fn plan(values: &Layout) -> ScatterPlan {
    let (shape, strides) = (values.shape(), values.strides());
    ScatterPlan {
        entries: shape[0],
        width: shape[1],
        offset: values.offset(),
        entry_stride: strides[0],
        column_stride: strides[1],
    }
}

impl<D: Driver> Gpu<D> {
    pub(crate) fn run_scatter(&'static self, scatter: &Job<Scatter>) -> Result<()> {
        let (dtype, mut layout) = (scatter.values.dtype, scatter.values.layout.clone());
        let (target, width) = (writes(scatter.target), layout.shape()[1]);
        let columns = reads(scatter.columns);
        let mut buffers = [
            target,
            reads(scatter.places),
            columns,
            reads(scatter.values.memory),
            reads(scatter.order),
        ];
        // Only sums of floats care what the bits mean.
        let spec = Spec::Scatter {
            dtype: if scatter.adds && dtype.is_float() { dtype } else { dtype.bits() },
        };
        if !scatter.adds {
            let launch = Launch::new(0, layout.numel().div_ceil(THREADS), &buffers, &plan(&layout));
            // SAFETY: the launch has a thread for each of the job's values.
            return self.run(unsafe { Job::new(Launches::new(spec, [launch])) });
        }

        // Everything is allocated before the target is touched.
        let (mut launches, mut scratch) = (Vec::new(), Vec::new());
        loop {
            let chunks = layout.shape()[0].div_ceil(Scatter::CHUNK);
            let mut open = [None; 2];
            if chunks > 1 {
                let places = Buffer::allocate(self, DType::I64, chunks)?;
                let sums = Buffer::allocate(self, dtype, chunks * width)?;
                open = [Some(places.memory()), Some(sums.memory())];
                scratch.push((places, sums));
            }
            let blocks = (chunks * width).div_ceil(THREADS);
            launches.push(Launch::new(
                1,
                blocks,
                &[&buffers[..], &open.map(writes)].concat(),
                &plan(&layout),
            ));
            if chunks == 1 {
                // SAFETY: each launch reads the job's lists, or the scratch that the one before it wrote.
                return self.run(unsafe { Job::new(Launches::new(spec, launches)) });
            }
            buffers = [target, reads(open[0]), columns, reads(open[1]), reads(None)];
            layout = Layout::row_major(&[chunks, width]);
        }
    }
}
