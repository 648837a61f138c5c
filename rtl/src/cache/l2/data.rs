//! The L2's data array, which does one job at a time, a sector a cycle.
//!
//! A job has up to three phases: the eviction, the fill, and the request itself. With four sectors to a line,
//! a load that misses and evicts one dirty sector takes 1 + 4 + 4 steps: it reads the dirty sector, writes the
//! four fetched ones, and reads those for the answer. A store that hits takes one step. With ECC, a write of
//! part of a word takes one more, to read the word first. An atomic operation reads its sector, and holds the
//! array until it has written the new values. The array stalls while what it has read is refused.

use super::sets;
use crate::atomic::{Atomic, HeldRequest, StepReply, atomic_unit};
use crate::cache::slice::{Answer, Requester};
use crate::cache::{Command, Fill, MemoryRequest, StoreData, bytes_of};
use crate::common::*;
use crate::ecc::{self, ArrayAccess, ArrayWrite, Arrays};

/// What the data array is to do for one request, in one way of one set.
#[derive(Clone, Bundle)]
pub struct Job {
    pub set: Bits,
    pub way: Bits,
    /// The line that was in that way.
    pub victim: Bits,
    /// A bit for each word of the victim that must be written back.
    pub evicted: Bits,
    /// The eviction slot that remembers the victim until it has left.
    pub slot: Bits,
    /// The wanted line comes from memory.
    pub fetches: Bit,
    /// A bit for each word that is taken from the fetched line. The others are newer here.
    pub filled: Bits,
    /// A bit for each sector that the request reads or writes.
    pub served: Bits,
    pub write: Bit,
    /// The row of the store table that has its data, if it has any.
    pub data_row: Valid<Bits>,
    pub strobe: Bits,
    pub atomic: Option<Valid<Atomic>>,
    /// It only evicts, and of the words that it evicts only the bytes in `strobe`.
    pub purge: Bit,
    pub requester: Requester,
}

/// What has been read, and why.
#[derive(Clone, Bundle)]
struct Reading {
    evicts: Bit,
    line: Bits,
    slot: Bits,
    sector: Bits,
    /// A bit for each byte of the sector that is written back.
    strobe: Bits,
    last: Bit,
    requester: Requester,
}

pub struct DataArray {
    pub response: Stream<Answer<Requester>>,
    pub write_back: Stream<MemoryRequest>,
    /// The slot of a line whose last dirty sector leaves in this cycle.
    pub evicted: Valid<Bits>,
    pub arrays: Arrays,
    pub idle: Bit,
}

/// The step of a job that is due in this cycle. At most one of its three phases is set.
struct JobStep {
    evicts: Bit,
    fills: Bit,
    serves: Bit,
    sector: Bits,
    /// It is the job's last step.
    last: Bit,
    /// No step of the eviction comes after it.
    ends_eviction: Bit,
}

/// Takes the next job, and steps through its sectors. A step of the fill always takes one cycle, and
/// `stepping` says that any other is done.
#[hardware]
fn next_step(
    m: &Module,
    config: &Config,
    jobs: Stream<Job>,
    stepping: Bit,
) -> (Valid<Job>, JobStep) {
    let (new, entering, sectors) = (jobs.payload.clone(), jobs.fires(), config.line_sectors());
    let current = jobs.stage(m, "current");
    /// A bit for each step that is left: the sectors of the eviction, of the fill, and of the request.
    let steps_left = m.register("steps_left", 3 * sectors, 0);
    let step = lowest_one(steps_left.value());
    let later_steps = steps_left.value() & !step;
    let [to_evict, to_fill, to_serve] =
        [0, 1, 2].map(|phase| steps_left.value().chunks(sectors)[phase].any());
    let (evicts, fills, serves) = (to_evict, !to_evict & to_fill, !to_evict & !to_fill & to_serve);
    let (sector, last) = (first_member(union(step.chunks(sectors))), later_steps.none());

    let evicted_sectors = those(new.evicted.chunks(config.banks), Bits::any);
    steps_left.load_when(stepping | fills, later_steps);
    steps_left.load_when(
        entering,
        Bits::pack([evicted_sectors, new.fetches.repeat(sectors), new.served]),
    );
    current.accept(stepping & last);
    m.assert("a_fill_is_not_the_last_step", !(fills & last));
    let ends_eviction = later_steps.low(sectors).none();
    (
        Valid { valid: current.valid, value: current.payload },
        JobStep { evicts, fills, serves, sector, last, ends_eviction },
    )
}

/// Stage 3, the data array: does each job, a sector a cycle. `beats` has the fetched lines, in the order
/// of their jobs, and `job_data` is what the current job writes.
#[hardware]
pub fn data_array(
    m: &Module,
    config: &Config,
    jobs: Stream<Job>,
    job_data: Bits,
    beats: Stream<Bits>,
) -> DataArray {
    let sectors = config.line_sectors();
    let stepping = m.forward("stepping", low());
    let (
        Valid { valid: busy, value: job },
        JobStep { evicts, fills, serves, sector, last, ends_eviction },
    ) = next_step(m, config, jobs, stepping.value());
    let [evicted, filled] =
        [job.evicted, job.filled].map(|words| sector.choose(&words.chunks(config.banks)));

    let reply = m.forward("reply", StepReply::shape(job_data));
    let held = HeldRequest {
        valid: serves,
        write: job.write,
        data: job_data,
        strobe: job.strobe,
        atomic: job.atomic,
    };
    let step = atomic_unit(m, config, held, reply.value(), true);

    let reading = Reading {
        evicts,
        line: job.victim,
        slot: job.slot,
        sector,
        strobe: bytes_of(evicted) & job.purge.select(job.strobe, !job.strobe.zeroed()),
        last: evicts.select(ends_eviction, last),
        requester: job.requester,
    };
    let (reads, has_room) = m.stream("read", evicts | step.valid & !step.write, reading);
    let partial = (step.valid & step.write).select(ecc::is_partial(config, job.strobe), low());
    /// The old word has been read, so a write of part of it can now be merged with it.
    let merging = m.register("merging", 1, 0);
    let reads_to_merge = partial & !merging.value() & has_room;
    merging.load(reads_to_merge);
    let stores = step.valid & step.write & partial.implies(merging.value());
    let request_steps = stores | reads.fires() & serves;
    stepping.drive(request_steps & step.last | has_room & evicts);
    beats.accept(fills);

    let rows = sets(config) * config.l2_ways * sectors;
    let row = join(job.way.append(job.set), sector, sectors).resize(index_width(rows));
    let old = m.forward("read_data", job_data);
    let stored = partial.select(ecc::merge(old.value(), step.data, job.strobe), step.data);
    let (data, strobe) = fills.select((beats.payload, bytes_of(filled)), (stored, job.strobe));
    let writes = stores | fills.select(filled.any(), low());
    let write = Valid { valid: writes, value: ArrayWrite { row, data, strobe } };
    let read = Valid { valid: reads.fires() | reads_to_merge, value: row };
    let mut arrays = Arrays::new(m, config, rows);
    let data = arrays.add("data", ArrayAccess { write, read, hold: !has_room });
    old.drive(data);
    let answered = m.delay("read_for_an_atomic", reads.fires() & serves & !step.last);
    reply.drive(StepReply {
        taken: request_steps,
        old: Valid { valid: answered, value: data },
        answered,
    });

    let read = reads.stage(m, "answer");
    let (idle, evicts) = (!busy & !read.valid, read.payload.evicts);
    let mut branches = fork(m, "answer", read, &[evicts, !evicts]);
    let (write_back, response) = (branches.remove(0), branches.remove(0));
    m.assert("fills_only_with_a_line_that_has_arrived", fills.implies(beats.valid));
    DataArray {
        evicted: Valid {
            valid: write_back.fires() & write_back.payload.last,
            value: write_back.payload.slot,
        },
        write_back: write_back.map(|Reading { line, sector, strobe, .. }| {
            let command = Command { write: high(), id: low(), sector: join(line, sector, sectors) };
            MemoryRequest::plain(command, StoreData { data, strobe })
        }),
        response: response.map(|Reading { sector, last, requester, .. }| Answer {
            to: requester,
            fill: Fill { id: requester.id, sector, last, data },
        }),
        arrays,
        idle,
    }
}
