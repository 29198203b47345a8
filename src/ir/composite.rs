//! Operations that work on a float's own bits. They cannot be in the table, because the table's
//! operations see a 16-bit float only after it has been widened to `f32`.

use super::op::Op;
use super::program::{Program, Value};

impl Program {
    /// The float next to `x` in the direction of `y`.
    pub fn next_after(&mut self, x: Value, y: Value) -> Value {
        let dtype = self.dtype(x);
        let bits = self.bitcast(x, dtype.bits());
        let goes_up = self.binary(Op::Less, x, y);
        let is_positive = self.with_bits(Op::Greater, x, 0);
        let grows = self.binary(Op::Equal, goes_up, is_positive);
        let larger = self.with_bits(Op::Add, bits, 1);
        let smaller = self.with_bits(Op::Sub, bits, 1);
        let stepped = self.select(grows, larger, smaller);

        let target = self.bitcast(y, dtype.bits());
        let target_sign = self.with_bits(Op::And, target, 1 << (8 * dtype.size() - 1));
        let off_zero = self.with_bits(Op::Or, target_sign, 1);
        let is_zero = self.with_bits(Op::Equal, x, 0);
        let next = self.select(is_zero, off_zero, stepped);
        let next = self.bitcast(next, dtype);

        // Equal operands must give `y` and a NaN operand must give NaN, and `maximum` does both.
        let goes_down = self.binary(Op::Greater, x, y);
        let moves = self.binary(Op::Or, goes_up, goes_down);
        let unmoved = self.binary(Op::Maximum, x, y);
        self.select(moves, next, unmoved)
    }
}
