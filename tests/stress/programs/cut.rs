//! A slice of one axis, as the library and as the reference take it.

use strida::SliceItem;

use super::plain::Plain;

/// Every `step`th position of `low..high`, from its top if `step` is negative.
#[derive(Clone, Copy)]
pub struct Cut {
    pub low: usize,
    pub high: usize,
    pub step: isize,
}

impl Cut {
    fn item(&self) -> SliceItem {
        let &Self { low, high, step } = self;
        match low {
            _ if step > 0 || low == high => SliceItem::stepped(low..high, step),
            0 => SliceItem::stepped(high - 1.., step),
            _ => SliceItem::stepped(high - 1..low - 1, step),
        }
    }

    fn positions(&self) -> Vec<usize> {
        let (range, step) = (self.low..self.high, self.step.unsigned_abs());
        if self.step > 0 {
            range.step_by(step).collect()
        } else {
            range.rev().step_by(step).collect()
        }
    }
}

pub fn items(cuts: &[Cut]) -> Vec<SliceItem> {
    cuts.iter().map(Cut::item).collect()
}

impl Plain {
    pub fn cut(&self, cuts: &[Cut]) -> Self {
        let positions: Vec<_> = cuts.iter().map(Cut::positions).collect();
        let mut source = vec![0; self.rank()];
        Self::from_fn(&Vec::from_iter(positions.iter().map(Vec::len)), |index| {
            (0..index.len()).for_each(|axis| source[axis] = positions[axis][index[axis]]);
            self.at(&source)
        })
    }
}
