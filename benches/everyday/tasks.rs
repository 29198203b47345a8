//! Everyday tasks, each written as a user would. `everyday_tasks.py` has the peers' forms.

use strida::prelude::*;
use strida::preprocess::image;
use strida::{Metric, PadMode, Result, concat, linalg, stack};

use crate::timer::{On, Ready, Timer, changed, rows};

pub fn run(timer: &mut Timer, odd: usize) -> Result<()> {
    let (n, side, rows, columns) =
        ((1 << 24) + 3 * odd, 4096 - 5 * odd, (1 << 20) - 77 * odd, 32 + odd);
    let (a, b) = (timer.normal(&[n])?, timer.normal(&[n])?);
    let (x, table) = (timer.normal(&[side, side])?, timer.normal(&[rows, columns])?);
    let (few, many) = (timer.codes(&[n], 1000)?, timer.indices(&[n], n)?);
    let (scores, sorted) = (timer.normal(&[1000, 100_000 + odd])?, b.sort(0)?);
    let candidates = timer.codes(&[10_000], n)?;
    rows! { timer;
        "top_k_long" => a.top_k(100, 0)?.values;
        "top_k_many" => a.top_k(100_000, 0)?.values;
        "top_k_rows" => scores.top_k(10, 1)?.values;
        "top_k_short" => table.top_k(4, 1)?.values;
        "argsort" => a.argsort(0);
        "sort_rows" => x.sort(1);
        "sort_short" => table.sort(1);
        "unique" => few.unique();
        "isin" => many.isin(&candidates);
        "searchsorted" => sorted.searchsorted(&a);
        "bincount" => few.bincount(0);
        "bincount_weighted" => few.bincount_weighted(&a, 0);
        "histogram" => a.histogram(256)?.counts;
        "quantile_rows" => x.quantile(0.9, 1);
        "median_short" => table.median(1);
    }
    drop(scores);

    let (groups, sums) = (timer.indices(&[rows], 1000)?, timer.normal(&[1000, columns])?);
    let (picks, labels) = (timer.indices(&[side], side)?, timer.indices(&[rows], columns)?);
    let parts = (0..256).map(|_| timer.normal(&[1024 + odd])).collect::<Result<Vec<_>>>()?;
    let added = |mut sums: On<f32>, at: &On<i64>, values: &On<f32>| {
        sums.scatter_add(at, values, 0).map(|()| sums)
    };
    let (points, others) = (timer.normal(&[side, 128])?, timer.normal(&[side, 128])?);
    rows! { timer;
        "scatter_add" => added(a.zeros_like(), &many, &a);
        "group_sum" => added(sums.zeros_like(), &groups, &table);
        "put" => changed(&a, |a| a.put(&many, &b, 0));
        "take" => a.take(&many, 0);
        "take_columns" => x.take(&picks, 1);
        "filter" => a.filter(&a.greater(0.0)?);
        "filter_rows" => table.filter(&table.slice(s![.., 0])?.greater(0.0)?);
        "nonzero" => x.greater(1.0)?.nonzero();
        "one_hot" => labels.one_hot::<f32>(columns);
        "concat_columns" => concat([&table; 3], 1);
        "stack_many" => stack(&parts, 0);
        "pad_reflect" => x.pad_with([(3, 3); 2], PadMode::Reflect);
        "argmax_rows" => table.argmax(1);
        "cumsum_axis0" => table.cumsum(0);
        "cumprod" => x.cumprod(1);
        "cov" => table.t().cov(1);
        "cdist" => points.cdist(&others);
        "cdist_by_product" => points.cdist_with(&others, Metric::EuclideanByProduct);
    }
    crate::fused::run(timer, odd, &a, &x)?;
    crate::signals::run(timer, odd, &a, &x)?;
    products(timer, odd, &x, rows)?;
    factorisations(timer, &table)?;

    let photos = (timer.normal(&[256, 375, 500, 3])?.abs() * 60.0).cast::<u8>().eval()?;
    let crops = photos.slice(s![.., ..224 - odd, ..224 - odd])?.copy()?;
    let (vector, matrix) = (timer.normal(&[1024])?, timer.normal(&[64, 64])?);
    let (rng, device) = (&mut Rng::new(1), timer.device.clone());
    rows! { timer;
        "resize" => image::resize(&photos, [224, 224]);
        "to_planes" => (crops.cast::<f32>() / 255.0).permute([0, 3, 1, 2])?.contiguous();
        "permutation" => rng.permutation(n)?.to(&device);
        "small_item" => Ready(vector.sum(..)?.item()?);
        "small_matmul" => matrix.matmul(&matrix);
        "small_solve" => linalg::solve(&matrix, &matrix);
    }
    Ok(())
}

fn products(timer: &mut Timer, odd: usize, x: &On<f32>, rows: usize) -> Result<()> {
    let inputs = timer.normal(&[4 * x.shape()[0], 512])?;
    let (weights, bias) = (timer.normal(&[512, 2048])?, timer.normal(&[2048])?);
    let (threes, sixteens) =
        (timer.normal(&[rows, 3, 3])?, timer.normal(&[rows / 16, 16 + odd, 16 + odd])?);
    let (points, rotation) = (timer.normal(&[4 * rows, 3])?, timer.normal(&[3, 3])?);
    let heads = timer.normal(&[12, 256 + odd, 12, 64])?;
    rows! { timer;
        "dense_relu" => (inputs.matmul(&weights)? + &bias).relu();
        "matmul_3x3" => threes.matmul(&threes);
        "matmul_16x16" => sixteens.matmul(&sixteens);
        "rotate_points" => points.matmul(&rotation);
        "attention_scores" => heads.permute([0, 2, 1, 3])?.matmul(&heads.permute([0, 2, 3, 1])?);
    }
    // On the host, the peers take many seconds for each of these.
    if timer.device != AnyDevice::Cpu {
        let halved = |x: &On<f32>| x.cast::<bf16>().eval();
        let (inputs, weights, bias) = (halved(&inputs)?, halved(&weights)?, halved(&bias)?);
        let (ragged, integers) =
            (halved(&timer.normal(&[4091, 4091])?)?, (x * 20.0).cast::<i32>().eval()?);
        rows! { timer;
            "dense_relu_bf16" => (inputs.matmul(&weights)? + &bias).relu();
            "gemm_bf16_ragged" => ragged.matmul(&ragged);
            "gemm_i32" => integers.matmul(&integers);
        }
    }
    Ok(())
}

pub fn definite(m: &On<f32>) -> Result<On<f32>> {
    let identity = Tensor::eye(m.shape()[m.rank() - 1])?.to(m.device())?;
    (m.matmul(&m.swap_axes(-1, -2)?)? + identity).eval()
}

fn factorisations(timer: &mut Timer, table: &On<f32>) -> Result<()> {
    let rows = table.shape()[0];
    let (threes, eights) =
        (definite(&timer.normal(&[rows / 8, 3, 3])?)?, timer.normal(&[rows / 8, 8, 8])?);
    let (definite_eights, some_threes) = (definite(&eights)?, threes.slice(s![..16384])?.copy()?);
    let (some_eights, targets) = (eights.slice(s![..2048])?.copy()?, timer.normal(&[rows, 1])?);
    let large = definite(&timer.normal(&[2048, 32, 32])?)?;
    rows! { timer;
        "inv_3x3" => linalg::inv(&threes);
        "det_3x3" => linalg::det(&threes);
        "solve_8x8" => linalg::solve(&definite_eights, &eights);
        "cholesky_8x8" => linalg::cholesky(&definite_eights);
        "eigh_3x3" => linalg::eigh(&some_threes)?.vectors;
        "svd_3x3" => linalg::svd(&some_threes)?.u;
        "qr_8x8" => linalg::qr(&some_eights)?.q;
        "inv_32x32" => linalg::inv(&large);
        "eigh_32x32" => linalg::eigh(&large)?.vectors;
        "svd_32x32" => linalg::svd(&large)?.u;
        "lstsq_tall" => linalg::lstsq(table, &targets)?.solution;
        "svd_tall" => linalg::svd(table)?.u;
        "qr_tall" => linalg::qr(table)?.q;
    }
    Ok(())
}
