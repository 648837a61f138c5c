//! Random circuits must behave alike in the simulator, a plain evaluator, and Icarus.

mod build;
mod circuit;
mod generate;
mod reference;

use std::fmt::Write;

use heddle_hdl::prelude::*;
use heddle_hdl::{Options, Simulator, VerilogOptions};
use heddle_tiers::sized_test;
use num_bigint::BigUint;
use quickcheck::{Arbitrary, Gen, QuickCheck, Testable};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::tools::Export;
use circuit::Circuit;

const CYCLES: usize = 60;

/// A failing case shrinks to the smallest size that still fails with its seed.
#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    size: usize,
}

impl Arbitrary for Case {
    fn arbitrary(source: &mut Gen) -> Self {
        Case { seed: u64::arbitrary(source), size: 1 + usize::arbitrary(source) % source.size() }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let seed = self.seed;
        Box::new((1..self.size).map(move |size| Case { seed, size }))
    }
}

/// The inputs of one cycle, and the outputs that the plain evaluator gives.
struct Cycle {
    reset: bool,
    inputs: Vec<BigUint>,
    outputs: Vec<BigUint>,
}

/// At first every input changes in each cycle, and later few do, so that logic comes to rest and is woken.
fn next_inputs(
    random: &mut ChaCha8Rng,
    time: usize,
    widths: &[usize],
    held: &mut Vec<BigUint>,
) -> Vec<BigUint> {
    held.resize(widths.len(), BigUint::ZERO);
    for (value, &width) in held.iter_mut().zip(widths) {
        if time < CYCLES / 3 || random.random_ratio(1, 2 * widths.len() as u32) {
            *value = generate::number(random, width);
        }
    }
    held.clone()
}

impl Case {
    fn expand(&self) -> (Circuit, Design, Vec<Cycle>) {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let circuit = generate::circuit(&mut random, self.size, 2);
        let design = elaborate("random", |m| {
            build::build(
                m,
                &circuit,
                circuit.inputs.iter().map(|&width| Bits::zero(width)).collect(),
            );
        });
        let mut state = reference::State::new(&circuit);
        let mut held = Vec::new();
        let cycle = |time| {
            let inputs = next_inputs(&mut random, time, &circuit.inputs, &mut held);
            let reset = random.random_ratio(1, 30);
            Cycle { reset, outputs: state.cycle(&circuit, &inputs, reset), inputs }
        };
        let cycles = (0..CYCLES).map(cycle).collect();
        (circuit, design.unwrap(), cycles)
    }
}

fn check(seed: u64, cases: u64, size: usize, property: impl Testable) {
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(size, seed))
        .tests(cases)
        .max_tests(cases)
        .quickcheck(property);
}

fn output(sim: &mut Simulator, index: usize) -> BigUint {
    let mut words = [0; 4];
    sim.get_words(sim.port(&format!("out_{index}")).unwrap(), &mut words);
    BigUint::from_bytes_le(words.map(u64::to_le_bytes).as_flattened())
}

fn simulator_agrees(case: Case) {
    let (_, design, cycles) = case.expand();
    let mut sim = Simulator::new(&design, Options::default()).unwrap();
    for (time, cycle) in cycles.iter().enumerate() {
        for (index, value) in cycle.inputs.iter().enumerate() {
            let port = sim.port(&format!("in_{index}")).unwrap();
            sim.set_words(port, &value.to_u64_digits());
            // Reading between changes must not leave anything stale.
            if (time + index) % 3 == 0 {
                sim.get_words(sim.port("out_0").unwrap(), &mut [0; 4]);
            }
        }
        for (index, expected) in cycle.outputs.iter().enumerate().filter(|_| time % 7 != 6) {
            assert_eq!(&output(&mut sim, index), expected, "output {index} in cycle {time}");
        }
        if cycle.reset { sim.reset() } else { sim.step().unwrap() }
    }
}

fn icarus_agrees(case: Case) {
    let (circuit, design, cycles) = case.expand();
    let top = &design.modules()[0];
    let mut bench = String::from("module bench;\nreg clk = 0, reset;\n");
    let implicit = [("clk", top.has_clock), ("reset", top.has_reset)].into_iter().filter(|it| it.1);
    let mut connections: Vec<_> = implicit.map(|(name, _)| format!(".{name}({name})")).collect();
    for (index, width) in circuit.inputs.iter().enumerate() {
        writeln!(bench, "reg [{}:0] in_{index};", width - 1).unwrap();
        connections.push(format!(".in_{index}(in_{index})"));
    }
    writeln!(bench, "heddle_random top({});\ninitial begin", connections.join(", ")).unwrap();
    let mut expected = Vec::new();
    for (time, cycle) in cycles.iter().enumerate() {
        for (index, value) in cycle.inputs.iter().enumerate() {
            writeln!(bench, "in_{index} = {}'h{value:x};", circuit.inputs[index]).unwrap();
        }
        writeln!(bench, "reset = {}; #1;", u8::from(cycle.reset)).unwrap();
        for (index, value) in cycle.outputs.iter().enumerate() {
            writeln!(bench, "$display(\"{time} {index} %0h\", top.out_{index});").unwrap();
            expected.push(format!("{time} {index} {value:x}"));
        }
        bench += "clk = 1; #1 clk = 0;\n";
    }
    let options = VerilogOptions { initial_state: true, ..VerilogOptions::default() };
    for file in design.verilog(&options) {
        assert_eq!(file.text.lines().find(|line| line.len() > 120), None, "{}", file.name);
    }
    let printed = Export::new(&design, &options).icarus(&(bench + "end\nendmodule\n"));
    assert_eq!(printed.lines().count(), expected.len(), "{printed}");
    printed.lines().zip(expected).for_each(|(actual, expected)| assert_eq!(actual, expected));
}

#[sized_test(in_60_cases = 60, in_1200_cases = 1200)]
fn simulator_evaluator_and_icarus_agree_on_random_circuits(cases: u64) {
    fn property(case: Case) {
        simulator_agrees(case.clone());
        icarus_agrees(case);
    }
    check(1, cases, 150, property as fn(Case));
}

#[sized_test(in_150_cases = 150, in_3000_cases = 3000)]
fn skipping_and_sharing_change_nothing_in_large_random_circuits(cases: u64) {
    check(2, cases, 600, simulator_agrees as fn(Case));
}

/// In a small circuit, few values are shared, so most are skipped and a fault is not masked.
#[sized_test(in_1500_cases = 1500, in_30_000_cases = 30_000)]
fn skipping_changes_nothing_in_many_small_random_circuits(cases: u64) {
    check(4, cases, 40, simulator_agrees as fn(Case));
}

/// Five twins of a circuit each take some inputs from the one before, within the cycle.
#[sized_test(in_10_cases = 10, in_200_cases = 200)]
fn parts_and_threads_change_nothing(cases: u64) {
    fn property(seed: u64) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let circuit = generate::circuit(&mut random, 1500, 1);
        let widths = &circuit.inputs;
        let design = elaborate("five", |m| {
            let mut inputs = m.input("in", Vec::from_iter(widths.iter().map(|&it| Bits::zero(it))));
            let mut twins = Twins::default();
            let copies = [(); 5].map(|()| {
                let m = m.child("twin", "twin");
                let own = m.input("in", inputs.clone());
                let inside = || build::build(&m.child("copy", "copy"), &circuit, own);
                let outputs = m.output("out", twins.describe(&m, inside));
                inputs[0] = outputs[0].resize(widths[0]);
                outputs
            });
            m.output("out", copies.concat());
        });
        let mut sim = Simulator::new(&design.unwrap(), Options::default()).unwrap();
        assert_eq!(sim.set_threads(2), 2, "the copies are too small to share out");
        let (mut states, mut held) =
            ([(); 5].map(|()| reference::State::new(&circuit)), Vec::new());
        for time in 0..CYCLES {
            let mut inputs = next_inputs(&mut random, time, widths, &mut held);
            for (index, value) in inputs.iter().enumerate() {
                sim.set_words(sim.port(&format!("in_{index}")).unwrap(), &value.to_u64_digits());
            }
            let expected = states.iter_mut().flat_map(|state| {
                let outputs = state.cycle(&circuit, &inputs, false);
                inputs[0] = &outputs[0] % (BigUint::from(1u8) << widths[0]);
                outputs
            });
            for (index, expected) in expected.enumerate() {
                assert_eq!(output(&mut sim, index), expected, "output {index} in cycle {time}");
            }
            sim.step().unwrap();
        }
    }
    check(5, cases, 1, property as fn(u64));
}

#[sized_test(in_8_cases = 8, in_160_cases = 160)]
fn random_circuits_are_clean_under_verilator_and_have_no_latch(cases: u64) {
    fn property(case: Case) {
        let export = Export::new(&case.expand().1, &VerilogOptions::default());
        export.lint().unwrap_or_else(|log| panic!("{log}"));
        let script = "proc; select -assert-none t:$dlatch; check -assert";
        export.yosys("", script).unwrap_or_else(|log| panic!("{log}"));
    }
    check(3, cases, 100, property as fn(Case));
}
