//! The L1 between a client and a memory that both stall. Lines come back late, out of order and
//! interleaved, holding what memory had when it was asked: the worst that the contract allows.
//!
//! A load must return what the stores accepted before it left there.

use std::collections::HashMap;

use heddle_isa::Config;
use heddle_isa::abi::LINE_BYTES;
use rand::Rng;

use super::Failure;
use super::harness::{Bench, Checked, expect};

/// Sectors by number.
type Contents = HashMap<u64, Vec<u8>>;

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
        let stray = || {
            Failure::new(format!("memory was asked for sector {sector:#x}, which nobody wanted"))
        };
        let contents = self.contents.get_mut(&sector).ok_or_else(stray)?;
        if bench.is("memory_command_write") {
            store(contents, &bench.get_bytes("memory_data"), &bench.get_bytes("memory_strobe"));
            return Ok(());
        }
        let id = bench.get("memory_command_id");
        expect("whether the id is in use", self.bursts.iter().any(|burst| burst.id == id), false)?;
        let first = sector - sector % self.line_sectors;
        let sectors =
            (first..first + self.line_sectors).map(|n| self.contents[&n].clone()).collect();
        let longest = if bench.sometimes("slow") { 300 } else { 10 };
        let latency = bench.random.random_range(0..longest);
        self.bursts.push(Burst { id, due: bench.cycle() + latency, sectors, sent: 0 });
        Ok(())
    }
}

/// Lines that crowd two sets, and a few anywhere.
fn draw_lines(bench: &mut Bench, config: &Config, line_bits: usize) -> Vec<u64> {
    let sets = (config.l1_array_bytes() / LINE_BYTES / config.l1_ways) as u64;
    let crowd = 2 * config.l1_ways + 2;
    let line = |n| match n < crowd {
        true => bench.random_bits(line_bits) & !(sets - 1) | (n as u64 % 2),
        false => bench.random_bits(line_bits),
    };
    (0..crowd + 2 * config.l1_misses).map(line).collect()
}

fn draw_contents(bench: &mut Bench, config: &Config, lines: &[u64], line_sectors: u64) -> Contents {
    let sectors = lines.iter().flat_map(|line| line * line_sectors..(line + 1) * line_sectors);
    sectors.map(|sector| (sector, bench.random_bytes(4 * config.banks))).collect()
}

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let line_sectors = (LINE_BYTES / 4 / config.banks) as u64;
    let lines =
        draw_lines(bench, config, bench.width("request_sector") - line_sectors.ilog2() as usize);
    let mut truth = draw_contents(bench, config, &lines, line_sectors);
    let mut memory = Memory { contents: truth.clone(), line_sectors, bursts: Vec::new() };
    let mut loads = HashMap::new();
    let (mut offered, mut line, mut accepted_loads, mut counted_loads) = (false, lines[0], 0, 0);

    bench.scrub(config)?;
    while bench.stimulating() || offered || !bench.is("idle") {
        // Now and then let it drain, change memory behind its back, and invalidate.
        let resting = bench.cycle() % 8000 > 7000 || !bench.stimulating();
        let invalidating =
            resting && !offered && bench.is("idle") && bench.random.random_ratio(1, 100);
        bench.set("invalidate", invalidating);
        if invalidating {
            expect("memory", &memory.contents, &truth)?;
            truth = draw_contents(bench, config, &lines, line_sectors);
            memory.contents = truth.clone();
        }
        if !offered && !resting && bench.sometimes("request") {
            if !bench.sometimes("same_line") {
                let choices =
                    if bench.sometimes("crowd") { 2 * config.l1_ways + 2 } else { lines.len() };
                line = lines[bench.random.random_range(0..choices)];
            }
            let sector = line * line_sectors + bench.random.random_range(0..line_sectors);
            let write = bench.sometimes("write") && bench.sometimes("write_again");
            bench.set("request_sector", sector);
            bench.set("request_write", write);
            let uncached = bench.random.random_ratio(1, 16);
            bench.set("request_uncached", uncached);
            bench.set("request_tag", bench.cycle() % (1 << 24));
            for port in ["request_data", "request_strobe"] {
                let value = bench.random_for(port);
                bench.set_bytes(port, &value);
            }
            offered = true;
        }
        bench.set("request_valid", offered);
        let taking = bench.sometimes("take");
        bench.set("response_ready", taking);
        memory.drive(bench);

        if taking && bench.is("response_valid") {
            let tag = bench.get_bytes("response_tag");
            expect(
                format_args!("the load tagged {tag:x?}"),
                Some(bench.get_bytes("response_data")),
                loads.remove(&tag),
            )?;
        }
        if offered && bench.is("request_ready") {
            let sector =
                truth.get_mut(&bench.get("request_sector")).expect("a sector that was drawn");
            if bench.is("request_write") {
                store(sector, &bench.get_bytes("request_data"), &bench.get_bytes("request_strobe"));
            } else {
                loads.insert(bench.get_bytes("request_tag"), sector.clone());
                accepted_loads += 1;
            }
            offered = false;
        }
        counted_loads +=
            ["event_hit", "event_miss", "event_merge"].map(|it| bench.get(it)).iter().sum::<u64>();
        let all_count =
            counted_loads <= accepted_loads && accepted_loads - counted_loads <= loads.len() as u64;
        expect(
            "whether each load is a hit, a miss or a merge by the time of its answer",
            all_count,
            true,
        )?;
        memory.serve(bench)?;
        bench.step()?;
        bench.expect_progress()?;
    }
    expect("the number of unanswered loads", loads.len(), 0)?;
    expect("memory", &memory.contents, &truth)
}
