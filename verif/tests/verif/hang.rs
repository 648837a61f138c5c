//! Lockstep outwaits slow memory, and then says what the hardware has left undone.

use heddle_isa::Config;
use heddle_runtime::trace::{Event, Observer};
use heddle_verif::Lockstep;

use crate::rig::{Rig, fires, issue, start, store, write};

fn wait(events: &[Event], cycles: u64) -> Result<(), String> {
    let rig = Rig::new("mov r0, DATA; st.global [r0], rz; exit", 1, 1);
    let mut lockstep = Lockstep::new(&Config::tiny());
    lockstep.begin(&rig.launch, &rig.memory);
    events.iter().for_each(|event| lockstep.event(0, event).unwrap());
    lockstep.idle(cycles).map_err(|mismatch| mismatch.message)
}

#[test]
fn a_hang_is_blamed_on_whatever_is_overdue() {
    let trace = [
        start(0, 0, 0, 1),
        issue(0, 0, 1),
        write(0, 0, &[(0, crate::rig::DATA)]),
        issue(0, 1, 1),
        store(0, 4, &[(0, crate::rig::DATA, 0)]),
        issue(0, 2, 1),
    ];
    for (events, blame) in [
        (1, "it never issues for lane 0"),
        (2, "r0 is never written in lane 0"),
        (4, "the store is never performed in lane 0"),
        (6, "the launch does not end"),
    ] {
        assert_eq!(wait(&trace[..events], 100 * Config::tiny().memory_latency as u64), Ok(()));
        fires(wait(&trace[..events], 1_000_000), blame);
    }
}
