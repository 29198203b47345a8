//! Element-wise operations that a user defines.

use std::hash::{Hash, Hasher};

/// The arguments of a host loop: `len` elements behind each pointer that its instruction uses.
///
/// Making one promises that they are aligned and of the instruction's types, that the operands
/// are initialised, and that the result overlaps none of them.
#[derive(Clone, Copy)]
pub(crate) struct LoopArgs {
    pub len: usize,
    pub operands: [*const u8; 3],
    pub result: *mut u8,
}

pub(crate) type Loop = unsafe fn(&LoopArgs);

/// A user's counterpart of a row of the table. Each is made once, so its address identifies it.
#[derive(Debug)]
pub(crate) struct Custom {
    pub host_loop: Loop,
    /// C, in `x`, `y` and `z`.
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
