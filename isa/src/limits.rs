//! The rules that make a [`Program`] safe to load, wherever it came from.

use std::collections::HashSet;

use crate::{Kernel, Program, Register, Segment, abi};

/// The most bytes of `__device__` variables: all of global memory.
pub(crate) const MAX_GLOBAL_BYTES: usize = (abi::SHARED_WINDOW - abi::GLOBAL_START) as usize;
/// The most bytes of shared memory that a kernel can address.
pub(crate) const MAX_SHARED_BYTES: usize = 1 << abi::WINDOW_BITS;
/// The most words in the literal bank.
pub(crate) const MAX_LITERALS: usize = abi::BANK_BYTES / 4;
/// Bytes in a pointer.
pub(crate) const POINTER_BYTES: u32 = 8;

pub(crate) fn at_most(what: &str, amount: u64, limit: usize) -> Result<(), String> {
    if amount > limit as u64 {
        return Err(format!("{amount} {what} is more than the limit of {limit}"));
    }
    Ok(())
}

fn end(offset: u32, size: u32) -> u64 {
    u64::from(offset) + u64::from(size)
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = HashSet::new();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(format!("two {what} are named `{name}`")),
        None => Ok(()),
    }
}

impl Program {
    pub(crate) fn check(&self) -> Result<(), String> {
        let (global, constant) = (&self.data.global, &self.data.constant);
        distinct("kernels", self.kernels.iter().map(|kernel| &kernel.name))?;
        let symbols = global.symbols.iter().chain(&constant.symbols);
        distinct("variables", symbols.map(|symbol| &symbol.name))?;
        global.check("bytes of global variables", MAX_GLOBAL_BYTES)?;
        constant.check("bytes of constant variables", abi::BANK_BYTES)?;
        self.kernels.iter().try_for_each(|kernel| {
            kernel.check().map_err(|why| format!("in kernel `{}`, {why}", kernel.name))
        })
    }
}

impl Segment {
    fn check(&self, what: &str, limit: usize) -> Result<(), String> {
        at_most(what, self.size.into(), limit)?;
        let variables = self.symbols.iter().map(|symbol| end(symbol.offset, symbol.size));
        let pointers = self.relocations.iter().map(|each| end(each.offset, POINTER_BYTES));
        let mut ends = variables.chain(pointers).chain([self.initial.len() as u64]);
        ends.try_for_each(|end| at_most(what, end, self.size as usize))
    }
}

impl Kernel {
    fn check(&self) -> Result<(), String> {
        at_most("instructions", self.code.len() as u64, abi::MAX_INSTRUCTIONS)?;
        let widest = self.code.iter().map(|word| u128::BITS - word.0.leading_zeros()).max();
        at_most(
            "bits in an instruction",
            widest.unwrap_or(0).into(),
            crate::field::WIDE_WORD_BITS,
        )?;
        at_most("literals", self.literals.len() as u64, MAX_LITERALS)?;
        at_most("registers", self.registers.into(), Register::COUNT)?;
        at_most("bytes of shared memory", self.shared_bytes.into(), MAX_SHARED_BYTES)?;
        at_most("bytes of local memory", self.local_bytes.into(), abi::MAX_LOCAL_BYTES)?;
        for parameter in &self.parameters {
            let end = end(parameter.offset, parameter.size);
            at_most("bytes of parameters", end, abi::launch::MAX_PARAMETER_BYTES)?;
        }
        if !self.locations.is_empty() && self.locations.len() != self.code.len() {
            return Err("the instructions and their locations differ in number".into());
        }
        let callers = self.inlined.iter().map(|line| line.caller).enumerate();
        let uses = self.locations.iter().map(|location| (self.inlined.len(), location.inlined));
        if callers.chain(uses).any(|(count, line)| line.is_some_and(|it| it as usize >= count)) {
            return Err("an inlined line is named before it is defined".into());
        }
        let sources = self.locations.iter().filter_map(|location| location.source);
        let mut sources = sources.chain(self.inlined.iter().map(|line| line.source));
        match sources.find(|&(file, _)| file as usize >= self.files.len()) {
            Some((file, _)) => Err(format!("there is no source file {file}")),
            None => Ok(()),
        }
    }
}
