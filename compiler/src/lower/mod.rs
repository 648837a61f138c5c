//! Turns a kernel's PTX into operations on words and flags.
//!
//! To add an instruction, give it a row in [`Lowering::instruction`] and a method that takes its
//! modifiers, reads its operands and writes its result. A modifier or operand that the method did
//! not take is an error.

mod bits;
mod builder;
mod compare;
mod control;
mod convert;
mod divide;
mod float;
mod integer;
mod memory;
mod modifiers;
mod number;
mod operands;
mod special;
mod symbols;

use std::collections::HashMap;

use builder::Builder;
use heddle_isa::{Kernel, Location, SourceError};
use modifiers::Modifiers;
use symbols::Symbols;

use crate::data::Layout;
use crate::ir::{self, Class, Operand, Value};
use crate::ptx::{Binding, Expression, Function, Statement, Unit};
use crate::{Options, limits};

type Lowered<T = ()> = Result<T, SourceError>;

/// What lasts from one statement of a kernel to the next.
struct Context<'a> {
    code: &'a Builder,
    symbols: Symbols<'a>,
    /// The block that starts at each labelled statement.
    labels: HashMap<usize, usize>,
    /// The literals in registers, since the last label.
    known: HashMap<Value, Operand>,
    /// The condition code. As on NVIDIA's hardware, a subtraction sets it if it does not borrow.
    carry: Value,
    block: Option<[u32; 3]>,
    /// How many statements and branch-table entries have been lowered.
    size: usize,
}

/// The lowering of one statement.
struct Lowering<'a, 'c> {
    context: &'c mut Context<'a>,
    code: &'a Builder,
    statement: &'a Statement,
    index: usize,
    modifiers: Modifiers<'a>,
    /// How many operands the instruction has looked for.
    operands_used: usize,
    /// Results, which reach their registers once every source has been read.
    writes: Vec<(Value, Operand)>,
}

/// Gives the kernel's operations, and its description without its code.
pub fn lower(
    unit: &Unit,
    layout: &Layout,
    function: &Function,
    options: &Options,
) -> Lowered<(ir::Function, Kernel)> {
    let start = Location { line: function.position.line, source: None };
    let code = Builder::new(start);
    let body = code.add_block();
    let bindings = function.scopes.iter().flat_map(|scope| scope.names.values());
    let mut labelled: Vec<usize> = bindings
        .filter_map(|binding| if let Binding::Label(at) = binding { Some(*at) } else { None })
        .collect();
    labelled.sort_unstable();
    labelled.dedup();
    let mut context = Context {
        code: &code,
        symbols: Symbols::new(unit, layout, function, &code)?,
        labels: labelled.into_iter().map(|at| (at, code.add_block())).collect(),
        known: HashMap::new(),
        carry: code.create(Class::Flag),
        block: options.block,
        size: 0,
    };

    code.enter(body);
    let mut files = Vec::new();
    let mut file_numbers = HashMap::new();
    for (index, statement) in function.statements.iter().enumerate() {
        context.pass_label(index);
        let source = statement.source.and_then(|(file, line)| {
            let path = unit.files.get(&file)?;
            let number = file_numbers.entry(file).or_insert_with(|| {
                files.push(path.clone());
                files.len() as u32 - 1
            });
            Some((*number, line))
        });
        code.locate(Location { line: statement.position.line, source });
        context.statement(index, statement)?;
    }
    context.pass_label(function.statements.len());
    code.exit();

    code.locate(start);
    code.enter(0);
    let kernel = Kernel { files, ..context.symbols.finish() };
    code.jump(body);
    Ok((code.finish(), kernel))
}

impl<'a> Context<'a> {
    fn pass_label(&mut self, index: usize) {
        if let Some(&block) = self.labels.get(&index) {
            self.fall_into(block);
        }
    }

    fn fall_into(&mut self, block: usize) {
        self.code.jump(block);
        self.code.enter(block);
        self.known = HashMap::new();
    }

    fn statement(&mut self, index: usize, statement: &'a Statement) -> Lowered {
        let code = self.code;
        let mut lowering = Lowering {
            context: self,
            code,
            statement,
            index,
            modifiers: Modifiers::new(statement)?,
            operands_used: 0,
            writes: Vec::new(),
        };
        lowering.count(1)?;
        // A guard becomes a branch around the instruction, which predication makes a guard again.
        let mut after = None;
        if let Some(guard) = &statement.guard {
            let guarded = code.add_block();
            code.branch(lowering.read_flag(guard)?, guarded);
            code.jump(*after.insert(code.add_block()));
            code.enter(guarded);
        }
        lowering.instruction()?;
        lowering.modifiers.finish()?;
        if statement.operands.len() > lowering.operands_used {
            let (name, count) = (&statement.name, lowering.operands_used);
            return Err(lowering.error(format!("`{name}` takes {count} operands")));
        }

        let writes = lowering.writes;
        code.assign(&writes);
        for (register, source) in writes {
            match source {
                Operand::Immediate(_) => self.known.insert(register, source),
                _ => self.known.remove(&register),
            };
        }
        if let Some(after) = after {
            self.fall_into(after);
        }
        Ok(())
    }
}

impl<'a> Lowering<'a, '_> {
    fn error(&self, message: impl Into<String>) -> SourceError {
        self.statement.position.error(message)
    }

    /// The instruction is valid PTX, perhaps, but uses `feature`.
    fn needs(&self, feature: &str) -> SourceError {
        self.error(format!("`{}` is not supported: it needs {feature}", self.statement.name))
    }

    /// Counts `more` toward the kernel's size.
    fn count(&mut self, more: usize) -> Lowered {
        self.context.size += more;
        let (limit, what) = if self.context.size > limits::STATEMENTS {
            (limits::STATEMENTS, "instructions")
        } else if self.code.operations() > limits::OPERATIONS {
            (limits::OPERATIONS, "operations once its instructions are expanded")
        } else {
            return Ok(());
        };
        Err(self.error(format!("the kernel is too large: it may have at most {limit} {what}")))
    }

    fn operand(&mut self, index: usize) -> Lowered<&'a Expression> {
        self.operands_used = self.operands_used.max(index + 1);
        let missing = || self.error(format!("`{}` needs more operands", self.statement.name));
        self.statement.operands.get(index).ok_or_else(missing)
    }

    fn instruction(&mut self) -> Lowered {
        let opcode = self.modifiers.opcode;
        let float = self.modifiers.has_float_type();
        match opcode {
            "add" | "sub" | "mul" | "mad" | "fma" if float => self.float_arithmetic(),
            "min" | "max" if float => self.float_extreme(),
            "abs" | "neg" if float => self.float_sign(),
            "div" if float => Err(self.needs("the special-function unit")),
            "copysign" => self.copy_sign(),
            "testp" => self.classify(),

            "add" | "sub" | "addc" | "subc" => self.add(),
            "mul" | "mad" | "madc" => self.multiply(),
            "mul24" | "mad24" => self.multiply_24(),
            "div" | "rem" => self.divide(),
            "min" | "max" => self.extreme(),
            "abs" | "neg" => self.sign(),
            "sad" => self.absolute_difference(),
            "dp4a" | "dp2a" => self.dot_product(),

            "and" | "or" | "xor" | "not" | "cnot" => self.logic(),
            "lop3" => self.truth_table(),
            "shl" | "shr" => self.shift(),
            "shf" => self.funnel_shift(),
            "popc" | "clz" | "brev" => self.whole_word(),
            "bfind" => self.find_top_bit(),
            "fns" => self.find_nth_bit(),
            "bfe" => self.extract_field(),
            "bfi" => self.insert_field(),
            "bmsk" | "szext" => self.mask(),
            "prmt" => self.permute(),

            "set" | "setp" => self.set(),
            "selp" | "slct" => self.select(),
            "mov" => self.mov(),
            "cvt" => self.convert(),

            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "cvta" => self.convert_address(),
            "isspacep" => self.test_space(),
            "prefetch" | "prefetchu" => self.prefetch(),
            "createpolicy" => self.cache_policy(),

            "bra" => self.branch(),
            "brx" => self.indexed_branch(),
            "ret" | "exit" | "trap" => self.stop(),
            "bar" | "barrier" => self.barrier(),
            "membar" | "fence" => self.fence(),

            "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => {
                Err(self.needs("the special-function unit"))
            }
            "call" | "alloca" | "stacksave" | "stackrestore" => Err(self.needs("calls")),
            "shfl" | "vote" | "match" | "activemask" | "redux" => {
                Err(self.needs("warp operations"))
            }
            "atom" | "red" => Err(self.needs("atomics")),
            "tex" | "tld4" | "txq" => Err(self.needs("the texture unit")),
            _ => {
                Err(self.error(format!("`{}` is not a supported instruction", self.statement.name)))
            }
        }
    }
}
