//! The SDRAM controller against the chip's model, and the UART at a real board's rates, in
//! rust-hdl's simulator.

use std::collections::{HashMap, VecDeque};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::prelude::*;
use super::sdram::{SdramController, Timing};
use super::uart::{UartReceiver, UartTransmitter};
use crate::protocol::BAUD;
use crate::virtual_board::sdram_chip::{Pins, SdramChip};

const ACCESSES: usize = 400;

fn settle(block: &mut impl Block) {
    assert!(simulate(block, 100));
}

fn tick<B: Block>(block: &mut B, clock: fn(&mut B) -> &mut Signal<In, Clock>) {
    for level in [true, false] {
        clock(block).next = level.into();
        settle(block);
    }
}

/// Makes random accesses, checks what is read, and returns the first rule that is broken.
fn exercise(timing: Timing, mhz: u64) -> Result<(), String> {
    let mut random = ChaCha8Rng::seed_from_u64(mhz);
    let mut chip = SdramChip::new(mhz * 1_000_000);
    let mut sdram = SdramController::new(timing, mhz * 1_000_000);
    sdram.reset.next = true;
    settle(&mut sdram);
    tick(&mut sdram, |it| &mut it.clock);
    sdram.reset.next = false;

    // Each differs from the first in one bit, so that a bit which is lost makes two of them one.
    let addresses: Vec<u64> = (0..=ADDRESS_BITS).map(|bit| 1 << bit >> 1).collect();
    let (mut words, mut expected) = (HashMap::<u64, u32>::new(), VecDeque::new());
    // What the chip drove, on its way through the pins' registers.
    let (mut taken, mut driven) = (0, VecDeque::from([None; 3]));
    for _ in 0..100_000 {
        if !sdram.bus.valid.next && taken < ACCESSES && random.random_ratio(3, 4) {
            let address = addresses[random.random_range(0..addresses.len())];
            let known = words.contains_key(&address);
            sdram.bus.valid.next = true;
            sdram.bus.address.next = address.into();
            sdram.bus.write.next = !known || random.random();
            sdram.bus.data.next = random.random::<u32>().to_bits();
            sdram.bus.strobes.next = if known { random.random_range(0..16) } else { 15 }.into();
        }
        sdram.data_in.next = driven.pop_front().unwrap().unwrap_or(0xdead_u16).to_bits();
        settle(&mut sdram);
        driven.push_back(chip.edge(Pins {
            command: sdram.command.val().to_u8(),
            bank: sdram.bank.val().index(),
            address: sdram.address.val().to_u16(),
            mask: sdram.mask.val().to_u8(),
            data: sdram.drive.val().then(|| sdram.data_out.val().to_u16()),
        })?);
        if sdram.bus.answered.val() {
            assert_eq!(Some(sdram.bus.answer.val().to_u32()), expected.pop_front());
        }
        let ready = sdram.bus.ready.val();
        if ready {
            let bus = &sdram.bus;
            let word = words.entry(bus.address.val().to_u64()).or_default();
            if bus.write.val() {
                let bytes = (0..4).filter(|&byte| bus.strobes.val().get_bit(byte));
                let mask: u32 = bytes.map(|byte| 0xff << (8 * byte)).sum();
                *word = *word & !mask | bus.data.val().to_u32() & mask;
            } else {
                expected.push_back(*word);
            }
            taken += 1;
        }
        tick(&mut sdram, |it| &mut it.clock);
        sdram.bus.valid.next &= !ready;
        if taken == ACCESSES && expected.is_empty() {
            return Ok(());
        }
    }
    panic!("only {taken} accesses were taken");
}

#[test]
fn the_sdram_controller_keeps_the_chips_timing_and_its_data_at_any_clock() {
    for mhz in [16, 25, 40, 45, 47, 50, 60] {
        exercise(Timing::SAFE, mhz).unwrap();
    }
}

#[test]
fn the_chip_model_catches_each_time_that_is_cut() {
    let safe = Timing::SAFE;
    for (timing, rule) in [
        (Timing { power_up: 190_000, ..safe }, "during power-up"),
        (Timing { activate_to_access: 1, ..safe }, "tRCD"),
        (Timing { precharge: 1, ..safe }, "tRP"),
        (Timing { refresh: 66, ..safe }, "tRFC"),
        (Timing { between_refreshes: 9_000, ..safe }, "too few refreshes"),
    ] {
        let broken = exercise(timing, 60).unwrap_err();
        assert!(broken.contains(rule), "{timing:?}: {broken}");
    }
}

#[test]
fn bytes_cross_between_uarts_whose_rates_differ_by_a_fiftieth() {
    let sent = [0x00, 0xff, 0x55, 0xaa, 0x80, 0x01, 0x7e];
    for (mhz, skew) in [(16.0, 0.98), (16.0, 1.02), (40.0, 0.98), (47.3, 1.02), (100.0, 1.02)] {
        let cycles_a_bit = mhz * 1e6 / f64::from(BAUD);
        let mut near = UartTransmitter::new(cycles_a_bit * skew);
        let mut far = UartReceiver::new(cycles_a_bit);
        far.bytes.ready.next = true;
        let (mut unsent, mut received) = (sent.iter(), Vec::new());
        for _ in 0..12 * sent.len() * cycles_a_bit as usize {
            let byte = unsent.next();
            near.bytes.valid.next = byte.is_some();
            near.bytes.data.next = byte.map_or(0_u8, |&byte| byte).to_bits();
            settle(&mut near);
            far.line.next = near.line.val();
            settle(&mut far);
            received.extend(far.bytes.valid.val().then(|| far.bytes.data.val().to_u8()));
            tick(&mut near, |it| &mut it.clock);
            tick(&mut far, |it| &mut it.clock);
        }
        assert_eq!(received, sent, "at {mhz} MHz");
    }
}
