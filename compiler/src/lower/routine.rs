//! Lowers a kernel and the functions that it calls, a statement at a time.

use std::collections::HashMap;
use std::rc::Rc;

use heddle_isa::{Kernel, Location};

use super::builder::Builder;
use super::call::Arena;
use super::fuse::{self, Fusions, Role};
use super::linkage::Linkage;
use super::modifiers::Modifiers;
use super::plan::{self, Plan};
use super::symbols::{Common, Frame, Places, Symbols};
use super::{Lowered, Lowering};
use crate::data::Layout;
use crate::debug::Dwarf;
use crate::ir::{self, Class, Operand, Value};
use crate::ptx::{Binding, Function, Library, Statement, Unit};
use crate::{Options, limits};

/// Code that is compiled on its own: the kernel, a function, or one of the compiler's.
pub struct Routine {
    /// What a call knows it by.
    pub number: usize,
    pub function: ir::Function,
    pub frame: Option<Frame>,
    pub is_recursive: bool,
    pub library: Option<Library>,
}

pub struct Program {
    /// Callees first and the kernel last. Those in one group call each other.
    pub groups: Vec<Vec<Routine>>,
    /// The kernel's description, but for its code, registers and local memory.
    pub kernel: Kernel,
    /// Local memory starts with this many bytes of stack, if there is recursion.
    pub stack_bytes: Option<u32>,
    /// Where the frames that are not on the stack may start.
    pub frames_start: u32,
}

/// What lasts from one statement of a routine to the next.
pub struct Context<'a> {
    pub code: &'a Builder,
    pub plan: &'a Plan<'a>,
    pub symbols: Symbols<'a>,
    pub body: Body<'a>,
    /// The condition code. As on NVIDIA's hardware, a subtraction sets it if it does not borrow.
    pub carry: Value,
    pub block: Option<[u32; 3]>,
    pub arena: Arena,
    pub sanitize: bool,
    pub debug: bool,
    fuses: bool,
    /// Only in a survey: what each of its markers stands for.
    pub roles: Option<Vec<Role>>,
}

/// What lasts through one function's statements.
#[derive(Default)]
pub struct Body<'a> {
    /// The block that starts at each labelled statement.
    pub labels: HashMap<usize, usize>,
    /// The literals in registers, since the last label.
    pub known: HashMap<Value, Operand>,
    /// The block that `ret` leads to.
    pub end: usize,
    pub fusions: Fusions<'a>,
    /// The call at which it is inlined, if it is.
    pub call: Location,
}

/// `dwarf` is given for a debugger.
pub fn lower(
    unit: &Unit,
    layout: &Layout,
    dwarf: Option<&Dwarf>,
    kernel: usize,
    options: &Options,
) -> Lowered<(Program, Places)> {
    let mut common = Common::new(&unit.functions[kernel])?;
    let plan = Plan::new(unit, kernel, options.optimise)?;
    let stack = options.stack_bytes.next_multiple_of(16);
    let stack_bytes = plan.is_recursive.contains(&true).then_some(stack);
    let start = stack_bytes.unwrap_or(0);
    let arena = Arena { start, end: start + if plan.allocates { 16 + stack } else { 0 } };
    let count = plan.groups.iter().map(Vec::len).sum();
    let registers = options.budget(&unit.functions[kernel]).most;
    let linkage = Rc::new(Linkage::new(registers, arena.end, count));

    // The kernel comes first, so that its variables and its errors do.
    let mut lowered = Vec::new();
    for &index in plan.groups.iter().flatten().rev() {
        let function = &unit.functions[index];
        let location = Location { line: function.position.line, ..Location::default() };
        let code = Builder::new(location, linkage.clone());
        let mut context = Context {
            code: &code,
            plan: &plan,
            symbols: Symbols::new(unit, layout, function, &code, &mut common),
            body: Body::default(),
            carry: code.create(Class::Flag),
            block: options.block,
            arena,
            sanitize: options.sanitize,
            debug: options.debug,
            fuses: options.fmad && !unit.is_debug,
            roles: None,
        };
        let mut registers = dwarf.into_iter().flat_map(|dwarf| dwarf.registers(index));
        registers.try_for_each(|name| context.symbols.keep_copy(name))?;
        let dynamic_shared = context.symbols.dynamic_shared;
        let frame = context.routine()?;
        lowered.push((code.finish(), frame, dynamic_shared));
    }

    let (kernel, mut places) = common.finish();
    places.functions = plan.groups.concat();
    let own = |(function, number)| {
        vec![Routine { number, function, frame: None, is_recursive: false, library: None }]
    };
    let mut groups: Vec<_> = linkage.library.take().into_iter().zip(count..).map(own).collect();
    for group in &plan.groups {
        let routine = |&index: &usize| {
            let (mut function, frame, dynamic_shared) = lowered.pop()?;
            function.preset(dynamic_shared, Operand::Immediate(kernel.shared_bytes));
            let (number, is_recursive) = (plan.routines[index]?, plan.is_recursive[index]);
            let library = unit.functions[index].library;
            Some(Routine { number, function, frame: Some(frame), is_recursive, library })
        };
        groups.push(group.iter().filter_map(routine).collect());
    }
    Ok((Program { groups, kernel, stack_bytes, frames_start: linkage.area_end.get() }, places))
}

/// Whether a kernel can come to call a function. One that cannot be compiled calls none.
pub fn reaches(unit: &Unit, kernel: usize, function: usize) -> bool {
    Plan::new(unit, kernel, false).is_ok_and(|plan| plan.routines[function].is_some())
}

impl<'a> Context<'a> {
    /// The context for a survey, which has code and names of its own.
    pub fn surveying<'b>(&'b self, code: &'b Builder, symbols: Symbols<'b>) -> Context<'b> {
        Context {
            code,
            plan: self.plan,
            symbols,
            body: Body::default(),
            carry: code.create(Class::Flag),
            block: None,
            arena: self.arena,
            sanitize: false,
            debug: self.debug,
            fuses: false,
            roles: Some(Vec::new()),
        }
    }

    /// The first block is left for what is known only at the end.
    fn routine(mut self) -> Lowered<Frame> {
        let (code, function, start) = (self.code, self.symbols.function(), self.code.location());
        let body = code.add_block();
        if function.is_kernel {
            code.enter(body);
            if self.plan.allocates {
                code.store_local(self.arena.top(), Operand::Immediate(self.arena.start + 16));
            }
            self.statements()?;
            code.exit();
        } else {
            let (caller, arguments) = code.start_routine(self.argument_words(function)?);
            code.enter(body);
            code.end_routine(caller, &self.function(&arguments)?);
        }
        code.locate(start);
        code.enter(0);
        let frame = self.symbols.finish();
        code.jump(body);
        Ok(frame)
    }

    /// Checks what a function takes and gives, and counts the words that it takes.
    fn argument_words(&self, function: &Function) -> Lowered<usize> {
        let signature = &function.signature;
        let mut words = 0;
        for variable in signature.parameters.iter().chain(&signature.results) {
            words += variable.words();
            variable.check_passable()?;
            if words > limits::PARAMETER_BYTES / 4 {
                let limit = limits::PARAMETER_BYTES;
                let message = format!("a function may take and give at most {limit} bytes");
                return Err(variable.position.error(message));
            }
        }
        Ok(signature.parameter_words())
    }

    /// Lowers a copy of a function here, and gives its results.
    pub fn inline(&mut self, callee: usize, arguments: &[Operand]) -> Lowered<Vec<Operand>> {
        let (function, location) = (&self.symbols.unit.functions[callee], self.code.location());
        self.argument_words(function)?;
        let (caller, body) = (self.symbols.enter(function), std::mem::take(&mut self.body));
        self.body.call = location;
        let results = self.function(arguments)?;
        self.symbols.leave(caller);
        self.body = body;
        self.code.locate(location);
        Ok(results)
    }

    pub fn function(&mut self, mut arguments: &[Operand]) -> Lowered<Vec<Operand>> {
        let function = self.symbols.function();
        for parameter in &function.signature.parameters {
            let words;
            (words, arguments) = arguments.split_at(parameter.words());
            self.symbols.write_whole(parameter, 0, words)?;
        }
        let top = plan::allocates(function).then(|| self.code.load_local(self.arena.top()));
        self.statements()?;
        top.into_iter().for_each(|top| self.code.store_local(self.arena.top(), top));
        let results = function.signature.results.iter();
        let results = results.map(|result| self.symbols.read_whole(result, 0));
        Ok(results.collect::<Lowered<Vec<_>>>()?.concat())
    }

    fn statements(&mut self) -> Lowered {
        let (code, function) = (self.code, self.symbols.function());
        let bindings = function.scopes.iter().flat_map(|scope| scope.names.values());
        let mut labelled: Vec<usize> = bindings
            .filter_map(|binding| if let Binding::Label(at) = binding { Some(*at) } else { None })
            .collect();
        labelled.sort_unstable();
        labelled.dedup();
        self.body.labels = labelled.into_iter().map(|at| (at, code.add_block())).collect();
        self.body.end = code.add_block();
        // A survey skips some mistakes, so its own error waits until the first has been looked for.
        let fusions = if self.fuses { fuse::survey(self) } else { Ok(Fusions::default()) };
        let surveyed = fusions.map(|fusions| self.body.fusions = fusions);

        for (index, statement) in function.statements.iter().enumerate() {
            self.pass_label(index);
            let sources = &mut self.symbols.common.sources;
            code.locate(sources.locate(self.symbols.unit, statement, self.body.call));
            self.statement(index, statement)?;
        }
        self.pass_label(function.statements.len());
        if !function.is_kernel {
            self.fall_into(self.body.end);
        }
        surveyed
    }

    fn pass_label(&mut self, index: usize) {
        if let Some(&block) = self.body.labels.get(&index) {
            self.fall_into(block);
        }
    }

    fn fall_into(&mut self, block: usize) {
        self.code.jump(block);
        self.code.enter(block);
        self.body.known = HashMap::new();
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
        let is_survey = lowering.context.roles.is_some();
        let mut guard = statement.guard.as_ref().map(|it| lowering.read_flag(it)).transpose()?;
        let selection = guard.take_if(|_| is_survey && lowering.is_guarded_by_selection());
        let mut after = None;
        if let Some(guard) = guard {
            let guarded = code.add_block();
            code.branch(guard, guarded);
            code.jump(*after.insert(code.add_block()));
            code.enter(guarded);
        }
        if is_survey {
            lowering.outline()?;
            selection.inspect(|&guard| lowering.select_writes(guard));
        } else {
            lowering.instruction()?;
            lowering.finish()?;
        }

        let writes = lowering.writes;
        code.assign(&writes);
        for (register, source) in writes {
            self.symbols.update_copy(register);
            match source {
                Operand::Immediate(_) => self.body.known.insert(register, source),
                _ => self.body.known.remove(&register),
            };
        }
        if let Some(after) = after {
            self.fall_into(after);
        }
        Ok(())
    }
}
