//! Writes a design as Verilog-2005, one file for each module.

mod body;
mod checks;
mod constants;
mod counters;
mod expression;
mod keywords;
mod layout;
mod logic;
mod memory;
mod module;
mod observed;
mod state;

use indexmap::{IndexMap, IndexSet};

pub use self::layout::comment as verilog_comment;
pub use keywords::verilog_name;
pub use observed::{ObservedVerilog, Waveform};

use crate::names::{Namespace, is_identifier};
use crate::netlist::{Op, clocking};
use crate::{Design, Error, VerilogFile};

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        $text.push_str(&line);
        $text.push('\n');
    }};
}
use emit;

/// How to write Verilog.
#[derive(Clone, Debug)]
pub struct VerilogOptions {
    /// What goes before each module's name; `heddle_` by default.
    pub prefix: Prefix,
    /// Whether state starts as in the simulator (at its reset value, or else zero) instead of X.
    pub initial_state: bool,
}

impl Default for VerilogOptions {
    fn default() -> Self {
        VerilogOptions { prefix: Prefix("heddle_".to_owned()), initial_state: false }
    }
}

/// Text that can start a Verilog name, or nothing. Make one with [`str::parse`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix(String);

impl std::str::FromStr for Prefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.is_empty() || is_identifier(text) {
            true => Ok(Prefix(text.to_owned())),
            false => Err(Error::BadPrefix(text.to_owned())),
        }
    }
}

/// A module that the writer itself makes.
#[derive(PartialEq, Eq, Hash)]
struct Text {
    /// What it does.
    summary: String,
    /// All that follows its name.
    body: String,
}

/// The modules that the writer itself makes: memories and bit counters.
struct Library<'a> {
    options: &'a VerilogOptions,
    /// In lower case, since some file systems do not tell cases apart.
    module_names: Namespace,
    /// Each module's name, by the module that owns it and its text.
    modules: IndexMap<(String, Text), String>,
}

impl Library<'_> {
    fn claim(&mut self, name: &str) -> String {
        let name = verilog_name(&format!("{}{name}", self.options.prefix.0));
        let claimed = self.module_names.claim(&name.to_ascii_lowercase());
        format!("{name}{}", &claimed[name.len()..])
    }

    /// The name of the module that `owner` has with this text, which is `wanted` if it is new. No
    /// unit borrows another's, so that its files are the same whatever else is exported.
    fn share(&mut self, owner: &str, wanted: &str, text: Text) -> String {
        let key = (owner.to_owned(), text);
        if let Some(name) = self.modules.get(&key) {
            return name.clone();
        }
        let name = self.claim(wanted);
        self.modules.insert(key, name.clone());
        name
    }

    /// A counter's name says all that it does, so it needs no owner.
    fn counter(&mut self, op: &Op, width: usize) -> String {
        self.share("", &format!("{}_{width}", counters::kind(op)), counters::module(op, width))
    }
}

impl Design {
    /// The design as Verilog. The first file holds the top module, and those of foreign modules
    /// come last.
    ///
    /// Assertions and covers are compiled in when `HEDDLE_CHECKS` or `FORMAL` is defined. With
    /// `HEDDLE_UNKNOWNS`, a four-state simulator stops at an X in a register that has a reset, or in
    /// the enable of such a register or of a memory beside it. With `HEDDLE_STRESS`, a simulator whose state
    /// starts at random gives garbage for a collision in a memory of [`crate::Collision::Unused`].
    pub fn verilog(&self, options: &VerilogOptions) -> Vec<VerilogFile> {
        self.write_verilog(options).0
    }

    /// The files, and what was written for each definition in use.
    fn write_verilog(
        &self,
        options: &VerilogOptions,
    ) -> (Vec<VerilogFile>, Vec<Option<module::Written>>) {
        let mut library =
            Library { options, module_names: Namespace::default(), modules: IndexMap::new() };
        let mut order = self.named_definitions();
        let foreign = self.foreign();
        for name in foreign.iter().flat_map(|it| &it.modules) {
            library.module_names.claim(&name.to_ascii_lowercase());
        }
        for (index, name) in &mut order {
            *name = match &self.definitions[*index].foreign {
                Some((foreign, _)) => foreign.top.clone(),
                None => library.claim(name),
            };
        }
        let mut written = Vec::new();
        written.resize_with(self.definitions.len(), || None);
        // Children have lower indices, and their parents need their names.
        let mut bottom_up = order.clone();
        bottom_up.sort();
        let clocking = clocking(self);
        let top_name = &order[0].1;
        for (index, name) in bottom_up {
            let context =
                module::Context { design: self, clocking: &clocking, written: &written, top_name };
            written[index] = Some(module::write(&context, index, name, &mut library));
        }
        let own = order.iter().filter(|(index, _)| self.definitions[*index].foreign.is_none());
        let own = own.filter_map(|(index, _)| written[*index].as_ref());
        let own = own.map(|module| file(&module.name, &module.header, &module.body));
        let shared = library.modules.iter();
        let shared =
            shared.map(|((_, it), name)| file(name, &layout::comment("", &it.summary), &it.body));
        let foreign: IndexSet<_> = foreign.iter().flat_map(|it| it.files.clone()).collect();
        (own.chain(shared).chain(foreign).collect(), written)
    }
}

fn file(name: &str, header: &str, body: &str) -> VerilogFile {
    let module = layout::wrap(&format!("module {name}{body}endmodule"));
    let text = format!(
        "// Generated by heddle-hdl from Rust; change the Rust, not this file.\n\
         `default_nettype none\n\
         /* verilator lint_off UNUSEDSIGNAL */\n\
         \n{header}{module}\
         /* verilator lint_on UNUSEDSIGNAL */\n\
         `default_nettype wire\n"
    );
    VerilogFile { name: format!("{name}.v"), text }
}

/// The range that declares `width` bits, with a space after it; nothing for one bit.
fn range(width: usize) -> String {
    if width == 1 { String::new() } else { format!("[{}:0] ", width - 1) }
}

/// `width` bits from `low` up of the signal `name`, which has `whole` bits.
fn part(name: &str, whole: usize, low: usize, width: usize) -> String {
    match width {
        _ if width == whole => name.to_owned(),
        1 => format!("{name}[{low}]"),
        _ => format!("{name}[{}:{low}]", low + width - 1),
    }
}

/// A module's port list, which follows its name.
fn port_list(ports: &[String]) -> String {
    format!(" (\n  {}\n);\n", ports.join(",\n  "))
}
