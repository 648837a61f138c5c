//! A kernel while it is being assembled: its labels, literals, parameters and memory.

use std::collections::{BTreeMap, HashMap};

use super::line::{Kind, Line, Token};
use super::names::{Names, Value};
use super::{Result, parse};
use crate::limits::{MAX_LITERALS, MAX_SHARED_BYTES, at_most};
use crate::source::unknown;
use crate::{
    ConstantAddress, Immediate, InlinedLine, Instruction, Kernel, Location, Parameter, Register,
    SourceError, abi, field,
};

/// The directives that describe a kernel.
pub const DIRECTIVES: &[&str] = &[
    ".param",
    ".registers",
    ".shared",
    ".local",
    ".spill",
    ".max_threads",
    ".literal",
    ".raw",
    ".file",
    ".loc",
    ".inlined",
];

const ANY: usize = u32::MAX as usize;

/// An instruction word that has more bits than any other number may.
fn wide_word(token: Token) -> Option<u128> {
    let word = u128::from_str_radix(token.text.strip_prefix("0x")?, 16).ok()?;
    (1 << u64::BITS..1 << field::WIDE_WORD_BITS).contains(&word).then_some(word)
}

/// The literal bank.
#[derive(Default)]
pub struct Literals {
    words: Vec<u32>,
    places: HashMap<u32, ConstantAddress>,
}

impl Literals {
    /// Where `word` is, after adding it if it was absent.
    pub fn share(&mut self, word: u32) -> std::result::Result<ConstantAddress, String> {
        self.places.get(&word).copied().map_or_else(|| self.push(word), Ok)
    }

    fn push(&mut self, word: u32) -> std::result::Result<ConstantAddress, String> {
        at_most("literals", self.words.len() as u64 + 1, MAX_LITERALS)?;
        let offset = (4 * self.words.len()) as u16;
        let address = ConstantAddress { bank: abi::LITERAL_BANK, offset };
        self.words.push(word);
        self.places.entry(word).or_insert(address);
        Ok(address)
    }
}

/// A branch to a label, which may come later.
struct Branch<'a> {
    pc: usize,
    label: &'a str,
    line: u32,
    column: u32,
}

#[derive(Default)]
pub struct KernelBuilder<'a> {
    kernel: Kernel,
    literals: Literals,
    labels: BTreeMap<&'a str, u32>,
    branches: Vec<Branch<'a>>,
    declared_registers: Option<u32>,
    /// The highest register named, and on which line.
    highest_register: Option<(Register, u32)>,
    parameter_bytes: u32,
    /// What the latest `.loc` has said.
    location: Location,
}

impl<'a> KernelBuilder<'a> {
    pub fn new(name: String) -> Self {
        Self { kernel: Kernel { name, ..Kernel::default() }, ..Self::default() }
    }

    pub fn label(&mut self, line: &Line, label: Token<'a>) -> Result<()> {
        match self.labels.insert(label.text, self.kernel.code.len() as u32) {
            Some(_) => Err(line.error(label.start, format!("`{}` is already a label", label.text))),
            None => Ok(()),
        }
    }

    pub fn instruction(&mut self, line: &mut Line<'a>, names: &Names) -> Result<()> {
        let (word, label) = parse::instruction(line, names, &mut self.literals)?;
        if let Some(Token { text: label, start, .. }) = label {
            let SourceError { line, column, .. } = line.error(start, "");
            self.branches.push(Branch { pc: self.kernel.code.len(), label, line, column });
        }
        let highest = word.registers_read().chain(word.registers_written()).max();
        if highest > self.highest_register.map(|(register, _)| register) {
            self.highest_register = highest.map(|register| (register, line.number));
        }
        self.push(line, word)
    }

    fn push(&mut self, line: &Line, word: Instruction) -> Result<()> {
        at_most("instructions", self.kernel.code.len() as u64 + 1, abi::MAX_INSTRUCTIONS)
            .map_err(|why| line.error(0, why))?;
        self.kernel.code.push(word);
        self.kernel.locations.push(Location { line: line.number, ..self.location });
        Ok(())
    }

    /// Carries out one of [`DIRECTIVES`].
    pub fn directive(&mut self, name: &str, line: &mut Line<'a>, names: &mut Names) -> Result<()> {
        let kernel = &mut self.kernel;
        match name {
            ".param" => self.parameter(line, names)?,
            ".registers" => {
                self.declared_registers = Some(names.count(line, "the count", Register::COUNT)?);
            }
            ".shared" => reserve(line, names, &mut kernel.shared_bytes, MAX_SHARED_BYTES)?,
            ".local" => reserve(line, names, &mut kernel.local_bytes, abi::MAX_LOCAL_BYTES)?,
            ".spill" => kernel.spill_bytes = names.count(line, "the size", ANY)?,
            ".max_threads" => kernel.max_threads = Some(names.count(line, "the count", ANY)?),
            ".literal" => self.literal(line, names)?,
            ".file" => kernel.files.push(line.name("a file's name in quotes")?),
            ".loc" if line.accept("none") => self.location = Location::default(),
            ".loc" => {
                let (source, inlined) = source_line(name, line, names, kernel)?;
                self.location = Location { line: 0, source: Some(source), inlined };
            }
            ".inlined" => {
                let (source, caller) = source_line(name, line, names, kernel)?;
                kernel.inlined.push(InlinedLine { source, caller });
            }
            _raw => {
                let word = match line.take(wide_word) {
                    Some(word) => word,
                    None => names.integer(line, "an instruction word", 0, u64::MAX.into())? as u128,
                };
                self.push(line, Instruction(word))?;
            }
        }
        Ok(())
    }

    /// `.param NAME, TYPE[, OFFSET]`
    fn parameter(&mut self, line: &mut Line, names: &mut Names) -> Result<()> {
        const LIMIT: usize = abi::launch::MAX_PARAMETER_BYTES;
        let name = line.word("the parameter's name")?;
        line.expect(",")?;
        let (size, float) = line.require("a type, such as u32, f32 or ptr", parameter_type)?;
        let offset = if line.accept(",") {
            names.count(line, "the offset", LIMIT)?
        } else {
            self.parameter_bytes.next_multiple_of(alignment(size).min(8))
        };
        self.parameter_bytes = self.parameter_bytes.max(offset + size);
        at_most("bytes of parameters", self.parameter_bytes.into(), LIMIT)
            .map_err(|why| line.error(name.start, why))?;
        self.kernel.parameters.push(Parameter { offset, size, float });
        let address = u32::from(abi::launch::PARAMETERS) + offset;
        names.define(line, name, Value::Bits(address.into()), false)
    }

    /// `.literal [NAME:] VALUE, ...`
    fn literal(&mut self, line: &mut Line, names: &mut Names) -> Result<()> {
        let mut name = optional_name(line, ":");
        loop {
            let start = line.position();
            let word = names.word(line, Immediate::Integer)?;
            let address = self.literals.push(word).map_err(|why| line.error(start, why))?;
            if let Some(name) = name.take() {
                names.define(line, name, Value::Bits(address.flat().into()), false)?;
            }
            if !line.accept(",") {
                return Ok(());
            }
        }
    }

    pub fn finish(self) -> Result<Kernel> {
        let mut kernel = Kernel { literals: self.literals.words, ..self.kernel };
        for Branch { pc, label, line, column } in self.branches {
            let &target = self.labels.get(label).ok_or_else(|| {
                SourceError::new(line, column, unknown("label", label, self.labels.keys().copied()))
            })?;
            kernel.code[pc] = kernel.code[pc].with(field::TARGET, target);
        }
        let (needed, line) =
            self.highest_register.map_or((0, 0), |(last, line)| (u32::from(last.0) + 1, line));
        kernel.registers = self.declared_registers.unwrap_or(needed);
        if kernel.registers < needed {
            let message = format!(
                "this needs {needed} registers, but `.registers` gives {}; raise it or leave it out",
                kernel.registers
            );
            return Err(SourceError::new(line, 0, message));
        }
        Ok(kernel)
    }
}

/// `FILE, LINE[, N]`, where `N` counts the kernel's `.inlined` lines so far.
fn source_line(
    directive: &str,
    line: &mut Line,
    names: &mut Names,
    kernel: &Kernel,
) -> Result<((u32, u32), Option<u32>)> {
    let Some(last) = kernel.files.len().checked_sub(1) else {
        return Err(line.error(line.position(), format!("name a `.file` before any `{directive}`")));
    };
    let file = names.count(line, "the file's number", last)?;
    line.expect(",")?;
    let source = (file, names.count(line, "the line", ANY)?);
    if !line.accept(",") {
        return Ok((source, None));
    }
    let Some(last) = kernel.inlined.len().checked_sub(1) else {
        return Err(line.error(line.position(), "this must be the number of an earlier `.inlined`"));
    };
    Ok((source, Some(names.count(line, "the number of the `.inlined`", last)?)))
}

/// The largest power of two that divides `size`, up to the widest access.
pub fn alignment(size: u32) -> u32 {
    1 << size.trailing_zeros().min(4)
}

/// Bytes, and whether they are a float: `ptr`, or `u`, `s`, `b` or `f` and a number of bits.
fn parameter_type(token: Token) -> Option<(u32, bool)> {
    if token.text == "ptr" {
        return Some((crate::limits::POINTER_BYTES, false));
    }
    let bits: u32 = token.text.strip_prefix(['u', 's', 'b', 'f'])?.parse().ok()?;
    bits.is_multiple_of(8).then_some((bits / 8, token.text.starts_with('f')))
}

fn optional_name<'a>(line: &mut Line<'a>, separator: &str) -> Option<Token<'a>> {
    let named = line.sees(1, separator);
    let name = line.take(|token| (named && token.kind == Kind::Word).then_some(token))?;
    line.accept(separator).then_some(name)
}

/// `[NAME,] BYTES`: adds to the `used` bytes of a memory.
fn reserve(line: &mut Line, names: &mut Names, used: &mut u32, limit: usize) -> Result<()> {
    let start = line.position();
    let name = optional_name(line, ",");
    let size = names.count(line, "the size", limit)?;
    let offset = used.next_multiple_of(alignment(size));
    *used = offset + size;
    at_most("bytes", (*used).into(), limit).map_err(|why| line.error(start, why))?;
    name.map_or(Ok(()), |name| names.define(line, name, Value::Bits(offset.into()), false))
}
