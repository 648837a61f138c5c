//! The simulator's savings, which no value that it computes can show.

use super::clusters::clusters;
use super::flatten::flatten;
use super::hierarchy::{Hierarchy, TOP};
use super::island::Draft;
use super::schedule::Step;
use super::tasks::Tasks;
use crate::{Bits, Module, Options, Simulator, elaborate};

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

/// The steps that a cycle runs if every cluster is woken, and the instructions that are compiled.
fn measure(describe: impl FnOnce(&Module)) -> (usize, usize) {
    let design = elaborate("top", describe).unwrap();
    let hierarchy = Hierarchy::of(&design);
    let outputs = hierarchy.definition(TOP).outputs.iter().map(|port| (TOP, port.node));
    let flat = flatten(&hierarchy, TOP, &outputs.collect::<Vec<_>>(), &Default::default());
    let tasks = Tasks::of(&flat, &flat.observed, &flat.effects);
    let clusters = clusters(&tasks, &super::guards::nests(&tasks, &hierarchy), &hierarchy);
    let unconditional = clusters.iter().map(|it| count_unconditional(&it.steps)).sum();
    let draft = Draft::new(&flat, &hierarchy, flat.observed.len(), &[]);
    (unconditional, draft.routines.keys().map(Vec::len).sum())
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
    assert_eq!(measure(|m| lanes(m, 32)).1, measure(|m| lanes(m, 8)).1 + 24);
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

#[test]
fn only_a_part_whose_inputs_matter_runs_an_edge() {
    let design = elaborate("top", |m| {
        let (valid, data) = (m.input("valid", Bits::zero(3)), m.input("data", Bits::zero(32)));
        let part = |valid| {
            let m = m.child("part", "part");
            let mixed = (0..12).fold(m.input("data", data), |mixed, _| scramble(mixed));
            m.output("result", m.capture("held", m.input("valid", valid), mixed))
        };
        m.output("result", Vec::from_iter(valid.bits().into_iter().map(part)));
    });
    let mut simulator = Simulator::new(&design.unwrap(), Options::default()).unwrap();
    let [valid, data] = ["valid", "data"].map(|name| simulator.port(name).unwrap());
    let parts_awake = |(valid_bits, word)| {
        simulator.set(valid, valid_bits);
        simulator.set(data, word);
        simulator.step().unwrap();
        Vec::from_iter(simulator.awake.iter().filter_map(|island| island.checked_sub(1)))
    };
    let inputs = [(0, 1), (0, 2), (0b010, 3), (0b010, 3), (0b010, 4), (0, 4), (0, 5)];
    let expected: [&[usize]; 7] = [&[0, 1, 2], &[], &[1], &[], &[1], &[1], &[]];
    assert_eq!(inputs.map(parts_awake), expected);
}
