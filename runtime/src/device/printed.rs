//! Turns the records of a kernel's `printf` and `assert` into text.
//!
//! `compiler/src/library/output.ptx` writes them, and describes them.

use fish_printf::Arg;
use heddle_isa::abi::area;
use heddle_isa::control::FaultKind;

use super::Shape;
use crate::Fault;

/// The widest field and the longest precision, so that a wild `*` cannot exhaust memory.
const MAX_WIDTH: u64 = 1 << 16;

/// What the threads of a launch printed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// The output of `printf`.
    pub output: Vec<u8>,
    /// A line for each assertion that failed, as CUDA words it.
    pub assertions: Vec<String>,
    /// Whether some of either found no room.
    pub is_cut_short: bool,
    /// The block and the thread of the first assertion.
    failure: Option<[[u32; 3]; 2]>,
}

/// What is left to read. Every method gives `None` at a record that stops short.
struct Records<'a>(&'a [u8]);

impl<'a> Records<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn value(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn string(&mut self, pointer: u64) -> Option<&'a [u8]> {
        if pointer == 0 {
            return Some(b"(null)");
        }
        let string = self.0.split_off(..self.0.iter().position(|&byte| byte == 0)?);
        self.byte().and(string)
    }

    /// A record's text, in pieces: each character of its format, and each converted value.
    fn pieces(&mut self) -> Option<Vec<Vec<u8>>> {
        let mut pieces = Vec::new();
        loop {
            match self.byte()? {
                0 => return Some(pieces),
                b'%' => pieces.push(self.conversion()?),
                byte => pieces.push(vec![byte]),
            }
        }
    }

    /// What follows a `%`.
    fn conversion(&mut self) -> Option<Vec<u8>> {
        let (mut options, mut bits) = (String::new(), 32);
        loop {
            if *self.0.first()? == 0 {
                return Some(Vec::new());
            }
            match self.byte()? {
                b'%' => return Some(b"%".to_vec()),
                // A negative precision counts as none, and a negative width as the flag `-`.
                b'*' => match self.value()? as i32 {
                    ..0 if options.ends_with('.') => _ = options.pop(),
                    0 if !options.ends_with('.') => {}
                    number => options += &number.to_string(),
                },
                b'h' => bits = (bits / 2).max(8),
                byte if b"hjltz".contains(&(byte | 32)) => bits = 64,
                letter if letter.is_ascii_alphabetic() => {
                    let value = self.value()?;
                    let string = if letter == b's' { self.string(value)? } else { &[] };
                    let converted = convert(&options, letter as char, value, bits, string);
                    let unknown = || format!("%{options}{}", letter as char).into_bytes();
                    return Some(converted.unwrap_or_else(unknown));
                }
                byte => options.push(byte as char),
            }
        }
    }
}

fn convert(options: &str, letter: char, value: u64, bits: u32, string: &[u8]) -> Option<Vec<u8>> {
    let mut numbers = options.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty());
    if !numbers.all(|number| number.parse().is_ok_and(|number: u64| number <= MAX_WIDTH)) {
        return None;
    }
    // A character stands for each byte, since C's widths count bytes.
    let characters = |bytes: &[u8]| Arg::String(bytes.iter().map(|&byte| byte as char).collect());
    let unused = 64 - bits;
    let (letter, argument) = match letter {
        'd' | 'i' => (letter, Arg::SInt((value << unused).cast_signed() >> unused, 64)),
        'o' | 'u' | 'x' | 'X' => (letter, Arg::UInt(value << unused >> unused)),
        'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => {
            (letter, Arg::Float(f64::from_bits(value)))
        }
        'p' if value == 0 => ('s', characters(b"(nil)")),
        'p' => ('s', characters(format!("{value:#x}").as_bytes())),
        'c' => ('s', characters(&[value as u8])),
        's' => ('s', characters(string)),
        _ => return None,
    };
    let (format, mut text) = (format!("%{options}{letter}"), String::new());
    fish_printf::printf_c_locale(&mut text, format.as_str(), &mut [argument]).ok()?;
    Some(text.chars().map(|character| character as u8).collect())
}

impl Printed {
    pub(super) fn new(records: &[u8], is_cut_short: bool, has_failed: bool) -> Self {
        let mut printed = Self { is_cut_short, ..Self::default() };
        let mut records = Records(records);
        while let Some(kind) = records.byte() {
            // A thread that a fault stopped leaves zeros in the rest of its record's room.
            if kind == 0 {
                continue;
            }
            match (kind, records.pieces()) {
                (area::PRINTED, Some(pieces)) => printed.output.extend(pieces.concat()),
                (area::ASSERTION, Some(pieces)) => printed.add_assertion(&pieces),
                (area::UNFINISHED, _) => {}
                _ => break,
            }
        }
        printed.failure = printed.failure.or(has_failed.then_some([[0; 3]; 2]));
        printed
    }

    fn add_assertion(&mut self, pieces: &[Vec<u8>]) {
        let pieces: Vec<_> = pieces.iter().map(|piece| String::from_utf8_lossy(piece)).collect();
        let [file, line, function, indices @ .., claim] = &pieces[..] else { return };
        let Some((block, thread)) = indices.split_at_checked(3) else { return };
        let numbers = [block, thread]
            .map(|index| [0, 1, 2].map(|axis| index.get(axis)?.parse().ok()))
            .map(|index| index.map(Option::unwrap_or_default));
        self.failure.get_or_insert(numbers);
        let (block, thread) = (block.join(","), thread.join(","));
        self.assertions.push(format!(
            "{file}:{line}: {function}: block: [{block}], thread: [{thread}] Assertion `{claim}` \
             failed."
        ));
    }

    /// Whether an assertion failed. The launch then ends as a trap.
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(super) fn fault(&self, shape: &Shape) -> Option<Fault> {
        let [block, [x, y, z]] = self.failure?;
        let row = z.wrapping_mul(shape.block[1]).wrapping_add(y);
        let thread = row.wrapping_mul(shape.block[0]).wrapping_add(x);
        Some(Fault { kind: FaultKind::Trap, block, thread, pc: 0, address: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &[u8] = b"\x01%5d\xfe\xff\xff\xff\xff\xff\xff\xff|%s\x01\0\0\0\0\0\0\0ab\0!\0";

    #[test]
    fn a_record_that_stops_short_is_left_out() {
        assert_eq!(Printed::new(RECORD, false, false).output, b"   -2|ab!");
        for length in 0..RECORD.len() {
            let records = [RECORD, &RECORD[..length]].concat();
            assert_eq!(Printed::new(&records, true, false).output, b"   -2|ab!");
        }
    }

    #[test]
    fn a_record_that_a_fault_left_unfinished_hides_none_after_it() {
        for written in 0..=RECORD.len() {
            let mut unfinished = [&[area::UNFINISHED], &RECORD[1..]].concat();
            unfinished[written..].fill(0);
            let records = [&unfinished, RECORD].concat();
            assert_eq!(Printed::new(&records, false, false).output, b"   -2|ab!");
        }
    }

    #[test]
    fn a_conversion_that_is_unknown_or_too_wide_is_shown_as_written() {
        let records = [b"\x01%n".as_slice(), &[0; 8], b"%999999999d", &[0; 9]].concat();
        assert_eq!(Printed::new(&records, false, false).output, b"%n%999999999d");
    }
}
