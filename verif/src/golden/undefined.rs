//! Follows the value that a shuffle gives when its source takes no part.
//!
//! Correct code makes such shuffles, and then leaves their results unused. So the value is followed from register
//! to register, and is a mistake only once it is stored.

use std::collections::HashMap;

use heddle_isa::{Opcode, Operand, Register, WARP_SIZE, field};

use crate::model::{Action, Decoded, Warp, lanes, shuffle_source};

/// The shuffle that a value came from, and the lane that it read.
#[derive(Clone, Copy)]
pub struct Origin {
    pub pc: u32,
    pub source: usize,
}

/// For those of a warp's registers that hold such values.
#[derive(Default)]
pub struct Undefined(HashMap<Register, [Option<Origin>; WARP_SIZE]>);

impl Undefined {
    /// Where the first of these registers that is undefined in a lane got its value.
    pub fn origin(
        &self,
        registers: impl IntoIterator<Item = Register>,
        lane: usize,
    ) -> Option<Origin> {
        registers.into_iter().find_map(|register| self.0.get(&register)?[lane])
    }

    /// Comes before the instruction is carried out.
    pub fn follow(&mut self, warp: &Warp, decoded: &Decoded, executed: u32, constant: u32) {
        let (word, pc) = (decoded.word, warp.threads.pc());
        if self.0.is_empty() && word.opcode() != Some(Opcode::Shfl) {
            return;
        }
        if word.opcode() == Some(Opcode::Brx) {
            return self.leave_function(pc, warp.register(decoded.a), executed);
        }
        let origin = |lane: usize| match word.opcode() {
            _ if executed >> lane & 1 == 0
                || !matches!(decoded.action, Action::Compute | Action::ComputeDouble) =>
            {
                None
            }
            Some(Opcode::Shfl) => {
                let (b, c) = (warp.b(decoded, lane, constant), warp.c(decoded, lane, constant));
                let source = shuffle_source(word.get(field::SHUFFLE), lane, b, c).unwrap_or(lane);
                if executed >> source & 1 == 0 {
                    Some(Origin { pc, source })
                } else {
                    self.origin([decoded.a], source)
                }
            }
            Some(Opcode::Sel) => match (warp.condition(decoded.ps) >> lane & 1, decoded.b) {
                (1, _) => self.origin([decoded.a], lane),
                (_, Operand::Register(b)) => self.origin([b], lane),
                _ => None,
            },
            _ => self.origin(word.registers_read(), lane),
        };
        let origins: [_; WARP_SIZE] = std::array::from_fn(origin);
        for register in word.registers_written() {
            let held = self.0.entry(register).or_insert([None; WARP_SIZE]);
            lanes(executed).for_each(|lane| held[lane] = origins[lane]);
            if held.iter().all(Option::is_none) {
                self.0.remove(&register);
            }
        }
    }

    /// A function's shuffle is charged to its call, since the compiler's own functions have no line.
    fn leave_function(&mut self, pc: u32, returns: &[u32; WARP_SIZE], executed: u32) {
        for (held, lane) in self.0.values_mut().flat_map(|held| held.iter_mut().zip(0..)) {
            if let Some(origin) = held.as_mut().filter(|it| it.pc < pc && executed >> lane & 1 != 0)
            {
                origin.pc = returns[lane].saturating_sub(1);
            }
        }
    }
}
