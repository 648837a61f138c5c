//! The L1 between a client and a memory that both stall. Lines come back late, out of order and
//! interleaved, holding what memory had when it was asked: the worst that the contract allows.
//!
//! A load must return what the stores accepted before it left there. Random requests would seldom meet two lines
//! that differ in one bit, or every set twice, so a script does that first.

use std::collections::{BTreeMap, HashMap, VecDeque};

use heddle_isa::Config;
use heddle_isa::abi::LINE_BYTES;
use rand::Rng;

use super::Failure;
use super::harness::{Bench, Checked, expect_words, require};

/// The cycles of random requests between two invalidations.
const ROUND_CYCLES: u64 = 7000;

/// Sectors by number.
type Contents = BTreeMap<u64, Vec<u8>>;

fn store(sector: &mut [u8], data: &[u8], strobe: &[u8]) {
    for (at, byte) in
        sector.iter_mut().enumerate().filter(|(at, _)| strobe[at / 8] >> (at % 8) & 1 == 1)
    {
        *byte = data[at];
    }
}

struct Burst {
    id: u64,
    due: u64,
    sectors: Vec<Vec<u8>>,
    sent: usize,
}

struct Memory {
    contents: Contents,
    sector_bytes: u64,
    line_sectors: u64,
    bursts: Vec<Burst>,
}

impl Memory {
    fn drive(&mut self, bench: &mut Bench) {
        let ready = bench.sometimes("memory_ready");
        bench.set("memory_ready", ready);
        let due: Vec<_> =
            (0..self.bursts.len()).filter(|&n| self.bursts[n].due <= bench.cycle()).collect();
        let sending = !due.is_empty() && bench.sometimes("fill");
        bench.set("fill_valid", sending);
        if sending {
            let chosen = due[bench.random.random_range(0..due.len())];
            let burst = &mut self.bursts[chosen];
            bench.set("fill_id", burst.id);
            bench.set("fill_sector", burst.sent as u64);
            bench.set_bytes("fill_data", &burst.sectors[burst.sent]);
            burst.sent += 1;
            bench.set("fill_last", burst.sent == burst.sectors.len());
            self.bursts.retain(|burst| burst.sent < burst.sectors.len());
        }
    }

    fn serve(&mut self, bench: &mut Bench) -> Checked {
        if !(bench.is("memory_valid") && bench.is("memory_ready")) {
            return Ok(());
        }
        let sector = bench.get("memory_command_sector");
        let address = sector * self.sector_bytes;
        let stray = || {
            Failure::new(format!("it sends memory the address {address:#x}, which nobody wanted"))
        };
        let contents = self.contents.get_mut(&sector).ok_or_else(stray)?;
        if bench.is("memory_command_write") {
            store(contents, &bench.get_bytes("memory_data"), &bench.get_bytes("memory_strobe"));
            return Ok(());
        }
        let id = bench.get("memory_command_id");
        require(
            self.bursts.iter().all(|burst| burst.id != id),
            format_args!(
                "it reads address {address:#x} with id {id}, whose last fill has not ended"
            ),
        )?;
        let first = sector - sector % self.line_sectors;
        let sectors =
            (first..first + self.line_sectors).map(|n| self.contents[&n].clone()).collect();
        let longest = if bench.sometimes("slow") { 300 } else { 10 };
        let latency = bench.random.random_range(0..longest);
        self.bursts.push(Burst { id, due: bench.cycle() + latency, sectors, sent: 0 });
        Ok(())
    }

    /// Gives these lines, and no others, new contents at random.
    fn redraw(&mut self, bench: &mut Bench, lines: &[u64]) {
        let sectors =
            lines.iter().flat_map(|line| line * self.line_sectors..(line + 1) * self.line_sectors);
        self.contents =
            sectors.map(|it| (it, bench.random_bytes(self.sector_bytes as usize))).collect();
    }

    /// An idle cache has sent every store on.
    fn expect(&self, truth: &Contents) -> Checked {
        self.contents.iter().try_for_each(|(sector, got)| {
            let address = sector * self.sector_bytes;
            expect_words(
                format_args!("the cache is idle, and memory at address {address:#x}"),
                got,
                &truth[sector],
            )
        })
    }
}

/// What happens between two invalidations.
struct Round {
    lines: Vec<u64>,
    /// Loads to make, by their lines. If there are none at first, requests are random.
    script: VecDeque<u64>,
    /// The cycle until which they are.
    end: u64,
}

struct Geometry {
    sets: u64,
    ways: usize,
    line_bits: usize,
}

impl Round {
    fn of_script(script: Vec<u64>) -> Self {
        Self { lines: script.clone(), script: script.into(), end: 0 }
    }

    /// Pairs of lines whose numbers differ in one bit, which a cache that ignores that bit mixes up.
    fn twins(bench: &mut Bench, geometry: &Geometry) -> Self {
        let pair = |bit: usize| {
            let line = bench.random_bits(geometry.line_bits);
            [line, line ^ 1 << bit, line]
        };
        Self::of_script((0..geometry.line_bits).flat_map(pair).collect())
    }

    /// Fills every way of every set. The next such round finds any line that an invalidation has left there.
    fn everywhere(&Geometry { sets, ways, .. }: &Geometry, is_backwards: bool) -> Self {
        let mut lines = Vec::from_iter(0..sets * ways as u64);
        if is_backwards {
            lines.reverse();
        }
        Self::of_script(lines)
    }

    /// Lines that crowd two sets, and a few anywhere.
    fn random(bench: &mut Bench, geometry: &Geometry, config: &Config) -> Self {
        let &Geometry { sets, ways, line_bits } = geometry;
        let (crowd, first_set) = (2 * ways + 2, bench.random.random_range(0..sets));
        let line = |n| match n < crowd {
            true => {
                bench.random_bits(line_bits) & !(sets - 1) | ((first_set + n as u64 % 2) % sets)
            }
            false => bench.random_bits(line_bits),
        };
        let lines = (0..crowd + 2 * config.l1_misses).map(line).collect();
        Self { lines, script: VecDeque::new(), end: bench.cycle() + ROUND_CYCLES }
    }
}

/// A load that has been accepted.
struct Load {
    address: u64,
    cycle: u64,
    expected: Vec<u8>,
}

/// The side that makes requests, and knows what they should find.
#[derive(Default)]
struct Client {
    truth: Contents,
    /// By their tags.
    loads: HashMap<Vec<u8>, Load>,
    is_offering: bool,
    last_line: usize,
    accepted_loads: u64,
    counted_loads: u64,
}

impl Client {
    fn drive(
        &mut self,
        bench: &mut Bench,
        round: &mut Round,
        geometry: &Geometry,
        line_sectors: u64,
    ) {
        let is_random = bench.cycle() < round.end && bench.stimulating();
        if !self.is_offering
            && (is_random || !round.script.is_empty())
            && bench.sometimes("request")
        {
            if !bench.sometimes("same_line") {
                let crowd = 2 * geometry.ways + 2;
                let choices = if bench.sometimes("crowd") { crowd } else { round.lines.len() };
                self.last_line = bench.random.random_range(0..choices);
            }
            let line =
                round.script.pop_front().unwrap_or(round.lines[self.last_line % round.lines.len()]);
            let sector = line * line_sectors + bench.random.random_range(0..line_sectors);
            let write = is_random && bench.sometimes("write") && bench.sometimes("write_again");
            let uncached = is_random && bench.random.random_ratio(1, 16);
            bench.set("request_sector", sector);
            bench.set("request_write", write);
            bench.set("request_uncached", uncached);
            let tag = std::iter::repeat_with(|| bench.random_for("request_tag"))
                .find(|it| !self.loads.contains_key(it));
            bench.set_bytes("request_tag", &tag.expect("it is endless"));
            for port in ["request_data", "request_strobe"] {
                let value = bench.random_for(port);
                bench.set_bytes(port, &value);
            }
            self.is_offering = true;
        }
        bench.set("request_valid", self.is_offering);
        let taking = bench.sometimes("take");
        bench.set("response_ready", taking);
    }

    fn check(&mut self, bench: &mut Bench, sector_bytes: u64) -> Checked {
        if bench.is("response_ready") && bench.is("response_valid") {
            let stray =
                || Failure::new("it answers with a `response_tag` that no waiting load has");
            let Load { address, cycle, expected } =
                self.loads.remove(&bench.get_bytes("response_tag")).ok_or_else(stray)?;
            let what = format_args!(
                "the answer to the load of address {address:#x}, which it took in cycle {cycle},"
            );
            expect_words(what, &bench.get_bytes("response_data"), &expected)?;
        }
        if self.is_offering && bench.is("request_ready") {
            let number = bench.get("request_sector");
            let sector = self.truth.get_mut(&number).expect("a sector that was drawn");
            if bench.is("request_write") {
                store(sector, &bench.get_bytes("request_data"), &bench.get_bytes("request_strobe"));
            } else {
                let load = Load {
                    address: number * sector_bytes,
                    cycle: bench.cycle(),
                    expected: sector.clone(),
                };
                self.loads.insert(bench.get_bytes("request_tag"), load);
                self.accepted_loads += 1;
            }
            self.is_offering = false;
        }
        self.counted_loads +=
            ["event_hit", "event_miss", "event_merge"].map(|it| bench.get(it)).iter().sum::<u64>();
        let (accepted, counted) = (self.accepted_loads, self.counted_loads);
        let answered = accepted - self.loads.len() as u64;
        require(
            (answered..=accepted).contains(&counted),
            format_args!(
                "it has taken {accepted} loads and answered {answered}, but counted {counted} hits, misses and merges"
            ),
        )
    }
}

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let (sector_bytes, line_sectors) =
        (4 * config.banks as u64, (LINE_BYTES / 4 / config.banks) as u64);
    let geometry = &Geometry {
        sets: (config.l1_array_bytes() / LINE_BYTES / config.l1_ways) as u64,
        ways: config.l1_ways,
        line_bits: bench.width("request_sector") - line_sectors.ilog2() as usize,
    };
    let mut memory =
        Memory { contents: Contents::new(), sector_bytes, line_sectors, bursts: Vec::new() };
    let mut client = Client::default();

    bench.scrub(config)?;
    for number in 0.. {
        let mut round = match number {
            0 => Round::twins(bench, geometry),
            1 | 2 => Round::everywhere(geometry, number == 2),
            _ if bench.stimulating() => Round::random(bench, geometry, config),
            _ => break,
        };
        // Memory changes behind the cache's back, just as it is invalidated.
        memory.redraw(bench, &round.lines);
        client.truth.clone_from(&memory.contents);
        let mut heard = bench.cycle();
        while !round.script.is_empty()
            || bench.cycle() < round.end && bench.stimulating()
            || client.is_offering
            || !bench.is("idle")
        {
            client.drive(bench, &mut round, geometry, line_sectors);
            memory.drive(bench);
            let accepted = client.is_offering && bench.is("request_ready");
            heard = if accepted { bench.cycle() } else { heard };
            client.check(bench, sector_bytes)?;
            memory.serve(bench)?;
            bench.step()?;
            bench.expect_progress_since(heard)?;
        }
        if let Some(Load { address, cycle, .. }) = client.loads.values().min_by_key(|it| it.cycle) {
            let why = format!(
                "it is idle, but has not answered the load of address {address:#x} from cycle {cycle}"
            );
            return Err(Failure::new(why));
        }
        memory.expect(&client.truth)?;
        for (port, level) in [("request_valid", false), ("fill_valid", false), ("invalidate", true)]
        {
            bench.set(port, level);
        }
        bench.step()?;
        bench.set("invalidate", false);
    }
    Ok(())
}
