//! Factorises one matrix on several threads, a *panel* of columns at a time.
//!
//! LU, Cholesky and QR have the same outline: a panel takes an update from each panel to its left, and
//! is then factorised. So a thread takes a panel through all of that, and keeps it in its own cache.
//! It waits only if it catches up with the panel before its own. Sharing out each step instead would
//! make all threads wait for each other hundreds of times.

use std::sync::{Mutex, OnceLock};

use faer::reborrow::IntoConst;
use faer::{MatMut, MatRef};

use crate::backend::threads;
use crate::base::lock::lock;

/// The width of a panel. Wide ones make the updates efficient, but each thread needs several.
pub(super) fn width_for<T>(a: &MatMut<T>, threads: usize) -> usize {
    let side = a.nrows().min(a.ncols());
    (side / (4 * threads + 4)).next_power_of_two().clamp(32, 256)
}

/// Cuts a matrix into panels, of which the last may be narrower.
fn split<T>(mut rest: MatMut<T>, width: usize) -> Vec<MatMut<T>> {
    let mut panels = Vec::new();
    while rest.ncols() > width {
        let (panel, after) = rest.split_at_col_mut(width);
        panels.push(panel);
        rest = after;
    }
    panels.push(rest);
    panels
}

/// Calls `work` with each panel and the number of its first column. The calls start from left to right.
pub(super) fn for_each<'a, T: Send + Sync>(
    a: MatMut<'a, T>,
    width: usize,
    threads: usize,
    work: &(dyn Fn(usize, MatMut<'a, T>) + Sync),
) {
    let panels = Vec::from_iter(split(a, width).into_iter().map(|panel| Mutex::new(Some(panel))));
    let run = |number: usize| {
        work(number * width, lock(&panels[number]).take().expect("a task runs once"));
    };
    threads::parallel_for_beside(panels.len(), threads, &|tasks| tasks.for_each(run), &mut || ());
}

/// The two steps of a factorisation. Each sees only the rows from the diagonal of the panel that is, or
/// was, factorised.
pub(super) trait Steps<T>: Sync {
    /// What a panel leaves besides its own elements.
    type Record: Send + Sync;
    type Error: Send + Sync;

    /// Factorises the panel that starts at column `first`.
    fn factorize(&self, first: usize, panel: MatMut<T>) -> Result<Self::Record, Self::Error>;

    /// Applies a finished panel to one that starts `distance` columns to its right.
    fn update(
        &self,
        finished: MatRef<T>,
        record: &Self::Record,
        distance: usize,
        panel: MatMut<T>,
    ) -> Result<(), Self::Error>;
}

/// Tells the later panels that this one will never finish, even after a panic.
struct GiveUp<'a, P>(&'a OnceLock<Option<P>>);

impl<P> Drop for GiveUp<'_, P> {
    fn drop(&mut self) {
        self.0.get_or_init(|| None);
    }
}

/// Factorises `a`, and returns the record of each panel that meets the diagonal.
pub(super) fn factorize<T: Send + Sync, S: Steps<T>>(
    a: MatMut<T>,
    width: usize,
    threads: usize,
    steps: &S,
) -> Result<Vec<S::Record>, S::Error> {
    let count = a.nrows().min(a.ncols()).div_ceil(width);
    let (finished, failure) =
        (Vec::from_iter((0..count).map(|_| OnceLock::new())), OnceLock::new());
    for_each(a, width, threads, &|first, mut panel| {
        let own = finished.get(first / width).map(GiveUp);
        for (earlier, start) in finished.iter().zip((0..first).step_by(width)) {
            let Some((columns, record)) = threads::wait_for(earlier) else { return };
            let rows = panel.as_mut().get_mut(start.., ..);
            if let Err(error) = steps.update(*columns, record, first - start, rows) {
                return drop(failure.set(error));
            }
        }
        if let Some(own) = own {
            let mut rows = panel.get_mut(first.., ..);
            match steps.factorize(first, rows.as_mut()) {
                Ok(record) => drop(own.0.set(Some((rows.into_const(), record)))),
                Err(error) => drop(failure.set(error)),
            }
        }
    });
    let records = finished.into_iter().filter_map(|panel| Some(panel.into_inner()??.1));
    failure.into_inner().map_or_else(|| Ok(records.collect()), Err)
}
