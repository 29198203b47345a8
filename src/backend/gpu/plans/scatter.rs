//! Plans the launches of `kernels/indexing/scatter.c`.
//!
//! Adding takes one launch for each level of a tree: every chunk of entries passes the sum of its
//! last run to the next launch, until one chunk is left.

use crate::backend::api::buffer::Buffer;
use crate::backend::api::indexing::Scatter;
use crate::backend::api::jobs::Job;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::ScatterPlan;
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::error::Result;
use crate::base::layout::Layout;

/// With fewer columns than this, a thread takes one entry instead of a chunk.
const MIN_WIDE_COLUMNS: usize = 8;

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

impl dyn Launcher {
    pub(crate) fn run_scatter_add(&'static self, scatter: &Job<Scatter>) -> Result<()> {
        let (dtype, mut layout) = (scatter.values.dtype, scatter.values.layout.clone());
        let (target, width) = (writes(scatter.target), layout.shape()[1]);
        let columns = reads(scatter.columns);
        let mut buffers = [
            target,
            reads(scatter.destinations),
            columns,
            reads(scatter.values.memory),
            reads(scatter.order),
        ];
        // Only float addition depends on the type. Integers share the unsigned kernel of their size.
        let place = Scatter::place_type(scatter.target_len);
        let spec =
            Spec::Scatter { place, dtype: if dtype.is_float() { dtype } else { dtype.bits() } };
        // Allocate all scratch first, so that running out of memory leaves the target unchanged.
        let (mut launches, mut scratch) = (Vec::new(), Vec::new());
        loop {
            let chunks = layout.shape()[0].div_ceil(Scatter::CHUNK);
            let mut open = [None; 2];
            if chunks > 1 {
                let destinations = Buffer::allocate(self, place, chunks)?;
                let sums = Buffer::allocate(self, dtype, chunks * width)?;
                open = [Some(destinations.memory()), Some(sums.memory())];
                scratch.push((destinations, sums));
            }
            let (entry, blocks) = match width < MIN_WIDE_COLUMNS {
                true => (1, layout.shape()[0].div_ceil(THREADS) * width),
                false => (0, (chunks * width).div_ceil(THREADS)),
            };
            launches.push(Launch::new(
                entry,
                blocks,
                &[&buffers[..], &open.map(writes)].concat(),
                &plan(&layout),
            ));
            if chunks == 1 {
                // SAFETY: the first launch reads the job's buffers. Each later launch reads scratch
                // that the previous launch wrote, and `scratch` keeps those buffers alive.
                return self.run(unsafe { Job::new(Launches::new(spec, launches)) });
            }
            buffers = [target, reads(open[0]), columns, reads(open[1]), reads(None)];
            layout = Layout::row_major(&[chunks, width]);
        }
    }
}
