//! Conflicts: works out, once for each access, how each pair of its threads get on. It is combinational, and
//! runs beside the check.
//!
//! Two threads are *rivals* if they cannot be served independently in one pass, and *partners* if serving one
//! serves the other too. Say threads 0 to 3 load words 0, 32, 0 and 1 of shared memory, which has 32 banks.
//! The first three are rivals, since all want bank 0. Of those, threads 0 and 2 are partners.
//!
//! | Memory | Rivals | Partners |
//! | --- | --- | --- |
//! | Shared | Want the same bank | Want the same word |
//! | Global | All | Want the same sector |
//! | Local | All | Have the same offset, and their words lie in one sector |
//! | Constant | All | Want the same word |
//! | Texture | All | None |
//! | Shared, for an atomic | Want the same bank | All |
//! | Global, for an atomic | Want the same word | Want the same sector |
//!
//! A pass has only one column for each thread of a group. So with vectors of two words it serves half of the
//! threads at most, and with four words a quarter. Each half or quarter is a *phase*. Threads of different phases
//! are never served together. Local and constant memory need no phases, as they go a word at a time.

use heddle_isa::{Opcode, Unit};

use super::address::Checked;
use crate::common::*;
use crate::pipeline::{Access, QUARTERS, extra_operands};

/// How one thread stands to those before it. Each mask has a bit for each of them.
#[derive(Clone, Copy, Bundle)]
pub struct Relations {
    pub rivals: Bits,
    pub partners: Bits,
}

#[derive(Clone, Bundle)]
pub struct Conflicts {
    /// For each thread but the first.
    pub relations: Vec<Relations>,
    /// The threads whose store is lost, because a later thread stores to the same address.
    pub overwritten: Bits,
}

/// The threads of a group that are in one phase with those of `quarter`. Vectors have `more` words after
/// their first.
pub fn phase_of(config: &Config, quarter: Bits, more: Bits) -> Bits {
    if !config.moves_vectors() {
        return Bits::ones(config.memory_lanes());
    }
    let together = (0..QUARTERS as u64).map(|other| ((quarter ^ other) & more.reverse()).none());
    Bits::pack(together.map(|it| it.repeat(config.memory_lanes() / QUARTERS)))
}

/// Stage 2, conflicts: compare each thread's address with that of every thread before it.
#[hardware]
pub fn conflicts(config: &Config, access: &Access, checked: &Checked) -> Conflicts {
    let (word, addresses) = (access.header.word, &access.addresses);
    let (count, more) = (addresses.len(), extra_operands(word));
    let constant = word.is(Opcode::Ldc);
    let atomic = word.is(Opcode::Atom) & Bits::from(config.has_atomics());
    let samples = word.runs_on(Unit::Texture) & Bits::from(config.has_textures());
    let sectors = Vec::from_iter(addresses.iter().map(|&it| quotient(it, config.sector_bytes())));
    // A thread's words fill an aligned run of banks, for which the first stands.
    let bank = |&address| {
        let own = remainder(quotient(address, WORD_BYTES), config.banks);
        own & !more.resize(own.width())
    };
    let banks = Vec::from_iter(addresses.iter().map(bank));
    let bytes = Vec::from_iter(addresses.iter().map(|&it| remainder(it, WORD_BYTES)));

    let (mut relations, mut overwritten) = (Vec::new(), Vec::new());
    for n in 1..count {
        let equal = |values: &[Bits]| those(&values[..n], |earlier| earlier.eq(values[n]));
        let (same_sector, same_bank) = (equal(&sectors), equal(&banks));
        let same_word = same_sector & same_bank;
        let same_phase = phase_of(config, number(2, n * QUARTERS / count), more).low(n);
        let (is_shared, is_local) = (checked.shared.bit(n), checked.local.bit(n));
        let same_local_sector = those(0..n, |it| Bits::from(it / config.banks == n / config.banks));

        let both_shared = checked.shared.low(n).gate(is_shared);
        let rivals = atomic.select(
            is_shared.select(both_shared & same_bank, same_word),
            !(both_shared & same_phase & !same_bank),
        );
        let by_memory = [
            (constant, same_word),
            (is_local, same_word & same_local_sector),
            (is_shared, atomic.select(both_shared, same_word) & same_phase),
        ];
        let partners = first_of(by_memory, same_sector & same_phase).gate(!samples);
        relations.push(Relations { rivals, partners });

        let overwrites = access.threads.bit(n) & word.is(Opcode::St) & !is_local;
        overwritten.push(overwrites.select(same_word & equal(&bytes), Bits::zero(n)).extend(count));
    }
    Conflicts { relations, overwritten: union(overwritten) }
}
