//! A module's named constants, and its decoders: functions that look an index up with `case`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use num_bigint::BigUint;

use super::expression::literal;
use super::layout::annotated;
use super::{emit, range, verilog_name};
use crate::names::{Namespace, is_identifier};
use crate::netlist::Enumeration;

/// A longer label is cut, so that its `localparam` fits a line.
const LONGEST_NAME: usize = 48;
/// A decoder of up to this many codes is named after them.
const MOST_CODES_IN_A_NAME: usize = 3;

/// What a decoder answers.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Table {
    /// What its author calls it.
    pub name: Option<Box<str>>,
    pub index_width: usize,
    pub width: usize,
    /// Each answer but the default, with the codes that give it.
    pub arms: Vec<(Vec<String>, String)>,
    pub default: String,
}

#[derive(Default)]
pub(super) struct Constants {
    /// Each `localparam`, by its enumeration's name, its width, its value and its label.
    parameters: BTreeMap<(String, usize, u64, String), String>,
    /// The name of each function, and where the Rust first asks for it.
    decoders: IndexMap<Table, (String, String)>,
    /// The name of every function's input.
    index: Option<String>,
}

/// `MemoryPipe` or `memory pipe` as `MEMORY_PIPE`.
fn upper_case(text: &str) -> String {
    let mut words = String::new();
    let mut after_lower = false;
    for letter in text.chars() {
        words.extend((after_lower && letter.is_ascii_uppercase()).then_some(' '));
        words.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { ' ' });
        after_lower = letter.is_ascii_lowercase();
    }
    Vec::from_iter(words.split_whitespace()).join("_").chars().take(LONGEST_NAME).collect()
}

impl Constants {
    /// A `localparam` if `labels` has a name for the value, and otherwise a number.
    pub fn value(
        &mut self,
        names: &mut Namespace,
        labels: Option<&Enumeration>,
        width: usize,
        value: &BigUint,
    ) -> String {
        let labelled = labels.zip(u64::try_from(value).ok());
        let Some((kind, code, label)) =
            labelled.and_then(|(it, code)| Some((&it.name, code, it.label(code)?)))
        else {
            return literal(width, value);
        };
        let entry = self.parameters.entry((kind.clone(), width, code, label.to_owned()));
        let name = entry.or_insert_with(|| {
            let label = if label.is_empty() { "none" } else { label };
            let name = upper_case(&format!("{kind} {label}"));
            let name = if is_identifier(&name) { name } else { format!("CODE_{name}") };
            names.claim(&verilog_name(&name))
        });
        name.clone()
    }

    /// The function for `table`. `kind` says what its index is, and `result` what its answer is
    /// called, if either is known.
    pub fn decoder(
        &mut self,
        names: &mut Namespace,
        table: Table,
        (kind, result): (&str, Option<&str>),
        place: String,
    ) -> String {
        self.index.get_or_insert_with(|| names.claim("selector"));
        let number = self.decoders.len();
        let entry = self.decoders.entry(table).or_insert_with_key(|table| {
            if let Some(name) = &table.name {
                return (names.claim(&verilog_name(name)), place);
            }
            let kind = upper_case(kind);
            let name = match (&table.arms[..], result) {
                ([(codes, _)], _)
                    if table.width == 1
                        && codes.len() <= MOST_CODES_IN_A_NAME
                        && !kind.is_empty() =>
                {
                    let labels = codes.iter().map(|it| it.strip_prefix(&kind).unwrap_or(it));
                    upper_case(&format!("is {}", Vec::from_iter(labels).join(" or ")))
                }
                (_, Some(result)) => format!("decode_{result}"),
                _ if table.width == 1 && is_identifier(&kind) => format!("in_{kind}_set{number}"),
                _ => format!("table{number}"),
            };
            (names.claim(&verilog_name(&name.to_lowercase())), place)
        });
        entry.0.clone()
    }

    pub fn declarations(&self) -> String {
        let mut text = String::new();
        let mut last_kind = None;
        for ((kind, width, code, _), name) in &self.parameters {
            text.extend((last_kind.replace(kind) != Some(kind)).then_some('\n'));
            emit!(text, "  localparam {}{name} = {width}'d{code};", range(*width));
        }
        let index = self.index.as_deref().unwrap_or_default();
        for (table, (name, place)) in &self.decoders {
            let (result, input) = (range(table.width), range(table.index_width));
            let mut code = format!("  function {result}{name}(input {input}{index});\n");
            emit!(code, "    case ({index})");
            for (codes, answer) in &table.arms {
                emit!(code, "      {}: {name} = {answer};", codes.join(", "));
            }
            emit!(code, "      default: {name} = {};\n    endcase\n  endfunction", table.default);
            text += &format!("\n{}", annotated(&code, place));
        }
        text
    }
}
