//! What an instruction reads and writes, and whether it is legal.

use crate::field::{self, Atomic, Product, Span};
use crate::{Instruction, Opcode, Operand, Predicate, Register, Slot, Spec, Unit, abi};

/// The registers that one operand names.
#[derive(Clone, Copy)]
struct Vector {
    first: Register,
    length: usize,
    written: bool,
}

impl Vector {
    fn registers(self) -> impl Iterator<Item = Register> {
        (self.first.0..).take(self.length).map(Register)
    }

    fn fits(self, registers: u32) -> bool {
        let first = usize::from(self.first.0);
        first.is_multiple_of(self.length)
            && first + self.length <= Register::COUNT.min(registers as usize)
    }
}

impl Instruction {
    /// Whether a kernel with this many registers a thread may execute the instruction. A warp that
    /// reaches an illegal one faults, whatever its guard; so does one that reaches an instruction
    /// for a unit that the machine [lacks](crate::Config::lacks).
    pub fn is_legal(&self, registers: u32) -> bool {
        let Some(opcode) = self.opcode() else { return false };
        let spec = opcode.spec();
        let named =
            |span: &Span| span.names.is_empty() || (self.bits(*span) as usize) < span.names.len();
        spec.modifiers.iter().all(named)
            && (!spec.slots.contains(&Slot::Special) || named(&field::SPECIAL.span))
            && self.vectors().all(|vector| vector.fits(registers))
            && self.b_is_legal(spec)
    }

    /// The units that it needs.
    pub fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        let adds_doubles = self.opcode() == Some(Opcode::Atom)
            && (self.get(field::ATOMIC), self.get(field::WIDE)) == (Atomic::FloatAdd, true);
        let own = self.opcode().map(|opcode| opcode.spec().unit);
        own.into_iter().chain(adds_doubles.then_some(Unit::Double))
    }

    /// The registers read, in operand order, without `rz`. One that is named twice comes twice.
    pub fn registers_read(&self) -> impl Iterator<Item = Register> + use<> {
        self.vectors().filter(|vector| !vector.written).flat_map(Vector::registers)
    }

    /// The registers written, without `rz`.
    pub fn registers_written(&self) -> impl Iterator<Item = Register> + use<> {
        self.vectors().filter(|vector| vector.written).flat_map(Vector::registers)
    }

    /// The predicates read, the guard's first, without `pt`.
    pub fn predicates_read(&self) -> impl Iterator<Item = Predicate> + use<> {
        let word = *self;
        let sources = word.slots().filter_map(|slot| match slot {
            Slot::Ps | Slot::OptionalPs | Slot::CarryIn => Some(field::PS),
            Slot::Pq => Some(field::PQ),
            _ => None,
        });
        std::iter::once(field::GUARD)
            .chain(sources)
            .map(move |source| word.get(source).predicate)
            .filter(|&predicate| predicate != Predicate::TRUE)
    }

    /// The predicate written, unless it is `pt`.
    pub fn predicate_written(&self) -> Option<Predicate> {
        let writes = self.slots().any(|slot| matches!(slot, Slot::Pd | Slot::CarryOut));
        Some(self.get(field::PD)).filter(|&predicate| writes && predicate != Predicate::TRUE)
    }

    /// How many registers a register in this operand stands for: 1, 2 or 4.
    pub fn registers_in(&self, slot: Slot) -> usize {
        let Some(opcode) = self.opcode() else { return 1 };
        match slot {
            Slot::D | Slot::C if opcode.spec().modifiers.contains(&field::SIZE.span) => {
                self.get(field::SIZE).registers()
            }
            Slot::D | Slot::C if opcode == Opcode::Atom => {
                let compares = slot == Slot::C && self.get(field::ATOMIC) == Atomic::CompareAndSwap;
                1 << (usize::from(self.get(field::WIDE)) + usize::from(compares))
            }
            Slot::D if opcode.spec().modifiers.contains(&field::CHANNELS.span) => {
                1 << self.get(field::CHANNELS) as usize
            }
            Slot::D | Slot::C if opcode.spec().unit == Unit::Texture => 4,
            Slot::D | Slot::C if opcode == Opcode::Mma => {
                4 >> usize::from(self.get(field::PRODUCT) == Product::Packed)
            }
            Slot::A if opcode == Opcode::Mma => 4 >> usize::from(self.get(field::SHORT)),
            Slot::B(_) if opcode == Opcode::Mma => 2 >> usize::from(self.get(field::SHORT)),
            Slot::D if opcode.writes_pair() => 2,
            Slot::A | Slot::B(_) | Slot::C if opcode.reads_pairs() => 2,
            _ => 1,
        }
    }

    fn slots(self) -> impl Iterator<Item = Slot> {
        self.opcode().map_or(&[][..], |opcode| opcode.spec().slots).iter().copied()
    }

    /// The register operands other than `rz`.
    fn vectors(self) -> impl Iterator<Item = Vector> {
        self.slots().filter_map(move |slot| {
            let first = match (slot, self.b()) {
                (Slot::D, _) => self.get(field::D),
                (Slot::C, _) => self.get(field::C),
                (Slot::A | Slot::Address, _) => self.get(field::A),
                (Slot::B(_), Operand::Register(register)) => register,
                _ => return None,
            };
            let length = self.registers_in(slot);
            (first != Register::ZERO).then_some(Vector { first, length, written: slot == Slot::D })
        })
    }

    fn b_is_legal(self, spec: &Spec) -> bool {
        match self.b() {
            _ if spec.immediate().is_none() => true,
            Operand::Register(_) => true,
            _ if spec.unit == Unit::Tensor => false,
            Operand::Immediate(_) => true,
            Operand::SwappedConstant(_) if !spec.swaps() => false,
            Operand::Constant(address) | Operand::SwappedConstant(address) => {
                usize::from(address.bank) < abi::BANKS
            }
        }
    }
}
