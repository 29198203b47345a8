//! Many shapes, views and types, to find cliffs. `sweep.py` reads each row's name and times PyTorch on it.

use strida::Result;
use strida::prelude::*;

use crate::harness::{Bench, On};

/// The bytes of an input, but for the rows about size.
const BYTES: usize = 128 << 20;
/// Stands for the extent that gives a shape its size.
const REST: usize = 0;

const VIEWS: [&str; 6] =
    ["misaligned", "reversed", "cropped", "stepped", "transposed", "broadcast"];
/// Rows from 2 to 2^20 elements long, with odd and prime lengths.
const MATRICES: [[usize; 2]; 11] = [
    [REST, 2],
    [REST, 3],
    [REST, 17],
    [REST, 64],
    [REST, 257],
    [REST, 1000],
    [REST, 4099],
    [REST, 50_021],
    [101, REST],
    [16, REST],
    [3, REST],
];
const RANKS: [&[usize]; 6] = [
    &[REST],
    &[REST, 4096],
    &[REST, 61, 127],
    &[REST, 3, 57, 57],
    &[REST, 7, 11, 13, 17],
    &[REST, 3, 4, 5, 6, 7],
];

struct Case {
    operation: &'static str,
    axis: usize,
    shape: Vec<usize>,
    view: &'static str,
}

fn cases(element_bytes: usize, is_float: bool) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |operation, axis, shape: &[usize], view| {
        let known: usize = shape.iter().filter(|&&extent| extent != REST).product();
        let rest =
            |&extent: &usize| if extent == REST { BYTES / element_bytes / known } else { extent };
        cases.push(Case { operation, axis, shape: shape.iter().map(rest).collect(), view });
    };
    // `f32` gets every case, and the other widths about a third.
    let (is_main, step) = if element_bytes == 4 { (true, 1) } else { (false, 3) };
    let along = ["sum", "max", "argmax", "cumsum", "take", "var", "softmax"];
    let along = &along[..if is_float { 7 } else { 5 }];
    for (turn, &operation) in along.iter().enumerate() {
        for shape in MATRICES.iter().skip(turn % step).step_by(step) {
            (0..2).for_each(|axis| add(operation, axis, shape, "dense"));
        }
    }
    for shape in MATRICES.iter().step_by(step) {
        add("copy", 0, shape, "transposed");
        (0..2).for_each(|axis| add("bias", axis, shape, "dense"));
    }
    for (turn, view) in VIEWS.into_iter().enumerate() {
        for shape in RANKS.into_iter().skip(turn % step).step_by(step) {
            ["add", "copy"].into_iter().for_each(|operation| add(operation, 0, shape, view));
        }
        for &operation in ["sum", "softmax", "cumsum"].iter().take(if is_main { 3 } else { 1 }) {
            (0..2).for_each(|axis| add(operation, axis, RANKS[1], view));
        }
    }
    add("cast", 0, RANKS[0], "dense");
    if is_main {
        for shape in &RANKS[2..] {
            [0, 1, shape.len() - 1].into_iter().for_each(|axis| add("sum", axis, shape, "dense"));
        }
        for power in 3..=9 {
            ["add", "sum", "cumsum"]
                .into_iter()
                .for_each(|operation| add(operation, 0, &[10_usize.pow(power)], "dense"));
        }
    }
    cases
}

fn input<T: Real>(bench: &mut Bench, shape: &[usize]) -> Result<On<T>> {
    (bench.input::<f32>(shape)? * 8.0).abs().cast().eval()
}

fn viewed<T: Real>(bench: &mut Bench, shape: &[usize], view: &str) -> Result<On<T>> {
    let (last, outer) = shape.split_last().expect("a shape has an axis");
    let mut widened = |last| input(bench, &[outer, &[last]].concat());
    match view {
        "reversed" => widened(*last)?.flip(-1),
        "cropped" => widened(last + 2)?.slice(s![..., 1..-1]),
        "stepped" => widened(last * 2)?.slice(s![..., ..;2]),
        "broadcast" => widened(1)?.broadcast_to(shape),
        "misaligned" => {
            input(bench, &[shape.iter().product::<usize>() + 1])?.slice(s![1..])?.reshape(shape)
        }
        "transposed" => Ok(input(bench, &shape.iter().copied().rev().collect::<Vec<_>>())?.t()),
        _ => widened(*last),
    }
}

type OfFloats<T> = fn(&On<T>, &str, usize) -> Result<On<T>>;

fn of_floats<T: Float>(x: &On<T>, operation: &str, axis: usize) -> Result<On<T>> {
    if operation == "var" { x.var(axis, 0) } else { x.softmax(axis) }
}

fn sweep<T: Real>(bench: &mut Bench, of_floats: Option<OfFloats<T>>) -> Result<()> {
    for Case { operation, axis, shape, view } in cases(size_of::<T>(), of_floats.is_some()) {
        let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
        let name = format!("{operation} {axis} {} {} {view}", T::DTYPE, extents.join("x"));
        if !bench.wants_part(&name) {
            continue;
        }
        let x = viewed::<T>(bench, &shape, view)?;
        match operation {
            "add" => {
                let y = input::<T>(bench, &shape)?;
                bench.case(&name, || Ok(&x + &y))
            }
            "bias" => {
                let y = input::<T>(bench, &[shape[axis]])?.unsqueeze(1 - axis)?;
                bench.case(&name, || Ok(&x + &y))
            }
            "take" => {
                let order = Rng::new(1).permutation(shape[axis])?.to(x.device())?.eval()?;
                bench.case(&name, || x.take(&order, axis))
            }
            "copy" if x.is_row_major_contiguous() || x.rank() == 1 => {
                bench.case(&name, || x.copy())
            }
            "copy" => bench.case(&name, || x.contiguous()),
            "cast" if size_of::<T>() == 4 => bench.case(&name, || Ok(x.cast::<f16>())),
            "cast" => bench.case(&name, || Ok(x.cast::<f32>())),
            "sum" => bench.case(&name, || x.sum(axis)),
            "max" => bench.case(&name, || x.max(axis)),
            "argmax" => bench.case(&name, || x.argmax(axis)),
            "cumsum" => bench.case(&name, || x.cumsum(axis)),
            _ => bench
                .case(&name, || of_floats.expect("only floats have these")(&x, operation, axis)),
        }?;
    }
    Ok(())
}

pub fn run(bench: &mut Bench) -> Result<()> {
    sweep::<f32>(bench, Some(of_floats))?;
    sweep::<u8>(bench, None)?;
    sweep::<f16>(bench, Some(of_floats))?;
    sweep::<f64>(bench, Some(of_floats))
}
