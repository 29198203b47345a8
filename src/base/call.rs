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
use super::layout::Layout;

/// An argument whose shapes are worth showing. A scalar has none, and a list of tensors several.
pub(crate) trait Shaped {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>);
}

impl Shaped for Layout {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        shapes.push(self.shape().to_vec());
    }
}

impl<S: Shaped, const N: usize> Shaped for [S; N] {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        self.iter().for_each(|item| item.push_shapes(shapes));
    }
}

impl<S: Shaped> Shaped for Vec<S> {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        self.iter().for_each(|item| item.push_shapes(shapes));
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

/// How many profiles and captures are running. While none is, and nothing is explained, a call records nothing.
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
        let mut shapes = Vec::new();
        operands.iter().for_each(|operand| operand.push_shapes(&mut shapes));
        set_current(Some(Arc::new(Caller { name, shapes })));
        true
    }
}

pub(crate) fn current() -> Option<Arc<Caller>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}

/// Runs `work` as a part of an earlier call, if that was recorded.
pub(crate) fn resume<R>(caller: Option<Arc<Caller>>, work: impl FnOnce() -> R) -> R {
    /// Restores the present call, even after a panic.
    struct Restore(Option<Arc<Caller>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            set_current(self.0.take());
        }
    }

    let _restore = caller.map(|caller| {
        let restore = Restore(current());
        set_current(Some(caller));
        restore
    });
    work()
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
