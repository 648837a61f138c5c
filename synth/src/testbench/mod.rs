//! Turns an export into a folder that runs a job, and checks it, without Rust.

mod job;

use std::path::Path;

use heddle_isa::Config;
use heddle_runtime::Plan;

use crate::flow::{SYNTH_ECP5, map_logic_to_ecp5, read_commands};
use crate::folder::Folder;
use crate::{Error, Target, Tool, registers};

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
    let images = job::images(plan);
    let made = generated.iter().map(|(name, text)| (*name, &**text));
    let made = made.chain(images.iter().map(|(name, text)| (&**name, &**text)));
    let (names, texts): (Vec<_>, Vec<_>) = FIXED.into_iter().chain(made).unzip();
    let folder = Folder::claim(folder, ".heddle-testbench", &names)?;
    names.iter().zip(texts).try_for_each(|(name, text)| folder.write(name, text))?;
    Ok(names.into_iter().map(str::to_owned).collect())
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
