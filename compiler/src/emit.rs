//! Lays the blocks out and encodes them.
//!
//! Each loop ends in its only back edge. A thread that branched back early would have the lowest
//! pc, and would run ahead of the rest of its warp instead of waiting for them.

use heddle_isa::abi::STACK_POINTER;
use heddle_isa::field;
use heddle_isa::{
    Condition, Instruction, Location, Opcode, Predicate, Register, Slot, SourceError, abi,
};

use crate::allocate::{Allocation, RETURN_ADDRESS};
use crate::flow;
use crate::ir::{Block, Edge, Footprint, Function, Link, Operand, Operation, Value};

/// Gives each loop one back edge. Returns, for each block, whether it is the head of a loop that
/// polls.
fn shape_loops(function: &mut Function, callees: &[Footprint]) -> Result<Vec<bool>, SourceError> {
    let loops = flow::tidy(function)?;
    let predecessors = function.predecessors();
    for blocks in loops {
        let head = blocks.start;
        let sources: Vec<usize> =
            predecessors[head].iter().copied().filter(|&s| s >= head).collect();
        let last = blocks.end - 1;
        // Threads that leave an inner loop must also wait at its end.
        if sources != [last] || function.blocks[last].depth > function.blocks[head].depth {
            let latch = function.add_jump(Edge::to(head), function.blocks[last].location);
            for source in sources {
                let edges = function.blocks[source].edges.iter_mut();
                edges.filter(|edge| edge.target == head).for_each(|edge| edge.target = latch);
            }
        }
    }
    let loops = function.arrange()?;
    let mut yields = vec![false; function.blocks.len()];
    for blocks in loops {
        let mut operations = function.blocks[blocks.clone()].iter().flat_map(|b| &b.operations);
        yields[blocks.start] = operations.any(|operation| operation.polls(callees));
    }
    Ok(yields)
}

struct Encoder<'a>(&'a Allocation);

impl Encoder<'_> {
    fn register(&self, operand: Operand) -> Register {
        match operand {
            Operand::Value(value) => Register(self.0.place(value)),
            Operand::ZERO => Register::ZERO,
            Operand::Stack => STACK_POINTER,
            _ => unreachable!("selection leaves a register here"),
        }
    }

    fn predicate(&self, flag: Option<Value>) -> Predicate {
        flag.map_or(Predicate::TRUE, |flag| Predicate(self.0.place(flag)))
    }

    fn condition(&self, operand: Operand) -> Condition {
        let negated = matches!(operand, Operand::Not(_) | Operand::FALSE);
        Condition { predicate: self.predicate(operand.value()), negated }
    }

    /// Whether it needs no instruction: a fence, or a copy that allocation has made needless.
    fn is_empty(&self, operation: &Operation, keeps_nops: bool) -> bool {
        match operation.as_copy() {
            Some((a, Operand::Value(b))) => self.0.place(a) == self.0.place(b),
            _ => operation.opcode() == Opcode::Nop && operation.link.is_none() && !keeps_nops,
        }
    }

    fn encode(&self, operation: &Operation) -> Instruction {
        use heddle_isa::Operand as Machine;
        let mut word = operation.code;
        let mut sources = operation.sources.clone();
        if operation.opcode().reads_pairs() {
            let name = |pair: &[Operand]| pair[usize::from(Operand::is_short_pair(pair))];
            sources = sources.chunks(2).map(name).collect();
        }
        if operation.opcode() == Opcode::Mma {
            sources = operation.vector_sources().iter().map(|run| sources[run.start]).collect();
        }
        if let (Opcode::Mov, &[Operand::Immediate(bits)]) = (operation.opcode(), &*sources)
            && word.with_b(Machine::Immediate(bits)).is_none()
        {
            word = Instruction::new(Opcode::Movi).with(field::WORD, bits);
        }
        let spec = word.opcode().expect("the compiler makes only known opcodes").spec();
        let swapped = spec.swaps() && !sources[2].is_register();
        if swapped {
            sources.swap(1, 2);
        }

        let mut sources = sources.into_iter();
        let mut next = || sources.next().expect("an operation has a source for each slot");
        for slot in spec.slots {
            word = match slot {
                Slot::D => {
                    let result = operation.results.first().map_or(Operand::ZERO, |&v| v.into());
                    word.with(field::D, self.register(result))
                }
                Slot::A | Slot::Address => word.with(field::A, self.register(next())),
                Slot::C => word.with(field::C, self.register(next())),
                Slot::B(_) => {
                    let b = match next() {
                        Operand::Constant(address) if swapped => Machine::SwappedConstant(address),
                        Operand::Constant(address) => Machine::Constant(address),
                        Operand::Immediate(bits @ 1..) => Machine::Immediate(bits),
                        register => Machine::Register(self.register(register)),
                    };
                    word.with_b(b).expect("selection leaves only immediates that fit")
                }
                Slot::Pd | Slot::CarryOut => word.with(field::PD, self.predicate(operation.flag)),
                Slot::Ps | Slot::OptionalPs | Slot::CarryIn => {
                    word.with(field::PS, self.condition(operation.condition))
                }
                Slot::Pq => word.with(field::PQ, self.condition(next())),
                _ => word,
            };
        }
        word.with(field::GUARD, self.condition(operation.guard))
    }
}

/// The branches that end block `index`: each one's guard and target, where none is the exit.
fn branches(blocks: &[Block], index: usize) -> Vec<(Operand, Option<usize>)> {
    let block = &blocks[index];
    // A block that only exits has no code: each branch to it is an exit.
    let only_exits = |block: &Block| block.operations.is_empty() && block.edges.is_empty();
    let returns = block.operations.last().is_some_and(|last| last.link == Some(Link::Return));
    if index > 0 && only_exits(block) || returns {
        return Vec::new();
    }
    let next = (index + 1..blocks.len()).find(|&later| !only_exits(&blocks[later]));
    let mut targets: Vec<_> =
        block.successors().map(|b| (!only_exits(&blocks[b])).then_some(b)).collect();
    let falls = |target: Option<usize>| target.is_some() && target == next;
    let mut branches = match (block.condition, targets.as_mut_slice()) {
        // The back edge comes first, so that threads leaving a loop do not hold up its next trip.
        (Some(test), &mut [a, b]) if falls(a) || b.is_some_and(|b| b <= index) => {
            vec![(!test, b), (Operand::TRUE, a)]
        }
        (Some(test), &mut [a, b]) => vec![(test, a), (Operand::TRUE, b)],
        (_, &mut [only]) => vec![(Operand::TRUE, only)],
        _ => vec![(Operand::TRUE, None)],
    };
    branches.pop_if(|(_, target)| falls(*target));
    branches
}

/// The instructions of a routine, whose targets count from its own start.
#[derive(Default)]
pub struct Code {
    pub instructions: Vec<(Instruction, Location)>,
    /// The branches whose targets are other routines, with their numbers.
    pub calls: Vec<(usize, usize)>,
}

impl Code {
    /// An instruction whose target lies `distance` after it.
    fn aimed(&self, opcode: Opcode, distance: isize) -> Instruction {
        let target = self.instructions.len().saturating_add_signed(distance);
        aim(Instruction::new(opcode), target)
    }

    /// `frame` is how many bytes the routine takes from the stack, which grows down to address 0.
    fn link(&mut self, link: Link, frame: u32, at: Location) {
        let move_stack = |opcode| {
            let code = Instruction::new(opcode).with(field::D, STACK_POINTER);
            code.with(field::A, STACK_POINTER)
                .with_b(heddle_isa::Operand::Immediate(frame))
                .expect("a frame is smaller than the largest immediate")
        };
        match link {
            Link::Entry if frame > 0 => {
                let borrow = Condition { predicate: Predicate(0), negated: false };
                let take = move_stack(Opcode::Isub).with(field::PD, borrow.predicate);
                let check = Instruction::new(Opcode::Overflow).with(field::GUARD, borrow);
                self.instructions.extend([(take, at), (check, at)]);
            }
            Link::Call(routine) => {
                let next = self.aimed(Opcode::Adr, 2).with(field::D, RETURN_ADDRESS);
                self.calls.push((self.instructions.len() + 1, routine));
                self.instructions.extend([(next, at), (Instruction::new(Opcode::Bra), at)]);
            }
            Link::Return => {
                self.instructions.extend((frame > 0).then(|| (move_stack(Opcode::Iadd), at)));
                let leave = Instruction::new(Opcode::Brx).with(field::A, RETURN_ADDRESS);
                self.instructions.extend([(leave, at), (self.aimed(Opcode::Bra, 0), at)]);
            }
            _ => {}
        }
    }
}

/// A target that does not fit is in a kernel that is refused for its size.
pub fn aim(instruction: Instruction, target: usize) -> Instruction {
    instruction.with(field::TARGET, target.min(abi::MAX_INSTRUCTIONS) as u32)
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub keeps_nops: bool,
    /// Whether its loops yield with no thread, which gives other warps a turn but keeps this one's.
    pub holds_warp: bool,
}

/// `frame` is how many bytes the routine takes from the stack.
pub fn emit(
    mut function: Function,
    allocation: &Allocation,
    frame: u32,
    callees: &[Footprint],
    Manner { keeps_nops, holds_warp }: Manner,
) -> Result<Code, SourceError> {
    let encoder = Encoder(allocation);
    for block in &mut function.blocks {
        block.operations.retain(|operation| !encoder.is_empty(operation, keeps_nops));
    }
    let yields = shape_loops(&mut function, callees)?;

    let mut code = Code::default();
    let (mut starts, mut jumps) = (Vec::new(), Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        starts.push(code.instructions.len());
        for operation in &block.operations {
            match operation.link {
                Some(link) => code.link(link, frame, operation.location),
                None => code.instructions.push((encoder.encode(operation), operation.location)),
            }
        }
        let code = &mut code.instructions;
        for (guard, target) in branches(&function.blocks, index) {
            let control = |opcode, guard| {
                let word = Instruction::new(opcode).with(field::GUARD, encoder.condition(guard));
                (word, block.location)
            };
            if target.is_some_and(|target| target <= index && yields[target]) {
                code.push(control(Opcode::Yield, if holds_warp { Operand::FALSE } else { guard }));
            }
            jumps.extend(target.map(|target| (code.len(), target)));
            code.push(control(if target.is_some() { Opcode::Bra } else { Opcode::Exit }, guard));
        }
    }
    for (jump, target) in jumps {
        code.instructions[jump].0 = aim(code.instructions[jump].0, starts[target]);
    }
    Ok(code)
}
