//! Tasks that a tensor compiler fuses across reductions and shifts. `everyday_fused.py` has the peers'
//! forms.

use strida::prelude::*;
use strida::{Result, stack};

use crate::timer::{On, Ready, Timer, rows};

pub fn run(timer: &mut Timer, odd: usize, a: &On<f32>, x: &On<f32>) -> Result<()> {
    let side = x.shape()[0];
    let (y, v) = (&timer.normal(&[side, side])?, &timer.normal(&[side])?);
    let (bodies, centres) = (timer.normal(&[2 * side, 3])?, timer.normal(&[64, 32 + odd])?);
    let points = timer.normal(&[1 << 18, 32 + odd])?;
    let rms_norm = |x: &On<f32>, v: &On<f32>| -> Result<_> {
        Ok(x * (x.square().mean(Keep(1))? + 1e-6).rsqrt() * v)
    };
    let laplace = || -> Result<_> {
        Ok(x.roll(1, 0)? + x.roll(-1, 0)? + x.roll(1, 1)? + x.roll(-1, 1)? - x * 4.0)
    };
    let min_max = || {
        let low = x.min(Keep(1))?;
        (x - &low).try_div(x.max(Keep(1))? - &low)?.eval()
    };
    let pair_forces = || {
        let gaps = bodies.unsqueeze(0)? - bodies.unsqueeze(1)?;
        let inverse = (gaps.square().sum(Keep(2))? + 0.01).rsqrt();
        (&gaps * &inverse * &inverse * &inverse).sum(1)?.eval()
    };
    rows! { timer;
        "roll_laplace" => laplace();
        "norm" => a.norm(..);
        "unit_rows" => x / x.norm(Keep(1))?;
        "rms_norm" => rms_norm(x, v);
        "min_max_rows" => min_max();
        "residual_norm" => (x + y).layer_norm(1, 1e-5)? * v + v;
        "logsumexp" => x.logsumexp(1);
        "cross_entropy" => (x.log_softmax(1)? * y).sum(1)?.mean(..);
        "cosine_rows" => (x * y).sum(1)? / (x.square().sum(1)? * y.square().sum(1)?).sqrt();
        "softmax_axis0" => x.softmax(0);
        "moving_mean" => a.windows(64 + odd, 0)?.mean(1);
        "pair_forces" => pair_forces();
        "nearest" => (points.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1);
    }
    for len in [3, 10, 100, 1000, 10_000, 100_000] {
        let (x, v) = (timer.normal(&[a.numel() / len, len + odd])?, timer.normal(&[len + odd])?);
        rows! { timer;
            &format!("softmax_{len}") => x.softmax(1);
            &format!("rms_norm_{len}") => rms_norm(&x, &v);
        }
    }
    let (grid, points) = (x.cast::<f64>().eval()?, timer.normal(&[side, 128 + odd])?);
    let (halves, weights) = (x.cast::<bf16>().eval()?, v.cast::<bf16>().eval()?);
    let (mut next, inner) = (grid.copy()?, side - 2);
    let mut sweep = || {
        let part =
            |down: usize, across: usize| grid.slice(s![down..down + inner, across..across + inner]);
        let sum = part(1, 1)? + part(1, 0)? + part(1, 2)? + part(2, 1)? + part(0, 1)?;
        next.assign(s![1..-1, 1..-1], sum * 0.2).map(Ready)
    };
    rows! { timer;
        "layer_norm_bf16" => halves.layer_norm(1, 1e-5)? * &weights;
        "z_scores" => (x - x.mean(Keep(1))?) / x.std(Keep(1), 0)?;
        "min_max_columns" => (x.min(0)?, x.max(0)?);
        "pair_distances" => (points.unsqueeze(1)? - &points).abs().sum(2);
        "sweep_f64" => sweep();
    }
    layers(timer, odd)?;
    simulations(timer, odd)
}

fn layers(timer: &mut Timer, odd: usize) -> Result<()> {
    let side = 56 + 2 * odd;
    let (maps, gains) = (timer.normal(&[64, 64, side, side])?, timer.normal(&[64, 1, 1])?);
    let (scores, mask) =
        (timer.normal(&[64, 512 + odd, 512 + odd])?, timer.normal(&[512 + odd; 2])?);
    let mask = mask.greater(0.0)?.eval()?;
    let standardised = |x: &On<f32>, axes: &[usize]| -> Result<_> {
        Ok((x - x.mean(Keep(axes))?) * (x.var(Keep(axes), 0)? + 1e-5).rsqrt())
    };
    rows! { timer;
        "batch_norm" => (standardised(&maps, &[0, 2, 3])? * &gains).relu();
        "instance_norm" => standardised(&maps, &[2, 3])? * &gains;
        "channel_norm" => maps.layer_norm(1, 1e-5)? * &gains;
        "max_pool" => maps.reshape([64, 64, side / 2, 2, side / 2, 2])?.max([3, 5]);
        "masked_softmax" => mask.select(&scores * 0.125, f32::NEG_INFINITY)?.softmax(2);
    }
    Ok(())
}

fn simulations(timer: &mut Timer, odd: usize) -> Result<()> {
    let mut doubles = |shape: &[usize]| timer.normal(shape)?.cast::<f64>().eval();
    let (places, masses) = (doubles(&[4096 + odd, 3])?, doubles(&[4096 + odd])?);
    let (cube, mut next) = (doubles(&[200 + odd; 3])?, doubles(&[200 + odd; 3])?);
    let (mut ex, mut ey, mut hz) =
        (doubles(&[2048 + odd; 2])?, doubles(&[2048 + odd; 2])?, doubles(&[2048 + odd; 2])?);
    let (points, centres) =
        (timer.normal(&[100_000, 128 + odd])?, timer.normal(&[256, 128 + odd])?);
    let (samples, cells) = (timer.normal(&[16_384, 16 + odd])?, timer.normal(&[4096 + odd; 2])?);
    let cells = cells.greater(0.0)?.cast::<u8>().eval()?;

    let accelerations = || {
        let gap = |axis: usize| places.slice(s![.., axis..axis + 1]).map(|own| own.t() - own);
        let gaps = [gap(0)?, gap(1)?, gap(2)?];
        let pull = (gaps[0].square() + gaps[1].square() + gaps[2].square() + 0.01).pow(-1.5)?;
        stack(gaps.iter().map(|gap| (gap * &pull * &masses).sum(1)).collect::<Result<Vec<_>>>()?, 1)
    };
    let mut heat = || {
        let n = cube.shape()[0] - 2;
        let at = |i: usize, j: usize, k: usize| cube.slice(s![i..i + n, j..j + n, k..k + n]);
        let around =
            at(2, 1, 1)? + at(0, 1, 1)? + at(1, 2, 1)? + at(1, 0, 1)? + at(1, 1, 2)? + at(1, 1, 0)?;
        next.assign(s![1..-1, 1..-1, 1..-1], around * 0.125 + at(1, 1, 1)? * 0.25).map(Ready)
    };
    let mut fields = || -> Result<_> {
        let mut part = ey.slice_mut(s![1..])?;
        part -= (hz.slice(s![1..])? - hz.slice(s![..-1])?) * 0.5;
        let mut part = ex.slice_mut(s![.., 1..])?;
        part -= (hz.slice(s![.., 1..])? - hz.slice(s![.., ..-1])?) * 0.5;
        let across = ex.slice(s![..-1, 1..])? - ex.slice(s![..-1, ..-1])?;
        let mut part = hz.slice_mut(s![..-1, ..-1])?;
        part -= (across + ey.slice(s![1.., ..-1])? - ey.slice(s![..-1, ..-1])?) * 0.7;
        Ok(Ready(()))
    };
    let life = || {
        let around =
            [0, 1, 2, 3, 5, 6, 7, 8].map(|at: i64| cells.roll([at / 3 - 1, at % 3 - 1], [0, 1]));
        let count =
            around.into_iter().reduce(|sum, next| sum?.try_add(next?)).expect("there are eight")?;
        (count.equal(3)? | (count.equal(2)? & cells.equal(1)?)).cast::<u8>().eval()
    };
    rows! { timer;
        "n_body" => accelerations();
        "heat_3d" => heat();
        "fdtd_2d" => fields();
        "life" => life();
        "nearest_128" => (points.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1);
        "density" => ((samples.unsqueeze(1)? - &samples).square().sum(2)? * -0.5).exp().mean(1);
    }
    Ok(())
}
