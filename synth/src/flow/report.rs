//! Reads nextpnr's report: what the part holds, how fast it runs, and what keeps it from faster.

use std::collections::BTreeMap;

use heddle_hdl::VerilogFile;
use serde::Deserialize;

/// What the report has in place of a clock's edge, where a path ends at a pin.
const NO_CLOCK: &str = "<async>";

/// How much of one of the part's resources is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Such as `lut4`, `ff`, `bram` or `dsp`; for a rare one, nextpnr's name.
    pub resource: String,
    /// How many the design takes.
    pub used: u64,
    /// How many the part has.
    pub available: u64,
}

/// The timing of the paths within one clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clock {
    /// Its net.
    pub name: String,
    /// The fastest that it may run.
    pub fmax_mhz: f64,
    /// How fast it must run.
    pub target_mhz: f64,
}

/// The longest ways between a pin and a register, each 0 if all such registers are in I/O cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PinDelays {
    /// From a pin to a register.
    pub input_ns: f64,
    /// From a register to a pin.
    pub output_ns: f64,
}

/// A signal on the critical path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// Its name in the RTL. Logic that synthesis has rearranged has no names, and so no steps.
    pub name: String,
    /// The file and line of the Verilog, if known.
    pub source: Option<String>,
    /// When it is stable, after the clock's edge.
    pub arrival_ns: f64,
    /// How much of that time was spent in wires.
    pub routing_ns: f64,
}

#[derive(Deserialize)]
pub(super) struct Report {
    utilization: BTreeMap<String, Amount>,
    fmax: BTreeMap<String, Rate>,
    critical_paths: Vec<CriticalPath>,
}

#[derive(Deserialize)]
struct Amount {
    used: u64,
    available: u64,
}

#[derive(Deserialize)]
struct Rate {
    achieved: f64,
    constraint: f64,
}

#[derive(Deserialize)]
struct CriticalPath {
    from: String,
    to: String,
    path: Vec<Segment>,
}

#[derive(Deserialize)]
struct Segment {
    delay: f64,
    to: Pin,
    /// Only a segment through a wire has one.
    net: Option<String>,
    #[serde(default)]
    sources: Vec<String>,
}

#[derive(Deserialize)]
struct Pin {
    cell: String,
}

impl Report {
    pub fn usage(&self) -> Vec<Usage> {
        let taken = self.utilization.iter().filter(|(_, amount)| amount.used > 0);
        let usage = |(name, &Amount { used, available }): (&String, &Amount)| Usage {
            resource: resource(name).to_owned(),
            used,
            available,
        };
        taken.map(usage).collect()
    }

    /// The one with the least to spare is first.
    fn rates(&self) -> Vec<(&String, &Rate)> {
        let margin = |rate: &Rate| rate.achieved / rate.constraint;
        let mut rates: Vec<_> = self.fmax.iter().collect();
        rates.sort_by(|(_, one), (_, other)| margin(one).total_cmp(&margin(other)));
        rates
    }

    pub fn clocks(&self) -> Vec<Clock> {
        let clock = |(net, rate): (&String, &Rate)| Clock {
            name: rtl_name(net.trim_start_matches("$glbnet$")).unwrap_or(net).to_owned(),
            fmax_mhz: rate.achieved,
            target_mhz: rate.constraint,
        };
        self.rates().into_iter().map(clock).collect()
    }

    pub fn pin_delays(&self) -> PinDelays {
        let longest = |end: fn(&CriticalPath) -> &str| {
            let paths = self.critical_paths.iter().filter(|path| end(path) == NO_CLOCK);
            paths.map(|it| it.path.iter().map(|segment| segment.delay).sum()).fold(0.0, f64::max)
        };
        PinDelays { input_ns: longest(|path| &path.from), output_ns: longest(|path| &path.to) }
    }

    /// The longest path of the first clock.
    pub fn critical_path(&self, files: &[VerilogFile]) -> Vec<Step> {
        let Some(&(clock, _)) = self.rates().first() else { return Vec::new() };
        let on_clock = |edge: &str| edge.split_once(' ').is_some_and(|(_, net)| net == clock);
        let path = self.critical_paths.iter().find(|it| on_clock(&it.from) && on_clock(&it.to));
        let segments = path.map_or(&[][..], |it| &it.path);

        let mut steps: Vec<Step> = Vec::new();
        let (mut arrival_ns, mut routing_ns) = (0.0, 0.0);
        for Segment { delay, net, sources, .. } in segments {
            if let Some(net) = net {
                let line = sources.iter().find_map(|source| assignment(files, source));
                if let Some(name) = rtl_name(net).or(line.as_ref().map(|&(name, _)| name)) {
                    // A carry chain is many nets of one name.
                    steps.pop_if(|step| step.name == name);
                    let source = line.map(|(_, source)| source);
                    steps.push(Step { name: name.to_owned(), source, arrival_ns, routing_ns });
                }
                routing_ns += delay;
            }
            arrival_ns += delay;
        }
        steps.extend(segments.last().map(|Segment { to, .. }| {
            let name = rtl_name(&to.cell).unwrap_or(&to.cell).to_owned();
            Step { name, source: None, arrival_ns, routing_ns }
        }));
        steps
    }
}

/// Heddle's name for one of nextpnr's resources, on an ECP5 or a Gowin part.
fn resource(name: &str) -> &str {
    match name {
        "TRELLIS_COMB" | "LUT4" => "lut4",
        "TRELLIS_FF" | "DFF" => "ff",
        "TRELLIS_RAMW" | "RAM16SDP4" => "lut_ram",
        "TRELLIS_IO" | "IOB" => "pins",
        "DP16KD" | "BSRAM" => "bram",
        "MULT18X18D" | "MULT18X18" => "dsp",
        "EHXPLLL" | "rPLL" => "pll",
        "DCCA" => "clock_buffers",
        other => other,
    }
}

/// A net's or a cell's name without what the tools add, unless they made all of it up.
fn rtl_name(name: &str) -> Option<&str> {
    name.split(['$', '\\']).next().filter(|name| !name.is_empty())
}

/// The signal that is assigned at `file:line.column…`, and its `file:line`.
fn assignment<'a>(files: &'a [VerilogFile], source: &str) -> Option<(&'a str, String)> {
    let (name, position) = source.split_once(':')?;
    let line: usize = position.split('.').next()?.parse().ok()?;
    let file = files.iter().find(|file| file.name == name)?;
    let lines = Vec::from_iter(file.text.lines().take(line));
    let mut code =
        lines.iter().rev().map(|line| line.split("//").next().unwrap_or(line).trim_end());
    // A long statement has its left side some lines further up.
    let mut statement = code.next().into_iter().chain(code.take_while(|line| !line.ends_with(';')));
    let (left, _) =
        statement.find_map(|line| line.split_once(" = ").or(line.split_once(" <= ")))?;
    Some((left.split_whitespace().last()?, format!("{name}:{line}")))
}
