//! Lays the blocks out and encodes them.
//!
//! Each loop ends in its only back edge. A thread that branched back early would have the lowest
//! pc, and would run ahead of the rest of its warp instead of waiting for them.

use heddle_isa::field;
use heddle_isa::{
    Condition, Instruction, Kernel, Location, Opcode, Predicate, Register, Slot, SourceError, abi,
};

use crate::allocate::Allocation;
use crate::flow;
use crate::ir::{Block, Edge, Function, Operand, Operation, Value};

/// Whether it may be waiting for another thread, which then needs a turn.
fn polls(operation: &Operation) -> bool {
    operation.opcode() == Opcode::Ld && operation.get(field::VOLATILE)
}

/// Gives each loop one back edge. Returns, for each block, whether it is the head of a loop that
/// polls.
fn shape_loops(function: &mut Function) -> Result<Vec<bool>, SourceError> {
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
        yields[blocks.start] = operations.any(polls);
    }
    Ok(yields)
}

struct Encoder<'a>(&'a Allocation);

impl Encoder<'_> {
    fn register(&self, operand: Operand) -> Register {
        match operand {
            Operand::Value(value) => Register(self.0.place(value)),
            Operand::ZERO => Register::ZERO,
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
    fn is_empty(&self, operation: &Operation) -> bool {
        match operation.as_copy() {
            Some((a, Operand::Value(b))) => self.0.place(a) == self.0.place(b),
            _ => operation.opcode() == Opcode::Nop,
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
    if index > 0 && only_exits(block) {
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

/// Fills in the kernel's code and locations.
pub fn emit(
    mut function: Function,
    allocation: &Allocation,
    kernel: &mut Kernel,
) -> Result<(), SourceError> {
    let encoder = Encoder(allocation);
    for block in &mut function.blocks {
        block.operations.retain(|operation| !encoder.is_empty(operation));
    }
    let yields = shape_loops(&mut function)?;

    let mut code: Vec<(Instruction, Location)> = Vec::new();
    let (mut starts, mut jumps) = (Vec::new(), Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        starts.push(code.len() as u32);
        code.extend(block.operations.iter().map(|each| (encoder.encode(each), each.location)));
        for (guard, target) in branches(&function.blocks, index) {
            let control = |opcode| {
                (
                    Instruction::new(opcode).with(field::GUARD, encoder.condition(guard)),
                    block.location,
                )
            };
            if target.is_some_and(|target| target <= index && yields[target]) {
                code.push(control(Opcode::Yield));
            }
            jumps.extend(target.map(|target| (code.len(), target)));
            code.push(control(if target.is_some() { Opcode::Bra } else { Opcode::Exit }));
        }
    }
    if code.len() > abi::MAX_INSTRUCTIONS {
        let (count, limit) = (code.len(), abi::MAX_INSTRUCTIONS);
        return Err(function.error(format!("the kernel needs {count} instructions; {limit} fit")));
    }
    for (jump, target) in jumps {
        code[jump].0 = code[jump].0.with(field::TARGET, starts[target]);
    }
    (kernel.code, kernel.locations) = code.into_iter().unzip();
    Ok(())
}
