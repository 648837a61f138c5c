//! Calls, parameters and `alloca`.
//!
//! A pointer to a function is its number in the file, since data is shared by kernels that each
//! have their own code. A call through one is a choice among direct calls.

use heddle_isa::Opcode;
use heddle_isa::field::Compare;

use super::convert::unpack;
use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::{Operand, Operation};
use crate::ptx::{Expression, Meaning, StateSpace, Type, Variable};

/// Part of a function's parameter or of a call's, which is kept in registers.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    variable: &'a Variable,
    number: u32,
    offset: i64,
}

/// The memory that `alloca` takes from. Its first word is the address of the first free byte.
#[derive(Clone, Copy)]
pub struct Arena {
    pub start: u32,
    pub end: u32,
}

impl Arena {
    pub fn top(self) -> Operand {
        Operand::Immediate(self.start)
    }
}

impl<'a> Lowering<'a, '_> {
    /// The `.param` variable that an operand names, unless it is the kernel's.
    fn parameter(&self, expression: &Expression) -> Option<Slice<'a>> {
        let &Expression::Name { ref name, selector: None, offset } = expression else {
            return None;
        };
        let Meaning::Variable(variable, number) = self.look_up(name)? else { return None };
        let is_passed = variable.space == StateSpace::Parameter
            && self.context.symbols.launch_address(variable).is_none();
        is_passed.then_some(Slice { variable, number, offset })
    }

    /// What operand `index` addresses, if it is a parameter that is kept in registers.
    pub(super) fn slice(&mut self, index: usize) -> Lowered<Option<Slice<'a>>> {
        let Expression::Address(parts) = self.operand(index)? else { return Ok(None) };
        let slice = if let [only] = parts.as_slice() { self.parameter(only) } else { None };
        Ok(slice.filter(|slice| !self.context.symbols.is_in_memory(slice.variable)))
    }

    /// The register words that hold one lane of an access, and how many bytes lie below it.
    fn slice_words(&mut self, slice: Slice, lane: u32, ty: Type) -> Lowered<(Number<'a>, u32)> {
        let bytes = i64::from(ty.bytes());
        let start = slice.offset.saturating_add(i64::from(lane) * bytes);
        if start < 0 || start > slice.variable.bytes as i64 - bytes || start % bytes.min(4) != 0 {
            let name = &slice.variable.name;
            return Err(self.error(format!("this access is misaligned or outside `{name}`")));
        }
        let first = start as u32 / 4;
        let mut word = |index| self.context.symbols.word(slice.variable, slice.number, index);
        let words = [word(first).into(), word(first + 1).into()];
        Ok((self.code.numbers(&words, [ty.with_bits(ty.bits.max(32))])[0], start as u32 % 4))
    }

    pub(super) fn read_slice(&mut self, slice: Slice, lane: u32, ty: Type) -> Lowered<Number<'a>> {
        let (words, below) = self.slice_words(slice, lane, ty)?;
        Ok(if ty.bits < 32 { unpack(words.cast(ty), below / ty.bytes(), ty) } else { words })
    }

    pub(super) fn write_slice(&mut self, slice: Slice, lane: u32, new: Number<'a>) -> Lowered {
        let (words, below) = self.slice_words(slice, lane, new.ty)?;
        let shift = u64::from(8 * below);
        let new = match new.ty.bits {
            bits @ ..32 => words.blend(new.lower() << shift, ((1u64 << bits) - 1) << shift),
            _ => new,
        };
        self.code.set(words, new);
        Ok(())
    }

    /// Checks the arguments or results of a call against their declarations.
    fn check_list(&mut self, given: &[Expression], declared: &[Variable], what: &str) -> Lowered {
        if given.len() != declared.len() {
            let (given, declared) = (given.len(), declared.len());
            return Err(self.error(format!("the call has {given} {what}, not {declared}")));
        }
        for (given, declared) in given.iter().zip(declared) {
            declared.check_passable()?;
            self.count(declared.words())?;
            let fits = match self.parameter(given) {
                Some(slice) => slice.offset == 0 && slice.variable.words() == declared.words(),
                None => declared.is_scalar(),
            };
            if !fits {
                let (name, bytes) = (&declared.name, declared.bytes);
                return Err(self.error(format!("`{name}` needs a `.param` of {bytes} bytes")));
            }
        }
        Ok(())
    }

    pub(super) fn call(&mut self) -> Lowered {
        self.modifiers.take("uni");
        self.operands_used = self.statement.operands.len();
        let call = self.context.plan.call(self.context.symbols.function(), self.index)?;
        self.check_list(call.arguments, &call.signature.parameters, "arguments")?;
        self.check_list(call.results, &call.signature.results, "results")?;

        let mut arguments = Vec::new();
        for (given, declared) in call.arguments.iter().zip(&call.signature.parameters) {
            match self.parameter(given) {
                Some(Slice { variable, number, .. }) => {
                    arguments.extend(self.context.symbols.read_whole(variable, number)?);
                }
                None => arguments.extend(self.read(given, declared.ty)?.words()),
            }
        }
        let count = call.signature.results.iter().map(Variable::words).sum();
        let results = match call.pointer {
            Some(pointer) => {
                let pointer = self.location(pointer)?.0.lower();
                self.call_through(pointer, &call.callees, &arguments, count)?
            }
            None => self.call_directly(call.callees[0], &arguments, count)?,
        };

        let mut results = results.as_slice();
        for (given, declared) in call.results.iter().zip(&call.signature.results) {
            let words;
            (words, results) = results.split_at(declared.words());
            match self.parameter(given) {
                Some(Slice { variable, number, .. }) => {
                    self.context.symbols.write_whole(variable, number, words)?;
                }
                None => self.write(given, self.code.numbers(words, [declared.ty])[0])?,
            }
        }
        Ok(())
    }

    fn call_directly(
        &mut self,
        callee: usize,
        arguments: &[Operand],
        results: usize,
    ) -> Lowered<Vec<Operand>> {
        self.count(arguments.len() + results)?;
        match self.context.plan.routines[callee] {
            Some(routine) => Ok(self.code.call(routine, arguments, results)),
            None => self.context.inline(callee, arguments),
        }
    }

    /// A pointer to none of the callees traps.
    fn call_through(
        &mut self,
        pointer: Number<'a>,
        callees: &[usize],
        arguments: &[Operand],
        count: usize,
    ) -> Lowered<Vec<Operand>> {
        let code = self.code;
        let results: Vec<Number> = (0..count).map(|_| code.variable(Type::U32)).collect();
        let [first, stray, after] = [(); 3].map(|()| code.add_block());
        code.jump(first);
        let mut pending = vec![(first, callees)];
        while let Some((block, callees)) = pending.pop() {
            code.enter(block);
            match callees {
                [] => code.jump(stray),
                &[callee] => {
                    code.branch(pointer.is(Compare::Ne, callee as u64 + 1), stray);
                    let words = self.call_directly(callee, arguments, count)?;
                    for (&result, word) in results.iter().zip(words) {
                        code.set(result, code.number(word, Type::U32));
                    }
                    code.jump(after);
                }
                _ => {
                    let (lower, upper) = callees.split_at(callees.len() / 2);
                    let blocks = [(); 2].map(|()| code.add_block());
                    code.branch(pointer.is(Compare::Gt, upper[0] as u64), blocks[1]);
                    code.jump(blocks[0]);
                    pending.extend([(blocks[1], upper), (blocks[0], lower)]);
                }
            }
        }
        code.enter(stray);
        code.push(Operation::of(Opcode::Trap, &[]));
        code.exit();
        code.enter(after);
        Ok(results.iter().map(|result| result.low).collect())
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub(super) fn allocate(&mut self) -> Lowered {
        let (code, arena) = (self.code, self.context.arena);
        let ty = self.modifiers.ty(&[&["u32", "u64"]])?;
        if self.modifiers.opcode == "stackrestore" {
            code.store_local(arena.top(), self.source(0, ty)?.low);
            return Ok(());
        }
        let mut top = code.number(code.load_local(arena.top()), Type::U32);
        if self.modifiers.opcode == "alloca" {
            let alignment = match self.statement.operands.len() {
                ..3 => Some(8),
                _ => self.source(2, Type::U32)?.known(),
            };
            let alignment = alignment.filter(|&bytes| bytes.is_power_of_two() && bytes <= 1 << 23);
            let alignment = alignment.ok_or_else(|| self.expected("a power of two"))?.max(8);
            top = (top + (alignment - 1)) & !(alignment - 1);
            let end = top + self.source(1, ty)?.min(u64::from(arena.end)).lower();
            let fits = code.add_block();
            code.branch(end.is(Compare::Le, u64::from(arena.end)), fits);
            code.push(Operation::of(Opcode::Overflow, &[]));
            code.exit();
            code.enter(fits);
            code.store_local(arena.top(), end.low);
        }
        self.result(top.resize(ty.bits), ty)
    }
}
