//! The `s![..]` macro and what it does to a layout.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::arguments::Position;
use super::{Dims, Layout, Strides};
use crate::base::error::{Error, Result};

/// Describes a slice, with the syntax of ndarray's macro and the meaning of NumPy's slices.
///
/// | item | NumPy | effect |
/// |---|---|---|
/// | `2`, `-1` | `2`, `-1` | picks one position and drops the axis |
/// | `1..-1`, `..3`, `2..=4` | `1:-1`, `:3`, `2:5` | a range; its ends are clamped to the axis |
/// | `..;2`, `5..1;-1` | `::2`, `5:1:-1` | a stepped range, which starts at its first bound |
/// | `NewAxis` | `None` | inserts an axis of length 1 |
/// | `...` | `...` | as many whole axes as are left over |
///
/// Trailing axes may be left out.
///
/// A negative step counts down from the first bound, as in NumPy. ndarray reverses the range instead,
/// so its `1..4;-1` is `3..0;-1` here. The first form would always be empty, and is an error.
///
/// ```
/// use strida::prelude::*;
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]];
/// assert_eq!(x.slice(s![-1, ..;-2])?, tensor![6, 4]);
/// assert_eq!(x.slice(s![NewAxis, ..., 0])?, tensor![[1, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@items [$($done:expr,)*]) => { [$($done),*] };
    (@items [$($done:expr,)*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@items [$($done,)* $crate::SliceItem::ELLIPSIS,] $($($rest)*)?)
    };
    (@items [$($done:expr,)*] $range:expr; $step:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@items [$($done,)* {
            #[allow(clippy::reversed_empty_ranges)]
            let item = $crate::SliceItem::stepped($range, $step);
            item
        },] $($($rest)*)?)
    };
    (@items [$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@items [$($done,)* {
            #[allow(clippy::reversed_empty_ranges)]
            let item = $crate::SliceItem::from($item);
            item
        },] $($($rest)*)?)
    };
    (@items $($unexpected:tt)*) => {
        compile_error!("expected an index, `range`, `range;step`, `NewAxis` or `...`")
    };
    ($($items:tt)*) => { $crate::s!(@items [] $($items)*) };
}

/// In [`s!`], inserts an axis of length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewAxis;

/// One item of [`s!`]. A vector of them slices a tensor whose rank is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceItem(Item);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Index(i128),
    Range { bounds: sealed::Bounds, step: i128 },
    NewAxis,
    Ellipsis,
}

mod sealed {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Bounds {
        pub(super) start: Option<i128>,
        pub(super) end: Option<i128>,
        pub(super) includes_end: bool,
    }

    pub(crate) trait SliceRange {
        fn bounds(self) -> Bounds;
    }

    pub(crate) trait Region {
        fn items(&self) -> &[super::SliceItem];
    }
}

/// Any of Rust's ranges over a [`Position`].
pub trait SliceRange: sealed::SliceRange {}

/// A part of a tensor: `..` for all of it, `s![..]`, or a slice or vector of [`SliceItem`]s.
pub trait Region: sealed::Region {}

impl SliceItem {
    /// The item `...`, which stands for all the axes that the other items do not name.
    pub const ELLIPSIS: Self = Self(Item::Ellipsis);

    /// The item `range;step`.
    ///
    /// ```
    /// # use strida::{SliceItem, prelude::*};
    /// let items = vec![SliceItem::stepped(.., -1); 2];
    /// assert_eq!(tensor![[1, 2], [3, 4]].slice(items)?, tensor![[4, 3], [2, 1]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn stepped(range: impl SliceRange, step: impl Position) -> Self {
        Self(Item::Range { bounds: range.bounds(), step: step.widen() })
    }
}

impl<P: Position> From<P> for SliceItem {
    fn from(index: P) -> Self {
        Self(Item::Index(index.widen()))
    }
}

impl From<NewAxis> for SliceItem {
    fn from(_: NewAxis) -> Self {
        Self(Item::NewAxis)
    }
}

macro_rules! ranges {
    ($([$($generics:tt)*] $range:ty, |$r:pat_param| $start:expr, $end:expr, $includes_end:expr;)+) => {$(
        impl<$($generics)*> SliceRange for $range {}
        impl<$($generics)*> sealed::SliceRange for $range {
            fn bounds(self) -> sealed::Bounds {
                let $r = self;
                sealed::Bounds { start: $start, end: $end, includes_end: $includes_end }
            }
        }
        impl<$($generics)*> From<$range> for SliceItem {
            fn from(range: $range) -> Self {
                Self::stepped(range, 1)
            }
        }
    )+};
}
ranges! {
    [] RangeFull, |_| None, None, false;
    [P: Position] Range<P>, |r| Some(r.start.widen()), Some(r.end.widen()), false;
    [P: Position] RangeFrom<P>, |r| Some(r.start.widen()), None, false;
    [P: Position] RangeTo<P>, |r| None, Some(r.end.widen()), false;
    [P: Position] RangeInclusive<P>, |r| Some(r.start().widen()), Some(r.end().widen()), true;
    [P: Position] RangeToInclusive<P>, |r| None, Some(r.end.widen()), true;
}

impl Region for RangeFull {}
impl sealed::Region for RangeFull {
    fn items(&self) -> &[SliceItem] {
        &[]
    }
}

macro_rules! regions {
    ($([$($generics:tt)*] $list:ty;)+) => {$(
        impl<$($generics)*> Region for $list {}
        impl<$($generics)*> sealed::Region for $list {
            fn items(&self) -> &[SliceItem] {
                &self[..]
            }
        }
    )+};
}
regions! {
    [const N: usize] [SliceItem; N];
    [const N: usize] &[SliceItem; N];
    [] &[SliceItem];
    [] Vec<SliceItem>;
    [] &Vec<SliceItem>;
}

impl sealed::Bounds {
    /// The first position and the number of positions, on an axis of length `len`.
    fn resolve(self, step: i128, len: usize) -> (usize, usize) {
        let len = len as i128;
        let from_start = |bound: i128| if bound < 0 { bound + len } else { bound };
        // With a negative step, positions run from `len - 1` down to an exclusive end of -1.
        let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        let overshoot = if self.includes_end { step.signum() } else { 0 };
        let start = self.start.map_or(first, |start| from_start(start).clamp(low, high));
        let end = self.end.map_or(last, |end| (from_start(end) + overshoot).clamp(low, high));
        let distance = ((end - start) * step.signum()).max(0) as usize;
        let count = match step.unsigned_abs() as usize {
            1 => distance,
            step => distance.div_ceil(step),
        };
        (if count == 0 { 0 } else { start as usize }, count)
    }

    /// Rejects a range with a negative `step` that runs upwards, which selects nothing.
    fn check_descends(self, step: i128, axis: usize, len: usize) -> Result<()> {
        let Some(end) = self.end else { return Ok(()) };
        let from_start =
            |bound: i128| if bound < 0 { bound + len as i128 } else { bound }.clamp(0, len as i128);
        let ascends = match self.start {
            Some(start) => from_start(start) < from_start(end),
            None => !self.includes_end && len > 1 && (end == -1 || end >= len as i128),
        };
        if !ascends {
            return Ok(());
        }
        let shown = |bound: Option<i128>| bound.map(|bound| bound.to_string()).unwrap_or_default();
        let given =
            format!("{}..{}{end}", shown(self.start), if self.includes_end { "=" } else { "" });
        let top = end - i128::from(!self.includes_end);
        let below = shown(self.start.filter(|&start| start != 0).map(|start| start - 1));
        Err(Error::argument(format!(
            "`{given};{step}` on axis {axis} would be empty, because a negative step counts down from the first bound, \
             as in NumPy; for what ndarray means by it, write `{top}..{below};{step}`, or slice `{given}` and then `..;{step}`"
        )))
    }
}

impl Layout {
    pub(crate) fn slice(&self, items: &[SliceItem]) -> Result<Self> {
        let count = |wanted: fn(&Item) -> bool| items.iter().filter(|item| wanted(&item.0)).count();
        let named = count(|item| matches!(item, Item::Index(_) | Item::Range { .. }));
        if named > self.rank() {
            let reason =
                format!("the slice names {named} axes, but the shape is {:?}", self.shape());
            return Err(Error::argument(reason));
        }
        if count(|item| *item == Item::Ellipsis) > 1 {
            return Err(Error::argument("a slice may hold `...` only once"));
        }

        let mut view = Self { shape: Dims::new(), strides: Strides::new(), offset: self.offset };
        let mut axis = 0;
        for item in items {
            match item.0 {
                Item::NewAxis => view.push_axis(1, 0),
                Item::Ellipsis => {
                    for _ in named..self.rank() {
                        view.push_axis(self.shape[axis], self.strides[axis]);
                        axis += 1;
                    }
                }
                Item::Index(index) => {
                    view.advance(self.resolve_index(axis, index)?, self.strides[axis]);
                    axis += 1;
                }
                Item::Range { step: 0, .. } => {
                    return Err(Error::argument(format!("the step on axis {axis} is 0")));
                }
                Item::Range { bounds, step } => {
                    if step < 0 {
                        bounds.check_descends(step, axis, self.shape[axis])?;
                    }
                    let (start, count) = bounds.resolve(step, self.shape[axis]);
                    // With at most one position the step is never taken, and multiplying by it
                    // could overflow.
                    let step = if count > 1 { step } else { step.signum() } as isize;
                    view.advance(start, self.strides[axis]);
                    view.push_axis(count, self.strides[axis] * step);
                    axis += 1;
                }
            }
        }
        for axis in axis..self.rank() {
            view.push_axis(self.shape[axis], self.strides[axis]);
        }
        Ok(view.anchored())
    }
}
