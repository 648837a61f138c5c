//! Reads and writes an instruction's operands: registers, literals, vectors and addresses.

use heddle_isa::SourceError;
use heddle_isa::abi::launch;

use super::number::Number;
use super::{Lowered, Lowering};
use crate::data::constant_address;
use crate::ir::{Operand, Value};
use crate::ptx::{Expression, Kind, Meaning, StateSpace, Type, Variable};

/// The words of a scalar register, and its declared type.
type Register = ([Value; 2], Type);

fn is_sink(expression: &Expression) -> bool {
    matches!(expression, Expression::Name { name, .. } if name == "_")
}

fn lane(selector: &str) -> Option<u32> {
    let names = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];
    names.iter().position(|names| names.contains(&selector)).map(|lane| lane as u32)
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn look_up(&self, name: &str) -> Option<Meaning<'a>> {
        self.context.symbols.look_up(name, self.statement.scope, self.index)
    }

    pub(super) fn undeclared(&self, name: &str) -> SourceError {
        self.error(format!("`{name}` is not declared"))
    }

    pub(super) fn expected(&self, what: &str) -> SourceError {
        self.error(format!("an operand of `{}` must be {what}", self.statement.name))
    }

    /// The declaration of the register that `name` names, and its number in a range.
    fn declared_register(&self, name: &str) -> Option<(&'a Variable, u32)> {
        match self.look_up(name)? {
            Meaning::Variable(variable, number) if variable.space == StateSpace::Register => {
                Some((variable, number))
            }
            _ => None,
        }
    }

    /// The scalar register that an expression names, if it names a register at all.
    fn register(&mut self, expression: &Expression) -> Lowered<Option<Register>> {
        let Expression::Name { name, selector, .. } = expression else { return Ok(None) };
        let Some((variable, number)) = self.declared_register(name) else { return Ok(None) };
        if variable.ty.bits > 64 {
            return Err(self.error(format!("`{name}` has 128 bits, which is not supported")));
        }
        let lane = match selector {
            None if variable.lanes == 1 => 0,
            None => return Err(self.error(format!("`{name}` is a vector; choose a lane"))),
            Some(selector) => lane(selector)
                .filter(|&lane| lane < variable.lanes)
                .ok_or_else(|| self.error(format!("`{name}` has no lane `.{selector}`")))?,
        };
        Ok(Some((self.context.symbols.register(variable, number, lane), variable.ty)))
    }

    /// The words of every register that these operands name.
    pub(super) fn registers(&mut self, operands: &[Expression]) -> Vec<Value> {
        let words = |operand: &Expression| match operand {
            Expression::Name { name, selector, .. } => {
                let Some((variable, number)) = self.declared_register(name) else { return vec![] };
                let only = selector.as_deref().and_then(lane);
                let lanes = only.map_or(0..variable.lanes, |lane| lane..lane + 1);
                let words = lanes.map(|lane| self.context.symbols.register(variable, number, lane));
                let count = if variable.ty.bits > 32 { 2 } else { 1 };
                words.flat_map(|words| words.into_iter().take(count)).collect()
            }
            Expression::Element { index: inner, .. }
            | Expression::Not(inner)
            | Expression::Negated(inner) => self.registers(std::slice::from_ref(inner)),
            Expression::Pair(pair) => self.registers(&**pair),
            Expression::Vector(parts) | Expression::Address(parts) | Expression::List(parts) => {
                self.registers(parts)
            }
            _ => Vec::new(),
        };
        operands.iter().flat_map(words).collect()
    }

    /// Only loads, stores and conversions may use part of a wider register.
    fn check_width(&self, register: Type, wanted: Type) -> Lowered {
        let partial =
            matches!(self.modifiers.opcode, "ld" | "ldu" | "st" | "cvt" | "suld" | "sust");
        let holds = wanted != Type::PREDICATE && register.bits > wanted.bits;
        if register.bits == wanted.bits || partial && holds {
            return Ok(());
        }
        let describe = |ty: Type| match ty.kind {
            Kind::Predicate => "a predicate".to_owned(),
            _ => format!("a {}-bit register", ty.bits),
        };
        Err(self.expected(&format!("{}, not {}", describe(wanted), describe(register))))
    }

    fn contents(&self, (words, ty): Register) -> Number<'a> {
        let known = &self.context.body.known;
        let [low, high] = words.map(|word| known.get(&word).copied().unwrap_or(word.into()));
        Number { code: self.code, ty, low, high: if ty.bits > 32 { high } else { Operand::ZERO } }
    }

    /// Operand `index`, as a number.
    pub(super) fn source(&mut self, index: usize, ty: Type) -> Lowered<Number<'a>> {
        let expression = self.operand(index)?;
        self.read(expression, ty)
    }

    /// The operands after the destination, all of one type.
    pub(super) fn sources<const N: usize>(&mut self, ty: Type) -> Lowered<[Number<'a>; N]> {
        let mut numbers = [self.code.literal(0, ty); N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self.source(index + 1, ty)?;
        }
        Ok(numbers)
    }

    pub(super) fn read(&mut self, expression: &Expression, ty: Type) -> Lowered<Number<'a>> {
        if let Some(bits) = expression.literal(ty) {
            return Ok(self.code.literal(bits, ty));
        }
        if let Some(register) = self.register(expression)? {
            self.check_width(register.1, ty)?;
            return Ok(displaced(self.contents(register).cast(ty), expression));
        }
        match expression {
            Expression::Name { name, selector, .. } if self.look_up(name).is_none() => {
                let special = self.special(name, selector.as_deref())?;
                Ok(displaced(special.resize(ty.bits).cast(ty), expression))
            }
            Expression::Name { .. } | Expression::Element { .. } => {
                Ok(self.address_of(expression)?.0.cast(ty))
            }
            _ => Err(self.expected("a register or a literal of its type")),
        }
    }

    /// The address of a variable or function in its own space, and that space.
    pub(super) fn address_of(
        &mut self,
        expression: &Expression,
    ) -> Lowered<(Number<'a>, Option<StateSpace>)> {
        let (Expression::Name { name, .. } | Expression::Element { name, .. }) = expression else {
            return Err(self.expected("an address"));
        };
        let (variable, number) = match self.look_up(name).ok_or_else(|| self.undeclared(name))? {
            Meaning::Variable(variable, number) => (variable, number),
            Meaning::Function(index) => {
                return Ok((self.code.literal(index as u64 + 1, Type::U64), None));
            }
            _ => return Err(self.error(format!("`{name}` is a label, which has no address"))),
        };
        let word = |word| self.code.number(word, Type::U32);
        let mut space = variable.space;
        let start = if let Some((address, home)) = self.context.symbols.address(variable, number)? {
            space = home;
            word(address).resize(64)
        } else if let Some(offset) = self.context.symbols.layout.offset(variable) {
            match variable.space {
                StateSpace::Constant => {
                    self.code.literal(constant_address(offset).into(), Type::U64)
                }
                _ => self.pointer(self.launch_word(launch::GLOBAL_SEGMENT) + u64::from(offset)),
            }
        } else if variable.ty.kind == Kind::Opaque || variable.space == StateSpace::Texture {
            return Err(self.error(format!("`{name}` is a texture or surface reference, which is not supported; pass a texture object")));
        } else {
            return Err(self.error(format!("`{name}` has no definition in memory in this file")));
        };
        let address = match expression {
            Expression::Element { index, .. } => {
                let stride = u64::from(variable.ty.bytes() * variable.lanes);
                self.location(index)?.0.signed().resize(64).multiply_add(stride, start)
            }
            _ => displaced(start, expression),
        };
        Ok((address, Some(space)))
    }

    /// A register of either width, a literal or a variable, as an address; and a variable's space.
    pub(super) fn location(
        &mut self,
        expression: &Expression,
    ) -> Lowered<(Number<'a>, Option<StateSpace>)> {
        if let Some(bits) = expression.literal(Type::U64) {
            return Ok((self.code.literal(bits, Type::U64), None));
        }
        match self.register(expression)? {
            Some((_, ty)) if ty.bits < 16 => Err(self.expected("an address")),
            Some(register) => {
                Ok((displaced(self.contents(register).unsigned().extended(), expression), None))
            }
            None => self.address_of(expression),
        }
    }

    /// Operand `index`, as a flag.
    pub(super) fn source_flag(&mut self, index: usize) -> Lowered<Operand> {
        let expression = self.operand(index)?;
        self.read_flag(expression)
    }

    pub(super) fn read_flag(&mut self, expression: &Expression) -> Lowered<Operand> {
        match expression {
            Expression::Not(inner) => Ok(!self.read_flag(inner)?),
            Expression::Integer { bits, .. } => Ok(Operand::Immediate((*bits != 0).into())),
            _ => {
                let register = self.target(expression)?;
                self.check_width(register.1, Type::PREDICATE)?;
                Ok(self.contents(register).low)
            }
        }
    }

    /// An expression that can only be a register.
    fn target(&mut self, expression: &Expression) -> Lowered<Register> {
        match (self.register(expression)?, expression) {
            (Some(register), Expression::Name { offset: 0, .. }) => Ok(register),
            (None, Expression::Name { name, .. }) if self.look_up(name).is_none() => {
                Err(self.undeclared(name))
            }
            _ => Err(self.expected("a register")),
        }
    }

    /// Writes operand 0 with `number` as a `ty`.
    pub(super) fn result(&mut self, number: Number<'a>, ty: Type) -> Lowered {
        let expression = self.operand(0)?;
        self.write(expression, number.cast(ty))
    }

    /// A register that is wider than the number gets it extended.
    pub(super) fn write(&mut self, expression: &Expression, number: Number<'a>) -> Lowered {
        if !is_sink(expression) {
            let (words, ty) = self.target(expression)?;
            self.check_width(ty, number.ty)?;
            self.writes.extend(words.into_iter().zip(number.resize(ty.bits).words()));
        }
        Ok(())
    }

    pub(super) fn write_flag(&mut self, expression: &Expression, flag: Operand) -> Lowered {
        self.write(expression, self.code.number(flag, Type::PREDICATE))
    }

    /// The lanes of operand `index`: those between its braces, or those of a vector register.
    pub(super) fn lanes(&mut self, index: usize) -> Lowered<Vec<Expression>> {
        let expression = self.operand(index)?;
        Ok(match expression {
            Expression::Vector(lanes) => lanes.clone(),
            Expression::Name { name, selector: None, offset: 0 }
                if let Some((variable, _)) = self.declared_register(name)
                    && variable.lanes > 1 =>
            {
                let selectors = ["x", "y", "z", "w"].into_iter().take(variable.lanes as usize);
                let lane = |selector: &str| Expression::Name {
                    name: name.clone(),
                    selector: Some(selector.to_owned()),
                    offset: 0,
                };
                selectors.map(lane).collect()
            }
            _ => vec![expression.clone()],
        })
    }

    /// The lanes of operand `index`, of which there must be `count`.
    pub(super) fn vector(&mut self, index: usize, count: u32) -> Lowered<Vec<Expression>> {
        let lanes = self.lanes(index)?;
        match count {
            _ if lanes.len() == count as usize => Ok(lanes),
            1 => Err(self.expected("a scalar")),
            _ => Err(self.expected(&format!("a vector of {count}"))),
        }
    }
}

/// Adds the offset of `name + offset`.
fn displaced<'a>(number: Number<'a>, expression: &Expression) -> Number<'a> {
    match (expression, number.known()) {
        (&Expression::Name { offset, .. }, Some(bits)) => {
            number.code.literal(bits.wrapping_add_signed(offset), number.ty)
        }
        (&Expression::Name { offset, .. }, None) if offset != 0 => number + offset as u64,
        _ => number,
    }
}
