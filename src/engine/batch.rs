//! Runs many small vector operations as a few large ones.
//!
//! Operations of one kind are copied into one tensor, called a pack. Element-wise operands are laid
//! end to end. The operands of reductions become the zero-padded rows of a matrix. Each pack runs
//! as one job, and its result is then split among the operations.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Engine;
use crate::backend::threads;
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::{AnyDevice, backend_of};
use crate::tensor::Tensor;

/// One operation of an [`Engine::batch`]. If it has two vectors, they must have the same length.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum VectorOp<'a, T> {
    /// `a + b`.
    Add(&'a [T], &'a [T]),
    /// `a - b`.
    Sub(&'a [T], &'a [T]),
    /// `a * b`.
    Mul(&'a [T], &'a [T]),
    /// `a / b`.
    Div(&'a [T], &'a [T]),
    /// Multiplies each element by a factor.
    Scale(&'a [T], T),
    /// The dot product, as a tensor of rank 0.
    Dot(&'a [T], &'a [T]),
    /// The sum, as a tensor of rank 0.
    Sum(&'a [T]),
    /// The Euclidean norm, as a tensor of rank 0.
    Norm(&'a [T]),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
enum Kind {
    Add,
    Sub,
    Mul,
    Div,
    Dot,
    Sum,
    Norm,
}

impl Kind {
    fn job(self) -> &'static str {
        ["batch add", "batch sub", "batch mul", "batch div", "batch dot", "batch sum", "batch norm"]
            [self as usize]
    }

    fn reduces(self) -> bool {
        self >= Self::Dot
    }

    fn operands(self) -> usize {
        if self <= Self::Dot { 2 } else { 1 }
    }

    /// Computes a pack of shape `[operands, rows, width]`. Reductions have one row per operation,
    /// and element-wise operations share a single row.
    fn compute<T: Float>(self, packed: Tensor<T, AnyDevice>) -> Result<Tensor<T, AnyDevice>> {
        let (a, b) =
            (packed.narrowed(0, 0..1), packed.narrowed(0, self.operands() - 1..self.operands()));
        match self {
            Self::Add => a.try_add(b),
            Self::Sub => a.try_sub(b),
            Self::Mul => a.try_mul(b),
            Self::Div => a.try_div(b),
            Self::Dot if T::DTYPE.is_half() => {
                Ok(a.cast::<f32>().try_mul(b.cast::<f32>())?.sum(-1)?.cast())
            }
            Self::Dot => a.try_mul(b)?.sum(-1),
            Self::Sum => a.sum(-1),
            Self::Norm => a.norm(-1),
        }
    }
}

impl<'a, T: Float> VectorOp<'a, T> {
    /// Returns the operation's kind and vectors. An operation with one vector returns it twice.
    fn parts(&self) -> (Kind, [&'a [T]; 2]) {
        match *self {
            Self::Add(a, b) => (Kind::Add, [a, b]),
            Self::Sub(a, b) => (Kind::Sub, [a, b]),
            Self::Mul(a, b) => (Kind::Mul, [a, b]),
            Self::Div(a, b) => (Kind::Div, [a, b]),
            Self::Scale(a, _) => (Kind::Mul, [a, a]),
            Self::Dot(a, b) => (Kind::Dot, [a, b]),
            Self::Sum(a) => (Kind::Sum, [a, a]),
            Self::Norm(a) => (Kind::Norm, [a, a]),
        }
    }

    fn len(&self) -> usize {
        self.parts().1[0].len()
    }

    /// Returns the number of elements that one operand takes in a pack. Operands of reductions are
    /// padded with zeros to a power of two, so that similar lengths can share a matrix.
    fn width(&self) -> usize {
        if self.parts().0.reduces() { self.len().max(16).next_power_of_two() } else { self.len() }
    }
}

/// Operations that are transferred and computed together. `members` holds their indices in the
/// batch.
struct Pack {
    kind: Kind,
    members: Vec<usize>,
    /// The sum of the members' widths.
    len: usize,
}

impl Engine {
    /// Runs many small operations, and returns their results in order. A failed operation does not
    /// affect the others.
    ///
    /// Operations of one kind are packed together, up to [`batch_size`](Self::batch_size) elements.
    /// Each pack takes one upload, one or a few launches, and one download, or is computed on the
    /// CPU if that is faster. Packs are [`run`](Self::run) as jobs named `batch add`, `batch dot`
    /// and so on.
    ///
    /// ```
    /// use strida::VectorOp;
    /// use strida::prelude::*;
    ///
    /// let (a, b) = ([1.0, 2.0], [3.0, 4.0]);
    /// let results = Engine::new()?.batch(&[VectorOp::Add(&a, &b), VectorOp::Norm(&b)])?;
    /// let results = results.into_iter().collect::<strida::Result<Vec<_>>>()?;
    /// assert_eq!(results, [tensor![4.0, 6.0], Tensor::scalar(5.0)]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The whole call returns [`Error::InvalidArgument`] if [`workers`](Self::workers) is 0 or
    /// exceeds the available threads. A single operation gets [`Error::ShapeMismatch`] if its
    /// vectors differ in length.
    pub fn batch<T: Float>(
        &self,
        operations: &[VectorOp<'_, T>],
    ) -> Result<Vec<Result<Tensor<T>>>> {
        call("batch", &[]).run(|| {
            let max_workers = threads::available();
            let workers = self.workers.unwrap_or(max_workers.min(4));
            if !(1..=max_workers).contains(&workers) {
                return Err(Error::argument(format!(
                    "it takes 1 to {max_workers} workers here, not {workers}"
                )));
            }
            let results: Vec<OnceLock<_>> = operations.iter().map(|_| OnceLock::new()).collect();
            let (mut packs, mut open) = (Vec::<Pack>::new(), FxHashMap::default());
            for (number, operation) in operations.iter().enumerate() {
                let ((kind, [a, b]), width) = (operation.parts(), operation.width());
                if a.len() != b.len() {
                    _ = results[number].set(Err(Error::shapes(
                        &[a.len()],
                        &[b.len()],
                        "their lengths differ",
                    )));
                    continue;
                }
                let at = open.entry((kind, kind.reduces().then_some(width))).or_insert(packs.len());
                if packs
                    .get(*at)
                    .is_none_or(|pack| (pack.len + width) * kind.operands() > self.batch_size)
                {
                    *at = packs.len();
                    packs.push(Pack { kind, members: Vec::new(), len: 0 });
                }
                packs[*at].members.push(number);
                packs[*at].len += width;
            }

            threads::parallel_for(packs.len(), workers, &|tasks| {
                for Pack { kind, members, .. } in tasks.map(|task| &packs[task]) {
                    let run = |members: &[usize]| {
                        self.run_pack(*kind, members.iter().map(|&number| &operations[number]))
                    };
                    // If the pack fails, run each operation alone so that it gets its own result.
                    let outcomes = run(members).unwrap_or_else(|_| {
                        members
                            .iter()
                            .map(|&number| run(&[number]).and_then(|mut alone| alone.remove(0)))
                            .collect()
                    });
                    for (&number, outcome) in members.iter().zip(outcomes) {
                        _ = results[number].set(outcome);
                    }
                }
            });
            Ok(results
                .into_iter()
                .map(|result| {
                    call("batch", &[]).run(|| result.into_inner().expect("each was run or refused"))
                })
                .collect())
        })
    }

    fn run_pack<'a, T: Float>(
        &self,
        kind: Kind,
        operations: impl ExactSizeIterator<Item = &'a VectorOp<'a, T>> + Clone,
    ) -> Result<Vec<Result<Tensor<T>>>> {
        let len: usize = operations.clone().map(VectorOp::width).sum();
        let mut elements = try_vec(kind.operands() * len)?;
        for operand in 0..kind.operands() {
            for operation in operations.clone() {
                let (end, mut filler) = (elements.len() + operation.width(), T::zero());
                match *operation {
                    VectorOp::Scale(_, factor) if operand == 1 => filler = factor,
                    _ => elements.extend_from_slice(operation.parts().1[operand]),
                }
                elements.resize(end, filler);
            }
        }
        let rows = if kind.reduces() { operations.len() } else { 1 };
        let packed = Tensor::from_vec(elements, [kind.operands(), rows, len / rows])?;

        let run = || self.run(kind.job(), &packed, |packed| kind.compute(packed));
        let computed = backend_of(self.gpu.as_ref().unwrap_or(&AnyDevice::Cpu))
            .capabilities()
            .concurrently(run)?;
        let mut rest = computed.as_slice()?;
        let unpack = |operation: &VectorOp<T>| {
            let shape = if kind.reduces() { &[][..] } else { &[operation.len()] };
            Tensor::from_slice(
                rest.split_off(..shape.iter().product()).expect("each has its part"),
                shape,
            )
        };
        Ok(operations.map(unpack).collect())
    }
}
