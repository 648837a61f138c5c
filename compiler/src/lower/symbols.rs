//! Gives registers and memory to the names that a routine uses.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use heddle_isa::abi::{self, launch};
use heddle_isa::{Kernel, Parameter};

use super::Lowered;
use super::builder::Builder;
use super::number::Number;
use super::sources::Sources;
use crate::data::Layout;
use crate::ir::{Class, Operand, Value};
use crate::limits;
use crate::ptx::{Expression, Function, Item, Kind, Meaning, StateSpace, Type, Unit, Variable};

/// One variable: the line and column of its declaration, and its number in a range.
type Key = (u32, u32, u32);

fn key(variable: &Variable, number: u32) -> Key {
    (variable.position.line, variable.position.column, number)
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

/// Where things have been put.
#[derive(Default)]
pub struct Places {
    /// The addresses of the kernel's parameters and of shared variables, each in its own space.
    addresses: HashMap<Key, u32>,
    /// Where each local variable and each copy of a register lies in its routine's frame.
    in_frames: HashMap<Key, u32>,
    /// The function of the PTX that each routine is, but for the compiler's own, which follow.
    pub functions: Vec<usize>,
    /// The lines that have a `brkpt`.
    pub breaks: HashSet<u32>,
}

impl Places {
    pub fn address(&self, variable: &Variable, number: u32) -> Option<u32> {
        self.addresses.get(&key(variable, number)).copied()
    }

    pub fn in_frame(&self, variable: &Variable, number: u32) -> Option<u32> {
        self.in_frames.get(&key(variable, number)).copied()
    }
}

/// What the routines of a kernel have in common.
#[derive(Default)]
pub struct Common {
    pub kernel: Kernel,
    pub places: Places,
    dynamic_alignment: u64,
    pub sources: Sources,
    /// How many statements, branch-table entries and words of arguments have been lowered.
    pub size: usize,
}

impl Common {
    pub fn new(function: &Function) -> Lowered<Self> {
        let (name, max_threads) = (function.name.clone(), function.max_threads);
        let mut kernel = Kernel { name, max_threads, ..Kernel::default() };
        let mut addresses = HashMap::new();
        let mut used = 0;
        for parameter in &function.signature.parameters {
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
        let places = Places { addresses, ..Places::default() };
        Ok(Self { kernel, places, dynamic_alignment: 1, ..Self::default() })
    }

    /// Describes the kernel, but for its code, registers and local memory.
    pub fn finish(mut self) -> (Kernel, Places) {
        let start = u64::from(self.kernel.shared_bytes).next_multiple_of(self.dynamic_alignment);
        self.kernel.shared_bytes = start as u32;
        let Sources { files, inlined, .. } = self.sources;
        (Kernel { files, inlined, ..self.kernel }, self.places)
    }
}

/// The local variables of a routine, or of a function inlined into it.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Their address, which is known once the routines that this one calls are compiled.
    pub base: Value,
    pub bytes: u32,
    pub alignment: u32,
    /// The frame that it lies after.
    parent: usize,
}

/// One copy of a function's body.
pub struct Instance<'a> {
    function: &'a Function,
    frame: usize,
    /// The words of each lane of each register, and of each parameter.
    registers: HashMap<(Key, u32), [Value; 2]>,
    /// The names whose addresses it uses other than to load or store a parameter.
    addressed: HashSet<&'a str>,
}

impl<'a> Instance<'a> {
    fn new(function: &'a Function, frame: usize) -> Self {
        let mut addressed = HashSet::new();
        for statement in &function.statements {
            for operand in &statement.operands {
                let operand = match operand {
                    Expression::Address(parts) if !statement.name.contains(".param") => {
                        parts.first()
                    }
                    _ => Some(operand),
                };
                if let Some(Expression::Name { name, .. } | Expression::Element { name, .. }) =
                    operand
                {
                    addressed.insert(name.as_str());
                }
            }
        }
        Self { function, frame, registers: HashMap::new(), addressed }
    }
}

pub struct Symbols<'a> {
    pub unit: &'a Unit,
    pub layout: &'a Layout,
    code: &'a Builder,
    pub common: &'a mut Common,
    is_kernel: bool,
    instance: Instance<'a>,
    frames: Vec<Frame>,
    /// Where each local variable lies in its frame.
    offsets: HashMap<(usize, Key), u32>,
    /// Where the words of registers are copied to in the frame, for a debugger.
    copies: HashMap<Value, u32>,
    /// Where dynamic shared memory starts, which is known once all static variables are.
    pub dynamic_shared: Value,
}

impl<'a> Symbols<'a> {
    pub fn new(
        unit: &'a Unit,
        layout: &'a Layout,
        function: &'a Function,
        code: &'a Builder,
        common: &'a mut Common,
    ) -> Self {
        Self {
            unit,
            layout,
            code,
            common,
            is_kernel: function.is_kernel,
            instance: Instance::new(function, 0),
            frames: vec![Frame {
                base: code.create(Class::Word),
                bytes: 0,
                alignment: 4,
                parent: 0,
            }],
            offsets: HashMap::new(),
            copies: HashMap::new(),
            dynamic_shared: code.create(Class::Word),
        }
    }

    pub fn function(&self) -> &'a Function {
        self.instance.function
    }

    /// Turns to a function that is inlined. Gives its caller, for [`Self::leave`].
    pub fn enter(&mut self, function: &'a Function) -> Instance<'a> {
        let (base, parent) = (self.code.create(Class::Word), self.instance.frame);
        self.frames.push(Frame { base, bytes: 0, alignment: 4, parent });
        std::mem::replace(&mut self.instance, Instance::new(function, self.frames.len() - 1))
    }

    pub fn leave(&mut self, caller: Instance<'a>) {
        self.instance = caller;
    }

    /// What `name` means to statement `index`, which is in `scope`.
    pub fn look_up(&self, name: &str, scope: usize, index: usize) -> Option<Meaning<'a>> {
        self.unit.look_up(self.function(), name, scope, index)
    }

    /// The lower and upper word of one lane of a register.
    pub fn register(&mut self, variable: &Variable, number: u32, lane: u32) -> [Value; 2] {
        let class = if variable.ty == Type::PREDICATE { Class::Flag } else { Class::Word };
        let entry = self.instance.registers.entry((key(variable, number), lane));
        *entry.or_insert_with(|| [self.code.create(class), self.code.create(class)])
    }

    /// Gives the register with this name a copy in local memory, if it is a number.
    pub fn keep_copy(&mut self, name: &str) -> Lowered {
        let Some(Meaning::Variable(variable, number)) =
            self.unit.look_up_in_body(self.function(), name)
        else {
            return Ok(());
        };
        let place = (0, key(variable, number));
        if variable.space == StateSpace::Register
            && variable.is_scalar()
            && !self.offsets.contains_key(&place)
        {
            let copy =
                Variable { bytes: 4 * variable.words() as u64, alignment: 4, ..variable.clone() };
            let limit = abi::MAX_LOCAL_BYTES as u64;
            let start = reserve(&mut self.frames[0].bytes, &copy, limit, "local memory")?;
            self.offsets.insert(place, start);
            let words = self.register(variable, number, 0).into_iter().take(variable.words());
            self.copies.extend(words.zip([start, start + 4]));
        }
        Ok(())
    }

    /// Stores a word that has just been written, if it has such a copy.
    pub fn update_copy(&self, word: Value) {
        if let Some(&offset) = self.copies.get(&word) {
            let address =
                self.code.number(self.frames[0].base.into(), Type::U32) + u64::from(offset);
            self.code.store_local(address.low, word.into());
        }
    }

    /// One word of a parameter that is not in memory.
    pub fn word(&mut self, variable: &Variable, number: u32, index: u32) -> Value {
        self.register(variable, number, index / 2)[index as usize % 2]
    }

    /// Whether a parameter is in local memory, as it must be to have an address.
    pub fn is_in_memory(&self, parameter: &Variable) -> bool {
        parameter.space == StateSpace::Parameter
            && self.instance.addressed.contains(parameter.name.as_str())
    }

    pub fn read_whole(&mut self, parameter: &Variable, number: u32) -> Lowered<Vec<Operand>> {
        let read = |index: u32| match self.is_in_memory(parameter) {
            true => {
                let address = self.local(parameter, number)? + u64::from(4 * index);
                Ok(self.code.load_local(address.low))
            }
            false => Ok(self.word(parameter, number, index).into()),
        };
        (0..parameter.words() as u32).map(read).collect()
    }

    pub fn write_whole(&mut self, parameter: &Variable, number: u32, words: &[Operand]) -> Lowered {
        for (index, &word) in (0..).zip(words) {
            if self.is_in_memory(parameter) {
                let address = self.local(parameter, number)? + u64::from(4 * index);
                self.code.store_local(address.low, word);
            } else {
                self.code.assign(&[(self.word(parameter, number, index), word)]);
            }
        }
        Ok(())
    }

    /// The address of a variable in local memory.
    fn local(&mut self, variable: &Variable, number: u32) -> Lowered<Number<'a>> {
        let is_global = matches!(self.unit.names.get(&variable.name),
            Some(&Item::Variable(index)) if self.unit.variables[index].position == variable.position);
        if is_global && !self.is_kernel {
            let message =
                format!("`{}` must be declared in the function that uses it", variable.name);
            return Err(variable.position.error(message));
        }
        let index = if is_global { 0 } else { self.instance.frame };
        let (frame, place) = (&mut self.frames[index], (index, key(variable, number)));
        if let Entry::Vacant(offset) = self.offsets.entry(place) {
            // Parameters are moved in whole words.
            let unit = if variable.space == StateSpace::Parameter { 4 } else { 1 };
            let limit = abi::MAX_LOCAL_BYTES as u64;
            frame.bytes = frame.bytes.next_multiple_of(unit);
            offset.insert(reserve(&mut frame.bytes, variable, limit, "local memory")?);
            frame.bytes = frame.bytes.next_multiple_of(unit);
            frame.alignment = frame.alignment.max(variable.alignment.min(limit) as u32);
        }
        Ok(self.code.number(frame.base.into(), Type::U32) + u64::from(self.offsets[&place]))
    }

    /// The address of one of the kernel's parameters.
    pub fn launch_address(&self, parameter: &Variable) -> Option<u32> {
        self.common.places.address(parameter, 0)
    }

    /// The address of a parameter or a shared or local variable, and its space; of any other, none.
    pub fn address(
        &mut self,
        variable: &Variable,
        number: u32,
    ) -> Lowered<Option<(Operand, StateSpace)>> {
        if let Some(address) = self.common.places.address(variable, number) {
            return Ok(Some((Operand::Immediate(address), variable.space)));
        }
        let Common { kernel, places, dynamic_alignment, .. } = &mut *self.common;
        Ok(Some(match variable.space {
            StateSpace::Shared if variable.external => {
                // Programs keep vectors in dynamic shared memory that they declared as bytes.
                *dynamic_alignment = variable.alignment.max(*dynamic_alignment).max(16);
                (self.dynamic_shared.into(), StateSpace::Shared)
            }
            StateSpace::Shared => {
                let used = &mut kernel.shared_bytes;
                let address = reserve(used, variable, limits::SHARED_BYTES, "shared memory")?;
                places.addresses.insert(key(variable, number), address);
                (Operand::Immediate(address), StateSpace::Shared)
            }
            StateSpace::Local | StateSpace::Parameter => {
                (self.local(variable, number)?.low, StateSpace::Local)
            }
            _ => return Ok(None),
        }))
    }

    pub fn parameter_bytes(&self) -> usize {
        self.common.kernel.parameters.last().map_or(0, |last| last.offset + last.size) as usize
    }

    /// Lays the frames out as one, in which functions that never run together share memory. It
    /// must be called with the builder in the first block.
    pub fn finish(self) -> Frame {
        let own = self.offsets.iter().filter(|((frame, _), _)| *frame == 0);
        self.common.places.in_frames.extend(own.map(|(&(_, key), &offset)| (key, offset)));
        let mut whole = self.frames[0];
        let mut ends = vec![whole.bytes];
        for frame in &self.frames[1..] {
            let start = ends[frame.parent].next_multiple_of(frame.alignment);
            ends.push(start + frame.bytes);
            whole.bytes = whole.bytes.max(start + frame.bytes);
            whole.alignment = whole.alignment.max(frame.alignment);
            let address = self.code.number(whole.base.into(), Type::U32) + u64::from(start);
            self.code.assign(&[(frame.base, address.low)]);
        }
        Frame { bytes: whole.bytes.next_multiple_of(4), ..whole }
    }
}
