//! Operations that work on a float's own bits. They cannot be in the table, because the table's
//! operations see a 16-bit float only after it has been widened to `f32`.

use super::op::Op;
use super::program::{Program, Value};

impl Program {
    /// The float next to `x` in the direction of `y`.
    pub fn next_after(&mut self, x: Value, y: Value) -> Value {
        let dtype = self.dtype(x);
        let [from, to] = [x, y].map(|float| self.bitcast(float, dtype.bits()));
        let next = self.binary(Op::NextBits, from, to);
        let next = self.bitcast(next, dtype);

        // Equal operands must give `y` and a NaN operand must give NaN, and `maximum` does both.
        let [goes_up, goes_down] = [Op::Less, Op::Greater].map(|op| self.binary(op, x, y));
        let moves = self.binary(Op::Or, goes_up, goes_down);
        let unmoved = self.binary(Op::Maximum, x, y);
        self.select(moves, next, unmoved)
    }
}
