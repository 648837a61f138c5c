//! Loads, stores, and addresses in the state spaces.
//!
//! The hardware takes one word for a pointer, which [`crate::pointers`] works out. An address in
//! the constant or parameter space is one that `ldc` takes, with its bank.

use heddle_isa::abi::{self, launch};
use heddle_isa::field::{self, Combine, Compare, Size, Space};
use heddle_isa::{Instruction, Opcode};

use super::call::Slice;
use super::convert::{pack, unpack};
use super::modifiers::{BITS, FLOATS, INTEGERS};
use super::number::Number;
use super::{Lowered, Lowering};
use crate::data::constant_address;
use crate::ir::{Class, Effect, Link, Operand, Operation};
use crate::ptx::{Expression, StateSpace, Type};

const TYPES: &[&[&str]] = &[BITS, INTEGERS, FLOATS, &["b8", "u8", "s8"]];
pub const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];
/// Groups of modifiers that cannot change what a program computes.
const HINTS: &[&[&str]] = &[
    &["ca", "cs", "lu", "wb", "wt"],
    &["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last"],
    &["L1::no_allocate"],
    &["L2::evict_normal", "L2::evict_first", "L2::evict_last"],
    &["L2::64B", "L2::128B", "L2::256B"],
];
/// The most bytes that one instruction moves.
const WIDEST: u32 = 16;

/// What a load and a store have in common.
pub struct Access<'a> {
    /// None is the generic space.
    space: Option<StateSpace>,
    ty: Type,
    lanes: u32,
    volatile: bool,
    /// That of an acquire or a release.
    scope: Option<&'a str>,
    address: Number<'a>,
    /// In place of the address, for a parameter that is in registers.
    slice: Option<Slice<'a>>,
}

impl<'a> Access<'a> {
    /// One that need not be ordered, at the word that the hardware takes for an address.
    pub fn plain(
        space: impl Into<Option<StateSpace>>,
        ty: Type,
        lanes: u32,
        address: Number<'a>,
    ) -> Self {
        Self { space: space.into(), ty, lanes, volatile: false, scope: None, address, slice: None }
    }

    /// Gives each lane. Memory that is `unchanging` may be read at any time.
    pub fn load(&self, unchanging: bool) -> Vec<Number<'a>> {
        let (code, ty, mut words) = (self.address.code, self.ty, Vec::<Operand>::new());
        let constant = matches!(self.space, Some(StateSpace::Constant | StateSpace::Parameter));
        let opcode = if constant { Opcode::Ldc } else { Opcode::Ld };
        for offset in (0..self.bytes()).step_by(WIDEST as usize) {
            let mut load = Operation::new(self.instruction(opcode, offset), &[self.address.low]);
            if unchanging && !self.volatile {
                load.effect = Effect::Fetch;
            }
            let count = load.get(field::SIZE).registers();
            load.results = (0..count).map(|_| code.create(Class::Word)).collect();
            words.extend(load.results.iter().map(|&word| Operand::from(word)));
            code.push(load);
        }
        let lane = |lane: u32| {
            let first = (lane * ty.bits / 32) as usize;
            let word = code.number(words[first], ty);
            match ty.bits {
                64 => Number { high: words[first + 1], ..word },
                _ => unpack(word, lane % (32 / ty.bits), ty),
            }
        };
        (0..self.lanes).map(lane).collect()
    }

    pub fn store(&self, lanes: &[Number<'a>]) {
        let in_word = (32 / self.ty.bits).max(1) as usize;
        let words: Vec<Operand> =
            lanes.chunks(in_word).flat_map(|word| pack(word).words()).collect();
        for (index, data) in (0..).zip(words.chunks(WIDEST as usize / 4)) {
            let sources = [&[self.address.low], data].concat();
            let store = self.instruction(Opcode::St, index * WIDEST);
            self.address.code.push(Operation::new(store, &sources));
        }
    }

    fn bytes(&self) -> u32 {
        self.ty.bytes() * self.lanes
    }

    /// The instruction for the bytes from `offset` on.
    fn instruction(&self, opcode: Opcode, offset: u32) -> Instruction {
        let signed = self.ty.is_signed() && self.lanes == 1 && opcode != Opcode::St;
        let size = match (self.bytes(), signed) {
            (1, false) => Size::U8,
            (1, true) => Size::S8,
            (2, false) => Size::U16,
            (2, true) => Size::S16,
            (4, _) => Size::B32,
            (8, _) => Size::B64,
            _ => Size::B128,
        };
        let code =
            Instruction::new(opcode).with(field::SIZE, size).with(field::B_IMMEDIATE, offset);
        let space = match self.space {
            _ if opcode == Opcode::Ldc => return code,
            None => Space::Generic,
            Some(StateSpace::Shared) => Space::Shared,
            Some(StateSpace::Local) => Space::Local,
            Some(_) => Space::Global,
        };
        code.with(field::SPACE, space).with(field::VOLATILE, self.volatile)
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn space(&mut self) -> Option<StateSpace> {
        let addressable = |space: &_| !matches!(space, StateSpace::Register | StateSpace::Texture);
        self.modifiers.find(|word| StateSpace::named(word).filter(addressable))
    }

    fn required_space(&mut self) -> Lowered<StateSpace> {
        let names = ["global", "shared", "local", "const", "param"];
        self.space().ok_or_else(|| self.modifiers.missing(&names))
    }

    /// What an address in `space` lacks to be a generic one, unless it already is one.
    fn window(&self, space: StateSpace) -> Option<Number<'a>> {
        let literal = |address: u32| self.code.literal(address.into(), Type::U32);
        match space {
            StateSpace::Shared => Some(literal(abi::SHARED_WINDOW)),
            StateSpace::Local => Some(literal(abi::LOCAL_WINDOW)),
            StateSpace::Parameter => Some(self.launch_word(launch::LAUNCH_SEGMENT)),
            StateSpace::Constant => {
                Some(self.launch_word(launch::CONSTANT_SEGMENT) - literal(constant_address(0)))
            }
            _ => None,
        }
    }

    /// The word that operand `index` gives as an address in `space`.
    pub(super) fn address(
        &mut self,
        index: usize,
        space: Option<StateSpace>,
    ) -> Lowered<Number<'a>> {
        let (address, home) = match self.operand(index)? {
            Expression::Address(parts) if parts.len() == 1 => self.location(&parts[0])?,
            element @ Expression::Element { .. } => self.address_of(element)?,
            _ => return Err(self.expected("an address in brackets")),
        };
        let is_device_wide = |space| matches!(space, None | Some(StateSpace::Global));
        // The heap links its pieces by the hardware's own addresses, which are not pointers.
        let is_bare = !address.is_wide() && self.context.symbols.function().library.is_some();
        let address = match is_device_wide(home) && is_device_wide(space) && !is_bare {
            true => self.word_for(address.resize(64), space),
            false => address.lower(),
        };
        match (home, space) {
            (Some(home), None) => Ok(self.window(home).map_or(address, |window| address + window)),
            (Some(_), _) if home != space => Err(self.expected("a variable of its state space")),
            _ => Ok(address),
        }
    }

    /// A generic or global pointer's lower word, unless the access must fault for its upper one.
    fn word_for(&self, pointer: Number<'a>, space: Option<StateSpace>) -> Number<'a> {
        let word = Operation::linking(Link::Address, &[pointer.low, pointer.high])
            .with(field::SPACE, if space.is_some() { Space::Global } else { Space::Generic });
        self.code.compute(Operation { effect: Effect::Pure, ..word }, Type::U32)
    }

    fn access(&mut self, address: usize, ordering: &str) -> Lowered<Access<'a>> {
        let is_the_kernel_s = self.modifiers.has("param::entry");
        let (mut space, lanes) = (self.space(), self.lane_count());
        let ty = self.modifiers.ty(TYPES)?;
        let strength = self.modifiers.one_of(&["weak", "volatile", "relaxed", ordering]);
        let mut scope = None;
        if strength == Some("relaxed") || strength == Some(ordering) {
            scope = Some(self.modifiers.require(SCOPES)?).filter(|_| strength == Some(ordering));
            self.modifiers.take("mmio");
        }
        let volatile = strength.is_some_and(|word| word != "weak")
            | self.modifiers.one_of(&["cg", "cv"]).is_some();
        for group in HINTS {
            self.modifiers.one_of(group);
        }
        if self.modifiers.take("L2::cache_hint") {
            self.source(2, Type::U64)?;
        }
        let mut slice = None;
        if space == Some(StateSpace::Parameter) && !is_the_kernel_s {
            slice = self.slice(address)?;
            // A function's parameter that has an address is in local memory.
            if !self.context.symbols.function().is_kernel {
                space = Some(StateSpace::Local);
            }
        }
        let address = match slice {
            Some(_) => self.code.literal(0, Type::U32),
            None => self.address(address, space)?,
        };
        Ok(Access { space, ty, lanes, volatile, scope, address, slice })
    }

    pub(super) fn load(&mut self) -> Lowered {
        let unchanging = self.modifiers.take("nc") || self.modifiers.opcode == "ldu";
        let access = self.access(1, "acquire")?;
        if let Some(slice) = access.slice {
            for (lane, target) in (0..).zip(self.vector(0, access.lanes)?) {
                let number = self.read_slice(slice, lane, access.ty)?;
                self.write(&target, number)?;
            }
            return Ok(());
        }
        let lanes = access.load(unchanging);
        access.scope.inspect(|scope| self.order(scope));
        let targets = self.vector(0, access.lanes)?;
        targets.iter().zip(lanes).try_for_each(|(target, lane)| self.write(target, lane))
    }

    pub(super) fn store(&mut self) -> Lowered {
        let access = self.access(0, "release")?;
        let constant = matches!(access.space, Some(StateSpace::Constant | StateSpace::Parameter));
        if constant && access.slice.is_none() {
            return Err(self.error("a kernel cannot store to constants or to its parameters"));
        }
        let lanes = self.vector(1, access.lanes)?;
        let lanes = lanes.iter().map(|lane| self.read(lane, access.ty));
        let lanes = lanes.collect::<Lowered<Vec<_>>>()?;
        if let Some(slice) = access.slice {
            return (0..).zip(lanes).try_for_each(|(lane, new)| self.write_slice(slice, lane, new));
        }
        access.scope.inspect(|scope| self.order(scope));
        access.store(&lanes);
        Ok(())
    }

    pub(super) fn convert_address(&mut self) -> Lowered {
        let from_generic = self.modifiers.take("to");
        let space = self.required_space()?;
        let ty = self.modifiers.ty(&[&["u32", "u64"]])?;
        let [address] = self.sources(ty)?;
        let result = match self.window(space) {
            None => address,
            Some(window) if from_generic => (address.lower() - window).resize(64),
            Some(window) => self.pointer(address.lower() + window),
        };
        self.result(result, ty)
    }

    /// As on the card, an address is global unless it is shared, local or constant. So are a null
    /// pointer, the host's pointers and the address of a kernel's parameter.
    pub(super) fn test_space(&mut self) -> Lowered {
        let space = self.required_space()?;
        let pointer = self.operand(1)?;
        let pointer = self.location(pointer)?.0;
        let (code, symbols) = (self.code, &self.context.symbols);
        let within = |start: Number<'a>, bytes: usize| {
            let start = if pointer.is_wide() { self.pointer(start) } else { start };
            (pointer - start).unsigned().is(Compare::Lt, bytes as u64)
        };
        let windows = |first: u32, count: usize| {
            within(code.literal(first.into(), Type::U32), count << abi::WINDOW_BITS)
        };
        let is_constant = || {
            let bytes = symbols.layout.data.constant.size as usize;
            within(self.launch_word(launch::CONSTANT_SEGMENT), bytes)
        };
        let flag = match space {
            StateSpace::Shared => windows(abi::SHARED_WINDOW, 1),
            StateSpace::Local => windows(abi::LOCAL_WINDOW, 1),
            StateSpace::Constant => is_constant(),
            StateSpace::Parameter => {
                let bank = self.launch_word(launch::LAUNCH_SEGMENT);
                within(bank + u64::from(launch::PARAMETERS), symbols.parameter_bytes())
            }
            _ => code.combine(Combine::And, !windows(abi::SHARED_WINDOW, 2), !is_constant()),
        };
        self.result(code.number(flag, Type::PREDICATE), Type::PREDICATE)
    }

    /// The operand of `.L2::cache_hint`, which nothing reads.
    pub(super) fn cache_policy(&mut self) -> Lowered {
        let priorities =
            ["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"];
        self.modifiers.require(&["fractional"])?;
        self.modifiers.require(&priorities)?;
        self.modifiers.one_of(&priorities);
        let ty = self.modifiers.ty(&[&["b64"]])?;
        if self.statement.operands.len() > 1 {
            self.source(1, Type::F32)?;
        }
        self.result(self.code.literal(0, ty), ty)
    }

    /// A hint, which the hardware has no way to take.
    pub(super) fn prefetch(&mut self) -> Lowered {
        let space = self.space();
        self.modifiers.require(&["L1", "L2", "L2::evict_last", "L2::evict_normal"])?;
        self.address(0, space).map(drop)
    }
}
