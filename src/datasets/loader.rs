//! A batch loader that prepares the next batch in the background.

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

/// Divides a data set on the device `S` into batches on the device `D`.
///
/// A background thread gathers and uploads the next batch while the current one is in use. On CUDA
/// the upload has its own stream. If the features are pending, as a pipeline's result may be, they
/// are computed one batch at a time.
#[doc(alias = "DataLoader")]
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
    /// Creates a loader that yields the samples in order. The last batch may be smaller.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `batch_size` is 0. The data set is also checked as in
    /// [`Dataset::new`].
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

    /// Shuffles the samples for each epoch. The order depends only on the seed and the epoch
    /// number.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets whether an incomplete last batch is dropped. Off by default.
    pub fn drop_last(self, drops_last: bool) -> Self {
        Self { drops_last, ..self }
    }

    /// Calls `callback` for each batch, with the number of batches yielded so far in the epoch.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// Returns an iterator over the batches of one pass over the data. `number` selects the order
    /// of a shuffled loader.
    ///
    /// ```
    /// # use strida::{datasets::*, prelude::*};
    /// let data = Dataset::new(&tensor![[1.0], [2.0], [3.0]], &tensor![0, 1, 0])?;
    /// let last = Loader::new(&data, 2, &Cpu)?.epoch(0).last().unwrap()?;
    /// assert_eq!(last.features, tensor![[3.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if the operating system cannot start the background thread. If that thread panics,
    /// the iterator's `next` resumes the panic.
    pub fn epoch(&self, number: u64) -> Batches<X, Y, D> {
        let (samples, size) = (self.data.n_samples(), self.batch_size);
        let total = if self.drops_last { samples / size } else { samples.div_ceil(size) };
        // The channel has no capacity, so the thread stays exactly one batch ahead.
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
                    if sender.send(Ok(upload_concurrently(&batch, &device)?)).is_err() {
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

/// Uploads a batch without waiting for, or delaying, the device's other work.
fn upload_concurrently<X: Element, Y: Element, S: Device, D: Device>(
    batch: &Dataset<X, Y, S>,
    device: &D,
) -> Result<Dataset<X, Y, D>> {
    let target = backend_of(device);
    if same_backend(backend_of(batch.features.device()), target) {
        return batch.to(device);
    }
    target.capabilities().concurrently(|| batch.to(device))
}

/// The iterator that [`Loader::epoch`] returns. It stops after an error, so it may yield fewer
/// items than `len` reported.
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
            // Propagate a panic in the thread, which would otherwise look like the end of the data.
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
    /// Joins the thread, so that it holds no tensors after the iterator is dropped.
    fn drop(&mut self) {
        self.receiver = None;
        _ = self.worker.take().map(JoinHandle::join);
    }
}
