//! Times the calls that numerical loops repeat, on one core of the host. `loops.py` adds NumPy.
//!
//!     cargo bench --bench loops -- [PART OF A NAME]
//!
//! Each line has a name and strida's nanoseconds, and then a peer and its nanoseconds if it is in Rust.

use std::hint::black_box;
use std::time::Instant;

use strida::ndarray::{self, Array2, ArrayD, Zip};
use strida::prelude::*;
use strida::{Result, linalg};

/// Seconds a call, over a batch of about 5 ms.
fn batch<R>(work: &mut impl FnMut() -> R, calls: &mut usize) -> f64 {
    let start = Instant::now();
    (0..*calls).for_each(|_| _ = black_box(&work()));
    let seconds = start.elapsed().as_secs_f64() / *calls as f64;
    *calls = (0.005 / seconds).clamp(1.0, 1e6) as usize;
    seconds
}

/// The median nanoseconds of both. Their batches alternate, so that a busy machine slows both alike.
fn race<A, B>(mut ours: impl FnMut() -> A, mut theirs: impl FnMut() -> B) -> [f64; 2] {
    let (mut calls, mut times) = ([1; 2], [Vec::new(), Vec::new()]);
    for _ in 0..31 {
        times[0].push(batch(&mut ours, &mut calls[0]));
        times[1].push(batch(&mut theirs, &mut calls[1]));
    }
    times.map(|mut own| {
        own.sort_by(f64::total_cmp);
        own[own.len() / 2] * 1e9
    })
}

struct Bench {
    only: String,
    rng: Rng,
}

impl Bench {
    fn input(&mut self, shape: &[usize]) -> Result<Tensor<f64>> {
        self.rng.uniform(shape, 0.5, 1.5)?.eval()
    }

    /// Each call handles `items` of what the row is named after.
    fn beside<A, B>(
        &self,
        (name, items): (&str, usize),
        mut ours: impl FnMut() -> Result<A>,
        peer: &str,
        theirs: impl FnMut() -> B,
    ) -> Result<()> {
        if name.contains(&self.only) {
            ours()?;
            let [ours, theirs] = race(ours, theirs).map(|time| time / items as f64);
            println!("{name}\t{ours:.1}\t{peer}\t{theirs:.1}");
        }
        Ok(())
    }

    fn alone<A>(&self, name: &str, mut ours: impl FnMut() -> Result<A>) -> Result<()> {
        if name.contains(&self.only) {
            ours()?;
            println!("{name}\t{:.1}", race(ours, || ())[0]);
        }
        Ok(())
    }
}

fn elements(bench: &mut Bench) -> Result<()> {
    const SIDE: usize = 64;
    let mut x = bench.input(&[SIDE, SIDE])?;
    let mut array: ArrayD<f64> = x.copy()?.into_array()?;
    let indices = || (0..SIDE).flat_map(|i| (0..SIDE).map(move |j| black_box([i, j])));
    bench.beside(
        ("read `t[[i, j]]`", SIDE * SIDE),
        || Ok(indices().for_each(|at| _ = black_box(x[at]))),
        "ndarray's `ArrayD`",
        || indices().for_each(|at| _ = black_box(array[at])),
    )?;
    bench.beside(
        ("write `t[[i, j]]`", SIDE * SIDE),
        || Ok(indices().for_each(|at| x[at] = 1.0)),
        "ndarray's `ArrayD`",
        || indices().for_each(|at| array[at] = 1.0),
    )
}

fn vectors(bench: &mut Bench) -> Result<()> {
    let (a, b, mut c) = (bench.input(&[16])?, bench.input(&[16])?, bench.input(&[16])?);
    let (peer, add) = ("strida's `a + b`", || black_box(&a) + &b);
    let update = || {
        c += black_box(&a);
        Ok(())
    };
    bench.beside(("`+=` of 16", 1), update, peer, add)?;
    bench.beside(("`sum` of 16", 1), || black_box(&a).sum(..), peer, add)?;
    bench.beside(("`dot` of 16", 1), || black_box(&a).dot(&b), peer, add)?;
    bench.beside(("`norm` of 16", 1), || black_box(&a).norm(..), peer, add)
}

fn matrices(bench: &mut Bench) -> Result<()> {
    let (a, b, v) = (bench.input(&[3, 3])?, bench.input(&[3, 3])?, bench.input(&[3])?);
    let [x, y]: [Array2<f64>; 2] = [a.clone().try_into()?, b.clone().try_into()?];
    bench.beside(("3 × 3 `matmul`", 1), || black_box(&a).matmul(&b), "ndarray", || x.dot(&y))?;
    bench.alone("3 × 3 `det`", || linalg::det(black_box(&a)))?;
    bench.alone("3 × 3 `inv`", || linalg::inv(black_box(&a)))?;
    bench.alone("3 × 3 `solve`", || linalg::solve(black_box(&a), &v))?;
    for side in [500, 4000] {
        let (a, v) = (bench.input(&[side, side])?, bench.input(&[side])?);
        bench.alone(&format!("vector times {side} × {side}"), || v.matmul(&a))?;
        let (a, v) = (a.cast::<f32>().eval()?, v.cast::<f32>().eval()?);
        bench.alone(&format!("vector times {side} × {side} in `f32`"), || v.matmul(&a))?;
    }
    Ok(())
}

fn sweep(bench: &mut Bench, side: usize) -> Result<()> {
    use ndarray::s as cut;
    let (a, mut b) = (bench.input(&[side, side])?, bench.input(&[side, side])?);
    let [x, mut y]: [Array2<f64>; 2] = [a.clone().try_into()?, b.clone().try_into()?];
    let mut ours = || {
        let sum = a.slice(s![1..-1, 1..-1])?
            + a.slice(s![1..-1, ..-2])?
            + a.slice(s![1..-1, 2..])?
            + a.slice(s![2.., 1..-1])?
            + a.slice(s![..-2, 1..-1])?;
        b.assign(s![1..-1, 1..-1], 0.2 * sum)
    };
    let end = side - 1;
    let mut theirs = || {
        Zip::from(y.slice_mut(cut![1..end, 1..end]))
            .and(x.slice(cut![1..end, 1..end]))
            .and(x.slice(cut![1..end, ..end - 1]))
            .and(x.slice(cut![1..end, 2..]))
            .and(x.slice(cut![2.., 1..end]))
            .and(x.slice(cut![..end - 1, 1..end]))
            .for_each(|out, a, b, c, d, e| *out = 0.2 * (a + b + c + d + e));
    };
    ours()?;
    theirs();
    let name = format!("5-point sweep of {side} × {side}");
    bench.beside((&name, 1), ours, "ndarray's `Zip`", theirs)?;
    assert_eq!(b, Tensor::from(y));
    Ok(())
}

fn rows(bench: &mut Bench) -> Result<()> {
    const SIDE: usize = 1000;
    let mut a = bench.input(&[SIDE, SIDE])?;
    let mut x: Array2<f64> = a.clone().try_into()?;
    let ours = || {
        (1..SIDE).try_for_each(|i| {
            let above = a.slice(s![i - 1])?;
            let mut row = a.slice_mut(s![i])?;
            row -= &above;
            Ok(())
        })
    };
    bench.beside(("a row of 1,000 minus the named row above", SIDE - 1), ours, "ndarray", || {
        for i in 1..SIDE {
            let (above, mut row) = x.multi_slice_mut((ndarray::s![i - 1, ..], ndarray::s![i, ..]));
            row -= &above;
        }
    })
}

fn powers(bench: &mut Bench) -> Result<()> {
    for len in [10_000, 4_000_000] {
        let x = bench.input(&[len])?;
        for exponent in [2.0, 3.0, 0.5, 1.5, -1.0, -2.0] {
            let name = format!("`pow({exponent:?})` of {len}");
            bench.beside(
                (&name, 1),
                || x.pow(exponent)?.eval(),
                "strida's `square`",
                || x.square().eval(),
            )?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    Config::new().device("cpu").host_threads(1).open()?;
    let only = std::env::args().skip(1).find(|argument| argument != "--bench").unwrap_or_default();
    let bench = &mut Bench { only, rng: Rng::new(0) };
    elements(bench)?;
    vectors(bench)?;
    matrices(bench)?;
    sweep(bench, 100)?;
    sweep(bench, 700)?;
    rows(bench)?;
    powers(bench)
}
