//! Which of an epoch's samples one of several processes gets, and in which batches.

use std::ops::Range;

/// Process `rank` of `size` takes every `size`th sample of the epoch's order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub rank: usize,
    pub size: usize,
    /// The samples of all processes together.
    pub samples: usize,
    pub batch_size: usize,
    pub drops_last: bool,
}

impl Share {
    /// Every process has this many, because one that stopped early would leave the others waiting for it.
    pub fn batches(&self) -> usize {
        match self.drops_last {
            true => self.samples / self.size / self.batch_size,
            false => self.samples.div_ceil(self.size).div_ceil(self.batch_size),
        }
    }

    /// The number of samples in all batches.
    pub fn len(&self) -> usize {
        let own = self.samples.saturating_sub(self.rank).div_ceil(self.size);
        own.clamp(self.batches(), self.batches().saturating_mul(self.batch_size))
    }

    /// A batch's part of the share. It leaves a sample for each later batch.
    pub fn batch(&self, number: usize) -> Range<usize> {
        let start = |number: usize| {
            number.saturating_mul(self.batch_size).min(self.len() - (self.batches() - number))
        };
        start(number)..start(number + 1)
    }

    /// Where a sample of the share is in the epoch's order.
    pub fn place(&self, at: usize) -> usize {
        (self.rank + at * self.size) % self.samples
    }
}
