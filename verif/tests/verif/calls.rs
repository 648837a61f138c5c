//! The golden engine: indirect branches, shuffles, votes and the special registers.

use heddle_isa::control::{Counter, FaultKind};
use heddle_runtime::{End, Fault};

use crate::rig::{Rig, results};

#[test]
fn threads_return_to_their_own_callers() {
    let code = "s2r r0, lane; isetp.lt p0, r0, 2; @p0 bra second
                adr r7, back; bra double; back: iadd r1, r1, 100; bra done
                second: adr r7, done; bra double
                double: iadd r1, r0, r0; again: brx r7; bra again; done: nop";
    assert_eq!(results(code, 4), [0, 2, 104, 106]);
}

#[test]
fn brx_takes_the_first_threads_target_and_ignores_its_upper_bits() {
    let code = "s2r r0, lane; mov r1, 0; adr r2, there; iscadd r2, r0, r2, 20
                isetp.eq p0, r0, 2; @p0 iadd r2, r2, 1; isetp.ne p1, r0, 0
                @!pt brx r0; @p1 brx r2; mov r1, 5; there: nop";
    assert_eq!(results(code, 4), [5, 0, 5, 0]);
    let counters = Rig::new(&format!("{code}; exit"), 1, 4).golden(100).counters;
    assert_eq!(counters.get(Counter::DivergentBranches), Some(1));
}

#[test]
fn overflow_is_a_fault_of_its_own_kind() {
    let end =
        Rig::new("s2r r0, thread; isetp.gt p0, r0, 2; @p0 overflow; exit", 1, 8).golden(9).end;
    let kind = FaultKind::StackOverflow;
    assert_eq!(end, End::Fault(Fault { kind, block: [0; 3], thread: 3, pc: 2, address: 0 }));
}

/// Lane n offers 10 + n. A thread adds 100 if its source was out of range.
fn shuffled(shuffle: &str, b: u32, c: u32) -> Vec<u32> {
    let code = format!(
        "s2r r0, lane; iadd r1, r0, 10; mov r2, {c}; isetp.eq p1, r0, 5; mov r3, {b}
         psetp p0, pt; {shuffle} r1, p0, r1, r3, r2; @!p0 iadd r1, r1, 100"
    );
    results(&code, 8)
}

#[test]
fn shuffles_stay_in_their_segments() {
    assert_eq!(shuffled("shfl.idx", 38, 0x1c1f), [12, 12, 12, 12, 16, 16, 16, 16]);
    assert_eq!(shuffled("shfl.idx", 3, 2), [110, 111, 112, 113, 114, 115, 116, 117]);
    assert_eq!(shuffled("shfl.up", 1, 0x1c00), [110, 10, 11, 12, 114, 14, 15, 16]);
    assert_eq!(shuffled("shfl.down", 3, 0x1c1f), [13, 111, 112, 113, 17, 115, 116, 117]);
    assert_eq!(shuffled("shfl.bfly", 4, 0x1c1f), [110, 111, 112, 113, 10, 11, 12, 13]);
}

#[test]
fn a_thread_that_does_not_execute_a_shuffle_offers_zero() {
    assert_eq!(shuffled("@!p1 shfl.down", 2, 31), [12, 13, 14, 0, 16, 15, 0, 0]);
}

#[test]
fn only_the_executing_threads_vote() {
    for (voters, ballot, verdicts) in [(0, 0, [0, 0, 1]), (2, 3, [1, 0, 0]), (3, 7, [1, 1, 1])] {
        for (mode, verdict) in ["any", "all", "uni"].into_iter().zip(verdicts) {
            let code = format!(
                "s2r r0, lane; isetp.lt p0, r0, {voters}; isetp.lt p1, r0, 3; psetp p2, !pt
                 mov r1, 9; @p1 vote.{mode} r1, p2, p0; @p2 iadd r1, r1, 100"
            );
            let voted = ballot + 100 * verdict;
            assert_eq!(results(&code, 4), [voted, voted, voted, 9], "{mode} of {voters}");
        }
    }
}

#[test]
fn live_threads_are_those_that_have_not_exited_wherever_they_are() {
    let code = "s2r r0, lane; mov r1, 0; isetp.eq p0, r0, 1; @p0 exit; isetp.eq p0, r0, 2
                @p0 bar 0; isetp.eq p0, r0, 3; @p0 yield; isetp.eq p0, r0, 4; @p0 bra last
                s2r r1, live; last: nop";
    assert_eq!(results(code, 5)[0], 0b11101);
}
