//! A read that meets a write, where the design has promised not to care.

use heddle_hdl::{Bits, Collision, Options, elaborate};
use heddle_runtime::hardware::Simulate;
use heddle_synth::{Verilated, simulate};

const WORD: u64 = 0x1234_5678_9abc_def0;

/// Writes the same word twice, the second time only its lower half, and gives what is read beside that.
fn read_beside_a_write(simulator: &mut dyn Simulate) -> u64 {
    let [mask, word] = ["mask", "word"].map(|name| simulator.port(name).unwrap());
    for halves in [3, 1] {
        simulator.set(mask, halves);
        simulator.step().unwrap();
    }
    simulator.get(word)
}

#[test]
fn under_stress_both_simulators_spoil_just_the_part_that_is_being_written() {
    let design = elaborate("ram", |m| {
        let memory = m.memory("words", 2, 64, Collision::Unused);
        let (always, address) = (Bits::ones(1), m.input("address", Bits::zero(1)));
        memory.write_masked(always, address, Bits::zero(64) | WORD, m.input("mask", Bits::zero(2)));
        m.output("word", memory.read(always, address));
    });
    let design = design.unwrap();
    for seed in [None, Some(1)] {
        let mut options = Options::default();
        (options.seed, options.collisions_are_garbage) = (seed, seed.is_some());
        let verilated = Box::new(Verilated::new(&design, options.clone()).unwrap());
        for mut simulator in [simulate(&design, options).unwrap(), verilated] {
            let spoiled = read_beside_a_write(&mut *simulator) ^ WORD;
            assert_eq!((spoiled >> 32, spoiled != 0), (0, seed.is_some()));
        }
    }
}
