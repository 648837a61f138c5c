//! A calculator with one accumulator. It takes a command in every cycle, and never stalls.
//!
//! ```text
//! command -> decode -> | register | -> execute -> accumulator
//! ```

use heddle_hdl::prelude::*;

#[derive(Clone, Copy, Encoded)]
enum Operation {
    Nothing,
    Add,
    Subtract,
    Increment,
    Clear,
}

#[derive(Clone, Copy, Bundle)]
struct Byte(Bits);

#[derive(Clone, Copy, Bundle)]
struct Command {
    operation: Enum<Operation>,
    /// Only `Add` and `Subtract` use it.
    operand: Byte,
}

#[derive(Clone, Copy, Bundle)]
struct Decoded {
    writes: Bit,
    /// The accumulator counts as zero.
    clears: Bit,
    addend: Bits,
}

/// Stage 1 turns every operation into an addition.
#[hardware]
fn decode(m: &Module, Command { operation, operand }: Command) -> Decoded {
    let code = operation.bits();
    let with_operand = 1 << Operation::Add as u8 | 1 << Operation::Subtract as u8;
    let has_operand = Bits::constant(8, with_operand).bit_at(code);
    let step = operation.is(Operation::Increment).extend(8);
    let signed = operation.is(Operation::Subtract).select(-operand.0, operand.0);
    let addend = has_operand.select(signed, step);
    let (writes, clears) = (!operation.is(Operation::Nothing), operation.is(Operation::Clear));
    m.delay("decoded", Decoded { writes, clears, addend })
}

/// Stage 2 adds.
#[hardware]
fn execute(m: &Module, decoded: Decoded) -> Bits {
    /// It wraps around at 256.
    let accumulator = m.register("accumulator", 8, 0);
    let base = accumulator.value().gate(!decoded.clears);
    accumulator.load_when(decoded.writes, base + decoded.addend);
    m.assert("clearing_writes", decoded.clears.implies(decoded.writes));
    accumulator.value()
}

/// A command shows in `total` two cycles later.
#[hardware]
fn calculator(parent: &Module, command: Command) -> (Bits, Bit) {
    let m = &parent.child("calculator", "calculator");
    let command = m.input("command", command);
    let sum = execute(m, decode(m, command));
    let is_large = (sum + 1).top();
    let total = m.output("total", sum);
    /// Whether the total is 127 to 254.
    let large = m.output("is_large", is_large);
    (total, large)
}

pub fn alone(m: &Module) {
    let shape = Command { operation: Enum::shape(), operand: Byte(Bits::zero(8)) };
    let (total, is_large) = calculator(m, m.input("command", shape));
    m.output("total", total);
    m.output("is_large", is_large);
}
