//! A layout of the waveform's rows, for GTKWave and for Surfer.
//!
//! Neither names the waveform's file, since neither format can quote every name.

use std::fmt::Write;

use heddle_hdl::Trace;

/// How many cycles a viewer shows before the event.
const CYCLES_BEFORE: u64 = 3;
/// GTKWave's zoom, at which a cycle is wide enough for most of an instruction.
const ZOOM: f64 = -4.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    Hexadecimal,
    Decimal,
    /// By its label: a string in VCD, and a vector of bytes in FST.
    Disassembled,
}

/// A row of a viewer.
pub enum Item {
    Heading(String),
    /// A full path, the width in bits (1 for a string), and how to show it.
    Variable(String, usize, Show),
}

/// Where a viewer opens, in clock edges.
pub struct View {
    /// The first that the waveform has.
    pub first: u64,
    /// The event's.
    pub marked: Option<u64>,
}

fn time(edge: u64) -> u64 {
    edge * Trace::PERIOD
}

impl View {
    fn start(&self) -> u64 {
        self.marked.unwrap_or(0).saturating_sub(CYCLES_BEFORE).max(self.first)
    }

    /// A line `@FLAGS`, in hexadecimal, says how the rows after it are shown.
    pub fn save_file(&self, items: &[Item]) -> String {
        const HEXADECIMAL: u32 = 1 << 1;
        const DECIMAL: u32 = 1 << 2;
        const BINARY: u32 = 1 << 3;
        const RIGHT_JUSTIFIED: u32 = 1 << 5;
        const BLANK: u32 = 1 << 9;
        const ASCII: u32 = 1 << 11;

        let marker = self.marked.map_or(-1, |edge| time(edge).cast_signed());
        let mut text = format!(
            "[timestart] {}\n[sst_expanded] 0\n[signals_width] 520\n*{ZOOM:.6} {marker}\n",
            time(self.start())
        );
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

    pub fn command_file(&self, items: &[Item]) -> String {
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
        text += "zoom_fit\n";
        if let Some(edge) = self.marked {
            let [start, end] = [0, 2 * CYCLES_BEFORE].map(|cycles| time(self.start() + cycles));
            text += &format!("cursor_set {}\nzoom_to {start} {end}\n", time(edge));
        }
        text
    }
}
