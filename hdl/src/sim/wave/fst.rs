//! GTKWave's FST format, for signals of ones and zeros.
//!
//! A file is a header and then *blocks*, each a kind, a length and its contents. A block of changes covers a span of
//! time. It has every signal's value at the start, a compressed list of changes for each signal, and the times that
//! those refer to by number. The signals' widths and names come last. A *varint* has seven bits in each byte.

use std::fs::File;
use std::io::{self, Seek, Write};

use super::Declaration;

const HEADER: u8 = 0;
const WIDTHS: u8 = 3;
const NAMES: u8 = 6;
const CHANGES: u8 = 8;

const SCOPE: u8 = 254;
const END_SCOPE: u8 = 255;
const WIRE: u8 = 16;
const LZ4: u8 = b'4';
const NANOSECONDS: i8 = -9;

/// Changes are held in memory until they take this many bytes.
const BLOCK_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Variable {
    /// Since the block began.
    changes: Vec<u8>,
    /// The number of the time of the last of those.
    changed_at: u32,
    width: u32,
}

pub(super) struct Fst {
    file: File,
    variables: Vec<Variable>,
    names: Vec<u8>,
    /// How many scopes there are, and how many names.
    counts: [u64; 2],
    blocks: u64,
    /// When the block began, and every signal's digits at that time.
    start: (u64, Vec<u8>),
    times: Vec<u64>,
    held_bytes: usize,
}

#[inline]
fn varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// The same, for a reader that takes the highest of the last seven bits to be a sign.
fn positive_varint(bytes: &mut Vec<u8>, number: u64) {
    varint(bytes, number);
    if let Some(last) = bytes.last_mut().filter(|last| **last >= 0x40) {
        *last |= 0x80;
        bytes.push(0);
    }
}

fn words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

/// A reader knows by its length whether it has been compressed.
fn deflated(plain: &[u8]) -> Vec<u8> {
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(plain, 1);
    if packed.len() < plain.len() { packed } else { plain.to_vec() }
}

impl Fst {
    pub fn new(file: File, header: &[Declaration]) -> io::Result<Self> {
        let (mut names, mut variables, mut counts) = (Vec::new(), Vec::new(), [0; 2]);
        for declaration in header {
            match declaration {
                Declaration::Scope(name) => {
                    names.extend([&[SCOPE, 0], name.as_bytes(), &[0, 0]].concat());
                    counts[0] += 1;
                }
                Declaration::EndScope => names.push(END_SCOPE),
                &Declaration::Name(ref name, variable, shape) => {
                    names.extend([&[WIRE, 0], name.as_bytes(), &[0]].concat());
                    varint(&mut names, shape.width() as u64);
                    let is_new = variable == variables.len();
                    varint(&mut names, if is_new { 0 } else { variable as u64 + 1 });
                    variables.extend(
                        is_new.then(|| Variable {
                            width: shape.width() as u32,
                            ..Variable::default()
                        }),
                    );
                    counts[1] += 1;
                }
            }
        }
        let unknown = vec![b'x'; variables.iter().map(|it| it.width as usize).sum()];
        let mut fst = Self {
            file,
            variables,
            names,
            counts,
            blocks: 0,
            start: (0, unknown),
            times: Vec::new(),
            held_bytes: 0,
        };
        fst.header(0).map(|()| fst)
    }

    fn block(&mut self, kind: u8, contents: &[&[u8]]) -> io::Result<()> {
        let length = size_of::<u64>() + contents.iter().map(|part| part.len()).sum::<usize>();
        self.file.write_all(&[&[kind], &words(&[length as u64])[..]].concat())?;
        contents.iter().try_for_each(|part| self.file.write_all(part))
    }

    fn header(&mut self, end: u64) -> io::Result<()> {
        let [scopes, names] = self.counts;
        let counts = words(&[0, scopes, names, self.variables.len() as u64, self.blocks]);
        // The writer's name, a date, the language and the time of zero.
        let mut rest = b"Heddle".to_vec();
        rest.resize(128 + 119 + 1 + 8, 0);
        let byte_order = std::f64::consts::E.to_le_bytes();
        self.block(
            HEADER,
            &[&words(&[0, end]), &byte_order, &counts, &NANOSECONDS.to_le_bytes(), &rest],
        )
    }

    /// Moves on to a later time.
    pub fn advance(&mut self, time: u64) -> io::Result<()> {
        if self.held_bytes > BLOCK_BYTES {
            self.write_changes()?;
        }
        if self.times.last() != Some(&time) {
            self.times.push(time);
        }
        Ok(())
    }

    /// `limbs` hold 64 bits each, the lowest first.
    #[inline]
    pub fn change(&mut self, variable: usize, limbs: &[u64]) {
        let (Variable { changes, changed_at, width }, now) =
            (&mut self.variables[variable], self.times.len() as u32 - 1);
        let (later, before) = (u64::from(now - std::mem::replace(changed_at, now)), changes.len());
        if *width == 1 {
            varint(changes, later << 2 | limbs[0] << 1);
        } else {
            varint(changes, later << 1);
            // The highest bit comes first, at the top of its byte.
            let (spare, end) =
                (width.wrapping_neg() % u64::BITS, changes.len() + width.div_ceil(8) as usize);
            for at in (0..limbs.len()).rev() {
                let below =
                    at.checked_sub(1).map_or(0, |it| limbs[it].unbounded_shr(u64::BITS - spare));
                changes.extend_from_slice(&(limbs[at] << spare | below).to_be_bytes());
            }
            changes.truncate(end);
        }
        self.held_bytes += changes.len() - before;
    }

    fn write_changes(&mut self) -> io::Result<()> {
        let (count, end) = (self.variables.len() as u64, self.times.last().copied().unwrap_or(0));
        let mut first = words(&[self.start.0, end, self.held_bytes as u64]);
        let digits = deflated(&self.start.1);
        [self.start.1.len() as u64, digits.len() as u64, count]
            .into_iter()
            .for_each(|it| varint(&mut first, it));
        first.extend(digits);
        varint(&mut first, count);

        let (mut lists, mut places, mut last_place) = (vec![LZ4], Vec::new(), 0);
        for run in self.variables.chunk_by(|a, b| a.changes.is_empty() && b.changes.is_empty()) {
            let changes = &run[0].changes;
            if changes.is_empty() {
                varint(&mut places, (run.len() as u64) << 1);
                continue;
            }
            let place = lists.len() as u64;
            positive_varint(
                &mut places,
                (place - std::mem::replace(&mut last_place, place)) << 1 | 1,
            );
            let packed = Some(lz4_flex::compress(changes)).filter(|it| it.len() < changes.len());
            varint(&mut lists, packed.as_ref().map_or(0, |_| changes.len() as u64));
            lists.extend_from_slice(packed.as_ref().unwrap_or(changes));
        }
        places.extend(words(&[places.len() as u64]));

        let mut steps = Vec::new();
        self.times.iter().fold(0, |earlier, &time| {
            varint(&mut steps, time - earlier);
            time
        });
        let packed = deflated(&steps);
        let lengths = words(&[steps.len(), packed.len(), self.times.len()].map(|it| it as u64));
        self.block(CHANGES, &[&first, &lists, &places, &packed, &lengths])?;
        self.begin_block(end);
        Ok(())
    }

    fn begin_block(&mut self, time: u64) {
        let mut digits = &mut self.start.1[..];
        for Variable { changes, changed_at, width } in &mut self.variables {
            let own =
                digits.split_off_mut(..*width as usize).expect("there is a digit for each bit");
            match changes.len().checked_sub(width.div_ceil(8) as usize).map(|last| &changes[last..])
            {
                None => {}
                // The last of a varint's bytes is its only one without the top bit, and the first has the value.
                Some(_) if *width == 1 => {
                    let more =
                        changes.iter().rev().skip(1).take_while(|&&byte| byte >= 0x80).count();
                    own[0] = b'0' + (changes[changes.len() - 1 - more] >> 1 & 1);
                }
                Some(last) => (0..)
                    .zip(own)
                    .for_each(|(bit, digit)| *digit = b'0' + (last[bit / 8] >> (7 - bit % 8) & 1)),
            }
            changes.clear();
            *changed_at = 0;
        }
        (self.start.0, self.blocks, self.held_bytes) = (time, self.blocks + 1, 0);
        self.times.clear();
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_changes()?;
        let mut widths = Vec::new();
        self.variables.iter().for_each(|it| varint(&mut widths, it.width.into()));
        self.block(
            WIDTHS,
            &[&words(&[widths.len() as u64, self.variables.len() as u64]), &deflated(&widths)],
        )?;
        self.block(NAMES, &[&words(&[self.names.len() as u64]), &lz4_flex::compress(&self.names)])?;
        self.file.rewind()?;
        self.header(self.start.0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Shape;
    use super::*;

    #[test]
    fn values_of_every_width_are_read_back_across_blocks() {
        let (file, widths) =
            (tempfile::NamedTempFile::new().unwrap(), [1, 2, 8, 9, 63, 64, 65, 128, 200]);
        let name = |(at, &width)| Declaration::Name(format!("w{width}"), at, Shape::Bits(width));
        let header = Vec::from_iter(widths.iter().enumerate().map(name));
        let mut fst = Fst::new(file.reopen().unwrap(), &header).unwrap();
        let mut expected = vec![Vec::new(); widths.len()];
        // Each variable rests for long enough that its varints have several bytes.
        for time in 0..3000 {
            fst.advance(time).unwrap();
            for (at, width) in
                widths.into_iter().enumerate().filter(|it| time % (97 - 12 * it.0 as u64) == 0)
            {
                let count = expected[at].len();
                let digit = |bit: usize| (count + bit * bit / 3 + bit * count / 5) % 2;
                let limb = |low: usize| {
                    (low..width.min(low + 64))
                        .rev()
                        .fold(0, |limb, bit| limb << 1 | digit(bit) as u64)
                };
                fst.change(at, &Vec::from_iter((0..width).step_by(64).map(limb)));
                expected[at].push((
                    time,
                    String::from_iter((0..width).rev().map(|bit| digit(bit).to_string())),
                ));
            }
            if time % 1100 == 1099 {
                fst.write_changes().unwrap();
                let last = expected.iter().flat_map(|changes| changes.last().unwrap().1.bytes());
                assert_eq!(fst.start.1, Vec::from_iter(last));
            }
        }
        fst.finish().unwrap();

        let mut wave = wellen::simple::read(file.path()).unwrap();
        for (width, expected) in widths.into_iter().zip(expected) {
            let variable = wave.hierarchy().lookup_var(&[], &format!("w{width}")).unwrap();
            let signal = wave.hierarchy()[variable].signal_ref();
            wave.load_signals(&[signal]);
            let changes = wave.get_signal(signal).unwrap().iter_changes();
            let found =
                changes.map(|(at, value)| (wave.time_table()[at as usize], value.to_string()));
            assert_eq!(Vec::from_iter(found), expected, "{width} bits");
        }
    }
}
