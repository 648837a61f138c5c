//! The GPU's waveform: instruction words as text, and beside the file a layout of the pipeline's
//! signals for GTKWave and for Surfer.
//!
//! Neither layout names the waveform's file, since neither format can quote every name.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use heddle_hdl::{Design, Error, Formatter, Trace};
use heddle_isa::{Config, Instruction};

/// Enough for a guard, every suffix and three operands.
const INSTRUCTION_CHARACTERS: usize = 56;

/// A waveform of the RTL, and the layouts that go with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wave {
    /// The file, the scope, and the cycles of each launch, which count as its messages do.
    pub trace: Trace,
    /// The only launch to record, counted from zero.
    pub launch: Option<usize>,
}

impl Wave {
    /// Every signal in every cycle of every launch, as FST if `path` ends in `.fst`, or else VCD.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Trace::new(path).into()
    }

    /// The waveform's file, GTKWave's save file and Surfer's command file.
    pub fn files(&self) -> [PathBuf; 3] {
        let path = &self.trace.path;
        [path.clone(), path.with_added_extension("gtkw"), path.with_added_extension("sucl")]
    }

    pub(super) fn write_layouts(&self, design: &Design, config: &Config) -> Result<(), Error> {
        let [_, gtkwave, surfer] = self.files();
        let items = items(&self.trace, design, config);
        for (path, text) in [(gtkwave, save_file(&items)), (surfer, command_file(&items))] {
            std::fs::write(&path, text).map_err(|source| Error::Waveform { path, source })?;
        }
        Ok(())
    }
}

impl From<Trace> for Wave {
    fn from(mut trace: Trace) -> Self {
        trace.formatters.push(Formatter {
            applies: |name, width| name.ends_with("word_bits") && width == u64::BITS as usize,
            text: |word| Instruction(word).to_string(),
            length: INSTRUCTION_CHARACTERS,
        });
        Self { trace, launch: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Show {
    Hexadecimal,
    Decimal,
    /// By its label: a string in VCD, and a vector of bytes in FST.
    Disassembled,
}

/// A heading, then signals below some scope.
type Group = (&'static str, &'static [(&'static str, Show)]);

const PARTITION: [Group; 3] = {
    use Show::*;
    [
        (
            "fetch",
            &[
                ("fetch.attempt_valid", Decimal),
                ("fetch.attempt_warp", Decimal),
                ("fetch.attempt_pc", Decimal),
                ("fetch.attempt_word_bits", Disassembled),
                ("fetch.fetched_valid", Decimal),
            ],
        ),
        (
            "issue",
            &[
                ("trace_issue_valid", Decimal),
                ("trace_issue_warp", Decimal),
                ("trace_issue_pc", Decimal),
                ("route.arithmetic_word_bits", Disassembled),
                ("trace_issue_active", Hexadecimal),
                ("trace_issue_executed", Hexadecimal),
                ("at_barrier", Hexadecimal),
            ],
        ),
        (
            "write_back",
            &[
                ("trace_arithmetic_valid", Decimal),
                ("trace_arithmetic_warp", Decimal),
                ("trace_arithmetic_register", Decimal),
                ("trace_arithmetic_beat", Decimal),
                ("trace_arithmetic_mask", Hexadecimal),
                ("trace_arithmetic_data_0", Hexadecimal),
                ("trace_load_valid", Decimal),
                ("trace_load_warp", Decimal),
                ("trace_load_register", Decimal),
                ("trace_load_beat", Decimal),
                ("trace_load_mask", Hexadecimal),
                ("trace_load_data_0", Hexadecimal),
            ],
        ),
    ]
};

const LOAD_STORE_UNIT: Group = {
    use Show::*;
    (
        "access",
        &[
            ("pass_valid", Decimal),
            ("oldest_payload_header_warp", Decimal),
            ("oldest_payload_header_pc", Decimal),
            ("oldest_payload_header_word_bits", Disassembled),
            ("routed_address", Hexadecimal),
            ("pass_served", Hexadecimal),
            ("pass_left", Hexadecimal),
            ("event_l1_hits", Decimal),
            ("event_l1_misses", Decimal),
            ("trace_store_valid", Decimal),
            ("trace_store_data_0", Hexadecimal),
        ],
    )
};

/// A row of a viewer.
enum Item {
    Heading(String),
    /// A full path, the width in bits (1 for a string), and how to show it.
    Variable(String, usize, Show),
}

/// The rows whose signals the waveform holds.
fn items(trace: &Trace, design: &Design, config: &Config) -> Vec<Item> {
    let (top, scope) = (design.name(), trace.scope.trim_end_matches('.'));
    let prefix = if scope.is_empty() { String::new() } else { format!("{scope}.") };
    let recorded = design.signals().into_iter().filter(|it| it.path.starts_with(&prefix));
    let widths: HashMap<_, _> = recorded.map(|it| (it.path, it.width)).collect();

    let partitions = (0..config.partitions).map(|index| format!("partition{index}"));
    let groups = partitions.flat_map(|unit| PARTITION.map(|group| (unit.clone(), group)));
    let mut items = vec![
        Item::Variable(format!("{top}.clk"), 1, Show::Decimal),
        Item::Variable(format!("{top}.clk$cycle"), 64, Show::Decimal),
    ];
    for (unit, (heading, signals)) in groups.chain([("load_store_unit".into(), LOAD_STORE_UNIT)]) {
        let variable = |&(name, show): &(&str, Show)| {
            let path = format!("sm0.{unit}.{name}");
            let width = *widths.get(&path)?;
            let (suffix, width) = match show {
                Show::Disassembled if trace.is_fst() => ("$label", 8 * INSTRUCTION_CHARACTERS),
                Show::Disassembled => ("$label", 1),
                _ => ("", width),
            };
            Some(Item::Variable(format!("{top}.{path}{suffix}"), width, show))
        };
        let variables: Vec<_> = signals.iter().filter_map(variable).collect();
        if !variables.is_empty() {
            items.push(Item::Heading(format!("{unit}_{heading}")));
            items.extend(variables);
        }
    }
    items
}

/// A line `@FLAGS`, in hexadecimal, says how the rows after it are shown.
fn save_file(items: &[Item]) -> String {
    const HEXADECIMAL: u32 = 1 << 1;
    const DECIMAL: u32 = 1 << 2;
    const BINARY: u32 = 1 << 3;
    const RIGHT_JUSTIFIED: u32 = 1 << 5;
    const BLANK: u32 = 1 << 9;
    const ASCII: u32 = 1 << 11;

    let mut text = String::new();
    for item in items {
        let (flags, row) = match item {
            Item::Heading(heading) => (BLANK, format!("-{heading}")),
            Item::Variable(path, 1, _) => (RIGHT_JUSTIFIED | BINARY, path.clone()),
            Item::Variable(path, width, show) => {
                let radix = match show {
                    Show::Hexadecimal => HEXADECIMAL,
                    Show::Decimal => DECIMAL,
                    Show::Disassembled => ASCII,
                };
                (RIGHT_JUSTIFIED | radix, format!("{path}[{}:0]", width - 1))
            }
        };
        writeln!(text, "@{flags:x}\n{row}").expect("a string takes any text");
    }
    text
}

fn command_file(items: &[Item]) -> String {
    let mut text = String::new();
    for (row, item) in items.iter().enumerate() {
        let format = match item {
            Item::Heading(heading) => {
                text += &format!("divider_add {heading}\n");
                continue;
            }
            Item::Variable(path, width, show) => {
                text += &format!("variable_add {path}\n");
                match show {
                    Show::Decimal if *width > 1 => "Unsigned",
                    Show::Disassembled if *width > 1 => "ASCII",
                    _ => continue,
                }
            }
        };
        // Surfer numbers rows in hexadecimal, with the digits `a` to `p`.
        let digit = |shift: u32| char::from(b'a' + (row >> shift & 0xf) as u8);
        let row = String::from_iter([8, 4, 0].map(digit));
        // A new row goes after the one in focus, so the focus is not kept.
        text += &format!("item_focus {row}\nitem_set_format {format}\nitem_unfocus\n");
    }
    text + "zoom_fit\n"
}
