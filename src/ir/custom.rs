//! Element-wise operations that a user defines.

use std::hash::{Hash, Hasher};

/// The arguments of a host loop: `len` elements behind each pointer that its instruction uses.
///
/// The code that makes this value must ensure that the pointers are aligned for the instruction's
/// types, that the operands are initialised, and that the result overlaps no operand.
#[derive(Clone, Copy)]
pub(crate) struct LoopArgs {
    pub len: usize,
    pub operands: [*const u8; 3],
    pub result: *mut u8,
}

pub(crate) type Loop = unsafe fn(&LoopArgs);

/// An element-wise operation that a user has defined. Each is created only once, so its address
/// identifies it.
#[derive(Debug)]
pub(crate) struct Custom {
    pub host_loop: Loop,
    /// The operation as a C expression in `x`, `y` and `z`.
    pub device_expression: String,
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Custom {}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
