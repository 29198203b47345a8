//! Reductions across ranks.
//!
//! The elements are cut into one shard for each rank. A rank receives its shard from all the others, and combines
//! them in the order of the ranks. For `all_reduce`, the finished shards are then gathered. A rank thus sends
//! under twice its tensor's size, however many ranks there are, and the result's bits depend on neither the
//! network nor the device.

use std::ops::Range;

use strida::prelude::*;
use strida::{Position, Result};

use crate::World;
use crate::call::{Call, MAX_CARRIED_BYTES, Operation};
use crate::collectives::{AxisFirst, gather_in_place};
use crate::group::Group;
use crate::link::{Link, with_link};

/// How the ranks' elements are combined.
///
/// Integers wrap, and 16-bit floats are combined in `f32` and rounded once. A NaN on any rank gives NaN. For
/// `bool`, `Sum` and `Max` are *or*, and `Prod` and `Min` are *and*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduce {
    /// The sum.
    Sum,
    /// The product.
    #[doc(alias = "Product")]
    Prod,
    /// The smallest element. Complex numbers have none.
    Min,
    /// The largest element. Complex numbers have none.
    Max,
}

impl Reduce {
    fn check<T: Element>(self, name: &'static str) -> Result<()> {
        let is_complex = matches!(T::DTYPE, DType::ComplexF32 | DType::ComplexF64);
        match is_complex && matches!(self, Self::Min | Self::Max) {
            true => Err(Error::invalid(
                name,
                format!("complex numbers have no order, and so no {self:?}"),
            )),
            false => Ok(()),
        }
    }

    /// Combines at least one piece, from the first to the last.
    fn fold<T: Element, D: Device>(
        self,
        mut pieces: impl Iterator<Item = Result<Tensor<T, D>>>,
    ) -> Result<Tensor<T, D>> {
        macro_rules! by_type {
            ($($($Tag:ident)|+ as $U:ty => $step:expr,)+) => {
                match T::DTYPE {
                    $($(DType::$Tag)|+ => {
                        let first = pieces.next().expect("there is a rank")?.cast::<$U>();
                        Ok(pieces.try_fold(first, |all, next| $step(self, all, next?.cast::<$U>()))?.cast())
                    })+
                    other => unreachable!("{other} is newer than this crate"),
                }
            };
        }
        by_type! {
            Bool as bool => Self::logical,
            U8 | U16 | U32 | U64 as u64 => Self::real,
            I8 | I16 | I32 | I64 as i64 => Self::real,
            F16 | BF16 | F32 as f32 => Self::real,
            F64 as f64 => Self::real,
            ComplexF32 as Complex<f32> => Self::arithmetic,
            ComplexF64 as Complex<f64> => Self::arithmetic,
        }
    }

    fn logical<D: Device>(self, a: Tensor<bool, D>, b: Tensor<bool, D>) -> Result<Tensor<bool, D>> {
        if matches!(self, Self::Sum | Self::Max) { a.select(true, b) } else { a.select(b, false) }
    }

    fn real<U: Real, D: Device>(self, a: Tensor<U, D>, b: Tensor<U, D>) -> Result<Tensor<U, D>> {
        match self {
            Self::Min => a.minimum(b),
            Self::Max => a.maximum(b),
            _ => self.arithmetic(a, b),
        }
    }

    fn arithmetic<U: Number, D: Device>(
        self,
        a: Tensor<U, D>,
        b: Tensor<U, D>,
    ) -> Result<Tensor<U, D>> {
        if self == Self::Sum { a.try_add(b) } else { a.try_mul(b) }
    }
}

/// The bytes of a tiny host tensor.
fn carried<T: Element, D: Device>(x: &Tensor<T, D>) -> Result<[u8; MAX_CARRIED_BYTES]> {
    let (elements, mut bytes) = (x.to_vec()?, [0; MAX_CARRIED_BYTES]);
    bytes[..size_of_val(&elements[..])].copy_from_slice(bytemuck::cast_slice(&elements));
    Ok(bytes)
}

impl World {
    /// Combines the ranks' tensors element by element. Every rank gets the result, with the same bits.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and [`Error::InvalidArgument`] for the minimum or maximum of complex numbers.
    #[doc(alias("MPI_Allreduce", "psum"))]
    pub fn all_reduce<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        how: Reduce,
    ) -> Result<Tensor<T, D>> {
        let group = self.all(Operation::AllReduce(how));
        let mut call = Call::on(group.operation, x);
        let is_tiny = !call.is_on_cuda && x.numel() <= MAX_CARRIED_BYTES / size_of::<T>();
        let calls = group.agree(how.check::<T>("all_reduce").and_then(|()| {
            call.carried = is_tiny.then(|| carried(x)).transpose()?;
            Ok(call)
        }))?;
        if self.size() == 1 {
            return x.to_order(Order::RowMajor);
        } else if calls.iter().all(|call| call.carried.is_some()) {
            let piece = |bytes: &[u8; MAX_CARRIED_BYTES]| {
                let elements = bytes.chunks_exact(size_of::<T>()).take(x.numel());
                // SAFETY: these are the bytes of elements of the same type.
                let elements =
                    elements.map(|bytes| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() });
                Tensor::from_vec(elements.collect(), x.shape())
            };
            return how
                .fold(calls.iter().flat_map(|call| &call.carried).map(piece))?
                .to(x.device());
        }
        let shard = |rank| self.shard_of(rank, x.numel());
        with_link!(group, calls, x.device(), |link| {
            let all = reduce(group, link, x, how, &shard, true)?;
            group.all_succeed(all.and_then(|all| all.reshape(x.shape())?.to(x.device())))
        })
    }

    /// Like [`all_reduce`](Self::all_reduce), but each rank gets only its [`shard`](Self::shard) of the result along `axis`.
    ///
    /// # Errors
    ///
    /// Those of `all_reduce`, and [`Error::AxisOutOfRange`].
    #[doc(alias = "MPI_Reduce_scatter")]
    pub fn reduce_scatter<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        how: Reduce,
        axis: impl Position,
    ) -> Result<Tensor<T, D>> {
        let turned = how.check::<T>("reduce_scatter").and_then(|()| AxisFirst::new(x, axis));
        let group =
            self.all(Operation::ReduceScatter(how, turned.as_ref().map_or(0, |own| own.axis)));
        let (turned, calls) = group.agree_on(turned, x)?;
        if self.size() == 1 {
            return x.to_order(Order::RowMajor);
        }
        let extent = turned.tensor.shape()[0];
        let shard = |rank| turned.elements(self.shard_of(rank, extent));
        with_link!(group, calls, x.device(), |link| {
            let own = reduce(group, link, &turned.tensor, how, &shard, false)?;
            group.all_succeed(own.and_then(|own| turned.restore(&own, self.shard(extent).len())))
        })
    }
}

/// Returns this rank's shard of the result, or all shards if it `gathers`. The other ranks know of the outer
/// error, but not yet of the inner one.
fn reduce<T: Element, D: Device, L: Link>(
    group: Group,
    link: &L,
    x: &Tensor<T, D>,
    how: Reduce,
    shard: &dyn Fn(usize) -> Range<usize>,
    gathers: bool,
) -> Result<Result<Tensor<T, L::Device>>> {
    let (rank, size) = (group.world.rank(), group.size());
    let (longest, kept) = (shard(0).len(), if gathers { 0..x.numel() } else { shard(rank) });
    let step = (L::SEGMENT_BYTES / size_of::<T>()).min(longest).max(1);
    let prepare = || Ok((link.flat(x)?, link.zeros((size - 1) * step)?, link.zeros(kept.len())?));
    let (source, mut inbox, mut result) = group.all_succeed(prepare())?;

    let mut outcome = Ok(());
    for start in (0..longest).step_by(step) {
        let segment = |rank: usize| {
            let Range { start: first, end } = shard(rank);
            end.min(first + start)..end.min(first + start + step)
        };
        let own = segment(rank);
        let slot = |peer: usize| {
            let first = (peer - usize::from(peer > rank)) * step;
            first..first + own.len()
        };
        let peers = || group.world.others();
        let (sends, receives) =
            (peers().map(|peer| (peer, segment(peer))), peers().map(|peer| (peer, slot(peer))));
        // SAFETY: all ranks cut the same shards into the same segments, and each peer has a slot of its own.
        unsafe { link.move_parts(Some(&source), sends, &mut inbox, receives) };
        // The others still need this rank's elements after it has failed.
        outcome = outcome.and_then(|()| {
            let piece = |peer| {
                if peer == rank {
                    source.slice(s![own.clone()])
                } else {
                    inbox.slice(s![slot(peer)])
                }
            };
            result.assign(
                s![own.start - kept.start..own.end - kept.start],
                how.fold((0..size).map(piece))?,
            )
        });
    }
    if gathers {
        // SAFETY: the result has every rank's shard, and they lie apart.
        unsafe { gather_in_place(link, &mut result, shard) };
    }
    Ok(outcome.map(|()| result))
}
