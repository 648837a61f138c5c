//! Runs Yosys: once on the flattened design, and beside that once more with its units kept apart.

use std::ops::ControlFlow;
use std::path::Path;
use std::thread;

use serde::de::DeserializeOwned;

use super::statistics::Statistics;
use super::{Cells, Sources, Target, Unit};
use crate::folder::Folder;
use crate::tool::Run;
use crate::{Error, Tool};

/// The mapped design.
pub(super) const NETLIST: &str = "netlist.json";
/// Each run's script, log and statistics.
pub(super) const WHOLE: [&str; 3] = ["synthesize.ys", "synthesize.log", "synthesize.json"];
const APART: [&str; 3] = ["units.ys", "units.log", "units.json"];

/// What Yosys made of a design.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Synthesis {
    /// What it is mapped to.
    pub target: Target,
    /// What it takes.
    pub cells: Cells,
    /// What its units take when nothing is optimised across their ports, which is somewhat more.
    /// The top is first, and each is followed by those inside it. Empty if there are none below the top.
    pub units: Vec<Unit>,
    /// The hierarchical names of the memories that are in an ECP5's block RAM.
    pub in_block_ram: Vec<String>,
    /// ABC's estimate of the longest path, with the same short wire after every look-up table. Only
    /// the targets that Heddle can route have one.
    pub logic_ps: Option<u32>,
}

/// Maps `sources` to `target`, in `folder`. The whole GPU takes minutes, so each step is told to
/// `progress`.
///
/// It replaces an earlier run's files in the folder, and refuses to replace anything else.
pub fn synthesize(
    sources: &Sources,
    target: Target,
    folder: &Path,
    progress: &mut dyn FnMut(&str),
) -> Result<Synthesis, Error> {
    Tool::Yosys.find()?;
    map(&sources.write(folder, &outputs())?, sources, target, progress)
}

pub(super) fn outputs() -> Vec<&'static str> {
    [&WHOLE[..], &APART, &[NETLIST]].concat()
}

pub(super) fn map(
    folder: &Folder,
    sources: &Sources,
    target: Target,
    progress: &mut dyn FnMut(&str),
) -> Result<Synthesis, Error> {
    let top = &sources.top;
    let read = read_commands(sources.files.iter().map(|file| &file.name));
    let commands = target.commands(top);
    let apart = || {
        let inner: Vec<_> = sources.units.iter().filter(|unit| *unit != top).cloned().collect();
        if inner.is_empty() {
            return Ok(Vec::new());
        }
        let keep = format!("setattr -mod -set keep_hierarchy 1 {}\n", inner.join(" "));
        let script = format!("{read}{keep}{commands}");
        let statistics: Statistics = run(folder, APART, (&script, ""), &mut |_| {})?;
        Ok::<_, Error>(statistics.units(target, top))
    };

    let (mut in_block_ram, mut logic_ps) = (Vec::new(), None);
    thread::scope(|scope| {
        let units = scope.spawn(apart);
        let script = format!("{read}{commands}write_json {NETLIST}\n");
        let whole: Statistics = run(folder, WHOLE, (&script, ""), &mut |line| {
            in_block_ram.extend(block_ram(line).map(str::to_owned));
            logic_ps = longest_path_ps(line).or(logic_ps);
            step(line).inspect(|step| progress(step));
        })?;
        progress("yosys: finishing the area by unit");
        let units = units.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let cells = whole.cells(target, top, 1);
        Ok(Synthesis { target, cells, units, in_block_ram, logic_ps })
    })
}

/// The commands that read these files, as SystemVerilog whatever their names, like Verilator.
pub(crate) fn read_commands<'a>(files: impl IntoIterator<Item = &'a String>) -> String {
    files.into_iter().map(|name| format!("read_verilog -sv {name}\n")).collect()
}

/// Runs the commands, and then `stat` with these options.
pub(super) fn run<T: DeserializeOwned>(
    folder: &Folder,
    [script, log, statistics]: [&str; 3],
    (commands, options): (&str, &str),
    watch: &mut dyn FnMut(&str),
) -> Result<T, Error> {
    folder.write(script, &format!("{commands}tee -q -o {statistics} stat -json {options}\n"))?;
    Tool::Yosys.run_logged(folder.path, ["-s", script], log, &mut |line| {
        watch(line);
        ControlFlow::Continue(())
    })?;
    folder.read_json(Tool::Yosys, statistics)
}

/// The memory that a line of the log puts in block RAM.
fn block_ram(line: &str) -> Option<&str> {
    let (memory, cell) = line.strip_prefix("mapping memory ")?.split_once(" via ")?;
    cell.contains("16KD").then_some(memory)
}

/// The delay in a line such as `ABC: A:  Del = 5120.00.  Ar = 84.0.`.
fn longest_path_ps(line: &str) -> Option<u32> {
    let (_, rest) = line.strip_prefix("ABC: A:")?.split_once("Del =")?;
    rest.split_once('.')?.0.trim().parse().ok()
}

/// The heading of a step, such as `3.6. Executing FLATTEN pass`, but not of the steps within it.
pub(super) fn step(line: &str) -> Option<String> {
    let (number, title) = line.split_once(". Executing ")?;
    let (name, _) = title.split_once(" pass")?;
    (number.matches('.').count() <= 1)
        .then(|| format!("yosys: step {number}, {}", name.to_lowercase()))
}
