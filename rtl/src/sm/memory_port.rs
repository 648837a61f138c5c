//! An SM's one port to memory, which its caches share.
//!
//! Each cache owns a run of ids: first the L1's, then two for each read-only cache.

use heddle_isa::abi::BANK_BYTES;

use crate::cache::read_only::{IDS, LineRead};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

/// Which of an SM's read-only caches.
#[derive(Clone, Copy)]
pub enum Reader {
    Instructions { partition: usize },
    Constants { partition: usize },
    LoadStoreUnit,
}

impl Reader {
    fn first_id(self, config: &Config) -> usize {
        let index = match self {
            Self::LoadStoreUnit => 0,
            Self::Instructions { partition } => 1 + 2 * partition,
            Self::Constants { partition } => 2 + 2 * partition,
        };
        config.l1_misses.next_multiple_of(IDS) + index * IDS
    }

    /// Its share of the fills.
    pub fn fills(self, config: &Config, fill: &Valid<Fill>) -> Valid<Fill> {
        let id = fill.value.id;
        Valid {
            valid: fill.valid & quotient(id, IDS).eq((self.first_id(config) / IDS) as u64),
            value: Fill { id: remainder(id, IDS), ..fill.value.clone() },
        }
    }

    /// Its read, as one of device memory.
    pub fn command(self, config: &Config, launch: &Launch, read: LineRead) -> Command {
        let bank_lines = BANK_BYTES / LINE_BYTES;
        let (base, offset) = match self {
            Self::Instructions { .. } => (launch.code_line, read.line),
            _ => (
                quotient(read.line, bank_lines).choose(&launch.bank_lines),
                remainder(read.line, bank_lines),
            ),
        };
        let width = index_width(ids(config));
        Command {
            write: low(),
            id: number(width, self.first_id(config)) | read.id.extend(width),
            sector: join(base + offset.extend(LINE_NUMBER_BITS), low(), config.line_sectors()),
        }
    }
}

/// How many ids an SM uses.
pub fn ids(config: &Config) -> usize {
    Reader::Constants { partition: config.partitions - 1 }.first_id(config) + IDS
}

pub fn l1_fills(config: &Config, fill: &Valid<Fill>) -> Valid<Fill> {
    let id = fill.value.id;
    Valid {
        valid: fill.valid & id.lt(config.l1_misses as u64),
        value: Fill { id: id.low(index_width(config.l1_misses)), ..fill.value.clone() },
    }
}

pub fn memory_port(
    m: &Module,
    config: &Config,
    l1: Stream<MemoryRequest>,
    reads: Vec<Stream<Command>>,
) -> Stream<MemoryRequest> {
    // The other caches ask seldom, so they go first, and the L1 soon knows whether it may.
    let read = arbitrate(m, "readers", reads);
    let MemoryRequest { command, data, strobe } = l1.payload.clone();
    let command = Command { id: command.id.extend(index_width(ids(config))), ..command };
    // Only the L1 writes, so the data needs no multiplexer.
    let request =
        MemoryRequest { command: read.valid.select(read.payload.clone(), command), data, strobe };
    let (requests, ready) = m.stream("request", read.valid | l1.valid, request);
    l1.accept(ready & !read.valid);
    read.accept(ready);
    requests.skid(m, "memory")
}
