//! Mangled input for the parsers that are our own.

#[cfg(feature = "io")]
mod arrow;
#[cfg(feature = "io")]
mod csv;
mod device_names;
mod dlpack;
#[cfg(feature = "io")]
mod npy;
#[cfg(all(feature = "io", feature = "linalg"))]
mod saved_pipelines;
mod subscripts;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::common::Outcome;
use crate::dice::Dice;
use crate::{heap, share_of};

/// Every input is small, so a case that asks for more than this has believed a size that the input claims.
const MAX_BYTES: u64 = 64 << 20;

/// Runs a case for each seed. It returns whether its input was accepted, which must be neither rare nor certain.
fn fuzz(what: &str, count: usize, case: &dyn Fn(&mut Dice) -> bool) -> Outcome {
    let _turn = crate::turn();
    let (mut accepted, mut refused, mut most, mut failures) = (0, 0, 0, Vec::new());
    for seed in share_of(0..count) {
        let run = || catch_unwind(AssertUnwindSafe(|| case(&mut Dice::new(&[seed]))));
        let (outcome, bytes) = heap::peak_of(run);
        most = most.max(bytes);
        match outcome {
            Ok(true) if bytes <= MAX_BYTES => accepted += 1,
            Ok(false) if bytes <= MAX_BYTES => refused += 1,
            _ => failures.push((seed, bytes)),
        }
        if failures.len() == 20 {
            break;
        }
    }
    println!("{what}: {accepted} accepted and {refused} refused, in at most {most} bytes");
    assert_eq!(failures, [], "these seeds failed, or took so many bytes");
    assert!(accepted.min(refused) > (accepted + refused) / 20, "the inputs are one-sided");
    Ok(())
}

/// Now and then changes, removes or repeats some bytes, or cuts off the end.
#[cfg(feature = "io")]
fn damage(dice: &mut Dice, bytes: &mut Vec<u8>) {
    while !bytes.is_empty() && dice.one_in(5) {
        let [at, other] = [(); 2].map(|()| dice.below(bytes.len()));
        match dice.below(5) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            2 => _ = bytes.splice(at..at, bytes[at.min(other)..other].to_vec()),
            3 => bytes[at] = dice.pick(&[0, 1, 0x7f, 0x80, 0xff]),
            _ => bytes[at] ^= 1 << dice.below(8),
        }
    }
}

/// Asks a table for everything that it offers, and checks that the answers fit together.
#[cfg(feature = "io")]
fn explore(table: &strida::io::Table) {
    for name in table.names() {
        table.kind(name).unwrap();
        if let Ok(cells) = table.column::<f64>(name) {
            assert_eq!(cells.shape(), [table.n_rows()]);
        }
        _ = (table.column::<f32>(name), table.column::<i64>(name), table.column::<u8>(name));
        if let (Ok(labels), Ok(codes)) = (table.labels(name), table.codes(name)) {
            assert!(codes.iter().unwrap().all(|&code| code < labels.len() as i64));
        }
    }
    _ = table.numeric::<f32>();
    let all = strida::Tensor::arange(0, table.n_rows() as i64, 1).unwrap();
    assert_eq!(table.take(&all).unwrap().to_string(), table.to_string());
    let mut stream = table.clone().into_arrow_stream();
    // SAFETY: strida made the stream, and nothing else uses it.
    if let Ok(again) = unsafe { strida::io::Table::from_arrow_stream(&raw mut stream) } {
        assert_eq!(again.n_rows(), table.n_rows());
    }
}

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
