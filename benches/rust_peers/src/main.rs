//! Times strida, candle and burn on the same inputs, and prints a table.
//!
//!     cargo run --release -- [ROW..]                        # on the host
//!     cargo run --release --features cuda -- --cuda [ROW..]
//!
//! Every call waits for the device while its result is still alive. A library that defers work could otherwise
//! skip it, or share one pass over memory among several calls.

mod in_burn;
mod in_candle;
mod in_strida;
mod rows;

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use crate::rows::Input;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Holds a result that has been computed, and can read its elements.
type Output = Box<dyn FnOnce() -> Result<Vec<f32>>>;
type Call = Box<dyn Fn() -> Result<Output>>;
/// Moves a row's inputs to the host or the GPU, and returns its call if the library can express it.
type Library = fn(&str, &[Input], bool) -> Result<Option<Call>>;

const PEERS: [(&str, Library); 2] = [("candle", in_candle::call), ("burn", in_burn::call)];
/// A larger error than this, relative to the typical element, is more than the rounding of `f32`.
const ROUNDING: f64 = 1e-4;
/// A result with a larger error than this is wrong, and its time does not count.
const WRONG: f64 = 1e-2;

struct Measured {
    microseconds: f64,
    elements: Vec<f32>,
}

/// The median of at least three calls, which take about 0.2 s together.
fn measure(call: &Call) -> Result<Measured> {
    let time = || {
        let start = Instant::now();
        drop(call()?);
        Result::Ok(start.elapsed().as_secs_f64())
    };
    // The first calls compile and tune kernels.
    let elements = call()?()?;
    let count = (0.2 / time()?.min(time()?)).clamp(3.0, 500.0) as usize;
    let mut seconds = (0..count).map(|_| time()).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(Measured { microseconds: seconds[seconds.len() / 2] * 1e6, elements })
}

/// The root mean square of the differences, relative to that of the elements.
fn error(actual: &[f32], expected: &[f32]) -> f64 {
    let squares = |of: fn(f32, f32) -> f32| -> f64 {
        actual.iter().zip(expected).map(|(&a, &e)| f64::from(of(a, e)).powi(2)).sum()
    };
    let error = (squares(|a, e| a - e) / squares(|_, e| e)).sqrt();
    if actual.len() == expected.len() && !error.is_nan() { error } else { f64::INFINITY }
}

/// Bytes for each microsecond, at which a plain sum reads a large tensor.
fn bandwidth(on_gpu: bool) -> Result<f64> {
    let inputs = rows::inputs("sum", on_gpu)?;
    let call = in_strida::call("sum", &inputs, on_gpu)?.ok_or("strida has every row")?;
    // The first times of a process are often slow.
    let mut shortest = f64::INFINITY;
    for _ in 0..5 {
        shortest = shortest.min(measure(&call)?.microseconds);
    }
    Ok(4.0 * inputs[0].elements.len() as f64 / shortest)
}

fn main() -> Result<()> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    let on_gpu = names.extract_if(.., |name| name == "--cuda").count() > 0;
    if names.is_empty() {
        names = rows::names().map(String::from).collect();
    }
    let (bandwidth, mut ratios) = (bandwidth(on_gpu)?, PEERS.map(|_| Vec::new()));
    println!("| row | strida, µs | candle, µs | burn, µs |\n|---|--:|--:|--:|");
    for name in names {
        let inputs = rows::inputs(&name, on_gpu)?;
        let own =
            measure(&in_strida::call(&name, &inputs, on_gpu)?.ok_or("strida has every row")?)?;
        let moved =
            inputs.iter().map(|input| input.elements.len()).sum::<usize>() + own.elements.len();
        let shown = |microseconds: f64| {
            let beats_memory = 4.0 * moved as f64 / microseconds > 1.5 * bandwidth;
            format!("{microseconds:.1}{}", if beats_memory { " (beats the memory)" } else { "" })
        };
        let mut cells = vec![shown(own.microseconds)];
        for ((peer, library), ratios) in PEERS.iter().zip(&mut ratios) {
            let run = || library(&name, &inputs, on_gpu)?.as_ref().map(measure).transpose();
            let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("it panicked".into()));
            cells.push(match outcome {
                Ok(None) => String::new(),
                Ok(Some(theirs)) => match error(&theirs.elements, &own.elements) {
                    WRONG.. => "differs".into(),
                    error => {
                        ratios.push(own.microseconds / theirs.microseconds);
                        let note = (error > ROUNDING).then(|| format!(" (error {error:.0e})"));
                        shown(theirs.microseconds) + &note.unwrap_or_default()
                    }
                },
                Err(error) => {
                    eprintln!("{peer} cannot run {name}: {error}");
                    "fails".into()
                }
            });
        }
        println!("| {name} | {} |", cells.join(" | "));
    }
    for ((peer, _), ratios) in PEERS.iter().zip(ratios).filter(|own| !own.1.is_empty()) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("\nIn {} rows, strida takes {mean:.2} of {peer}'s time.", ratios.len());
    }
    Ok(())
}
