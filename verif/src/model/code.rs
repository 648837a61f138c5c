//! Instructions, each fetched and decoded once.

use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Size, Space, Special};
use heddle_isa::{
    Condition, Config, Instruction, Opcode, Operand, Predicate, Register, Slot, Unit,
};
use heddle_runtime::{Launch, Memory};

/// What kind of work an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Registers and predicates from registers and predicates.
    Compute,
    /// The same, where operands may be pairs.
    ComputeDouble,
    /// Matrices that lie across the warp.
    Multiply,
    Load(Access),
    Store(Access),
    Atomic(Access),
    Sample,
    Fence,
    /// Changes only where threads are, and whether they run.
    Control,
    /// Stops the launch.
    Fault(FaultKind),
    Illegal,
}

/// How a load or store finds its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// None for constant memory.
    pub space: Option<Space>,
    pub size: Size,
    pub offset: i32,
    /// Local memory is then out of reach.
    pub is_atomic: bool,
}

/// An instruction with its operands picked out. Those that it lacks are `rz` and `pt`.
#[derive(Clone, Copy, Debug)]
pub struct Decoded {
    pub word: Instruction,
    pub action: Action,
    pub guard: Condition,
    pub d: Register,
    pub a: Register,
    pub b: Operand,
    pub c: Register,
    pub pd: Predicate,
    pub ps: Condition,
    pub pq: Condition,
}

impl Decoded {
    fn new(word: Instruction, registers: u32, config: &Config) -> Self {
        let mut decoded = Self {
            word,
            action: Action::Illegal,
            guard: word.get(field::GUARD),
            d: Register::ZERO,
            a: Register::ZERO,
            b: Operand::Register(Register::ZERO),
            c: Register::ZERO,
            pd: Predicate::TRUE,
            ps: Condition::ALWAYS,
            pq: Condition::ALWAYS,
        };
        let legal =
            word.is_legal(registers) && word.units().all(|unit| config.lacks(unit).is_none());
        let Some(opcode) = word.opcode().filter(|_| legal) else { return decoded };
        for slot in opcode.spec().slots {
            match slot {
                Slot::D => decoded.d = word.get(field::D),
                Slot::A | Slot::Address => decoded.a = word.get(field::A),
                Slot::B(_) => decoded.b = word.b(),
                Slot::C => decoded.c = word.get(field::C),
                Slot::Pd | Slot::CarryOut => decoded.pd = word.get(field::PD),
                Slot::Ps | Slot::OptionalPs | Slot::CarryIn => decoded.ps = word.get(field::PS),
                Slot::Pq => decoded.pq = word.get(field::PQ),
                _ => {}
            }
        }
        let is_atomic = opcode == Opcode::Atom;
        let size = || match is_atomic {
            true if word.get(field::WIDE) => Size::B64,
            true => Size::B32,
            false => word.get(field::SIZE),
        };
        let access = |space| Access { space, size: size(), offset: word.offset(), is_atomic };
        decoded.action = match opcode {
            Opcode::Ld => Action::Load(access(Some(word.get(field::SPACE)))),
            Opcode::St => Action::Store(access(Some(word.get(field::SPACE)))),
            Opcode::Atom => Action::Atomic(access(Some(word.get(field::SPACE)))),
            Opcode::Tex | Opcode::Tex3 | Opcode::Tld4 => Action::Sample,
            Opcode::Mma => Action::Multiply,
            Opcode::Fence => Action::Fence,
            Opcode::Ldc => Action::Load(access(None)),
            Opcode::Trap => Action::Fault(FaultKind::Trap),
            Opcode::Overflow => Action::Fault(FaultKind::StackOverflow),
            _ if opcode.spec().unit == Unit::Control => Action::Control,
            _ if opcode.spec().unit == Unit::Double => Action::ComputeDouble,
            _ => Action::Compute,
        };
        decoded
    }

    /// Whether it may wait for another block, or can tell where or when it runs.
    fn is_bound_to_its_turn(&self) -> bool {
        use Special::{BlockSlot, Clock, ClockHigh, Sm};
        match (self.action, self.word.opcode()) {
            (Action::Atomic(access), _) => access.space != Some(Space::Shared),
            (_, Some(Opcode::S2r)) => {
                matches!(self.word.get(field::SPECIAL), Clock | ClockHigh | Sm | BlockSlot)
            }
            (_, opcode) => opcode == Some(Opcode::Yield),
        }
    }

    /// The device address of the constant operand, if there is one.
    #[inline]
    pub fn constant_address(&self, launch: &Launch) -> Option<u32> {
        let (Operand::Constant(address) | Operand::SwappedConstant(address)) = self.b else {
            return None;
        };
        Some(launch.banks[usize::from(address.bank)].wrapping_add(u32::from(address.offset & !3)))
    }
}

/// A launch's instructions. Like the hardware's cache, it does not notice stores to them.
pub struct Code {
    config: Config,
    decoded: Vec<Decoded>,
    is_bound: bool,
}

impl Code {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), decoded: Vec::new(), is_bound: false }
    }

    /// Whether an instruction so far may wait for another block, or can tell where or when it runs.
    pub fn is_bound_to_its_turn(&self) -> bool {
        self.is_bound
    }

    /// Those of the constant operands so far.
    pub fn constant_addresses(&self, launch: &Launch) -> impl Iterator<Item = u32> {
        self.decoded.iter().filter_map(|decoded| decoded.constant_address(launch))
    }

    #[inline]
    pub fn fetch(&mut self, pc: u32, launch: &Launch, memory: &Memory) -> &Decoded {
        for next in self.decoded.len() as u32..=pc {
            let word = launch.instruction(next, memory, &self.config);
            let decoded = Decoded::new(word, launch.registers, &self.config);
            self.is_bound |= decoded.is_bound_to_its_turn();
            self.decoded.push(decoded);
        }
        &self.decoded[pc as usize]
    }
}
