//! The first two stages: address generation, and checking. Each takes a cycle, and neither stalls.
//!
//! Every address is made generic, by adding its space's window to the offset. For `ld.shared r1, [r0 + 8]` with
//! 4 in `r0`, that gives `0xfe00_000c`. From here on, its upper bits say which memory a thread wants.

use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Size, Space};
use heddle_isa::{Opcode, Slot, abi};

use crate::common::*;
use crate::pipeline::{Access, access_size};

/// What the check finds. Each mask has a bit for each thread of the access.
#[derive(Clone, Bundle)]
pub struct Checked {
    /// The threads that take part, or if any faults, only those.
    pub threads: Bits,
    /// The threads whose address is in shared memory.
    pub shared: Bits,
    /// The threads whose address is in local memory.
    pub local: Bits,
    /// The kind of fault, if there is one.
    pub fault: Valid<Bits>,
}

fn names(word: Word, space: Space) -> Bit {
    word.has(field::SPACE, space) & word.has_modifier(field::SPACE.span)
}

/// The generic address of address 0 in the instruction's space.
#[hardware]
pub fn window(word: Word) -> Bits {
    let windows = [(Space::Shared, abi::SHARED_WINDOW), (Space::Local, abi::LOCAL_WINDOW)];
    one_hot_select(
        &windows.map(|(space, at)| (names(word, space), Bits::constant(WORD_BITS, at.into()))),
    )
}

/// Stage 1, address: add the instruction's offset to each thread's register.
#[hardware]
pub fn generate(m: &Module, access: Valid<Access>) -> Valid<Access> {
    let word = access.value.header.word;
    let offset = word.get(field::B_IMMEDIATE).sign_extend(WORD_BITS) + window(word);
    m.cover("offset_wrapped", access.valid & (access.value.addresses[0] + offset).lt(offset));
    access.then(m, "addressed", |access| Access {
        addresses: access.addresses.iter().map(|&base| base + offset).collect(),
        ..access
    })
}

/// Stage 2, check: find each thread's memory, and whether its address is aligned and lies within that.
#[hardware]
pub fn check(launch: &Launch, access: &Access) -> Checked {
    let Access { header, threads, addresses } = access;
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

    let (kind, culprits) = misaligned.any().select(
        (fault_kind(FaultKind::MisalignedAddress), misaligned),
        (fault_kind(FaultKind::IllegalAddress), *threads & !legal),
    );
    let faults = culprits.any() & word.uses(&[Slot::Address]);
    let fault = Valid { valid: faults, value: kind };
    Checked { threads: faults.select(culprits, *threads), shared, local, fault }
}
