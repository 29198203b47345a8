//! Several tensors, of any element types, as one argument or result.

use super::{Core, Tensor};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::Result;

mod sealed {
    /// What to make of each tensor, in a wrapper that other crates cannot open.
    pub struct Change<'a> {
        pub(super) apply: &'a mut dyn FnMut(&super::Core) -> super::Result<super::Core>,
        /// Of each vector so far.
        pub(super) lengths: Vec<usize>,
    }

    pub trait Sealed {}
}

use sealed::{Change, Sealed};

/// A tensor, or a tuple, array or vector of `Tensors`, or a reference to one of those.
pub trait Tensors: Sealed {
    /// The same arrangement of owned tensors, on the device `E`.
    type On<E: Device>: Tensors;

    #[doc(hidden)]
    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>>;
}

/// `change` must keep each tensor's element type, and leave it on `device`.
pub(crate) fn map_cores<G: Tensors, E: Device>(
    group: &G,
    device: &E,
    mut change: impl FnMut(&Core) -> Result<Core>,
) -> Result<G::On<E>> {
    group.changed(device, &mut Change { apply: &mut change, lengths: Vec::new() })
}

/// Returns the lengths of the vectors in the group, which its type does not fix.
pub(crate) fn for_each_core(group: &impl Tensors, mut visit: impl FnMut(&Core)) -> Vec<usize> {
    let mut apply = |core: &Core| {
        visit(core);
        Ok(core.clone())
    };
    let mut change = Change { apply: &mut apply, lengths: Vec::new() };
    _ = group.changed(&crate::Cpu, &mut change);
    change.lengths
}

impl<T: Element, D: Device> Sealed for Tensor<T, D> {}
impl<T: Element, D: Device> Tensors for Tensor<T, D> {
    type On<E: Device> = Tensor<T, E>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        Ok(Tensor::from_core((change.apply)(&self.core)?, device.clone()))
    }
}

impl<G: Tensors> Sealed for &G {}
impl<G: Tensors> Tensors for &G {
    type On<E: Device> = G::On<E>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        G::changed(self, device, change)
    }
}

impl<G: Tensors> Sealed for Vec<G> {}
impl<G: Tensors> Tensors for Vec<G> {
    type On<E: Device> = Vec<G::On<E>>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        change.lengths.push(self.len());
        self.iter().map(|member| member.changed(device, change)).collect()
    }
}

impl<G: Tensors, const N: usize> Sealed for [G; N] {}
impl<G: Tensors, const N: usize> Tensors for [G; N] {
    type On<E: Device> = [G::On<E>; N];

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        let members: Result<Vec<_>> =
            self.iter().map(|member| member.changed(device, change)).collect();
        Ok(members?.try_into().unwrap_or_else(|_| unreachable!("there are as many")))
    }
}

macro_rules! for_tuples {
    ($(($($G:ident $at:tt),+))+) => {$(
        impl<$($G: Tensors),+> Sealed for ($($G,)+) {}
        impl<$($G: Tensors),+> Tensors for ($($G,)+) {
            type On<E: Device> = ($($G::On<E>,)+);

            fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
                Ok(($(self.$at.changed(device, change)?,)+))
            }
        }
    )+};
}

for_tuples!((P 0, Q 1) (P 0, Q 1, R 2) (P 0, Q 1, R 2, S 3) (P 0, Q 1, R 2, S 3, U 4) (P 0, Q 1, R 2, S 3, U 4, V 5));
