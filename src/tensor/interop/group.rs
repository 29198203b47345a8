//! Several tensors, of any element types, as one argument or result.

use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

mod sealed {
    /// A function to apply to each tensor. The wrapper hides `Core` from other crates.
    pub struct Change<'a>(pub(super) &'a mut dyn FnMut(&super::Core) -> super::Result<super::Core>);

    /// A function that inspects each tensor, and the lengths of the `Vec`s visited so far.
    pub(crate) struct Visit<'a>(pub(super) &'a mut dyn FnMut(&super::Core), pub(super) Vec<usize>);

    pub(crate) trait Sealed {
        fn visit(&self, visit: &mut Visit);
    }
}

use sealed::{Change, Sealed, Visit};

/// A group of tensors: one tensor, or a tuple, array or `Vec` of groups, or a reference to a group.
pub trait Tensors: Sealed {
    /// The same arrangement of owned tensors, on the device `E`.
    type On<E: Device>: Tensors;

    #[doc(hidden)]
    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>>;
}

/// Applies `change` to each tensor of a group. `change` must keep the element type, and return a
/// tensor on `device`.
pub(crate) fn map_cores<G: Tensors, E: Device>(
    group: &G,
    device: &E,
    mut change: impl FnMut(&Core) -> Result<Core>,
) -> Result<G::On<E>> {
    group.changed(device, &mut Change(&mut change))
}

/// Calls `visit` on each tensor of a group. Returns the lengths of the group's `Vec`s, which its
/// type does not determine.
pub(crate) fn for_each_core(group: &impl Tensors, mut visit: impl FnMut(&Core)) -> Vec<usize> {
    let mut visit = Visit(&mut visit, Vec::new());
    group.visit(&mut visit);
    visit.1
}

impl<T: Element, D: Device> Sealed for Tensor<T, D> {
    fn visit(&self, visit: &mut Visit) {
        visit.0(&self.core);
    }
}

impl<T: Element, D: Device> Tensors for Tensor<T, D> {
    type On<E: Device> = Tensor<T, E>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        Ok(Tensor::from_core(change.0(&self.core)?, device.clone()))
    }
}

impl<G: Tensors> Sealed for &G {
    fn visit(&self, visit: &mut Visit) {
        G::visit(self, visit);
    }
}

impl<G: Tensors> Tensors for &G {
    type On<E: Device> = G::On<E>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        G::changed(self, device, change)
    }
}

impl<G: Tensors> Sealed for Vec<G> {
    fn visit(&self, visit: &mut Visit) {
        visit.1.push(self.len());
        self.iter().for_each(|member| member.visit(visit));
    }
}

impl<G: Tensors> Tensors for Vec<G> {
    type On<E: Device> = Vec<G::On<E>>;

    fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
        self.iter().map(|member| member.changed(device, change)).collect()
    }
}

impl<G: Tensors, const N: usize> Sealed for [G; N] {
    fn visit(&self, visit: &mut Visit) {
        self.iter().for_each(|member| member.visit(visit));
    }
}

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
        impl<$($G: Tensors),+> Sealed for ($($G,)+) {
            fn visit(&self, visit: &mut Visit) {
                $(self.$at.visit(visit);)+
            }
        }

        impl<$($G: Tensors),+> Tensors for ($($G,)+) {
            type On<E: Device> = ($($G::On<E>,)+);

            fn changed<E: Device>(&self, device: &E, change: &mut Change) -> Result<Self::On<E>> {
                Ok(($(self.$at.changed(device, change)?,)+))
            }
        }
    )+};
}

for_tuples!((P 0, Q 1) (P 0, Q 1, R 2) (P 0, Q 1, R 2, S 3) (P 0, Q 1, R 2, S 3, U 4) (P 0, Q 1, R 2, S 3, U 4, V 5));
