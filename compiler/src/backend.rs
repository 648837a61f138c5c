//! Takes each routine through the passes, callees first.
//!
//! A routine that cannot call itself runs at most once at a time in a thread, so its frame has a
//! fixed address: just above the frames of all that it calls. Only recursion uses the stack.

use heddle_isa::{Kernel, Opcode, Predicate, SourceError, abi};

use crate::allocate::{self, Allocation, Budget, RETURN_ADDRESS};
use crate::debug::Placed;
use crate::emit::{self, Code, Manner};
use crate::ir::{Footprint, Function, Operand, Operation};
use crate::lower::{Program, Routine};
use crate::select::{self, Literals};
use crate::{
    Options, coalesce, converge, flow, link, optimise, pointers, predicate, schedule, ssa,
};

/// Room for the four aligned vectors of a guarded `mma`, beside a stack pointer.
const PRODUCT_REGISTERS: u32 = 20;

/// The local memory below the end of a routine's frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    bytes: u32,
    spill_bytes: u32,
}

struct Backend<'a> {
    options: &'a Options,
    budget: Budget,
    literals: Literals,
    /// The number of the kernel, which every thread of a warp starts together.
    kernel: usize,
    frames_start: u32,
    /// What the frames on the stack are multiples of.
    stack_alignment: u32,
    /// By the number of the routine, as are the next three.
    footprints: Vec<Footprint>,
    extents: Vec<Extent>,
    code: Vec<Code>,
    placed: Vec<Placed>,
}

/// Also says where each routine has gone.
pub fn compile(
    program: Program,
    budget: Budget,
    options: &Options,
) -> Result<(Kernel, Vec<Placed>), SourceError> {
    let Program { groups, mut kernel, stack_bytes, frames_start } = program;
    let order: Vec<usize> = groups.iter().flatten().map(|routine| routine.number).collect();
    let stacked = groups.iter().flatten().filter(|routine| routine.is_recursive);
    let alignments = stacked.filter_map(|routine| routine.frame).map(|frame| frame.alignment);
    let mut backend = Backend {
        options,
        budget: Budget { reserved: stack_bytes.is_some().into(), ..budget },
        literals: Literals::default(),
        kernel: order[order.len() - 1],
        frames_start,
        stack_alignment: alignments.max().unwrap_or(1),
        footprints: vec![Footprint::default(); order.len()],
        extents: vec![Extent::default(); order.len()],
        code: order.iter().map(|_| Code::default()).collect(),
        placed: vec![Placed::default(); order.len()],
    };
    let location = groups[groups.len() - 1][0].function.location;
    groups.into_iter().try_for_each(|group| backend.group(group))?;

    Extent { bytes: kernel.local_bytes, spill_bytes: kernel.spill_bytes } =
        backend.extents[backend.kernel];
    kernel.registers = backend.footprints[backend.kernel].registers;
    kernel.literals = backend.literals.words;
    let stack_top = stack_bytes.map(|bytes| bytes - bytes % backend.stack_alignment);
    let ranges = link::link(backend.code, &order, stack_top, location, &mut kernel)?;
    backend.placed.iter_mut().zip(ranges).for_each(|(placed, pcs)| placed.pcs = pcs);
    Ok((kernel, backend.placed))
}

impl Backend<'_> {
    /// Compiles routines that call each other, or one that does not.
    fn group(&mut self, group: Vec<Routine>) -> Result<(), SourceError> {
        let operations = || group.iter().flat_map(|routine| routine.function.operations());
        let callees = operations().filter_map(Operation::callee);
        let start = Extent { bytes: self.frames_start, spill_bytes: 0 };
        let below = callees.map(|callee| self.extents[callee]).fold(start, Extent::max);
        let library = group[0].library;
        let polls = operations().any(|operation| operation.polls(&self.footprints));
        let stalls = polls || operations().any(|operation| operation.stalls(&self.footprints));
        let (polls, stalls) = library.map_or((polls, stalls), |library| (library.polls, false));

        // Until they are compiled, the members must take each other to change every register.
        let numbers: Vec<usize> = group.iter().map(|routine| routine.number).collect();
        let (registers, predicates) = (self.budget.most, Predicate::COUNT as u32);
        let unknown = Footprint { registers, predicates, polls, stalls };
        numbers.iter().for_each(|&number| self.footprints[number] = unknown);

        let mut whole = Footprint { registers: 0, predicates: 0, ..unknown };
        let mut change = |registers: u32, predicates: u32| {
            whole.registers = whole.registers.max(registers);
            whole.predicates = whole.predicates.max(predicates);
        };
        for routine in group {
            let (number, is_recursive) = (routine.number, routine.is_recursive);
            let allocation = self.routine(routine, below)?;
            change(allocation.registers, allocation.predicates);
            if number != self.kernel {
                // A predicate tests for overflow.
                change(u32::from(RETURN_ADDRESS.0) + 1, is_recursive.into());
            }
            for (_, callee) in &self.code[number].calls {
                if !numbers.contains(callee) {
                    change(self.footprints[*callee].registers, self.footprints[*callee].predicates);
                }
            }
        }
        numbers.iter().for_each(|&number| self.footprints[number] = whole);
        Ok(())
    }

    fn routine(&mut self, routine: Routine, below: Extent) -> Result<Allocation, SourceError> {
        let Routine { number, mut function, frame, is_recursive, library } = routine;
        let (bytes, alignment) = frame.map_or((0, 4), |frame| (frame.bytes, frame.alignment));
        let start = if is_recursive { 0 } else { below.bytes.next_multiple_of(alignment) };
        let (base, address) = match is_recursive {
            true => (Operand::Stack, Operand::Stack),
            false => (Operand::ZERO, Operand::Immediate(start)),
        };
        self.placed[number].frame = (!is_recursive).then_some(start);
        frame.into_iter().for_each(|frame| function.preset(frame.base, address));
        let check =
            |function: &Function, bytes: u32| match abi::MAX_LOCAL_BYTES {
                // The size of a frame on the stack must also fit in an immediate.
                limit if bytes as usize + usize::from(is_recursive) > limit => Err(function
                    .error(format!("the kernel needs more than {limit} bytes of local memory"))),
                _ => Ok(bytes),
            };
        let spills = check(&function, start + bytes)?;

        self.prepare(&mut function, number == self.kernel)?;
        if self.budget.most < PRODUCT_REGISTERS
            && function.operations().any(|it| it.opcode() == Opcode::Mma)
        {
            let most = self.budget.most;
            return Err(function.error(format!("`mma` needs {PRODUCT_REGISTERS} registers a thread, and the kernel is limited to {most}")));
        }
        let allocation =
            allocate::allocate(&mut function, self.budget, (base, spills), &self.footprints)?;
        let end = spills + allocation.spill_bytes;
        let mut stacked = 0;
        if is_recursive {
            stacked = check(&function, end.next_multiple_of(self.stack_alignment))?;
            self.extents[number] = below;
        } else {
            let spill_bytes = below.spill_bytes + allocation.spill_bytes;
            self.extents[number] = Extent { bytes: end, spill_bytes };
        }
        let manner = Manner { keeps_nops: self.options.sanitize, holds_warp: library.is_some() };
        self.code[number] = emit::emit(function, &allocation, stacked, &self.footprints, manner)?;
        Ok(allocation)
    }

    /// The passes before allocation.
    fn prepare(&mut self, function: &mut Function, is_kernel: bool) -> Result<(), SourceError> {
        let (options, budget) = (self.options, self.budget);
        let improve = |function: &mut Function| {
            optimise::clean(function)?;
            if options.optimise { optimise::optimise(function) } else { Ok(()) }
        };
        flow::tidy(function)?;
        ssa::construct(function)?;
        optimise::clean(function)?;
        pointers::check(function, options);
        improve(function)?;
        if converge::decide(function, is_kernel && options.optimise, &self.footprints)? {
            improve(function)?;
        }
        select::select(function, &mut self.literals);
        if options.optimise {
            optimise::balance_loops(function, budget.comfortable())?;
        }
        coalesce::coalesce(function)?;
        flow::tidy(function)?;
        // A guarded `dfma` needs four aligned pairs, and the stack pointer breaks one.
        if options.predicate && budget.most / 2 - budget.reserved >= 4 {
            predicate::predicate(function)?;
        }
        if options.optimise {
            schedule::schedule(function, budget, &options.machine)?;
        }
        Ok(())
    }
}
