//! Holds a stream still for as long as a test likes, so that order and overlap are checked without a clock.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use strida::cuda::Kernel;
use strida::prelude::*;

use crate::common::Outcome;

const OPEN: u32 = 0;
const CLOSED: u32 = 1;

/// It opens by itself after some seconds, so that a wrong wait fails the test and does not hang it.
const SOURCE: &str = r#"
extern "C" __global__ void gate(volatile unsigned *state) {
    long long start = clock64();
    while (*state && clock64() - start < 8000000000LL) {}
    *state = 0;
}"#;

pub struct Gate {
    kernel: Kernel,
    state: &'static AtomicU32,
    is_rehearsal: bool,
}

impl Gate {
    /// Runs `scene` with a gate that never closes, and then with one that does. Loading a kernel or
    /// pinning memory waits for the whole GPU, so that has to be over by then.
    pub fn rehearse(gpu: &Cuda, mut scene: impl FnMut(&Self) -> Outcome) -> Outcome {
        let memory = Box::leak(Box::new(tensor![OPEN].pinned(gpu)?));
        // SAFETY: the element is never freed, and is only used through this from now on.
        let state = unsafe { AtomicU32::from_ptr(&raw mut memory[0]) };
        for is_rehearsal in [true, false] {
            scene(&Self { kernel: Kernel::compile(gpu, SOURCE, "gate")?, state, is_rehearsal })?;
            state.store(OPEN, SeqCst);
            gpu.synchronize()?;
        }
        Ok(())
    }

    /// Stops this thread's stream.
    pub fn close(&self) -> strida::Result<()> {
        self.state.store(if self.is_rehearsal { OPEN } else { CLOSED }, SeqCst);
        // SAFETY: a GPU reaches pinned memory by the host's pointer.
        unsafe { self.kernel.launch([1], [1]).scalar(self.state.as_ptr().addr() as u64).run() }
    }

    /// Fails if something has waited for the stream that is stopped.
    #[track_caller]
    pub fn assert_closed(&self) {
        assert!(
            self.is_rehearsal || self.state.load(SeqCst) == CLOSED,
            "something waited for the gate"
        );
    }

    pub fn is_real(&self) -> bool {
        !self.is_rehearsal
    }

    /// Leaves work that fails to wait the time to go wrong.
    pub fn open_soon(&self) {
        let state = self.state;
        if self.is_real() {
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(50));
                state.store(OPEN, SeqCst);
            });
        }
    }
}
