//! One thread at one moment: where it is, and what its names mean.

use std::rc::Rc;

use heddle_isa::debug::{Encoding, Home, Type, Variable};
use heddle_isa::{Predicate, Register, WARP_SIZE, abi};
use heddle_runtime::ElementType;
use heddle_verif::retrace::{Next, WarpView};

use super::code::Frame;
use super::expression::{Data, Ty, Value, World};
use super::history::History;
use super::location::is_named;

/// A thread of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub block: [u32; 3],
    /// In its block.
    pub number: u32,
}

impl Thread {
    pub fn new(block: [u32; 3], warp: u32, lane: u32) -> Self {
        Self { block, number: warp * WARP_SIZE as u32 + lane }
    }

    /// The lowest of some threads of the warp that issues an instruction.
    pub fn among(next: &Next, lanes: u32) -> Self {
        Self::new(next.block, next.index, lanes.trailing_zeros())
    }

    pub fn warp(self) -> u32 {
        self.number / WARP_SIZE as u32
    }

    pub fn lane(self) -> usize {
        self.number as usize % WARP_SIZE
    }

    /// Whether it is at this instruction.
    pub fn is_at(self, next: &Next) -> bool {
        (next.block, next.index) == (self.block, self.warp()) && next.active >> self.lane() & 1 != 0
    }
}

/// `(1, 0, 0)`.
pub fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

impl History {
    /// A thread's warp, from when it starts until the thread exits.
    pub fn warp_of(&self, thread: Thread) -> Option<WarpView<'_>> {
        self.machine
            .warp(thread.block, thread.warp())
            .filter(|it| it.live() >> thread.lane() & 1 != 0)
    }

    /// The functions that a thread is in, the innermost first. None if it is not running.
    pub fn frames(&self, thread: Thread) -> Vec<Frame<'_>> {
        let (Some(warp), lane) = (self.warp_of(thread), thread.lane()) else { return Vec::new() };
        let own = (warp.pc_of(lane), warp.register(abi::STACK_POINTER, lane));
        let callers = warp.calls(lane).iter().rev().map(|call| (call.pc, call.stack));
        [own]
            .into_iter()
            .chain(callers)
            .flat_map(|(pc, stack)| self.code().frames(pc, stack))
            .collect()
    }

    pub fn name_of(&self, thread: Thread) -> String {
        let index = self.begun().shape.thread_index(thread.number);
        format!("block {}, thread {}", triple(thread.block), triple(index))
    }
}

/// What a thread sees from one of its frames. Once it has exited, that is only global memory.
pub struct Sight<'a> {
    pub history: &'a History,
    pub thread: Thread,
    pub frame: Option<Frame<'a>>,
}

impl<'a> Sight<'a> {
    /// `frame` counts from the innermost.
    pub fn new(history: &'a History, thread: Thread, frame: usize) -> Self {
        Self { history, thread, frame: history.frames(thread).into_iter().nth(frame) }
    }

    pub fn world(&self) -> &(dyn World + 'a) {
        self
    }

    fn warp(&self) -> Result<WarpView<'a>, String> {
        let name = || self.history.name_of(self.thread);
        self.history.warp_of(self.thread).ok_or_else(|| format!("{} is not running", name()))
    }

    fn launch_word(&self, offset: u16) -> u32 {
        let bank = self.history.begun().launch.banks[usize::from(abi::LAUNCH_BANK)];
        let bytes = self.history.machine.read(bank + u32::from(offset), 4);
        bytes.and_then(|it| it.try_into().ok()).map_or(0, u32::from_le_bytes)
    }

    /// Those of its frame, the innermost first.
    pub fn variables(&self) -> impl Iterator<Item = &'a Variable> {
        self.frame.iter().flat_map(|frame| &frame.scopes).flat_map(|scope| &scope.variables)
    }

    pub fn value_of(&self, variable: &Variable) -> Result<Value, String> {
        let frame = self.frame.as_ref();
        let line =
            frame.and_then(|it| self.history.code().module_line(it.pc)).map_or(0, |it| it.number);
        let home = variable.homes.iter().find(|(lines, _)| lines.contains(&line));
        let data = match home.ok_or_else(|| format!("`{}` has no value here", variable.name))?.1 {
            Home::Local(address) => Data::At(abi::LOCAL_WINDOW.wrapping_add(address)),
            Home::Stack(offset) => {
                let stack = frame.map_or(0, |frame| frame.stack);
                Data::At(abi::LOCAL_WINDOW.wrapping_add(stack).wrapping_add(offset))
            }
            Home::Shared(address) => Data::At(abi::SHARED_WINDOW.wrapping_add(address)),
            Home::Constant(bank, offset) => {
                Data::At(self.history.begun().launch.banks[usize::from(bank)].wrapping_add(offset))
            }
            Home::Global(offset) => {
                Data::At(self.launch_word(abi::launch::GLOBAL_SEGMENT).wrapping_add(offset))
            }
            Home::Value(bits) => Data::Bits(bits.into()),
        };
        self.world().declared(variable.ty, |ty| Value { ty, data })
    }

    fn register(&self, name: &str) -> Result<Value, String> {
        let (warp, lane) = (self.warp()?, self.thread.lane());
        let (count, lower) = (self.history.begun().launch.registers, name.to_lowercase());
        match lower.split_at_checked(1).map(|(letter, digits)| (letter, digits.parse::<u8>())) {
            _ if lower == "pc" => Ok(Value::new(Ty::UNSIGNED, warp.pc_of(lane))),
            _ if lower == "lane" => Ok(Value::new(Ty::UNSIGNED, lane as u32)),
            Some(("r", Ok(number))) if u32::from(number) < count => {
                Ok(Value::new(Ty::INT, warp.register(Register(number), lane)))
            }
            Some(("p", Ok(number))) if usize::from(number) < Predicate::COUNT => {
                Ok(Value::new(Ty::BOOL, warp.predicate(Predicate(number)) >> lane & 1))
            }
            _ => Err(format!(
                "there is no `${name}`; this kernel has $r0 to $r{}, $p0 to $p{}, $pc and $lane",
                count.saturating_sub(1),
                Predicate::COUNT - 1
            )),
        }
    }

    /// A job's buffer, or a variable of the module for which the PTX gives no type.
    fn array(&self, name: &str) -> Option<Value> {
        let array = |element: Ty, length: u64, address| {
            let ty = Ty::Array(Rc::new(element), length.try_into().unwrap_or(u32::MAX));
            Value { ty, data: Data::At(address) }
        };
        if let Some(buffer) = self.history.past.buffers.iter().find(|buffer| buffer.name == name) {
            return Some(array(
                number_type(buffer.elements.0),
                buffer.elements.1,
                buffer.start.address(),
            ));
        }
        let (symbol, start) =
            self.history.begun().variables.iter().find(|it| is_named(&it.0.name, name))?;
        Some(array(Ty::INT, (symbol.size / 4).into(), start.address()))
    }

    fn unknown(&self, name: &str) -> String {
        let known = self
            .variables()
            .map(|it| &*it.name)
            .chain(self.history.past.buffers.iter().map(|it| &*it.name));
        match heddle_isa::nearest(name, known) {
            _ if self.history.code().scopes().is_empty() => format!(
                "there is no `{name}`, and this kernel's PTX does not describe its variables; build it with \
                 `nvcc -G`, or print a register such as `$r2`"
            ),
            _ if let Err(why) = self.warp() => format!("there is no `{name}`: {why}"),
            Some(nearest) => format!("there is no `{name}` here; did you mean `{nearest}`?"),
            None => format!("there is no `{name}` here; `info locals` shows what there is"),
        }
    }
}

fn number_type(element: ElementType) -> Ty {
    let encoding = match element.name().as_bytes()[0] {
        b'f' => Encoding::Float,
        b's' => Encoding::Signed,
        _ => Encoding::Unsigned,
    };
    Ty::Number(encoding, element.size() as u32)
}

impl World for Sight<'_> {
    fn look_up(&self, name: &str) -> Result<Value, String> {
        let of_file =
            self.history.code().scopes().iter().take(1).flat_map(|scope| &scope.variables);
        // The toolkit declares `threadIdx` and its like as variables that lie nowhere.
        let of_file = of_file.filter(|variable| !variable.homes.is_empty());
        if let Some(variable) = self.variables().chain(of_file).find(|it| it.name == name) {
            return self.value_of(variable);
        }
        let shape = self.history.begun().shape;
        Ok(match name {
            "threadIdx" => Value::index(shape.thread_index(self.thread.number)),
            "blockIdx" => Value::index(self.thread.block),
            "blockDim" => Value::index(shape.block),
            "gridDim" => Value::index(shape.grid),
            "warpSize" => Value::new(Ty::INT, WARP_SIZE as u32),
            "true" | "false" => Value::new(Ty::BOOL, name == "true"),
            _ if let Some(register) = name.strip_prefix('$') => self.register(register)?,
            _ => self.array(name).ok_or_else(|| self.unknown(name))?,
        })
    }

    fn read(&self, address: u32, count: usize) -> Result<Vec<u8>, String> {
        let launch = &self.history.begun().launch;
        let (bytes, memory) = match address {
            ..abi::SHARED_WINDOW => {
                (self.history.machine.read(address, count).map(<[u8]>::to_vec), None)
            }
            _ => {
                let memory = match address.checked_sub(abi::LOCAL_WINDOW) {
                    Some(offset) => (offset, "thread's", launch.local_bytes, "local"),
                    None => {
                        (address - abi::SHARED_WINDOW, "block's", launch.shared_bytes, "shared")
                    }
                };
                (self.warp()?.read(self.thread.lane(), address, count), Some(memory))
            }
        };
        bytes.ok_or_else(|| match memory {
            Some((offset, whose, size, space)) => {
                format!("that is byte {offset} of the {whose} {size} of {space} memory")
            }
            None => format!("there is no memory at {address:#x}"),
        })
    }

    fn bases(&self) -> (u32, u32) {
        (
            self.launch_word(abi::launch::POINTER_HIGH),
            self.launch_word(abi::launch::CONSTANT_SEGMENT),
        )
    }

    fn types(&self) -> &[Type] {
        self.history.begun().kernel.debug.as_ref().map_or(&[], |debug| &debug.types)
    }
}
