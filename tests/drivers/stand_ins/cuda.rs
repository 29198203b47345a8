//! As much of NVIDIA's driver as it takes to open a GPU and allocate. Variables say how it behaves.
#![allow(non_snake_case)]

use std::cell::Cell;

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
    cuDeviceGetCount: i32 = 1;
    cuDeviceGet: i32 = 0;
    cuDevicePrimaryCtxRetain: usize = 1;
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
