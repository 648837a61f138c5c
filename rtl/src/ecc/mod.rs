//! The large data arrays, with or without an error-correcting code (ECC). A read takes one cycle.
//!
//! With `ecc`, each word is stored with check bits, and is corrected as it is read, at no cost in cycles. Only
//! whole words can then be written. So a store of one byte first reads its word, and writes the word back with
//! the byte [`merge`]d in.
//!
//! After reset the arrays are *scrubbed*: filled with zeros, a row a cycle, so that every word has the right
//! check bits. No access may come meanwhile.

mod code;

use heddle_isa::abi::CHECK_BITS;
use heddle_isa::control::{Counter, FaultKind};

use crate::common::*;

/// A write to one row. `strobe` divides `data` into equal parts, and has a bit for each that is written.
#[derive(Clone, Copy, Bundle)]
pub struct ArrayWrite {
    /// The row to write.
    pub row: Bits,
    /// The words to write there.
    pub data: Bits,
    /// A bit for each byte to write.
    pub strobe: Bits,
}

/// What an array is asked in one cycle. The read and the write must not be of the same word.
#[derive(Clone, Bundle)]
pub struct ArrayAccess {
    pub write: Valid<ArrayWrite>,
    /// The row to read. Its data comes in the next cycle.
    pub read: Valid<Bits>,
    /// Nothing is read, and the data of the last read must stay valid for another cycle.
    pub hold: Bit,
}

#[hardware]
impl ArrayAccess {
    /// Divides an access between two arrays, of which the upper has the rows from `first` up to `end`.
    /// Gives also whether the last read was of the upper one.
    pub fn divide(self, m: &Module, name: &str, first: usize, end: usize) -> ([Self; 2], Bit) {
        let is_upper = |row: Bits| row.ge(first as u64);
        let parts = [(false, 0, first), (true, first, end - first)].map(|(upper, start, depth)| {
            let part = |valid: Bit, row: Bits| Valid {
                valid: valid.select(is_upper(row).eq(u64::from(upper)), low()),
                value: (row - start as u64).resize(index_width(depth)),
            };
            let write = part(self.write.valid, self.write.value.row);
            let read = part(self.read.valid, self.read.value);
            Self {
                write: write.map(|row| ArrayWrite { row, ..self.write.value }),
                read,
                hold: self.hold,
            }
        });
        (
            parts,
            m.capture(&format!("{name}_read_upper"), self.read.valid, is_upper(self.read.value)),
        )
    }
}

/// A group of arrays with the same number of rows, which are scrubbed together.
pub struct Arrays {
    m: Module,
    depth: usize,
    /// With `ecc`, the row that is being scrubbed.
    scrub: Option<Valid<Bits>>,
    /// For each array, the words of its last read that were corrected, and those that could not be.
    errors: Vec<(Bits, Bits)>,
}

#[hardware]
impl Arrays {
    pub fn new(m: &Module, config: &Config, depth: usize) -> Self {
        let scrub = config.ecc.then(|| {
            let done = m.register("rows_scrubbed", count_width(depth), 0);
            let valid = done.value().ne(depth as u64);
            done.load_when(valid, done.value() + 1);
            Valid { valid, value: done.value().resize(index_width(depth)) }
        });
        Self { m: *m, depth, scrub, errors: Vec::new() }
    }

    /// Adds an array, and gives what it reads.
    pub fn add(&mut self, name: &str, ArrayAccess { write, read, hold }: ArrayAccess) -> Bits {
        let (m, ArrayWrite { row, data, strobe }) = (&self.m, write.value);
        let Some(scrub) = &self.scrub else {
            let array = m.memory(name, self.depth, data.width(), Collision::Unused);
            array.write_masked(write.valid, row, data, strobe);
            return array.read(read.valid, read.value);
        };
        let words = data.chunks(WORD_BITS).into_iter().enumerate();
        let data =
            Bits::pack(words.map(|(n, word)| code::encode(m, &format!("{name}_in{n}"), word)));
        let count = data.width() / (WORD_BITS + CHECK_BITS);
        let strobe = those(strobe.chunks(strobe.width() / count), Bits::any);
        let zeros = (scrub.value, data.zeroed(), Bits::ones(count));
        let (row, data, strobe) = scrub.valid.select(zeros, (row, data, strobe));
        let array = m.memory(name, self.depth, data.width(), Collision::Unused);
        array.write_masked(scrub.valid | write.valid, row, data, strobe);

        let stored = array.read(read.valid, read.value).chunks(WORD_BITS + CHECK_BITS);
        let decode = |(n, stored)| code::decode(m, &format!("{name}_out{n}"), stored);
        let words: Vec<_> = stored.into_iter().enumerate().map(decode).collect();
        let errors = (those(&words, |it| it.corrected), those(&words, |it| it.failed));
        let decoded = (Bits::pack(words.iter().map(|it| it.word)), errors);
        let fresh = m.delay(&format!("{name}_was_read"), read.valid);
        // The decoders rest while nobody looks, which saves power in a chip and time in a simulator.
        let in_use = m.delay(&format!("{name}_in_use"), read.valid | hold);
        let (data, errors) = in_use.select(decoded, decoded.zeroed());
        self.errors.push(fresh.select(errors, errors.zeroed()));
        data
    }

    /// Counts the words that were corrected. For a word that could not be, it raises each fault in `blamed`
    /// whose condition holds.
    pub fn events(self, blamed: &[(FaultKind, Bit)]) -> Events {
        let mut events = Events::default();
        if !self.errors.is_empty() {
            let (corrected, failed): (Vec<_>, Vec<_>) = self.errors.into_iter().unzip();
            events.count(Counter::EccCorrections, Bits::pack(corrected).count_ones());
            let failed = Bits::pack(failed).any();
            blamed.iter().for_each(|&(kind, when)| events.raise(kind, failed & when));
        }
        events
    }
}

/// Whether a write of these bytes must be merged.
pub fn is_partial(config: &Config, strobe: Bits) -> Bit {
    if !config.ecc {
        return low();
    }
    any_of(strobe.chunks(WORD_BYTES).into_iter().map(|word| word.any() & !word.all()))
}

/// `old`, with the bytes of `data` that `strobe` names.
#[hardware]
pub fn merge(old: Bits, data: Bits, strobe: Bits) -> Bits {
    let bytes = data.chunks(8).into_iter().zip(old.chunks(8)).zip(strobe.bits());
    Bits::pack(bytes.map(|((new, old), written)| written.select(new, old)))
}
