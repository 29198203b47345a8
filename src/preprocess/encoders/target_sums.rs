//! The arithmetic of target encoding: sums of the target by fold and category, and the encodings
//! that follow from them.
//!
//! The sums are kept on the host, in `f64`, and added in the order of the rows. Every device and
//! every size of chunk therefore gives the same encodings.

use super::target::TargetEncoder;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::error::{Error, Result};
use crate::datasets::Dealer;
use crate::preprocess::target::{Classes, Target};

const MAX_FOLDS: usize = 255;

pub(in crate::preprocess) struct TargetSums {
    smooth: Option<f64>,
    folds: usize,
    dealer: Dealer,
    classes: Vec<String>,
    /// A continuous target is summed as its distance from the first one, so that a large offset
    /// costs no digits.
    centre: Option<f64>,
    /// For each column, [`Self::stride`] sums for each fold of each category.
    sums: Vec<Vec<f64>>,
}

/// What a [`TargetEncoder`] has learned about some columns.
pub(in crate::preprocess) struct Encodings {
    /// The classes that get an output each, if there are more than two.
    pub classes: Vec<String>,
    /// For each column, the outputs for each category and then for an unknown one.
    pub by_category: Vec<Vec<f64>>,
    /// The same for each fold in turn, learned from the other folds.
    by_fold: Vec<Vec<f64>>,
    dealer: Dealer,
}

/// Gives each row of a chunk its fold.
fn deal(dealer: &mut Dealer, target: &Target) -> Vec<u8> {
    let has_classes = !target.classes().is_empty();
    target
        .values
        .iter()
        .map(|&value| dealer.deal(if has_classes { value as usize } else { 0 }) as u8)
        .collect()
}

impl TargetSums {
    /// `categories` has the number of categories of each column.
    pub fn new(
        encoder: &TargetEncoder,
        classes: &Classes,
        categories: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let TargetEncoder { smooth, folds, seed } = *encoder;
        if !(2..=MAX_FOLDS).contains(&folds)
            || smooth.is_some_and(|smooth| !(0.0..f64::INFINITY).contains(&smooth))
        {
            return Err(Error::argument(format!(
                "`cv` must be from 2 to {MAX_FOLDS}, and `smooth` finite and not negative"
            )));
        } else if classes.sizes.iter().map(|class| class.1).sum::<usize>() < 2 {
            return Err(Error::argument("TargetEncoder needs at least two rows"));
        }
        let dealer = Dealer::new(&classes.sizes, folds, seed);
        let mut all = Self {
            smooth,
            folds,
            dealer,
            classes: classes.names.clone(),
            centre: None,
            sums: Vec::new(),
        };
        all.sums = categories
            .map(|count| try_zeros(count.saturating_mul(folds * all.stride())))
            .collect::<Result<_>>()?;
        Ok(all)
    }

    /// There is a count for each class, or else a count, a sum and a sum of squares.
    fn stride(&self) -> usize {
        if self.classes.is_empty() { 3 } else { self.classes.len() }
    }

    /// Adds the next rows. `category` maps a column and a row to its category.
    pub fn add(
        &mut self,
        target: &Target,
        category: impl Fn(usize, usize) -> usize + Sync,
    ) -> Result<()> {
        let (folds, stride, count) = (deal(&mut self.dealer, target), self.stride(), self.folds);
        self.centre =
            self.centre.or(target.values.first().copied().filter(|_| self.classes.is_empty()));
        let centre = self.centre;
        threads::try_map(self.sums.iter_mut().enumerate().collect(), |(column, sums)| {
            for (row, (&value, &fold)) in target.values.iter().zip(&folds).enumerate() {
                let own = &mut sums[(category(column, row) * count + usize::from(fold)) * stride..]
                    [..stride];
                match centre.map(|centre| value - centre) {
                    Some(y) => {
                        own.iter_mut().zip([1.0, y, y * y]).for_each(|(sum, term)| *sum += term)
                    }
                    None => own[value as usize] += 1.0,
                }
            }
            match sums.iter().all(|sum| sum.is_finite()) {
                true => Ok(()),
                false => Err(Error::argument(
                    "the target's values are so large that its statistics overflow",
                )),
            }
        })
        .map(drop)
    }

    /// The count, mean and variance of an output, from one category's sums.
    fn moments(&self, sums: &[f64], class: usize) -> [f64; 3] {
        let [count, sum, squares] = match sums {
            _ if !self.classes.is_empty() => [sums.iter().sum(), sums[class], sums[class]],
            _ => [sums[0], sums[1], sums[2]],
        };
        [count, sum / count, (squares / count - (sum / count).powi(2)).max(0.0)]
    }

    /// Appends one column's encodings, learned from all folds but `left_out`.
    fn encode(&self, sums: &[f64], left_out: Option<usize>, encodings: &mut Vec<f64>) {
        let stride = self.stride();
        let (mut by_category, mut total) =
            (vec![0.0; sums.len() / self.folds + stride], vec![0.0; stride]);
        for (number, part) in
            sums.chunks(stride).enumerate().filter(|part| Some(part.0 % self.folds) != left_out)
        {
            for ((own, total), sum) in
                by_category[number / self.folds * stride..].iter_mut().zip(&mut total).zip(part)
            {
                (*own, *total) = (*own + sum, *total + sum);
            }
        }
        // Of two classes, only the second needs an output.
        let outputs = if self.classes.len() == 2 { 1..2 } else { 0..self.classes.len().max(1) };
        let priors: Vec<[f64; 3]> =
            outputs.clone().map(|class| self.moments(&total, class)).collect();
        for own in by_category.chunks(stride) {
            for (class, &[_, prior, prior_variance]) in outputs.clone().zip(&priors) {
                let [count, mean, variance] = self.moments(own, class);
                let weight = count / (count + self.smooth.unwrap_or(variance / prior_variance));
                let blended = if weight > 0.0 { prior + weight * (mean - prior) } else { prior };
                encodings.push(blended + self.centre.unwrap_or(0.0));
            }
        }
    }

    pub fn finish(mut self) -> Encodings {
        let (mut by_category, mut by_fold) =
            (vec![Vec::new(); self.sums.len()], vec![Vec::new(); self.sums.len()]);
        for (column, sums) in self.sums.iter().enumerate() {
            self.encode(sums, None, &mut by_category[column]);
            (0..self.folds).for_each(|fold| self.encode(sums, Some(fold), &mut by_fold[column]));
        }
        self.dealer.restart();
        let classes = if self.classes.len() > 2 { self.classes } else { Vec::new() };
        Encodings { classes, by_category, by_fold, dealer: self.dealer }
    }
}

impl Encodings {
    /// The number of outputs for each column.
    pub fn outputs(&self) -> usize {
        self.classes.len().max(1)
    }

    /// The names of a column's outputs.
    pub fn names(column: &str, classes: &[String]) -> Vec<String> {
        match classes {
            [] => vec![column.into()],
            _ => classes.iter().map(|class| format!("{column}_{class}")).collect(),
        }
    }

    /// Starts again from the first row.
    pub fn restart(&mut self) {
        self.dealer.restart();
    }

    /// Returns the folds of the next rows, which must be those that were fitted.
    pub fn deal(&mut self, target: &Target) -> Vec<u8> {
        deal(&mut self.dealer, target)
    }

    /// The outputs for a row that was fitted, to which its own target has not contributed.
    #[inline]
    pub fn cross_fitted(&self, column: usize, category: usize, fold: u8) -> &[f64] {
        let start = usize::from(fold) * self.by_category[column].len() + category * self.outputs();
        &self.by_fold[column][start..][..self.outputs()]
    }
}
