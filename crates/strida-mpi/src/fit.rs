//! Fitting preprocessing steps to a table whose rows are dealt out among the ranks.

use strida::io::Table;
use strida::preprocess::{
    FittedTablePipeline, Incremental, MergeBytes, Partial, Peers, TablePipeline,
};
use strida::{Device, Float, Result};

use crate::World;
use crate::call::{Call, Operation};
use crate::messages::Message;

impl World {
    /// Merges all ranks' partial fits, so that each then holds the statistics of all rows, with the same bits.
    /// A rank that has seen no rows takes part too.
    ///
    /// # Errors
    ///
    /// [Those of every call](World#errors), and those of [`Partial::merge`]. Each rank then keeps its own statistics.
    pub fn merge<S: Incremental>(&self, partial: &mut Partial<S>) -> Result<()> {
        partial.merge_with_peers(self)
    }

    /// Fits a whole pipeline to the rows of all ranks. `open` returns this rank's chunks, and is called once for each pass.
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
        pipeline.fit_shards(self, open, device)
    }
}

impl Peers for World {
    fn rank(&self) -> usize {
        self.rank()
    }

    /// Neighbours merge in pairs, then pairs of pairs and so on, until rank 0 can broadcast the whole.
    fn join(&self, own: Result<Vec<u8>>, merge: MergeBytes) -> Result<Vec<u8>> {
        let (group, rank) = (self.all(Operation::Fit), self.rank());
        let mut merged = Ok(group.all_succeed(own)?);
        for gap in (0..usize::BITS).map(|level| 1 << level).take_while(|&gap| gap < self.size()) {
            if rank & gap != 0 {
                self.messenger.send_bytes(rank - gap, merged.as_deref().unwrap_or_default());
                break;
            } else if rank + gap < self.size() {
                let later = self.messenger.receive_bytes(rank + gap);
                // No bytes stand for no rows, or for a failure that their sender is about to report.
                merged = merged.and_then(|own| merge(own, later));
            }
        }
        let mut call = Call::new(Operation::Fit);
        call.len = merged.as_ref().map_or(0, Vec::len);
        let (mut bytes, calls) = group.agree_with(merged, call)?;
        bytes.resize(calls[0].len, 0);
        let message = Message::of(0, &raw mut bytes[..]);
        if rank == 0 && self.size() > 1 {
            self.messenger.count(&message, false);
        }
        // SAFETY: every rank has a vector of the root's length.
        unsafe { self.messenger.broadcast(message) };
        Ok(bytes)
    }
}
