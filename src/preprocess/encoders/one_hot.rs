//! Replacing each column with an indicator for each category.

use super::category_name;
use super::infrequent::{Infrequent, groups, infrequent_settings, saved_flags};
use super::tally::Tally;
use crate::base::call::call;
use crate::base::dtype::Real;
use crate::base::error::Result;
use crate::device::Device;
use crate::preprocess::built_in::built_in;
use crate::preprocess::categories::Lists;
use crate::preprocess::matrix;
use crate::preprocess::pieces::{Piece, join};
use crate::preprocess::state::State;
use crate::tensor::Tensor;

/// Which category of each column a [`OneHotEncoder`] gives no indicator, so that the indicators do
/// not add up to a constant. That category is encoded as all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropCategory {
    /// None.
    #[default]
    Never,
    /// The first.
    First,
    /// The first, in a column that has exactly two.
    IfBinary,
}

/// Where one column's categories have their 1.
pub(in crate::preprocess) struct Indicators {
    /// The position for each category and then for an unknown one, or -1 if there is none.
    pub positions: Vec<i64>,
    pub width: usize,
    are_infrequent: Vec<bool>,
}

impl Indicators {
    /// The names of the indicators, given those of the categories.
    pub fn names(&self, column: &str, categories: impl Iterator<Item = String>) -> Vec<String> {
        let mut names = vec![String::new(); self.width];
        for ((category, &position), &is_infrequent) in
            categories.zip(&self.positions).zip(&self.are_infrequent)
        {
            if let Ok(position) = usize::try_from(position) {
                names[position] =
                    format!("{column}_{}", if is_infrequent { "infrequent" } else { &category });
            }
        }
        names
    }
}

/// Replaces each column with one indicator column per category, in ascending order of category.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let encoder = OneHotEncoder::new().fit(&tensor![[30], [10], [20]])?;
/// assert_eq!(encoder.transform(&tensor![[20], [30]])?, tensor![[0, 1, 0], [0, 0, 1]]);
/// assert!(encoder.transform(&tensor![[99]]).is_err());
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "get_dummies")]
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct OneHotEncoder {
    ignores_unknown: bool,
    merges_unknown: bool,
    drop: DropCategory,
    infrequent: Infrequent,
}

impl OneHotEncoder {
    /// Creates an encoder whose `transform` rejects categories not seen in fitting. On a GPU, that
    /// check waits for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether a category not seen in fitting is encoded as all zeros, instead of being an
    /// error.
    #[doc(alias = "handle_unknown")]
    pub fn ignore_unknown(self, ignores_unknown: bool) -> Self {
        Self { ignores_unknown, ..self }
    }

    /// Sets whether a category not seen in fitting counts as an infrequent one. In a column that has
    /// none of those, it is encoded as all zeros.
    #[doc(alias = "infrequent_if_exist")]
    pub fn unknown_as_infrequent(self, merges_unknown: bool) -> Self {
        Self { merges_unknown, ..self }
    }

    /// Sets which category gets no indicator.
    pub fn drop(self, drop: DropCategory) -> Self {
        Self { drop, ..self }
    }

    infrequent_settings!();

    pub(in crate::preprocess) fn rejects_unknown(&self) -> bool {
        !self.ignores_unknown && !self.merges_unknown
    }

    /// Lays out a column whose categories have these counts.
    pub(in crate::preprocess) fn layout_for(&self, counts: &[usize]) -> Result<Indicators> {
        Ok(self.layout(self.infrequent.flags(counts, counts.iter().sum())?))
    }

    fn layout(&self, are_infrequent: Vec<bool>) -> Indicators {
        let groups = groups(&are_infrequent);
        let count = groups.iter().max().map_or(0, |last| last + 1);
        let dropped = usize::from(
            self.drop == DropCategory::First || (self.drop == DropCategory::IfBinary && count == 2),
        );
        let unknown = (self.merges_unknown && are_infrequent.contains(&true)).then(|| count - 1);
        let position =
            |group: Option<usize>| group.map_or(-1, |group| group as i64 - dropped as i64);
        let positions = groups.into_iter().map(Some).chain([unknown]).map(position).collect();
        Indicators { positions, width: count - dropped, are_infrequent }
    }

    fn learn<T: Real, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.state(&Tally::of(x)?)
    }

    pub(in crate::preprocess) fn state<T: Real>(&self, tally: &Tally<T>) -> Result<State> {
        let state = self.infrequent.add_to(tally.state(Self::KIND)?, tally, |_| false)?;
        state
            .with_setting("ignore_unknown", self.ignores_unknown)?
            .with_setting("unknown_as_infrequent", self.merges_unknown)?
            .with_setting("drop_first", self.drop == DropCategory::First)?
            .with_setting("drop_if_binary", self.drop == DropCategory::IfBinary)
    }

    /// The settings that a state holds, and the layout of each of its columns.
    fn read(state: &State) -> Result<(Self, Vec<Indicators>)> {
        let is_set = |name: &str| if state.has(name) { state.setting(name) } else { Ok(false) };
        let drop = match (is_set("drop_first")?, is_set("drop_if_binary")?) {
            (true, _) => DropCategory::First,
            (_, true) => DropCategory::IfBinary,
            _ => DropCategory::Never,
        };
        let encoder = Self::new()
            .ignore_unknown(state.setting("ignore_unknown")?)
            .unknown_as_infrequent(is_set("unknown_as_infrequent")?)
            .drop(drop);
        let layouts = saved_flags(state)?.into_iter().map(|flags| encoder.layout(flags)).collect();
        Ok((encoder, layouts))
    }
}

/// A [`OneHotEncoder`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedOneHotEncoder<T: Real, D: Device> {
    state: State,
    rejects_unknown: bool,
    lists: Lists<T, D>,
    widths: Vec<usize>,
    /// The position for each category, and for an unknown one in each column. This is `None` if
    /// those are the categories' own indices.
    positions: Option<[Tensor<i64, D>; 2]>,
}

impl<T: Real, D: Device> FittedOneHotEncoder<T, D> {
    /// Returns each column's categories, in ascending order.
    pub fn categories(&self) -> &[Tensor<T, D>] {
        &self.lists.by_column
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let (lists, (encoder, layouts)) =
            (Lists::restore(&state, device)?, OneHotEncoder::read(&state)?);
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for layout in &layouts {
            known.extend(&layout.positions);
            unknown.extend(known.pop());
        }
        let upload = |list: &[i64]| Tensor::from_slice(list, [list.len()])?.to(device);
        let is_plain = encoder.drop == DropCategory::Never && !state.has("infrequent");
        let positions = if is_plain { None } else { Some([upload(&known)?, upload(&unknown)?]) };
        let widths = layouts.iter().map(|layout| layout.width).collect();
        Ok(Self { rejects_unknown: encoder.rejects_unknown(), lists, widths, positions, state })
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        let (values, layouts) =
            (self.state.list::<T>("values")?, OneHotEncoder::read(&self.state)?.1);
        let mut categories = values.iter().map(category_name);
        let own = |(input, layout): (&String, &Indicators)| {
            layout.names(input, categories.by_ref().take(layout.are_infrequent.len()))
        };
        Ok(inputs.iter().zip(&layouts).flat_map(own).collect())
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let mut codes = self.lists.codes(x)?;
        if self.rejects_unknown {
            matrix::reject_unsupported(
                x,
                codes.less(0)?,
                "a category that was not fitted; `ignore_unknown` lets it pass",
            )?;
        }
        if let Some([known, unknown]) = &self.positions {
            codes = codes.less(0)?.select(unknown, self.lists.look_up(known, &codes)?)?;
        }
        let positions = codes.t().cast().contiguous()?;
        std::mem::drop(codes);
        join(vec![Piece::Indicators { positions, widths: self.widths.clone() }])
    }
}

built_in!(OneHotEncoder => FittedOneHotEncoder: Real, "strida.OneHotEncoder");
