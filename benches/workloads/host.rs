//! The rows for the host, each beside ndarray: plain, and with rayon where it has such a form.

use strida::Result;
use strida::ndarray::parallel::prelude::*;
use strida::ndarray::{Array, Array2, ArrayViewMut1, Axis, Dimension, Ix1, Ix2, IxDyn, Zip};
use strida::prelude::*;

use crate::harness::{Bench, On};
use crate::workloads::*;

const N: usize = 1 << 24;
const SIDE: usize = 4096;

fn array<T: Element, D: Dimension>(x: &On<T>) -> Result<Array<T, D>> {
    x.cpu()?.try_into()
}

fn logistic(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn softmax_row(mut row: ArrayViewMut1<f32>) {
    let largest = row.fold(f32::NEG_INFINITY, |largest, &x| largest.max(x));
    row.mapv_inplace(|x| (x - largest).exp());
    row /= row.sum();
}

fn softmax_rows(x: &Array2<f32>, is_parallel: bool) -> Array2<f32> {
    let mut y = x.clone();
    let rows = y.outer_iter_mut();
    if is_parallel {
        rows.into_par_iter().for_each(softmax_row)
    } else {
        rows.for_each(softmax_row)
    }
    y
}

pub fn run(bench: &mut Bench) -> Result<()> {
    macro_rules! rows {
        ($($name:literal $workload:expr, $size:expr, |$($input:ident: $Dim:ty),+| $($way:expr),+;)+) => {$(
            if bench.wants($name) {
                let [$($input),+] = $workload(bench, $name, $size)?;
                $(let $input = array::<_, $Dim>(&$input)?;)+
                bench.beside($name, &[$(&|| $way),+])?;
            }
        )+};
    }
    rows! {
        "add" add, N, |a: Ix1, b: Ix1| &a + &b, Zip::from(&a).and(&b).par_map_collect(|a, b| a + b);
        "sigmoid" sigmoid::<f32>, N, |x: Ix1| x.mapv(logistic), Zip::from(&x).par_map_collect(|&x| logistic(x));
        "chain" chain, N, |a: Ix1, b: Ix1, c: Ix1|
            (&a * &b + &c).mapv_into(logistic) * 2.0 - 1.0,
            Zip::from(&a).and(&b).and(&c).par_map_collect(|a, b, c| logistic(a * b + c) * 2.0 - 1.0);
        "sum" sum, N, |x: Ix1| x.sum(), x.axis_chunks_iter(Axis(0), 1 << 16).into_par_iter().map(|chunk| chunk.sum()).sum();
        "sum_axis0" sum_axis::<0>, SIDE, |x: Ix2| x.sum_axis(Axis(0));
        "sum_axis1" sum_axis::<1>, SIDE, |x: Ix2| x.sum_axis(Axis(1)), Zip::from(x.rows()).par_map_collect(|row| row.sum());
        "transpose" transpose, SIDE, |x: Ix2| x.t().as_standard_layout().into_owned();
        "softmax" softmax, SIDE, |x: Ix2| softmax_rows(&x, false), softmax_rows(&x, true);
        "standardize" standardize, 1 << 20, |x: Ix2| x.mean_axis(Axis(0)).map(|mean| (&x - mean) / x.std_axis(Axis(0), 0.0));
        "gemm_f32" product::<f32, 2>, 2048, |a: Ix2, b: Ix2| a.dot(&b);
        "gemm_f64" product::<f64, 2>, 2048, |a: Ix2, b: Ix2| a.dot(&b);
        "gemv" product::<f32, 1>, SIDE, |a: Ix2, x: Ix1| a.dot(&x);
        "small_add" add, 16, |a: IxDyn, b: IxDyn| &a + &b;
    }
    // ndarray has none of these. `numpy_peer.py` times NumPy on them.
    type Workload = fn(&mut Bench, &str, usize) -> Result<()>;
    let others: [(&str, Workload, usize); 4] = [
        ("cumsum", cumsum, N),
        ("sort", sort, 1 << 22),
        ("median_axis0", median_axis0, 1 << 20),
        ("take_rows", take_rows, 1 << 20),
    ];
    for (name, workload, size) in others {
        if bench.wants(name) {
            workload(bench, name, size)?;
        }
    }
    Ok(())
}
