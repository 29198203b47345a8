//! The arithmetic of target encoding: sums of the target by fold and category, and the encodings
//! that follow from them.
//!
//! The sums are kept on the host, in `f64`, and added in the order of the rows. Every device and
//! every size of chunk therefore gives the same encodings.

use std::ops::Range;

use super::target::TargetEncoder;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::error::{Error, Result};
use crate::datasets::Dealer;
use crate::preprocess::peers::{Mergeable, Team};
use crate::preprocess::state::State;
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
    /// For each column, [`Self::stride`] sums for each category of each fold.
    sums: Vec<Vec<f64>>,
}

/// One column's sums, with their centre.
struct Centred(Vec<f64>, Option<f64>);

impl Mergeable for Centred {
    fn append(&mut self, Self(mut later, centre): Self) -> Result<()> {
        if let Some(shift) = centre.zip(self.1).map(|(theirs, own)| theirs - own) {
            for [count, sum, squares] in later.as_chunks_mut().0 {
                *squares += shift * (2.0 * *sum + shift * *count);
                *sum += shift * *count;
            }
        }
        self.1 = self.1.or(centre);
        self.0.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
        check_finite(&self.0)
    }

    fn to_state(&self, state: State) -> Result<State> {
        state.with_list("sums", self.0.iter().copied())?.with_list("centre", self.1)
    }

    fn from_state(state: &State) -> Result<Self> {
        Ok(Self(state.list("sums")?, state.list("centre")?.pop()))
    }
}

fn check_finite(sums: &[f64]) -> Result<()> {
    match sums.iter().all(|sum| sum.is_finite()) {
        true => Ok(()),
        false => {
            Err(Error::argument("the target's values are so large that its statistics overflow"))
        }
    }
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
    if target.classes().is_empty() {
        let mut folds = vec![0; target.values.len()];
        dealer.deal_all(0, &mut folds);
        return folds;
    }
    target.values.iter().map(|&class| dealer.deal(class as usize) as u8).collect()
}

/// Calls `visit` in order on each row whose fold is among `wanted`.
fn for_rows_in(folds: &[u8], wanted: Range<usize>, mut visit: impl FnMut(usize)) {
    const BLOCK: usize = 256;
    // Shuffled folds would defeat a branch, so the rows are listed without one first.
    let mut rows = [0; BLOCK];
    for (start, block) in (0..).step_by(BLOCK).zip(folds.chunks(BLOCK)) {
        let mut count = 0;
        for (row, &fold) in (start..).zip(block) {
            rows[count % BLOCK] = row;
            count += usize::from(usize::from(fold).wrapping_sub(wanted.start) < wanted.len());
        }
        rows[..count].iter().for_each(|&row| visit(row));
    }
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
        let dealer = Dealer::new(&classes.sizes, folds, seed).skipping(&classes.earlier);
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
        // Each sum belongs to one fold, so sharing out the folds leaves the order of its terms alone.
        let folds_per_task = count.div_ceil((threads::available() / self.sums.len().max(1)).max(1));
        let mut tasks = Vec::new();
        for (column, sums) in self.sums.iter_mut().enumerate() {
            let fold_len = sums.len() / count;
            let parts =
                (0..).step_by(folds_per_task).zip(sums.chunks_mut(folds_per_task * fold_len));
            tasks.extend(parts.map(|(first, sums)| (column, first, fold_len, sums)));
        }
        threads::try_map(tasks, |(column, first, fold_len, sums): (_, _, _, &mut [f64])| {
            for_rows_in(&folds, first..first + folds_per_task, |row| {
                let at =
                    (usize::from(folds[row]) - first) * fold_len + category(column, row) * stride;
                match centre.map(|centre| target.values[row] - centre) {
                    Some(y) => {
                        let own = sums[at..at + 3].iter_mut();
                        own.zip([1.0, y, y * y]).for_each(|(sum, term)| *sum += term);
                    }
                    None => sums[at + target.values[row] as usize] += 1.0,
                }
            });
            check_finite(sums)
        })
        .map(drop)
    }

    /// Adds the sums of the other processes.
    pub fn share(&mut self, team: &Team) -> Result<()> {
        let own_centre = self.centre;
        for sums in &mut self.sums {
            Centred(*sums, self.centre) = team.total(Centred(std::mem::take(sums), own_centre))?;
        }
        Ok(())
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
        let fold_len = sums.len() / self.folds;
        let kept = (0..self.folds).filter(|&fold| Some(fold) != left_out);
        let starts = (0..fold_len).step_by(stride);
        for (start, fold) in starts.flat_map(|start| kept.clone().map(move |fold| (start, fold))) {
            let part = &sums[fold * fold_len + start..][..stride];
            for ((own, total), sum) in by_category[start..].iter_mut().zip(&mut total).zip(part) {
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
