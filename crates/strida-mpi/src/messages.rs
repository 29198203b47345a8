//! Passing bytes through MPI.
//!
//! MPI keeps its default of ending the job when it fails, because it promises nothing about its state after
//! an error. So no status is checked here.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

use mpi::ffi::{self, MPI_Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator};

/// MPI counts in 32 bits, so more than this goes as several messages.
const MAX_BYTES: usize = 1 << 30;

/// Messages of one tag arrive in order, and never match those of another.
#[derive(Clone, Copy)]
pub(crate) enum Tag {
    CallOfAll,
    CallOfPair,
    Data,
}

/// Some bytes on the host or on a GPU, and the rank that they go to or come from.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub peer: usize,
    pub address: usize,
    pub len: usize,
}

impl Message {
    pub fn of<T>(peer: usize, items: *const [T]) -> Self {
        let address = items.cast::<u8>().expose_provenance();
        Self { peer, address, len: items.len() * size_of::<T>() }
    }

    pub fn pointer<T>(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address)
    }

    fn pieces(self) -> impl Iterator<Item = Self> {
        (0..self.len).step_by(MAX_BYTES).map(move |start| Self {
            address: self.address + start,
            len: MAX_BYTES.min(self.len - start),
            ..self
        })
    }
}

/// What one rank has sent so far, from [`World::traffic`](crate::World::traffic).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The number of messages. A broadcast counts as one, at its root.
    pub messages: u64,
    /// The bytes in those messages.
    pub bytes: u64,
    /// How many of those bytes went through NCCL.
    pub nccl_bytes: u64,
}

/// A message that is under way.
pub(crate) struct Request(MPI_Request);

impl Request {
    /// # Safety
    ///
    /// `start` must write a request.
    pub unsafe fn new(start: impl FnOnce(*mut MPI_Request) -> c_int) -> Self {
        let mut request = MaybeUninit::uninit();
        start(request.as_mut_ptr());
        // SAFETY: the caller guarantees that it was written.
        Self(unsafe { request.assume_init() })
    }

    pub fn is_done(&mut self) -> bool {
        let mut is_done = 0;
        // SAFETY: the request is MPI's own. Once done, it is the null request, which is also valid.
        unsafe { ffi::MPI_Test(&mut self.0, &mut is_done, ffi::RSMPI_STATUS_IGNORE) };
        is_done != 0
    }

    pub fn wait(mut self) {
        // SAFETY: the request is MPI's own.
        unsafe { ffi::MPI_Wait(&mut self.0, ffi::RSMPI_STATUS_IGNORE) };
    }

    /// Withdraws a receive.
    pub fn cancel(mut self) {
        // SAFETY: the request is MPI's own, and not yet done.
        unsafe { ffi::MPI_Cancel(&mut self.0) };
        self.wait();
    }

    /// Gives up on a send, whose bytes must then stay alive for ever.
    pub fn abandon(mut self) {
        // SAFETY: the request is MPI's own, and has not been waited for.
        unsafe { ffi::MPI_Request_free(&mut self.0) };
    }
}

/// A communicator of our own, so that other uses of MPI in the program cannot disturb it.
pub(crate) struct Messenger {
    communicator: Cell<ffi::MPI_Comm>,
    pub traffic: Cell<Traffic>,
}

/// MPI frees it when it is finalised.
pub(crate) fn new_communicator() -> ffi::MPI_Comm {
    std::mem::ManuallyDrop::new(SimpleCommunicator::world().duplicate()).as_raw()
}

impl Messenger {
    pub fn new() -> Self {
        Self { communicator: Cell::new(new_communicator()), traffic: Cell::default() }
    }

    /// Forgets all messages that were never received. Every rank must call it.
    pub fn start_afresh(&self) {
        self.communicator.set(new_communicator());
    }

    pub fn count(&self, message: &Message, is_nccl: bool) {
        let (Traffic { messages, bytes, nccl_bytes }, len) =
            (self.traffic.get(), message.len as u64);
        let nccl_bytes = nccl_bytes + if is_nccl { len } else { 0 };
        self.traffic.set(Traffic { messages: messages + 1, bytes: bytes + len, nccl_bytes });
    }

    /// # Safety
    ///
    /// The message must be short enough for MPI, and its bytes stay unchanged until the request is done.
    pub unsafe fn start_send(&self, message: Message, tag: Tag) -> Request {
        self.count(&message, false);
        let (len, peer, all) =
            (message.len as c_int, message.peer as c_int, self.communicator.get());
        // SAFETY: the caller guarantees the bytes.
        unsafe {
            Request::new(|own| {
                ffi::MPI_Isend(
                    message.pointer(),
                    len,
                    ffi::RSMPI_UINT8_T,
                    peer,
                    tag as c_int,
                    all,
                    own,
                )
            })
        }
    }

    /// # Safety
    ///
    /// The message must be short enough for MPI, and nothing may use its bytes until the request is done.
    pub unsafe fn start_receive(&self, message: Message, tag: Tag) -> Request {
        let (len, peer, all) =
            (message.len as c_int, message.peer as c_int, self.communicator.get());
        // SAFETY: the caller guarantees the bytes.
        unsafe {
            Request::new(|own| {
                ffi::MPI_Irecv(
                    message.pointer(),
                    len,
                    ffi::RSMPI_UINT8_T,
                    peer,
                    tag as c_int,
                    all,
                    own,
                )
            })
        }
    }

    /// Sends and receives all of these at once.
    ///
    /// # Safety
    ///
    /// The bytes must be on the host, and nothing else may use those that are received.
    pub unsafe fn transfer(&self, sends: &[Message], receives: &[Message]) {
        let mut requests = Vec::new();
        // SAFETY: the caller guarantees the bytes, and every request is waited for.
        unsafe {
            let (receives, sends) = (receives.iter().copied(), sends.iter().copied());
            requests.extend(
                receives.flat_map(Message::pieces).map(|own| self.start_receive(own, Tag::Data)),
            );
            requests
                .extend(sends.flat_map(Message::pieces).map(|own| self.start_send(own, Tag::Data)));
        }
        requests.into_iter().for_each(Request::wait);
    }

    /// Overwrites the bytes with those of the message's peer. Every rank must call it.
    ///
    /// # Safety
    ///
    /// The bytes must be on the host, and except at the root nothing else may use them.
    pub unsafe fn broadcast(&self, message: Message) {
        for piece in message.pieces() {
            let (len, root, all) =
                (piece.len as c_int, piece.peer as c_int, self.communicator.get());
            // SAFETY: the caller guarantees the bytes.
            unsafe { ffi::MPI_Bcast(piece.pointer(), len, ffi::RSMPI_UINT8_T, root, all) };
        }
    }

    pub fn send_bytes(&self, to: usize, bytes: &[u8]) {
        let len = [bytes.len()];
        // SAFETY: both are borrowed for the call.
        unsafe { self.transfer(&[Message::of(to, &len[..]), Message::of(to, bytes)], &[]) };
    }

    pub fn receive_bytes(&self, from: usize) -> Vec<u8> {
        let mut len = [0_usize];
        // SAFETY: any bytes are a valid length.
        unsafe { self.transfer(&[], &[Message::of(from, &raw mut len[..])]) };
        let mut bytes = vec![0_u8; len[0]];
        // SAFETY: the vector is new.
        unsafe { self.transfer(&[], &[Message::of(from, &raw mut bytes[..])]) };
        bytes
    }
}
