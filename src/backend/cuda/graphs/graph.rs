//! Turns a tape into a graph that the driver launches as one.

use std::ptr;
use std::sync::PoisonError;

use cudarc::driver::sys::{self, CUdeviceptr};

use super::tape::{Command, Slot};
use crate::backend::api::buffer::Buffer;
use crate::backend::cuda::device::Device;
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::memory::allocation::{Allocation, device_pointer};
use crate::backend::cuda::streams::state::StreamState;
use crate::backend::gpu::{Uses, reads, writes};
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::error::Result;

/// A tape that is running. Dropping it stops the tape.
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
}

// SAFETY: the driver's handles may be used from any thread, and launching needs `&mut`.
unsafe impl Send for Graph {}
// SAFETY: as above.
unsafe impl Sync for Graph {}

/// A graph, and where it reads its inputs and leaves its outputs.
pub(crate) struct Finished {
    pub graph: Graph,
    pub inputs: Vec<Buffer>,
    /// `None` for one that does not depend on the inputs.
    pub outputs: Vec<Option<Buffer>>,
}

impl Recording {
    pub fn start(device: Device, inputs: &[&Buffer]) -> Self {
        let addresses: Vec<_> = inputs.iter().map(|input| input.memory()).collect();
        let number = Some(device.driver().tapes.start(device.backend(), &addresses));
        Self {
            device,
            number,
            inputs: inputs.iter().map(|input| (input.dtype(), input.len())).collect(),
        }
    }

    pub fn finish(mut self, outputs: &[&Buffer]) -> Result<Finished> {
        let (device, backend) = (self.device, self.device.backend());
        let tape = device.driver().tapes.stop(self.number.take().expect("it is running"));
        let (mut buffers, mut uses) = (Vec::new(), Uses::new());
        // Without room of its own, cuBLAS would have each replay allocate. These sizes are its defaults.
        let workspace =
            Slot::Scratch(if device.driver().architecture >= 90 { 32 << 20 } else { 4 << 20 });
        for slot in tape.slots.into_iter().chain(tape.calls_blas.then_some(workspace)) {
            let (buffer, is_written) = match slot {
                Slot::Scratch(bytes) => (Buffer::allocate(backend, DType::U8, bytes)?, true),
                Slot::Constant(buffer) => (buffer, false),
            };
            uses.push(if is_written { writes(buffer.memory()) } else { reads(buffer.memory()) });
            buffers.push(buffer);
        }
        let workspace = buffers.last().filter(|_| tape.calls_blas);
        let executable = instantiate(device, &tape.commands, &buffers, workspace)?;
        tracing::debug!(
            device = backend.name(),
            commands = tape.commands.len(),
            "captured a graph"
        );

        let share = |slot: usize, (dtype, len)| {
            Allocation::share(backend, buffers[slot].memory(), dtype, len)
        };
        let inputs =
            self.inputs.iter().enumerate().map(|(slot, &input)| share(slot, input)).collect();
        let output = |output: &&Buffer| {
            Some(share(*tape.varying.get(&output.memory())?, (output.dtype(), output.len())))
        };
        let outputs = outputs.iter().map(output).collect();
        Ok(Finished {
            graph: Graph { device, executable, uses, _buffers: buffers },
            inputs,
            outputs,
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.device.driver().tapes.stop(number);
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
    let mut held = device.driver().capture_stream.lock().unwrap_or_else(PoisonError::into_inner);
    let stream = match *held {
        Some(stream) => stream,
        None => *held.insert(StreamState::new(context, usize::MAX)?),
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
    // SAFETY: nothing runs while a stream is captured, and the capture ends whatever a step returns.
    unsafe {
        if let Some(room) = workspace {
            stream.blas.set_workspace(stream, device_pointer(room.memory()), room.len())?;
        }
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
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
    /// The inputs must have been written, and nobody else may use the graph's buffers meanwhile.
    pub unsafe fn launch(&mut self) -> Result<()> {
        self.device.launch(OperationKind::Graph, |cuda| {
            cuda.submit_once(&self.uses, "another graph's replay", |stream| {
                // SAFETY: the graph holds all memory that it names.
                stream.check(unsafe { driver!(cuGraphLaunch(self.executable, stream.handle)) })
            })
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.device.driver().context.bind() {
            // SAFETY: the driver lets a launch in flight finish.
            unsafe { driver!(cuGraphExecDestroy(self.executable)) };
        }
    }
}
