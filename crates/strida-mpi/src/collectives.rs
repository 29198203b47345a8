//! The calls of all ranks that move elements without combining them.

use std::ops::Range;

use strida::prelude::*;
use strida::{Position, Result};

use crate::World;
use crate::call::{Call, Operation};
use crate::link::{Link, with_link};
use crate::messages::Message;
use crate::pairs::pass_on;

/// A tensor with one axis moved to the front, so that its shards along that axis lie one after another.
pub(crate) struct AxisFirst<T: Element, D: Device> {
    pub tensor: Tensor<T, D>,
    pub axis: u8,
}

impl<T: Element, D: Device> AxisFirst<T, D> {
    pub fn new(x: &Tensor<T, D>, axis: impl Position) -> Result<Self> {
        let tensor = x.move_axis(axis, 0)?;
        let numbers = Tensor::<u8>::arange(0, x.rank() as u8, 1)?;
        Ok(Self { tensor, axis: numbers.get([axis])? })
    }

    /// Where some positions along the axis are among the elements.
    pub fn elements(&self, positions: Range<usize>) -> Range<usize> {
        let each: usize = self.tensor.shape()[1..].iter().product();
        positions.start.saturating_mul(each)..positions.end.saturating_mul(each)
    }

    /// Makes a tensor like the original, but of another extent along the axis.
    pub fn restore<E: Device>(
        &self,
        elements: &Tensor<T, E>,
        extent: usize,
    ) -> Result<Tensor<T, D>> {
        let shape = [&[extent], &self.tensor.shape()[1..]].concat();
        elements
            .reshape(shape)?
            .to(self.tensor.device())?
            .move_axis(0, self.axis as usize)?
            .to_order(Order::RowMajor)
    }
}

/// Sends this rank's shard of `all` to the others, and receives theirs.
///
/// # Safety
///
/// `all` must come from the link, and every rank must have the same shards, which lie apart within it.
pub(crate) unsafe fn gather_in_place<T: Element, L: Link>(
    link: &L,
    all: &mut Tensor<T, L::Device>,
    shard: &dyn Fn(usize) -> Range<usize>,
) {
    let world = link.world();
    let sends = world.others().map(|peer| (peer, shard(world.rank())));
    // SAFETY: the caller guarantees the shards.
    unsafe { link.move_parts(None, sends, all, world.others().map(|peer| (peer, shard(peer)))) };
}

impl World {
    /// Joins the ranks' tensors along `axis`, in the order of the ranks. Their extents along that axis may
    /// differ, and may be 0.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and [`Error::AxisOutOfRange`].
    #[doc(alias = "MPI_Allgatherv")]
    pub fn all_gather<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        axis: impl Position,
    ) -> Result<Tensor<T, D>> {
        let turned = AxisFirst::new(x, axis);
        let group = self.all(Operation::AllGather(turned.as_ref().map_or(0, |own| own.axis)));
        let (turned, calls) = group.agree_on(turned, x)?;
        if self.size() == 1 {
            return x.to_order(Order::RowMajor);
        }
        let mut bounds = vec![0_usize];
        calls
            .iter()
            .for_each(|call| bounds.push(call.len.saturating_add(bounds[bounds.len() - 1])));
        let (shard, extent) =
            (|rank: usize| turned.elements(bounds[rank]..bounds[rank + 1]), bounds[self.size()]);
        with_link!(group, calls, x.device(), |link| {
            let mut all = group.all_succeed(
                link.zeros(turned.elements(0..extent).end).and_then(|mut all| {
                    all.assign(s![shard(self.rank())], link.flat(&turned.tensor)?).map(|()| all)
                }),
            )?;
            // SAFETY: all ranks know the same extents, and `all` has their sum.
            unsafe { gather_in_place(link, &mut all, &shard) };
            group.all_succeed(turned.restore(&all, extent))
        })
    }

    /// Gives every rank the tensor of rank `root`. The others pass a tensor of the same shape and type, whose
    /// elements are never read, such as `Tensor::zeros(shape)`.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and [`Error::InvalidArgument`] if there is no such rank.
    #[doc(alias = "MPI_Bcast")]
    pub fn broadcast<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        root: usize,
    ) -> Result<Tensor<T, D>> {
        let group = self.all(Operation::Broadcast(root as u32));
        let ((), calls) = group.agree_on(self.check_rank("broadcast", root), x)?;
        if self.size() == 1 || x.is_empty() {
            return x.to_order(Order::RowMajor);
        }
        with_link!(group, calls, x.device(), |link| {
            let mut all = group.all_succeed(if self.rank() == root {
                link.flat(x)
            } else {
                link.zeros(x.numel())
            })?;
            self.or_abort(broadcast(link, &mut all, root));
            let result = || {
                if self.rank() == root {
                    x.to_order(Order::RowMajor)
                } else {
                    all.reshape(x.shape())?.to(x.device())
                }
            };
            group.all_succeed(result())
        })
    }

    /// Passes each rank's tensor `steps` ranks onwards, round a ring of all ranks. So rank `r` gets the tensor of rank
    /// `r - steps`. All tensors must have one shape.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors).
    #[doc(alias("ppermute", "MPI_Cart_shift"))]
    pub fn shift<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        steps: isize,
    ) -> Result<Tensor<T, D>> {
        let (size, steps) = (self.size(), steps.rem_euclid(self.size() as isize) as usize);
        let group = self.all(Operation::Shift(steps as u32));
        let ((), calls) = group.agree_on(Ok(()), x)?;
        let [to, from] = [steps, size - steps].map(|ahead| Some((self.rank() + ahead) % size));
        if steps == 0 { x.to_order(Order::RowMajor) } else { pass_on(group, &calls, x, to, from) }
    }

    /// Waits until every rank has made this call. It does not wait for work on a GPU.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors).
    pub fn barrier(&self) -> Result<()> {
        self.all(Operation::Barrier).agree(Ok(Call::new(Operation::Barrier))).map(drop)
    }
}

/// Every rank must pass a tensor from the link, of one length and type.
fn broadcast<T: Element, L: Link>(
    link: &L,
    all: &mut Tensor<T, L::Device>,
    root: usize,
) -> Result<()> {
    let (world, len) = (link.world(), all.numel() * size_of::<T>());
    let message = |address| Message { peer: root, address, len };
    // SAFETY: the tensor is lent, for writing unless this is the root.
    let run = |address| unsafe { link.broadcast(message(address)) };
    if world.rank() == root {
        world.messenger.count(&message(0), L::IS_NCCL);
        L::read(all, run)?
    } else {
        L::write(all, run)?
    }
}
