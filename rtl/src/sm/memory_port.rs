//! An SM's one port to memory, which its caches share.
//!
//! Every read carries an id, and its fills come back with that id. Each cache owns a run of ids: first the
//! L1, then each cache of instructions or constants, then the texture cache, and last the atomics. With
//! four ids for the L1, a fill with id 2 goes to the L1, and one with id 5 goes to the load/store unit's
//! constant cache, which knows it as its id 1.
//!
//! A request takes one cycle. Requests stall while memory refuses them, and fills never stall.

use heddle_isa::abi::BANK_BYTES;

use crate::cache::read_only::{Geometry, LineRead};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;
use crate::texture;

/// Which of an SM's read-only caches.
#[derive(Clone, Copy)]
pub enum Reader {
    Instructions { partition: usize },
    Constants { partition: usize },
    LoadStoreUnit,
    Texture,
}

#[hardware]
impl Reader {
    fn first_id(self, config: &Config) -> usize {
        let taken = match self {
            Self::LoadStoreUnit => config.l1_misses,
            Self::Instructions { partition: 0 } => Self::LoadStoreUnit.end(config),
            Self::Instructions { partition } => {
                Self::Constants { partition: partition - 1 }.end(config)
            }
            Self::Constants { partition } => Self::Instructions { partition }.end(config),
            Self::Texture => Self::Constants { partition: config.partitions - 1 }.end(config),
        };
        taken.next_multiple_of(self.ids(config))
    }

    fn ids(self, config: &Config) -> usize {
        match self {
            Self::Instructions { .. } => Geometry::instructions(config).ids,
            Self::Constants { .. } | Self::LoadStoreUnit => Geometry::constants(config).ids,
            Self::Texture => texture::IDS,
        }
    }

    /// The first id after this cache's run.
    fn end(self, config: &Config) -> usize {
        self.first_id(config) + self.ids(config)
    }

    /// The fills that answer this cache, with the ids by which it knows them.
    pub fn fills(self, config: &Config, fill: &Valid<Fill>) -> Valid<Fill> {
        share(fill, self.first_id(config), self.ids(config))
    }

    /// Turns this cache's read of a line into a read of device memory.
    pub fn command(self, config: &Config, launch: &Launch, read: LineRead) -> Command {
        let bank_lines = BANK_BYTES / LINE_BYTES;
        let (base, offset) = match self {
            Self::Instructions { .. } => (launch.code_line, read.line),
            Self::Texture => (read.line, low()),
            _ => (
                quotient(read.line, bank_lines).choose(&launch.bank_lines),
                remainder(read.line, bank_lines),
            ),
        };
        let line = base.low(config.line_number_bits()) + offset.resize(config.line_number_bits());
        let width = index_width(ids(config));
        Command {
            write: low(),
            id: number(width, self.first_id(config)) | read.id.extend(width),
            sector: join(line, low(), config.line_sectors()),
        }
    }
}

fn first_atomic_id(config: &Config) -> usize {
    let last = if config.has_textures() {
        Reader::Texture
    } else {
        Reader::Constants { partition: config.partitions - 1 }
    };
    last.end(config).next_multiple_of(config.atomics_in_flight.max(1))
}

/// How many ids an SM uses.
pub fn ids(config: &Config) -> usize {
    first_atomic_id(config) + config.atomics_in_flight
}

/// The fills for `count` ids from `first` on. `count` is a power of two, and divides `first`.
#[hardware]
fn share(fill: &Valid<Fill>, first: usize, count: usize) -> Valid<Fill> {
    let id = fill.value.id;
    Valid {
        valid: fill.valid & quotient(id, count).eq((first / count) as u64),
        value: Fill { id: remainder(id, count), ..fill.value.clone() },
    }
}

pub fn atomic_fills(config: &Config, fill: &Valid<Fill>) -> Option<Valid<Fill>> {
    config.has_atomics().then(|| share(fill, first_atomic_id(config), config.atomics_in_flight))
}

#[hardware]
pub fn l1_fills(config: &Config, fill: &Valid<Fill>) -> Valid<Fill> {
    let id = fill.value.id;
    Valid {
        valid: fill.valid & id.lt(config.l1_misses as u64),
        value: Fill { id: id.low(index_width(config.l1_misses)), ..fill.value.clone() },
    }
}

/// The memory port: merges the L1's requests with the other caches' reads.
#[hardware]
pub fn memory_port(
    m: &Module,
    config: &Config,
    l1: Stream<MemoryRequest>,
    reads: Vec<Stream<Command>>,
) -> Stream<MemoryRequest> {
    // The other caches ask seldom, so they go first. The L1 then learns early in the cycle whether it may send.
    let read = arbitrate(m, "readers", reads);
    let MemoryRequest { command, data, strobe, atomic, volatile } = l1.payload.clone();
    let atomic = atomic.map(|it| Valid { valid: it.valid & !read.valid, ..it });
    let width = index_width(ids(config));
    let first = atomic
        .as_ref()
        .map_or(Bits::zero(width), |it| number(width, first_atomic_id(config)).gate(it.valid));
    let command = Command { id: first | command.id.extend(width), ..command };
    // Only the L1 writes, so the data needs no multiplexer.
    let request = MemoryRequest {
        command: read.valid.select(read.payload.clone(), command),
        data,
        strobe,
        atomic,
        volatile: volatile.map(|it| it & !read.valid),
    };
    let (requests, ready) = m.stream("request", read.valid | l1.valid, request);
    l1.accept(ready & !read.valid);
    read.accept(ready);
    if config.compact { requests.queue(m, "memory", 1) } else { requests.skid(m, "memory") }
}
