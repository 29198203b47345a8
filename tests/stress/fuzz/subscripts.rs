//! `einsum` against a second reading of NumPy's notation.

use strida::prelude::*;

use super::mangled;
use crate::common::*;
use crate::dice::Dice;
use crate::programs::{Plain, Untyped, Value, contraction};
use crate::rounds;

const PIECES: [&str; 14] =
    ["a", "b", "c", "Z", ",", "->", "...", ".", "-", ">", " ", "1", "é", "\0"];

/// A letter is its ASCII code, and an axis of `...` its distance from the last of them.
fn labels(term: &str, unnamed: impl FnOnce(usize) -> Option<usize>) -> Option<Vec<usize>> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    let letters = |part: &str| {
        part.bytes()
            .map(|byte| byte.is_ascii_alphabetic().then_some(byte.into()))
            .collect::<Option<Vec<usize>>>()
    };
    let unnamed =
        unnamed(before.len() + after.len()).filter(|&count| count == 0 || term.contains("..."))?;
    Some([letters(before)?, (0..unnamed).rev().collect(), letters(after)?].concat())
}

fn expected(text: &str, operands: &[Plain]) -> Option<Plain> {
    let text = text.replace(' ', "");
    let (terms, result) =
        text.split_once("->").map_or((&text[..], None), |(terms, result)| (terms, Some(result)));
    let terms =
        Some(Vec::from_iter(terms.split(','))).filter(|terms| terms.len() == operands.len())?;
    let inputs = terms
        .iter()
        .zip(operands)
        .map(|(term, x)| labels(term, |letters| x.rank().checked_sub(letters)));
    let inputs: Vec<Vec<usize>> = inputs.collect::<Option<_>>()?;

    let axes = inputs.iter().zip(operands).enumerate();
    let axes = Vec::from_iter(axes.flat_map(|(number, (labels, x))| {
        labels.iter().zip(&x.shape).map(move |(&label, &extent)| (number, label, extent))
    }));
    let clashes = |a: &(usize, usize, usize)| {
        axes.iter().any(|b| a.1 == b.1 && a.2 != b.2 && (a.0 == b.0 || (a.2 != 1 && b.2 != 1)))
    };
    let uses = |label: usize| axes.iter().filter(|axis| axis.1 == label).count();
    let implicit = "..."
        .chars()
        .chain(('A'..='z').filter(|&letter| uses(letter as usize) == 1))
        .collect::<String>();
    let output = labels(result.unwrap_or(&implicit), |_| {
        Some((0..32).filter(|&axis| uses(axis) > 0).count())
    })?;
    let is_sound = |at: usize| uses(output[at]) > 0 && !output[..at].contains(&output[at]);
    let is_valid = (0..output.len()).all(is_sound) && !axes.iter().any(clashes);
    is_valid.then(|| {
        contraction(&Vec::from_iter(operands.iter().zip(inputs.iter().map(Vec::as_slice))), &output)
    })
}

/// Subscripts that are mostly right, and operands that mostly suit them.
fn case(dice: &mut Dice) -> (String, Vec<Plain>) {
    let symbols =
        ["a", "b", "c", "Z", "..."].map(|symbol| (symbol, dice.pick(&[0, 1, 2, 2, 2, 3, 3, 3])));
    let (mut terms, mut operands) = (Vec::new(), Vec::new());
    for _ in 0..dice.pick(&[1, 2, 2, 3, 4]) {
        let axes = Vec::from_iter((0..dice.below(4)).map(|_| dice.pick(&symbols)));
        let shape =
            Vec::from_iter(axes.iter().map(|axis| if dice.one_in(12) { 1 } else { axis.1 }));
        terms.push(String::from_iter(axes.iter().map(|axis| axis.0)));
        operands.push(Plain::from_fn(&shape, |_| Value::Int(dice.within(-9..10) as i128)));
    }
    let mut text = terms.join(",");
    if dice.one_in(2) {
        let kept = dice
            .order(5)
            .into_iter()
            .map(|at| symbols[at].0)
            .filter(|symbol| text.contains(symbol) && !dice.one_in(3));
        text = format!("{text}->{}", String::from_iter(kept));
    }
    (if dice.one_in(2) { mangled(dice, &text, &PIECES) } else { text }, operands)
}

#[test]
fn subscripts_mean_what_numpy_says_or_are_refused() -> Outcome {
    let test = |host: &AnyDevice| {
        let (count, mut accepted) = (rounds(20_000, 1_000_000), 0);
        for seed in 0..count {
            let (text, operands) = case(&mut Dice::new(&[seed]));
            let tensor = |x: &Plain| {
                Tensor::from_vec(x.values.iter().map(|x| x.int() as i64).collect(), &x.shape)?
                    .to(host)
            };
            let tensors: Vec<_> = operands.iter().map(tensor).collect::<strida::Result<_>>()?;
            match (
                einsum(&text, &tensors).and_then(|result| result.read()),
                expected(&text, &operands),
            ) {
                (Ok(ours), Some(theirs))
                    if ours.shape == theirs.shape && ours.values == theirs.values =>
                {
                    accepted += 1
                }
                (Err(error @ Error::InvalidArgument { .. }), None)
                    if error.to_string().contains(&format!("{text:?}")) => {}
                (ours, theirs) => panic!("{text:?} of {operands:?} is {ours:?}, not {theirs:?}"),
            }
        }
        println!("{accepted} of {count} subscripts were valid");
        assert!(count / 4 < accepted && accepted < count / 4 * 3);
        Ok(())
    };
    crate::run(test, "cpu")
}
