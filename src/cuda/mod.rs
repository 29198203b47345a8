//! CUDA-only features: [`Stream`]s and [`Event`]s, [`Graph`]s, and custom [`Kernel`]s.
//!
//! This module also adds [`pinned`](crate::Tensor::pinned) host memory and [raw
//! pointers](crate::Tensor::with_device_ptr) to tensors, and exposes the [raw
//! context](Cuda::raw_context) and [raw stream](Cuda::raw_stream) of a [`Cuda`] device.

mod graph;
mod kernel;
mod pinned;
mod raw;
mod stream;

pub use self::graph::Graph;
pub use self::kernel::{Kernel, Launch};
pub use self::stream::{Event, Stream};

use crate::backend::cuda as driver;
use crate::device::{Cuda, backend_of};

fn driver_of(gpu: &Cuda) -> driver::Device {
    driver::Device::of(backend_of(gpu)).expect("a CUDA handle has a CUDA back end")
}
