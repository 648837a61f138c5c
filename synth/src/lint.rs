//! Checks that other people's tools accept the exported Verilog without a word.

use heddle_hdl::Design;

use crate::export::{FILE_LIST, Scratch};
use crate::tool::Run;
use crate::{Error, Tool};

/// Requires the export to be clean under `verilator --lint-only -Wall`.
pub fn lint(design: &Design) -> Result<(), Error> {
    lint_scratch(&Scratch::new(design)?)
}

/// Requires Icarus to compile the export as Verilog-2005, with no warning.
pub fn compile_in_icarus(design: &Design) -> Result<(), Error> {
    compile_scratch(&Scratch::new(design)?)
}

fn lint_scratch(scratch: &Scratch) -> Result<(), Error> {
    let arguments = ["--lint-only", "-Wall", "--top-module", scratch.top(), "-f", FILE_LIST];
    Tool::Verilator.run(scratch.path(), arguments).map(drop)
}

fn compile_scratch(scratch: &Scratch) -> Result<(), Error> {
    let arguments = ["-g2005", "-o", "design.vvp", "-s", scratch.top(), "-f", FILE_LIST];
    match Tool::Icarus.run(scratch.path(), arguments)?.trim() {
        "" => Ok(()),
        warnings => Err(Tool::Icarus.failed(warnings)),
    }
}

#[cfg(test)]
mod tests {
    use heddle_hdl::VerilogFile;
    use heddle_hdl::prelude::*;

    use super::*;

    #[test]
    fn both_tools_accept_an_export_and_refuse_it_once_it_is_spoilt() {
        let design = elaborate("inverter", |m| {
            m.output("y", !m.input("x", Bits::zero(4)));
        });
        let scratch = Scratch::new(&design.unwrap()).unwrap();
        lint_scratch(&scratch).unwrap();
        compile_scratch(&scratch).unwrap();

        let VerilogFile { name, text } = &scratch.files[0];
        let spoil = |line: &str| text.replace("endmodule", &format!("{line}\nendmodule"));
        scratch.add(name, &spoil("wire [1:0] narrow = x;")).unwrap();
        assert!(lint_scratch(&scratch).unwrap_err().to_string().contains("WIDTH"));
        scratch.add(name, &spoil("assign y = missing;")).unwrap();
        assert!(compile_scratch(&scratch).unwrap_err().to_string().contains("missing"));
    }
}
