//! The model checker on designs whose answers are known.

use heddle_hdl::prelude::*;

use super::*;

fn check(describe: impl FnOnce(&Module)) -> Findings {
    let design = elaborate("top", describe).unwrap();
    model_check(&design, Duration::from_secs(60)).unwrap_or_else(|error| panic!("{error}"))
}

fn reaches(checks: &[Check]) -> Vec<(&str, Reach)> {
    checks.iter().map(|check| (&*check.name, check.reach)).collect()
}

/// Counts every cycle, from 0 to 9 and again.
fn digit(parent: &Module) -> Bits {
    let m = &parent.child("digit", "units");
    let count = m.register("count", 4, 0);
    count.load((count.value() + 1).gate(count.value().ne(9)));
    m.assert("stays_decimal", count.value().le(9));
    m.output("digit", count.value())
}

#[test]
fn an_invariant_is_proved_and_a_cover_is_reached() {
    let findings = check(|m| m.cover("reached_seven", digit(m).eq(7)));
    assert_eq!(reaches(&findings.assertions), [("units.stays_decimal", Reach::Never)]);
    assert_eq!(reaches(&findings.covers), [("reached_seven", Reach::Reached)]);
    assert!(findings.hold() && findings.counterexample.is_none());
}

#[test]
fn a_cover_that_cannot_be_reached_spoils_the_proof() {
    let findings = check(|m| {
        m.cover("constant", false.into());
        m.cover("reached_twelve", digit(m).eq(12));
    });
    let never = [("constant", Reach::Never), ("reached_twelve", Reach::Never)];
    assert_eq!(reaches(&findings.covers), never);
    assert!(!findings.hold());
}

#[test]
fn a_design_without_state_is_proved() {
    let findings = check(|m| {
        let bits = m.input("bits", Bits::zero(4));
        m.assert("is_a_subset", (lowest_one(bits) & !bits).none());
    });
    assert!(findings.hold(), "{findings:?}");
}

#[test]
fn a_design_without_assertions_proves_nothing() {
    assert!(!check(|_| {}).hold());
}

#[test]
fn a_counterexample_shows_the_one_input_that_fails() {
    let findings = check(|m| {
        let key = m.input("key", Bits::zero(16));
        m.assert("stays_locked", !(digit(m).eq(5) & m.delay("last_key", key).eq(0xc0de)));
    });
    assert!(reaches(&findings.assertions).contains(&("stays_locked", Reach::Reached)));
    let Counterexample { cycle, waveform } = findings.counterexample.unwrap();
    assert_eq!(cycle % 10, 5);
    for part in ["$scope module units", " last_key ", "b1100000011011110 "] {
        assert!(waveform.contains(part), "{part} is not in {waveform}");
    }
}

#[test]
fn memories_and_unreset_registers_start_with_any_value() {
    let findings = check(|m| {
        let held = m.unreset_register("held", Bits::zero(8));
        held.load(held.value());
        let table = m.table("table", 3, held.value());
        table.write(m.input("write", false.into()), Bits::zero(2), Bits::zero(8));
        let word = m.wire("word", table.read(Bits::constant(2, 2)));
        m.assert("is_not_this", !(held.value().eq(0xa5) & word.eq(0xc3)));
    });
    let waveform = findings.counterexample.unwrap().waveform;
    assert!(waveform.contains("b10100101 ") && waveform.contains("b11000011 "), "{waveform}");
}

#[test]
fn a_search_that_runs_out_of_time_proves_nothing() {
    let design = elaborate("top", |m| {
        let count = m.register("count", 48, 0);
        count.load(count.value() + 1);
        m.assert("never_wraps", !count.value().all());
    });
    let findings = model_check(&design.unwrap(), Duration::from_secs(1)).unwrap();
    assert_eq!(reaches(&findings.assertions), [("never_wraps", Reach::Undecided)]);
    assert!(!findings.hold());
}

#[test]
fn a_log_without_a_search_is_no_verdict() {
    assert_eq!(read_log("Reading AIG from file has failed.\nError: Empty network.", 1), None);
}
