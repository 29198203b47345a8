//! The two ways in which a tensor's elements travel: through MPI between hosts, and through NCCL between GPUs.

use std::any::Any;
use std::ops::Range;

use strida::Result;
use strida::prelude::*;

use crate::World;
use crate::messages::Message;

pub(crate) fn gpu_of<D: Device>(device: &D) -> Option<&Cuda> {
    let device: &dyn Any = device;
    match device.downcast_ref() {
        Some(AnyDevice::Cuda(gpu)) => Some(gpu),
        _ => device.downcast_ref(),
    }
}

/// Some elements of a flat tensor, and the rank that they go to or come from.
pub(crate) type Part = (usize, Range<usize>);

pub(crate) trait Link {
    type Device: Device;

    /// A reduction receives this many bytes from each rank at a time.
    const SEGMENT_BYTES: usize;

    const IS_NCCL: bool;

    fn world(&self) -> &World;

    fn device(&self) -> &Self::Device;

    /// Calls `work` with the address of a dense tensor's elements.
    fn read<T: Element, R>(x: &Tensor<T, Self::Device>, work: impl FnOnce(usize) -> R)
    -> Result<R>;

    fn write<T: Element, R>(
        x: &mut Tensor<T, Self::Device>,
        work: impl FnOnce(usize) -> R,
    ) -> Result<R>;

    /// # Safety
    ///
    /// The bytes must be lent by `read` or, if they are received, by `write`. The peers must make the matching calls.
    unsafe fn transfer(&self, sends: &[Message], receives: &[Message]) -> Result<()>;

    /// # Safety
    ///
    /// The same as for `transfer`, where the root sends and all other ranks receive.
    unsafe fn broadcast(&self, message: Message) -> Result<()>;

    /// The elements of `x` in row-major order, as a stored vector on this link's device.
    fn flat<T: Element, D: Device>(&self, x: &Tensor<T, D>) -> Result<Tensor<T, Self::Device>> {
        let flat =
            x.to_order(Order::RowMajor)?.to(self.device())?.flatten()?.to_order(Order::RowMajor)?;
        Self::read(&flat, drop).map(|()| flat)
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<Tensor<T, Self::Device>> {
        let mut zeros = Tensor::full([len], T::default())?.to(self.device())?;
        Self::write(&mut zeros, drop).map(|()| zeros)
    }

    /// Sends parts of `source`, or else of `target`, and receives parts of `target`. The other ranks cannot be
    /// told of a failure here, so that ends the job.
    ///
    /// # Safety
    ///
    /// The tensors must come from `flat` or `zeros`. The parts must lie within them, and a received one may overlap no
    /// other. Each peer must have the matching parts, of the same type.
    unsafe fn move_parts<T: Element>(
        &self,
        source: Option<&Tensor<T, Self::Device>>,
        sends: impl IntoIterator<Item = Part>,
        target: &mut Tensor<T, Self::Device>,
        receives: impl IntoIterator<Item = Part>,
    ) {
        let outcome = Self::write(target, |to| {
            // SAFETY: the caller guarantees the parts, and both tensors are lent.
            let transfer = |from| unsafe {
                self.transfer(&messages::<T>(from, sends), &messages::<T>(to, receives))
            };
            match source {
                Some(source) => Self::read(source, transfer)?,
                None => transfer(to),
            }
        });
        self.world().or_abort(outcome.flatten());
    }
}

fn messages<T>(first: usize, parts: impl IntoIterator<Item = Part>) -> Vec<Message> {
    let message = |(peer, part): Part| Message {
        peer,
        address: first + part.start * size_of::<T>(),
        len: part.len() * size_of::<T>(),
    };
    parts.into_iter().map(message).filter(|message| message.len > 0).collect()
}

pub(crate) struct Host<'a>(pub &'a World);

impl Link for Host<'_> {
    type Device = Cpu;

    /// What arrives is then still in the cache when it is added.
    const SEGMENT_BYTES: usize = 1 << 19;
    const IS_NCCL: bool = false;

    fn world(&self) -> &World {
        self.0
    }

    fn device(&self) -> &Cpu {
        &Cpu
    }

    fn read<T: Element, R>(x: &Tensor<T>, work: impl FnOnce(usize) -> R) -> Result<R> {
        Ok(work(x.as_array()?.as_ptr().expose_provenance()))
    }

    fn write<T: Element, R>(x: &mut Tensor<T>, work: impl FnOnce(usize) -> R) -> Result<R> {
        Ok(work(x.as_array_mut()?.as_mut_ptr().expose_provenance()))
    }

    unsafe fn transfer(&self, sends: &[Message], receives: &[Message]) -> Result<()> {
        // SAFETY: the caller guarantees the bytes.
        unsafe { self.0.messenger.transfer(sends, receives) };
        Ok(())
    }

    unsafe fn broadcast(&self, message: Message) -> Result<()> {
        // SAFETY: the caller guarantees the bytes.
        unsafe { self.0.messenger.broadcast(message) };
        Ok(())
    }
}

/// Evaluates an expression with the link that suits a group's calls.
macro_rules! with_link {
    ($group:expr, $calls:expr, $device:expr, |$link:ident| $work:expr) => {
        match crate::nccl::Nccl::for_calls($group, &$calls, $device) {
            Some(ref $link) => $work,
            None => {
                let $link = &crate::link::Host($group.world);
                $work
            }
        }
    };
}

pub(crate) use with_link;
