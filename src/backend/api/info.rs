//! What a device says about itself.

use std::fmt::{self, Display};

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's cores, also when they are reached through OpenCL.
    #[default]
    Cpu,
    /// A graphics processor.
    Gpu,
    /// Anything else.
    Accelerator,
}

/// Who may use an NVIDIA GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ComputeMode {
    /// Any number of processes.
    Shared,
    /// One process at a time.
    ExclusiveProcess,
    /// No process.
    Prohibited,
}

/// A device's properties, read from its driver. A property that the driver does not report is
/// `None`.
///
/// Sizes are in bytes. OpenCL calls a block a work-group, and a multiprocessor a compute unit.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that [`AnyDevice`](crate::AnyDevice) parses, such as `cuda:0`.
    pub id: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// The model.
    pub name: Option<String>,
    /// The maker.
    pub vendor: Option<String>,
    /// All of its memory.
    pub total_memory: Option<u64>,
    /// The memory that no process uses now. Our own pool counts as used.
    pub free_memory: Option<u64>,
    /// NVIDIA's major and minor architecture number.
    pub compute_capability: Option<(u32, u32)>,
    /// Multiprocessors, or the host's logical cores that this process may use.
    pub multiprocessors: Option<u64>,
    /// The clock rate in hertz: the maximum for a GPU, and the current rate for the host.
    pub clock_hz: Option<u64>,
    /// The theoretical memory bandwidth in bytes a second, from the memory's clock and bus width.
    pub memory_bandwidth: Option<u64>,
    /// The size of the L2 cache.
    pub l2_cache: Option<u64>,
    /// The shared memory that a block gets without asking for more.
    pub shared_memory_per_block: Option<u64>,
    /// The 32-bit registers that a block may use.
    pub registers_per_block: Option<u64>,
    /// The size of constant memory.
    pub constant_memory: Option<u64>,
    /// How many threads run in lockstep.
    pub warp_size: Option<u64>,
    /// The most threads in a block.
    pub max_threads_per_block: Option<u64>,
    /// The most threads along each dimension of a block.
    pub max_block_shape: Option<[u64; 3]>,
    /// The most blocks along each dimension of a grid.
    pub max_grid_shape: Option<[u64; 3]>,
    /// The most threads that a multiprocessor holds at once.
    pub max_threads_per_multiprocessor: Option<u64>,
    /// Whether it computes in `f64`. Without that, `f64` tensors are an error.
    pub supports_f64: Option<bool>,
    /// Whether it has `f16` arithmetic. `f16` tensors work either way.
    pub supports_f16: Option<bool>,
    /// Whether it has `bf16` arithmetic. `bf16` tensors work either way.
    pub supports_bf16: Option<bool>,
    /// Whether it has tensor cores.
    pub has_tensor_cores: Option<bool>,
    /// Whether it runs several kernels at once.
    pub supports_concurrent_kernels: Option<bool>,
    /// Whether it has memory that the host reaches through the same pointers.
    pub supports_unified_memory: Option<bool>,
    /// Whether it shares its physical memory with the host.
    pub is_integrated: Option<bool>,
    /// Who may use it.
    pub compute_mode: Option<ComputeMode>,
    /// Its place on the PCI bus, as `domain:bus:device.function`.
    pub pci_id: Option<String>,
    /// The driver's own version.
    pub driver_version: Option<String>,
    /// The newest version of CUDA or OpenCL that the driver runs.
    pub runtime_version: Option<String>,
}

pub(crate) fn readable_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let tenths = (bytes as f64 / 1024_f64.powi(power as i32) * 10.0).round();
    format!("{} {}", tenths / 10.0, ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

/// Prints a heading, and then a line for each property that is reported.
impl Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: u64| count.to_string();
        let shape = |[x, y, z]: [u64; 3]| format!("{x} x {y} x {z}");
        let answer = |flag: bool| String::from(if flag { "yes" } else { "no" });
        let rows = [
            ("vendor", self.vendor.clone()),
            ("total memory", self.total_memory.map(readable_size)),
            ("free memory", self.free_memory.map(readable_size)),
            (
                "compute capability",
                self.compute_capability.map(|(major, minor)| format!("{major}.{minor}")),
            ),
            ("multiprocessors", self.multiprocessors.map(count)),
            ("clock", self.clock_hz.map(|hertz| format!("{} MHz", hertz / 1_000_000))),
            (
                "memory bandwidth",
                self.memory_bandwidth.map(|rate| format!("{} GB/s", rate / 1_000_000_000)),
            ),
            ("L2 cache", self.l2_cache.map(readable_size)),
            ("shared memory a block", self.shared_memory_per_block.map(readable_size)),
            ("registers a block", self.registers_per_block.map(count)),
            ("constant memory", self.constant_memory.map(readable_size)),
            ("warp size", self.warp_size.map(count)),
            ("threads a block", self.max_threads_per_block.map(count)),
            ("largest block", self.max_block_shape.map(shape)),
            ("largest grid", self.max_grid_shape.map(shape)),
            ("threads a multiprocessor", self.max_threads_per_multiprocessor.map(count)),
            ("f64 arithmetic", self.supports_f64.map(answer)),
            ("f16 arithmetic", self.supports_f16.map(answer)),
            ("bf16 arithmetic", self.supports_bf16.map(answer)),
            ("tensor cores", self.has_tensor_cores.map(answer)),
            ("concurrent kernels", self.supports_concurrent_kernels.map(answer)),
            ("unified memory", self.supports_unified_memory.map(answer)),
            ("integrated", self.is_integrated.map(answer)),
            ("compute mode", self.compute_mode.map(|mode| format!("{mode:?}"))),
            ("PCI id", self.pci_id.clone()),
            ("driver", self.driver_version.clone()),
            ("runtime", self.runtime_version.clone()),
        ];
        write!(f, "{}: {} ({:?})", self.id, self.name.as_deref().unwrap_or("unnamed"), self.kind)?;
        rows.iter().try_for_each(|(label, value)| {
            value.as_ref().map_or(Ok(()), |value| write!(f, "\n  {label:26}{value}"))
        })
    }
}
