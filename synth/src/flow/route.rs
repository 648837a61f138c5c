//! Places and routes a design on an ECP5 with nextpnr, and packs it with ecppack.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::report::Report;
use super::yosys::{self, NETLIST};
use super::{Clock, Sources, Step, Synthesis, Target, Usage, floorplan, ports};
use crate::folder::Folder;
use crate::tool::Run;
use crate::{Error, Tool};

/// How nextpnr works. A missed clock is reported, with its path, and is not an error of the tool.
const NEXTPNR_FLAGS: &str = "--timing-allow-fail";
/// For a design as large as the GPU. The default placer leaves it too congested to route.
const FLOORPLAN_FLAGS: &str = "--placer static --router router2";

/// What nextpnr calls a look-up table.
const LUTS: &str = "TRELLIS_COMB";
const LUTS_IN_A_RAM: u64 = 6;

const CONSTRAINTS: &str = "constraints.lpf";
/// The netlist with its floorplan, and with registers for any ports that have no pins.
const PREPARED: &str = "prepared.json";
const ROUTE_LOG: &str = "route.log";
const REPORT: &str = "route.json";
const ROUTED: &str = "routed.config";
const PACK_LOG: &str = "pack.log";

/// An ECP5, in nextpnr's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Such as `25k`, `85k` or `um5g-45k`.
    pub device: &'static str,
    /// Such as `CABGA381`.
    pub package: &'static str,
    /// From 6, the slowest, to 8.
    pub speed: u8,
}

impl Part {
    /// The largest that the ULX3S carries.
    pub const LFE5U_85F: Self = Self { device: "85k", package: "CABGA381", speed: 6 };
}

/// Where a design goes, and how fast it must run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The chip.
    pub part: Part,
    /// The rate of each clock that neither the constraints nor a PLL decide.
    pub mhz: f64,
    /// The placer's seed.
    pub seed: u32,
    /// The text of an LPF file that gives every port its pin. Without one, each port but `clk` ends
    /// in a flip-flop instead of a pin, which is good for timing a module and not for a bitstream.
    pub constraints: Option<String>,
}

impl Placement {
    /// With seed 1, and no constraints.
    pub fn new(part: Part, mhz: f64) -> Self {
        Self { part, mhz, seed: 1, constraints: None }
    }
}

/// A routed design.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Implementation {
    /// What Yosys made.
    pub synthesis: Synthesis,
    /// What that takes of the part, as nextpnr counts it, but without the floorplan's spacers.
    pub usage: Vec<Usage>,
    /// Its clocks, the one with the least to spare first.
    pub clocks: Vec<Clock>,
    /// The longest path of the first clock, from one register to another.
    pub critical_path: Vec<Step>,
    /// The file to load, if the placement had constraints and timing is met.
    pub bitstream: Option<PathBuf>,
}

impl Implementation {
    /// The look-up tables that are taken, for any purpose: logic, carries, RAM or routing.
    pub fn luts(&self) -> Option<&Usage> {
        self.usage.iter().find(|usage| usage.resource == LUTS)
    }

    /// The fastest that the first clock may run.
    pub fn fmax_mhz(&self) -> Option<f64> {
        self.clocks.first().map(|clock| clock.fmax_mhz)
    }

    /// Whether every clock reaches its target.
    pub fn meets_timing(&self) -> bool {
        self.clocks.iter().all(|clock| clock.fmax_mhz >= clock.target_mhz)
    }
}

/// Synthesizes, places, routes and packs `sources`, in `folder`, as [`synthesize`](super::synthesize)
/// does the first. Timing that is not met is a result, and not an error.
pub fn implement(
    sources: &Sources,
    placement: &Placement,
    folder: &Path,
    progress: &mut dyn FnMut(&str),
) -> Result<Implementation, Error> {
    let packs = placement.constraints.is_some();
    let tools = [Tool::Yosys, Tool::Nextpnr].into_iter().chain(packs.then_some(Tool::Ecppack));
    tools.map(Tool::find).collect::<Result<Vec<_>, _>>()?;
    let bitstream = format!("{}.bit", sources.top);
    let mut outputs = yosys::outputs();
    outputs.extend([CONSTRAINTS, PREPARED, ROUTE_LOG, REPORT, ROUTED, PACK_LOG, &bitstream]);
    let folder = sources.write(folder, &outputs)?;

    let synthesis = yosys::map(&folder, sources, Target::Ecp5, progress)?;
    let luts = synthesis.cells.luts + LUTS_IN_A_RAM * synthesis.cells.lut_ram;
    let (report, spacers) = route(&folder, (&sources.top, luts), placement, progress)?;
    let mut usage = report.usage();
    usage.iter_mut().filter(|it| it.resource == LUTS).for_each(|it| it.used -= spacers);
    let mut implementation = Implementation {
        synthesis,
        usage,
        clocks: report.clocks(),
        critical_path: report.critical_path(&sources.files),
        bitstream: None,
    };
    if packs && implementation.meets_timing() {
        progress("ecppack: writing the bitstream");
        let arguments = ["--compress", ROUTED, &bitstream];
        Tool::Ecppack.run_logged(folder.path, arguments, PACK_LOG, &mut |_| {})?;
        implementation.bitstream = Some(folder.path.join(bitstream));
    }
    Ok(implementation)
}

/// Also gives the number of the floorplan's spacers, which the report takes for logic.
fn route(
    folder: &Folder,
    (top, luts): (&str, u64),
    placement: &Placement,
    progress: &mut dyn FnMut(&str),
) -> Result<(Report, u64), Error> {
    progress("nextpnr: reading the netlist");
    let mut netlist: Value = folder.read_json(Tool::Yosys, NETLIST)?;
    let lacking = || Tool::Yosys.failed("its netlist lacks the top module");
    let module = netlist.pointer_mut(&format!("/modules/{top}")).ok_or_else(lacking)?;
    let pins = match &placement.constraints {
        Some(constraints) => {
            folder.write(CONSTRAINTS, constraints)?;
            format!("--lpf {CONSTRAINTS} --textcfg {ROUTED}")
        }
        None => {
            ports::register(module).ok_or_else(lacking)?;
            "--lpf-allow-unconstrained".to_owned()
        }
    };
    let cells = module["cells"].as_object_mut().ok_or_else(lacking)?;
    let (method, spacers) = match floorplan::apply(placement.part, cells) {
        true => (FLOORPLAN_FLAGS, floorplan::add_spacers(luts, cells)),
        false => ("", 0),
    };
    folder.write(PREPARED, &{ netlist }.to_string())?;

    let Placement { part: Part { device, package, speed }, mhz, seed, .. } = placement;
    let arguments = format!(
        "--{device} --package {package} --speed {speed} --freq {mhz} --seed {seed} \
         {NEXTPNR_FLAGS} {method} --json {PREPARED} {pins} --report {REPORT}"
    );

    let mut shortages = String::new();
    let arguments = arguments.split_whitespace();
    let mut result = Tool::Nextpnr.run_logged(folder.path, arguments, ROUTE_LOG, &mut |line| {
        shortages.extend(shortage(line));
        if let Some(phase) = phase(line) {
            progress(&format!("nextpnr: {phase}"));
        }
    });
    if let Err(Error::Logged { cause, .. }) = &mut result {
        cause.insert_str(0, &shortages);
    }
    result?;
    Ok((folder.read_json(Tool::Nextpnr, REPORT)?, spacers))
}

/// What a line of the log, such as `Info: DP16KD: 300/ 208 144%`, says that the part has too few of.
fn shortage(line: &str) -> Option<String> {
    let words: Vec<_> = line.split([' ', '\t', ':', '/']).filter(|word| !word.is_empty()).collect();
    let ["Info", resource, used, available, _] = words[..] else { return None };
    (used.parse::<u64>().ok()? > available.parse().ok()?).then(|| {
        format!(
            "the design does not fit: it needs {used} {resource}, and the part has {available}\n"
        )
    })
}

/// What a line of the log says of how far nextpnr has come.
fn phase(line: &str) -> Option<String> {
    let line = line.strip_prefix("Info:")?.trim();
    if let Some(rest) = line.strip_prefix("at iteration #") {
        let work = if rest.contains("temp =") { "refining the placement" } else { "placing" };
        return Some(format!("{work}, round {}", rest.split([',', ':']).next()?));
    }
    if let Some((round, rest)) = line.strip_prefix("iter=").and_then(|it| it.split_once(' ')) {
        let overused = rest.split(' ').find_map(|word| word.strip_prefix("overused="));
        let routing = overused.map(|wires| format!("routing, {wires} wires overused"));
        return Some(routing.unwrap_or_else(|| format!("placing, round {round}")));
    }
    let arcs: u64 = line.split('|').nth(3)?.trim().parse().ok()?;
    Some(format!("routing, {arcs} arcs left"))
}
