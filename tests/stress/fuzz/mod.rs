//! Mangled input for the parsers that are our own.

mod device_names;
#[cfg(all(feature = "io", feature = "linalg"))]
mod saved_pipelines;
mod subscripts;

use crate::dice::Dice;

/// Inserts some of `pieces` and removes some characters, or now and then does nothing.
fn mangled(dice: &mut Dice, text: &str, pieces: &[&str]) -> String {
    let mut symbols: Vec<char> = text.chars().collect();
    for _ in 0..dice.pick(&[0, 1, 1, 2, 5]) {
        let at = dice.below(symbols.len() + 1);
        let piece = if dice.one_in(3) { "" } else { dice.pick(pieces) };
        symbols.splice(at..symbols.len().min(at + dice.below(2)), piece.chars());
    }
    symbols.into_iter().collect()
}
