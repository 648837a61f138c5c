//! Random loads and stores that stay in range and never race.
//!
//! Every memory's size is a power of two. Where threads write, a field of the address holds a
//! different number for each thread. The other bits are free: they come from data and offsets.

use heddle_isa::field::{self, Size, Space};
use heddle_isa::{ConstantAddress, Instruction, Opcode, Operand, Register, abi};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::plan::{Buffer, Generator, Plan};
use super::statement::{guarded, operation};
use super::values::pick;

/// `lop3`'s tables for `a & b`, and for `b ? a : c` bit by bit.
pub const AND: u32 = 0xc0;
const MERGE: u32 = 0xe2;

/// Which bytes of a memory are whose.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The field that names the owner. At the bottom of the address it puts bytes of many warps in
    /// one line; higher up it makes bank conflicts and scattered requests.
    field: u32,
    /// Odd, so that multiplying by it shuffles the threads.
    multiplier: u32,
}

impl Layout {
    pub fn new(random: &mut ChaCha8Rng, plan: &Plan, threads: u32, bytes: u32) -> Self {
        let owners = threads.next_power_of_two();
        let cells = [1, 2, 4, 4, 4, 8, 16, 16, 32, 64, 128];
        let cell = pick(random, &cells[..if plan.scattered { cells.len() } else { 6 }]);
        let cell = cell.min(bytes / owners);
        let scrambling = if plan.scattered { 2 * random.random_range(0..64) + 1 } else { 1 };
        Self { field: (owners - 1) * cell, multiplier: cell * pick(random, &[1, 1, 3, scrambling]) }
    }
}

/// What a block's threads may do with a memory between two barriers.
#[derive(Clone, Copy)]
pub enum Usage {
    Unused,
    /// Any thread may read any byte.
    Read,
    Owned(Layout),
}

/// A memory as one statement sees it.
#[derive(Clone, Copy)]
struct Target {
    kind: Kind,
    bytes: u32,
    writable: bool,
    layout: Option<Layout>,
}

#[derive(Clone, Copy)]
enum Kind {
    Global(Buffer),
    Shared,
    Local,
    Constant,
}

impl Target {
    fn free_bits(&self) -> u32 {
        (self.bytes - 1) & !self.layout.map_or(0, |layout| layout.field)
    }

    fn space(&self) -> Option<Space> {
        match self.kind {
            Kind::Global(_) => Some(Space::Global),
            Kind::Shared => Some(Space::Shared),
            Kind::Local => Some(Space::Local),
            Kind::Constant => None,
        }
    }
}

pub fn logic(table: u32, d: Register, a: Register, b: u32) -> Instruction {
    operation(Opcode::Lop3, d, a, Operand::Immediate(b)).with(field::TRUTH_TABLE, table)
}

/// A load or store of `data` at `base + offset`. No space means constant memory.
pub fn access(
    opcode: Opcode,
    (space, size): (Option<Space>, Size),
    data: Register,
    (base, offset): (Register, i32),
) -> Instruction {
    let word = match space {
        Some(space) => Instruction::new(opcode).with(field::SPACE, space),
        None => Instruction::new(Opcode::Ldc),
    };
    let word = word.with(if opcode == Opcode::St { field::C } else { field::D }, data);
    let word = word.with(field::SIZE, size).with(field::A, base);
    word.with_offset(offset).expect("every memory is within an offset's reach")
}

impl Generator {
    pub fn usage(&mut self, bytes: u32) -> Usage {
        if self.one_in(3) {
            return Usage::Read;
        }
        Usage::Owned(Layout::new(&mut self.random, &self.plan, self.plan.block_threads(), bytes))
    }

    fn target(&mut self, constant: bool) -> Target {
        let plan = &self.plan;
        let read = |kind, bytes| Target { kind, bytes, writable: false, layout: None };
        let owned = |kind, bytes, layout| Target { kind, bytes, writable: true, layout };
        let used = |kind, bytes, usage| match usage {
            Usage::Unused => None,
            Usage::Read => Some(read(kind, bytes)),
            Usage::Owned(layout) => Some(owned(kind, bytes, Some(layout))),
        };
        let shared = used(Kind::Shared, plan.shared_span, self.shared);
        let exchange = used(Kind::Global(Buffer::Exchange), plan.exchange_bytes, self.exchange);
        let input = Some(read(Kind::Global(Buffer::Input), plan.input_bytes));
        let scratch = owned(Kind::Global(Buffer::Scratch), plan.scratch_bytes, Some(self.scratch));
        let local = owned(Kind::Local, plan.local_bytes, None);
        let constant = constant.then(|| read(Kind::Constant, plan.constant_bytes));
        let targets = [
            shared,
            shared,
            shared,
            exchange,
            exchange,
            input,
            input,
            Some(scratch),
            Some(local),
            constant,
        ];
        let targets: Vec<Target> = targets.into_iter().flatten().collect();
        self.pick(&targets)
    }

    /// Puts in the temporary an address in `target` whose `cleared` bits are zero.
    fn address(&mut self, target: &Target, cleared: u32, generic: bool) -> Vec<Instruction> {
        let (address, thread) = (self.plan.temporary, self.plan.thread);
        let scattered =
            if self.plan.scattered { self.data_register() } else { self.plan.block_number };
        let mut code = Vec::new();
        let mut unmasked = address;
        match target.layout {
            Some(Layout { field, multiplier }) => {
                code.push(operation(Opcode::Imad, address, thread, Operand::Immediate(multiplier)));
                let free = self.pick(&[Register::ZERO, Register::ZERO, scattered]);
                code.push(logic(MERGE, address, address, field).with(field::C, free));
            }
            None if self.one_in(2) => {
                unmasked = self.pick(&[scattered, scattered, self.plan.block_number]);
            }
            None => {
                let strides = [1, 2, 4, 4, 8, 16, 64, 128, 132, target.bytes / 8];
                let stride =
                    self.pick(&strides[..if self.plan.scattered { strides.len() } else { 4 }]);
                code.push(operation(Opcode::Imad, address, thread, Operand::Immediate(stride)));
            }
        }
        code.push(logic(AND, address, unmasked, (target.bytes - 1) & !cleared));
        self.add_base(&mut code, target, generic);
        code
    }

    fn add_base(&self, code: &mut Vec<Instruction>, target: &Target, generic: bool) {
        let address = self.plan.temporary;
        let add = |base| operation(Opcode::Iadd, address, address, base);
        let window = |offset| {
            let literal = ConstantAddress { bank: abi::LITERAL_BANK, offset };
            generic.then(|| add(Operand::Constant(literal)))
        };
        match target.kind {
            Kind::Global(buffer) => {
                if let Buffer::Exchange = buffer {
                    let (block, within) = (self.plan.block_number, Operand::Register(address));
                    let slice = operation(Opcode::Iscadd, address, block, within);
                    code.push(slice.with(field::SHIFT, target.bytes.ilog2()));
                }
                code.push(add(buffer.address()));
            }
            Kind::Shared => {
                let padding = self.plan.shared_bytes - self.plan.shared_span;
                code.extend((padding > 0).then(|| add(Operand::Immediate(padding))));
                code.extend(window(0));
            }
            Kind::Local => code.extend(window(4)),
            Kind::Constant => {
                let bank = ConstantAddress { bank: abi::USER_BANK, offset: 0 };
                code.push(add(Operand::Immediate(bank.flat())));
            }
        }
    }

    /// An address, and a few accesses at offsets from it.
    pub fn accesses(&mut self) -> Vec<Instruction> {
        match self.random.random_range(0..24) {
            0 if self.plan.has_atomics => return self.tally(),
            1 if self.plan.has_textures => return self.sample(),
            2 if self.one_in(4) => {
                return vec![guarded(self.guard(), Instruction::new(Opcode::Fence))];
            }
            _ => {}
        }
        let target = self.target(true);
        let generic = target.space().is_some() && self.one_in(3);
        // Some threads of a generic access may go to another memory.
        let other = if generic && self.one_in(2) { Some(self.target(false)) } else { None };
        let free = target.free_bits() & other.map_or(u32::MAX, |other| other.free_bits());
        let writable = target.writable && other.is_none_or(|other| other.writable);

        let is_local =
            [Some(target), other].iter().flatten().any(|it| matches!(it.kind, Kind::Local));
        let may_be_atomic = self.plan.has_atomics && writable && !is_local;

        let widest = self.pick(&[1, 2, 4, 4, 4, 8, 16, 16]).min(1 << free.trailing_ones().min(4));
        // The top bits choose among the lines of one set, and the low bits within one line.
        let (top, any) = (!(target.bytes / 16 - 1), self.random.random());
        let offset_bits = free & (self.pick(&[0, 0x7f, top, top, any]) | (widest - 1));
        let mut code = self.address(&target, offset_bits, generic);
        if let Some(other) = other {
            let condition = self.condition();
            let again = self.address(&other, offset_bits, generic);
            code.extend(again.into_iter().map(|word| guarded(condition, word)));
        }
        let address = self.plan.temporary;
        let bias = if self.one_in(6) { self.random.random_range(0..1 << 19) } else { 0 };
        if bias != 0 {
            code.push(operation(Opcode::Iadd, address, address, Operand::Immediate(bias as u32)));
        }

        let space = if generic { Some(Space::Generic) } else { target.space() };
        let sizes = Size::ALL.iter().copied().filter(|size| size.bytes() as u32 <= widest);
        let mut sizes: Vec<Size> = sizes.collect();
        sizes.extend(
            sizes.clone().iter().filter(|size| size.bytes() as u32 == widest).cycle().take(4),
        );
        let mut offset = 0;
        for _ in 0..self.pick(&[1, 2, 2, 3, 4, 9]) {
            let size = self.pick(&sizes);
            if !self.one_in(3) {
                offset = self.random.random::<u32>() & offset_bits;
            }
            let place = (address, (offset & !(size.bytes() as u32 - 1)) as i32 - bias);
            let opcode = if writable && self.one_in(2) { Opcode::St } else { Opcode::Ld };
            let data = self.vector(size, opcode);
            let mut word = access(opcode, (space, size), data, place);
            if space.is_some() {
                word = word.with(field::VOLATILE, self.one_in(6));
            }
            if let (Some(space), Size::B32 | Size::B64) = (space, size)
                && may_be_atomic
                && self.one_in(4)
            {
                word = self.private_atomic(space, size == Size::B64, place);
            }
            code.push(guarded(self.guard(), word));
            // The address is ready by now, so the two collectors compete for the warp.
            if self.one_in(3) {
                code.push(self.filler());
            }
        }
        code
    }

    /// One store in which several threads of a warp meet at each address, so that the highest must
    /// win. Nothing else may use that memory until the next barrier.
    pub fn collision(&mut self) -> Vec<Instruction> {
        let (kind, bytes, usage) = match self.random.random() {
            true => (Kind::Shared, self.plan.shared_span, &mut self.shared),
            false => (Kind::Global(Buffer::Exchange), self.plan.exchange_bytes, &mut self.exchange),
        };
        *usage = Usage::Unused;
        let target = Target { kind, bytes, writable: true, layout: None };
        let room = bytes / self.plan.block_threads().next_power_of_two();
        let sizes = Size::ALL.iter().copied().filter(|size| size.bytes() as u32 <= room);
        let size = self.pick(&sizes.collect::<Vec<_>>());

        let (address, kept) = (self.plan.temporary, 0x3e0 | self.random.random_range(0..31));
        let shift = Operand::Immediate(size.bytes().ilog2());
        let mut code = vec![
            Instruction::new(Opcode::S2r).with(field::D, address),
            logic(AND, address, address, kept),
            operation(Opcode::Shl, address, address, shift),
        ];
        self.add_base(&mut code, &target, false);
        let data = self.vector(size, Opcode::St);
        code.push(guarded(
            self.guard(),
            access(Opcode::St, (target.space(), size), data, (address, 0)),
        ));
        code
    }

    /// The first of the data registers that an access of this size moves.
    pub fn vector(&mut self, size: Size, opcode: Opcode) -> Register {
        let length = size.registers() as u8;
        match (length, opcode) {
            (1, Opcode::St) => self.source(None),
            (1, _) => self.destination(),
            _ if self.one_in(16) => Register::ZERO,
            _ => self.pick(&self.plan.vectors(length)),
        }
    }
}
