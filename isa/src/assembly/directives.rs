//! The assembler's one pass, which hands each line to whatever it describes.

use std::collections::HashSet;

use super::Result;
use super::data::{self, DataBuilder};
use super::kernel::{self, KernelBuilder};
use super::line::{Line, Token};
use super::names::Names;
use crate::source::unknown;
use crate::{Kernel, Program, SourceError};

const MAX_FILE_BYTES: usize = 256 << 20;
const MAX_LINE_BYTES: usize = 1 << 20;

/// Assembles the contents of a `.hasm` file.
///
/// ```
/// let text = "
///     .kernel fill
///     .param out, ptr
///         s2r r0, thread
///         iscadd r1, r0, c[out], 2
///         st.global [r1], r0
///         exit";
/// let kernel = &heddle_isa::assemble(text)?.kernels[0];
/// assert_eq!(kernel.registers, 2);
/// assert_eq!(kernel.code[1].to_string(), "iscadd r1, r0, c[0][0x60], 2");
/// # Ok::<(), heddle_isa::SourceError>(())
/// ```
pub fn assemble(text: &str) -> Result<Program> {
    let too_long = |line, what, limit: usize| {
        Err(SourceError::new(line, 0, format!("{what} is at most {} MiB long", limit >> 20)))
    };
    if text.len() > MAX_FILE_BYTES {
        return too_long(0, "an assembly file", MAX_FILE_BYTES);
    }
    let mut assembler = Assembler::default();
    for (text, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        if text.len() > MAX_LINE_BYTES {
            return too_long(number, "a line", MAX_LINE_BYTES);
        }
        let mut line = Line::new(number, text)?;
        assembler.statement(&mut line)?;
        line.finish()?;
    }
    assembler.close_kernel()?;
    Ok(Program { kernels: assembler.kernels, data: assembler.data.data })
}

#[derive(Default)]
struct Assembler<'a> {
    names: Names,
    data: DataBuilder,
    kernels: Vec<Kernel>,
    kernel_names: HashSet<String>,
    open: Option<KernelBuilder<'a>>,
}

impl<'a> Assembler<'a> {
    fn statement(&mut self, line: &mut Line<'a>) -> Result<()> {
        let start = line.position();
        let outside = |line: &Line| {
            line.error(start, "this belongs in a kernel; put `.kernel NAME` above it")
        };
        while line.sees(1, ":") {
            let label = line.word("a label")?;
            line.expect(":")?;
            self.open.as_mut().ok_or_else(|| outside(line))?.label(line, label)?;
        }
        if line.peek(0).is_none() {
            return Ok(());
        }
        let directive = line.take(|token| token.text.starts_with('.').then_some(token));
        match (directive, &mut self.open) {
            (None, Some(kernel)) => kernel.instruction(line, &self.names),
            (None, None) => Err(outside(line)),
            (Some(Token { text: ".kernel", .. }), _) => self.open_kernel(line),
            (Some(Token { text: ".define", .. }), _) => {
                let name = line.word("a name")?;
                line.expect(",")?;
                let value = self.names.value(line)?;
                self.names.define(line, name, value, false)
            }
            (Some(Token { text, .. }), _) if data::DIRECTIVES.contains(&text) => {
                self.data.directive(text, line, &mut self.names)
            }
            (Some(Token { text, .. }), open) if kernel::DIRECTIVES.contains(&text) => {
                open.as_mut().ok_or_else(|| outside(line))?.directive(text, line, &mut self.names)
            }
            (Some(Token { text, start, .. }), _) => {
                let all = [&[".kernel", ".define"], kernel::DIRECTIVES, data::DIRECTIVES].concat();
                Err(line.error(start, unknown("directive", text, all)))
            }
        }
    }

    fn open_kernel(&mut self, line: &mut Line) -> Result<()> {
        self.close_kernel()?;
        let start = line.position();
        let name = line.name("the kernel's name")?;
        if !self.kernel_names.insert(name.clone()) {
            return Err(line.error(start, format!("`{name}` is already a kernel")));
        }
        self.names.enter_kernel();
        self.open = Some(KernelBuilder::new(name));
        Ok(())
    }

    fn close_kernel(&mut self) -> Result<()> {
        self.kernels.extend(self.open.take().map(KernelBuilder::finish).transpose()?);
        Ok(())
    }
}
