//! Writes what only a simulator or a prover reads, at the end of a module.

use indexmap::IndexMap;

use super::body::Comments;
use super::layout::{annotated, place};
use super::module::Writer;
use super::observed::net_name;
use super::{emit, range};
use crate::names::is_identifier;
use crate::netlist::CheckKind;

/// A string cannot be broken, so a longer message is printed in pieces.
const LONGEST_STRING: usize = 96;

/// Prints the instance's path and a message, which is ASCII, and stops.
fn stop(message: &str) -> String {
    let message = format!("%m: {message}");
    let pieces = message.as_bytes().chunks(LONGEST_STRING).map(String::from_utf8_lossy);
    let pieces = Vec::from_iter(pieces).join("\", \"");
    format!("begin\n      $display(\"{pieces}\");\n      $stop;\n    end")
}

impl Writer<'_> {
    pub fn observed(&self) -> String {
        let mut text = String::new();
        for &id in &self.definition.observed {
            let (range, name) = (range(self.definition.node(id).width), net_name(id));
            emit!(
                text,
                "  wire {range}{name} /* verilator public_flat_rd */ = {};",
                self.value(id)
            );
        }
        text
    }

    /// Verilog's `if` takes an X for false, so one in control logic can otherwise go unnoticed.
    pub fn unknowns(&self) -> String {
        let definition = self.definition;
        let registers = definition.registers.iter();
        let registers = registers.filter(|it| it.reset.is_some() && self.live.has(it.value));
        let mut control: IndexMap<_, _> =
            registers.flat_map(|it| [(it.enable, &it.name), (it.value, &it.name)]).collect();
        if control.is_empty() {
            return String::new();
        }
        let writes =
            definition.memories.iter().filter_map(|it| Some((it.write.as_ref()?.enable, &it.name)));
        control.extend(writes.filter(|&(id, _)| self.live.has(id)));

        let mut text =
            "\n`ifdef HEDDLE_UNKNOWNS\n  always @(posedge clk) if (!reset) begin\n".to_owned();
        for (id, owner) in
            control.into_iter().filter(|it| definition.node(it.0).constant().is_none())
        {
            let value = self.value(id);
            let name = if is_identifier(&value) {
                value.clone()
            } else {
                format!("the enable of {owner}")
            };
            emit!(text, "    if (^{{{value}}} === 1'bx) {}", stop(&format!("{name} is unknown")));
        }
        text + "  end\n`endif\n"
    }

    pub fn checks(&mut self, comments: &mut Comments) -> String {
        if self.definition.checks.is_empty() {
            return String::new();
        }
        let (mut formal, mut assertions, mut covers) = <(String, String, String)>::default();
        for (check, origin) in self.definition.checks.iter().zip(&self.source.checks) {
            let (name, condition) = (&check.name, self.value(check.condition));
            let keyword = if check.kind == CheckKind::Assert { "assert" } else { "cover" };
            let label = self.names.claim(&format!("{keyword}_{name}"));
            let statement = format!("    {label}: {keyword} ({condition});\n");
            formal += &comments.above(origin.scope, &[]);
            formal += &annotated(&statement, &place(check.line));
            if check.kind == CheckKind::Assert {
                emit!(
                    assertions,
                    "    if (!({condition})) {}",
                    stop(&format!("assertion {name} failed"))
                );
            } else {
                covers += &statement;
            }
        }
        if !covers.is_empty() {
            emit!(assertions, "`ifdef HEDDLE_COVERS\n{covers}`endif");
        }
        format!(
            "\n`ifdef FORMAL\n  always @* if (!reset) begin\n{formal}  end\n\
             `elsif HEDDLE_CHECKS\n  always @(posedge clk) if (!reset) begin\n{assertions}  end\n`endif\n"
        )
    }
}
