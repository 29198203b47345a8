//! Kernels that a user wrote.

use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::device::Device;
use super::driver::grid::Grid;
use super::driver::module;
use super::driver::module::Function;
use super::streams::command::Repeatable;
use super::streams::state::StreamState;
use crate::backend::cuda::driver::sys::CUdeviceptr;
use crate::backend::gpu::{Uses, build, reads, writes};
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::Scalar;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::ir::Address;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Cuda,
    Ptx,
}

#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    /// A pointer to `offset` bytes into a buffer.
    Memory {
        memory: Address,
        offset: usize,
        is_written: bool,
    },
    Scalar(Scalar),
}

#[derive(Clone)]
pub(crate) struct UserKernel {
    device: Device,
    function: Function,
    parameter_sizes: Option<Vec<usize>>,
}

impl UserKernel {
    pub fn new(device: Device, language: Language, source: &str, name: &str) -> Result<Self> {
        if source.contains('\0') || name.contains('\0') {
            return Err(Error::argument("a kernel's source and name cannot hold a NUL"));
        }
        /// Modules are never unloaded, so each source and name is loaded once for each GPU.
        static LOADED: LazyLock<Mutex<FxHashMap<Key, UserKernel>>> = LazyLock::new(Mutex::default);
        type Key = (usize, Language, String, String);
        let cuda = device.driver();
        let key = (cuda.context.physical.ordinal, language, source.to_owned(), name.to_owned());
        let context = &cuda.context.bind()?;
        let mut loaded = lock(&LOADED);
        if let Some(kernel) = loaded.get(&key) {
            return Ok(kernel.clone());
        }
        let function = match language {
            Language::Cuda => build(source, &[name], cuda, device.backend().counters())?[0],
            // The leading space stops the driver from mistaking the text for a binary, whose length
            // fields it would trust.
            Language::Ptx => module::load(context, format!(" {source}\0").as_bytes(), &[name])?[0],
        };
        function.allow_all_shared_memory(context)?;
        let kernel = Self { device, function, parameter_sizes: function.parameter_sizes() };
        Ok(loaded.entry(key).or_insert(kernel).clone())
    }

    /// # Safety
    ///
    /// The buffers must be alive, and the kernel must be sound with these parameters and this grid.
    pub unsafe fn launch(
        &self,
        [blocks, threads]: [[u32; 3]; 2],
        shared_bytes: u32,
        parameters: Vec<Parameter>,
    ) -> Result<()> {
        let sizes = parameters.iter().map(|parameter| match parameter {
            Parameter::Memory { .. } => size_of::<CUdeviceptr>(),
            Parameter::Scalar(scalar) => scalar.dtype.size(),
        });
        let given: Vec<usize> = sizes.collect();
        if let Some(wanted) = self.parameter_sizes.as_ref().filter(|&wanted| *wanted != given) {
            let reason = format!(
                "the kernel's parameters have {wanted:?} bytes, but the arguments {given:?}"
            );
            return Err(Error::argument(reason));
        }
        if blocks.contains(&0) {
            return Ok(());
        }
        let uses = parameters.iter().map(|parameter| match *parameter {
            Parameter::Memory { memory, is_written: true, .. } => writes(memory),
            Parameter::Memory { memory, .. } => reads(memory),
            Parameter::Scalar(_) => reads(None),
        });
        let (uses, grid): (Uses, _) = (
            uses.collect(),
            Grid { function: self.function, blocks, threads, shared_bytes, starts_early: false },
        );
        let enqueue = move |stream: &StreamState, pointers: &[CUdeviceptr]| {
            let value = |(parameter, pointer): (&Parameter, &u64)| match *parameter {
                Parameter::Memory { offset, .. } => [pointer + offset as u64, 0],
                Parameter::Scalar(scalar) => scalar.words(),
            };
            let values: Vec<[u64; 2]> = parameters.iter().zip(pointers).map(value).collect();
            // SAFETY: the values are the caller's parameters with their device pointers filled in,
            // and the caller guarantees that the kernel is sound with them.
            unsafe { grid.launch(stream, values.iter().map(|words| words.as_ptr())) }
        };
        let outcome = self.device.launch(OperationKind::Kernel, |cuda| {
            cuda.submit(&uses, Repeatable::Kernel(grid), enqueue)
        });
        outcome.map_err(|error| match error {
            Error::Device { op, device, message } => {
                let message = format!("{message}, for {blocks:?} blocks of {threads:?} threads and {shared_bytes} bytes of shared memory");
                Error::Device { op, device, message }
            }
            other => other,
        })
    }
}
