//! A row for each public operation. `scripts/list-operations --check` fails if one has no row here,
//! or none in `everyday_operations.py`.

use strida::linalg::{self, MatrixNorm, RankOptions, TriangularOptions};
use strida::prelude::*;
use strida::{
    CloseOptions, GridIndexing, HistogramOptions, Metric, NanToNumOptions, Order, PadMode, Result,
    Side, SortOptions, concat, einsum, gemm, gemv, meshgrid, meshgrid_with, stack,
};

use crate::tasks::definite;
use crate::timer::{On, Ready, Timer, changed, rows};

/// Times methods of `$x` that take the same arguments.
macro_rules! methods {
    ($timer:ident; $x:ident $arguments:tt: $($name:ident)+) => {
        rows! { $timer; $(stringify!($name) => $x.$name $arguments;)+ }
    };
}

/// Times methods that only look at a tensor's layout.
macro_rules! queries {
    ($timer:ident; $x:ident: $($name:ident)+) => {
        rows! { $timer; $(stringify!($name) => Ready($x.$name());)+ }
    };
}

pub fn run(timer: &mut Timer, odd: usize) -> Result<()> {
    let side = 2048 - 5 * odd;
    let (x, y) = (timer.normal(&[side, side])?, timer.normal(&[side, side])?);
    elementwise(timer, &x, &y)?;
    statistics(timer, &x, &y)?;
    indexing(timer, &x, &y)?;
    shapes(timer, &x, &y)?;
    making(timer, &x)?;
    crate::signals::operations(timer, &x, &y)?;
    algebra(timer, &x, &y, odd)
}

fn elementwise(timer: &mut Timer, x: &On<f32>, y: &On<f32>) -> Result<()> {
    let (fraction, large) = (x.sigmoid().eval()?, (x.abs() + 1.0).eval()?);
    methods! { timer; x():
        abs sign square reciprocal cbrt floor ceil trunc round exp exp2 expm1 sin cos tan atan sinh cosh
        tanh asinh erf erfc relu sigmoid silu softplus gelu gelu_tanh is_nan is_inf is_finite signbit
        nan_to_num
    }
    methods! { timer; fraction(): sqrt rsqrt log log1p log2 log10 asin acos atanh lgamma }
    methods! { timer; x(y):
        maximum minimum floor_divide remainder atan2 hypot copysign logaddexp nextafter equal not_equal
        less less_equal greater greater_equal is_close try_add try_sub try_mul try_div try_rem
    }
    let (mask, shifts) = (x.less(y)?.eval()?, timer.codes(x.shape(), 8)?);
    methods! { timer; shifts(&shifts): bitwise_left_shift bitwise_right_shift }
    let z = Tensor::complex(x, y)?.eval()?;
    methods! { timer; z(): re im conj modulus arg }
    rows! { timer;
        "complex" => Tensor::complex(x, y);
        "acosh" => large.acosh();
        "pow" => fraction.pow(y);
        "leaky_relu" => x.leaky_relu(0.1);
        "elu" => x.elu(1.0);
        "clip" => x.clip(-1.0, 1.0);
        "cast" => x.cast::<i32>();
        "select" => mask.select::<f32>(x, y);
        "nan_to_num_with" => x.nan_to_num_with(NanToNumOptions::new().nan(1.0));
        "is_close_with" => x.is_close_with(y, CloseOptions::new().equal_nan(true));
        "all_close" => Ready(x.all_close(y)?);
        "all_close_with" => Ready(x.all_close_with(y, CloseOptions::new().equal_nan(true))?);
    }
    Ok(())
}

fn statistics(timer: &mut Timer, x: &On<f32>, y: &On<f32>) -> Result<()> {
    methods! { timer; x(1):
        sum prod min max argmin argmax mean logsumexp norm skew kurtosis median count_nonzero nan_sum
        nan_prod nan_mean nan_min nan_max nan_argmin nan_argmax nan_median cumsum cumprod cummin cummax
        diff softmax log_softmax sort argsort
    }
    methods! { timer; x(1, 1): var std mean_std nan_var nan_std nan_mean_std }
    methods! { timer; x(0.9, 1): quantile nan_quantile }
    methods! { timer; x(&[0.1, 0.5, 0.9], 1): quantiles nan_quantiles }
    let (mask, codes) = (x.less(y)?.eval()?, timer.codes(&[x.numel()], 1000)?);
    methods! { timer; mask(1): any all }
    methods! { timer; codes(): unique unique_counts unique_inverse }
    let (flat, weights, sorted) = (x.flatten()?, y.abs().eval()?, y.sort(1)?);
    let (edges, few) = (sorted.slice(s![0, ..;8])?.copy()?, timer.codes(&[100], 1000)?);
    let (descending, range) =
        (SortOptions::new().descending(true), HistogramOptions::new().range(-2.0, 2.0));
    let points = x.slice(s![.., ..64])?.copy()?;
    rows! { timer;
        "vector_norm" => x.vector_norm(3.0, 1);
        "average" => x.average(&weights, 1);
        "layer_norm" => x.layer_norm(1, 1e-5);
        "rolling" => x.rolling(50, 1)?.mean();
        "cov" => x.cov(1);
        "corrcoef" => x.corrcoef();
        "cdist" => points.cdist(&points);
        "cdist_with" => points.cdist_with(&points, Metric::Manhattan);
        "sort_with" => x.sort_with(0, descending);
        "argsort_with" => x.argsort_with(0, descending);
        "top_k" => x.top_k(5, 1)?.values;
        "bottom_k" => x.bottom_k(200, 1)?.values;
        "mode" => codes.reshape(x.shape())?.mode(1)?.values;
        "isin" => codes.isin(&few);
        "searchsorted" => edges.searchsorted(x);
        "searchsorted_with" => sorted.searchsorted_with(x, Side::Right);
        "interp" => x.interp(&edges, &edges);
        "bincount" => codes.bincount(0);
        "bincount_weighted" => codes.bincount_weighted(&flat, 0);
        "histogram" => x.histogram(100)?.counts;
        "histogram_with" => x.histogram_with(100, range)?.counts;
        "histogram_weighted" => x.histogram_weighted(y, 100)?.counts;
        "histogram_weighted_with" => x.histogram_weighted_with(y, 100, range)?.counts;
        "histogram_between" => x.histogram_between(&edges);
        "histogram_between_weighted" => x.histogram_between_weighted(y, &edges);
    }
    Ok(())
}

fn indexing(timer: &mut Timer, x: &On<f32>, y: &On<f32>) -> Result<()> {
    let side = x.shape()[0];
    let (picks, mask) = (timer.codes(&[side], side)?, x.less(y)?.eval()?);
    let (i, j) = (timer.codes(x.shape(), side)?, timer.codes(x.shape(), side)?);
    let (kept, counts, mut own) = (y.filter(&mask)?, timer.codes(&[side], 4)?, x.copy()?);
    rows! { timer;
        "take" => x.take(&picks, 0);
        "take_along_axis" => x.take_along_axis(&i, 1);
        "take_at" => x.take_at([&i, &j]);
        "put" => Ready(own.put(&picks, y, 0)?);
        "put_along_axis" => Ready(own.put_along_axis(&i, y, 1)?);
        "put_at" => Ready(own.put_at([&i, &j], y)?);
        "scatter_add" => Ready(own.scatter_add(&i, y, 1)?);
        "one_hot" => picks.one_hot::<f32>(side);
        "filter" => x.filter(&mask);
        "nonzero" => mask.nonzero();
        "assign" => Ready(own.assign(s![1.., 1..], y.slice(s![1.., 1..])?)?);
        "assign_where" => Ready(own.assign_where(&mask, 0.0)?);
        "assign_filtered" => Ready(own.assign_filtered(&mask, &kept)?);
        "slice_mut" => Ready(own.slice_mut(s![.., ..;2])?.assign(s![..], 1.0)?);
        "diagonal_mut" => Ready(own.diagonal_mut(0, 0, 1)?.assign(s![..], 1.0)?);
        "get" => Ready(x.get([1, 2])?);
        "set" => Ready(own.set([1, 2], 3.0)?);
        "item" => Ready(x.slice(s![1, 2])?.item()?);
        "repeat_each" => x.repeat_each(&counts, 0);
        "copy_from_tensor" => Ready(own.copy_from_tensor(y)?);
    }
    Ok(())
}

fn shapes(timer: &mut Timer, x: &On<f32>, y: &On<f32>) -> Result<()> {
    queries! { timer; x:
        shape strides layout rank numel dtype device is_empty is_vector is_matrix is_square_matrix
        is_row_major is_col_major is_row_major_contiguous is_col_major_contiguous is_contiguous t
    }
    let (side, row) = (x.shape()[0], x.slice(s![0])?.copy()?);
    let grid =
        |mut pair: Vec<On<f32>>| Ok((pair.remove(0).contiguous()?, pair.remove(0).contiguous()?));
    rows! { timer;
        "slice" => Ready(x.slice(s![1.., ..;2])?);
        "permute" => Ready(x.permute([1, 0])?);
        "swap_axes" => Ready(x.swap_axes(0, 1)?);
        "move_axis" => Ready(x.move_axis(0, 1)?);
        "as_strided" => Ready(x.as_strided([side, side / 2], [side, 2], 0)?);
        "squeeze" => Ready(x.squeeze(..)?);
        "unsqueeze" => Ready(x.unsqueeze(0)?);
        "broadcast_to" => Ready(row.broadcast_to(x.shape())?);
        "windows" => Ready(x.windows(8, 1)?);
        "reshape" => Ready(x.reshape([1, side * side])?);
        "flatten" => Ready(x.flatten()?);
        "split" => Ready(x.split([100, 1000], 0)?);
        "chunk" => Ready(x.chunk(8, 0)?);
        "unstack" => Ready(x.unstack(0)?);
        "axis_iter" => Ready(x.axis_iter(0)?.map(std::hint::black_box).count());
        "eval" => Ready(x.eval()?);
        "diagonal" => x.diagonal(0, 0, 1)?.copy();
        "flip" => x.flip(1)?.contiguous();
        "copy" => x.copy();
        "contiguous" => x.t().contiguous();
        "to_order" => x.to_order(Order::ColMajor);
        "concat" => concat([x, y], 1);
        "stack" => stack([x, y], 2);
        "pad" => x.pad([(1, 2); 2]);
        "pad_with" => x.pad_with([(1, 2); 2], PadMode::Edge);
        "tile" => x.tile([2, 2]);
        "repeat" => x.repeat(3, 1);
        "roll" => x.roll([3, 5], [0, 1]);
        "tril" => x.tril(0);
        "triu" => x.triu(1);
        "diag" => row.diag(0);
        "meshgrid" => meshgrid([&row, &row]).and_then(grid);
        "meshgrid_with" => meshgrid_with([&row, &row], GridIndexing::Ij).and_then(grid);
    }
    Ok(())
}

fn making(timer: &mut Timer, x: &On<f32>) -> Result<()> {
    let (device, shape, len) = (&timer.device.clone(), x.shape(), x.numel());
    let (mut host, values) = (x.cpu()?.copy()?, x.to_vec()?);
    let (mut array, mut own) = (host.copy()?.into_array()?, x.copy()?);
    let small = host.slice(s![..64, ..64])?.copy()?;
    methods! { timer; x(): zeros_like ones_like cpu }
    rows! { timer;
        "zeros" => Tensor::<f32>::zeros(shape)?.to(device);
        "ones" => Tensor::<f32>::ones(shape)?.to(device);
        "full" => Tensor::full(shape, 2.0_f32)?.to(device);
        "full_like" => x.full_like(2.0);
        "scalar" => Tensor::scalar(2.0_f32).to(device);
        "eye" => Tensor::<f32>::eye(shape[0])?.to(device);
        "arange" => Tensor::arange(0, len as i64, 1)?.to(device);
        "linspace" => Tensor::linspace(0.0_f32, 1.0, len)?.to(device);
        "from_vec" => Tensor::from_vec(values.clone(), shape)?.to(device);
        "from_vec_in" => Tensor::from_vec_in(values.clone(), shape, Order::ColMajor)?.to(device);
        "from_slice" => Tensor::from_slice(&values, shape)?.to(device);
        "from_view" => Tensor::from_view(&array, device);
        "from_fn" => Tensor::from_fn([64, 64], |at| (at[0] + at[1]) as f32);
        "to" => host.to(device);
        "copy_from" => Ready(own.copy_from(&array)?);
        "copy_to" => Ready(x.copy_to(&mut array)?);
        "to_vec" => Ready(x.to_vec()?);
        "into_vec" => Ready(x.copy()?.into_vec()?);
        "into_array" => Ready(x.cpu()?.into_array()?);
        "as_slice" => Ready(host.as_slice()?);
        "as_array" => Ready(host.as_array()?);
        "as_array_mut" => Ready(host.as_array_mut()?);
        "iter" => Ready(small.iter()?.sum::<f32>());
        "map" => small.map(|x| x + 1.0);
    }
    if let AnyDevice::Cuda(gpu) = device {
        rows! { timer;
            "cuda" => host.cuda();
            "pinned" => host.pinned(gpu);
            "is_pinned" => Ready(host.is_pinned());
        }
    }
    Ok(())
}

fn algebra(timer: &mut Timer, x: &On<f32>, y: &On<f32>, odd: usize) -> Result<()> {
    let (flat, row, triples) =
        (x.flatten()?, x.slice(s![0])?.copy()?, timer.normal(&[x.numel() / 4, 3])?);
    let (block, mut sums) = (timer.normal(&[45 + odd; 2])?, row.copy()?);
    methods! { timer; x(y): matmul }
    rows! { timer;
        "dot" => flat.dot(&flat);
        "outer" => row.outer(&row);
        "cross" => triples.cross(&triples);
        "kron" => block.kron(&block);
        "trace" => x.trace();
        "tensordot" => x.tensordot(y, [0], [1]);
        "einsum" => einsum("ij,ij->j", [x, y]);
        "gemm" => changed(x, |c| gemm(2.0, x, y, 0.5, c));
        "gemv" => Ready(gemv(2.0, x, &row, 0.5, &mut sums)?);
    }
    let side = 512 - 5 * odd;
    let (b, tall) = (timer.normal(&[side, side])?, timer.normal(&[4 * side, side / 4])?);
    let (a, targets) = (definite(&b)?, timer.normal(&[4 * side, 1])?);
    let (lower, tolerance) = (linalg::cholesky(&a)?, RankOptions::new().rtol(1e-4));
    let upper = lower.t().contiguous()?;
    rows! { timer;
        "solve" => linalg::solve(&a, &b);
        "inv" => linalg::inv(&a);
        "det" => linalg::det(&a);
        "slogdet" => linalg::slogdet(&a)?.log_abs_det;
        "lu" => linalg::lu(&a).map(|lu| (lu.p, (lu.l, lu.u)));
        "lu_factor" => Ready(linalg::lu_factor(&a)?);
        "cholesky" => linalg::cholesky(&a);
        "cholesky_solve" => linalg::cholesky_solve(&lower, &b);
        "solve_triangular" => linalg::solve_triangular(&upper, &b);
        "solve_triangular_with" => linalg::solve_triangular_with(&lower, &b, TriangularOptions::new().lower(true));
        "qr" => linalg::qr(&a)?.q;
        "svd" => linalg::svd(&a)?.u;
        "svdvals" => linalg::svdvals(&a);
        "eigh" => linalg::eigh(&a)?.vectors;
        "eigvalsh" => linalg::eigvalsh(&a);
        "eig" => linalg::eig(&b)?.vectors;
        "eigvals" => linalg::eigvals(&b);
        "lstsq" => linalg::lstsq(&tall, &targets)?.solution;
        "lstsq_with" => linalg::lstsq_with(&tall, &targets, tolerance)?.solution;
        "pinv" => linalg::pinv(&tall);
        "pinv_with" => linalg::pinv_with(&tall, tolerance);
        "matrix_rank" => linalg::matrix_rank(&tall);
        "matrix_rank_with" => linalg::matrix_rank_with(&tall, tolerance);
        "matrix_norm" => linalg::matrix_norm(x, MatrixNorm::One);
    }
    Ok(())
}
