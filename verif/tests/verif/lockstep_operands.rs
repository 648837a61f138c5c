//! Lockstep's checks of pairs, indirect branches, shuffles, votes and missing units.

use heddle_isa::control::FaultKind;
use heddle_runtime::End;
use heddle_runtime::trace::Event;

use crate::rig::{Rig, fires, issue, start, write};

/// Follows two threads that put their lanes in r0, and then run `code` from pc 1.
fn after_lanes(code: &str, events: &[Event]) -> Result<(), String> {
    let before = [start(0, 0, 0, 3), issue(0, 0, 3), write(0, 0, &[(0, 0), (1, 1)])];
    Rig::new(&format!("s2r r0, lane; {code}"), 1, 2).follow(&[&before, events].concat())
}

#[test]
fn both_words_of_a_pair_are_owed_in_any_order() {
    const ONE: u32 = 0x3ff0_0000;
    let converted = |writes: &[Event]| {
        let events = [&[issue(0, 1, 3)], writes, &[issue(0, 2, 3)]].concat();
        after_lanes("i2d r2, r0; dadd r4, r2, r2", &events)
    };
    let (lower, upper) = (write(0, 2, &[(0, 0), (1, 0)]), write(0, 3, &[(0, 0), (1, ONE)]));
    assert_eq!(
        converted(&[write(0, 3, &[(1, ONE)]), lower.clone(), write(0, 3, &[(0, 0)])]),
        Ok(())
    );
    fires(converted(&[lower]), "r3 was not written in lanes 0-1 before `dadd");
    fires(converted(&[upper]), "r2 was not written");
    fires(converted(&[write(0, 3, &[(1, ONE + 1)])]), "r3 differs");
    fires(converted(&[write(0, 2, &[(1, 1)])]), "r2 differs");
    fires(after_lanes("d2i r2, rz", &[issue(0, 1, 3), write(0, 3, &[(0, 0)])]), "no instruction");
}

#[test]
fn a_pair_is_undefined_if_its_upper_word_is() {
    assert_eq!(after_lanes("d2l r2, r0", &[issue(0, 1, 3), write(0, 3, &[(1, 77)])]), Ok(()));
}

#[test]
fn only_the_threads_with_the_first_ones_target_take_a_brx() {
    let next = |pc, active| after_lanes("brx r0; exit", &[issue(0, 1, 3), issue(0, pc, active)]);
    assert_eq!(next(0, 1), Ok(()));
    fires(next(0, 3), "the active threads differ in lane 1");
    fires(next(1, 2), "the hardware issues pc 1");
}

#[test]
fn an_undefined_target_or_barrier_cannot_be_followed() {
    fires(after_lanes("brx r5", &[issue(0, 1, 3)]), "its operand is undefined in lanes 0-1");
    fires(after_lanes("barn r5", &[issue(0, 1, 3)]), "its operand is undefined in lane 0");
    let nobody = Event::Issue { warp: 0, pc: 1, active: 3, executed: 0 };
    assert_eq!(after_lanes("@!pt brx r5; exit", &[nobody, issue(0, 2, 3)]), Ok(()));
}

#[test]
fn shuffles_votes_and_live_threads_are_checked() {
    for (code, right) in [
        ("shfl.bfly r1, r0, r0, 31", 0),
        ("shfl.idx r1, r0, 1, rz", 1),
        ("vote.all r1, pt, pt", 3),
        ("s2r r1, live", 3),
        ("here: adr r1, here", 1),
    ] {
        let with = |value| after_lanes(code, &[issue(0, 1, 3), write(0, 1, &[(1, value)])]);
        assert_eq!(with(right), Ok(()), "{code}");
        fires(with(2), "r1 differs");
    }
    let verdict = Event::Predicate { warp: 0, predicate: 2, value: 1 };
    fires(after_lanes("vote.all rz, p2, pt", &[issue(0, 1, 3), verdict]), "p2 differs in lane 1");
}

#[test]
fn a_shuffle_is_as_defined_as_the_thread_that_it_reads() {
    let code = "isetp.eq p0, r0, 0; @p0 mov r2, 7; mov r3, 31; shfl.bfly r1, r2, 1, r3";
    let shuffled = |lane| {
        let events = [
            issue(0, 1, 3),
            Event::Predicate { warp: 0, predicate: 0, value: 1 },
            Event::Issue { warp: 0, pc: 2, active: 3, executed: 1 },
            write(0, 2, &[(0, 7)]),
            issue(0, 3, 3),
            write(0, 3, &[(0, 31), (1, 31)]),
            issue(0, 4, 3),
            write(0, 1, &[(lane, 8)]),
        ];
        after_lanes(code, &events)
    };
    assert_eq!(shuffled(0), Ok(()));
    fires(shuffled(1), "model 0x00000007");
}

#[test]
fn an_instruction_for_a_missing_unit_is_illegal() {
    for (code, lanes) in [("@!pt dadd r0, rz, rz", (0, 1)), ("rcp r0, rz", (2, 0))] {
        let mut rig = Rig::new(&format!("{code}; exit"), 1, 1);
        assert_eq!(rig.golden(9).end, End::Completed);
        (rig.config.fp64_lanes, rig.config.sfu_lanes) = lanes;
        let end = rig.golden(9).end;
        assert!(matches!(end, End::Fault(fault) if fault.kind == FaultKind::IllegalInstruction));
        assert_eq!(rig.end(&[start(0, 0, 0, 1)], end), Ok(()));
        fires(rig.follow(&[start(0, 0, 0, 1), issue(0, 0, 1)]), "it is illegal");
    }
}
