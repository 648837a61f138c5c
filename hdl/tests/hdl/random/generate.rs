//! Grows random circuits from their outputs, so that they have both private cones and sharing.

use std::rc::Rc;

use heddle_hdl::{Collision, MAX_ASYNC_DEPTH, count_width, index_width};
use num_bigint::BigUint;
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::circuit::Kind::*;
use super::circuit::{Circuit, Id, Kind, Memory, Register, Value};
use super::reference::ones;

const WIDEST: usize = 200;

/// A value of `width` bits, often at a corner.
pub fn number(random: &mut ChaCha8Rng, width: usize) -> BigUint {
    let noise = BigUint::from_bytes_le(&random.random::<[u8; 32]>()) & ones(width);
    let position = random.random_range(0..width);
    match random.random_range(0..10) {
        0 => BigUint::ZERO,
        1 => ones(width),
        2 => BigUint::from(1u8) << position,
        3 => ones(position),
        4 => noise >> position,
        5 => (noise << position) & ones(width),
        _ => noise,
    }
}

/// A circuit of about `size` values, with instances up to `levels` deep.
pub fn circuit(random: &mut ChaCha8Rng, size: usize, levels: usize) -> Circuit {
    let mut grower =
        Grower { random, circuit: Circuit::default(), left: size, levels, unfinished: Vec::new() };
    for index in 0..grower.random.random_range(2..6) {
        let width = if index == 0 { 4 } else { grower.width() };
        grower.circuit.inputs.push(width);
        grower.add(Input(index), width, vec![]);
    }
    // Few operators before the outputs leave most of the circuit behind registers, to be skipped.
    let depth = grower.random.random_range(0..6);
    while grower.circuit.outputs.is_empty() || grower.left > 0 {
        let width = grower.width();
        let output = grower.value(width, depth);
        grower.circuit.outputs.push(output);
        while let Some(state) = grower.unfinished.pop() {
            grower.finish(state);
        }
        grower.left = grower.left.saturating_sub(1);
    }
    grower.circuit
}

enum Unfinished {
    Register(usize),
    Write(usize),
    Read { memory: usize, port: usize },
}

struct Grower<'a> {
    random: &'a mut ChaCha8Rng,
    circuit: Circuit,
    left: usize,
    levels: usize,
    unfinished: Vec<Unfinished>,
}

impl Grower<'_> {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items.choose(self.random).unwrap().clone()
    }

    fn width(&mut self) -> usize {
        match self.random.random_range(0..4) {
            0 => self.pick(&[1, 1, 1, 8, 16, 32, 63, 64, 65, 127, 128, 129, 192]),
            1 => self.random.random_range(1..=8),
            2 => self.random.random_range(1..=64),
            _ => self.random.random_range(1..=WIDEST),
        }
    }

    fn add(&mut self, kind: Kind, width: usize, operands: Vec<Id>) -> Id {
        self.left = self.left.saturating_sub(1);
        self.circuit.values.push(Value { kind, width, operands });
        self.circuit.values.len() - 1
    }

    /// Widens or narrows a value in one of the ways that there are.
    fn fit(&mut self, id: Id, width: usize) -> Id {
        let own = self.circuit.values[id].width;
        let kind = match self.random.random_range(0..3) {
            _ if own == width => return id,
            1.. if own > width => Slice(self.random.random_range(0..=own - width)),
            1 => SignExtend,
            2 if width.is_multiple_of(own) => Repeat,
            _ => Resize,
        };
        self.add(kind, width, vec![id])
    }

    fn value(&mut self, width: usize, depth: usize) -> Id {
        let is_leaf = depth == 0 || self.left == 0 || self.random.random_ratio(1, 8);
        let id = if is_leaf { self.leaf(width) } else { self.operator(width, depth - 1) };
        self.fit(id, width)
    }

    /// A bit that is often in use as a condition already, so that guards overlap.
    fn condition(&mut self, depth: usize) -> Id {
        let values = self.circuit.values.iter().enumerate();
        let bits: Vec<Id> =
            values.filter(|(_, it)| it.width == 1).map(|(id, _)| id).take(6).collect();
        match self.random.random_range(0..5) {
            0 | 1 if !bits.is_empty() => self.pick(&bits),
            2 if depth > 0 => {
                let (kind, operands) = (
                    self.pick(&[And, And, Or]),
                    vec![self.condition(depth - 1), self.condition(depth - 1)],
                );
                self.add(kind, 1, operands)
            }
            3 => self.fit(0, 1),
            _ => self.value(1, depth.min(4)),
        }
    }

    fn leaf(&mut self, width: usize) -> Id {
        match self.random.random_range(0..12) {
            0 | 1 => {
                let value = number(self.random, width);
                self.add(Constant(value), width, vec![])
            }
            2..=4 if self.left > 0 => {
                let index = self.circuit.registers.len();
                let reset = self.random.random::<bool>().then(|| number(self.random, width));
                self.circuit.registers.push(Register { width, reset, loads: Vec::new() });
                self.unfinished.push(Unfinished::Register(index));
                self.add(Kind::Register(index), width, vec![])
            }
            5 if self.left > 0 => self.read(width),
            6..=8 => self.random.random_range(0..self.circuit.inputs.len()),
            _ => self.random.random_range(0..self.circuit.values.len()),
        }
    }

    fn read(&mut self, width: usize) -> Id {
        if self.circuit.memories.is_empty() || self.random.random() {
            let depth = self.pick(&[1, 2, 3, 4, 4, 5, 8, 48, 64, 100]);
            let collision = self.pick(&[Collision::Old, Collision::New, Collision::Unused]);
            let contents = self.random.random_ratio(1, 3).then(|| {
                let count = self.random.random_range(0..=depth);
                (0..count).map(|_| number(self.random, width.min(64)).try_into().unwrap()).collect()
            });
            if contents.is_none() || self.random.random() {
                self.unfinished.push(Unfinished::Write(self.circuit.memories.len()));
            }
            self.circuit.memories.push(Memory {
                depth,
                width,
                collision,
                contents,
                write: None,
                reads: Vec::new(),
            });
        }
        let memory = self.random.random_range(0..self.circuit.memories.len());
        let Memory { depth, width, ref mut reads, .. } = self.circuit.memories[memory];
        if depth <= MAX_ASYNC_DEPTH && self.random.random() {
            let address = self.value(index_width(depth), 1);
            return self.add(AsyncRead(memory), width, vec![address]);
        }
        let port = reads.len();
        reads.push([0; 2]);
        self.unfinished.push(Unfinished::Read { memory, port });
        self.add(ClockedRead { memory, port }, width, vec![])
    }

    fn finish(&mut self, state: Unfinished) {
        match state {
            Unfinished::Register(index) => {
                for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
                    let load =
                        [self.condition(3), self.value(self.circuit.registers[index].width, 5)];
                    self.circuit.registers[index].loads.push(load);
                }
            }
            Unfinished::Read { memory, port } => {
                let address = self.value(index_width(self.circuit.memories[memory].depth), 2);
                self.circuit.memories[memory].reads[port] = [self.condition(2), address];
            }
            Unfinished::Write(memory) => {
                let Memory { depth, width, .. } = self.circuit.memories[memory];
                let divisors: Vec<_> = (1..=width).filter(|&it| width.is_multiple_of(it)).collect();
                let parts = self.pick(&divisors);
                let [address, data, mask] =
                    [index_width(depth), width, parts].map(|it| self.value(it, 3));
                let last = self.add(Constant((depth - 1).into()), index_width(depth), vec![]);
                let conditions =
                    vec![self.add(LessOrEqual, 1, vec![address, last]), self.condition(2)];
                let enable = self.add(And, 1, conditions);
                self.circuit.memories[memory].write = Some([enable, address, data, mask]);
            }
        }
    }

    /// A new value, which need not have the width that is wanted.
    fn operator(&mut self, width: usize, depth: usize) -> Id {
        let other = self.width();
        let amount_width = self.pick(&[1, 3, 5, 6, 7, 8, 9, other]);
        let by = self.random.random_range(0..width + 2);
        let (kind, result, widths) = match self.random.random_range(0..22) {
            20 | 21 => return self.look_up(width, depth),
            0 => (self.pick(&[Not, Negate, Reverse, Forward, Named]), width, vec![width]),
            1..=3 => (self.pick(&[And, Or, Xor, Xor]), width, vec![width; 2]),
            4 | 5 => (self.pick(&[Add, Subtract, Multiply]), width, vec![width; 2]),
            6 => {
                let [a, b] = [width, other].map(|it| it.div_ceil(2));
                (self.pick(&[WholeProduct, WholeProductSigned]), a + b, vec![a, b])
            }
            7 => (AddWithCarry, width.max(2), vec![width.max(2) - 1, width.max(2) - 1, 1]),
            8 => (
                self.pick(&[ShiftLeft, ShiftRight, ShiftRightSigned]),
                width,
                vec![width, amount_width],
            ),
            9 => (
                self.pick(&[ShiftLeftBy(by), ShiftRightBy(by), ShiftRightSignedBy(by)]),
                width,
                vec![width],
            ),
            10 => (
                self.pick(&[Equal, LessOrEqual, Greater, Less, LessSigned, GreaterSigned]),
                1,
                vec![other; 2],
            ),
            11 => self.pick(&[
                (Any, 1, vec![other]),
                (All, 1, vec![other]),
                (Parity, 1, vec![other]),
                (BitAt, 1, vec![other, amount_width]),
            ]),
            12 => (
                self.pick(&[LeadingZeros, TrailingZeros, CountOnes]),
                count_width(other),
                vec![other],
            ),
            13 => {
                let count = self.pick(&[1, 2, 3, 4, 5, 7, 9]);
                (
                    Choose,
                    width,
                    [vec![self.pick(&[1, 2, 2, 3, 3, 4, 70])], vec![width; count]].concat(),
                )
            }
            14 => {
                let widths: Vec<_> =
                    (0..self.random.random_range(1..5)).map(|_| self.width().div_ceil(2)).collect();
                (Pack, widths.iter().sum(), widths)
            }
            15 if self.levels > 0 && self.random.random_ratio(1, 4) => {
                return self.lanes(width, depth);
            }
            choice => {
                let (kind, arms) = if choice == 16 { (Gate, 1) } else { (Select, 2) };
                let mut operands = vec![self.condition(depth)];
                operands.extend((0..arms).map(|_| self.value(width, depth)));
                return self.add(kind, width, operands);
            }
        };
        let operands = widths.into_iter().map(|width| self.value(width, depth)).collect();
        self.add(kind, result, operands)
    }

    /// What the Verilog has special forms for: a small index that picks a bit or a constant, or is
    /// compared with one. Any of these may have labels.
    fn look_up(&mut self, width: usize, depth: usize) -> Id {
        let index_width = self.pick(&[1, 2, 2, 3, 4]);
        let index = self.value(index_width, depth);
        let index = self.maybe_named(index, index_width);
        let count = self.pick(&[1 << index_width, 1 << index_width, 3, 5, 20]);
        let constant = |this: &mut Self, width: usize| {
            let most = this.pick(&[width.min(2), width]);
            let value = number(this.random, most);
            let value = this.add(Constant(value), width, vec![]);
            this.maybe_named(value, width)
        };
        let (kind, width, operands) = match self.random.random_range(0..4) {
            0 => (BitAt, 1, vec![self.value(count, depth), index]),
            1 => (BitAt, 1, vec![constant(self, count), index]),
            2 => (Equal, 1, vec![index, constant(self, index_width)]),
            _ => {
                let items = Vec::from_iter((0..count).map(|_| constant(self, width)));
                (Choose, width, [vec![index], items].concat())
            }
        };
        self.add(kind, width, operands)
    }

    fn maybe_named(&mut self, value: Id, width: usize) -> Id {
        if self.random.random() { self.add(Named, width, vec![value]) } else { value }
    }

    /// Several instances of one circuit, with some inputs in common.
    fn lanes(&mut self, width: usize, depth: usize) -> Id {
        let size = self.random.random_range(1..100);
        let lane = Rc::new(circuit(self.random, size, self.levels - 1));
        self.left = self.left.saturating_sub(size);
        let lane_width = lane.outputs.iter().map(|&id| lane.values[id].width).sum();
        let common: Vec<_> = lane
            .inputs
            .iter()
            .map(|&it| self.random.random::<bool>().then(|| self.value(it, depth)))
            .collect();
        let mut total = self.value(width, 0);
        for _ in 0..self.random.random_range(1..5) {
            let inputs = lane
                .inputs
                .iter()
                .zip(&common)
                .map(|(&width, id)| id.unwrap_or_else(|| self.value(width, 1)))
                .collect();
            let packed = self.add(Child(lane.clone()), lane_width, inputs);
            for _ in 0..3 {
                let part = self.fit(packed, width);
                total = self.add(Xor, width, vec![total, part]);
            }
        }
        total
    }
}
