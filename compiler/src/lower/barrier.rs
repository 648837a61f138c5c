//! The block's barriers.

use heddle_isa::field::{self, Compare, Special};
use heddle_isa::{Opcode, WARP_SIZE, abi};

use super::{Lowered, Lowering};
use crate::ir::{Operand, Operation};
use crate::ptx::Type;

impl Lowering<'_, '_> {
    pub(super) fn barrier(&mut self) -> Lowered {
        if self.modifiers.take("warp") {
            return self.warp_barrier();
        }
        self.modifiers.take("cta");
        let is_aligned = self.modifiers.take("aligned") || self.modifiers.opcode == "bar";
        // A sanitizer takes `bar` for a barrier that a warp must come to whole.
        let needs_barn = self.context.sanitize && !is_aligned;
        let kind = self.modifiers.require(&["sync", "arrive", "red"])?;
        let given = self.statement.operands.len();
        if kind != "red" {
            let wait = self.wait(0, given > 1 || kind == "arrive", needs_barn)?;
            self.code.push(if kind == "arrive" { wait.with(field::ARRIVE, true) } else { wait });
            return Ok(());
        }

        let reduction = self.modifiers.require(&["popc", "and", "or"])?;
        let ty = self.modifiers.ty(&[&[if reduction == "popc" { "u32" } else { "pred" }]])?;
        let wait = self.wait(1, given > 3, true)?;
        let holds = self.source_flag(if given > 3 { 3 } else { 2 })?;
        self.code.push(wait.given(if reduction == "and" { !holds } else { holds }));
        let tally = self.code.hardware(Special::Tally);
        let result = match reduction {
            "and" => tally.is(Compare::Eq, 0),
            "or" => tally.is(Compare::Ne, 0),
            _ => tally.low,
        };
        self.result(self.code.number(result, ty), ty)
    }

    /// The instruction for the barrier that operand `index` names, and perhaps the next one counts.
    fn wait(&mut self, index: usize, counts: bool, needs_barn: bool) -> Lowered<Operation> {
        let number = self.source(index, Type::U32)?;
        let barriers = abi::BARRIERS as u64;
        let mut description = match number.known() {
            Some(number) if number >= barriers => {
                return Err(self.expected(&format!("a barrier below {barriers}")));
            }
            Some(number) if !counts && !needs_barn => {
                return Ok(Operation::of(Opcode::Bar, &[]).with(field::BARRIER, number as u32));
            }
            _ => number & (barriers - 1),
        };
        if counts {
            let threads = self.source(index + 1, Type::U32)?;
            let (warp, most) = (WARP_SIZE as u64, abi::MAX_BLOCK_THREADS as u64);
            if threads.known().is_some_and(|count| count % warp != 0 || count > most) {
                return Err(self.expected(&format!("a multiple of {warp} threads, up to {most}")));
            }
            description = description | threads & !(warp - 1);
        }
        Ok(Operation::of(Opcode::Barn, &[description.low]).given(Operand::FALSE))
    }
}
