//! The simulator's two savings, which no value that it computes can show.

use super::flatten::flatten;
use super::hierarchy::{Hierarchy, TOP};
use super::routine::Writer;
use super::schedule::{Step, schedule};
use super::state::State;
use super::tasks::{RUNNING_PHASES, Tasks};
use crate::{Bits, Module, elaborate};

/// About 100 operations that nothing else uses.
fn scramble(value: Bits) -> Bits {
    (0..50).fold(value, |mixed, step| (mixed * value) ^ (step + 1))
}

fn count_unconditional(steps: &[Step]) -> usize {
    let count = |step: &Step| match step {
        Step::Run(_) | Step::If(..) => 1,
        Step::Call(steps) => count_unconditional(steps),
    };
    steps.iter().map(count).sum()
}

/// The steps that every cycle runs, and the instructions that are compiled.
fn measure(describe: impl FnOnce(&Module)) -> (usize, usize) {
    let design = elaborate("top", describe).unwrap();
    let hierarchy = Hierarchy::of(&design);
    let outputs = hierarchy.definition(TOP).outputs.iter().map(|port| (TOP, port.node));
    let flat = flatten(&hierarchy, &outputs.collect::<Vec<_>>(), &Default::default());
    let (tasks, mut state) =
        (Tasks::of(&flat, &flat.observed, &flat.effects), State::new(&flat, &hierarchy));
    let nests = super::guards::nests(&tasks, &hierarchy);
    let phases = RUNNING_PHASES.map(|phase| schedule(&tasks, &nests, phase));
    let pieces = || phases.iter().flatten().flatten().map(|(_, steps)| steps);
    let mut writer = Writer::new(&tasks, &mut state, pieces());
    for steps in pieces() {
        writer.piece(steps);
    }
    let unconditional = pieces().map(|steps| count_unconditional(steps)).sum();
    (unconditional, writer.routines.keys().map(Vec::len).sum())
}

fn lanes(m: &Module, count: usize) {
    let valid = m.input("valid", Bits::zero(1));
    let lane = |data: Bits| {
        let m = m.child("lane", "lane");
        m.output(
            "result",
            m.capture("held", m.input("valid", valid), scramble(m.input("data", data))),
        )
    };
    m.output(
        "result",
        m.input("data", vec![Bits::zero(32); count]).into_iter().map(lane).collect::<Vec<_>>(),
    );
}

#[test]
fn idle_lanes_cost_one_branch() {
    assert_eq!(measure(|m| lanes(m, 32)).0, 1);
}

#[test]
fn another_lane_adds_only_a_call() {
    assert_eq!(measure(|m| lanes(m, 32)).1, measure(|m| lanes(m, 2)).1 + 30);
}

#[test]
fn unselected_arms_are_skipped() {
    let (unconditional, _) = measure(|m| {
        let data = m.input("data", [Bits::zero(32); 6]).map(scramble);
        let chosen = m.input("index", Bits::zero(2)).choose(&data[..4]);
        m.output("y", [chosen, m.input("condition", Bits::zero(1)).select(data[4], data[5])]);
    });
    // The three arms whose index is not zero share an outer branch.
    assert_eq!(unconditional, 4 + 2, "two branches and a multiplexer for each choice");
}
