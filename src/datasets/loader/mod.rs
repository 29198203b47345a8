//! A batch loader that prepares the next batch in the background.
//!
//! Each epoch has one thread that puts batches together and uploads them. It gets their contents from
//! `workers`: whole batches of a data set, or single `samples` of a function.

mod samples;
mod share;
mod workers;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use self::share::Share;
use super::Dataset;
use crate::backend::{BackendRef, same_backend};
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::SliceItem;
use crate::base::progress::{Progress, Reporter};
use crate::device::{Cpu, Device, backend_of};
use crate::graph::Core;
use crate::random::Rng;
use crate::tensor::Tensor;

/// Delivers samples from the device `S` in batches on the device `D`. The samples come from a data set
/// ([`new`](Self::new)) or from a function ([`from_fn`](Self::from_fn)).
///
/// Background threads gather and upload the next batch while the current one is in use. On CUDA
/// the upload has its own stream. If the features are pending element-wise work, as a pipeline's result may be, they
/// are computed one batch at a time.
#[doc(alias = "DataLoader")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Loader<X: Element, Y: Element, S: Device, D: Device> {
    source: Source<X, Y, S>,
    share: Share,
    device: D,
    seed: Option<u64>,
    workers: Option<usize>,
    reporter: Reporter,
}

#[derive(Clone)]
enum Source<X: Element, Y: Element, S: Device> {
    Data(Box<Dataset<X, Y, S>>),
    Function(samples::Function),
}

impl<X: Element, Y: Element, S: Device> fmt::Debug for Source<X, Y, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(data) => data.fmt(f),
            Self::Function(_) => f.write_str("Function(..)"),
        }
    }
}

impl<X: Element, Y: Element, D: Device> Loader<X, Y, Cpu, D> {
    /// Creates a loader whose samples `function` makes on worker threads, such as by reading a file.
    ///
    /// `function` gets an index below `samples`, and returns that sample's features and target. Its
    /// [`Rng`] depends only on the index, the epoch and the seed of [`shuffle`](Self::shuffle), which is
    /// 0 without that call. An epoch is therefore the same with any number of [`workers`](Self::workers).
    ///
    /// Unless `batch_size` is 1, all samples must have the same shapes. If one does not, or `function`
    /// fails or panics for it, the epoch ends with an [`Error::Sample`] that has its index.
    ///
    /// ```
    /// # use strida::{datasets::*, prelude::*};
    /// let loader = Loader::from_fn(10, 4, &Cpu, |index, rng: &mut Rng| {
    ///     Ok((rng.normal::<f32>([3], 0.0, 1.0)?, Tensor::scalar(index as i64)))
    /// })?;
    /// let last = loader.epoch(0).last().unwrap()?;
    /// assert_eq!((last.features.shape(), last.targets), (&[2, 3][..], tensor![8, 9]));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `batch_size` is 0.
    pub fn from_fn(
        samples: usize,
        batch_size: usize,
        device: &D,
        function: impl Fn(usize, &mut Rng) -> Result<(Tensor<X>, Tensor<Y>)> + Send + Sync + 'static,
    ) -> Result<Self> {
        let untyped = move |index, rng: &mut Rng| {
            function(index, rng)
                .map(|(features, target)| [features.into_core(), target.into_core()])
        };
        call("Loader::from_fn", &[])
            .run(|| Self::over(Source::Function(Arc::new(untyped)), samples, batch_size, device))
    }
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
            Self::over(Source::Data(data.clone().into()), data.n_samples(), batch_size, device)
        })
    }

    fn over(
        source: Source<X, Y, S>,
        samples: usize,
        batch_size: usize,
        device: &D,
    ) -> Result<Self> {
        if batch_size == 0 {
            return Err(Error::argument("a batch needs at least one sample"));
        }
        let (device, reporter) = (device.clone(), Reporter::default());
        let share = Share { rank: 0, size: 1, samples, batch_size, drops_last: false };
        Ok(Self { source, share, device, seed: None, workers: None, reporter })
    }

    /// Takes only the share of each epoch that belongs to process `rank` of `size`. With the same
    /// [`shuffle`](Self::shuffle) in every process, the shares together are the whole epoch.
    ///
    /// All processes get equally many batches, so they can exchange results after each one. A sample is repeated
    /// only if a process would otherwise have fewer samples than batches, which can happen with a batch size of 1 or with
    /// fewer samples than processes.
    ///
    /// ```
    /// # use strida::{datasets::*, prelude::*};
    /// let data = Dataset::new(&Tensor::<f32>::zeros([5, 1])?, &tensor![0, 1, 2, 3, 4])?;
    /// let second = Loader::new(&data, 8, &Cpu)?.shard(1, 2)?;
    /// assert_eq!(second.epoch(0).next().unwrap()?.targets, tensor![1, 3]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `rank` is not below `size`.
    #[doc(alias = "DistributedSampler")]
    pub fn shard(self, rank: usize, size: usize) -> Result<Self> {
        if rank >= size {
            return Err(Error::invalid(
                "shard",
                format!("rank {rank} is not one of {size} processes"),
            ));
        }
        Ok(Self { share: Share { rank, size, ..self.share }, ..self })
    }

    /// Sets how many threads make samples, where 0 counts as 1. By default a function gets as many as
    /// the host's operations may use.
    ///
    /// A data set gets one by default. With more, each gathers a batch of its own, which helps when the
    /// data is a mapped file on a slow disk.
    #[doc(alias = "num_workers")]
    pub fn workers(self, count: usize) -> Self {
        Self { workers: Some(count.max(1)), ..self }
    }

    /// Shuffles the samples for each epoch. The order depends only on the seed and the epoch
    /// number.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets whether an incomplete last batch is dropped. Off by default.
    pub fn drop_last(self, drops_last: bool) -> Self {
        Self { share: Share { drops_last, ..self.share }, ..self }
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
    /// If the operating system cannot start a thread, the iterator yields [`Error::Unavailable`].
    ///
    /// # Panics
    ///
    /// If a data set's pending [`Elementwise`](crate::Elementwise) function panics, the iterator's `next`
    /// resumes the panic.
    pub fn epoch(&self, number: u64) -> Batches<X, Y, D> {
        let Self { share, seed, workers, .. } = *self;
        // The channel has no capacity, so the thread stays exactly one batch ahead.
        let ((sender, receiver), is_dropped) = (sync_channel(0), Arc::<AtomicBool>::default());
        let device = backend_of(&self.device);
        let epoch =
            Epoch { number, seed, share, workers, device, sender, is_dropped: is_dropped.clone() };
        let source = self.source.clone();
        let run = move || {
            let send_all = || match &source {
                Source::Data(data) => epoch.gather(data),
                Source::Function(function) => epoch.stream(function),
            };
            if let Err(error) = call("epoch", &[]).run(send_all) {
                _ = epoch.sender.send(Err(error));
            }
        };
        let start = || thread::Builder::new().name("strida-loader".into()).spawn(run);
        Batches {
            receiver: Some(receiver),
            thread: Some(call("epoch", &[]).run(|| start().map_err(workers::cannot_start))),
            is_dropped,
            done: 0,
            total: share.batches(),
            device: self.device.clone(),
            reporter: self.reporter.clone(),
            elements: PhantomData,
        }
    }
}

/// What an epoch's thread needs to know.
struct Epoch {
    number: u64,
    seed: Option<u64>,
    share: Share,
    workers: Option<usize>,
    device: BackendRef,
    sender: SyncSender<Result<[Core; 2]>>,
    is_dropped: Arc<AtomicBool>,
}

impl Epoch {
    fn rng(&self) -> Rng {
        Rng::new(self.seed.unwrap_or(0)).skipped(self.number)
    }

    /// The index of each sample, if they are shuffled.
    fn order(&self) -> Result<Option<Tensor<i64>>> {
        self.seed.map(|_| self.rng().permutation(self.share.samples)).transpose()
    }

    /// Fails once the iterator is dropped, which ends the thread. Nobody sees that error.
    fn check_wanted(&self) -> Result<()> {
        if self.is_dropped.load(Relaxed) { Err(Error::argument("it was dropped")) } else { Ok(()) }
    }

    /// Uploads a batch without waiting for, or delaying, the device's other work, and hands it over.
    fn send(&self, [features, targets]: [Core; 2]) -> Result<()> {
        let upload = || Result::Ok([features.to(self.device)?, targets.to(self.device)?]);
        let batch = match same_backend(features.backend(), self.device) {
            true => upload()?,
            false => self.device.capabilities().concurrently(upload)?,
        };
        drop((features, targets));
        _ = self.sender.send(Ok(batch));
        self.check_wanted()
    }

    fn gather<X: Element, Y: Element, S: Device>(&self, data: &Dataset<X, Y, S>) -> Result<()> {
        let (Share { samples, size, .. }, batches) = (self.share, self.share.batches());
        let order = match self.order()? {
            Some(order) => order.to(data.features.device())?,
            None => data.features.index_range(0, samples)?,
        };
        let take = |batch: usize| {
            // Only a batch of one sample can start again from the beginning of the order.
            let own = self.share.batch(batch);
            let places = self.share.place(own.start)..self.share.place(own.end - 1) + 1;
            let batch = data.take(&order.slice([SliceItem::stepped(places, size as isize)])?)?;
            Ok([batch.features.into_core(), batch.targets.into_core()])
        };
        match self.workers.filter(|&count| count > 1) {
            None => (0..batches).try_for_each(|batch| self.send(take(batch)?)),
            Some(count) => workers::in_order(batches, [count, 0], &take, &mut |next| {
                (0..batches).try_for_each(|_| self.send(next()?))
            }),
        }
    }
}

/// The iterator that [`Loader::epoch`] returns. It stops after an error, so it may yield fewer
/// items than `len` reported. Dropping it stops its threads, and waits for the samples that they have begun.
#[must_use]
pub struct Batches<X: Element, Y: Element, D: Device> {
    receiver: Option<Receiver<Result<[Core; 2]>>>,
    thread: Option<Result<JoinHandle<()>>>,
    is_dropped: Arc<AtomicBool>,
    done: usize,
    total: usize,
    device: D,
    reporter: Reporter,
    elements: PhantomData<(X, Y)>,
}

impl<X: Element, Y: Element, D: Device> Iterator for Batches<X, Y, D> {
    type Item = Result<Dataset<X, Y, D>>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = match self.receiver.as_ref()?.recv() {
            Ok(batch) => batch,
            // A panic in the thread would otherwise look like the end of the data.
            Err(_) => match self.thread.take()?.map(JoinHandle::join) {
                Ok(ended) => return ended.err().map(|panic| std::panic::resume_unwind(panic)),
                Err(not_started) => Err(not_started),
            },
        };
        self.done = if batch.is_ok() { self.done + 1 } else { self.total };
        Some(batch.map(|[features, targets]| {
            self.reporter.report(self.done as u64, self.total as u64);
            Dataset {
                features: Tensor::from_core(features, self.device.clone()),
                targets: Tensor::from_core(targets, self.device.clone()),
            }
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.total - self.done, Some(self.total - self.done))
    }
}

impl<X: Element, Y: Element, D: Device> ExactSizeIterator for Batches<X, Y, D> {}

impl<X: Element, Y: Element, D: Device> fmt::Debug for Batches<X, Y, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("done", &self.done)
            .field("total", &self.total)
            .finish_non_exhaustive()
    }
}

impl<X: Element, Y: Element, D: Device> Drop for Batches<X, Y, D> {
    /// Joins the thread, so that it holds no tensors after the iterator is dropped.
    fn drop(&mut self) {
        self.is_dropped.store(true, Relaxed);
        self.receiver = None;
        _ = self.thread.take().map(|thread| thread.map(JoinHandle::join));
    }
}
