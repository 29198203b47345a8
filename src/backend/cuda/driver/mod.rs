//! Thin wrappers around the CUDA driver's objects. Nothing here knows about tensors.
//!
//! - `loader` opens NVIDIA's libraries, `call` calls into them, and `status` is what they return.
//! - `sys` declares the driver's types and functions.
//! - `physical_device`, `info` and `nvml` query a GPU.
//! - `context`, `stream`, `event` and `module` wrap the driver objects of those names.
//! - `grid` launches a kernel.

pub(super) mod call;
pub(super) mod context;
pub(super) mod event;
pub(super) mod grid;
pub(super) mod info;
pub(super) mod loader;
pub(super) mod module;
pub(super) mod nvml;
pub(super) mod physical_device;
pub(super) mod status;
pub(super) mod stream;
pub(super) mod sys;
