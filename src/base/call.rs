//! Naming the user's call, for errors, profiles and explanations.
//!
//! Lower layers do not know which public function they serve, and one public function is often built
//! from others. So each of them runs its body as `call("take", &[self, indices]).run(|| ..)`, and the
//! outermost one's name ends up on whatever happens inside.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::error::Result;
use super::explain;

/// An operand whose shape is worth showing. A scalar has none.
pub(crate) trait Shaped {
    fn operand_shape(&self) -> Option<&[usize]>;
}

impl<S: Shaped> Shaped for &S {
    fn operand_shape(&self) -> Option<&[usize]> {
        S::operand_shape(self)
    }
}

/// The outermost public call that a thread is in.
pub(crate) struct Caller {
    pub name: &'static str,
    pub shapes: Vec<Vec<usize>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Caller>>> = const { RefCell::new(None) };
}

/// How many profiles are running. While none is, and nothing is explained, a call records nothing.
static TRACKERS: AtomicUsize = AtomicUsize::new(0);

/// A public call that has begun. It ends when this is dropped.
#[must_use]
pub(crate) struct Call {
    name: &'static str,
    is_recorded: bool,
}

#[inline(always)]
pub(crate) fn call(name: &'static str, operands: &[&dyn Shaped]) -> Call {
    Call { name, is_recorded: is_tracked() && record(name, operands) }
}

#[inline]
fn is_tracked() -> bool {
    TRACKERS.load(Relaxed) > 0 || explain::is_on()
}

/// Returns false if the thread is in another call already.
#[cold]
fn record(name: &'static str, operands: &[&dyn Shaped]) -> bool {
    current().is_none() && {
        let shapes = operands.iter().filter_map(|operand| Some(operand.operand_shape()?.to_vec()));
        set_current(Some(Arc::new(Caller { name, shapes: shapes.collect() })));
        true
    }
}

pub(crate) fn current() -> Option<Arc<Caller>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}

#[cold]
fn set_current(caller: Option<Arc<Caller>>) {
    // A tensor can be dropped by another thread-local's destructor, after this one is gone.
    _ = CURRENT.try_with(|current| current.replace(caller));
}

impl Call {
    /// Runs the call's body, and puts the call's name on any error.
    #[inline(always)]
    pub fn run<T>(self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        body().map_err(|error| error.renamed(self.name))
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded {
            set_current(None);
        }
    }
}

/// Makes [`current`] work, on all threads, for as long as it lives.
pub(crate) struct Tracking(());

pub(crate) fn track() -> Tracking {
    TRACKERS.fetch_add(1, Relaxed);
    Tracking(())
}

impl Drop for Tracking {
    fn drop(&mut self) {
        TRACKERS.fetch_sub(1, Relaxed);
    }
}
