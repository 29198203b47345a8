//! The calls between two ranks.

use strida::Result;
use strida::prelude::*;

use crate::World;
use crate::call::{Call, Operation};
use crate::group::Group;
use crate::link::{Link, with_link};

/// Sends `x` to one rank if there is one, and returns a tensor like it from another, or else `x`.
pub(crate) fn pass_on<T: Element, D: Device>(
    group: Group,
    calls: &[Call],
    x: &Tensor<T, D>,
    to: Option<usize>,
    from: Option<usize>,
) -> Result<Tensor<T, D>> {
    let whole = |peer: Option<usize>| peer.map(|peer| (peer, 0..x.numel()));
    with_link!(group, calls, x.device(), |link| {
        let prepare = || {
            Ok((to.map(|_| link.flat(x)).transpose()?, link.zeros(from.map_or(0, |_| x.numel()))?))
        };
        let (source, mut target) = group.all_succeed(prepare())?;
        // SAFETY: the ranks have agreed on the shape, which both tensors have if they are used.
        unsafe { link.move_parts(source.as_ref(), whole(to), &mut target, whole(from)) };
        group.all_succeed(from.map_or(Ok(x.clone()), |_| target.reshape(x.shape())?.to(x.device())))
    })
}

impl World {
    fn pair(&self, operation: Operation, peer: usize) -> Result<Group<'_>> {
        self.check_rank(operation.name(), peer)?;
        if peer == self.rank() {
            return Err(Error::invalid(
                operation.name(),
                format!("rank {peer} would wait for itself"),
            ));
        }
        Ok(Group {
            world: self,
            operation,
            pair: Some([peer.min(self.rank()), peer.max(self.rank())]),
        })
    }

    /// Sends a tensor to rank `to`, and waits for that rank's [`recv`](Self::recv). To pass tensors both ways or round a ring, use
    /// [`exchange`](Self::exchange) or [`shift`](Self::shift).
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and [`Error::InvalidArgument`] if `to` is not another rank.
    pub fn send<T: Element, D: Device>(&self, x: &Tensor<T, D>, to: usize) -> Result<()> {
        let group = self.pair(Operation::Send, to)?;
        pass_on(group, &group.agree_on(Ok(()), x)?.1, x, Some(to), None).map(drop)
    }

    /// Receives the tensor that rank `from` [sends](Self::send), which must have this shape and type.
    ///
    /// # Errors
    ///
    /// The same as for `send`.
    pub fn recv<T: Element, D: Device>(
        &self,
        shape: impl Shape,
        from: usize,
        device: &D,
    ) -> Result<Tensor<T, D>> {
        let group = self.pair(Operation::Recv, from)?;
        // This stays pending, and so takes no memory.
        let like = Tensor::full(shape, T::default()).and_then(|like| like.to(device));
        let call = like
            .as_ref()
            .map_or(Call::new(group.operation), |like| Call::on(group.operation, like));
        let (like, calls) = group.agree_with(like, call)?;
        pass_on(group, &calls, &like, None, Some(from))
    }

    /// Swaps tensors of one shape with rank `peer`, which makes the same call. With this rank as its own peer, it returns `x`.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and [`Error::InvalidArgument`] if there is no such rank.
    #[doc(alias("MPI_Sendrecv", "halo"))]
    pub fn exchange<T: Element, D: Device>(
        &self,
        x: &Tensor<T, D>,
        peer: usize,
    ) -> Result<Tensor<T, D>> {
        if peer == self.rank() {
            return x.to_order(Order::RowMajor);
        }
        let group = self.pair(Operation::Exchange, peer)?;
        pass_on(group, &group.agree_on(Ok(()), x)?.1, x, Some(peer), Some(peer))
    }
}
