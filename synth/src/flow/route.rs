//! Places and routes a design with nextpnr, and packs it into a bitstream.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::part::Family;
use super::report::Report;
use super::router_log::RouterLog;
use super::yosys::{self, NETLIST};
use super::{Clock, Part, PinDelays, Sources, Step, Synthesis, Usage};
use super::{carries, floorplan, pairing, ports, refine};
use crate::folder::Folder;
use crate::tool::Run;
use crate::{Error, Tool};

/// How nextpnr works. A missed clock is reported, with its path, and is not an error of the tool.
const NEXTPNR_FLAGS: &str = "--timing-allow-fail";
/// For a design as large as the GPU. The default placer leaves it too congested to route.
const FLOORPLAN_FLAGS: &str = "--placer static --router router2";
/// Has the router go on until no path is too slow. Otherwise its last detours cost such a design several MHz.
const INSIST_FLAG: &str = "--tmg-ripup";
/// It then aims so much above the clock rate, since it reckons delays a little short while it works.
const AIM: f64 = 1.05;
/// The die of every Gowin part that Heddle knows.
const GOWIN_DIE: &str = "GW2A-18C";

const LUTS: &str = "lut4";

/// The netlist as the placer gets it: with trimmed carry chains, a floorplan, registers for ports that have no
/// pins, or pairing.
const PREPARED: &str = "prepared.json";
/// For a design with a floorplan: nextpnr's placement, its log, and that placement once improved.
const PLACED: &str = "placed.json";
const PLACE_LOG: &str = "place.log";
const REFINED: &str = "refined.json";
const ROUTE_LOG: &str = "route.log";
const REPORT: &str = "route.json";
const PACK_LOG: &str = "pack.log";

/// The tools for a family of parts, and the files that pass between them.
struct Chain {
    router: Tool,
    packer: Tool,
    constraints: &'static str,
    routed: &'static str,
    bitstream_extension: &'static str,
}

const ECP5: Chain = Chain {
    router: Tool::Nextpnr,
    packer: Tool::Ecppack,
    constraints: "constraints.lpf",
    routed: "routed.config",
    bitstream_extension: "bit",
};
const GOWIN: Chain = Chain {
    router: Tool::NextpnrGowin,
    packer: Tool::GowinPack,
    constraints: "constraints.cst",
    routed: "routed.json",
    bitstream_extension: "fs",
};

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
    /// The text of an LPF or a CST file that gives every port its pin. Without one, which only an ECP5
    /// allows, each port but `clk` ends in a flip-flop instead of a pin. That is good for timing a module,
    /// and not for a bitstream.
    pub constraints: Option<String>,
    /// The most that the ways between the pins and their registers may take.
    pub pin_budget: Option<PinDelays>,
}

impl Placement {
    /// With seed 1, and no constraints.
    pub fn new(part: Part, mhz: f64) -> Self {
        Self { part, mhz, seed: 1, constraints: None, pin_budget: None }
    }
}

/// A routed design.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Implementation {
    /// What Yosys made.
    pub synthesis: Synthesis,
    /// What that takes of the part, as nextpnr counts it.
    pub usage: Vec<Usage>,
    /// Its clocks, the one with the least to spare first.
    pub clocks: Vec<Clock>,
    /// The longest path of the first clock, from one register to another.
    pub critical_path: Vec<Step>,
    /// How many paths are so short that a register would take the next cycle's value.
    pub hold_violations: u64,
    /// What is left of the placement's budget for the pins, if it had one. Below 0, it is missed.
    pub pin_slack_ns: Option<f64>,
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

    /// Whether every clock reaches its target, with no hold violation and with the pins in time.
    pub fn meets_timing(&self) -> bool {
        self.clocks.iter().all(|clock| clock.fmax_mhz >= clock.target_mhz)
            && self.hold_violations == 0
            && self.pin_slack_ns.is_none_or(|slack| slack >= 0.0)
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
    let (part, packs) = (&placement.part, placement.constraints.is_some());
    let chain = match part.family {
        Family::Ecp5 { .. } => &ECP5,
        Family::Gowin if packs => &GOWIN,
        _ => return Err(Error::Design(format!("Heddle cannot route this design on a {part}"))),
    };
    let tools = [Tool::Yosys, chain.router].into_iter().chain(packs.then_some(chain.packer));
    tools.map(Tool::find).collect::<Result<Vec<_>, _>>()?;
    let bitstream = format!("{}.{}", sources.top, chain.bitstream_extension);
    let mut outputs = yosys::outputs();
    outputs.extend([chain.constraints, PREPARED, ROUTE_LOG, REPORT, chain.routed, PACK_LOG]);
    outputs.extend([PLACED, PLACE_LOG, REFINED, &bitstream]);
    let folder = sources.write(folder, &outputs)?;
    if let Some(constraints) = &placement.constraints {
        folder.write(chain.constraints, constraints)?;
    }

    let synthesis = yosys::map(&folder, sources, part.target(), progress)?;
    progress("nextpnr: reading the netlist");
    let (options, has_floorplan) = prepare(&folder, &sources.top, &synthesis, placement, progress)?;
    let options = format!("{options} --report {REPORT}");
    let mut route = |flag: &str| {
        nextpnr(
            &folder,
            chain.router,
            (&format!("{options} {flag}"), ROUTE_LOG),
            placement,
            progress,
        )
    };
    let (log, routed) = match route(if has_floorplan { INSIST_FLAG } else { "" }) {
        // Only a finished route tells which path is too slow.
        (log, _) if log.stopped && has_floorplan => route(""),
        outcome => outcome,
    };
    routed?;
    let report: Report = folder.read_json(chain.router, REPORT)?;
    let (pins, mut clocks) = (report.pin_delays(), report.clocks());
    if has_floorplan {
        clocks.iter_mut().for_each(|clock| clock.target_mhz = placement.mhz);
    }
    let mut implementation = Implementation {
        synthesis,
        usage: report.usage(),
        clocks,
        critical_path: report.critical_path(&sources.files),
        hold_violations: log.hold_violations,
        pin_slack_ns: placement.pin_budget.map(|budget| {
            f64::min(budget.input_ns - pins.input_ns, budget.output_ns - pins.output_ns)
        }),
        bitstream: None,
    };
    if packs && implementation.meets_timing() {
        progress(&format!("{}: writing the bitstream", chain.packer.name()));
        let arguments = match part.family {
            Family::Gowin => vec!["--device", GOWIN_DIE, chain.routed, "--output", &bitstream],
            _ => vec!["--compress", chain.routed, &bitstream],
        };
        let go_on = &mut |_: &str| ControlFlow::Continue(());
        chain.packer.run_logged(folder.path, arguments, PACK_LOG, go_on)?;
        implementation.bitstream = Some(folder.path.join(bitstream));
    }
    Ok(implementation)
}

/// Readies the netlist, and gives the options with which nextpnr finishes the work. Also says whether
/// the design got a floorplan.
fn prepare(
    folder: &Folder,
    top: &str,
    synthesis: &Synthesis,
    placement: &Placement,
    progress: &mut dyn FnMut(&str),
) -> Result<(String, bool), Error> {
    let part = &placement.part;
    let mut netlist: Value = folder.read_json(Tool::Yosys, NETLIST)?;
    let lacking = || Tool::Yosys.failed("its netlist lacks the top module");
    let module = netlist.pointer_mut(&format!("/modules/{top}")).ok_or_else(lacking)?;
    let Family::Ecp5 { device, package, speed } = &part.family else {
        pairing::pair_flip_flops(module).ok_or_else(lacking)?;
        folder.write(PREPARED, &netlist.to_string())?;
        let Chain { constraints, routed, .. } = GOWIN;
        let files = format!("--json {PREPARED} --vopt cst={constraints} --write {routed}");
        return Ok((format!("--device {part} --vopt family={GOWIN_DIE} {files}"), false));
    };
    let (pins, output) = if placement.constraints.is_some() {
        (format!("--lpf {}", ECP5.constraints), format!("--textcfg {}", ECP5.routed))
    } else {
        ports::register(module).ok_or_else(lacking)?;
        ("--lpf-allow-unconstrained".to_owned(), String::new())
    };
    let ports = module["ports"].clone();
    let cells = module["cells"].as_object_mut().ok_or_else(lacking)?;
    carries::trim(cells, &ports);
    let has_floorplan = floorplan::apply(device, cells);
    if has_floorplan {
        floorplan::add_spacers(synthesis.target.luts_with_ram(&synthesis.cells), cells);
    }
    folder.write(PREPARED, &{ netlist }.to_string())?;
    let chip = format!("--{device} --package {package} --speed {speed}");
    if !has_floorplan {
        return Ok((format!("{chip} --json {PREPARED} {pins} {output}"), false));
    }

    place_whole_sm(folder, &format!("{chip} {pins}"), placement, progress)?;
    Ok((format!("{chip} {FLOORPLAN_FLAGS} --json {REFINED} --no-pack {output}"), true))
}

/// Takes the prepared netlist through nextpnr's placer, and then through Heddle's own.
fn place_whole_sm(
    folder: &Folder,
    options: &str,
    placement: &Placement,
    progress: &mut dyn FnMut(&str),
) -> Result<(), Error> {
    let options =
        format!("{options} {FLOORPLAN_FLAGS} --json {PREPARED} --no-route --write {PLACED}");
    // This placement is only a start, and always the same one. The seed decides what is made of it.
    // nextpnr keeps the clock rate in the file that it writes.
    let start = Placement { seed: 1, mhz: AIM * placement.mhz, ..placement.clone() };
    nextpnr(folder, Tool::Nextpnr, (&options, PLACE_LOG), &start, progress).1?;
    let mut placed: Value = folder.read_json(Tool::Nextpnr, PLACED)?;
    refine::improve(&mut placed, placement.seed, progress)
        .ok_or_else(|| Tool::Nextpnr.failed("it did not place every cell"))?;
    folder.write(REFINED, &{ placed }.to_string())
}

fn nextpnr(
    folder: &Folder,
    router: Tool,
    (options, log_name): (&str, &str),
    Placement { mhz, seed, .. }: &Placement,
    progress: &mut dyn FnMut(&str),
) -> (RouterLog, Result<(), Error>) {
    let arguments = format!("{options} --freq {mhz} --seed {seed} {NEXTPNR_FLAGS}");
    let mut log = RouterLog::default();
    let follow = &mut |line: &str| log.follow(line, progress);
    let mut result = router.run_logged(folder.path, arguments.split_whitespace(), log_name, follow);
    if let Err(Error::Logged { cause, .. }) = &mut result {
        cause.insert_str(0, &log.shortages);
    }
    (log, result)
}
