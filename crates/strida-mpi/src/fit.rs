//! Fitting preprocessing steps to a table whose rows are dealt out among the ranks.

use strida::io::Table;
use strida::preprocess::{
    FittedTablePipeline, Incremental, MergeBytes, Partial, Peers, TablePipeline,
};
use strida::{Device, Error, Float, Result};

use crate::World;
use crate::call::{Call, Operation};
use crate::group::Group;
use crate::messages::Message;

impl World {
    /// Merges all ranks' partial fits, so that each then holds the statistics of all rows, with the same bits.
    /// A rank that has seen no rows takes part too.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and those of [`Partial::merge`]. Each rank then keeps its own statistics.
    pub fn merge<S: Incremental>(&self, partial: &mut Partial<S>) -> Result<()> {
        partial.merge_with_peers(&self.all(Operation::Merge))
    }

    /// Fits a whole pipeline to the rows of all ranks. `open` returns this rank's chunks, and is called once for each pass.
    /// It must not make calls that involve other ranks.
    ///
    /// Every rank gets the pipeline that one process would fit to the rows of rank 0, then those of rank 1, and so on.
    /// [`TablePipeline::fit_shards`] has the details.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and those of [`TablePipeline::fit_chunks`].
    pub fn fit<T: Float, D: Device, I: IntoIterator<Item = Result<Table>>>(
        &self,
        pipeline: &TablePipeline<T>,
        open: impl FnMut() -> Result<I>,
        device: &D,
    ) -> Result<FittedTablePipeline<T, D>> {
        self.check_not_fitting("fit")?;
        self.is_fitting.set(true);
        let fitted = pipeline.fit_shards(&self.all(Operation::Fit), open, device);
        self.is_fitting.set(false);
        fitted
    }

    /// A failure within `open` would otherwise meet the other ranks' call there, and not their fit.
    pub(crate) fn check_not_fitting(&self, name: &'static str) -> Result<()> {
        match self.is_fitting.get() {
            true => Err(Error::invalid(name, "the ranks cannot call each other from within a fit")),
            false => Ok(()),
        }
    }
}

impl Peers for Group<'_> {
    fn rank(&self) -> usize {
        self.world.rank()
    }

    /// Neighbours merge in pairs, then pairs of pairs and so on, until rank 0 can broadcast the whole.
    fn join(&self, own: Result<Vec<u8>>, merge: MergeBytes) -> Result<Vec<u8>> {
        let (messenger, rank) = (self.world.messenger, self.rank());
        let mut merged = Ok(self.all_succeed(own)?);
        for gap in (0..usize::BITS).map(|level| 1 << level).take_while(|&gap| gap < self.size()) {
            if rank & gap != 0 {
                messenger.send_bytes(rank - gap, merged.as_deref().unwrap_or_default());
                break;
            } else if rank + gap < self.size() {
                let later = messenger.receive_bytes(rank + gap);
                // No bytes stand for no rows, or for a failure that their sender is about to report.
                merged = merged.and_then(|own| merge(own, later));
            }
        }
        let mut call = Call::new(self.operation);
        call.len = merged.as_ref().map_or(0, Vec::len);
        let (mut bytes, calls) = self.agree_with(merged, call)?;
        bytes.resize(calls[0].len, 0);
        let message = Message::of(0, &raw mut bytes[..]);
        if rank == 0 && self.size() > 1 {
            messenger.count(&message, false);
        }
        // SAFETY: every rank has a vector of the root's length.
        unsafe { messenger.broadcast(message) };
        Ok(bytes)
    }
}
