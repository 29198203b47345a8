//! The unit of a column of numbers, which is `%` or a currency's sign.
//!
//! `12%` is read as 0.12. A new table that writes `12` there, or euros for dollars, would give
//! plausible numbers that are wrong.

use crate::table::cells::Cell;
use crate::table::column::{Column, Misfit};
use crate::table::convert::shown;

const PLAIN: &str = "no unit";

/// A unit as a message names it. It is empty while no cell has shown one, as when the numbers never
/// were text.
#[derive(Clone, Default)]
pub(super) struct Unit(pub String);

impl Unit {
    /// Returns the unit that this one and `column` share. Money may leave out its sign.
    pub fn joined(&self, column: &Column) -> Result<Self, Misfit> {
        // The reader sees to it that all cells agree, but for zeros and infinities.
        let tells = |cell: Cell| matches!(cell, Cell::Number(value) if value.is_normal());
        let was_text = column.is_numeric() && column.field.origin.is_none();
        let Some(row) = was_text.then(|| column.position(tells)).flatten() else {
            return Ok(self.clone());
        };
        let cell = column.label(row).unwrap_or_default();
        let is_sign = |own: char| {
            "$%".contains(own) || !(own.is_ascii() || own.is_whitespace() || "−’".contains(own))
        };
        let new = cell.matches(is_sign).next().unwrap_or(PLAIN);
        let misfit =
            || (row, format!("{} has {new}, but the fitted cells had {}", shown(&cell), self.0));
        self.shared_with(new).ok_or_else(misfit)
    }

    pub fn shared_with(&self, new: &str) -> Option<Self> {
        match (self.0.as_str(), new) {
            ("", known) | (known, "") => Some(Self(known.into())),
            (fitted, new) if fitted == new => Some(self.clone()),
            (PLAIN, money) | (money, PLAIN) if money != "%" => Some(Self(money.into())),
            _ => None,
        }
    }
}
