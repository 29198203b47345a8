//! The ranks of one job: starting, numbering and ending them.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use strida::{AnyDevice, Error, Result};

use crate::call::{Call, Operation};
use crate::deadlock::Watch;
use crate::group::Group;
use crate::messages::{Messenger, Traffic};
use crate::nccl::Communicators;

/// This process's connection to the other processes of its job, which are called *ranks*.
///
/// It stays on the thread that made it. Dropping it waits for the other ranks to drop theirs, and dropping it
/// during a panic ends the whole job.
///
/// # Errors
///
/// Every call that involves other ranks fails in all of them or in none, and the world can be used afterwards.
/// The exception is a call between two ranks whose peer does not exist, which only the caller can know of.
///
/// - [`Error::InvalidArgument`] if the ranks disagree on the operation, the element type or the shape, or if they wait for each other.
/// - [`Error::Communication`] if another rank has failed in this call. It has that rank's message.
pub struct World {
    rank: usize,
    size: usize,
    rank_on_machine: usize,
    pub(crate) messenger: &'static Messenger,
    pub(crate) watch: &'static RefCell<Watch>,
    pub(crate) nccl: &'static RefCell<Communicators>,
    pub(crate) is_fitting: Cell<bool>,
    /// Dropping this finalises MPI.
    universe: Option<Universe>,
}

impl World {
    /// Starts MPI, and gives this rank its share of the machine's cores. A program that was started without a
    /// launcher such as `mpiexec` is a world of one.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if MPI has been started before, because a process can do that only once.
    #[doc(alias("MPI_Init", "init_process_group"))]
    pub fn init() -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| Error::invalid("init", "MPI can be started only once in a process"))?;
        let all = universe.world();
        let (rank, size, machine) =
            (all.rank() as usize, all.size() as usize, all.split_shared(all.rank()));
        let (rank_on_machine, threads) =
            (machine.rank() as usize, crate::threads::take_fair_share(&machine));
        drop(machine);
        let world = Self {
            rank,
            size,
            rank_on_machine,
            messenger: Box::leak(Messenger::new().into()),
            watch: Box::leak(Box::new(Watch::new(rank, size).into())),
            nccl: Box::leak(Box::default()),
            is_fitting: false.into(),
            universe: Some(universe),
        };
        threads.map(|()| world)
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Opens this rank's device. The ranks of one machine get its CUDA GPUs in turn, or else the CPU.
    ///
    /// # Errors
    ///
    /// Those of [`AnyDevice::for_worker`], which also says what `STRIDA_DEVICE` does.
    pub fn device(&self) -> Result<AnyDevice> {
        AnyDevice::for_worker(self.rank_on_machine)
    }

    /// This rank's part of `count` items, such as rows or files. The parts are in the order of the ranks, and the
    /// first ranks get one item more if the count does not divide evenly.
    pub fn shard(&self, count: usize) -> Range<usize> {
        self.shard_of(self.rank, count)
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.messenger.traffic.get()
    }

    pub(crate) fn shard_of(&self, rank: usize, count: usize) -> Range<usize> {
        let start = |rank: usize| rank * (count / self.size) + rank.min(count % self.size);
        start(rank)..start(rank + 1)
    }

    /// The other ranks, starting with the next so that they do not all send to the same one first.
    pub(crate) fn others(&self) -> impl Iterator<Item = usize> {
        (self.rank + 1..self.size).chain(0..self.rank)
    }

    pub(crate) fn all(&self, operation: Operation) -> Group<'_> {
        Group { world: self, operation, pair: None }
    }

    pub(crate) fn check_rank(&self, name: &'static str, rank: usize) -> Result<()> {
        let missing =
            || Error::invalid(name, format!("there is no rank {rank} in a world of {}", self.size));
        (rank < self.size).then_some(()).ok_or_else(missing)
    }

    /// Ends the job for an error that would leave the other ranks waiting.
    pub(crate) fn or_abort(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            eprintln!("rank {} failed in the middle of a transfer: {error}", self.rank);
            SimpleCommunicator::world().abort(1);
        }
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World")
            .field("rank", &self.rank)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

/// A world that was dropped while other ranks were still making calls.
static LEFT_EARLY: AtomicPtr<World> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Until the others have ended too, each of their calls meets this rank's and fails.
extern "C" fn wait_for_the_others() {
    // SAFETY: the one world of this process was put there before this handler was registered, and has no other user.
    let world = unsafe { &mut *LEFT_EARLY.load(SeqCst) };
    while !world.try_finish() {}
}

impl World {
    /// Finalises MPI, if all ranks are doing that.
    fn try_finish(&mut self) -> bool {
        let call = Call::new(Operation::Finish);
        if self.all(call.operation).agree(Ok(call)).is_ok() {
            self.watch.borrow_mut().close(call);
            self.universe = None;
        }
        self.universe.is_none()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() && self.size > 1 {
            SimpleCommunicator::world().abort(101);
        }
        self.nccl.borrow().finish_transfers();
        if !self.try_finish() {
            // The others are about to fail, which may end the job. So `main` must first get to print why it left.
            let rest = Self { universe: self.universe.take(), is_fitting: false.into(), ..*self };
            LEFT_EARLY.store(Box::into_raw(rest.into()), SeqCst);
            atexit(wait_for_the_others);
        }
    }
}
