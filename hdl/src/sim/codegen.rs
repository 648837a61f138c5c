//! Compiles one routine to machine code with Cranelift.
//!
//! Every value sits in a 32- or 64-bit register, with its unused high bits zero.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    AbiParam, Block, ExtFuncData, ExternalName, InstBuilder, MemFlagsData, SigRef, Signature, Type,
    UserExternalName, Value, types,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, ModuleReloc};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operators::{Operators, Word, type_for};
use super::routine::{Access, Instruction, Local, Reference};
use super::state::VECTOR;
use super::tasks::Test;

/// Enough for the constants that follow a function's code.
pub(super) const ALIGNMENT: u64 = 32;

const WORD: Type = types::I64;
const VECTOR_TYPE: Type = types::I8X16;
const VECTORS_A_TURN: usize = 4;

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
    ) -> Result<(Vec<u8>, Vec<ModuleReloc>), String> {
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
        let (code, calls) = (compiled.code_buffer().to_vec(), compiled.buffer.relocs().to_vec());
        // The last argument serves only for a place within the function itself, and there is none.
        let call = |it| ModuleReloc::from_mach_reloc(it, &self.context.func, FuncId::from_u32(0));
        Ok((code, calls.iter().map(call).collect()))
    }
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

impl<'a> Emitter<'a> {
    fn local(&self, local: Local) -> Word {
        self.locals[local as usize].expect("an operand is an instruction with a value")
    }

    fn operators(&mut self, width: usize) -> Operators<'_, 'a> {
        Operators { builder: &mut self.builder, kind: type_for(width) }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<Word> {
        let (value, width) = match *instruction {
            Instruction::Constant { value, width } => {
                return Some(Word {
                    value: self.operators(width).constant(value),
                    width,
                    constant: Some(value),
                });
            }
            Instruction::Compute { ref op, width, ref operands } => {
                let operands: SmallVec<[_; 4]> =
                    operands.iter().map(|&it| self.local(it)).collect();
                let widest = operands.iter().map(|it| it.width).fold(width, usize::max);
                (self.operators(widest).compute(op, width, &operands), width)
            }
            Instruction::Load(access) => {
                let (pointer, offset) = self.locate(access);
                (self.load(access.width, pointer, offset), access.width)
            }
            Instruction::LoadAt { offset, width } => {
                let offset = self.local(offset);
                let offset = self.operators(64).widen(offset);
                let pointer = self.builder.ins().iadd(self.state, offset);
                (self.load(width, pointer, 0), width)
            }
            Instruction::Copy { to, from, vectors } => (self.copy(to, from, vectors), VECTOR),
            _ => {
                self.statement(instruction);
                return None;
            }
        };
        Some(Word { value, width, constant: None })
    }

    fn statement(&mut self, instruction: &Instruction) {
        match *instruction {
            Instruction::Store { access, value } => {
                let ((pointer, offset), value) = (self.locate(access), self.local(value).value);
                let (ins, flags) = (self.builder.ins(), MemFlagsData::new().with_notrap());
                match access.width {
                    ..=8 => ins.istore8(flags, value, pointer, offset),
                    9..=16 => ins.istore16(flags, value, pointer, offset),
                    _ => ins.store(flags, value, pointer, offset),
                };
            }
            Instruction::If(tested, test) => {
                let (inside, after) = (self.builder.create_block(), self.builder.create_block());
                let tested = self.local(tested).value;
                let (condition, if_set, if_clear) = match test {
                    Test::AtLeast(1) => (tested, inside, after),
                    Test::Is(0) => (tested, after, inside),
                    Test::Is(value) => (
                        self.builder.ins().icmp_imm_u(IntCC::Equal, tested, i64::from(value)),
                        inside,
                        after,
                    ),
                    Test::AtLeast(value) => (
                        self.builder.ins().icmp_imm_u(
                            IntCC::UnsignedLessThan,
                            tested,
                            i64::from(value),
                        ),
                        after,
                        inside,
                    ),
                };
                self.builder.ins().brif(condition, if_set, &[], if_clear, &[]);
                // Most branches are not taken, and what is left of a routine without them lies in few cache lines.
                self.builder.set_cold_block(inside);
                self.builder.switch_to_block(inside);
                self.branches.push(after);
            }
            Instruction::End => {
                let after = self.branches.pop().expect("an end closes a branch");
                self.builder.ins().jump(after, &[]);
                self.builder.switch_to_block(after);
                self.bases.retain(|_, &mut (_, depth)| depth <= self.branches.len());
            }
            Instruction::Call { routine, record } => {
                let (pointer, offset) = self.address(record);
                let record = self.builder.ins().iadd_imm_s(pointer, i64::from(offset));
                let name = self
                    .builder
                    .func
                    .declare_imported_user_function(UserExternalName::new(0, routine as u32));
                let callee = self.builder.import_function(ExtFuncData {
                    name: ExternalName::user(name),
                    signature: self.signature,
                    colocated: true,
                    patchable: false,
                });
                self.builder.ins().call(callee, &[self.state, record]);
            }
            _ => unreachable!("{instruction:?} has a value"),
        }
    }

    /// Copies one vector, and gives those of the places in `alike` at which the byte was the same.
    fn copy_vector(&mut self, to: (Value, i32), from: (Value, i32), alike: Option<Value>) -> Value {
        let flags = MemFlagsData::new().with_notrap();
        let [old, new] =
            [to, from].map(|it| self.builder.ins().load(VECTOR_TYPE, flags, it.0, it.1));
        let same = self.builder.ins().icmp(IntCC::Equal, new, old);
        self.builder.ins().store(flags, new, to.0, to.1);
        alike.map_or(same, |earlier| self.builder.ins().band(earlier, same))
    }

    fn copy(&mut self, to: Reference, from: Reference, vectors: usize) -> Value {
        let [to, from] = [to, from].map(|it| self.address(it));
        let further =
            |(pointer, offset), vectors: usize| (pointer, offset + (vectors * VECTOR) as i32);
        // The first few come before the loop, so that it has whole turns left.
        let first = (vectors - 1) % VECTORS_A_TURN + 1;
        let copy_some = |own: &mut Self, [to, from]: [_; 2], count: usize, alike| {
            let copy = |alike, n| Some(own.copy_vector(further(to, n), further(from, n), alike));
            (0..count).fold(alike, copy).expect("there is a vector")
        };
        let mut alike = copy_some(self, [to, from], first, None);
        if vectors > first {
            let [turn, after] = [(); 2].map(|()| self.builder.create_block());
            let [done, earlier] =
                [WORD, VECTOR_TYPE].map(|kind| self.builder.append_block_param(turn, kind));
            let start = self.builder.ins().iconst(WORD, (first * VECTOR) as i64);
            self.builder.ins().jump(turn, &[start.into(), alike.into()]);
            self.builder.switch_to_block(turn);
            let places = [to, from]
                .map(|(pointer, offset)| (self.builder.ins().iadd(pointer, done), offset));
            alike = copy_some(self, places, VECTORS_A_TURN, Some(earlier));
            let done = self.builder.ins().iadd_imm_u(done, (VECTORS_A_TURN * VECTOR) as i64);
            let goes_on =
                self.builder.ins().icmp_imm_u(IntCC::NotEqual, done, (vectors * VECTOR) as i64);
            self.builder.ins().brif(goes_on, turn, &[done.into(), alike.into()], after, &[]);
            self.builder.switch_to_block(after);
        }
        let kept = self.builder.ins().vhigh_bits(types::I32, alike);
        self.builder.ins().bxor_imm_u(kept, (1 << VECTOR) - 1)
    }

    fn address(&mut self, reference: Reference) -> (Value, i32) {
        let Binding { base, offset } = self.bindings[reference as usize];
        let Some(base) = base else { return (self.state, offset) };
        let (pointer, _) = *self.bases.entry(base).or_insert_with(|| {
            let (flags, position) = (MemFlagsData::new().with_notrap(), (4 * base) as i32);
            let distance = self.builder.ins().sload32(flags, self.record, position);
            (self.builder.ins().iadd(self.state, distance), self.branches.len())
        });
        (pointer, offset)
    }

    fn locate(&mut self, access: Access) -> (Value, i32) {
        let (pointer, offset) = self.address(access.reference);
        let Some((index, stride)) = access.index else { return (pointer, offset) };
        let index = self.local(index);
        let index = self.operators(64).widen(index);
        let distance = match stride.is_power_of_two() {
            true => self.operators(64).shift_left(index, stride.ilog2() as usize),
            false => self.builder.ins().imul_imm_u(index, stride as i64),
        };
        (self.builder.ins().iadd(pointer, distance), offset)
    }

    fn load(&mut self, width: usize, pointer: Value, offset: i32) -> Value {
        let (ins, flags) = (self.builder.ins(), MemFlagsData::new().with_notrap());
        match width {
            ..=8 => ins.uload8(types::I32, flags, pointer, offset),
            9..=16 => ins.uload16(types::I32, flags, pointer, offset),
            _ => ins.load(type_for(width), flags, pointer, offset),
        }
    }
}
