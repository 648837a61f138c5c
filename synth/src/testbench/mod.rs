//! Turns an export into a folder that runs a job, and checks it, without Rust.

mod job;

use std::path::Path;

use heddle_hdl::VerilogFile;
use heddle_isa::Config;
use heddle_runtime::Plan;

use crate::flow::{SYNTH_ECP5, map_logic_to_ecp5, read_commands};
use crate::{Error, Target, Tool, registers, write_generated};

/// The files that are the same for every machine and job.
const FIXED: [(&str, &str); 5] = [
    ("Makefile", include_str!("Makefile")),
    ("bench/bench.v", include_str!("bench.v")),
    ("bench/compare.vh", include_str!("compare.vh")),
    ("bench/memory.v", include_str!("memory.v")),
    ("bench/multiplier.v", include_str!("multiplier.v")),
];

/// Adds a self-checking bench of `plan` to `folder`, where [`export`](crate::export) has written
/// the GPU for `config` as these `files`. Returns the names of the files that it adds.
///
/// It replaces an earlier bench in the same folder, and refuses to replace anything else.
pub fn export_testbench(
    files: &[String],
    config: &Config,
    plan: &Plan,
    folder: &Path,
) -> Result<Vec<String>, Error> {
    let top = files.first().map_or("", |file| file.trim_end_matches(".v"));
    let read = read_commands(files);
    let generated = [
        ("heddle_registers.h", registers::c_header()),
        ("job.json", job::json(plan)),
        ("synthesize.ys", synthesis_script(&read, top)),
        ("bench/gates.ys", gates_script(&read, top)),
        ("bench/job.vh", job::verilog(top, config, plan)),
        ("bench/registers.vh", registers::verilog()),
        ("bench/tool.sh", tool_script()),
    ];
    let fixed = FIXED.map(|(name, text)| (name, text.to_owned()));
    let named = fixed.into_iter().chain(generated).map(|(name, text)| (name.to_owned(), text));
    let files = Vec::from_iter(
        named.chain(job::images(plan)).map(|(name, text)| VerilogFile { name, text }),
    );
    write_generated(folder, ".heddle-testbench", &files)?;
    Ok(files.into_iter().map(|file| file.name).collect())
}

/// The Makefile finds its tools as Heddle does, and has to do that where there is no Heddle.
fn tool_script() -> String {
    let fill =
        |text: String, tool: &Tool| text.replace(&format!("@{}@", tool.name()), tool.minimum());
    Tool::ALL.iter().fold(include_str!("tool.sh").to_owned(), fill)
}

fn synthesis_script(read: &str, top: &str) -> String {
    format!(
        "# Maps the GPU to a Lattice ECP5, as `heddle synth` does.\n\
         {read}{}\
         tee -o build/area.txt stat\n\
         write_json build/netlist.json\n",
        Target::Ecp5.commands(top),
    )
}

fn gates_script(read: &str, top: &str) -> String {
    format!(
        "# Maps the GPU to a Lattice ECP5, except for its memories: Yosys has no model of a block RAM.\n\
         {read}\
         {SYNTH_ECP5} -top {top} -run :map_ram\n\
         opt -fast -mux_undef -undriven -fine\n\
         {}\
         # The part starts with zeros in every memory.\n\
         setundef -zero -params\n\
         # Icarus is much faster on single wires.\n\
         splitnets\n\
         opt_clean -purge\n\
         write_verilog -noattr build/gates.v\n",
        map_logic_to_ecp5(),
    )
}
