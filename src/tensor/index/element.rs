//! Reading and writing one element, of a tensor or of a region of it.
//!
//! Loops call these millions of times, so the usual case is inlined and everything else is not.

use std::ops::{Index, IndexMut};

use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Result, or_panic};
use crate::base::layout::{Indices, Layout};
use crate::device::{Cpu, Device};
use crate::graph::Core;
use crate::tensor::lineage::Lineage;
use crate::tensor::{Tensor, TensorMut};

/// The storage position of an element, if that is quick to find.
#[inline(always)]
fn position(core: &Core, region: Option<&Layout>, index: &impl Indices) -> Option<usize> {
    let Some(region) = region else { return core.layout.position(index) };
    core.layout.row_major_len()?;
    Some(core.layout.offset() + region.position(index)?)
}

/// The region of one element.
fn element_of(core: &Core, region: Option<&Layout>, index: &impl Indices) -> Result<Layout> {
    let flat = match region {
        Some(region) => region.locate(index)?,
        None => Layout::row_major(core.shape()).locate(index)?,
    };
    Ok(Layout::new(&[], &[], flat))
}

fn locate(core: &Core, region: Option<&Layout>, index: &impl Indices) -> Result<usize> {
    match position(core, region, index) {
        Some(position) => Ok(position),
        None => Ok(element_of(core, region, index)?.within(&core.layout).offset()),
    }
}

#[cold]
fn host_element<'a, T: Element>(
    core: &'a Core,
    region: Option<&Layout>,
    index: impl Indices,
) -> Result<&'a T> {
    call("get", &[core]).run(|| {
        let position = locate(core, region, &index)?;
        Ok(&core.host_storage()?[position])
    })
}

#[cold]
fn host_element_mut<'a, T: Element>(
    (core, lineage): (&'a mut Core, &Lineage),
    region: Option<&Layout>,
    index: impl Indices,
) -> Result<&'a mut T> {
    call("set", &[core]).run(|| {
        lineage.check_writable()?;
        locate(core, region, &index)?;
        let target = core.make_writable()?;
        // That may have made a copy with other strides, so locate the element again.
        let position = locate(target.tensor(), region, &index)?;
        Ok(&mut target.into_host_storage()[position])
    })
}

impl<T: Element, D: Device> Tensor<T, D> {
    #[inline(always)]
    fn ready_element(&self, region: Option<&Layout>, index: &impl Indices) -> Option<&T> {
        self.core.ready_element(position(&self.core, region, index)?)
    }

    #[inline(always)]
    fn ready_element_mut(
        &mut self,
        region: Option<&Layout>,
        index: &impl Indices,
    ) -> Result<&mut T, (&mut Core, &Lineage)> {
        let position = position(&self.core, region, index).filter(|_| !self.lineage.is_view());
        self.core.ready_element_mut(position).map_err(|core| (core, &self.lineage))
    }

    #[inline(always)]
    fn get_in(&self, region: Option<&Layout>, index: impl Indices) -> Result<T> {
        #[cold]
        fn fetch<T: Element>(
            core: &Core,
            region: Option<&Layout>,
            index: impl Indices,
        ) -> Result<T> {
            call("get", &[core]).run(|| core.element_at(locate(core, region, &index)?))
        }
        match self.ready_element(region, &index) {
            Some(&element) => Ok(element),
            None => fetch(&self.core, region, index),
        }
    }

    #[inline(always)]
    fn set_in(&mut self, region: Option<&Layout>, index: impl Indices, value: T) -> Result<()> {
        #[cold]
        fn store(
            (core, lineage): (&mut Core, &Lineage),
            region: Option<&Layout>,
            index: impl Indices,
            value: Scalar,
        ) -> Result<()> {
            call("set", &[core]).run(|| {
                lineage.check_writable()?;
                core.write(Some(&element_of(core, region, &index)?), value.into())
            })
        }
        match self.ready_element_mut(region, &index) {
            Ok(element) => *element = value,
            Err(parts) => store(parts, region, index, Scalar::new(value))?,
        }
        Ok(())
    }

    /// Reads one element. On a GPU each call waits for the device, so use [`to_vec`](Self::to_vec)
    /// to read many.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].get([-1, 0])?, 3);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::IndexOutOfRange`](crate::Error::IndexOutOfRange) if a position is outside its axis.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if `index` does not have one position for each axis.
    #[inline]
    pub fn get(&self, index: impl Indices) -> Result<T> {
        self.get_in(None, index)
    }

    /// Writes one element.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// x.set([-1, 0], 9)?;
    /// assert_eq!(x, tensor![[1, 2], [9, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`get`](Self::get).
    #[inline]
    pub fn set(&mut self, index: impl Indices, value: T) -> Result<()> {
        self.set_in(None, index, value)
    }
}

impl<T: Element, D: Device> TensorMut<'_, T, D> {
    /// Reads one element, as [`Tensor::get`] does.
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::get`].
    #[inline]
    pub fn get(&self, index: impl Indices) -> Result<T> {
        self.tensor.get_in(Some(&self.region), index)
    }

    /// Writes one element, as [`Tensor::set`] does.
    ///
    /// # Errors
    ///
    /// The same as for [`Tensor::get`].
    #[inline]
    pub fn set(&mut self, index: impl Indices, value: T) -> Result<()> {
        self.tensor.set_in(Some(&self.region), index, value)
    }
}

macro_rules! indexing {
    ($Target:ty, |$own:ident| $tensor:expr, $region:expr) => {
        /// Reads one element, as in `t[[i, j]]`.
        ///
        /// # Panics
        ///
        /// Panics where `get` would return an error, such as for an index out of range.
        impl<T: Element, I: Indices> Index<I> for $Target {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: I) -> &T {
                let $own = self;
                match $tensor.ready_element($region, &index) {
                    Some(element) => element,
                    None => or_panic(host_element(&$tensor.core, $region, index)),
                }
            }
        }

        /// Writes one element, as in `t[[i, j]] = x`.
        ///
        /// # Panics
        ///
        /// Panics where `set` would return an error, such as for an index out of range.
        impl<T: Element, I: Indices> IndexMut<I> for $Target {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, index: I) -> &mut T {
                let $own = self;
                match $tensor.ready_element_mut($region, &index) {
                    Ok(element) => element,
                    Err(parts) => or_panic(host_element_mut(parts, $region, index)),
                }
            }
        }
    };
}

indexing!(Tensor<T, Cpu>, |own| own, None);
indexing!(TensorMut<'_, T, Cpu>, |own| own.tensor, Some(&own.region));
