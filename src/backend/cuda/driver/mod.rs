//! Thin wrappers of the CUDA driver's objects. Nothing here knows about tensors.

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
