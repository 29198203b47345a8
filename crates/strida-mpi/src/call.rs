//! What a rank tells the others about the call that it is making, before any tensor moves.

use std::fmt::{self, Display};

use strida::prelude::*;

use crate::link::gpu_of;
use crate::reduce::Reduce;

/// A message shows this many of a shape's extents.
const SHOWN_EXTENTS: usize = 4;
/// A host tensor of up to this many bytes travels with the description of its reduction.
pub(crate) const MAX_CARRIED_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    AllReduce(Reduce),
    ReduceScatter(Reduce, u8),
    AllGather(u8),
    Broadcast(u32),
    Shift(u32),
    Send,
    Recv,
    Exchange,
    Barrier,
    Merge,
    Fit,
    Finish,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::AllReduce(_) => "all_reduce",
            Self::ReduceScatter(..) => "reduce_scatter",
            Self::AllGather(_) => "all_gather",
            Self::Broadcast(_) => "broadcast",
            Self::Shift(_) => "shift",
            Self::Send => "send",
            Self::Recv => "recv",
            Self::Exchange => "exchange",
            Self::Barrier => "barrier",
            Self::Merge => "merge",
            Self::Fit => "fit",
            Self::Finish => "drop",
        }
    }
}

/// All ranks run the same program on the same kind of machine, so this travels as its bytes.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub operation: Operation,
    dtype: Option<DType>,
    rank: u8,
    extents: [usize; SHOWN_EXTENTS],
    /// Stands for all extents that must be the same on every rank.
    digest: u64,
    /// A length that may differ between the ranks.
    pub len: usize,
    pub is_on_cuda: bool,
    pub has_failed: bool,
    pub carried: Option<[u8; MAX_CARRIED_BYTES]>,
}

impl Call {
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            dtype: None,
            rank: 0,
            extents: [0; SHOWN_EXTENTS],
            digest: 0,
            len: 0,
            is_on_cuda: false,
            has_failed: false,
            carried: None,
        }
    }

    pub fn on<T: Element, D: Device>(operation: Operation, x: &Tensor<T, D>) -> Self {
        let mut call = Self::new(operation);
        (call.dtype, call.rank) = (Some(T::DTYPE), x.rank() as u8);
        call.is_on_cuda = gpu_of(x.device()).is_some();
        call.extents.iter_mut().zip(x.shape()).for_each(|(shown, &extent)| *shown = extent);
        for (axis, &extent) in x.shape().iter().enumerate() {
            if operation == Operation::AllGather(axis as u8) {
                call.len = extent;
            } else {
                let mixed = (call.digest ^ extent as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                call.digest = mixed.rotate_left(29);
            }
        }
        call
    }

    /// What this call and another rank's disagree on.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let wanted = match self.operation {
            Operation::Send => Operation::Recv,
            Operation::Recv => Operation::Send,
            own => own,
        };
        if other.operation != wanted {
            Some("operation")
        } else if other.dtype != self.dtype {
            Some("element type")
        } else {
            ((other.rank, other.digest) != (self.rank, self.digest)).then_some("shape")
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.operation.name();
        match self.operation {
            Operation::Finish => write!(f, "has dropped its World"),
            Operation::AllReduce(how) => write!(f, "calls {name} ({how:?})"),
            Operation::ReduceScatter(how, axis) => write!(f, "calls {name} ({how:?}, axis {axis})"),
            Operation::AllGather(axis) => write!(f, "calls {name} (axis {axis})"),
            Operation::Broadcast(root) => write!(f, "calls {name} (root {root})"),
            Operation::Shift(steps) => write!(f, "calls {name} (by {steps})"),
            _ => write!(f, "calls {name}"),
        }?;
        let Some(dtype) = self.dtype else { return Ok(()) };
        let (rank, shown) = (usize::from(self.rank), SHOWN_EXTENTS);
        write!(f, " on {dtype} {:?}", &self.extents[..rank.min(shown)])?;
        if rank > shown { write!(f, " and {} more axes", rank - shown) } else { Ok(()) }
    }
}
