//! Each of lockstep's checks, on a trace that passes and on one that differs in that respect.

use heddle_isa::abi::SHARED_WINDOW;
use heddle_isa::control::{Counter, FaultKind};
use heddle_runtime::trace::Event;
use heddle_runtime::{End, Fault, Outcome};

use crate::rig::{DATA, Rig, fires, issue, start, store, write};

/// For two threads, of which the second stores.
const KERNEL: &str = "s2r r0, lane; isetp.ne p1, r0, 0; @p1 st.global [DATA], r0; exit";

fn predicate(predicate: u32, value: u32) -> Event {
    Event::Predicate { warp: 0, predicate, value }
}

fn guarded(pc: u32, active: u32, executed: u32) -> Event {
    Event::Issue { warp: 0, pc, active, executed }
}

fn trace() -> Vec<Event> {
    vec![
        start(0, 0, 0, 3),
        issue(0, 0, 3),
        write(0, 0, &[(1, 1)]),
        write(0, 0, &[(0, 0)]),
        issue(0, 1, 3),
        predicate(1, 0xabc0_0002),
        guarded(2, 3, 2),
        issue(0, 3, 3),
        store(0, 4, &[(1, DATA, 1)]),
    ]
}

/// Completes `KERNEL` with the right trace and memory, but for a change.
fn completed(change: impl FnOnce(&mut Vec<Event>, &mut Outcome, &mut Rig)) -> Result<(), String> {
    let (mut events, mut after) = (trace(), Rig::new(KERNEL, 1, 2));
    let mut outcome = after.golden(100);
    change(&mut events, &mut outcome, &mut after);
    Rig::new(KERNEL, 1, 2).finish(&events, &outcome, &after.memory)
}

fn replaced(index: usize, event: Event) -> Result<(), String> {
    completed(|events, _, _| events[index] = event)
}

fn inserted(index: usize, event: Event) -> Result<(), String> {
    completed(|events, _, _| events.insert(index, event))
}

fn removed(index: usize) -> Result<(), String> {
    completed(|events, _, _| _ = events.remove(index))
}

#[test]
fn a_right_trace_passes() {
    assert_eq!(completed(|_, _, _| {}), Ok(()));
}

#[test]
fn a_wrong_value_is_reported_with_its_place_and_both_values() {
    let expected = "block (0, 0, 0), warp 0 (slot 0), pc 0, `s2r r0, lane`: r0 differs\n  \
                    lane 1 (thread 1): hardware 0x00000009, model 0x00000001";
    assert_eq!(replaced(2, write(0, 0, &[(1, 9)])).unwrap_err(), expected);
}

#[test]
fn a_wrong_pc_or_mask_fires() {
    fires(replaced(4, issue(0, 2, 3)), "the hardware issues pc 2");
    fires(replaced(4, issue(0, 1, 1)), "the active threads differ in lane 1");
    fires(replaced(6, guarded(2, 3, 3)), "the guard differs in lane 0");
    fires(replaced(6, guarded(2, 3, 0x32)), "the guard differs in lanes 4-5");
    fires(inserted(8, issue(0, 4, 3)), "after it has exited");
    fires(inserted(1, issue(5, 0, 3)), "no warp has started there");
    fires(Rig::new("mov r9, 0", 1, 2).follow(&trace()[..2]), "it is illegal");
}

#[test]
fn a_missing_or_extra_register_write_fires() {
    fires(removed(3), "r0 was not written in lane 0 before `isetp.ne p1, r0, 0`");
    fires(inserted(3, write(0, 0, &[(1, 1)])), "r0 is written in lane 1");
    fires(inserted(3, write(0, 0, &[(2, 2)])), "r0 is written in lane 2");
    fires(inserted(4, write(0, 5, &[(0, 0)])), "writes r5 in lane 0, but no instruction does");
    let rig = Rig::new("mov r0, 1; exit", 2, 1);
    let unread = [start(0, 0, 0, 1), issue(0, 0, 1), issue(0, 1, 1), start(0, 1, 0, 1)];
    fires(rig.end(&unread[..3], End::Completed), "before the launch completed");
    fires(rig.follow(&unread), "before another warp started in its slot");
}

#[test]
fn an_instruction_may_issue_only_just_before_its_operand_is_written() {
    let mut events = trace();
    events.swap(3, 4);
    let follow = |cycles_apart| Rig { cycles_apart, ..Rig::new(KERNEL, 1, 2) }.follow(&events);
    assert_eq!(follow(4), Ok(()));
    fires(follow(5), "r0 was not written in lane 0 before `isetp");
}

#[test]
fn a_wrong_missing_or_extra_predicate_fires() {
    fires(replaced(5, predicate(1, 3)), "p1 differs in lane 0");
    fires(removed(5), "p1 was not written in lanes 0-1");
    fires(inserted(6, predicate(1, 2)), "writes p1, but no instruction does");
}

#[test]
fn threads_that_do_not_execute_keep_their_predicate() {
    let rig = Rig::new("psetp p0, pt; @!pt psetp p0, !pt; @p0 exit", 1, 2);
    let before = [start(0, 0, 0, 3), issue(0, 0, 3), predicate(0, 3), guarded(1, 3, 0)];
    let then = |events: &[Event]| rig.follow(&[&before, events].concat());
    assert_eq!(then(&[predicate(0, 3), issue(0, 2, 3)]), Ok(()));
    assert_eq!(then(&[issue(0, 2, 3)]), Ok(()));
    fires(then(&[predicate(0, 1)]), "p0 differs in lane 1");
}

#[test]
fn a_wrong_missing_or_extra_store_fires() {
    fires(
        replaced(8, store(0, 4, &[(1, DATA, 2)])),
        "hardware 4 bytes 0x2 at 0x10000, model 4 bytes 0x1",
    );
    fires(replaced(8, store(0, 4, &[(1, DATA + 4, 1)])), "0x1 at 0x10004");
    fires(replaced(8, store(0, 2, &[(1, DATA, 1)])), "hardware 2 bytes");
    fires(removed(8), "never performed in lane 1");
    fires(inserted(8, store(0, 4, &[(0, DATA, 0)])), "in lane 0, but no instruction does");
}

#[test]
fn one_threads_stores_keep_their_order_and_the_highest_lane_wins() {
    let rig = Rig::new("st [DATA], rz; st [DATA + 4], rz", 1, 2);
    let before = [start(0, 0, 0, 3), issue(0, 0, 3), issue(0, 1, 3)];
    let then = |stores: &[(usize, u32)]| {
        let stores = stores.iter().map(|&(lane, address)| store(0, 4, &[(lane, address, 0)]));
        rig.follow(&before.iter().cloned().chain(stores).collect::<Vec<_>>())
    };
    assert_eq!(then(&[(0, DATA), (0, DATA + 4), (1, DATA)]), Ok(()));
    fires(then(&[(0, DATA + 4)]), "the store differs");
    fires(then(&[(1, DATA), (0, DATA)]), "lane 0 overwrites lane 1");
}

#[test]
fn a_store_may_outlive_its_warps_slot() {
    let rig = Rig::new("st.shared.b64 [8], rz; exit", 2, 1);
    let block = |number| [start(0, number, 0, 1), issue(0, 0, 1), issue(0, 1, 1)];
    let stores = [8, 12, 12, 8].map(|offset| store(0, 4, &[(0, SHARED_WINDOW + offset, 0)]));
    assert_eq!(rig.end(&[&block(0)[..], &block(1), &stores].concat(), End::Completed), Ok(()));
}

#[test]
fn a_barrier_waits_even_for_a_warp_that_has_not_started() {
    let rig = Rig::new("bar 0; exit", 1, 33);
    let first = [start(0, 0, 0, !0), issue(0, 0, !0)];
    let second = [start(1, 0, 1, 1), issue(1, 0, 1)];
    let pass = [issue(0, 1, !0)];
    assert_eq!(rig.follow(&[&first[..], &second, &pass].concat()), Ok(()));
    fires(rig.follow(&[&first[..], &second[..1], &pass].concat()), "passes a barrier");
    fires(rig.follow(&[&first[..], &pass].concat()), "awaits 1 of the block's warps");
}

#[test]
fn every_warp_of_every_block_runs_exactly_once() {
    let rig = Rig::new("exit", 5, 1);
    let run = |blocks: &[u32]| {
        let events = blocks.iter().flat_map(|&block| [start(0, block, 0, 1), issue(0, 0, 1)]);
        rig.end(&events.collect::<Vec<_>>(), End::Completed)
    };
    assert_eq!(run(&[1, 0, 4, 2, 3]), Ok(()));
    fires(run(&[0, 1, 3, 4]), "block (2, 0, 0) never started");
    fires(run(&[0, 1, 0]), "started once already");
    fires(run(&[3, 0, 3]), "started once already");
    fires(run(&[5]), "the grid is [5, 1, 1]");
    let half = [start(0, 0, 0, !0), issue(0, 0, !0)];
    fires(Rig::new("exit", 1, 64).end(&half, End::Completed), "never started");
    fires(removed(7), "with lanes 0-1 still here");
}

#[test]
fn a_warp_starts_whole_in_a_free_slot_when_there_is_room() {
    let rig = Rig::new("exit", 5, 1);
    fires(rig.follow(&[start(0, 0, 0, 3)]), "instead of 0x00000001");
    fires(rig.follow(&[start(0, 0, 1, 1)]), "a block has 1 threads");
    fires(rig.follow(&[start(8, 0, 0, 1)]), "no such slot");
    fires(rig.follow(&[start(0, 0, 0, 1), start(0, 1, 0, 1)]), "has not exited");
    fires(rig.follow(&[0, 1, 2, 3, 4].map(|each| start(each, each, 0, 1))), "room for only 4");
}

#[test]
fn memory_and_counters_must_agree_at_the_end() {
    let stray = |address| completed(|_, _, after| after.memory.write(address, &[7]));
    fires(stray(DATA + 9), "0x10008: hardware 0x00000700, model 0x00000000");
    assert_eq!(stray(Rig::new(KERNEL, 1, 2).launch.local_address), Ok(()));
    for counter in
        [Counter::WarpInstructions, Counter::ThreadInstructions, Counter::DivergentBranches]
    {
        let miscounted = [(counter, 99)].into_iter().collect();
        fires(completed(|_, outcome, _| outcome.counters = miscounted), "hardware 99");
    }
}

#[test]
fn faults_must_agree() {
    let begun = [start(0, 0, 0, 3), issue(0, 0, 3), issue(0, 1, 3)];
    for (code, events) in
        [("ld r0, [6]; exit", 3), ("trap; exit", 2), ("overflow; exit", 2), ("nop; .raw 0", 2)]
    {
        let mut rig = Rig::new(code, 1, 2);
        let End::Fault(fault) = rig.golden(100).end else { panic!("`{code}` should fault") };
        let reported = |fault| rig.end(&begun[..events], End::Fault(fault));
        assert_eq!(reported(fault), Ok(()));
        assert_eq!(reported(Fault { thread: 1, ..fault }), Ok(()));
        for wrong in [
            Fault { thread: 2, ..fault },
            Fault { pc: 7, ..fault },
            Fault { block: [1, 0, 0], ..fault },
            Fault { kind: FaultKind::IllegalAddress, ..fault },
            Fault { kind: FaultKind::BarrierDeadlock, ..fault },
            Fault { kind: FaultKind::BlockTooLarge, ..fault },
        ] {
            fires(reported(wrong), "the hardware reports a fault");
        }
    }
    fires(Rig::new("ld r0, [0]; exit", 1, 2).end(&begun, End::Completed), "the hardware completes");
}

#[test]
fn a_deadlock_is_due_once_threads_park_at_two_barriers() {
    let mut rig = Rig::new("s2r r0, lane; isetp.ne p1, r0, 0; @p1 bar 1; bar 2", 1, 2);
    let end = rig.golden(100).end;
    let events = [&trace()[..7], &[issue(0, 3, 1)]].concat();
    assert_eq!(rig.end(&events, end.clone()), Ok(()));
    fires(rig.end(&events[..7], end), "but the model does not");
}

#[test]
fn hardware_that_never_notices_a_fault_is_stopped() {
    let spin = std::iter::repeat_n([issue(0, 0, !0), issue(0, 1, !0)], 3000).flatten();
    let events: Vec<Event> = [start(0, 0, 0, !0)].into_iter().chain(spin).collect();
    fires(Rig::new("top: st [0], rz; bra top", 1, 32).follow(&events), "the hardware carries on");
}

#[test]
fn undefined_values_are_adopted_and_then_checked() {
    for source in [
        "iadd r0, r7, 1",
        "ld.shared r0, [0]",
        "ld.local r0, [0]",
        "ld r0, [r7]",
        "s2r r0, clock",
        "s2r r0, clock_high",
        "s2r r0, sm",
        "s2r r0, tally",
        "vote.any r0, pt, p3",
        "shfl.idx r0, r7, 0, rz",
        "d2i r0, r6",
    ] {
        let rig = Rig::new(&format!("{source}; iadd r1, r0, 1"), 1, 1);
        let with = |sum| {
            let adopted = [start(0, 0, 0, 1), issue(0, 0, 1), write(0, 0, &[(0, 41)])];
            rig.follow(&[&adopted[..], &[issue(0, 1, 1), write(0, 1, &[(0, sum)])]].concat())
        };
        assert_eq!(with(42), Ok(()), "{source}");
        fires(with(1), "r1 differs");
    }
}

#[test]
fn undefined_guards_addresses_and_data_come_from_the_trace() {
    let rig = Rig::new("@p3 st [r6], r7; ld r0, [DATA + 8]", 1, 2);
    let stored =
        [start(0, 0, 0, 3), guarded(0, 3, 1), store(0, 4, &[(0, DATA + 8, 5)]), issue(0, 1, 3)];
    let loading = |value| rig.follow(&[&stored[..], &[write(0, 0, &[(0, value)])]].concat());
    assert_eq!(loading(5), Ok(()));
    fires(loading(0), "model 0x00000005 from 0x10008");

    let wild =
        Fault { kind: FaultKind::IllegalAddress, block: [0; 3], thread: 0, pc: 0, address: 4 };
    assert_eq!(rig.end(&stored[..2], End::Fault(wild)), Ok(()));
    fires(rig.end(&stored[..2], End::Fault(Fault { thread: 1, ..wild })), "the model does not");
}

#[test]
fn loads_are_checked_in_every_memory() {
    for (code, address) in
        [("shared", SHARED_WINDOW + 1), ("local", heddle_isa::abi::LOCAL_WINDOW + 1)]
    {
        let rig =
            Rig::new(&format!("mov r0, 0x80; st.{code}.u8 [1], r0; ld.{code}.s8 r1, [1]"), 1, 1);
        let stored = [
            start(0, 0, 0, 1),
            issue(0, 0, 1),
            write(0, 0, &[(0, 0x80)]),
            issue(0, 1, 1),
            store(0, 1, &[(0, address, 0x80)]),
            issue(0, 2, 1),
        ];
        let loading = |value| rig.follow(&[&stored[..], &[write(0, 1, &[(0, value)])]].concat());
        assert_eq!(loading(0xffff_ff80), Ok(()));
        fires(loading(0x80), "model 0xffffff80");
        fires(loading(0xffff_ff81), "model 0xffffff80");
    }
    let rig = Rig::new(".literal pair: 0x12345678; ldc.u16 r0, [pair + 2]", 1, 1);
    let loading =
        |value| rig.follow(&[start(0, 0, 0, 1), issue(0, 0, 1), write(0, 0, &[(0, value)])]);
    assert_eq!(loading(0x1234), Ok(()));
    fires(loading(0x5678), "model 0x00001234");
}
