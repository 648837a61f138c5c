//! The golden engine's named barriers: counts, `.arrive`, tallies, exits and deadlocks.

use heddle_isa::control::FaultKind;
use heddle_runtime::End;

use crate::rig::{Rig, results};

/// Sets p0, p1 and p2 in warps 0, 1 and 2, and leaves the thread's number in r0.
const ROLES: &str = "s2r r0, thread; shr r2, r0, 5; mov r1, 0
                     isetp.eq p0, r2, 0; isetp.eq p1, r2, 1; isetp.eq p2, r2, 2";
const AFTER_ROLES: u32 = 6;

/// What the first thread of each of three warps leaves in r1.
fn by_warp(code: &str) -> Vec<u32> {
    results(&format!("{ROLES}; {code}"), 96).into_iter().step_by(32).collect()
}

/// The thread and the line of `code` that a deadlock of three warps names.
fn deadlock(code: &str) -> (u32, u32) {
    match Rig::new(&format!("{ROLES}; {code}; exit"), 1, 96).golden(1000).end {
        End::Fault(fault) if fault.kind == FaultKind::BarrierDeadlock => {
            (fault.thread, fault.pc - AFTER_ROLES)
        }
        end => panic!("{code}: {end:?}"),
    }
}

#[test]
fn a_consumer_waits_for_a_producer_that_does_not_wait() {
    let code = "@p0 barn 64 + 3; @p0 ld.shared r1, [0]; @p0 barn.arrive 64 + 4; @p1 barn 64 + 4
                @p2 st.shared [0], r0; @p2 barn.arrive 64 + 3";
    assert_eq!(by_warp(code), [95, 0, 0]);
    assert_eq!(by_warp("@p0 barn.arrive 96 + 1; mov r1, 1"), [1, 1, 1]);
}

#[test]
fn a_tally_counts_every_arrival_goes_to_those_that_wait_and_starts_again() {
    let code = "lop3 r2, r0, 3, rz, 0xc0; isetp.eq p3, r2, 0; barn 5, !p3
                @p0 barn.arrive 96 + 5, p3; @!p0 barn 96 + 5, p3; s2r r1, tally";
    assert_eq!(by_warp(code), [72, 24, 24]);
    assert_eq!(by_warp("barn 5, pt; bar 5; s2r r1, tally"), [0, 0, 0]);
}

#[test]
fn a_warp_arrives_once_with_all_its_votes_and_its_last_threads_count() {
    let code = "s2r r2, lane; isetp.lt p3, r2, 5; @p3 bra late; barn.arrive 32 + 2, pt; bra done
                late: barn 96 + 2, p0; done: s2r r1, tally";
    assert_eq!(by_warp(code), [3 * 27 + 5; 3]);
}

#[test]
fn the_first_executing_thread_describes_the_barrier() {
    assert_eq!(
        by_warp("s2r r2, lane; iadd r2, r2, 96 + 0x810; barn r2, pt; s2r r1, tally"),
        [96; 3]
    );
}

#[test]
fn an_exit_opens_a_barrier_with_no_count_but_not_one_with_a_count() {
    assert_eq!(by_warp("@p2 exit; barn 7, pt; s2r r1, tally"), [64, 64, 0]);
    assert_eq!(deadlock("@p2 exit; barn 96 + 7"), (32, 1));
    assert_eq!(deadlock("bar 7; @p1 bra last; barn 96 + 7; last: nop"), (64, 2));
}

#[test]
fn a_deadlock_names_the_warp_that_began_to_wait_last() {
    assert_eq!(deadlock("@p0 bar 1; @!p0 bar 2"), (64, 1));
    assert_eq!(deadlock("barn 128"), (64, 0));
}

#[test]
fn threads_of_one_warp_may_not_wait_at_two_numbers() {
    assert_eq!(
        deadlock("isetp.eq p3, r0, 40; @p3 barn.arrive 32 + 1; barn.arrive 32 + 2"),
        (32, 2)
    );
}
