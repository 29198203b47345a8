//! Devices, their kernels, and their limits.

mod devices;
mod environment;
mod huge;
mod kernels;
mod threads;
mod transfers;
