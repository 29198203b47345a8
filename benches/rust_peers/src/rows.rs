//! The names of the rows, and their inputs. Every input is a matrix.

use strida::prelude::*;

use crate::Result;

pub struct Input {
    pub shape: [usize; 2],
    /// Standard normal values, or for indices whole numbers.
    pub elements: Vec<f32>,
}

#[derive(Clone, Copy)]
enum Kind {
    /// 8192 a side on a GPU, and 4096 on the host.
    Square,
    /// Half that a side.
    Half,
    /// A row of the square.
    Row,
    /// As many elements as the square, in 32 columns.
    Table,
    /// For each row of the table, an index below this number, or else below the number of rows.
    Indices(Option<usize>),
    Fixed(usize, usize),
}

use Kind::*;

const ROWS: &[(&str, &[Kind])] = &[
    ("add", &[Square, Square]),
    ("sigmoid", &[Square]),
    ("chain", &[Square, Square, Square]),
    ("bias_relu", &[Square, Row]),
    ("transpose", &[Square]),
    ("stencil", &[Square]),
    ("roll_laplace", &[Square]),
    ("sum", &[Square]),
    ("sum_axis0", &[Square]),
    ("sum_axis1", &[Square]),
    ("argmax_axis1", &[Table]),
    ("squared_error", &[Square, Square]),
    ("softmax", &[Square]),
    ("layer_norm", &[Square]),
    ("rms_norm", &[Square, Row]),
    ("cross_entropy", &[Square, Square]),
    ("standardize", &[Table]),
    ("nearest", &[Fixed(1 << 15, 32), Fixed(64, 32)]),
    ("cumsum_rows", &[Half]),
    ("sort_rows", &[Fixed(4096, 1024)]),
    ("top_k_rows", &[Fixed(4096, 1024)]),
    ("take_rows", &[Table, Indices(None)]),
    ("group_sum", &[Table, Indices(Some(1000))]),
    ("concat_columns", &[Table]),
    ("pad_reflect", &[Square]),
    ("gemm_f32", &[Half, Half]),
    ("gemv", &[Square, Row]),
    ("matmul_3x3", &[Fixed(1 << 15, 9)]),
    ("det_3x3", &[Fixed(1 << 15, 9)]),
    ("rfft_rows", &[Half]),
    ("small_add", &[Fixed(1, 1024); 2]),
    ("small_chain", &[Fixed(1, 1024); 3]),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    ROWS.iter().map(|row| row.0)
}

pub fn inputs(name: &str, on_gpu: bool) -> Result<Vec<Input>> {
    let kinds = ROWS.iter().find(|row| row.0 == name).ok_or(format!("no row is named {name}"))?.1;
    let (side, mut rng) = (if on_gpu { 8192 } else { 4096 }, Rng::new(0));
    let rows = side * side / 32;
    let input = |&kind: &Kind| {
        let shape = match kind {
            Square => [side, side],
            Half => [side / 2, side / 2],
            Row => [1, side],
            Table => [rows, 32],
            Indices(_) => [1, rows],
            Fixed(rows, columns) => [rows, columns],
        };
        let values = match kind {
            Indices(bound) => {
                rng.integers::<i64>(shape, 0, bound.unwrap_or(rows) as i64)?.cast::<f32>()
            }
            _ => rng.normal(shape, 0.0, 1.0)?,
        };
        Ok(Input { shape, elements: values.into_vec()? })
    };
    kinds.iter().map(input).collect()
}
