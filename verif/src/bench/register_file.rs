//! The register file against a map of registers. Its back-pressure is the bank conflict: a refused
//! reader or writer asks again.

use std::collections::HashMap;

use heddle_isa::{Config, Register, WARP_SIZE};
use rand::Rng;

use super::harness::{Bench, Checked, expect_words};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    base: usize,
    register: Register,
    beat: usize,
}

struct Write {
    place: Place,
    mask: u64,
    data: Vec<u8>,
}

impl Place {
    fn bank(self) -> usize {
        self.register.bank() ^ (self.beat % 2 * 2)
    }

    fn drive(self, bench: &mut Bench, port: &str) {
        bench.set(&format!("{port}_base"), self.base as u64);
        bench.set(&format!("{port}_register"), self.register.0);
        bench.set(&format!("{port}_beat"), self.beat as u64);
    }
}

/// Warps packed end to end, as a launch lays them out: two places that alias would show.
struct Layout {
    registers: usize,
    /// Those of them that have a number.
    named: usize,
    warps: usize,
    beats: usize,
}

impl Layout {
    fn draw(&self, bench: &mut Bench) -> Place {
        let warp = bench.random.random_range(0..self.warps);
        let warp = if bench.sometimes("last_warps") {
            self.warps - 1 - warp % 2.min(self.warps)
        } else {
            warp
        };
        Place {
            base: warp * self.registers,
            register: Register(bench.random.random_range(0..self.named) as u8),
            beat: bench.random.random_range(0..self.beats),
        }
    }
}

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let rows = config.registers / config.partitions / WARP_SIZE;
    let unit = config.register_unit();
    let registers =
        unit * bench.random.random_range(1..=(rows.min(1 << config.register_bits) / unit));
    let named = registers.min(config.thread_registers() as usize);
    let layout = Layout { registers, named, warps: rows / registers, beats: config.beats() };
    let mut reads: Vec<Option<Place>> = vec![None; bench.count(|n| format!("read_{n}_valid"))];
    let mut writes: Vec<Option<Write>> = (0..bench.width("written")).map(|_| None).collect();
    // A byte is unknown until it is written.
    let mut contents: HashMap<Place, Vec<Option<u8>>> = HashMap::new();
    let mut known = Vec::new();
    let mut due: Vec<(usize, Place, Vec<Option<u8>>)> = Vec::new();

    bench.scrub(config)?;
    while bench.stimulating() {
        for (n, Place { base, register, beat }, expected) in due.drain(..) {
            let data = bench.get_bytes(&format!("reply_{n}_data"));
            let expected =
                Vec::from_iter(data.iter().zip(expected).map(|(&got, known)| known.unwrap_or(got)));
            let what = format_args!(
                "`reply_{n}_data`, for beat {beat} of {register} of the warp at base {base},"
            );
            expect_words(what, &data, &expected)?;
        }

        // As the scoreboard does, keep reads and writes of one place apart.
        for (n, slot) in writes.iter_mut().enumerate() {
            let place = layout.draw(bench);
            if slot.is_none() && bench.sometimes("write") && !reads.contains(&Some(place)) {
                let (mask, data) =
                    (bench.random_bits(config.lanes), bench.random_bytes(4 * config.lanes));
                place.drive(bench, &format!("write_{n}_place"));
                bench.set(&format!("write_{n}_mask"), mask);
                bench.set_bytes(&format!("write_{n}_data"), &data);
                *slot = Some(Write { place, mask, data });
            }
            bench.set(&format!("write_{n}_valid"), slot.is_some());
        }
        for (n, slot) in reads.iter_mut().enumerate() {
            if slot.is_none() && !known.is_empty() && bench.sometimes("read") {
                let choices =
                    if bench.sometimes("shared_row") { known.len().min(3) } else { known.len() };
                let place: Place = known[known.len() - 1 - bench.random.random_range(0..choices)];
                place.drive(bench, &format!("read_{n}"));
                *slot = writes.iter().flatten().all(|write| write.place != place).then_some(place);
            }
            bench.set(&format!("read_{n}_valid"), slot.is_some());
        }

        let mut served = [None; Register::BANKS];
        for (n, slot) in reads.iter_mut().enumerate() {
            let granted =
                slot.take_if(|place| *served[place.bank()].get_or_insert(*place) == *place);
            bench.expect(&format!("reply_{n}_granted"), granted.is_some())?;
            due.extend(granted.map(|place| (n, place, contents[&place].clone())));
        }
        let (mut busy, mut written) = ([false; Register::BANKS], 0_u64);
        for (n, slot) in writes.iter_mut().enumerate() {
            let granted =
                slot.take_if(|write| !std::mem::replace(&mut busy[write.place.bank()], true));
            let Some(Write { place, mask, data }) = granted else { continue };
            let row = contents.entry(place).or_insert_with(|| vec![None; data.len()]);
            for (at, byte) in
                data.into_iter().enumerate().filter(|(at, _)| mask >> (at / 4) & 1 == 1)
            {
                row[at] = Some(byte);
            }
            known.push(place);
            written |= 1 << n;
        }
        bench.expect("written", written)?;
        bench.step()?;
    }
    Ok(())
}
