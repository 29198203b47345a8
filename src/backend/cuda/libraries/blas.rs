//! Float matrix products through cuBLAS, without copying the operands.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Mutex;

use super::limits;
use super::signatures::{self, Aligned, Compute, Operation, Type, cublas};
use crate::backend::api::product::Product;
use crate::backend::cuda::driver::loader;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::lock::lock;

const FEW_RESULTS: usize = 16;
const LONG_SUM: usize = 1 << 24;

struct Handle(signatures::Handle);

// SAFETY: a handle may be used from any thread, and the mutex in `CuBlas` allows one at a time.
unsafe impl Send for Handle {}

/// One stream's cuBLAS handle. It is created on first use, since that takes most of a second.
#[derive(Default)]
pub(crate) struct CuBlas(Mutex<Option<Handle>>);

/// The leading dimension of a column-major matrix, or `None` if the strides are not column-major.
/// The stride of an axis of length 1 is ignored.
fn leading_dimension([rows, columns]: [usize; 2], [down, across]: [isize; 2]) -> Option<c_int> {
    let leading = if columns == 1 { rows as isize } else { across };
    c_int::try_from(leading).ok().filter(|_| (rows == 1 || down == 1) && leading >= rows as isize)
}

/// Returns the transpose flag and the leading dimension with which cuBLAS, which is column-major,
/// can read the last two axes or their transpose.
fn describe(layout: &Layout, is_transposed: bool) -> Option<(Operation, c_int)> {
    let (mut shape, mut strides) = (*layout.shape().last_chunk()?, *layout.strides().last_chunk()?);
    let mut operations = [Operation::Plain, Operation::Transposed].into_iter();
    if is_transposed {
        shape.reverse();
        strides.reverse();
    }
    operations.find_map(|operation| {
        let leading = leading_dimension(shape, strides);
        shape.reverse();
        strides.reverse();
        Some((operation, leading?))
    })
}

pub(crate) fn takes(layout: &Layout) -> bool {
    let mut axes = layout.shape().iter().zip(layout.strides());
    describe(layout, false).is_some() && axes.all(|(&extent, &stride)| extent == 1 || stride >= 0)
}

/// Whether a product of these `[m, n, k]` is better done as a fused multiply and sum.
///
/// cuBLAS's routines with 64-bit extents take minutes. With few results and long sums, cuBLAS
/// leaves most of the GPU idle, and adds so many terms sequentially that it loses precision.
pub(crate) fn is_slow([m, n, k]: [usize; 3]) -> bool {
    m.max(n).max(k) > limits::MAX_EXTENT || (m * n <= FEW_RESULTS && k >= LONG_SUM)
}

/// cuBLAS cannot see the addresses in a list, and assumes that each is as well aligned as the rows of
/// its matrix are, up to 16 bytes. It also pays to list them only if that saves more than one call.
pub(crate) fn takes_lists(product: &Product) -> bool {
    let ([batch, m, n, k], size) = (product.extents(), product.c.dtype.size());
    let mut views = [&product.a, &product.b, &product.c].into_iter().zip(product.outer_strides);
    let is_aligned = views.all(|(view, outer_stride)| {
        let leading =
            describe(&view.layout, false).filter(|_| m.min(n).min(k) > 1).map_or(0, |own| own.1);
        let multiple = (16 / size).min(1 << leading.trailing_zeros().min(4));
        let distances = [view.layout.offset() as isize, view.layout.strides()[0], outer_stride];
        distances.iter().all(|distance| distance.unsigned_abs().is_multiple_of(multiple))
    });
    is_aligned && product.outer > 2 && product.outer * batch <= limits::MAX_EXTENT
}

fn check(stream: &RawStream, status: Status) -> Result<()> {
    const ALLOC_FAILED: Status = Status(3);
    stream.check_library("cuBLAS", status, ALLOC_FAILED)
}

fn create(stream: &RawStream) -> Result<Handle> {
    stream.physical.require(&loader::CUBLAS)?;
    let mut handle = ptr::null_mut();
    // SAFETY: `require` has opened the library, and the caller has made the context current.
    unsafe {
        check(stream, cublas!(cublasCreate_v2(&mut handle)))?;
        check(stream, cublas!(cublasSetStream_v2(handle, stream.handle)))?;
        // Otherwise partial sums of 16-bit products may be added in 16 bits.
        let mode = signatures::MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        check(stream, cublas!(cublasSetMathMode(handle, mode)))?;
    }
    Ok(Handle(handle))
}

impl CuBlas {
    /// Makes one cuBLAS call, with exclusive use of the handle.
    pub fn call(
        &self,
        stream: &RawStream,
        call: impl FnOnce(signatures::Handle) -> Status,
    ) -> Result<()> {
        let mut handle = lock(&self.0);
        let handle = match &*handle {
            Some(handle) => handle.0,
            None => handle.insert(create(stream)?).0,
        };
        check(stream, call(handle))
    }

    pub fn prepare(&self, stream: &RawStream) -> Result<()> {
        self.call(stream, |_| Status::SUCCESS)
    }

    /// # Safety
    ///
    /// The memory must stay alive for the products that follow.
    pub unsafe fn set_workspace(
        &self,
        stream: &RawStream,
        pointer: u64,
        bytes: usize,
    ) -> Result<()> {
        let pointer = ptr::without_provenance_mut(pointer as usize);
        // SAFETY: this thread has exclusive use of the handle, and the caller guarantees that the
        // memory outlives the products.
        self.call(stream, |handle| unsafe {
            cublas!(cublasSetWorkspace_v2(handle, pointer, bytes))
        })
    }

    /// Enqueues the product. `pointers` holds the device pointers of `a`, `b` and `c`, and that of
    /// the lists of addresses if the product has an outer axis.
    ///
    /// # Safety
    ///
    /// With these pointers, the product must meet the conditions of a `Job`.
    pub unsafe fn gemm(
        &self,
        stream: &RawStream,
        product: &Product,
        pointers: &[u64],
    ) -> Result<()> {
        // cuBLAS is column-major, so a row-major result is computed as its transpose: c' = b' a'.
        let [batch, extents @ ..] = product.extents();
        let [m, n, k] = extents.map(|extent| c_int::try_from(extent).expect("it was accepted"));
        let result_operation = describe(&product.c.layout, false).map(|(operation, _)| operation);
        let is_swapped = result_operation != Some(Operation::Plain);
        let (left, right, m, n) = if is_swapped { (1, 0, n, m) } else { (0, 1, m, n) };
        let [a, b, c] = [left, right, 2].map(|operand| {
            let view = [&product.a, &product.b, &product.c][operand];
            let (operation, leading) =
                describe(&view.layout, is_swapped).expect("the layout was accepted");
            let first = pointers[operand] as usize + view.layout.offset() * view.dtype.size();
            (
                ptr::without_provenance_mut::<c_void>(first),
                operation,
                leading,
                view.layout.strides()[0] as i64,
            )
        });

        let data = Type::from(product.c.dtype);
        let compute = match product.c.dtype.part() {
            DType::F32 if product.allows_tf32 => Compute::Tf32,
            DType::F64 => Compute::F64,
            _ => Compute::F32,
        };
        let scalars = [product.alpha, product.beta].map(|scalar| Aligned(scalar.widened().words()));
        let [alpha, beta] = scalars.each_ref().map(|bits| ptr::from_ref(bits).cast::<c_void>());
        let algorithm = signatures::GEMM_DEFAULT;
        if product.outer > 1 {
            let count = product.outer * batch;
            let [a_list, b_list, c_list] = [left, right, 2].map(|operand| {
                ptr::without_provenance_mut(pointers[3] as usize + 8 * operand * count)
            });
            // SAFETY: each list has the addresses of `count` matrices with these extents and strides.
            return self.call(stream, |handle| unsafe {
                cublas!(cublasGemmBatchedEx(
                    handle,
                    a.1,
                    b.1,
                    m,
                    n,
                    k,
                    alpha,
                    a_list,
                    data,
                    a.2,
                    b_list,
                    data,
                    b.2,
                    beta,
                    c_list,
                    data,
                    c.2,
                    count as c_int,
                    compute,
                    algorithm,
                ))
            });
        }
        limits::pieces(batch, limits::MAX_EXTENT).try_for_each(|piece| {
            let size = product.c.dtype.size();
            let [a, b, c] = [a, b, c].map(|(first, operation, leading, stride)| {
                let skipped = (piece.start * size).wrapping_mul(stride as usize);
                (first.wrapping_byte_add(skipped), operation, leading, stride)
            });
            // SAFETY: the pointers, extents and strides describe this piece of the three batches.
            self.call(stream, |handle| unsafe {
                match piece.len() as c_int {
                    1 => cublas!(cublasGemmEx(
                        handle, a.1, b.1, m, n, k, alpha, a.0, data, a.2, b.0, data, b.2, beta,
                        c.0, data, c.2, compute, algorithm,
                    )),
                    count => cublas!(cublasGemmStridedBatchedEx(
                        handle, a.1, b.1, m, n, k, alpha, a.0, data, a.2, a.3, b.0, data, b.2, b.3,
                        beta, c.0, data, c.2, c.3, count, compute, algorithm,
                    )),
                }
            })
        })
    }
}
