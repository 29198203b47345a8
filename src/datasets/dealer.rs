//! Dealing rows to folds so that each fold gets its share of each class.

/// Each class and its number of rows, in order of first appearance. `codes` must be below `classes`.
pub(crate) fn class_sizes(codes: &[i64], classes: usize) -> Vec<(usize, usize)> {
    let (mut order, mut sizes) = (Vec::new(), vec![0; classes]);
    for &code in codes {
        order.extend((sizes[code as usize] == 0).then_some(code as usize));
        sizes[code as usize] += 1;
    }
    order.into_iter().map(|class| (class, sizes[class])).collect()
}

/// Gives the rows their folds one after another, in memory that does not grow with the rows.
///
/// Think of the rows as lined up by class, and counted off round the folds. That says how many rows
/// of each class go to each fold.
pub(crate) struct Dealer {
    folds: usize,
    seed: Option<u64>,
    classes: Vec<Class>,
}

#[derive(Clone, Copy, Default)]
struct Class {
    /// Where the class starts in the line, and its number of rows.
    start: usize,
    size: usize,
    /// How many of those rows another process deals, before this one's first.
    skipped: usize,
    dealt: usize,
    /// The fold of the next row, and the value of `dealt` at which that must be worked out again.
    fold: usize,
    valid_until: usize,
}

impl Dealer {
    /// `sizes` is as [`class_sizes`] returns it. Without a seed, the rows of a class fill one fold
    /// after another. With one, each round of the count starts at a random fold.
    pub fn new(sizes: &[(usize, usize)], folds: usize, seed: Option<u64>) -> Self {
        let (mut classes, mut start) = (vec![Class::default(); sizes.len()], 0);
        for &(class, size) in sizes {
            classes[class] = Class { start, size, ..Class::default() };
            start += size;
        }
        Self { folds, seed, classes }
    }

    /// Leaves this many of each class's first rows to others, now and after each restart.
    pub fn skipping(mut self, counts: &[usize]) -> Self {
        self.classes.iter_mut().zip(counts).for_each(|(class, &count)| class.skipped = count);
        self.restart();
        self
    }

    pub fn restart(&mut self) {
        for class in &mut self.classes {
            (class.fold, class.dealt, class.valid_until) = (0, class.skipped, class.skipped);
        }
    }

    /// The fold of the next row, which is of this class.
    #[inline]
    pub fn deal(&mut self, class: usize) -> usize {
        let (own, folds) = (&mut self.classes[class], self.folds);
        if own.dealt == own.valid_until {
            (own.fold, own.valid_until) = own.next_run(folds, self.seed);
        }
        let fold = own.fold;
        own.dealt += 1;
        if self.seed.is_some() {
            own.fold = if fold + 1 == folds { 0 } else { fold + 1 };
        }
        fold
    }

    /// Deals the next rows, which are all of one class. There must be at most 256 folds.
    pub fn deal_all(&mut self, class: usize, mut rows: &mut [u8]) {
        let (own, folds) = (&mut self.classes[class], self.folds);
        while !rows.is_empty() {
            let (first, end) = own.next_run(folds, self.seed);
            let (run, rest) = rows.split_at_mut(rows.len().min(end - own.dealt));
            if self.seed.is_some() {
                let in_turn = (first..folds).chain(0..first);
                run.iter_mut().zip(in_turn).for_each(|(row, fold)| *row = fold as u8);
            } else {
                run.fill(first as u8);
            }
            (own.fold, own.dealt) = (first, own.dealt + run.len());
            (own.valid_until, rows) = (own.dealt, rest);
        }
    }
}

impl Class {
    /// The fold of the next row, and where its round or its fold ends.
    #[inline]
    fn next_run(&self, folds: usize, seed: Option<u64>) -> (usize, usize) {
        let Self { start, size, dealt, .. } = *self;
        if let Some(seed) = seed {
            let (round, place) = ((start + dealt) / folds, (start + dealt) % folds);
            let first = (u128::from(mixed(mixed(seed) ^ round as u64)) * folds as u128) >> 64;
            return ((first as usize + place) % folds, dealt + folds - place);
        }
        // The number of positions below `end` that go to the folds up to this one.
        let up_to =
            |fold: usize, end: usize| end / folds * (fold + 1) + (end % folds).min(fold + 1);
        let ends =
            (self.fold..folds).map(|fold| (fold, up_to(fold, start + size) - up_to(fold, start)));
        ends.into_iter().find(|&(_, end)| end > dealt).unwrap_or((folds - 1, usize::MAX))
    }
}

/// The output function of SplitMix64.
fn mixed(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
