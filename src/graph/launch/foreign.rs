//! Tensors over memory that belongs to a mapped file or to another library.

use crate::backend::Buffer;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::Reducer;

impl Core {
    /// `wrap` makes a buffer of the memory, with elements of the type that it is given.
    ///
    /// Other programs may store any nonzero byte for true, which is not a valid `bool`. Booleans are
    /// therefore read once, and converted if they have such a byte.
    pub fn from_foreign(
        dtype: DType,
        layout: Layout,
        wrap: &dyn Fn(DType) -> Result<Buffer>,
    ) -> Result<Self> {
        let viewed = |dtype| {
            let buffer = wrap(dtype)?;
            assert!(buffer.dtype() == dtype && layout.lies_within(buffer.len()));
            Result::Ok(Self::from_buffer(buffer, layout.clone()))
        };
        if dtype == DType::Bool && layout.numel() > 0 {
            let (bytes, axes) = (viewed(DType::U8)?, Vec::from_iter(0..layout.rank()));
            if bytes.reduce(Reducer::Max, &axes)?.to_vec::<u8>()?[0] > 1 {
                return Ok(bytes.deferred_cast(dtype));
            }
        }
        viewed(dtype)
    }
}
