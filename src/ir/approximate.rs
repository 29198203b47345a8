//! The operations that fast math replaces with approximations, for floats that are computed as
//! `f32`.

use super::op::Op;

impl Op {
    /// The approximation as a C expression in `x`, if there is one. The `fast_` functions are
    /// defined in the preludes in `kernels/include`.
    pub fn approximate_expression(self) -> Option<&'static str> {
        Some(match self {
            Self::Exp => "fast_exp(x)",
            Self::Log => "fast_log(x)",
            Self::Log2 => "fast_log2(x)",
            Self::Sin => "fast_sin(x)",
            Self::Cos => "fast_cos(x)",
            Self::Rsqrt => "fast_rsqrt(x)",
            Self::Sigmoid => "fast_divide(1.0f, 1 + fast_exp(-x))",
            Self::Tanh => "1 - fast_divide(2.0f, 1 + fast_exp(2 * x))",
            _ => return None,
        })
    }
}
