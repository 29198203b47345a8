//! Agreeing with other processes on how a group's numbers and times are read.

use super::input::Input;
use crate::base::error::Result;
use crate::preprocess::peers::Mergeable;
use crate::preprocess::state::State;
use crate::table::convert::Reading;

/// An input that is not labels, and whether each column has had a cell that shows its kind.
pub(super) struct Kinds(pub Input, pub Vec<bool>);

impl Mergeable for Kinds {
    /// The first cell decides, as in one table. A later one that does not fit is reported when it is read,
    /// which names its row.
    fn append(&mut self, later: Self) -> Result<()> {
        match (&mut self.0, later.0) {
            (Input::Numbers(readings, units), Input::Numbers(later_readings, later_units)) => {
                for (at, is_decided) in self.1.iter_mut().enumerate() {
                    match (&mut readings[at], later_readings[at]) {
                        (reading, theirs) if !*is_decided => *reading = theirs,
                        (
                            Reading::TimeSince { origin, .. },
                            Reading::TimeSince { origin: theirs, .. },
                        ) => {
                            *origin = theirs.min(*origin);
                        }
                        _ => {}
                    }
                    *is_decided |= later.1[at];
                    units[at] =
                        units[at].shared_with(&later_units[at].0).unwrap_or(units[at].clone());
                }
            }
            (Input::Dates(_, are_zoned), Input::Dates(_, theirs)) => {
                are_zoned.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = own.or(theirs));
            }
            _ => {}
        }
        Ok(())
    }

    fn to_state(&self, state: State) -> Result<State> {
        self.0.add_to(state, self.1.len())?.with_list("decided", self.1.clone())
    }

    fn from_state(state: &State) -> Result<Self> {
        let are_decided = state.list("decided")?;
        Ok(Self(Input::restore(state, are_decided.len())?, are_decided))
    }
}
