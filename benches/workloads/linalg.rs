//! The factorisations, at one size on every device. Each is checked by what its result must satisfy.

use strida::prelude::*;
use strida::{Result, linalg};

use crate::harness::{Bench, On};
use crate::workloads::at;

const SIDE: usize = 2048;

pub fn run(bench: &mut Bench) -> Result<()> {
    rows::<f32>(bench, "", 1e-2)?;
    rows::<f64>(bench, "_f64", 1e-9)
}

fn rows<T: Float>(bench: &mut Bench, suffix: &str, tolerance: f64) -> Result<()> {
    let names = ["solve", "solve_vector", "svd", "eigh"].map(|name| format!("{name}{suffix}"));
    let [solve, solve_vector, svd, eigh] =
        names.each_ref().map(|name| bench.wants(name).then_some(name));
    for (name, shape) in [(solve, &[SIDE, SIDE][..]), (solve_vector, &[SIDE])] {
        if let Some(name) = name {
            let (a, x) = (bench.input::<T>(&[SIDE, SIDE])?, bench.input::<T>(shape)?);
            let b = a.matmul(&x)?;
            bench.row(name, 10.0 * tolerance, || linalg::solve(&a, &b), |i| at(&x, i))?;
        }
    }
    // Each value must be what the matrix does to its own vectors.
    let stretches = |left: On<T>, a: &On<T>, right: On<T>| (left * a.matmul(&right)?).sum(0);
    if let Some(name) = svd {
        let a = bench.input::<T>(&[SIDE, SIDE])?;
        let expected = linalg::svd(&a).and_then(|svd| stretches(svd.u, &a, svd.vt.t()))?;
        bench.row(name, tolerance, || Ok(linalg::svd(&a)?.s), |i| at(&expected, i))?;
    }
    if let Some(name) = eigh {
        let a = bench.input::<T>(&[SIDE, SIDE]).and_then(|a| (a.t() + a).eval())?;
        let expected =
            linalg::eigh(&a).and_then(|eigh| stretches(eigh.vectors.clone(), &a, eigh.vectors))?;
        bench.row(name, tolerance, || Ok(linalg::eigh(&a)?.values), |i| at(&expected, i))?;
    }
    Ok(())
}
