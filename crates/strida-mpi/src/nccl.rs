//! Moving tensors between GPUs through NCCL, which is loaded at run time.
//!
//! Each group of ranks gets a communicator when it first needs one, because making one takes all its members.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use strida::Result;
use strida::prelude::*;

use crate::World;
use crate::call::Call;
use crate::group::Group;
use crate::link::{Link, gpu_of};
use crate::messages::Message;

/// The value of `ncclUint8`.
const BYTES: c_int = 1;

type Handle = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

macro_rules! functions {
    ($($name:ident $symbol:literal ($($Argument:ty),*) -> $Result:ty;)+) => {
        struct Library {
            $($name: unsafe extern "C" fn($($Argument),*) -> $Result,)+
            _file: libloading::Library,
        }

        impl Library {
            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: NCCL's initialisers have no conditions, and these are its documented signatures.
                unsafe {
                    let file = libloading::Library::new("libnccl.so.2")?;
                    Ok(Self { $($name: *file.get($symbol)?,)+ _file: file })
                }
            }
        }
    };
}

functions! {
    describe "ncclGetErrorString" (c_int) -> *const c_char;
    new_id "ncclGetUniqueId" (*mut UniqueId) -> c_int;
    connect "ncclCommInitRank" (*mut Handle, c_int, UniqueId, c_int) -> c_int;
    start_group "ncclGroupStart" () -> c_int;
    end_group "ncclGroupEnd" () -> c_int;
    send "ncclSend" (*const c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
    receive "ncclRecv" (*mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
    broadcast "ncclBroadcast" (*const c_void, *mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
}

impl Library {
    fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(Library::open);
        let missing =
            |error| Error::communication("NCCL", format!("libnccl.so.2 cannot be loaded: {error}"));
        LIBRARY.as_ref().map_err(missing)
    }

    fn check(&self, status: c_int) -> Result<()> {
        // SAFETY: NCCL has a static string for any status.
        let text = || unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        if status == 0 { Ok(()) } else { Err(Error::communication("NCCL", text())) }
    }
}

#[derive(Clone)]
struct Communicator {
    library: &'static Library,
    handle: Handle,
    gpu: Cuda,
}

impl Communicator {
    fn new(group: Group, gpu: &Cuda) -> Result<Self> {
        let (own, mut id) = (group.member_of(group.world.rank()), UniqueId([0; 128]));
        let library =
            group.all_succeed(gpu.raw_context().and(Library::get()).and_then(|library| {
                // SAFETY: there is room for the identifier.
                let status = if own == 0 { unsafe { (library.new_id)(&mut id) } } else { 0 };
                library.check(status).map(|()| library)
            }))?;
        let (told, mut handle) = (group.tell(0, id.0.into()), ptr::null_mut());
        id.0.copy_from_slice(&told);
        // SAFETY: the GPU's context is current, and every member makes this call with the same identifier.
        let status =
            unsafe { (library.connect)(&mut handle, group.size() as c_int, id, own as c_int) };
        group.all_succeed(library.check(status)).map(|()| Self {
            library,
            handle,
            gpu: gpu.clone(),
        })
    }
}

/// The communicator of each group that has asked for one, unless it could not be made.
#[derive(Default)]
pub(crate) struct Communicators(BTreeMap<Option<[usize; 2]>, Option<Communicator>>);

impl Communicators {
    /// Waits for the transfers that other ranks still need. The communicators last until the process ends, because
    /// destroying one can wait for a rank that has failed.
    pub fn finish_transfers(&self) {
        self.0.values().flatten().for_each(|own| _ = own.gpu.synchronize());
    }
}

pub(crate) struct Nccl<'a> {
    group: Group<'a>,
    communicator: Communicator,
}

impl<'a> Nccl<'a> {
    /// Returns `None` in every member if any has no GPU or no working NCCL.
    pub fn for_calls<D: Device>(group: Group<'a>, calls: &[Call], device: &D) -> Option<Self> {
        let gpu = gpu_of(device).filter(|_| calls.iter().all(|call| call.is_on_cuda))?;
        let connect = || {
            let warn = |error: &Error| tracing::warn!(%error, "without NCCL, CUDA tensors go through the host");
            Communicator::new(group, gpu).inspect_err(warn).ok()
        };
        let (mut known, pair) =
            (group.world.nccl.borrow_mut(), group.pair.filter(|_| group.world.size() > 2));
        known
            .0
            .entry(pair)
            .or_insert_with(connect)
            .clone()
            .map(|communicator| Self { group, communicator })
    }
}

impl Link for Nccl<'_> {
    type Device = Cuda;

    const SEGMENT_BYTES: usize = 64 << 20;
    const IS_NCCL: bool = true;

    fn world(&self) -> &World {
        self.group.world
    }

    fn device(&self) -> &Cuda {
        &self.communicator.gpu
    }

    fn read<T: Element, R>(x: &CudaTensor<T>, work: impl FnOnce(usize) -> R) -> Result<R> {
        x.with_device_ptr(|address| work(address as usize))
    }

    fn write<T: Element, R>(x: &mut CudaTensor<T>, work: impl FnOnce(usize) -> R) -> Result<R> {
        x.with_device_ptr_mut(|address| work(address as usize))
    }

    unsafe fn transfer(&self, sends: &[Message], receives: &[Message]) -> Result<()> {
        let Communicator { library, handle, ref gpu } = self.communicator;
        let (stream, member) =
            (gpu.raw_stream()?, |own: &Message| self.group.member_of(own.peer) as c_int);
        // SAFETY: the caller guarantees the bytes, and strida orders its work on them after this stream's.
        unsafe {
            library.check((library.start_group)())?;
            for own in sends {
                self.world().messenger.count(own, true);
                library.check((library.send)(
                    own.pointer(),
                    own.len,
                    BYTES,
                    member(own),
                    handle,
                    stream,
                ))?;
            }
            for own in receives {
                library.check((library.receive)(
                    own.pointer(),
                    own.len,
                    BYTES,
                    member(own),
                    handle,
                    stream,
                ))?;
            }
            library.check((library.end_group)())
        }
    }

    unsafe fn broadcast(&self, message: Message) -> Result<()> {
        let Communicator { library, handle, ref gpu } = self.communicator;
        let (bytes, root, stream) = (message.pointer(), message.peer as c_int, gpu.raw_stream()?);
        // SAFETY: as above.
        library.check(unsafe {
            (library.broadcast)(bytes, bytes, message.len, BYTES, root, handle, stream)
        })
    }
}
