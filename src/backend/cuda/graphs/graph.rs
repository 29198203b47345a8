//! Turns recorded commands into a CUDA graph, which the driver launches in one call.
//!
//! Each slot of the recording gets a buffer. The commands are then enqueued again with those
//! buffers' pointers, on a stream that is in capture mode.

use std::ptr;
use std::sync::PoisonError;

use super::recorder::{Command, Slot};
use crate::backend::api::buffer::Buffer;
use crate::backend::cuda::device::Device;
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::sys::{self, CUdeviceptr};
use crate::backend::cuda::memory::allocation::{Allocation, device_pointer};
use crate::backend::cuda::streams::state::StreamState;
use crate::backend::gpu::{Uses, reads, writes};
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::error::Result;

/// A handle to an active recorder. Dropping it stops the recorder.
pub(crate) struct Recording {
    device: Device,
    number: Option<usize>,
    inputs: Vec<(DType, usize)>,
}

pub(crate) struct Graph {
    device: Device,
    executable: sys::CUgraphExec,
    uses: Uses,
    _buffers: Vec<Buffer>,
    /// These own the plans of libraries whose kernels the graph launches.
    _commands: Vec<Command>,
}

// SAFETY: the driver's handles may be used from any thread, and launching needs `&mut`.
unsafe impl Send for Graph {}
// SAFETY: as above.
unsafe impl Sync for Graph {}

/// A graph, and where it reads its inputs and leaves its outputs.
pub(crate) struct Finished {
    pub graph: Graph,
    pub inputs: Vec<Buffer>,
    /// `None` for an output that does not depend on the inputs.
    pub outputs: Vec<Option<Buffer>>,
}

impl Recording {
    pub fn start(device: Device, inputs: &[&Buffer]) -> Self {
        let addresses: Vec<_> = inputs.iter().map(|input| input.memory()).collect();
        let number = Some(device.driver().recorders.start(device.backend(), &addresses));
        Self {
            device,
            number,
            inputs: inputs.iter().map(|input| (input.dtype(), input.len())).collect(),
        }
    }

    pub fn finish(mut self, outputs: &[&Buffer]) -> Result<Finished> {
        let (device, backend) = (self.device, self.device.backend());
        let recorder = device.driver().recorders.stop(self.number.take().expect("it is running"));
        let (mut buffers, mut uses) = (Vec::new(), Uses::new());
        // Without a workspace, cuBLAS would allocate in every replay. These are its default sizes.
        let workspace =
            Slot::Scratch(if device.driver().architecture >= 90 { 32 << 20 } else { 4 << 20 });
        for slot in recorder.slots.into_iter().chain(recorder.calls_blas.then_some(workspace)) {
            let (buffer, is_written) = match slot {
                Slot::Scratch(bytes) => (Buffer::allocate(backend, DType::U8, bytes)?, true),
                Slot::Constant(buffer) => (buffer, false),
            };
            uses.push(if is_written { writes(buffer.memory()) } else { reads(buffer.memory()) });
            buffers.push(buffer);
        }
        let workspace = buffers.last().filter(|_| recorder.calls_blas);
        let executable = instantiate(device, &recorder.commands, &buffers, workspace)?;
        tracing::debug!(
            device = backend.name(),
            commands = recorder.commands.len(),
            "captured a graph"
        );

        let share = |slot: usize, (dtype, len)| {
            Allocation::share(backend, buffers[slot].memory(), dtype, len)
        };
        let inputs =
            self.inputs.iter().enumerate().map(|(slot, &input)| share(slot, input)).collect();
        let output = |output: &&Buffer| {
            Some(share(*recorder.varying.get(&output.memory())?, (output.dtype(), output.len())))
        };
        let outputs = outputs.iter().map(output).collect();
        Ok(Finished {
            graph: Graph {
                device,
                executable,
                uses,
                _buffers: buffers,
                _commands: recorder.commands,
            },
            inputs,
            outputs,
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.device.driver().recorders.stop(number);
        }
    }
}

fn instantiate(
    device: Device,
    commands: &[Command],
    buffers: &[Buffer],
    workspace: Option<&Buffer>,
) -> Result<sys::CUgraphExec> {
    let context = device.driver().context;
    let mut guard = device.driver().capture_stream.lock().unwrap_or_else(PoisonError::into_inner);
    let stream = match *guard {
        Some(stream) => stream,
        None => *guard.insert(StreamState::new(context, usize::MAX)?),
    };
    let _bound = context.bind()?;
    let enqueue = |recorded: &Command| {
        let pointer =
            |slot: &Option<usize>| slot.map_or(0, |slot| device_pointer(buffers[slot].memory()));
        (recorded.enqueue)(
            stream,
            &recorded.slots.iter().map(pointer).collect::<Vec<CUdeviceptr>>(),
        )
    };
    let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the lock gives this thread sole use of the stream, and the capture is ended even if a
    // command fails. Nothing runs during a capture, and the graph keeps the buffers alive.
    unsafe {
        if let Some(buffer) = workspace {
            stream.blas.set_workspace(stream, device_pointer(buffer.memory()), buffer.len())?;
        }
        let mode = sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        stream.check(driver!(cuStreamBeginCapture_v2(stream.handle, mode)))?;
        let outcome = commands.iter().try_for_each(enqueue);
        let ended = stream.check(driver!(cuStreamEndCapture(stream.handle, &mut graph)));
        let outcome = outcome.and(ended).and_then(|()| {
            stream.check(driver!(cuGraphInstantiateWithFlags(&mut executable, graph, 0)))
        });
        if !graph.is_null() {
            driver!(cuGraphDestroy(graph));
        }
        outcome.map(|()| executable)
    }
}

impl Graph {
    /// # Safety
    ///
    /// The inputs must have been written, and nothing else may use the graph's buffers during the
    /// launch.
    pub unsafe fn launch(&mut self) -> Result<()> {
        self.device.launch(OperationKind::Graph, |cuda| {
            cuda.submit_once(&self.uses, "another graph's replay", |stream| {
                // SAFETY: the graph owns a reference to every buffer that it uses.
                stream.check(unsafe { driver!(cuGraphLaunch(self.executable, stream.handle)) })
            })
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.device.driver().context.bind() {
            // SAFETY: the handle is not used again, and the driver lets a launch in flight finish.
            unsafe { driver!(cuGraphExecDestroy(self.executable)) };
        }
    }
}
