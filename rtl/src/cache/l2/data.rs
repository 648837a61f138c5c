//! The L2's data array, which does one job at a time, a sector a cycle: first the eviction, then
//! the fill, then the request itself. With ECC, a write of part of a word reads it first.
//! It stalls while what it has read is refused.

use super::sets;
use crate::cache::slice::Source;
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;
use crate::ecc::{self, Access, Arrays, Write};

/// `evicted` and `filled` are sets of a line's words, and `served` of its sectors.
#[derive(Clone, Bundle)]
pub struct Job {
    pub set: Bits,
    pub way: Bits,
    pub victim: Bits,
    pub evicted: Bits,
    /// Where the victim is remembered until it has left.
    pub slot: Bits,
    /// A whole line comes from memory, and the words that are `filled` take their part of it.
    pub fetches: Bit,
    pub filled: Bits,
    pub served: Bits,
    pub write: Bit,
    pub data: Bits,
    pub strobe: Bits,
    pub source: Source,
}

/// What has been read, and why.
#[derive(Clone, Bundle)]
struct Reading {
    evicts: Bit,
    line: Bits,
    slot: Bits,
    sector: Bits,
    /// Those of its words that are evicted.
    words: Bits,
    last: Bit,
    source: Source,
}

pub struct DataArray {
    pub response: Stream<(Source, Fill)>,
    pub write_back: Stream<MemoryRequest>,
    /// The slot of a line whose last dirty sector leaves in this cycle.
    pub evicted: Valid<Bits>,
    pub arrays: Arrays,
    pub idle: Bit,
}

/// The strobes of a set of words.
fn bytes_of(words: Bits) -> Bits {
    Bits::pack(words.bits().into_iter().map(|word| word.repeat(WORD_BYTES)))
}

/// `beats` has the fetched lines, in the order of their jobs.
pub fn data_array(
    m: &Module,
    config: &Config,
    jobs: Stream<Job>,
    beats: Stream<Bits>,
) -> DataArray {
    let sectors = config.line_sectors();
    let jobs = jobs.stage(m, "current");
    let job = jobs.payload.clone();

    let done = m.register("steps_done", 3 * sectors, 0);
    let steps = Bits::pack([
        those(job.evicted.chunks(config.banks), Bits::any),
        job.fetches.repeat(sectors),
        job.served,
    ]);
    let left = jobs.valid.select(steps & !done.value(), steps.zeroed());
    let step = lowest_one(left);
    let [evicts, fills, serves] = [0, 1, 2].map(|phase| step.chunks(sectors)[phase].any());
    let (sector, last) = (first_member(union(step.chunks(sectors))), (left & !step).none());
    let [evicted, filled] =
        [job.evicted, job.filled].map(|words| sector.choose(&words.chunks(config.banks)));

    let reading = Reading {
        evicts,
        line: job.victim,
        slot: job.slot,
        sector,
        words: evicted,
        last: evicts.select((left & !step).low(sectors).none(), last),
        source: job.source,
    };
    let (reads, has_room) = m.stream("read", evicts | serves & !job.write, reading);
    let partial = (serves & job.write).select(ecc::is_partial(config, job.strobe), low());
    let merging = m.register("merging", 1, 0);
    let fetching = partial & !merging.value() & has_room;
    merging.load(fetching);
    let stores = serves & job.write & partial.implies(merging.value());
    let stepping = reads.fires() | stores | beats.accept(fills);
    done.load_when(stepping, (done.value() | step).gate(!last));
    jobs.accept(stepping & last);

    let rows = sets(config) * config.l2_ways * sectors;
    let row = join(job.way.append(job.set), sector, sectors).resize(index_width(rows));
    let old = m.forward("read_data", job.data);
    let stored = partial.select(ecc::merge(old.value(), job.data, job.strobe), job.data);
    let (data, strobe) = fills.select((beats.payload, bytes_of(filled)), (stored, job.strobe));
    let writes = stores | fills.select(filled.any(), low());
    let write = Valid { valid: writes, value: Write { row, data, strobe } };
    let read = Valid { valid: reads.fires() | fetching, value: row };
    let mut arrays = Arrays::new(m, config, rows);
    let data = arrays.add("data", Access { write, read, hold: !has_room });
    old.drive(data);

    let read = reads.stage(m, "answer");
    let (idle, evicts) = (!jobs.valid & !read.valid, read.payload.evicts);
    let mut branches = fork(m, "answer", read, &[evicts, !evicts]);
    let (write_back, response) = (branches.remove(0), branches.remove(0));
    m.assert("fills_only_with_a_line_that_has_arrived", fills.implies(beats.valid));
    DataArray {
        evicted: Valid {
            valid: write_back.fires() & write_back.payload.last,
            value: write_back.payload.slot,
        },
        write_back: write_back.map(|Reading { line, sector, words, .. }| MemoryRequest {
            command: Command { write: high(), id: low(), sector: join(line, sector, sectors) },
            data,
            strobe: bytes_of(words),
            atomic: None,
        }),
        response: response.map(|Reading { sector, last, source, .. }| {
            (source, Fill { id: source.id, sector, last, data })
        }),
        arrays,
        idle,
    }
}
