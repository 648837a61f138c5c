//! The DRAM model against a master that is driven by hand.

use super::*;
use crate::EngineError;

const LATENCY: usize = 24;
const BEAT_BYTES: u32 = 16;

struct Wires {
    inputs: [u32; Input::ALL.len()],
    outputs: [u32; Output::ALL.len()],
    read_data: Beat,
    write_data: (Beat, u128),
}

impl Pins for Wires {
    fn set(&mut self, input: Input, value: u32) {
        self.inputs[input as usize] = value;
    }
    fn set_read_data(&mut self, beat: &Beat) {
        self.read_data = *beat;
    }
    fn get(&self, output: Output) -> u32 {
        self.outputs[output as usize]
    }
    fn write_data(&self) -> (Beat, u128) {
        self.write_data
    }
    fn clock(&mut self, _: u64) -> Result<(), EngineError> {
        Ok(())
    }
    fn reset(&mut self) {}
}

struct Bench {
    dram: Dram,
    wires: Wires,
    memory: Memory,
}

impl Bench {
    /// Each beat of memory is filled with its own number.
    fn new(options: DramOptions) -> Self {
        let mut config = Config::tiny();
        config.memory_latency = LATENCY;
        let mut memory = Memory::new(256 * BEAT_BYTES);
        for (number, beat) in memory.bytes_mut().chunks_mut(BEAT_BYTES as usize).enumerate() {
            beat.fill(number as u8);
        }
        let wires = Wires {
            inputs: [0; _],
            outputs: [0; _],
            read_data: [0; _],
            write_data: ([0xaa; _], 0b0110),
        };
        let mut bench = Self { dram: Dram::new(&config, &options), wires, memory };
        bench.dram.connect(&mut bench.wires);
        bench.drive(&[(Output::ReadDataReady, 1), (Output::ResponseReady, 1)]);
        bench.drive(&[(Output::ReadSize, 4), (Output::ReadBurst, INCREMENTING)]);
        bench.drive(&[(Output::WriteSize, 4), (Output::WriteBurst, INCREMENTING)]);
        bench
    }

    fn drive(&mut self, outputs: &[(Output, u32)]) {
        for &(output, value) in outputs {
            self.wires.outputs[output as usize] = value;
        }
    }

    fn input(&self, input: Input) -> u32 {
        self.wires.inputs[input as usize]
    }

    fn edge(&mut self) -> Result<(), String> {
        self.dram.cycle(&mut self.wires, &mut self.memory)
    }

    fn offer_read(&mut self, id: u32, address: u32, beats: u32) {
        use Output::{ReadAddress, ReadAddressValid, ReadId, ReadLength};
        self.drive(&[(ReadId, id), (ReadAddress, address), (ReadLength, beats - 1)]);
        self.drive(&[(ReadAddressValid, 1)]);
    }

    /// Stops offering, and counts the edges up to the one that transfers on `valid`.
    fn edges_until(&mut self, valid: Input) -> usize {
        use Output::{ReadAddressValid, WriteAddressValid, WriteDataValid};
        self.drive(&[(ReadAddressValid, 0), (WriteAddressValid, 0), (WriteDataValid, 0)]);
        (1..1000).find(|_| self.input(valid) == 1 || self.edge().is_err()).unwrap()
    }
}

fn stressed(seed: u64) -> Bench {
    Bench::new(DramOptions { stress: Some(seed), ..DramOptions::default() })
}

#[test]
fn a_read_arrives_after_the_latency_at_a_beat_a_cycle_and_waits_for_ready() {
    let mut bench = Bench::new(DramOptions::default());
    bench.offer_read(5, 3 * BEAT_BYTES, 2);
    bench.edge().unwrap();
    assert_eq!(bench.edges_until(Input::ReadDataValid), LATENCY);
    for (ready, beat, last) in [(0, 3, 0), (1, 3, 0), (1, 4, 1)] {
        assert_eq!((bench.wires.read_data[15], bench.input(Input::ReadDataLast)), (beat, last));
        assert_eq!((bench.input(Input::ReadDataValid), bench.input(Input::ReadDataId)), (1, 5));
        bench.drive(&[(Output::ReadDataReady, ready)]);
        bench.edge().unwrap();
    }
    assert!(bench.dram.is_idle());
}

#[test]
fn a_write_changes_its_strobed_bytes_only_with_its_response() {
    let mut bench = Bench::new(DramOptions::default());
    bench.drive(&[(Output::WriteDataValid, 1), (Output::WriteDataLast, 1)]);
    bench.edge().unwrap();
    bench.drive(&[(Output::WriteDataValid, 0), (Output::WriteAddressValid, 1)]);
    bench.drive(&[(Output::WriteAddress, BEAT_BYTES)]);
    bench.edge().unwrap();
    assert_eq!(bench.memory.read_u32(BEAT_BYTES), 0x0101_0101);
    assert!(bench.dram.is_writing());
    assert_eq!(bench.edges_until(Input::ResponseValid), LATENCY / 8);
    assert_eq!(bench.memory.read_u32(BEAT_BYTES), 0x01aa_aa01);
}

#[test]
fn stress_reorders_reads_but_never_those_of_one_id() {
    let mut bench = stressed(1);
    let (mut requested, mut received) = (0, Vec::new());
    while received.len() < 128 {
        bench.offer_read(requested % 4, 2 * requested * BEAT_BYTES, 2);
        bench.drive(&[(Output::ReadAddressValid, u32::from(requested < 64))]);
        requested += u32::from(requested < 64) & bench.input(Input::ReadAddressReady);
        if bench.input(Input::ReadDataValid) == 1 {
            received.push((bench.input(Input::ReadDataId), u32::from(bench.wires.read_data[0])));
        }
        bench.edge().unwrap();
    }
    assert!(!received.is_sorted_by_key(|&(_, beat)| beat));
    for id in 0..4 {
        let beats = received.iter().filter(|&&(each, _)| each == id).map(|&(_, beat)| beat);
        assert!(beats.eq((0..128).filter(|beat| beat / 2 % 4 == id)));
    }
}

#[test]
fn a_failing_address_gets_an_error_response() {
    let mut bench = Bench::new(DramOptions { failing: 32..48, ..DramOptions::default() });
    bench.offer_read(0, 32, 1);
    bench.edge().unwrap();
    bench.edges_until(Input::ReadDataValid);
    assert_eq!(bench.input(Input::ReadDataCode), SLAVE_ERROR);
}

#[test]
fn a_burst_that_breaks_a_rule_is_named() {
    for (change, rule) in [
        ((Output::ReadBurst, 2), "not INCR"),
        ((Output::ReadSize, 2), "narrower"),
        ((Output::ReadAddress, 4), "not aligned"),
        ((Output::ReadAddress, PAGE_BYTES - BEAT_BYTES), "4 KB"),
    ] {
        let mut bench = Bench::new(DramOptions::default());
        bench.offer_read(0, 0, 2);
        bench.drive(&[change]);
        assert!(bench.edge().unwrap_err().contains(rule), "{rule}");
    }
}

#[test]
fn a_last_beat_that_is_early_or_missing_is_named() {
    for (length, last) in [(1, 1), (0, 0)] {
        let mut bench = Bench::new(DramOptions::default());
        bench.drive(&[(Output::WriteAddressValid, 1), (Output::WriteLength, length)]);
        bench.drive(&[(Output::WriteDataValid, 1), (Output::WriteDataLast, last)]);
        assert!(bench.edge().unwrap_err().contains("WLAST"));
    }
}

#[test]
fn an_offer_that_changes_or_is_withdrawn_before_ready_is_named() {
    for change in [(Output::ReadId, 1), (Output::ReadAddressValid, 0)] {
        let mut bench = stressed(2);
        while bench.input(Input::ReadAddressReady) == 1 {
            bench.edge().unwrap();
        }
        bench.offer_read(0, 0, 1);
        bench.edge().unwrap();
        bench.drive(&[change]);
        assert!(bench.edge().unwrap_err().contains("read address channel changed"));
    }
}
