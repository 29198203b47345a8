//! Generates the loads of an input that is rolled or padded, with the helpers of `kernels/fused/shifts.h`.

use super::expression::{c_type, from_bits};
use super::spec::{Expression, Load, Pattern, Shifted};
use super::text::Source;
use crate::ir::Border;

/// C expressions about the element that is `along` lanes after the position `at`.
pub(super) struct ShiftedElement {
    place: String,
    /// Whether all lanes of the pack move alike.
    are_alike: String,
    /// For a constant border, the test for an element of the tensor itself, and the value of any other.
    border: Option<[String; 2]>,
}

impl ShiftedElement {
    /// Returns `None` if input `number` is not shifted.
    pub fn of(expression: &Expression, number: usize) -> Option<Self> {
        let mut shifts = expression.shifts.iter().filter(|shift| shift.input == number).peekable();
        shifts.peek()?;
        let Load { dtype: stored, stride_set: set, .. } = expression.loads[number];
        let [mut jumps, mut are_alike, mut is_inside] = [String::new(), "1".into(), "1".into()];
        let mut fill = None;
        for &Shifted { coordinate, border, crosses_lanes, scalars, .. } in shifts {
            let (own, jump) = (
                expression.loads[coordinate].stride_set,
                format!("jump_{border:?}").to_lowercase(),
            );
            let at = |lane: &str| {
                format!(
                    "op->scalars + {scalars}, (index_t)(place(op, {coordinate}, {own}, at)) + {lane} * LANE_STRIDE({own})"
                )
            };
            jumps += &format!(" + {jump}({})", at("along"));
            if crosses_lanes {
                // A jump only ever falls as the coordinate grows, so the two ends decide. For a short
                // pack, the branch costs more than it saves.
                are_alike +=
                    &format!(" && PACK > 4 && {jump}({}) == {jump}({})", at("0"), at("(PACK - 1)"));
            }
            if border == Border::Constant {
                is_inside += &format!(" & is_inside({})", at("along"));
                fill = Some(from_bits(stored, &format!("op->scalars[{}]", scalars + 2)));
            }
        }
        let place = format!(
            "in{number} + op->offsets[{number}] + (displacement(op, {set}, at) + along * LANE_STRIDE({set}){jumps})"
        );
        Some(Self { place, are_alike, border: fill.map(|fill| [is_inside, fill]) })
    }

    /// Loads a pack: at once if all lanes move alike, and otherwise one by one.
    pub fn fetch(&self, source: &mut Source, expression: &Expression, number: usize) {
        let (Self { place, are_alike, border }, pack) = (self, format!("got.in{number}"));
        let Load { dtype, stride_set: set, pattern, .. } = expression.loads[number];
        let dtype = c_type(dtype);
        let load = match pattern {
            Pattern::Dense => format!("load_shifted_{dtype}({place}, MIN(count, PACK))"),
            _ => format!("load_strided_{dtype}({place}, LANE_STRIDE({set}), count)"),
        };
        let each = "EACH_LANE { int along = MAX(MIN(lane, count - 1), 0);";
        source.line(format_args!("    if ({are_alike}) {{ int along = 0; {pack} = {load}; }}"));
        source.line(format_args!("    else {each} {pack}.lanes[lane] = *({place}); }}"));
        if let Some([is_inside, fill]) = border {
            source.line(format_args!(
                "    {each} if (!({is_inside})) {pack}.lanes[lane] = {fill}; }}"
            ));
        }
    }

    /// Fills the input's tile, as `stage_T` in `kernels/fused/tiles.h` does for a plain input.
    pub fn stage(&self, source: &mut Source, dtype: &str, number: usize) {
        source.line(format_args!("    {{ {dtype} held[STAGED_PER_THREAD]; const int along = 0;"));
        source.line("    UNROLLED for (int i = 0; i < STAGED_PER_THREAD; i++) {");
        source.line(format_args!(
            "        Position at = staged_position(op, corner, i); held[i] = *({});",
            self.place
        ));
        if let Some([is_inside, fill]) = &self.border {
            source.line(format_args!("        if (!({is_inside})) held[i] = {fill};"));
        }
        source.line(format_args!("    }}\n    fill_tile_{dtype}(held, TILE{number}); }}"));
    }
}
