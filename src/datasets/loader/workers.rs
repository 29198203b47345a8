//! Makes numbered items on several threads, and delivers them in order.
//!
//! Worker `w` of `n` makes the items `w`, `w + n` and so on, and sends them through a bounded channel of
//! its own. Reading the channels in turn restores the order, and a full channel stops its worker.

use std::sync::mpsc::sync_channel;
use std::thread;

use crate::base::error::{Error, Result};

/// Returns the next item.
type Next<'a, T> = &'a mut dyn FnMut() -> Result<T>;

pub(super) fn cannot_start(error: std::io::Error) -> Error {
    Error::unavailable("a thread for the loader", error.to_string())
}

/// Calls `consume` with a function that returns each of `count` items in turn. A worker is at most `ahead`
/// finished items ahead, besides the one in its hands. All workers have ended when this returns.
pub(super) fn in_order<T: Send>(
    count: usize,
    [workers, ahead]: [usize; 2],
    make: &(dyn Fn(usize) -> Result<T> + Sync),
    consume: &mut dyn FnMut(Next<T>) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let mut started = Vec::new();
        for first in 0..workers.min(count) {
            let (sender, receiver) = sync_channel(ahead);
            let work =
                move || (first..count).step_by(workers).all(|at| sender.send(make(at)).is_ok());
            let worker =
                thread::Builder::new().name("strida-worker".into()).spawn_scoped(scope, work);
            started.push((receiver, Some(worker.map_err(cannot_start)?)));
        }
        let mut turns = (0..started.len()).cycle();
        consume(&mut || {
            let (receiver, worker) = &mut started[turns.next().expect("there is an item")];
            receiver.recv().unwrap_or_else(|_| {
                let panic = worker.take().and_then(|worker| worker.join().err());
                std::panic::resume_unwind(panic.expect("a worker ends early only if it panics"))
            })
        })
    })
}
