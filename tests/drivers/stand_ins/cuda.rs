//! As much of NVIDIA's driver as it takes to open GPUs and copy. Their memory is the host's. Variables say how it behaves.
#![allow(non_snake_case)]

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

fn setting(name: &str, usual: i32) -> i32 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// Defines functions that succeed. Each sets its first argument, and ignores the others.
macro_rules! answers {
    ($($name:ident: $Type:ty = $value:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(answer: &mut $Type) -> i32 {
            *answer = $value;
            0
        }
    )+};
}

answers! {
    cuDriverGetVersion: i32 = setting("DRIVER_VERSION", 13_000);
    cuDeviceGetCount: i32 = setting("GPUS", 1);
    cuEventCreate: usize = 1;
    cuCtxGetCurrent: usize = CURRENT.get();
    cuStreamCreate: usize = 1;
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> i32 {
    if cfg!(stub) {
        34
    } else {
        setting("INIT_STATUS", 0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(answer: &mut i32, attribute: i32) -> i32 {
    *answer = match attribute {
        75 => setting("COMPUTE_MAJOR", 9),
        // The minor version, and whether there are memory pools.
        76 | 115 => 0,
        _ => 1024,
    };
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> i32 {
    CURRENT.set(context);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize() -> i32 {
    setting("WAIT_STATUS", 0)
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $Type:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $Type),*) -> i32 {
            $body;
            0
        }
    )+};
}

/// Each allocation begins with the context that made it, and that is ahead of the address it is known by.
fn allocate(bytes: usize) -> *mut u8 {
    let words = vec![CURRENT.get(); 2 + bytes.div_ceil(8)].leak();
    words[2..].as_mut_ptr().cast()
}

static HAS_PEER_ACCESS: AtomicBool = AtomicBool::new(false);

functions! {
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) { *context = 1 + device as usize }
    cuMemAlloc_v2(memory: &mut *mut u8, bytes: usize) { *memory = allocate(bytes) }
    cuMemHostAlloc(memory: &mut *mut u8, bytes: usize) { *memory = allocate(bytes) }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { unsafe { to.copy_from(from, bytes) } }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { unsafe { to.copy_from(from, bytes) } }
    cuCtxEnablePeerAccess(peer: usize) { HAS_PEER_ACCESS.store(peer != CURRENT.get(), Relaxed) }
    cuMemcpyPeerAsync(to: *mut u8, its_context: usize, from: *mut u8, source_context: usize, bytes: usize) {
        let owners = [to, from].map(|memory| unsafe { *memory.cast::<usize>().sub(1) });
        assert!(HAS_PEER_ACCESS.load(Relaxed) && owners == [its_context, source_context]);
        unsafe { to.copy_from(from, bytes) }
    }
    cuMemFree_v2() {}
    cuEventRecord() {}
    cuEventQuery() {}
    cuEventSynchronize() {}
    cuEventDestroy_v2() {}
    cuStreamWaitEvent() {}
}
