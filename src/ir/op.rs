//! The enum [`Op`], generated with one variant for each row of the table of operations.

use super::table::elementwise_table;
use crate::base::dtype::DType;

macro_rules! define_op {
    ($(
        $(#[$doc:meta])*
        $Op:ident: $exposure:ident $name:ident $args:tt -> $Out:ident, $Bound:ident {
            $(float: $float_host:expr, $float_device:literal;)?
            $(int: $int_host:expr, $int_device:literal;)?
        }
    )+) => {
        /// An element-wise operation on one operand, or on two of one type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Op {
            $($Op),+
        }

        impl Op {
            #[cfg(all(test, feature = "cuda"))]
            pub const ALL: &[Self] = &[$(Self::$Op),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$Op => stringify!($name)),+
                }
            }

            pub fn result_type(self, operand: DType) -> DType {
                match self {
                    $(Self::$Op => define_op!(@result $Out, operand)),+
                }
            }

            /// Whether it takes a series or a long division, and so dozens of instructions.
            pub fn is_costly(self) -> bool {
                use Op::*;
                matches!(self, Pow | Cbrt | Hypot | Rem | Remainder | FloorDivide | Erf | Erfc | Lgamma)
                    || matches!(self, Exp | Exp2 | Expm1 | Log | Log1p | Log2 | Log10 | Logaddexp)
                    || matches!(self, Sin | Cos | Tan | Asin | Acos | Atan | Atan2)
                    || matches!(self, Sinh | Cosh | Tanh | Asinh | Acosh | Atanh)
                    || matches!(self, Sigmoid | Silu | Softplus | Elu | Gelu | GeluTanh)
            }

            /// The operation as a C expression in `x` and `y`, if it exists for the type.
            #[cfg(any(feature = "cuda", feature = "opencl"))]
            pub fn device_expression(self, operand: DType) -> Option<&'static str> {
                match self {
                    $(
                        $(Self::$Op if operand.is_float() => Some($float_device),)?
                        $(Self::$Op if !operand.is_float() => Some($int_device),)?
                    )+
                    _ => None,
                }
            }
        }
    };
    (@result T, $operand:ident) => { $operand };
    (@result bool, $operand:ident) => { DType::Bool };
}

elementwise_table!(define_op);
