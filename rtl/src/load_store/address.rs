//! Address generation and checking: a cycle each. They take an access every second cycle, and
//! stall while the coalescer is busy.
//!
//! Every address is made generic, by adding its space's window to the offset. An access in which
//! any thread faults goes on with no threads.

use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Size, Space};
use heddle_isa::{Opcode, Slot, abi};

use crate::common::*;
use crate::pipeline::{Access, access_size};

/// An access, and which of its threads are in the two windows.
#[derive(Clone, Bundle)]
pub struct Checked {
    pub access: Access,
    pub shared: Bits,
    pub local: Bits,
    /// Each thread's row of shared memory.
    pub rows: Vec<Bits>,
}

/// The threads of an access that fault, and why.
#[derive(Clone, Copy, Bundle)]
struct Culprits {
    kind: Bits,
    threads: Bits,
}

fn names(word: Word, space: Space) -> Bit {
    word.has(field::SPACE, space) & word.has_modifier(field::SPACE.span)
}

/// The generic address of address 0 in the instruction's space.
#[hardware]
fn window(word: Word) -> Bits {
    let windows = [(Space::Shared, abi::SHARED_WINDOW), (Space::Local, abi::LOCAL_WINDOW)];
    one_hot_select(
        &windows.map(|(space, at)| (names(word, space), Bits::constant(WORD_BITS, at.into()))),
    )
}

/// It takes an access only when it is empty, so that no stall reaches the register files within
/// the cycle.
#[hardware]
pub fn generate(m: &Module, access: Stream<Access>) -> Stream<Access> {
    let word = access.payload.header.word;
    let offset = word.get(field::B_IMMEDIATE).sign_extend(WORD_BITS) + window(word);
    let addresses = access.payload.addresses.iter().map(|&base| base + offset).collect();

    let full = m.register("addressed", 1, 0);
    let entering = access.accept(!full.value());
    m.cover("offset_wrapped", entering & (access.payload.addresses[0] + offset).lt(offset));
    let value = m.capture("addressed", entering, Access { addresses, ..access.payload });
    let (addressed, ready) = m.stream("addressed", full.value(), value);
    full.load(entering | full.value() & !ready);
    addressed
}

#[hardware]
pub fn check(
    m: &Module,
    config: &Config,
    launch: &Launch,
    addressed: Stream<Access>,
) -> (Stream<Checked>, Valid<Fault>) {
    let Access { header, threads, addresses, .. } = &addressed.payload;
    let word = header.word;
    let (constant, generic) = (word.is(Opcode::Ldc), names(word, Space::Generic));
    let inside = |space, window: u32| {
        let number = u64::from(window >> abi::WINDOW_BITS);
        let there = those(addresses, |&address| (address >> abi::WINDOW_BITS).eq(number));
        there.gate(generic | names(word, space))
    };
    let shared = inside(Space::Shared, abi::SHARED_WINDOW);
    let local = inside(Space::Local, abi::LOCAL_WINDOW);

    let below = |amount: Bits, unit, limit: Bits| {
        let amount = quotient(amount, unit);
        let width = amount.width().max(limit.width());
        amount.extend(width).lt(limit.extend(width))
    };
    let global = generic | names(word, Space::Global);
    let legal = those(addresses.iter().enumerate(), |(n, &address)| {
        let offset = address.low(abi::WINDOW_BITS);
        let in_device = quotient(address, abi::GLOBAL_START as usize).any()
            & below(address, LINE_BYTES, launch.global_end_line);
        shared.bit(n) & below(offset, LINE_BYTES, launch.shared_lines)
            | local.bit(n) & !word.is(Opcode::Atom) & below(offset, WORD_BYTES, launch.local_words)
            | global & in_device & !shared.bit(n) & !local.bit(n)
            | constant & quotient(address, abi::BANK_BYTES).lt(abi::BANKS as u64)
    });
    let widest = log2(Size::B128.bytes());
    let masks: Vec<_> = Size::ALL.iter().map(|size| number(widest, size.bytes() - 1)).collect();
    let must_be_zero = access_size(word).choose(&masks);
    let misaligned =
        *threads & those(addresses, |address| (address.low(widest) & must_be_zero).any());

    let culprits = misaligned.any().select(
        Culprits { kind: fault_kind(FaultKind::MisalignedAddress), threads: misaligned },
        Culprits { kind: fault_kind(FaultKind::IllegalAddress), threads: *threads & !legal },
    );
    let faults =
        addressed.valid.select(culprits.threads.any() & word.uses(&[Slot::Address]), low());
    let culprit = Valid { valid: addressed.fires() & faults, value: culprits };

    let row_width = index_width(config.shared_bytes / config.sector_bytes());
    let first_row = join(header.shared_base, low(), config.line_sectors()).resize(row_width);
    let row = |&address| first_row + quotient(address, config.sector_bytes()).low(row_width);
    let rows = addresses.iter().map(row).collect();
    let threads = threads.gate(!faults);
    let checked = addressed
        .map(|access| Checked { access: Access { threads, ..access }, shared, local, rows })
        .stage(m, "checked");

    let Access { header, addresses, .. } = &checked.payload.access;
    let fault = culprit.then(m, "culprit", |culprit| culprit).map(|Culprits { kind, threads }| {
        let lane = first_member(threads);
        Fault {
            kind,
            warp: header.warp,
            lane: join(header.group, lane, config.memory_lanes()).resize(log2(WARP_SIZE)),
            pc: header.pc,
            address: lane.choose(addresses) - window(header.word),
        }
    });
    (checked, fault)
}
