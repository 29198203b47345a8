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
    /// For each class, where it starts in that line, its size, and how many of it have been dealt.
    classes: Vec<[usize; 3]>,
}

impl Dealer {
    /// `sizes` is as [`class_sizes`] returns it. Without a seed, the rows of a class fill one fold
    /// after another. With one, each round of the count starts at a random fold.
    pub fn new(sizes: &[(usize, usize)], folds: usize, seed: Option<u64>) -> Self {
        let (mut classes, mut start) = (vec![[0; 3]; sizes.len()], 0);
        for &(class, size) in sizes {
            classes[class] = [start, size, 0];
            start += size;
        }
        Self { folds, seed, classes }
    }

    pub fn restart(&mut self) {
        self.classes.iter_mut().for_each(|class| class[2] = 0);
    }

    /// The fold of the next row, which is of this class.
    #[inline]
    pub fn deal(&mut self, class: usize) -> usize {
        let ([start, size, dealt], folds) = (self.classes[class], self.folds);
        self.classes[class][2] += 1;
        if let Some(seed) = self.seed {
            let (round, place) = ((start + dealt) / folds, (start + dealt) % folds);
            let first =
                ((u128::from(mixed(mixed(seed) ^ round as u64)) * folds as u128) >> 64) as usize;
            return if first + place < folds { first + place } else { first + place - folds };
        }
        // The number of positions below `end` that go to the folds before `fold`.
        let before = |fold: usize, end: usize| end / folds * fold + (end % folds).min(fold);
        let (mut low, mut high) = (0, folds);
        while high - low > 1 {
            let middle = (low + high) / 2;
            *(if before(middle, start + size) - before(middle, start) <= dealt {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        low
    }
}

/// The output function of SplitMix64.
fn mixed(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
