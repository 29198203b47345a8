//! Every operation on tensors, as a call of the library and as what the reference makes of it.

use strida::{DType, Result};

use super::Program;
use super::variable::Variable;

pub struct Operation {
    pub name: &'static str,
    pub types: &'static [DType],
    pub least_rank: usize,
    /// Gives `None` for an operand that it has no use for.
    pub run: fn(&mut Program, Variable) -> Result<Option<Variable>>,
}

/// A row reads `name(operands of one type): class, least rank { preparation } call => reference;`.
///
/// In the call the operands are tensors of `T`, and elsewhere variables.
macro_rules! operations {
    (|$p:ident| $($name:ident($x:ident $(, $more:ident)*): $Class:ident, $rank:literal
        { $($preparation:tt)* } $call:expr => $reference:expr;)+) => {
        &[$(Operation {
            name: stringify!($name),
            types: with_type!($Class, all),
            least_rank: $rank,
            #[allow(unused_mut, unused_variables, clippy::redundant_closure_call, reason = "only some rows need these")]
            run: |$p, $x| {
                $($preparation)*
                let plain = $reference;
                let tensor: Box<dyn Untyped> = with_type!($Class, $x.dtype() => {
                    let (mut $x, $(mut $more),*) = ($x.typed::<T>(), $($more.typed::<T>()),*);
                    let mut result: Box<dyn Untyped> = Box::new($call);
                    // The operands are still alive here, unless the call took them.
                    let may_be_view = super::is_view_call(stringify!($name));
                    assert!(may_be_view || !result.is_view(), "the result is a view");
                    result
                });
                Ok(Some(Variable { tensor, plain }))
            },
        }),+]
    };
}

macro_rules! only_if {
    ($condition:expr) => {
        if !$condition {
            return Ok(None);
        }
    };
}

macro_rules! then {
    ($write:expr, $x:ident) => {{
        $write;
        $x
    }};
}

mod complex;
mod elementwise;
mod fused;
mod indexing;
mod making;
mod ordering;
mod products;
mod reductions;
mod regions;
mod shapes;
mod writes;

/// What every file of rows uses.
mod prelude {
    pub use strida::prelude::{AnyDevice, DType, Keep, Tensor, bf16, f16};

    pub use super::super::formulas::*;
    pub use super::super::plain::{Plain, spliced, zip};
    pub use super::super::value::{Float, Int, Near, OPEN, Value};
    pub use super::super::variable::{Convert, Untyped, Variable};
    pub use super::Operation;
}

fn is_view_call(name: &str) -> bool {
    shapes::VIEWS.iter().any(|view| view.name == name)
}

/// The groups of operations, and how often each is picked.
pub const GROUPS: &[(usize, &[Operation])] = &[
    (5, elementwise::ARITHMETIC),
    (5, elementwise::EXACT),
    (4, elementwise::FUNCTIONS),
    (4, shapes::VIEWS),
    (2, shapes::COPIES),
    (4, writes::ALL),
    (3, regions::ALL),
    (1, making::ALL),
    (1, indexing::ALL),
    (4, reductions::REDUCTIONS),
    (1, reductions::ALONG_AN_AXIS),
    (2, ordering::ALL),
    (2, products::ALL),
    (2, complex::ALL),
    (1, reductions::ROLLING),
    (3, fused::ALL),
];
