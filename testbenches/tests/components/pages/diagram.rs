//! Draws some signals of a waveform as a timing diagram in SVG.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::Path;

use vcd::{Command, Parser, Value};

const ROW: usize = 28;
const TRACE: usize = 18;
const CHARACTER: usize = 8;
/// How far the end of a value is pointed.
const SLANT: usize = 3;
/// A column is left out if it is as the one before it, in a stretch of at least so many.
const SHORTEST_GAP: usize = 4;

/// How a signal's value is written.
#[derive(Clone, Copy)]
pub enum Show {
    Level,
    Decimal,
    Hexadecimal,
    /// A set, as the numbers of its members.
    Members,
    Float,
}

/// The cycles in which a port means something.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// Those in which another is high.
    With(&'static str),
    /// Those just after.
    After(&'static str),
}

/// A signal's name may start with the path of an instance, as `l1.idle` does.
pub type Row = (&'static str, Show, When);

/// The lowest 64 bits of each row's port in each cycle, unless it means nothing then.
pub struct Samples {
    rows: &'static [Row],
    cycles: Vec<Vec<Option<u64>>>,
}

impl Samples {
    /// Reads the ports of the instance at `scope`, which begins with the top module's name.
    pub fn read(path: &Path, scope: &[&str], rows: &'static [Row]) -> Self {
        let mut parser = Parser::new(BufReader::new(File::open(path).unwrap()));
        let header = parser.parse_header().unwrap();
        let clock = header.find_var(&[scope[0], "clk"]).unwrap().code;
        let find = |name: &str| {
            let path = Vec::from_iter(scope.iter().copied().chain(name.split('.')));
            header.find_var(&path).expect(name).code
        };
        let mut codes = HashMap::new();
        let mut code = |name| *codes.entry(name).or_insert_with(|| find(name));
        let (mut values, mut before, mut cycles) = (HashMap::new(), HashMap::new(), Vec::new());
        for command in parser {
            match command.unwrap() {
                // The clock falls in the middle of a cycle, when all its values are in.
                Command::ChangeScalar(id, Value::V0) if id == clock => {
                    let sample = |&(name, _, when): &Row| {
                        let valid = match when {
                            When::Always => Some(&1),
                            When::With(valid) => values.get(&code(valid)),
                            When::After(valid) => before.get(&code(valid)),
                        };
                        (valid == Some(&1)).then(|| values[&code(name)])
                    };
                    cycles.push(rows.iter().map(sample).collect());
                    before.clone_from(&values);
                }
                Command::ChangeScalar(id, bit) => {
                    values.insert(id, u64::from(bit == Value::V1));
                }
                Command::ChangeVector(id, bits) => {
                    let value =
                        bits.iter().fold(0, |all, bit| all << 1 | u64::from(bit == Value::V1));
                    values.insert(id, value);
                }
                _ => {}
            }
        }
        Self { rows, cycles }
    }

    /// The first cycle from `start` on in which a port has this value.
    pub fn find(&self, start: usize, port: &str, value: u64) -> usize {
        let row = self.rows.iter().position(|row| row.0 == port).unwrap();
        (start..self.cycles.len())
            .find(|&cycle| self.cycles[cycle][row] == Some(value))
            .expect(port)
    }

    pub fn cycles(&self) -> usize {
        self.cycles.len()
    }

    /// Numbers the cycles from the first of `window`.
    pub fn draw(&self, window: Range<usize>) -> String {
        self.draw_numbered(0, window)
    }

    /// Gives the first cycle of `window` the number `first`.
    pub fn draw_numbered(&self, first: usize, window: Range<usize>) -> String {
        let columns = self.columns(first, window);
        let (width, height) = (columns.last().unwrap().right + 8, ROW * (self.rows.len() + 2) + 4);
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"monospace\" font-size=\"12\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
        );
        let mut clock = String::new();
        for &Column { left, right, ref label, .. } in &columns {
            let (middle, high, low) = ((left + right) / 2, ROW, ROW + TRACE);
            svg += &path(&format!("M{left} {}V{height}", ROW - 6), "none", "#e0e0e0");
            svg += &text(middle, 0, "middle", label);
            if label == GAP {
                svg += &path(
                    &format!("M{left} {}H{right}V{height}H{left}Z", ROW - 6),
                    "#f0f0f0",
                    "none",
                );
            } else {
                clock += &format!("M{left} {low}V{high}H{middle}V{low}H{right}");
            }
        }
        svg += &path(&clock, "none", "black");
        svg += &text(columns[0].left - 8, 0, "end", "cycle");
        svg += &text(columns[0].left - 8, ROW, "end", "clk");
        for row in 0..self.rows.len() {
            svg += &self.draw_row(row, &columns);
        }
        svg + "</svg>\n"
    }

    fn columns(&self, first: usize, window: Range<usize>) -> Vec<Column<'_>> {
        let mut right =
            CHARACTER * self.rows.iter().map(|row| caption(row.0).len()).max().unwrap() + 12;
        let cycles = &self.cycles[window];
        let values = cycles.iter().flat_map(|values| self.rows.iter().zip(values));
        let longest = values.filter_map(|(row, value)| Some(word(row.1, (*value)?).len())).max();
        let width = (CHARACTER * longest.unwrap_or(0) + 2 * SLANT + 2).max(3 * CHARACTER);

        let (mut columns, mut cycle) = (Vec::new(), first);
        for stretch in cycles.chunk_by(|a, b| a == b) {
            let mut labels =
                Vec::from_iter((cycle..cycle + stretch.len()).map(|it| it.to_string()));
            if stretch.len() >= SHORTEST_GAP {
                labels.splice(1.., [GAP.to_owned()]);
            }
            for label in labels {
                right += width;
                columns.push(Column { left: right - width, right, label, values: &stretch[0] });
            }
            cycle += stretch.len();
        }
        columns
    }

    fn draw_row(&self, row: usize, columns: &[Column]) -> String {
        let (name, show, _) = self.rows[row];
        let (high, low) = (ROW * (row + 2), ROW * (row + 2) + TRACE);
        let middle = high + TRACE / 2;
        let mut svg = text(columns[0].left - 8, high, "end", caption(name));
        let mut level_before = None;
        for run in columns.chunk_by(|a, b| a.values[row] == b.values[row]) {
            let (left, right) = (run[0].left, run[run.len() - 1].right);
            match (show, run[0].values[row]) {
                (_, None) => {
                    svg += &path(&format!("M{left} {middle}H{right}"), "none", "#b0b0b0");
                    level_before = None;
                }
                (Show::Level, Some(value)) => {
                    let level = if value == 0 { low } else { high };
                    let from = level_before.replace(level).unwrap_or(level);
                    svg += &path(&format!("M{left} {from}V{level}H{right}"), "none", "black");
                }
                (_, Some(value)) => {
                    let (start, end) = (left + SLANT, right - SLANT);
                    let outline = format!(
                        "M{left} {middle}L{start} {high}H{end}L{right} {middle}L{end} {low}H{start}Z"
                    );
                    svg += &path(&outline, "#dcebfa", "black");
                    svg += &text((left + right) / 2, high, "middle", &word(show, value));
                }
            }
        }
        svg
    }
}

/// What heads the column that stands for the rest of a stretch in which nothing changes.
const GAP: &str = "..";

struct Column<'a> {
    left: usize,
    right: usize,
    label: String,
    values: &'a [Option<u64>],
}

/// A signal's name, with only the innermost instance of its path.
fn caption(path: &str) -> &str {
    path.rmatch_indices('.').nth(1).map_or(path, |(dot, _)| &path[dot + 1..])
}

fn word(show: Show, value: u64) -> String {
    match show {
        Show::Level => String::new(),
        Show::Decimal => value.to_string(),
        Show::Hexadecimal => format!("{value:x}"),
        Show::Float => format!("{:?}", f32::from_bits(value as u32)),
        Show::Members => {
            let members = (0..64).filter(|bit| value >> bit & 1 == 1).map(|bit| bit.to_string());
            format!("{{{}}}", Vec::from_iter(members).join(","))
        }
    }
}

fn path(steps: &str, fill: &str, stroke: &str) -> String {
    format!("<path d=\"{steps}\" fill=\"{fill}\" stroke=\"{stroke}\"/>\n")
}

/// Text in the row whose trace begins at `top`.
fn text(x: usize, top: usize, anchor: &str, words: &str) -> String {
    format!("<text x=\"{x}\" y=\"{}\" text-anchor=\"{anchor}\">{words}</text>\n", top + TRACE - 5)
}
