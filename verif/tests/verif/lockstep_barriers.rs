//! Lockstep's checks of named barriers: who may pass, the tally, deadlocks, and what they order.

use heddle_isa::control::FaultKind;
use heddle_runtime::trace::Event;
use heddle_runtime::{End, Fault};

use crate::rig::{DATA, Rig, fires, issue, start, store, write};

/// A block of three warps, each with a program of its own, and its trace so far.
struct Block {
    rig: Rig,
    /// The next pc of each warp.
    pcs: [u32; 3],
    events: Vec<Event>,
}

impl Block {
    fn new(programs: [&str; 3]) -> Self {
        const DISPATCH: &str = "s2r r0, thread; shr r0, r0, 5; iadd r0, r0, 4; brx r0
                                bra first; bra second; bra third";
        let [first, second, third] = programs;
        let code = format!("{DISPATCH}; first: {first}; second: {second}; third: {third}");
        let mut block = Self { rig: Rig::new(&code, 1, 96), pcs: [0; 3], events: Vec::new() };
        let mut entry = 7;
        for (warp, program) in (0..).zip(programs) {
            let threads: Vec<_> = (0..32).map(|lane| (lane, 32 * warp + lane as u32)).collect();
            block.events.push(start(warp, 0, warp, !0));
            block = block.run(warp, 1).then(write(warp, 0, &threads));
            block = block.run(warp, 1).writes(warp, 0, warp).run(warp, 1).writes(warp, 0, warp + 4);
            block = block.run(warp, 1).then(issue(warp, warp + 4, !0));
            block.pcs[warp as usize] = entry;
            entry += program.split(';').count() as u32;
        }
        block
    }

    fn then(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Issues a warp's next instructions.
    fn run(mut self, warp: u32, count: u32) -> Self {
        let pc = &mut self.pcs[warp as usize];
        self.events.extend((*pc..*pc + count).map(|pc| issue(warp, pc, !0)));
        *pc += count;
        self
    }

    fn writes(self, warp: u32, register: u32, value: u32) -> Self {
        self.then(write(warp, register, &Vec::from_iter((0..32).map(|lane| (lane, value)))))
    }

    /// Performs a warp's store of r0 to `DATA`.
    fn stores(self, warp: u32) -> Self {
        self.then(store(warp, 4, &Vec::from_iter((0..32).map(|lane| (lane, DATA, warp + 4)))))
    }

    fn check(self) -> Result<(), String> {
        self.rig.follow(&self.events)
    }
}

#[test]
fn a_warp_passes_once_the_count_is_met_and_no_sooner() {
    let block = || Block::new(["barn 64 + 9; nop", "barn.arrive 64 + 9; nop", "barn 32 + 8; exit"]);
    assert_eq!(block().run(1, 2).run(0, 2).check(), Ok(()));
    assert_eq!(block().run(0, 1).run(1, 1).run(0, 1).check(), Ok(()));
    fires(block().run(0, 2).check(), "passes a barrier, number 9, that awaits 1 of");
    fires(block().run(0, 1).run(2, 2).run(0, 1).check(), "passes a barrier, number 9");
}

#[test]
fn a_producer_that_has_exited_does_not_count_twice() {
    let block = Block::new(["bar 1; barn 96 + 1; nop", "bar 1; barn.arrive 96 + 1; exit", "bar 1"]);
    fires(block.run(2, 1).run(1, 1).run(0, 2).run(1, 2).run(0, 1).check(), "awaits 1 of");
}

#[test]
fn a_tally_is_checked_unless_a_vote_was_undefined() {
    let tallied = |vote: &str, value| {
        let block = Block::new(["barn 64, pt; s2r r1, tally", &format!("barn 64, {vote}"), "exit"]);
        block.run(1, 1).run(0, 2).writes(0, 1, value).check()
    };
    assert_eq!(
        [tallied("pt", 64), tallied("!pt", 32), tallied("p4", 40)],
        [Ok(()), Ok(()), Ok(())]
    );
    fires(tallied("pt", 32), "r1 differs");
}

#[test]
fn a_deadlock_is_due_only_when_no_warp_is_left_to_run() {
    let kind = FaultKind::BarrierDeadlock;
    let deadlock = End::Fault(Fault { kind, block: [0; 3], thread: 32, pc: 8, address: 0 });
    let ending = |block: Block, end: &End| block.rig.end(&block.events, end.clone());
    let two_wait = || Block::new(["bar 1", "bar 2", "exit"]).run(0, 1).run(1, 1);
    fires(ending(two_wait(), &deadlock), "but the model does not");
    assert_eq!(ending(two_wait().run(2, 1), &deadlock), Ok(()));
    fires(ending(two_wait().run(2, 1), &End::Completed), "but the hardware completes");
}

#[test]
fn a_barrier_orders_memory_for_those_that_wait_at_it_and_for_no_others() {
    let producer = "st [DATA], r0; barn.arrive 64 + 1";
    let loading = |second: &str, third: &str, value| {
        let block = Block::new([producer, second, third]).run(0, 2).stores(0);
        let lines = |program: &str| program.split(';').count() as u32;
        block.run(1, lines(second)).run(2, lines(third)).writes(2, 1, value).check()
    };
    let stale = "model 0x00000004";
    assert_eq!(loading("nop", "barn 64 + 1; ld r1, [DATA]", 4), Ok(()));
    fires(loading("nop", "barn 64 + 1; ld r1, [DATA]", 0), stale);
    assert_eq!(loading("barn 64 + 1", "ld r1, [DATA]", 0), Ok(()));
    assert_eq!(loading("nop", "barn.arrive 64 + 1; ld r1, [DATA]", 0), Ok(()));
    fires(loading("barn 64 + 1; barn 64 + 2", "barn 64 + 2; ld r1, [DATA]", 0), stale);
}

#[test]
fn only_a_barrier_with_no_count_orders_the_stores_of_warps_that_have_exited() {
    let stale = |barrier: &str| {
        let block =
            Block::new(["st [DATA], r0; exit", "exit", &format!("{barrier}; ld r1, [DATA]")]);
        block.run(0, 2).stores(0).run(1, 1).run(2, 2).writes(2, 1, 0).check()
    };
    assert_eq!(stale("barn 32"), Ok(()));
    fires(stale("bar 0"), "model 0x00000004");
}

#[test]
fn a_consumers_load_does_not_see_what_follows_its_arrival() {
    let block = Block::new(["barn 64; st [DATA], r0", "ld r1, [DATA]; barn.arrive 64", "exit"]);
    fires(block.run(1, 2).run(0, 2).stores(0).writes(1, 1, 4).check(), "model 0x00000000");
}
