//! Saving how the fitted file wrote its cells.

use crate::base::error::Result;
use crate::preprocess::state::State;
use crate::table::conventions::Conventions;

impl Conventions {
    pub(super) fn add_to(&self, state: State) -> Result<State> {
        state
            .with_texts("missing_marks", &self.missing)?
            .with_list("decimal_comma", self.has_decimal_commas)?
            .with_texts("thousands", self.thousands.map(String::from))?
            .with_texts("formatted_columns", self.formats.keys())?
            .with_texts("formats", self.formats.values())
    }

    /// A pipeline that was not fitted to a CSV file has none.
    #[cfg(feature = "io")]
    pub(super) fn restore(state: &State) -> Result<Option<Self>> {
        if !state.has("missing_marks") {
            return Ok(None);
        }
        Ok(Some(Self {
            missing: state.texts("missing_marks")?,
            has_decimal_commas: state.list("decimal_comma")?.pop(),
            thousands: state.texts("thousands")?.concat().pop(),
            formats: state
                .texts("formatted_columns")?
                .into_iter()
                .zip(state.texts("formats")?)
                .collect(),
        }))
    }
}
