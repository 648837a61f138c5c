//! Maps a design to the standard cells of a Liberty library, for its area and its delay there.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::Sources;
use super::yosys::{WHOLE, read_commands, run, step};
use crate::tool::Run;
use crate::{Error, Tool};

const LIBRARY: &str = "cells.lib";
const NETLIST: &str = "netlist.v";
/// Maps for speed, buffers and sizes the gates, and then prints the longest path.
const ABC_SCRIPT: &str = "+strash;&get,-n;&dch;&nf;&put;buffer;upsize;dnsize;stime,-p";

/// A design in standard cells. Its memories stay whole, as an ASIC's macros would, and count in
/// neither the area nor the delay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StandardCells {
    /// How many of each of the library's cells it takes.
    pub cells: BTreeMap<String, u64>,
    /// Their area, in the library's unit, which is usually the square micrometre.
    pub area: f64,
    /// The part of that which is flip-flops.
    pub flip_flop_area: f64,
    /// The longest path through gates, with no wires, and without a flip-flop's own delays.
    pub delay_ns: f64,
    /// How many memories it has.
    pub memories: u64,
    /// Their size.
    pub memory_bits: u64,
}

#[derive(Deserialize)]
struct Statistics {
    design: Totals,
}

#[derive(Deserialize)]
struct Totals {
    num_cells_by_type: BTreeMap<String, u64>,
    num_memories: u64,
    num_memory_bits: u64,
    #[serde(default)]
    area: f64,
    #[serde(default)]
    sequential_area: f64,
}

/// Maps `sources` to the cells of `library`, which is the text of a Liberty file. It works in
/// `folder`, as [`synthesize`](super::synthesize) does.
pub fn map_to_library(
    sources: &Sources,
    library: &str,
    folder: &Path,
    progress: &mut dyn FnMut(&str),
) -> Result<StandardCells, Error> {
    Tool::Yosys.find()?;
    let folder = sources.write(folder, &[&WHOLE[..], &[LIBRARY, NETLIST]].concat())?;
    folder.write(LIBRARY, library)?;
    // The library is read first, so that a bad one is found at once.
    let script = format!(
        "read_liberty -lib -ignore_miss_func {LIBRARY}\n\
         {}\
         synth -flatten -top {} -run :fine\n\
         opt -fast -full\n\
         techmap\n\
         opt -fast\n\
         dfflibmap -liberty {LIBRARY}\n\
         abc -liberty {LIBRARY} -script {ABC_SCRIPT}\n\
         opt_clean\n\
         write_verilog -noattr {NETLIST}\n\
         memory_unpack\n",
        read_commands(sources.files.iter().map(|file| &file.name)),
        sources.top,
    );
    let mut delay_ps = 0.0;
    let options = format!("-liberty {LIBRARY}");
    let Statistics { design } = run(&folder, WHOLE, (&script, &options), &mut |line| {
        delay_ps = longest_path_ps(line).unwrap_or(delay_ps);
        step(line).inspect(|step| progress(step));
    })?;

    let mut cells = design.num_cells_by_type;
    cells.retain(|kind, _| !kind.starts_with("$mem") && kind != "$scopeinfo");
    if let Some(kind) = cells.keys().find(|kind| kind.starts_with('$')) {
        return Err(Tool::Yosys.failed(&format!("the library has no cell to make a `{kind}` from")));
    }
    Ok(StandardCells {
        cells,
        area: design.area,
        flip_flop_area: design.sequential_area,
        delay_ns: delay_ps / 1000.0,
        memories: design.num_memories,
        memory_bits: design.num_memory_bits,
    })
}

/// The delay in ABC's line `WireLoad = "none"  Gates = 9 …  Delay = 812.50 ps …`.
fn longest_path_ps(line: &str) -> Option<f64> {
    let (_, rest) = line.split_once("WireLoad")?.1.split_once("Delay =")?;
    rest.split_once("ps")?.0.trim().parse().ok()
}
