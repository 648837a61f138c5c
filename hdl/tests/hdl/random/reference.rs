//! The plain evaluator: every value in every cycle, in unbounded integers.

use std::collections::HashMap;

use heddle_hdl::Collision;
use num_bigint::{BigInt, BigUint};

use super::circuit::{Circuit, Id, Kind};

pub fn ones(width: usize) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

fn is_set(value: &BigUint) -> bool {
    value.bit(0)
}

fn at_most(value: &BigUint, limit: usize) -> usize {
    value.min(&limit.into()).try_into().unwrap()
}

pub struct State {
    registers: Vec<BigUint>,
    /// Each has one more word, always zero, for addresses past the end.
    memories: Vec<Vec<BigUint>>,
    reads: HashMap<(usize, usize), BigUint>,
    children: HashMap<Id, State>,
}

impl State {
    pub fn new(circuit: &Circuit) -> Self {
        let memories = circuit.memories.iter().map(|memory| {
            let mut words: Vec<_> =
                memory.contents.iter().flatten().map(|&word| word.into()).collect();
            words.resize(memory.depth + 1, BigUint::ZERO);
            words
        });
        State {
            registers: circuit
                .registers
                .iter()
                .map(|it| it.reset.clone().unwrap_or_default())
                .collect(),
            memories: memories.collect(),
            reads: HashMap::new(),
            children: HashMap::new(),
        }
    }

    /// Returns the outputs before the edge, and takes the edge.
    pub fn cycle(&mut self, circuit: &Circuit, inputs: &[BigUint], reset: bool) -> Vec<BigUint> {
        let mut values: Vec<BigUint> = Vec::new();
        for (id, value) in circuit.values.iter().enumerate() {
            let operands: Vec<_> = value
                .operands
                .iter()
                .map(|&it| (values[it].clone(), circuit.values[it].width))
                .collect();
            values.push(match value.kind {
                Kind::Constant(ref number) => number.clone(),
                Kind::Input(index) => inputs[index].clone(),
                Kind::Register(index) => self.registers[index].clone(),
                Kind::ClockedRead { memory, port } => {
                    self.reads.entry((memory, port)).or_default().clone()
                }
                Kind::AsyncRead(memory) => self.memories[memory]
                    [at_most(&operands[0].0, circuit.memories[memory].depth)]
                .clone(),
                Kind::Child(ref lane) => {
                    let inputs: Vec<_> = operands.into_iter().map(|(value, _)| value).collect();
                    let outputs = self
                        .children
                        .entry(id)
                        .or_insert_with(|| State::new(lane))
                        .cycle(lane, &inputs, reset);
                    pack(
                        outputs
                            .into_iter()
                            .zip(lane.outputs.iter().map(|&it| lane.values[it].width)),
                    )
                }
                ref kind => {
                    let modulus = BigInt::from(1) << value.width;
                    let exact = operator(kind, value.width, &operands);
                    ((exact % &modulus + &modulus) % &modulus).try_into().unwrap()
                }
            });
        }
        self.edge(circuit, &values, reset);
        circuit.outputs.iter().map(|&id| values[id].clone()).collect()
    }

    fn edge(&mut self, circuit: &Circuit, values: &[BigUint], reset: bool) {
        for (state, register) in self.registers.iter_mut().zip(&circuit.registers) {
            let loaded = register.loads.iter().rfind(|[enable, _]| is_set(&values[*enable]));
            if let Some(next) =
                register.reset.as_ref().filter(|_| reset).or(loaded.map(|it| &values[it[1]]))
            {
                *state = next.clone();
            }
        }
        for (index, (words, memory)) in self.memories.iter_mut().zip(&circuit.memories).enumerate()
        {
            let old = words.clone();
            if let Some([_, address, data, mask]) = memory.write.filter(|it| is_set(&values[it[0]]))
            {
                let part = (memory.width / circuit.values[mask].width) as u64;
                for bit in (0..memory.width as u64).filter(|bit| values[mask].bit(bit / part)) {
                    words[at_most(&values[address], memory.depth)]
                        .set_bit(bit, values[data].bit(bit));
                }
            }
            let seen = if memory.collision == Collision::New { &*words } else { &old };
            for (port, &[enable, address]) in memory.reads.iter().enumerate() {
                if is_set(&values[enable]) {
                    self.reads.insert(
                        (index, port),
                        seen[at_most(&values[address], memory.depth)].clone(),
                    );
                }
            }
        }
    }
}

fn pack(parts: impl DoubleEndedIterator<Item = (BigUint, usize)>) -> BigUint {
    parts.rfold(BigUint::ZERO, |high, (part, width)| (high << width) + part)
}

/// The exact result, before it is wrapped to `width` bits.
fn operator(kind: &Kind, width: usize, operands: &[(BigUint, usize)]) -> BigInt {
    let second = 1.min(operands.len() - 1);
    let unsigned = |index: usize| BigInt::from(operands[index].0.clone());
    let signed = |index: usize| {
        let (value, width) = &operands[index];
        unsigned(index) - (BigInt::from(value.bit(*width as u64 - 1)) << *width)
    };
    let (a, b, amount) = (unsigned(0), unsigned(second), at_most(&operands[second].0, 1000));
    let bits = || (0..operands[0].1 as u64).map(|index| operands[0].0.bit(index));
    match *kind {
        Kind::Slice(amount) | Kind::ShiftRightBy(amount) => a >> amount,
        Kind::ShiftLeftBy(amount) => a << amount,
        Kind::ShiftRightSignedBy(amount) => signed(0) >> amount,
        Kind::Forward | Kind::Named | Kind::Resize => a,
        Kind::Not => !a,
        Kind::Negate => -a,
        Kind::Reverse => pack(bits().rev().map(|bit| (bit.into(), 1))).into(),
        Kind::And => a & b,
        Kind::Or => a | b,
        Kind::Xor => a ^ b,
        Kind::Add => a + b,
        Kind::Subtract => a - b,
        Kind::Multiply | Kind::WholeProduct | Kind::Gate => a * b,
        Kind::WholeProductSigned => signed(0) * signed(1),
        Kind::AddWithCarry => a + b + unsigned(2),
        Kind::ShiftLeft => a << amount,
        Kind::ShiftRight | Kind::BitAt => a >> amount,
        Kind::ShiftRightSigned => signed(0) >> amount,
        Kind::Equal => (a == b).into(),
        Kind::LessOrEqual => (a <= b).into(),
        Kind::Greater => (a > b).into(),
        Kind::Less => (a < b).into(),
        Kind::LessSigned => (signed(0) < signed(1)).into(),
        Kind::GreaterSigned => (signed(0) > signed(1)).into(),
        Kind::Any => bits().any(|bit| bit).into(),
        Kind::All => bits().all(|bit| bit).into(),
        Kind::Parity | Kind::CountOnes => bits().filter(|&bit| bit).count().into(),
        Kind::LeadingZeros => bits().rev().take_while(|&bit| !bit).count().into(),
        Kind::TrailingZeros => bits().take_while(|&bit| !bit).count().into(),
        Kind::Select => unsigned(if is_set(&operands[0].0) { 1 } else { 2 }),
        Kind::Choose => unsigned(1 + at_most(&operands[0].0, operands.len() - 2)),
        Kind::Pack => pack(operands.iter().cloned()).into(),
        Kind::Repeat => {
            pack(std::iter::repeat_n(operands[0].clone(), width / operands[0].1)).into()
        }
        Kind::SignExtend => signed(0),
        _ => unreachable!("state and ports are evaluated by the caller"),
    }
}
