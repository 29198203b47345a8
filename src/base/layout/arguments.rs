//! The forms in which callers give shapes, axes and indices.

use std::ops::RangeFull;

use smallvec::{SmallVec, smallvec};

use super::{Dims, Layout};
use crate::base::error::{Error, Result, UNNAMED};

/// Axes or indices as the caller gave them. `i128` holds any `usize` and any `isize`, so an error
/// can show the original value.
pub(super) type Positions = SmallVec<[i128; 4]>;

pub(super) mod sealed {
    use super::Positions;

    pub(crate) trait Position: Copy {
        fn widen(self) -> i128;
    }

    pub(crate) trait Shape {
        fn extents(&self) -> &[usize];
    }

    pub(crate) trait NewShape {
        fn requested(&self) -> Positions;
    }

    pub(crate) trait Indices {
        fn entries(&self) -> usize;

        fn entry(&self, at: usize) -> i128;

        fn positions(&self) -> Positions {
            (0..self.entries()).map(|at| self.entry(at)).collect()
        }

        fn is_list(&self) -> bool {
            true
        }
    }

    pub(crate) trait Axes {
        /// `None` stands for every axis.
        fn listed(&self) -> Option<Positions>;

        fn keeps_axes(&self) -> bool {
            false
        }

        /// A quick test that the result has rank 0. It may miss a list of all the axes.
        fn leaves_nothing(&self, _rank: usize) -> bool {
            false
        }
    }
}

/// An axis or an index: `usize`, `isize`, `i32` or `i64`. A negative one counts from the end.
pub trait Position: sealed::Position {}

/// A shape: an array, slice or vector of `usize`.
pub trait Shape: sealed::Shape {}

/// The argument of a reshape: a [`Shape`], or a tuple of [`Position`]s. In a tuple, one extent may
/// be `-1`, and is then inferred from the number of elements.
pub trait NewShape: sealed::NewShape {}

/// One [`Position`], or an array, slice or vector of them.
pub trait Indices: sealed::Indices {}

/// The axes to work on: `..` for all axes, one axis, a list of axes, or any of these wrapped in
/// [`Keep`].
pub trait Axes: sealed::Axes {}

/// Keeps the reduced axes with length 1, so that the result broadcasts against the input.
///
/// ```
/// use strida::prelude::*;
///
/// let x = tensor![[1, 2], [3, 4]];
/// assert_eq!(x.sum(1)?.shape(), [2]);
/// assert_eq!(x.sum(Keep(1))?.shape(), [2, 1]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("keepdims", "keepdim"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keep<A>(pub A);

macro_rules! positions {
    ($($integer:ty),+) => {$(
        impl Position for $integer {}
        impl sealed::Position for $integer {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )+};
}
positions!(usize, isize, i32, i64);

impl<P: Position> Indices for P {}
impl<P: Position> sealed::Indices for P {
    fn entries(&self) -> usize {
        1
    }

    fn entry(&self, _at: usize) -> i128 {
        self.widen()
    }

    fn is_list(&self) -> bool {
        false
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $shape:ty, $indices:ty;)+) => {$(
        impl<$($generics)*> Shape for $shape {}
        impl<$($generics)*> sealed::Shape for $shape {
            fn extents(&self) -> &[usize] {
                &self[..]
            }
        }
        impl<P: Position, $($generics)*> Indices for $indices {}
        impl<P: Position, $($generics)*> sealed::Indices for $indices {
            fn entries(&self) -> usize {
                self.len()
            }

            fn entry(&self, at: usize) -> i128 {
                self[at].widen()
            }
        }
    )+};
}
lists! {
    [const N: usize] [usize; N], [P; N];
    [const N: usize] &[usize; N], &[P; N];
    [] &[usize], &[P];
    [] Vec<usize>, Vec<P>;
    [] &Vec<usize>, &Vec<P>;
}

impl<S: Shape> NewShape for S {}
impl<S: Shape> sealed::NewShape for S {
    fn requested(&self) -> Positions {
        self.extents().iter().map(|&extent| extent as i128).collect()
    }
}

macro_rules! tuples {
    ($(($($P:ident $field:tt),+))+) => {$(
        impl<$($P: Position),+> NewShape for ($($P,)+) {}
        impl<$($P: Position),+> sealed::NewShape for ($($P,)+) {
            fn requested(&self) -> Positions {
                smallvec![$(self.$field.widen()),+]
            }
        }
    )+};
}
tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

impl<I: Indices> Axes for I {}
impl<I: Indices> sealed::Axes for I {
    fn listed(&self) -> Option<Positions> {
        Some(self.positions())
    }

    #[inline]
    fn leaves_nothing(&self, rank: usize) -> bool {
        rank == 1 && self.entries() == 1 && matches!(self.entry(0), 0 | -1)
    }
}

impl Axes for RangeFull {}
impl sealed::Axes for RangeFull {
    fn listed(&self) -> Option<Positions> {
        None
    }

    #[inline]
    fn leaves_nothing(&self, _rank: usize) -> bool {
        true
    }
}

impl<A: Axes> Axes for Keep<A> {}
impl<A: Axes> sealed::Axes for Keep<A> {
    fn listed(&self) -> Option<Positions> {
        self.0.listed()
    }

    fn keeps_axes(&self) -> bool {
        true
    }
}

#[inline]
pub(super) fn count_from_either_end(position: i128, len: usize) -> Option<usize> {
    let from_start = if position < 0 { position + len as i128 } else { position };
    usize::try_from(from_start).ok().filter(|&position| position < len)
}

pub(crate) fn resolve_axis(axis: i128, shape: &[usize]) -> Result<usize> {
    count_from_either_end(axis, shape.len()).ok_or_else(|| Error::AxisOutOfRange {
        op: UNNAMED,
        axis,
        shape: shape.to_vec(),
    })
}

/// Turns a list of axes into axis numbers, keeping the list's order. `None` stands for all axes. An
/// axis that is listed twice is an error.
pub(crate) fn resolve_axes(listed: Option<&[i128]>, shape: &[usize]) -> Result<Dims> {
    let Some(listed) = listed else {
        return Ok((0..shape.len()).collect());
    };
    let mut axes = Dims::new();
    for &axis in listed {
        let axis = resolve_axis(axis, shape)?;
        if axes.contains(&axis) {
            return Err(Error::argument(format!("axes {listed:?} name axis {axis} twice")));
        }
        axes.push(axis);
    }
    Ok(axes)
}

impl Layout {
    /// The storage position of one element, if `index` names one.
    #[inline(always)]
    pub(crate) fn position(&self, index: &impl Indices) -> Option<usize> {
        let (rank, shape, strides) = (index.entries(), self.shape(), self.strides());
        if rank != shape.len() || rank != strides.len() {
            return None;
        }
        let mut offset = self.offset;
        for axis in 0..rank {
            let position = count_from_either_end(index.entry(axis), shape[axis])?;
            offset = offset.wrapping_add_signed(position as isize * strides[axis]);
        }
        Some(offset)
    }

    /// Like [`Self::position`], with an error that says what is wrong.
    pub(crate) fn locate(&self, index: &impl Indices) -> Result<usize> {
        self.position(index).ok_or_else(|| self.index_error(&index.positions()))
    }

    /// Says why `index` names no element.
    #[cold]
    fn index_error(&self, index: &[i128]) -> Error {
        let mut axes = index.iter().enumerate().filter(|_| index.len() == self.rank());
        axes.find_map(|(axis, &position)| self.resolve_index(axis, position).err()).unwrap_or_else(
            || {
                let shape = self.shape();
                Error::argument(format!(
                    "index {index:?} does not have one entry for each axis of shape {shape:?}"
                ))
            },
        )
    }

    pub(crate) fn resolve_index(&self, axis: usize, index: i128) -> Result<usize> {
        count_from_either_end(index, self.shape[axis]).ok_or_else(|| Error::IndexOutOfRange {
            op: UNNAMED,
            index,
            axis,
            shape: self.shape.to_vec(),
        })
    }
}
