//! Variables while they are being assembled, and their initial values.

use std::collections::BTreeMap;

use super::Result;
use super::kernel::alignment;
use super::line::{Kind, Line};
use super::names::{Names, Value};
use crate::limits::{MAX_GLOBAL_BYTES, POINTER_BYTES, at_most};
use crate::source::unknown;
use crate::{ConstantAddress, Data, Immediate, Relocation, Segment, SegmentKind, Symbol, abi};

/// The directives that describe variables.
pub const DIRECTIVES: &[&str] = &[
    ".global",
    ".constant",
    ".u8",
    ".u16",
    ".u32",
    ".u64",
    ".f32",
    ".pointer",
    ".segment",
    ".relocate",
];

/// How far into a segment initial values may reach.
const MAX_INITIAL_BYTES: usize = 64 << 20;

/// The bytes of a segment that initial values fill next.
#[derive(Clone, Copy)]
struct Cursor {
    kind: SegmentKind,
    offset: u32,
    end: u32,
}

#[derive(Default)]
pub struct DataBuilder {
    pub data: Data,
    variables: BTreeMap<String, (SegmentKind, u32)>,
    cursor: Option<Cursor>,
}

impl DataBuilder {
    /// Carries out one of [`DIRECTIVES`].
    pub fn directive(&mut self, name: &str, line: &mut Line, names: &mut Names) -> Result<()> {
        match name {
            ".global" => self.variable(SegmentKind::Global, line, names),
            ".constant" => self.variable(SegmentKind::Constant, line, names),
            ".segment" => {
                let kind = segment_kind(line)?;
                line.expect(",")?;
                let size = names.count(line, "the size", limit(kind))?;
                self.open(kind, 0, size);
                Ok(())
            }
            ".relocate" => {
                let kind = self.cursor(line)?.kind;
                let start = line.position();
                let offset = names.count(line, "the offset", limit(kind))?;
                let size = self.segment(kind).size as usize;
                at_most("bytes into the segment", (offset + POINTER_BYTES).into(), size)
                    .map_err(|why| line.error(start, why))?;
                line.expect(",")?;
                let target = segment_kind(line)?;
                self.segment(kind).relocations.push(Relocation { offset, target });
                Ok(())
            }
            _ => loop {
                self.initial_value(name, line, names)?;
                if !line.accept(",") {
                    return Ok(());
                }
            },
        }
    }

    fn segment(&mut self, kind: SegmentKind) -> &mut Segment {
        match kind {
            SegmentKind::Global => &mut self.data.global,
            SegmentKind::Constant => &mut self.data.constant,
        }
    }

    fn cursor(&self, line: &Line) -> Result<Cursor> {
        self.cursor.ok_or_else(|| {
            line.error(line.position(), "declare a variable first, with `.global` or `.constant`")
        })
    }

    fn open(&mut self, kind: SegmentKind, offset: u32, end: u32) {
        let segment = self.segment(kind);
        segment.size = segment.size.max(end);
        self.cursor = Some(Cursor { kind, offset, end });
    }

    /// `NAME, BYTES[, OFFSET]`. A name in quotes is for the host alone.
    fn variable(&mut self, kind: SegmentKind, line: &mut Line, names: &mut Names) -> Result<()> {
        let start = line.position();
        let word = line.peek(0).filter(|token| token.kind == Kind::Word);
        let name = line.name("the variable's name")?;
        line.expect(",")?;
        let size = names.count(line, "the size", limit(kind))?;
        let offset = if line.accept(",") {
            names.count(line, "the offset", limit(kind))?
        } else {
            self.segment(kind).size.next_multiple_of(alignment(size))
        };
        at_most("bytes of variables", u64::from(offset) + u64::from(size), limit(kind))
            .map_err(|why| line.error(start, why))?;
        if self.variables.insert(name.clone(), (kind, offset)).is_some() {
            return Err(line.error(start, format!("`{name}` is already a variable")));
        }
        self.open(kind, offset, offset + size);
        self.segment(kind).symbols.push(Symbol { name, offset, size });

        let address = match kind {
            SegmentKind::Global => offset,
            SegmentKind::Constant => {
                ConstantAddress { bank: abi::USER_BANK, offset: 0 }.flat() + offset
            }
        };
        word.map_or(Ok(()), |word| names.define(line, word, Value::Bits(address.into()), true))
    }

    fn initial_value(&mut self, directive: &str, line: &mut Line, names: &Names) -> Result<()> {
        let cursor = self.cursor(line)?;
        let start = line.position();
        let integer = |line: &mut Line, bytes: u32| {
            let range = 1i128 << (8 * bytes);
            names.integer(line, "the value", -range / 2, range - 1).map(|value| (value, bytes))
        };
        let (value, bytes) = match directive {
            ".u8" => integer(line, 1)?,
            ".u16" => integer(line, 2)?,
            ".u32" => integer(line, 4)?,
            ".u64" => integer(line, 8)?,
            ".f32" => (names.word(line, Immediate::Float)?.into(), 4),
            _pointer => {
                let name = line.name("a variable's name")?;
                let &(target, base) = self.variables.get(&name).ok_or_else(|| {
                    let variables = self.variables.keys().map(String::as_str);
                    line.error(start, unknown("variable", &name, variables))
                })?;
                let offset = if line.sees(0, "+") { integer(line, 4)?.0 } else { 0 };
                let relocation = Relocation { offset: cursor.offset, target };
                self.segment(cursor.kind).relocations.push(relocation);
                (i128::from(base) + offset, POINTER_BYTES)
            }
        };

        let end = cursor.offset + bytes;
        if end > cursor.end {
            return Err(line.error(start, "this value lies past the end of its variable"));
        }
        at_most("bytes up to an initial value", end.into(), MAX_INITIAL_BYTES)
            .map_err(|why| line.error(start, why))?;
        let initial = &mut self.segment(cursor.kind).initial;
        initial.resize(initial.len().max(end as usize), 0);
        initial[cursor.offset as usize..end as usize]
            .copy_from_slice(&value.to_le_bytes()[..bytes as usize]);
        self.cursor = Some(Cursor { offset: end, ..cursor });
        Ok(())
    }
}

fn limit(kind: SegmentKind) -> usize {
    match kind {
        SegmentKind::Global => MAX_GLOBAL_BYTES,
        SegmentKind::Constant => abi::BANK_BYTES,
    }
}

pub fn segment_name(kind: SegmentKind) -> &'static str {
    match kind {
        SegmentKind::Global => "global",
        SegmentKind::Constant => "constant",
    }
}

fn segment_kind(line: &mut Line) -> Result<SegmentKind> {
    let mut kinds = [SegmentKind::Global, SegmentKind::Constant].into_iter();
    line.require("`global` or `constant`", |token| {
        kinds.find(|&kind| segment_name(kind) == token.text)
    })
}
