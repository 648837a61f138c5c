//! `heddle bench`: a component's randomised bench.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use heddle_gpu::InputError;
use heddle_verif::bench::{self, Passed, Run};
use indicatif::HumanCount;
use serde_json::json;

use super::machine::Machine;
use super::replace::Replace;
use super::reply::{Reply, Status};
use super::{modules, progress, wave};

const MAX_CYCLES: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A component that `heddle modules` lists, or custom_lane
    #[arg(value_name = "MODULE")]
    module: String,
    #[command(flatten)]
    machine: Machine,
    /// Decides the stimulus and the initial state
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Cycles of stimulus; the SM and the GPU run whole kernels until so many have passed
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100_000,
        value_parser = clap::value_parser!(u64).range(1..=MAX_CYCLES),
    )]
    cycles: u64,
    /// Write a waveform, as FST if FILE ends in .fst and otherwise as VCD
    #[arg(long, value_name = "FILE")]
    wave: Option<PathBuf>,
    /// Record only the cycles from A up to, but not including, B; each kernel counts from 0
    #[arg(long, value_name = "A..B", value_parser = wave::cycles, requires = "wave")]
    wave_cycles: Option<Range<u64>>,
    #[command(flatten)]
    replace: Replace,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let &Arguments { ref machine, ref replace, seed, cycles, .. } = arguments;
    let spinner = progress::spinner("building the GPU");
    let (name, config) = (modules::plain(&arguments.module), machine.config()?);
    let gpu = replace.monitored(&config)?;
    if name != bench::CUSTOM_LANE {
        modules::component(&gpu, &arguments.module)?;
    } else if config.custom_lanes == 0 {
        return Err(InputError::new("this machine has no custom lane; add --set custom_lanes=1"));
    }
    replace.extract(&gpu, name)?;

    let mut run = Run::new(seed, cycles);
    let inputs = Vec::from_iter(replace.files().chain(machine.file()));
    let prepare = |path: &PathBuf| wave::prepare(path, arguments.wave_cycles.clone(), &inputs);
    run.wave = arguments.wave.as_ref().map(prepare).transpose()?;
    spinner.set_message(format!("running the bench of {name}"));
    let mut reply = match bench::check(&gpu, name, &config, &run) {
        Ok(passed) => summary(name, arguments, &passed),
        Err(failure) if failure.blames_hardware() => {
            let mut reply = Reply::new(String::new(), json!({ "module": name, "seed": seed }));
            reply.fail(Status::Failure, failure.to_string(), json!({ "kind": "mismatch" }));
            reply
        }
        Err(failure) => return Err(InputError::new(failure.to_string())),
    };
    replace.report(&config, &mut reply)?;
    Ok(reply)
}

fn summary(name: &str, Arguments { machine, seed, .. }: &Arguments, passed: &Passed) -> Reply {
    // As in `heddle fuzz`, a point counts once, whichever instance hits it.
    let mut points = BTreeMap::new();
    for cover in &passed.covers {
        *points.entry((&cover.module, &cover.name)).or_insert(false) |= cover.hit;
    }
    let covered = points.values().filter(|&&hit| hit).count();

    let (machine, cycles) = (machine.name(), HumanCount(passed.cycles));
    let mut text = format!("{name} of {machine} passes with seed {seed}\ncycles: {cycles}\n");
    text.extend(passed.kernels.map(|kernels| format!("kernels: {kernels}\n")));
    if !points.is_empty() {
        text += &format!("cover points: {covered} of {} hit\n", points.len());
    }
    let json = json!({
        "module": name,
        "seed": seed,
        "cycles": passed.cycles,
        "kernels": passed.kernels,
        "covered": covered,
        "cover_points": points.len(),
    });
    Reply::new(text, json)
}
