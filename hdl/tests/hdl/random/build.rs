//! Describes a circuit through the builder.

use heddle_hdl::prelude::*;

use super::circuit::{Circuit, Kind};

/// Returns the outputs as they are seen from outside.
pub fn build(m: &Module, circuit: &Circuit, inputs: Vec<Bits>) -> Vec<Bits> {
    let inputs = m.input("in", inputs);
    let registers = circuit.registers.iter().map(|register| match &register.reset {
        Some(reset) => {
            m.register_of("state", Bits::from_words(register.width, &reset.to_u64_digits()))
        }
        None => m.unreset_register("reg", Bits::zero(register.width)),
    });
    let registers: Vec<_> = registers.collect();
    let memories = circuit.memories.iter().map(|it| {
        let memory = m.memory("words", it.depth, it.width, it.collision);
        it.contents.clone().map_or(memory, |contents| memory.with_contents(contents))
    });
    let memories: Vec<_> = memories.collect();

    let mut values: Vec<Bits> = Vec::new();
    let mut reads = Vec::new();
    for value in &circuit.values {
        let operands: Vec<_> = value.operands.iter().map(|&id| values[id]).collect();
        let bits = match value.kind {
            Kind::Constant(ref number) => Bits::from_words(value.width, &number.to_u64_digits()),
            Kind::Input(index) => inputs[index],
            Kind::Register(index) => registers[index].value(),
            Kind::ClockedRead { memory, port } => {
                let address = Bits::zero(index_width(circuit.memories[memory].depth));
                let request = m.forward("request", [Bits::zero(1), address]);
                reads.push((request, circuit.memories[memory].reads[port]));
                memories[memory].read(request.value()[0], request.value()[1])
            }
            Kind::AsyncRead(memory) => memories[memory].read_async(operands[0]),
            Kind::Child(ref lane) => Bits::pack(build(&m.child("lane", "state"), lane, operands)),
            Kind::Forward => {
                let forward = m.forward("lane", operands[0]);
                forward.drive(operands[0]);
                forward.value()
            }
            ref kind => operator(kind, value.width, &operands),
        };
        assert_eq!(bits.width(), value.width);
        values.push(bits);
    }
    reads.iter().for_each(|(request, ids)| request.drive(ids.map(|id| values[id])));
    for (register, described) in registers.iter().zip(&circuit.registers) {
        described
            .loads
            .iter()
            .for_each(|&[enable, next]| register.load_when(values[enable], values[next]));
    }
    for (memory, described) in memories.iter().zip(&circuit.memories) {
        if let Some([enable, address, data, mask]) =
            described.write.map(|ids| ids.map(|id| values[id]))
        {
            memory.write_masked(enable, address, data, mask);
        }
    }
    m.output("out", circuit.outputs.iter().map(|&id| values[id]).collect())
}

/// A comment that a tool would obey, were it copied as it stands:
/// verilator no_such_directive
/// synthesis translate_off \
#[hardware]
fn named(value: Bits) -> Bits {
    // A value of an odd width has a name only for its inverse.
    let wire = if value.width() % 2 == 1 { !value } else { value };
    value.enumerated("state", &[(0, "idle"), (1, "2 b"), (2, ""), (3, "Idle")])
}

fn operator(kind: &Kind, width: usize, operands: &[Bits]) -> Bits {
    let (a, b) = (operands[0], operands[1.min(operands.len() - 1)]);
    match *kind {
        Kind::Slice(low) => a.slice(low..low + width),
        Kind::ShiftLeftBy(amount) => a << amount,
        Kind::ShiftRightBy(amount) => a >> amount,
        Kind::ShiftRightSignedBy(amount) => a.shift_right_signed(amount),
        Kind::Named => named(a),
        Kind::Not => !a,
        Kind::Negate => -a,
        Kind::Reverse => a.reverse(),
        Kind::And => a & b,
        Kind::Or => a | b,
        Kind::Xor => a ^ b,
        Kind::Add => a + b,
        Kind::Subtract => a - b,
        Kind::Multiply => a * b,
        Kind::WholeProduct => a.multiply(b),
        Kind::WholeProductSigned => a.multiply_signed(b),
        Kind::AddWithCarry => a.add_with_carry(b, operands[2]),
        Kind::ShiftLeft => a << b,
        Kind::ShiftRight => a >> b,
        Kind::ShiftRightSigned => a.shift_right_signed(b),
        Kind::Equal => a.eq(b),
        Kind::LessOrEqual => a.le(b),
        Kind::Greater => a.gt(b),
        Kind::Less => a.lt(b),
        Kind::LessSigned => a.lt_signed(b),
        Kind::GreaterSigned => a.gt_signed(b),
        Kind::Any => a.any(),
        Kind::All => a.all(),
        Kind::Parity => a.parity(),
        Kind::LeadingZeros => a.leading_zeros(),
        Kind::TrailingZeros => a.trailing_zeros(),
        Kind::CountOnes => a.count_ones(),
        Kind::BitAt => a.bit_at(b),
        Kind::Select => a.select(b, operands[2]),
        Kind::Choose => a.choose(&operands[1..]),
        Kind::Gate => b.gate(a),
        Kind::Pack => Bits::pack(operands.iter().copied()),
        Kind::Repeat => a.repeat(width / a.width()),
        Kind::Resize => a.resize(width),
        Kind::SignExtend => a.sign_extend(width),
        _ => unreachable!("state and ports are built by the caller"),
    }
}
