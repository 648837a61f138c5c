//! `heddle export`: the GPU, or one of its modules, as Verilog.

use std::path::{Path, PathBuf};

use heddle_fpga::VIVADO_SCRIPT;
use heddle_gpu::{InputError, Job};
use heddle_hdl::{Prefix, VerilogOptions};
use heddle_rtl::Protocol;
use heddle_synth::{DRIVER_FOLDER, FILE_LIST, Stub};
use serde_json::json;

use super::board::{self, Choice, Mounted};
use super::machine::Machine;
use super::replace::Replace;
use super::reply::Reply;
use super::{modules, progress};

#[derive(clap::Args)]
#[command(mut_arg("board", |option| {
    let help = board::help("Add the shell, the pins and any script for this board");
    option.help(help).conflicts_with_all(["module", "testbench", "prefix"])
}))]
pub struct Arguments {
    /// The folder for `*.v` and `files.f`
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Export only this module and those inside it
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Add a bench that runs this job and checks it, a C header, a Yosys script and a Makefile
    #[arg(long, value_name = "JOB.toml", conflicts_with = "module")]
    testbench: Option<PathBuf>,
    /// What goes before each module's name; may be empty
    #[arg(long, value_name = "TEXT", default_value = "heddle_")]
    prefix: Prefix,
    /// Write an empty module with the same ports, to fill in and give to --replace
    #[arg(long, requires = "module", conflicts_with = "replacements")]
    stub: bool,
    #[command(flatten)]
    board: Choice,
    /// The board's clock rate; the nearest that its PLL can make is used [default: the board's own]
    #[arg(long, requires = "board")]
    mhz: Option<f64>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
}

pub fn run(
    Arguments { out, module, testbench, prefix, stub, board, mhz, machine, replace }: &Arguments,
) -> Result<Reply, InputError> {
    replace.spare(out)?;
    let _spinner = progress::spinner("building the GPU");
    if let Some(mounted) = board.mount(machine, *mhz)? {
        return for_board(&mounted, replace, out);
    }
    let job = testbench.as_deref().map(Job::read).transpose()?;
    let config = machine.or(job.as_ref().and_then(Job::config)).config()?;
    let plan = job.map(|job| job.plan(&config)).transpose()?;
    let design = replace.module(&config, module.as_deref())?;
    let options = VerilogOptions { prefix: prefix.clone(), ..VerilogOptions::default() };
    let files = match module.as_deref().filter(|_| *stub) {
        Some(name) => {
            let Protocol { ports, rules, .. } =
                Protocol::of(&design).map_err(|it| InputError::new(it.to_string()))?;
            let stub = Stub { name: modules::plain(name), ports: &ports, rules: &rules };
            heddle_synth::export_stub(&design, &stub, out, prefix)
        }
        None => heddle_synth::export_with(&design, out, &options),
    }?;
    let top = files[0].trim_end_matches(".v");
    let mut text = format!(
        "wrote {} and the {} it lists; the top module is {top}\n",
        out.join(FILE_LIST).display(),
        if files.len() == 1 { "file".to_owned() } else { format!("{} files", files.len()) },
    );
    let mut bench = Vec::new();
    if let Some(plan) = plan {
        bench = heddle_synth::export_testbench(&files, &config, &plan, out)?;
        text += &format!("wrote a bench of the job; run `make` in {}\n", out.display());
    }
    if module.is_none() {
        let core = heddle_synth::export_core(&files, &bench, &config, out)?;
        text += &format!(
            "wrote {core} for FuseSoC, and a driver in {}\n",
            out.join(DRIVER_FOLDER).display()
        );
    }
    let mut reply = Reply::new(text, json!({ "top": top, "files": files }));
    replace.report(&config, &mut reply)?;
    Ok(reply)
}

fn for_board(mounted: &Mounted, replace: &Replace, out: &Path) -> Result<Reply, InputError> {
    let Mounted { system, title } = mounted;
    let files = system.export(&replace.gpu(system.config())?, out)?;
    let top = files[0].trim_end_matches(".v");
    let mut text = format!(
        "{title}, at {:.1} MHz\nwrote the Verilog and the pin constraints in {}; the top module is {top}\n",
        system.mhz(),
        out.display()
    );
    if system.board().part().needs_vivado() {
        let script = out.join(VIVADO_SCRIPT);
        let words = ["vivado", "-mode", "batch", "-source", &script.to_string_lossy()];
        text += &format!("build it with\n    {}\n", shlex::try_join(words).unwrap_or_default());
    }
    let mut json = json!({ "top": top, "files": files });
    mounted.describe(&mut json);
    let mut reply = Reply::new(text, json);
    replace.report(system.config(), &mut reply)?;
    Ok(reply)
}
