//! Writes a whole program as assembly.

use std::fmt::{self, Formatter};

use super::data::segment_name;
use super::line::is_word;
use super::names::{LAUNCH_WORDS, is_reserved};
use super::print::{self, Labels};
use crate::{
    ConstantAddress, Instruction, Kernel, Opcode, Operand, Program, Segment, SegmentKind, Slot,
    abi, field,
};

const VALUES_PER_LINE: usize = 8;

/// Assembly from which [`crate::assemble`] makes the same program, but for the lines in
/// [`Kernel::locations`].
pub fn disassemble(program: &Program) -> String {
    let listing = fmt::from_fn(|f| {
        write_segment(f, SegmentKind::Global, &program.data.global)?;
        write_segment(f, SegmentKind::Constant, &program.data.constant)?;
        program.kernels.iter().try_for_each(|kernel| write_kernel(f, kernel))
    });
    listing.to_string().trim_start().to_owned()
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn name(text: &str) -> String {
    if is_word(text) && !is_reserved(text) { text.to_owned() } else { quoted(text) }
}

fn write_values(f: &mut Formatter, directive: &str, values: Vec<String>) -> fmt::Result {
    values
        .chunks(VALUES_PER_LINE)
        .try_for_each(|line| writeln!(f, "{directive} {}", line.join(", ")))
}

fn write_segment(f: &mut Formatter, kind: SegmentKind, segment: &Segment) -> fmt::Result {
    if *segment == Segment::default() {
        return Ok(());
    }
    let kind = segment_name(kind);
    writeln!(f, "\n.segment {kind}, {}", segment.size)?;
    let (words, bytes) = segment.initial.as_chunks();
    let words = words.iter().map(|&word| format!("{:#010x}", u32::from_le_bytes(word)));
    write_values(f, ".u32", words.collect())?;
    write_values(f, ".u8", bytes.iter().map(|byte| format!("{byte:#04x}")).collect())?;
    for relocation in &segment.relocations {
        writeln!(f, ".relocate {}, {}", relocation.offset, segment_name(relocation.target))?;
    }
    segment.symbols.iter().try_for_each(|symbol| {
        writeln!(f, ".{kind} {}, {}, {}", name(&symbol.name), symbol.size, symbol.offset)
    })
}

fn write_kernel(f: &mut Formatter, kernel: &Kernel) -> fmt::Result {
    writeln!(f, "\n.kernel {}", name(&kernel.name))?;
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let (kind, bits) = (if parameter.float { 'f' } else { 'b' }, 8 * parameter.size);
        writeln!(f, ".param param{index}, {kind}{bits}, {}", parameter.offset)?;
    }
    writeln!(f, ".registers {}", kernel.registers)?;
    let memories = [
        ("shared", kernel.shared_bytes),
        ("local", kernel.local_bytes),
        ("spill", kernel.spill_bytes),
    ];
    for (directive, bytes) in memories.into_iter().filter(|&(_, bytes)| bytes > 0) {
        writeln!(f, ".{directive} {bytes}")?;
    }
    if let Some(threads) = kernel.max_threads {
        writeln!(f, ".max_threads {threads}")?;
    }
    let literals = kernel.literals.iter().map(|word| format!("{word:#010x}"));
    write_values(f, ".literal", literals.collect())?;
    kernel.files.iter().try_for_each(|file| writeln!(f, ".file {}", quoted(file)))?;
    for (number, line) in kernel.inlined.iter().enumerate() {
        writeln!(f, "{:<52} // {number}", source_line(".inlined", line.source, line.caller))?;
    }
    write_code(f, kernel)
}

fn source_line(directive: &str, (file, line): (u32, u32), inlined: Option<u32>) -> String {
    let inlined = inlined.map(|number| format!(", {number}")).unwrap_or_default();
    format!("{directive} {file}, {line}{inlined}")
}

fn write_code(f: &mut Formatter, kernel: &Kernel) -> fmt::Result {
    let labels = labels(kernel);
    let write_label = |f: &mut Formatter, pc: usize| {
        labels.targets.get(&(pc as u32)).map_or(Ok(()), |label| writeln!(f, "{label}:"))
    };
    let mut source = None;
    for (pc, &word) in kernel.code.iter().enumerate() {
        write_label(f, pc)?;
        let here = kernel.locations.get(pc).and_then(|it| Some((it.source?, it.inlined)));
        match here {
            _ if here == source => {}
            Some((place, inlined)) => writeln!(f, "{}", source_line(".loc", place, inlined))?,
            None => writeln!(f, ".loc none")?,
        }
        source = here;

        let text = print::text(word, &labels);
        if word.is_legal(kernel.registers) && stray_bits(word) == 0 {
            writeln!(f, "    {text:<48} // {pc}")?;
        } else {
            let remark = if word.is_legal(kernel.registers) { &text } else { "illegal" };
            writeln!(f, "    {:<48} // {pc}: {remark}", print::raw(word))?;
        }
    }
    write_label(f, kernel.code.len())
}

fn labels(kernel: &Kernel) -> Labels {
    let has_target = |opcode: Opcode| opcode.spec().slots.contains(&Slot::Target);
    let branches = kernel.code.iter().filter(|word| word.opcode().is_some_and(has_target));
    let targets = branches.map(|word| word.get(field::TARGET));
    let launch_words = LAUNCH_WORDS.iter().map(|&(name, offset)| (offset, name.to_owned()));
    let parameters = kernel.parameters.iter().enumerate().flat_map(|(index, parameter)| {
        (0..parameter.size).step_by(4).map(move |byte| {
            let offset = abi::launch::PARAMETERS + (parameter.offset + byte) as u16;
            let beyond = if byte == 0 { String::new() } else { format!(" + {byte}") };
            (offset, format!("param{index}{beyond}"))
        })
    });
    Labels {
        targets: targets
            .filter(|&target| target as usize <= kernel.code.len())
            .map(|target| (target, format!("L{target}")))
            .collect(),
        constants: launch_words
            .chain(parameters)
            .map(|(offset, name)| (ConstantAddress { bank: abi::LAUNCH_BANK, offset }, name))
            .collect(),
    }
}

/// The set bits that the hardware ignores, and that assembly therefore cannot spell.
fn stray_bits(word: Instruction) -> u128 {
    const BYTE_IN_WORD: u128 = 3 << field::B_CONSTANT.span.low;
    let Some(spec) = word.opcode().map(Opcode::spec) else { return word.0 };
    let used = spec.fields().fold(0, |used, span| used | span.mask());
    let of_b = match word.b() {
        _ if spec.immediate().is_none() => return word.0 & !used,
        Operand::Immediate(_) => field::B_IMMEDIATE.span.mask(),
        Operand::Register(_) => field::B_REGISTER.span.mask(),
        _ => field::B_CONSTANT.span.mask() & !BYTE_IN_WORD,
    };
    word.0 & !(used & !field::B_IMMEDIATE.span.mask() | of_b)
}
