//! Reading a string such as `"...ij,jk->...ik"` against the operands' shapes.

use crate::base::error::{Error, Result};

/// Identifies an axis. A letter's label is its index in [`LETTERS`]. The axes of `...` take the
/// labels after those, starting from the last axis.
pub(super) type Label = usize;
/// A set of labels, with one bit for each.
pub(super) type Labels = u128;

/// In NumPy's order, with capitals first.
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_UNNAMED: usize = Labels::BITS as usize - LETTERS.len();

pub(super) fn set_of(labels: &[Label]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

pub(super) struct Subscripts {
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
    /// The extent of each label.
    pub extents: Vec<usize>,
}

/// One term of the subscripts: the letters before `...`, and the letters after it if the term has a
/// `...`.
struct ParsedTerm(Vec<Label>, Option<Vec<Label>>);

impl ParsedTerm {
    fn parse(term: &str) -> Result<Self, String> {
        let letters = |part: &str| -> Result<Vec<Label>, String> {
            let label = |symbol| {
                LETTERS
                    .find(symbol)
                    .ok_or(format!("{symbol:?} is not a letter, nor part of one \"...\""))
            };
            part.chars().map(label).collect()
        };
        Ok(match term.split_once("...") {
            Some((before, after)) => Self(letters(before)?, Some(letters(after)?)),
            None => Self(letters(term)?, None),
        })
    }

    fn letters(&self) -> usize {
        self.0.len() + self.1.as_ref().map_or(0, Vec::len)
    }

    fn labels(&self, unnamed: usize) -> Vec<Label> {
        let unnamed = (0..unnamed).rev().map(|axis| LETTERS.len() + axis);
        self.0.iter().copied().chain(unnamed).chain(self.1.iter().flatten().copied()).collect()
    }
}

fn name(label: Label) -> String {
    LETTERS
        .get(label..=label)
        .map_or("an axis of \"...\"".into(), |letter| format!("letter {letter}"))
}

impl Subscripts {
    pub fn parse(text: &str, shapes: &[&[usize]]) -> Result<Self> {
        Self::read(&text.replace(' ', ""), shapes)
            .map_err(|reason| Error::argument(format!("{text:?} on shapes {shapes:?}: {reason}")))
    }

    fn read(text: &str, shapes: &[&[usize]]) -> Result<Self, String> {
        let (terms, result) =
            text.split_once("->").map_or((text, None), |(terms, result)| (terms, Some(result)));
        let terms: Vec<ParsedTerm> =
            terms.split(',').map(ParsedTerm::parse).collect::<Result<_, _>>()?;
        if terms.len() != shapes.len() {
            return Err(format!("it has {} terms for {} operands", terms.len(), shapes.len()));
        }
        let (mut inputs, mut extents, mut max_unnamed) =
            (Vec::new(), vec![1; Labels::BITS as usize], 0);
        for (number, (term, shape)) in terms.iter().zip(shapes).enumerate() {
            let max_axes = if term.1.is_some() { MAX_UNNAMED } else { 0 };
            let unnamed =
                shape.len().checked_sub(term.letters()).filter(|&unnamed| unnamed <= max_axes);
            let unnamed = unnamed.ok_or(format!(
                "operand {number} has {} axes for {} letters",
                shape.len(),
                term.letters()
            ))?;
            let labels = term.labels(unnamed);
            for (axis, (&label, &extent)) in labels.iter().zip(*shape).enumerate() {
                let is_diagonal = labels[..axis].contains(&label);
                let known = labels.iter().position(|&own| own == label).filter(|_| is_diagonal);
                let known = known.map_or(extents[label], |first| shape[first]);
                if extent != known && (is_diagonal || (extent != 1 && known != 1)) {
                    return Err(format!("{} has the extents {known} and {extent}", name(label)));
                }
                if extent != 1 {
                    extents[label] = extent;
                }
            }
            max_unnamed = max_unnamed.max(unnamed);
            inputs.push(labels);
        }

        let uses = |label: Label| inputs.iter().flatten().filter(|&&own| own == label).count();
        let result = match result {
            Some(result) => ParsedTerm::parse(result)?,
            None => ParsedTerm(
                Vec::new(),
                Some((0..LETTERS.len()).filter(|&label| uses(label) == 1).collect()),
            ),
        };
        if result.1.is_none() && max_unnamed > 0 {
            return Err("the result needs a \"...\" too".into());
        }
        let output = result.labels(max_unnamed);
        for (axis, &label) in output.iter().enumerate() {
            if uses(label) == 0 || output[..axis].contains(&label) {
                return Err(format!(
                    "{} must be in an operand, and only once in the result",
                    name(label)
                ));
            }
        }
        Ok(Self { inputs, output, extents })
    }
}
