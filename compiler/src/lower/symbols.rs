//! Resolves names through a kernel's scopes, and gives registers and memory to those it uses.

use std::collections::HashMap;

use heddle_isa::abi::{self, launch};
use heddle_isa::{Kernel, Parameter};

use super::Lowered;
use super::builder::Builder;
use crate::data::Layout;
use crate::ir::{Class, Operand, Value};
use crate::limits;
use crate::ptx::{Binding, Function, Item, Kind, StateSpace, Type, Unit, Variable};

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    /// With its number, if it was declared as `name<N>`.
    Variable(&'a Variable, u32),
    Label(usize),
    /// With the scope in which to look for the labels.
    BranchTargets(&'a [String], usize),
    Function(usize),
}

/// One variable: the line and column of its declaration, and its number in a range.
type Key = (u32, u32, u32);

fn key(variable: &Variable, number: u32) -> Key {
    (variable.position.line, variable.position.column, number)
}

pub struct Symbols<'a> {
    unit: &'a Unit,
    pub layout: &'a Layout,
    function: &'a Function,
    code: &'a Builder,
    /// The words of each lane of each register.
    registers: HashMap<(Key, u32), [Value; 2]>,
    /// The addresses of parameters and of shared and local variables, each in its own space.
    addresses: HashMap<Key, u32>,
    /// Where dynamic shared memory starts, which is known once all static variables are.
    dynamic_shared: Value,
    dynamic_alignment: u64,
    kernel: Kernel,
}

/// Places a variable after the `used` bytes of a space.
fn reserve(used: &mut u32, variable: &Variable, limit: u64, what: &str) -> Lowered<u32> {
    let start = u64::from(*used).next_multiple_of(variable.alignment);
    if start + variable.bytes > limit {
        let message = format!("`{}` takes the kernel's {what} past {limit} bytes", variable.name);
        return Err(variable.position.error(message));
    }
    *used = (start + variable.bytes) as u32;
    Ok(start as u32)
}

impl<'a> Symbols<'a> {
    pub fn new(
        unit: &'a Unit,
        layout: &'a Layout,
        function: &'a Function,
        code: &'a Builder,
    ) -> Lowered<Self> {
        let (name, max_threads) = (function.name.clone(), function.max_threads);
        let mut kernel = Kernel { name, max_threads, ..Kernel::default() };
        let mut addresses = HashMap::new();
        let mut used = 0;
        for parameter in &function.parameters {
            if parameter.space != StateSpace::Parameter {
                return Err(parameter.position.error("a kernel's parameters must be `.param`"));
            }
            let limit = launch::MAX_PARAMETER_BYTES as u64;
            let offset = reserve(&mut used, parameter, limit, "parameters")?;
            let size = parameter.bytes as u32;
            let float = parameter.ty.kind == Kind::Float && size == parameter.ty.bytes();
            kernel.parameters.push(Parameter { offset, size, float });
            addresses.insert(key(parameter, 0), u32::from(launch::PARAMETERS) + offset);
        }
        Ok(Self {
            unit,
            layout,
            function,
            code,
            registers: HashMap::new(),
            addresses,
            dynamic_shared: code.create(Class::Word),
            dynamic_alignment: 1,
            kernel,
        })
    }

    /// What `name` means to statement `index`, which is in `scope`.
    pub fn look_up(&self, name: &str, scope: usize, index: usize) -> Option<Meaning<'a>> {
        let scopes = &self.function.scopes;
        for scope in std::iter::successors(Some(scope), |&scope| scopes[scope].parent) {
            match scopes[scope].names.get(name) {
                Some(Binding::Variable { variable, from }) if *from <= index => {
                    return Some(Meaning::Variable(variable, 0));
                }
                Some(Binding::Label(at)) => return Some(Meaning::Label(*at)),
                Some(Binding::BranchTargets(labels)) => {
                    return Some(Meaning::BranchTargets(labels, scope));
                }
                _ => {}
            }
            // The stem of a range may itself end in digits.
            let digits = name.bytes().rev().take(8).take_while(u8::is_ascii_digit).count();
            for (stem, number) in (1..=digits).map(|length| name.split_at(name.len() - length)) {
                if let Some(Binding::Variable { variable, from }) = scopes[scope].ranges.get(stem)
                    && let Ok(number) = number.parse()
                    && *from <= index
                    && Some(number) < variable.range
                {
                    return Some(Meaning::Variable(variable, number));
                }
            }
        }
        Some(match *self.unit.names.get(name)? {
            Item::Variable(index) => Meaning::Variable(&self.unit.variables[index], 0),
            Item::Function(index) => Meaning::Function(index),
        })
    }

    /// The lower and upper word of one lane of a register.
    pub fn register(&mut self, variable: &Variable, number: u32, lane: u32) -> [Value; 2] {
        let class = if variable.ty == Type::PREDICATE { Class::Flag } else { Class::Word };
        let entry = self.registers.entry((key(variable, number), lane));
        *entry.or_insert_with(|| [self.code.create(class), self.code.create(class)])
    }

    /// The address of a kernel parameter or a shared or local variable; of any other, none.
    pub fn address(&mut self, variable: &Variable, number: u32) -> Lowered<Option<Operand>> {
        if let Some(&address) = self.addresses.get(&key(variable, number)) {
            return Ok(Some(Operand::Immediate(address)));
        }
        let Kernel { shared_bytes, local_bytes, .. } = &mut self.kernel;
        let address = match variable.space {
            StateSpace::Shared if variable.external => {
                // Programs keep vectors in dynamic shared memory that they declared as bytes.
                self.dynamic_alignment = self.dynamic_alignment.max(variable.alignment).max(16);
                return Ok(Some(self.dynamic_shared.into()));
            }
            StateSpace::Shared => {
                reserve(shared_bytes, variable, limits::SHARED_BYTES, "shared memory")?
            }
            StateSpace::Local => {
                reserve(local_bytes, variable, abi::MAX_LOCAL_BYTES as u64, "local memory")?
            }
            _ => return Ok(None),
        };
        self.addresses.insert(key(variable, number), address);
        Ok(Some(Operand::Immediate(address)))
    }

    pub fn parameter_bytes(&self) -> usize {
        self.kernel.parameters.last().map_or(0, |last| last.offset + last.size) as usize
    }

    /// Describes the kernel. It must be called with the builder in the first block.
    pub fn finish(mut self) -> Kernel {
        let start = u64::from(self.kernel.shared_bytes).next_multiple_of(self.dynamic_alignment);
        self.kernel.shared_bytes = start as u32;
        self.kernel.local_bytes = self.kernel.local_bytes.next_multiple_of(4);
        self.code.assign(&[(self.dynamic_shared, Operand::Immediate(start as u32))]);
        self.kernel
    }
}
