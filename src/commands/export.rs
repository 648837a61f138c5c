//! `heddle export`: the GPU, or one of its modules, as Verilog.

use std::path::PathBuf;

use heddle_gpu::{InputError, Job};
use heddle_hdl::Design;
use heddle_synth::FILE_LIST;
use serde_json::json;

use super::machine::Machine;
use super::progress;
use super::reply::Reply;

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
    #[command(flatten)]
    machine: Machine,
}

pub fn run(Arguments { out, module, testbench, machine }: &Arguments) -> Result<Reply, InputError> {
    let _spinner = progress::spinner("building the GPU");
    let job = testbench.as_deref().map(Job::read).transpose()?;
    let config = machine.or(job.as_ref().and_then(Job::config)).config()?;
    let plan = job.map(|job| job.plan(&config)).transpose()?;
    let gpu = heddle_gpu::design(&config)?;
    let design = match module {
        Some(name) => extract(&gpu, name)?,
        None => gpu,
    };
    let files = heddle_synth::export(&design, out);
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

/// A module, by its name in the Rust or in the Verilog.
pub fn extract(gpu: &Design, name: &str) -> Result<Design, InputError> {
    gpu.extract(name.strip_prefix("heddle_").unwrap_or(name)).ok_or_else(|| {
        let modules = gpu.modules();
        let mut names: Vec<&str> = modules.iter().map(|module| &*module.name).collect();
        names.sort_unstable();
        InputError::unknown("module", name, names)
    })
}
