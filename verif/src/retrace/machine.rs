//! The golden model, with the order of its warps given.

use std::collections::HashMap;

use heddle_isa::{Config, Instruction, Opcode, WARP_SIZE, abi, field};
use heddle_runtime::{Fault, Launch, Memory};

use super::{Actual, Entry, Log, Start};
use crate::evaluate::evaluate_atomic;
use crate::golden::{Memories, execute};
use crate::model::{Action, Barriers, Code, Decoded, Lanes, Warp, lanes};

/// The state of a launch between two instructions of its log.
pub struct Machine {
    pub(super) launch: Launch,
    sm_slots: u32,
    code: Code,
    pub(super) memory: Memory,
    /// The last warp to start in each slot.
    pub(super) slots: Vec<Option<Resident>>,
    /// Those that have not exited.
    pub(super) blocks: HashMap<[u32; 3], Block>,
    /// The log's next entry, and how many of its instructions are done.
    cursor: (usize, u16),
    steps: u64,
    time: u64,
    /// The last instruction and the threads that executed it, and their address registers if it wrote to memory.
    written: Option<(Decoded, u32, Lanes)>,
}

pub(super) struct Resident {
    pub warp: Warp,
    /// For each thread, the calls that have not returned.
    pub calls: [Vec<Call>; WARP_SIZE],
}

pub(super) struct Block {
    pub barriers: Barriers,
    pub shared: Memory,
    /// The slot of each warp that has started.
    pub slots: Vec<Option<usize>>,
}

/// A call that has not returned.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The branch that made it.
    pub pc: u32,
    /// The caller's stack pointer.
    pub stack: u32,
}

/// The instruction that issues next.
#[derive(Clone, Copy, Debug)]
pub struct Next {
    /// Its warp's block.
    pub block: [u32; 3],
    /// That warp's place in the block.
    pub index: u32,
    /// Where it is.
    pub pc: u32,
    /// What it is.
    pub word: Instruction,
    /// The threads that are there.
    pub active: u32,
    /// Those of them whose guard holds.
    pub executed: u32,
}

impl Machine {
    /// A launch before its first instruction.
    pub fn new(config: &Config, launch: &Launch, memory: Memory) -> Self {
        Self {
            launch: launch.clone(),
            sm_slots: config.warps as u32,
            code: Code::new(config),
            memory,
            slots: (0..config.sms * config.warps).map(|_| None).collect(),
            blocks: HashMap::new(),
            cursor: (0, 0),
            steps: 0,
            time: 0,
            written: None,
        }
    }

    /// How many instructions are done.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// When the instruction that [`peek`](Self::peek) last found issues: its cycle, or on the golden
    /// model its number.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// The log's next instruction, if it has one. The warps that start before that are started.
    pub fn peek(&mut self, log: &Log) -> Option<Next> {
        loop {
            match log.entries.get(self.cursor.0)? {
                Entry::Start(start) => self.start(start),
                &Entry::Issue { slot, time, .. } => {
                    self.time = time + u64::from(self.cursor.1);
                    return self.next_in(slot.into());
                }
            }
            self.cursor.0 += 1;
        }
    }

    /// Carries out the instruction that [`peek`](Self::peek) has found.
    pub fn step(&mut self, log: &Log) {
        if let Some(Entry::Issue { slot, count, actual, .. }) = log.entries.get(self.cursor.0) {
            self.issue((*slot).into(), actual.as_deref()).expect("a log ends before any fault");
            let (entry, done) = self.cursor;
            self.cursor = if done + 1 == *count { (entry + 1, 0) } else { (entry, done + 1) };
        }
    }

    /// The last lane in which the last instruction wrote to some of these generic addresses.
    pub fn writer(&self, addresses: std::ops::Range<u32>) -> Option<usize> {
        let (decoded, executed, bases) = self.written.as_ref()?;
        let (Action::Store(access) | Action::Atomic(access)) = decoded.action else { return None };
        let overlaps = |&lane: &usize| {
            access.resolve(access.address(bases[lane]), &self.launch).is_ok_and(|place| {
                let start = place.generic();
                start < addresses.end && addresses.start < start + access.size.bytes() as u32
            })
        };
        lanes(*executed).filter(overlaps).last()
    }

    pub(super) fn start(&mut self, &Start { slot, block, index }: &Start) {
        let (launch, warps) = (&self.launch, self.launch.block_warps());
        let mut warp = Warp::new(launch, block, index);
        (warp.sm, warp.block_slot) = (slot / self.sm_slots, slot % self.sm_slots / warps);
        let block = self.blocks.entry(block).or_insert_with(|| Block {
            barriers: Barriers::new(warps),
            shared: Memory::new(launch.shared_bytes),
            slots: vec![None; warps as usize],
        });
        block.slots[index as usize] = Some(slot as usize);
        self.slots[slot as usize] = Some(Resident { warp, calls: Default::default() });
    }

    pub(super) fn decode(&mut self, pc: u32) -> Decoded {
        *self.code.fetch(pc, &self.launch, &self.memory)
    }

    /// What a slot's warp would issue, if it can.
    pub(super) fn next_in(&mut self, slot: usize) -> Option<Next> {
        let warp = &self.slots.get(slot)?.as_ref()?.warp;
        let (pc, active) = (warp.threads.pc(), warp.threads.active());
        let decoded = (active != 0).then(|| self.code.fetch(pc, &self.launch, &self.memory))?;
        let executed = active & warp.condition(decoded.guard);
        Some(Next {
            block: warp.block,
            index: warp.index,
            pc,
            word: decoded.word,
            active,
            executed,
        })
    }

    /// Runs a warp's next instruction. Says whether the model would have done the same without `actual`.
    pub(super) fn issue(&mut self, slot: usize, actual: Option<&Actual>) -> Result<bool, Fault> {
        let next = self.next_in(slot).expect("only a warp that can issue is logged");
        let decoded = &self.decode(next.pc);
        let before = next.pc.checked_sub(1).map(|pc| self.decode(pc).word);
        let Resident { warp, calls } = self.slots[slot].as_mut().expect("it has an instruction");
        let block = self.blocks.get_mut(&warp.block).expect("a block outlasts its threads");

        // A guard that was never set may hold anything.
        let executed = actual.map_or(next.executed, |actual| actual.executed & next.active);
        let guard = if decoded.guard.negated { !executed } else { executed };
        warp.write_predicate(decoded.guard.predicate, executed ^ next.executed, guard);
        let idle = actual.map_or(0, |actual| idle_atomics(warp, decoded, actual));
        let mut agrees = executed == next.executed && idle == 0;

        self.steps += 1;
        let writes = matches!(decoded.action, Action::Store(_) | Action::Atomic(_));
        self.written = writes.then(|| (*decoded, executed & !idle, *warp.register(decoded.a)));
        let address = decoded.constant_address(&self.launch);
        let constant = address.map_or(0, |address| self.memory.read_u32(address));
        if decoded.action != Action::Control {
            let mut memories =
                Memories::of_slot(&self.launch, &mut self.memory, &mut block.shared, slot as u32);
            execute(warp, &mut memories, decoded, executed & !idle, (constant, self.steps))?;
            for (register, mask, values) in actual.iter().flat_map(|actual| &actual.writes) {
                agrees &= lanes(*mask).all(|lane| warp.register(*register)[lane] == values[lane]);
                warp.write(*register, *mask, values);
            }
            return Ok(agrees);
        }

        let taken = warp.control(decoded, executed, constant)?;
        follow_calls(warp, calls, (before, &next), taken);
        if warp.threads.active() == 0 {
            let opening = block.barriers.stop(warp)?;
            let members = self.slots.iter_mut().flatten().filter(|it| it.warp.block == next.block);
            opening.inspect(|opening| members.for_each(|it| _ = opening.release(&mut it.warp)));
            if block.barriers.block_has_exited() {
                self.blocks.remove(&next.block);
            }
        }
        Ok(agrees)
    }
}

/// The threads whose atomic operations changed nothing in the hardware. Memory may have served a later warp
/// first, and the model must not then hand a lock to this one.
fn idle_atomics(warp: &Warp, decoded: &Decoded, actual: &Actual) -> u32 {
    let (Action::Atomic(_), Some(&(_, answered, _))) = (decoded.action, actual.writes.first())
    else {
        return 0;
    };
    let is_idle = |&lane: &usize| {
        let words = actual.writes.iter().rev().map(|(.., values)| u64::from(values[lane]));
        let old = words.fold(0, |all, word| all << 32 | word);
        evaluate_atomic(decoded.word, old, warp.operands(decoded, lane), true) == old
    };
    lanes(answered).filter(is_idle).fold(0, |mask, lane| mask | 1 << lane)
}

/// A call is a `bra` whose return address the instruction `before` has noted. A return is a `brx` to there.
fn follow_calls(
    warp: &Warp,
    calls: &mut [Vec<Call>; WARP_SIZE],
    (before, &Next { pc, word, .. }): (Option<Instruction>, &Next),
    taken: u32,
) {
    let notes_return =
        |it: Instruction| it.opcode() == Some(Opcode::Adr) && it.get(field::TARGET) == pc + 1;
    match word.opcode() {
        Some(Opcode::Bra) if before.is_some_and(notes_return) => {
            let stacks = warp.register(abi::STACK_POINTER);
            lanes(taken).for_each(|lane| calls[lane].push(Call { pc, stack: stacks[lane] }));
        }
        Some(Opcode::Brx) => lanes(taken).for_each(|lane| {
            calls[lane].pop_if(|call| call.pc + 1 == warp.threads.pc_of(lane));
        }),
        _ => {}
    }
}
