//! The public device handles, with their configuration, metrics and profiles.

mod any;
mod choice;
mod config;
mod cpu;
mod cuda;
mod discovery;
mod handle;
mod metrics;
mod name;
mod opencl;
mod profile;
mod traits;

pub use self::any::AnyDevice;
pub use self::config::Config;
pub use self::cpu::Cpu;
pub use self::cuda::Cuda;
pub use self::discovery::{Devices, Unavailable, devices};
pub use self::metrics::{KindMetrics, Metrics};
pub use self::opencl::OpenCl;
pub use self::profile::{CallTotal, Operation, Profile};
pub use self::traits::Device;
pub(crate) use self::traits::{backend_of, precision_of};
