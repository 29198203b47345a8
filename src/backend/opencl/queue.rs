//! A device's command queue: ordering, timing and waiting.

use std::any::Any;
use std::ptr;
use std::sync::{Arc, PoisonError, RwLock};

use opencl3::command_queue::{self as queue, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes;
use opencl3::error_codes::{self as codes, ClError};
use opencl3::event::{self, CL_COMPLETE};
use opencl3::types::{cl_command_queue, cl_event, cl_int};

use crate::backend::gpu::Health;
use crate::backend::metrics::meter;
use crate::backend::metrics::meter::{LaunchShape, Span, Timestamp};
use crate::base::error::{Error, Result};

/// What NVIDIA's driver returns after a kernel's fault.
const NVIDIA_FAULT: cl_int = -9999;

/// Owns an OpenCL event. opencl3's own event type is not used, because its drop can panic.
struct Event(cl_event);

// SAFETY: OpenCL's events may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// Whether the command is done, or the error that it ended in.
    fn is_done(&self) -> Result<bool, cl_int> {
        match event::get_event_info(self.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS)?.to_int() {
            status if status < 0 => Err(status),
            status => Ok(status == CL_COMPLETE),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this value owns one reference to the event, and releases it once.
        _ = unsafe { event::release_event(self.0) };
    }
}

/// The start or the end of a command, as its event and the profiling query for that time.
struct EventTime(Arc<Event>, event::cl_profiling_info);

impl Timestamp for EventTime {
    fn has_passed(&self) -> bool {
        self.0.is_done().unwrap_or(true)
    }

    fn seconds_since(&self, other: &dyn Timestamp) -> Option<f64> {
        let nanoseconds = |timestamp: &Self| {
            event::get_event_profiling_info(timestamp.0.0, timestamp.1)
                .ok()
                .map(|time| time.to_ulong())
        };
        let other = nanoseconds((other as &dyn Any).downcast_ref()?)?;
        Some(nanoseconds(self)?.wrapping_sub(other) as i64 as f64 / 1e9)
    }
}

/// Behaves as one in-order queue, but holds two, because a queue with profiling enabled is slower.
/// When timing is switched on or off, a barrier orders the new queue after the old one.
pub(super) struct Queue {
    name: String,
    pub health: Health,
    /// The plain queue, and the queue with profiling enabled.
    queues: [CommandQueue; 2],
    is_timing: RwLock<bool>,
}

impl Queue {
    pub fn new(name: &str, context: &Context) -> Result<Self> {
        #[allow(deprecated, reason = "its successor needs OpenCL 2.0")]
        let create = |properties| {
            CommandQueue::create_default(context, properties).map_err(|error| failure(name, error))
        };
        let queues = [create(0)?, create(CL_QUEUE_PROFILING_ENABLE)?];
        Ok(Self {
            name: name.into(),
            health: Health::new(name),
            queues,
            is_timing: RwLock::new(false),
        })
    }

    fn raw(&self, is_timing: bool) -> cl_command_queue {
        self.queues[usize::from(is_timing)].get()
    }

    pub fn error(&self, code: cl_int) -> Error {
        if [NVIDIA_FAULT, codes::CL_INVALID_COMMAND_QUEUE, codes::CL_DEVICE_NOT_AVAILABLE]
            .contains(&code)
        {
            return self.fatal(code);
        }
        failure(&self.name, ClError(code))
    }

    /// Marks the device as lost, after work that was accepted has failed. OpenCL guarantees nothing
    /// about the context after that.
    fn fatal(&self, code: cl_int) -> Error {
        self.health.lose(&format!("{} ({code})", codes::error_text(code)))
    }

    /// Enqueues an internal command that is left out of profiles, and returns the raw error code.
    pub fn enqueue_untimed(
        &self,
        command: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<(), cl_int> {
        let is_timing = self.is_timing.read().unwrap_or_else(PoisonError::into_inner);
        command(self.raw(*is_timing)).map(|event| drop(Event(event)))
    }

    fn start(
        &self,
        is_timed: bool,
        command: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<Event, cl_int> {
        let run = |raw| command(raw).map(Event).and_then(|event| queue::flush(raw).map(|()| event));
        let is_timing = self.is_timing.read().unwrap_or_else(PoisonError::into_inner);
        if *is_timing == is_timed {
            return run(self.raw(is_timed));
        }
        drop(is_timing);
        let mut is_timing = self.is_timing.write().unwrap_or_else(PoisonError::into_inner);
        let handover = Self::marker(self.raw(*is_timing))?;
        // SAFETY: the queue and the event are alive.
        drop(Event(unsafe {
            queue::enqueue_barrier_with_wait_list(self.raw(is_timed), 1, &handover.0)?
        }));
        *is_timing = is_timed;
        run(self.raw(is_timed))
    }

    fn marker(raw: cl_command_queue) -> Result<Event, cl_int> {
        // SAFETY: the queue is alive.
        let marker = Event(unsafe { queue::enqueue_marker_with_wait_list(raw, 0, ptr::null())? });
        queue::flush(raw).map(|()| marker)
    }

    /// Starts a kernel or a transfer.
    pub fn enqueue(
        &self,
        launch_shape: Option<LaunchShape>,
        command: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<()> {
        let is_timed = meter::is_timed();
        let event = self.start(is_timed, command).map_err(|code| self.error(code))?;
        if is_timed {
            let event = Arc::new(event);
            let timestamp = |query| Box::new(EventTime(Arc::clone(&event), query));
            let (start, end) = (
                timestamp(event::CL_PROFILING_COMMAND_START),
                timestamp(event::CL_PROFILING_COMMAND_END),
            );
            meter::record_span(Span { start, end, stream: 0, launch_shape });
        }
        Ok(())
    }

    /// Runs a blocking transfer. A blocking call cannot time out, so if there is a time limit, this
    /// waits for the earlier work first.
    pub fn transfer(
        &self,
        command: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<()> {
        if self.health.has_limit() {
            self.synchronize()?;
        }
        // A blocking call also reports faults in earlier work. Synchronising tells the two apart.
        self.enqueue(None, command).map_err(|error| self.synchronize().err().unwrap_or(error))
    }

    pub fn synchronize(&self) -> Result<()> {
        self.health.check_alive()?;
        let raw = self.raw(*self.is_timing.read().unwrap_or_else(PoisonError::into_inner));

        if !self.health.has_limit() {
            return queue::finish(raw).map_err(|code| self.fatal(code));
        }
        let marker = Self::marker(raw).map_err(|code| self.error(code))?;
        self.health.wait(|| marker.is_done().map_err(|code| self.fatal(code)), || Ok(()))
    }
}

pub(super) fn failure(name: &str, ClError(code): ClError) -> Error {
    Error::failure(name, format!("{} ({code})", error_codes::error_text(code)))
}
