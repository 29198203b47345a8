//! Makes an epoch's batches from a user's function, a sample at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Epoch, workers};
use crate::backend::threads;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Order;
use crate::graph::Core;
use crate::random::Rng;

/// However large a batch is, a worker keeps no more finished samples than this.
const MAX_AHEAD: usize = 256;

/// Returns a sample's features and its target.
pub(super) type Function = Arc<dyn Fn(usize, &mut Rng) -> Result<[Core; 2]> + Send + Sync>;

fn of_sample(index: usize, error: Error) -> Error {
    Error::Sample { op: UNNAMED, index, source: Box::new(error) }
}

/// Computes a sample, so that its pending work runs on the worker too.
fn make(function: &Function, index: usize, mut rng: Rng) -> Result<[Core; 2]> {
    let stored = |part: Core| part.in_order(Order::RowMajor)?.in_memory();
    let run = || {
        let [features, target] = function(index, &mut rng)?;
        Ok([stored(features)?, stored(target)?])
    };
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::invalid("from_fn", format!("the function panicked: {text}")))
    });
    outcome.map_err(|error| of_sample(index, error))
}

impl Epoch {
    pub(super) fn stream(&self, function: &Function) -> Result<()> {
        let order = self.order()?.map(|order| order.to_vec()).transpose()?;
        let index_at = |at: usize| {
            let place = self.share.place(at);
            order.as_ref().map_or(place, |order| order[place] as usize)
        };
        let (count, size) = (self.share.len(), self.share.batch_size);
        let (workers, streams) =
            (self.workers.unwrap_or_else(threads::available), self.rng().spawn());
        // The workers fill the cores already, and a sample must not depend on how many there are.
        threads::work_alone();
        let make = |at: usize| {
            threads::work_alone();
            make(function, index_at(at), streams.clone().skipped(index_at(at) as u64).spawn())
        };

        let ahead = size.div_ceil(workers).clamp(2, MAX_AHEAD);
        workers::in_order(count, [workers, ahead], &make, &mut |next| {
            let (mut taken, mut first_shapes) = (0, None);
            let mut next = || {
                let (sample, index) = (self.check_wanted().and_then(|()| next())?, index_at(taken));
                taken += 1;
                let expected = first_shapes
                    .get_or_insert_with(|| sample.each_ref().map(|part| part.shape().to_vec()));
                match sample.iter().zip(expected).find(|(part, shape)| part.shape() != &shape[..]) {
                    Some((part, shape)) if size > 1 => {
                        let reason = format!(
                            "its shape {:?} differs from {shape:?}, which sample {} has; resize or pad the samples",
                            part.shape(),
                            index_at(0)
                        );
                        Err(of_sample(index, Error::invalid("from_fn", reason)))
                    }
                    _ => Ok(sample),
                }
            };
            for len in (0..self.share.batches()).map(|number| self.share.batch(number).len()) {
                self.send(Core::collect(len, self.device, &mut next)?)?;
            }
            Ok(())
        })
    }
}
