//! Sample sources that cover every kernel family, operation and access pattern. Tests compile them
//! to check the kernels on a machine without a GPU.

use super::{map, reduce, rows, scan};
use crate::backend::api::jobs::{Output, Reduce, Scan, View};
use crate::backend::api::product::Term;
use crate::backend::gpu::codegen::source;
use crate::backend::gpu::codegen::spec::{Family, Ordering, Spec};
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::{Layout, Order};
use crate::ir::{
    Address, Border, Gather, Generator, Grouping, Input, Op, Opcode, PhiloxKey, Program, Reducer,
    Shift,
};

use DType::*;

const NULL: Address = Address(std::ptr::null_mut());
const TYPES: [DType; 13] = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64];
const FLOATS: [DType; 4] = [F16, BF16, F32, F64];
/// The second shape needs 64-bit indices.
const SHAPES: [[usize; 2]; 2] = [[64, 64], [1 << 20, 1 << 13]];

fn view(dtype: DType, layout: Layout) -> View {
    View { memory: NULL, dtype, layout }
}

fn dense(dtype: DType, shape: &[usize]) -> Program {
    view(dtype, Layout::row_major(shape)).program()
}

fn map_spec(program: &Program) -> Spec {
    map::plan(
        program,
        &view(program.result_type(), Layout::row_major(&program.shape)),
        map::Block::of(crate::backend::gpu::THREADS),
    )
    .spec
}

/// A kernel with every operation on one type, and every cast from that type. Each result feeds the
/// next, so none is dead code.
fn table(dtype: DType) -> Spec {
    let mut program = dense(dtype, &[64]);
    // An `f64` input makes the packs short, which keeps the unrolled kernel small.
    let wide = program.load(NULL, F64, Layout::row_major(&[64]));
    let other = program.cast(wide, dtype);
    let mut value = other;
    for &op in Op::ALL.iter().filter(|op| op.device_expression(dtype).is_some()) {
        let result = program.binary(op, value, other);
        value = program.cast(result, dtype);
    }
    for target in TYPES {
        let result = program.cast(value, target);
        value = program.cast(result, dtype);
    }
    if dtype == F32 {
        for &op in Op::ALL.iter().filter(|op| op.approximate_expression().is_some()) {
            value = program.approximate(op, value);
        }
    }
    if dtype.is_float() {
        program.next_after(value, other);
    }
    map_spec(&program)
}

/// Complex elements that are loaded in several layouts, go through the longest formulas, and are stored.
fn complex(dtype: DType) -> Spec {
    let mut program = dense(dtype, &[64, 64]);
    let z = program.result();
    let w = program.load(NULL, dtype, Layout::new(&[64, 64], &[1, 64], 0));
    [Op::Div, Op::Pow].into_iter().fold(z, |z, op| program.binary(op, z, w));
    map_spec(&program)
}

/// Dense, transposed, repeated and strided inputs together.
fn layouts(dtype: DType, shape: [usize; 2]) -> Spec {
    let mut program = dense(dtype, &shape);
    for strides in [[1, shape[0] as isize], [1, 0], [0, 3]] {
        let (sum, input) =
            (program.result(), program.load(NULL, dtype, Layout::new(&shape, &strides, 0)));
        program.binary(Op::Maximum, sum, input);
    }
    map_spec(&program)
}

fn generators(dtype: DType) -> impl Iterator<Item = Spec> {
    let (stream, one) = (PhiloxKey { key: 0, number: 0 }, Scalar::one(dtype));
    let generators = [
        (Generator::Fill(one), 1),
        (Generator::Eye(8), 1),
        (Generator::FloatRange { start: 0.0, step: 1.0, last: 0, end: 0.0 }, 2),
        (Generator::Uniform { stream, low: 0.0, width: 1.0, bounds: [one; 2] }, 2),
        (Generator::Normal { stream, mean: 0.0, std: 1.0 }, 1),
    ];
    generators.into_iter().map(move |(generator, stride)| {
        let mut program = Program::new(&[64]);
        generator.emit(&mut program, dtype, &Layout::new(&[64], &[stride], 0));
        map_spec(&program)
    })
}

fn reduction(reducer: Reducer, dtype: DType, layout: &Layout, axes: &[usize]) -> Spec {
    let grouping = &Grouping::new(reducer, dtype, layout, axes);
    let mut program = view(dtype, layout.clone()).program();
    let value = program.reduce(reducer.into(), program.result())[1];
    let target = view(program.dtype(value), grouping.spread(&grouping.results()).unwrap());
    let job = Reduce { program: &program, grouping, outputs: &[Output { value, target }] };
    reduce::Plan::new(&job, 1).launches(NULL).spec
}

/// Three stages, of which the first has siblings. It stores elements and a value for each row.
fn row_program(dtype: DType, shape: [usize; 2], axis: usize) -> Spec {
    let (mut program, layout) = (dense(dtype, &shape), Layout::row_major(&shape));
    let (grouping, x) = (&Grouping::new(Reducer::Sum, dtype, &layout, &[axis]), program.result());
    let [mean, variance] = program.reduce(Reducer::Moments.into(), x);
    let [position, _] = program.reduce(Reducer::ArgMax.into(), x);
    let mut value = program.binary(Op::Sub, x, mean);
    for reducer in [Reducer::Max, Reducer::Norm] {
        let [result, _] = program.reduce(reducer.into(), value);
        let divisor = program.binary(Op::Add, result, variance);
        value = program.binary(Op::Div, value, divisor);
    }
    let per_row = view(I64, grouping.spread(&grouping.results()).unwrap());
    let outputs = &[
        Output { value, target: view(dtype, layout) },
        Output { value: position, target: per_row },
    ];
    rows::plan(&Reduce { program: &program, grouping, outputs }).spec
}

/// An input that is shifted along both axes, and one that is shifted along the first and has this order.
fn shifted(border: Border, order: Order) -> Spec {
    let mut program = dense(F32, &[64, 64]);
    let (x, y) = (program.result(), program.load(NULL, F32, Layout::dense(&[64, 64], order)));
    for (input, strides) in [(0, [1, 0]), (0, [0, 1]), (1, [1, 0])] {
        let coordinate = program.inputs.len();
        program.positions(Layout::new(&[64, 64], &strides, 0));
        let first = program.shifts.len();
        program.shifts.push(Shift {
            input,
            coordinate,
            first,
            border,
            fill: 0,
            before: 1,
            extent: 60,
            stride: 1,
        });
    }
    program.binary(Op::Add, x, y);
    map_spec(&program)
}

/// The sum of windows or of pairs, as the strides choose.
fn folded(strides: [isize; 2], depth: u16) -> Spec {
    let mut program = Program::new(&[64, 64]);
    let of = program.load(
        NULL,
        BF16,
        Layout::new(&[64, 64, depth.into()], &[strides[0], strides[1], 1], 0),
    );
    program.push(Opcode::Fold { reducer: Reducer::Sum, of, depth, ways: 16 }, BF16);
    map_spec(&program)
}

fn reductions() -> Vec<Spec> {
    use Reducer::*;
    let (narrow, wide) = (Layout::row_major(&SHAPES[0]), Layout::row_major(&SHAPES[1]));
    let gapped = Layout::new(&[5, 7], &[9, 1], 0);
    let mut specs = vec![reduction(Sum, F32, &gapped, &[0, 1])];
    specs.push(reduction(Moments, F16, &Layout::row_major(&[3, 4099]), &[0]));
    for axis in [0, 1] {
        for reducer in [
            Sum,
            Mean,
            Prod,
            Norm,
            Min,
            Max,
            NanMin,
            NanMax,
            ArgMin,
            ArgMax,
            Moments,
            NanMoments,
            SumOfPowers,
        ] {
            specs.push(reduction(reducer, F32, &narrow, &[axis]));
        }
        let others = [
            (Sum, Bool),
            (Max, Bool),
            (Prod, I16),
            (Min, U64),
            (ArgMax, I8),
            (Mean, F16),
            (Moments, BF16),
            (Moments, F64),
            (Prod, F64),
            (Norm, F64),
        ];
        specs.extend(others.map(|(reducer, dtype)| reduction(reducer, dtype, &wide, &[axis])));
    }
    specs
}

fn products() -> Vec<Spec> {
    let tiled = |dtype, term, is_dense| Spec::Gemm {
        dtype,
        term,
        a_dense_in_depth: is_dense,
        b_dense_in_depth: !is_dense,
    };
    let mut specs =
        vec![Spec::Addresses, tiled(F32, Term::Euclidean, true), tiled(F64, Term::Chebyshev, true)];
    specs.push(Spec::DeepGemm { dtype: F32, patches: [9, 9], is_symmetric: true });
    specs.push(Spec::DeepGemm { dtype: F64, patches: [1, 2], is_symmetric: false });
    for (at, dtype) in [U8, U16, U32, U64, F16, F32].into_iter().enumerate() {
        specs.extend([
            tiled(dtype, Term::Product, at % 2 == 0),
            Spec::SmallGemm { dtype, side: 1 + at % 4, items: 1 + at % 2 },
        ]);
    }
    specs
}

#[cfg(feature = "linalg")]
fn small_matrices() -> Vec<Spec> {
    use crate::backend::api::small::{Routine::*, SmallShape};
    use crate::backend::gpu::driver::Limits;
    let routines =
        [Solve, Slogdet, Cholesky, Qr, Eigh { with_vectors: true }, Svd { with_vectors: true }];
    let kernel = |routine, dtype, side| {
        let sides = if routine == Solve { side } else { 0 };
        let shape = SmallShape { routine, dtype, batch: 1, rows: side, columns: side, sides };
        let limits = Limits {
            has_f64: true,
            has_solver: true,
            shared_bytes: 48 << 10,
            ..Default::default()
        };
        Spec::Small(super::small::kernel_for(&shape, &limits).expect("it is small"))
    };
    routines
        .into_iter()
        .flat_map(|routine| [kernel(routine, F64, 3), kernel(routine, F32, 20)])
        .collect()
}

/// A gather from memory and from positions. The strides choose between one index for all lanes and
/// one index for each lane.
fn gather(dtype: DType, index_strides: [isize; 2]) -> Spec {
    let mut program = dense(dtype, &[64, 64]);
    let (x, position) = (program.result(), program.positions(Layout::row_major(&[64, 64])));
    let position = program.cast(position, dtype);
    program.binary(Op::Add, x, position);
    let indices =
        Input { memory: Some(NULL), dtype: I64, layout: Layout::new(&[64, 64], &index_strides, 0) };
    let gather =
        Gather::new(&program, 0, indices, |layout| Layout::new(layout.shape(), &[0, 1], 0));
    map::plan_gather(&gather, NULL, map::Block::of(1024)).spec
}

fn scans_and_moves() -> Vec<Spec> {
    let mut specs = vec![gather(U8, [64, 1]), gather(F32, [1, 0])];
    let scans = [
        (Reducer::Sum, F32, SHAPES[0]),
        (Reducer::Max, BF16, SHAPES[1]),
        (Reducer::Prod, F64, SHAPES[0]),
    ];
    for (reducer, dtype, shape) in scans {
        let plan = |axis| {
            scan::Plan::new(
                &Scan { program: &dense(dtype, &shape), reducer, axis, target: NULL },
                dtype == F32,
                dtype == F64,
            )
        };
        specs.extend([plan(0).spec, plan(1).spec]);
    }
    for (word, is_float, indices) in [(U8, false, None), (U64, true, Some(U32))] {
        let kernels = [
            Ordering::SortShort { items: 11 },
            Ordering::SortLong { indices, by_threshold: is_float },
            Ordering::Tournament,
            Ordering::Select,
            Ordering::Search { is_long: is_float },
        ];
        specs.extend(kernels.map(|kernel| Spec::Ordering { kernel, word, is_float }));
    }
    specs.extend([U8, F64].map(|dtype| Spec::Scatter { dtype, place: U32 }));
    specs.extend([U32, U64].map(|place| Spec::Put { word: U16, place }));
    specs.extend([
        Spec::Banded { input: U8, dtype: F32 },
        Spec::Compact { word: U16 },
        Spec::Join { word_bytes: 16, parts: 64 },
        Spec::Join { word_bytes: 1, parts: 4 },
    ]);
    for (key, weights) in [(I64, None), (F32, Some(U64)), (I64, Some(F32)), (U64, Some(F64))] {
        let Spec::Fused(_, mut keys) = map_spec(&dense(key, &[64])) else { unreachable!() };
        keys.pack = 1;
        specs.push(Spec::Fused(Family::Tally { weights, has_edges: key != I64 }, keys));
    }
    #[cfg(all(feature = "cuda", feature = "linalg"))]
    specs.push(Spec::Pivots);
    specs
}

pub(in crate::backend) fn sources(prelude: &str) -> Vec<String> {
    let mut specs = [reductions(), scans_and_moves()].concat();
    specs.extend(TYPES.map(table));
    specs.extend(
        [U8, BF16, F32, F64]
            .into_iter()
            .flat_map(|dtype| SHAPES.map(|shape| layouts(dtype, shape))),
    );
    specs.extend([BF16, F32, F64].into_iter().flat_map(generators));
    specs.extend(FLOATS.map(|dtype| row_program(dtype, [64, 64], 1)));
    specs.extend(
        [([1, 99], 1), ([9, 99], 1), ([9, 99], 0)].map(|own| row_program(F32, own.0, own.1)),
    );
    specs.extend(
        [Border::Constant, Border::Edge, Border::Reflect, Border::Wrap]
            .map(|border| shifted(border, Order::RowMajor)),
    );
    specs.push(shifted(Border::Constant, Order::ColMajor));
    specs.extend([([1, 1], 64), ([0, 200], 200)].map(|own| folded(own.0, own.1)));
    specs.extend([ComplexF32, ComplexF64].map(complex));
    specs.extend([ComplexF32, ComplexF64].map(|dtype| gather(dtype, [64, 1])));
    #[cfg(feature = "fft")]
    specs.extend(
        [(F32, 256), (F64, 16), (I64, 4)].map(|(dtype, across)| Spec::Correlate { dtype, across }),
    );
    specs.extend(products());
    #[cfg(feature = "linalg")]
    specs.extend(small_matrices());
    specs.iter().map(|spec| source::assemble(spec, prelude)).collect()
}
