//! Records the commands that depend on some input buffers, while those commands also run normally.
//!
//! The driver's own stream capture runs nothing, so every tensor made during it would hold garbage.
//! A recorder only observes. It refers to memory by numbered *slots*, and the graph later gets a
//! buffer for each slot.
//!
//! Dependence spreads as in taint tracking. The inputs are *varying*. A command that uses a varying
//! buffer is recorded, and the buffers that it writes become varying too. Any other buffer that it
//! reads is a constant of the graph.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::cuda::driver::call::driver;
use crate::backend::cuda::driver::sys::CUdeviceptr;
use crate::backend::cuda::memory::allocation::{Allocation, device_pointer};
use crate::backend::cuda::streams::command::{Enqueue, Repeatable};
use crate::backend::cuda::streams::ordering::Streams;
use crate::backend::cuda::streams::state::StreamState;
use crate::backend::gpu::{Use, reads, writes};
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::ir::Address;
use rustc_hash::FxHashMap;

pub(crate) enum Slot {
    /// A buffer of this many bytes, which each replay overwrites.
    Scratch(usize),
    /// Memory that no replay changes.
    Constant(Buffer),
}

pub(crate) struct Command {
    pub enqueue: Arc<dyn Enqueue>,
    pub slots: Vec<Option<usize>>,
}

pub(crate) struct Recorder {
    backend: BackendRef,
    pub slots: Vec<Slot>,
    pub commands: Vec<Command>,
    pub calls_blas: bool,
    /// The slots of the live buffers that depend on the inputs.
    pub varying: FxHashMap<Address, usize>,
    constants: FxHashMap<Address, usize>,
    /// Scratch slots whose buffers have been freed, and which later buffers can reuse.
    idle: Vec<usize>,
}

fn size(memory: Address) -> usize {
    Allocation::at(memory).map_or(0, |allocation| allocation.bytes)
}

/// Returns a command that copies `bytes` bytes from its second buffer to its first.
fn copier(bytes: usize) -> impl Enqueue {
    move |stream: &StreamState, pointers: &[CUdeviceptr]| {
        // SAFETY: every caller takes `bytes` from the size of the two buffers.
        stream.check(unsafe {
            driver!(cuMemcpyDtoDAsync_v2(pointers[0], pointers[1], bytes, stream.handle))
        })
    }
}

impl Recorder {
    fn add(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    /// Marks a buffer as varying, and returns its scratch slot.
    fn mark_varying(&mut self, memory: Address) -> usize {
        // Mark the memory as written, because `forget` is only called when written memory is freed.
        Allocation::at(memory).inspect(|allocation| allocation.is_unwritten.store(false, Relaxed));
        let bytes = size(memory);
        let fits = |&slot: &usize| matches!(self.slots[slot], Slot::Scratch(len) if len == bytes);
        let slot = match self.idle.iter().position(fits) {
            Some(at) => self.idle.swap_remove(at),
            None => self.add(Slot::Scratch(bytes)),
        };
        self.varying.insert(memory, slot);
        slot
    }

    fn slot_of(&mut self, memory: Address) -> usize {
        if let Some(&slot) = self.varying.get(&memory).or_else(|| self.constants.get(&memory)) {
            return slot;
        }
        let slot = self.add(Slot::Constant(Allocation::share(self.backend, memory, DType::U8, 0)));
        self.constants.insert(memory, slot);
        slot
    }

    /// Copies a buffer that is about to be written, so that the graph keeps its current contents as
    /// a constant. Returns the constant's slot.
    fn preserve(&mut self, streams: &Streams, memory: Address) -> Result<usize> {
        let copy = Buffer::allocate(self.backend, DType::U8, size(memory))?;
        let (uses, slot) = ([writes(copy.memory()), reads(memory)], self.slot_of(memory));
        self.slots[slot] = Slot::Constant(copy);
        self.constants.remove(&memory);
        let pointers = uses.map(|used| device_pointer(used.memory));
        streams
            .in_order(&uses, None, |stream| copier(size(memory))(stream, &pointers))
            .map(|()| slot)
    }

    fn observe(&mut self, streams: &Streams, uses: &[Use], command: MaybeRepeatable) -> Result<()> {
        let is_recorded = uses.iter().any(|used| self.varying.contains_key(&used.memory));
        if let (true, Err(what)) = (is_recorded, command) {
            let reason =
                format!("a graph cannot repeat {what} of a tensor that depends on its inputs");
            return Err(Error::argument(reason));
        }
        for &Use { memory, is_written } in uses {
            let Some(allocation) = Allocation::at(memory) else { continue };
            if !is_written || self.varying.contains_key(&memory) {
                continue;
            }
            let needs_old_contents = is_recorded && !allocation.is_unwritten.load(Relaxed);
            let is_needed = needs_old_contents || self.constants.contains_key(&memory);
            let preserved = is_needed.then(|| self.preserve(streams, memory)).transpose()?;
            let scratch = is_recorded.then(|| self.mark_varying(memory));
            if needs_old_contents {
                let enqueue = Arc::new(copier(allocation.bytes));
                self.commands.push(Command { enqueue, slots: vec![scratch, preserved] });
            }
        }
        if let (true, Ok((enqueue, what))) = (is_recorded, command) {
            let slot = |used: &Use| (!used.memory.0.is_null()).then(|| self.slot_of(used.memory));
            let slots = uses.iter().map(slot).collect();
            self.commands.push(Command { enqueue: Arc::clone(enqueue), slots });
            self.calls_blas |= matches!(what, Repeatable::Blas);
        }
        Ok(())
    }
}

/// A command that can be repeated, or the name of one that cannot.
type MaybeRepeatable<'a> = Result<(&'a Arc<dyn Enqueue>, Repeatable), &'a str>;

/// The active recorders of a device. They see the commands of all threads.
#[derive(Default)]
pub(crate) struct Recorders {
    count: AtomicUsize,
    /// A stopped recorder leaves a `None`, so that the others keep their numbers.
    running: Mutex<Vec<Option<Recorder>>>,
}

impl Recorders {
    fn running(&self) -> MutexGuard<'_, Vec<Option<Recorder>>> {
        lock(&self.running)
    }

    pub fn are_running(&self) -> bool {
        self.count.load(SeqCst) > 0
    }

    /// Starts a recorder and returns its number. Input `i` gets slot `i`.
    pub fn start(&self, backend: BackendRef, inputs: &[Address]) -> usize {
        let (varying, constants, commands, slots, idle) = Default::default();
        let mut recorder =
            Recorder { backend, slots, commands, calls_blas: false, varying, constants, idle };
        inputs.iter().for_each(|&input| _ = recorder.mark_varying(input));
        recorder.varying.retain(|memory, _| !memory.0.is_null());
        let mut running = self.running();
        let number = running.iter().position(Option::is_none).unwrap_or(running.len());
        if number == running.len() {
            running.push(None);
        }
        running[number] = Some(recorder);
        self.count.fetch_add(1, SeqCst);
        number
    }

    pub fn stop(&self, number: usize) -> Recorder {
        self.count.fetch_sub(1, SeqCst);
        self.running()[number].take().expect("a recorder is stopped once")
    }

    /// Must be called before the command runs. No written buffer may be freed in here, because that
    /// calls [`Self::forget`], which takes the same lock.
    pub fn observe(&self, streams: &Streams, uses: &[Use], command: MaybeRepeatable) -> Result<()> {
        self.running()
            .iter_mut()
            .flatten()
            .try_for_each(|recorder| recorder.observe(streams, uses, command))
    }

    /// Must be called before a buffer is freed, since its address may then be reused.
    pub fn forget(&self, memory: Address) {
        if self.are_running() {
            for recorder in self.running().iter_mut().flatten() {
                recorder.idle.extend(recorder.varying.remove(&memory));
            }
        }
    }
}
