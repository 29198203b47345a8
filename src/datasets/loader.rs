//! Batches, each prepared while the one before it is in use.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use super::Dataset;
use crate::backend::same_backend;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::progress::{Progress, Reporter};
use crate::device::{Device, backend_of};
use crate::random::Rng;

/// Cuts a data set on the device `S` into batches on the device `D`.
///
/// A thread gathers and uploads the next batch while the current one is in use, on CUDA through a
/// stream of its own. Of pending features,
/// such as a pipeline's result, only each batch is computed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader<X: Element, Y: Element, S: Device, D: Device> {
    data: Dataset<X, Y, S>,
    batch_size: usize,
    device: D,
    seed: Option<u64>,
    drops_last: bool,
    reporter: Reporter,
}

impl<X: Element, Y: Element, S: Device, D: Device> Loader<X, Y, S, D> {
    /// Batches in the order of the data. The last may be smaller.
    pub fn new(data: &Dataset<X, Y, S>, batch_size: usize, device: &D) -> Result<Self> {
        call("Loader::new", &[]).run(|| {
            data.check()?;
            if batch_size == 0 {
                return Err(Error::argument("a batch needs at least one sample"));
            }
            Ok(Self {
                data: data.clone(),
                batch_size,
                device: device.clone(),
                seed: None,
                drops_last: false,
                reporter: Reporter::default(),
            })
        })
    }

    /// In a new random order for each epoch. That depends on the seed and the epoch's number alone.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Whether a last batch that would be smaller is left out.
    pub fn drop_last(self, drops_last: bool) -> Self {
        Self { drops_last, ..self }
    }

    /// Calls `callback` with the number of an epoch's batches that have been handed out, after each.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// The batches of one pass over the data.
    ///
    /// ```
    /// # use strida::{datasets::*, prelude::*};
    /// let data = Dataset::new(&tensor![[1.0], [2.0], [3.0]], &tensor![0, 1, 0])?;
    /// let last = Loader::new(&data, 2, &Cpu)?.epoch(0).last().unwrap()?;
    /// assert_eq!(last.features, tensor![[3.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn epoch(&self, number: u64) -> Batches<X, Y, D> {
        let (samples, size) = (self.data.n_samples(), self.batch_size);
        let total = if self.drops_last { samples / size } else { samples.div_ceil(size) };
        // With no room in the channel, the thread holds exactly one batch ahead.
        let ((sender, receiver), Self { data, device, seed, .. }) = (sync_channel(0), self.clone());
        let worker = thread::spawn(move || {
            let send_all = || {
                let order = match seed {
                    Some(seed) => Rng::new(seed)
                        .skipped(number)
                        .permutation(samples)?
                        .to(data.features.device())?,
                    None => data.features.index_range(0, samples)?,
                };
                for start in (0..total).map(|batch| batch * size) {
                    let batch = data
                        .take(&order.narrowed(0, start..samples.min(start.saturating_add(size))))?;
                    if sender.send(Ok(move_aside(&batch, &device)?)).is_err() {
                        break;
                    }
                }
                Ok(())
            };
            if let Err(error) = call("epoch", &[]).run(send_all) {
                _ = sender.send(Err(error));
            }
        });
        Batches {
            receiver: Some(receiver),
            worker: Some(worker),
            done: 0,
            total,
            reporter: self.reporter.clone(),
        }
    }
}

/// Moves a batch without waiting for the device's other work, or holding that up.
fn move_aside<X: Element, Y: Element, S: Device, D: Device>(
    batch: &Dataset<X, Y, S>,
    device: &D,
) -> Result<Dataset<X, Y, D>> {
    let target = backend_of(device);
    if same_backend(backend_of(batch.features.device()), target) {
        return batch.to(device);
    }
    target.capabilities().concurrently(|| batch.to(device))
}

/// The iterator of [`Loader::epoch`]. It ends after an error, and so before its `len`.
#[derive(Debug)]
#[must_use]
pub struct Batches<X: Element, Y: Element, D: Device> {
    receiver: Option<Receiver<Result<Dataset<X, Y, D>>>>,
    worker: Option<JoinHandle<()>>,
    done: usize,
    total: usize,
    reporter: Reporter,
}

impl<X: Element, Y: Element, D: Device> Iterator for Batches<X, Y, D> {
    type Item = Result<Dataset<X, Y, D>>;

    fn next(&mut self) -> Option<Self::Item> {
        let Ok(batch) = self.receiver.as_ref()?.recv() else {
            // A panic in the thread must not pass for the end of the data.
            return self.worker.take()?.join().err().map(|panic| std::panic::resume_unwind(panic));
        };
        self.done = if batch.is_ok() { self.done + 1 } else { self.total };
        Some(batch.inspect(|_| self.reporter.report(self.done as u64, self.total as u64)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.total - self.done, Some(self.total - self.done))
    }
}

impl<X: Element, Y: Element, D: Device> ExactSizeIterator for Batches<X, Y, D> {}

impl<X: Element, Y: Element, D: Device> Drop for Batches<X, Y, D> {
    /// Waits for the thread, so that it holds no tensor afterwards.
    fn drop(&mut self) {
        self.receiver = None;
        _ = self.worker.take().map(JoinHandle::join);
    }
}
