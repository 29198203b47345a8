//! Sample sources that cover every kernel family, operation and access pattern. Tests compile them
//! to check the kernels on a machine without a GPU.

use super::{gemm, map, normalize, reduce, scan};
use crate::backend::api::jobs::{Product, Scan, View};
use crate::backend::gpu::codegen::source;
use crate::backend::gpu::codegen::spec::{Ordering, Spec};
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;
use crate::ir::{
    Address, Gather, Generator, Input, Normalization, Op, PhiloxKey, Program, Reducer, Reduction,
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
    let reduction = Reduction::new(reducer, layout, axes);
    reduce::Plan::new(&view(dtype, layout.clone()).program(), &reduction, 1)
        .launches([None; 2], NULL)
        .spec
}

fn reductions() -> Vec<Spec> {
    use Reducer::*;
    let (narrow, wide) = (Layout::row_major(&SHAPES[0]), Layout::row_major(&SHAPES[1]));
    let gapped = Layout::new(&[5, 7], &[9, 1], 0);
    let mut specs = vec![reduction(Sum, F32, &gapped, &[0, 1])];
    specs.push(reduction(Moments, F16, &Layout::row_major(&[3, 4099]), &[0]));
    for axis in [0, 1] {
        for reducer in
            [Sum, Mean, Prod, Norm, Min, Max, NanMin, NanMax, ArgMin, ArgMax, Moments, NanMoments]
        {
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

fn product(dtype: DType, is_transposed: bool) -> Spec {
    let layout = Layout::row_major(&[1, 64, 64]);
    let matrix = view(dtype, if is_transposed { layout.swapped(1, 2) } else { layout });
    let (alpha, beta) = (Scalar::one(dtype), Scalar::zero(dtype));
    gemm::plan(&Product {
        alpha,
        a: matrix.clone(),
        b: matrix.clone(),
        beta,
        c: matrix,
        allows_tf32: false,
    })
    .spec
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
    for (word, is_float, with_indices) in [(U8, false, false), (U64, true, true)] {
        let kernels = [
            Ordering::SortShort,
            Ordering::SortLong { with_indices },
            Ordering::Select,
            Ordering::Search,
        ];
        specs.extend(kernels.map(|kernel| Spec::Ordering { kernel, word, is_float }));
    }
    specs.extend([U8, F64].map(|dtype| Spec::Scatter { dtype }));
    #[cfg(all(feature = "cuda", feature = "linalg"))]
    specs.extend([
        Spec::Pivots,
        Spec::Householder { dtype: F32 },
        Spec::Householder { dtype: F64 },
    ]);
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
    for kind in
        [Normalization::Softmax, Normalization::LogSoftmax, Normalization::LayerNorm { eps: 0.0 }]
    {
        specs.extend(FLOATS.map(|dtype| {
            normalize::plan(
                &dense(dtype, &[64, 64]),
                kind,
                &view(dtype, Layout::row_major(&[64, 64])),
            )
            .spec
        }));
    }
    specs.extend(
        [U8, I16, I32, I64, F16, F32]
            .into_iter()
            .enumerate()
            .map(|(at, dtype)| product(dtype, at % 2 == 0)),
    );
    specs.iter().map(|spec| source::assemble(spec, prelude)).collect()
}
