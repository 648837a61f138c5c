//! `heddle export`: the GPU, or one of its modules, as Verilog.

use std::path::PathBuf;

use heddle_gpu::{InputError, Job};
use heddle_hdl::{Prefix, VerilogOptions};
use heddle_synth::FILE_LIST;
use serde_json::json;

use super::machine::Machine;
use super::reply::Reply;
use super::{modules, progress};

#[derive(clap::Args)]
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
    #[arg(long, requires = "module")]
    stub: bool,
    #[command(flatten)]
    machine: Machine,
}

pub fn run(
    Arguments { out, module, testbench, prefix, stub, machine }: &Arguments,
) -> Result<Reply, InputError> {
    let _spinner = progress::spinner("building the GPU");
    let job = testbench.as_deref().map(Job::read).transpose()?;
    let config = machine.or(job.as_ref().and_then(Job::config)).config()?;
    let plan = job.map(|job| job.plan(&config)).transpose()?;
    let gpu = heddle_gpu::design(&config)?;
    let design = match module {
        Some(name) => modules::extract(&gpu, name)?,
        None => gpu,
    };
    let options = VerilogOptions { prefix: prefix.clone(), ..VerilogOptions::default() };
    let files = match module.as_deref().filter(|_| *stub) {
        Some(name) => heddle_synth::export_stub(&design, modules::plain(name), out, prefix),
        None => heddle_synth::export_with(&design, out, &options),
    };
    let files = files.map_err(|error| InputError::new(error.to_string()))?;
    let top = files[0].trim_end_matches(".v");
    let mut text = format!(
        "wrote {} and the {} it lists; the top module is {top}\n",
        out.join(FILE_LIST).display(),
        if files.len() == 1 { "file".to_owned() } else { format!("{} files", files.len()) },
    );
    if let Some(plan) = plan {
        heddle_synth::export_testbench(&files, &config, &plan, out)
            .map_err(|error| InputError::new(error.to_string()))?;
        text += &format!("wrote a bench of the job; run `make` in {}\n", out.display());
    }
    Ok(Reply::new(text, json!({ "top": top, "files": files })))
}
