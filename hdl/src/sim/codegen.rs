//! Compiles one routine to machine code with Cranelift.
//!
//! Every value sits in a 64-bit register with its unused high bits zero.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    AbiParam, Block, InstBuilder, MemFlagsData, SigRef, Signature, Type, Value, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::program::FIRST_BASE;
use super::routine::{Access, Instruction, Local, Reference};
use super::state::mask;
use super::tasks::Test;
use crate::netlist::Op;

/// Enough for the constants that follow a function's code.
pub(super) const ALIGNMENT: u64 = 32;

const WORD: Type = types::I64;

/// An offset into the state, plus one of the record's bases if it differs from use to use.
pub(super) struct Binding {
    pub base: Option<usize>,
    pub offset: i32,
}

/// What one thread reuses from routine to routine.
pub(super) struct Workspace {
    context: Context,
    builder: FunctionBuilderContext,
}

impl Workspace {
    pub fn new() -> Self {
        Workspace { context: Context::new(), builder: FunctionBuilderContext::new() }
    }

    pub fn compile(
        &mut self,
        isa: &dyn TargetIsa,
        code: &[Instruction],
        bindings: &[Binding],
    ) -> Result<Vec<u8>, String> {
        self.context.clear();
        let mut signature = Signature::new(isa.default_call_conv());
        signature.params = vec![AbiParam::new(WORD); 2];
        self.context.func.signature = signature.clone();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let mut emitter = Emitter {
            state: builder.block_params(entry)[0],
            record: builder.block_params(entry)[1],
            signature: builder.import_signature(signature),
            builder,
            bindings,
            locals: Vec::with_capacity(code.len()),
            bases: FxHashMap::default(),
            branches: Vec::new(),
        };
        for instruction in code {
            let local = emitter.instruction(instruction);
            emitter.locals.push(local);
        }
        emitter.builder.ins().return_(&[]);
        emitter.builder.seal_all_blocks();
        emitter.builder.finalize(isa.frontend_config());
        let compiled = self
            .context
            .compile(isa, &mut Default::default())
            .map_err(|error| error.inner.to_string())?;
        assert!(compiled.buffer.relocs().is_empty(), "routines call only through records");
        Ok(compiled.code_buffer().to_vec())
    }
}

#[derive(Clone, Copy)]
struct Word {
    value: Value,
    width: usize,
    constant: Option<u64>,
}

struct Emitter<'a> {
    builder: FunctionBuilder<'a>,
    state: Value,
    record: Value,
    signature: SigRef,
    bindings: &'a [Binding],
    /// The value of each instruction so far, if it has one.
    locals: Vec<Option<Word>>,
    /// The pointer for each base that an open branch has loaded, and how many were open then.
    bases: FxHashMap<usize, (Value, usize)>,
    /// The block after each open branch.
    branches: Vec<Block>,
}

impl Emitter<'_> {
    fn local(&self, local: Local) -> Word {
        self.locals[local as usize].expect("an operand is an instruction with a value")
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<Word> {
        let (value, width) = match *instruction {
            Instruction::Constant { value, width } => {
                return Some(Word { value: self.constant(value), width, constant: Some(value) });
            }
            Instruction::Compute { ref op, width, ref operands } => {
                let operands: SmallVec<[_; 4]> =
                    operands.iter().map(|&it| self.local(it)).collect();
                (self.compute(op, width, &operands), width)
            }
            Instruction::Load(access) => {
                let (pointer, offset) = self.locate(access);
                (self.load(access.width, pointer, offset), access.width)
            }
            Instruction::LoadAt { offset, width } => {
                let offset = self.local(offset).value;
                let pointer = self.builder.ins().iadd(self.state, offset);
                (self.load(width, pointer, 0), width)
            }
            _ => {
                self.statement(instruction);
                return None;
            }
        };
        Some(Word { value, width, constant: None })
    }

    fn statement(&mut self, instruction: &Instruction) {
        match *instruction {
            Instruction::Store { access, value, condition } => {
                let (pointer, offset) = self.locate(access);
                let mut value = self.local(value).value;
                if let Some(condition) = condition.map(|it| self.local(it).value) {
                    let old = self.load(access.width, pointer, offset);
                    value = self.builder.ins().select(condition, value, old);
                }
                let (ins, flags) = (self.builder.ins(), MemFlagsData::new().with_notrap());
                match access.width {
                    ..=8 => ins.istore8(flags, value, pointer, offset),
                    9..=16 => ins.istore16(flags, value, pointer, offset),
                    17..=32 => ins.istore32(flags, value, pointer, offset),
                    _ => ins.store(flags, value, pointer, offset),
                };
            }
            Instruction::If(tested, test) => {
                let (inside, after) = (self.builder.create_block(), self.builder.create_block());
                let tested = self.local(tested).value;
                let (condition, if_set, if_clear) = match test {
                    Test::AtLeast(1) => (tested, inside, after),
                    Test::Is(0) => (tested, after, inside),
                    Test::Is(value) => {
                        (self.compare_with(IntCC::Equal, tested, value.into()), inside, after)
                    }
                    Test::AtLeast(value) => (
                        self.compare_with(IntCC::UnsignedLessThan, tested, value.into()),
                        after,
                        inside,
                    ),
                };
                self.builder.ins().brif(condition, if_set, &[], if_clear, &[]);
                self.builder.switch_to_block(inside);
                self.branches.push(after);
            }
            Instruction::End => {
                let after = self.branches.pop().expect("an end closes a branch");
                self.builder.ins().jump(after, &[]);
                self.builder.switch_to_block(after);
                self.bases.retain(|_, &mut (_, depth)| depth <= self.branches.len());
            }
            Instruction::Call { record, .. } => {
                let (pointer, offset) = self.address(record);
                let entry = self.load(64, pointer, offset);
                let record = self.builder.ins().iadd_imm_s(pointer, i64::from(offset));
                self.builder.ins().call_indirect(self.signature, entry, &[self.state, record]);
            }
            _ => unreachable!("{instruction:?} has a value"),
        }
    }

    fn address(&mut self, reference: Reference) -> (Value, i32) {
        let Binding { base, offset } = self.bindings[reference as usize];
        let Some(base) = base else { return (self.state, offset) };
        let (pointer, _) = *self.bases.entry(base).or_insert_with(|| {
            let (flags, position) =
                (MemFlagsData::new().with_notrap(), (FIRST_BASE + 4 * base) as i32);
            let distance = self.builder.ins().sload32(flags, self.record, position);
            (self.builder.ins().iadd(self.state, distance), self.branches.len())
        });
        (pointer, offset)
    }

    fn locate(&mut self, access: Access) -> (Value, i32) {
        let (pointer, offset) = self.address(access.reference);
        let Some((index, stride)) = access.index else { return (pointer, offset) };
        let index = self.local(index).value;
        let distance = match stride.is_power_of_two() {
            true => self.shift_left(index, stride.ilog2() as usize),
            false => self.builder.ins().imul_imm_u(index, stride as i64),
        };
        (self.builder.ins().iadd(pointer, distance), offset)
    }

    fn load(&mut self, width: usize, pointer: Value, offset: i32) -> Value {
        let (ins, flags) = (self.builder.ins(), MemFlagsData::new().with_notrap());
        match width {
            ..=8 => ins.uload8(WORD, flags, pointer, offset),
            9..=16 => ins.uload16(WORD, flags, pointer, offset),
            17..=32 => ins.uload32(flags, pointer, offset),
            _ => ins.load(WORD, flags, pointer, offset),
        }
    }

    fn constant(&mut self, value: u64) -> Value {
        self.builder.ins().iconst(WORD, value as i64)
    }

    fn compare_with(&mut self, relation: IntCC, value: Value, constant: u64) -> Value {
        self.builder.ins().icmp_imm_u(relation, value, constant as i64)
    }

    fn shift_left(&mut self, value: Value, amount: usize) -> Value {
        if amount == 0 { value } else { self.builder.ins().ishl_imm_u(value, amount as i64) }
    }

    fn shift_right(&mut self, value: Value, amount: usize) -> Value {
        if amount == 0 { value } else { self.builder.ins().ushr_imm_u(value, amount as i64) }
    }

    fn truncate(&mut self, value: Value, width: usize) -> Value {
        match width {
            64 => value,
            32 => {
                let low = self.builder.ins().ireduce(types::I32, value);
                self.builder.ins().uextend(WORD, low)
            }
            _ => self.builder.ins().band_imm_u(value, mask(width) as i64),
        }
    }

    fn signed(&mut self, word: Word) -> Value {
        match word.width {
            1 => self.builder.ins().ineg(word.value),
            8 | 16 | 32 => {
                let narrow = Type::int(word.width as u16).expect("the width is that of a type");
                let low = self.builder.ins().ireduce(narrow, word.value);
                self.builder.ins().sextend(WORD, low)
            }
            64 => word.value,
            width => {
                let high = self.shift_left(word.value, 64 - width);
                self.builder.ins().sshr_imm_u(high, 64 - width as i64)
            }
        }
    }

    fn compute(&mut self, op: &Op, width: usize, operands: &[Word]) -> Value {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (a, b) = (first.value, last.value);
        let ins = self.builder.ins();
        let (value, may_overflow) = match op {
            Op::Not => (ins.bxor_imm_u(a, mask(width) as i64), false),
            Op::And => (ins.band(a, b), false),
            Op::Or => (ins.bor(a, b), false),
            Op::Xor => (ins.bxor(a, b), false),
            Op::Add => (ins.iadd(a, b), true),
            Op::AddCarry => {
                let sum = ins.iadd(a, operands[1].value);
                (self.builder.ins().iadd(sum, b), true)
            }
            Op::Subtract => (ins.isub(a, b), true),
            Op::Multiply | Op::MultiplySigned => (ins.imul(a, b), true),
            Op::MultiplyHigh => (ins.umulhi(a, b), false),
            Op::ShiftLeft | Op::ShiftRight | Op::ShiftRightSigned => {
                (self.shift(op, first, last), *op != Op::ShiftRight)
            }
            Op::Equal | Op::Less | Op::LessSigned | Op::Any => {
                (self.compare(op, first, last), false)
            }
            Op::Parity => (ins.popcnt(a), true),
            Op::CountOnes => (ins.popcnt(a), false),
            Op::LeadingZeros => {
                let zeros = ins.clz(a);
                (self.builder.ins().iadd_imm_s(zeros, first.width as i64 - 64), false)
            }
            Op::TrailingZeros => {
                let stopped = ins.bor_imm_u(a, !mask(first.width) as i64);
                (self.builder.ins().ctz(stopped), false)
            }
            Op::Select => (ins.select(a, operands[1].value, b), false),
            Op::Choose => {
                let items = operands[1..operands.len() - 1].iter().enumerate();
                let pick = |rest, (position, item): (usize, &Word)| {
                    let chosen = self.compare_with(IntCC::Equal, a, position as u64);
                    self.builder.ins().select(chosen, item.value, rest)
                };
                (items.fold(b, pick), false)
            }
            Op::Slice(low) => (self.shift_right(a, *low), low + width < first.width),
            Op::Concat => (self.concat(operands), false),
            Op::SignExtend => (self.signed(first), true),
            Op::Reverse => {
                let reversed = ins.bitrev(a);
                (self.shift_right(reversed, 64 - width), false)
            }
            _ => unreachable!("{op:?} is loaded, not computed"),
        };
        if may_overflow { self.truncate(value, width) } else { value }
    }

    fn compare(&mut self, op: &Op, a: Word, b: Word) -> Value {
        let holds = match op {
            Op::Any => self.compare_with(IntCC::NotEqual, a.value, 0),
            Op::Equal => self.builder.ins().icmp(IntCC::Equal, a.value, b.value),
            Op::Less => self.builder.ins().icmp(IntCC::UnsignedLessThan, a.value, b.value),
            _ => {
                let (a, b) = (self.signed(a), self.signed(b));
                self.builder.ins().icmp(IntCC::SignedLessThan, a, b)
            }
        };
        self.builder.ins().uextend(WORD, holds)
    }

    /// The processor takes an amount modulo 64, so a wider one is checked.
    fn shift(&mut self, op: &Op, a: Word, amount: Word) -> Value {
        let too_far = (amount.width > 6)
            .then(|| self.compare_with(IntCC::UnsignedGreaterThan, amount.value, 63));
        let shifted = match op {
            Op::ShiftLeft => self.builder.ins().ishl(a.value, amount.value),
            Op::ShiftRight => self.builder.ins().ushr(a.value, amount.value),
            _ => {
                let (value, limit) = (self.signed(a), self.constant(63));
                let amount = too_far
                    .map_or(amount.value, |it| self.builder.ins().select(it, limit, amount.value));
                return self.builder.ins().sshr(value, amount);
            }
        };
        let zero = self.constant(0);
        too_far.map_or(shifted, |it| self.builder.ins().select(it, zero, shifted))
    }

    fn concat(&mut self, parts: &[Word]) -> Value {
        let (mut joined, mut constants, mut low) = (None, 0, 0);
        for part in parts {
            if let Some(constant) = part.constant {
                constants |= constant << low;
            } else {
                let placed = self.shift_left(part.value, low);
                joined = Some(joined.map_or(placed, |below| self.builder.ins().bor(below, placed)));
            }
            low += part.width;
        }
        let joined = joined.expect("a concatenation of constants is folded");
        if constants == 0 { joined } else { self.builder.ins().bor_imm_u(joined, constants as i64) }
    }
}
