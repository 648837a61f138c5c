//! `heddle synth`: the area of the GPU or of one module, and how fast it runs.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_gpu::InputError;
use heddle_synth::{Part, Placement, Sources, Target, implement, in_temporary_folder, synthesize};
use serde_json::json;

use super::machine::Machine;
use super::replace::Replace;
use super::reply::Reply;
use super::{area, progress};

/// The clock rates, in MHz, that make sense as a target.
const RATES: std::ops::RangeInclusive<f64> = 1.0..=1000.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// Synthesize only this module and those inside it
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
    /// What to map it to
    #[arg(long, default_value = Target::default().name(), value_parser = targets())]
    target: Target,
    /// Place and route it too, on an ECP5-85F, for its clock rate and critical path
    #[arg(long)]
    route: bool,
    /// The clock rate that the router aims for
    #[arg(long, default_value_t = 50.0, value_parser = rate, requires = "route")]
    mhz: f64,
    /// The placer's seed
    #[arg(long, value_name = "N", default_value_t = 1, requires = "route")]
    seed: u32,
    /// Keep the Verilog, the scripts, the logs and the netlist in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn targets() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name())).map(|name| {
        *Target::ALL.iter().find(|target| target.name() == name).expect("the name is a target's")
    })
}

fn rate(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate| RATES.contains(rate));
    rate.ok_or_else(|| format!("write a number from {} to {}", RATES.start(), RATES.end()))
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let &Arguments { ref module, ref machine, target, route, .. } = arguments;
    if route && target != Target::Ecp5 {
        let target = target.name();
        return Err(InputError::new(format!("--route needs the target `ecp5`, not `{target}`")));
    }
    let spinner = progress::spinner("building the GPU");
    let config = machine.config()?;
    let design = arguments.replace.module(&config, module.as_deref())?;
    let sources = Sources::of(&design);

    let work = |folder: &Path| {
        let mut tell = |step: &str| spinner.set_message(step.to_owned());
        if !route {
            return Ok(area::synthesis(&synthesize(&sources, target, folder, &mut tell)?));
        }
        let mut placement = Placement::new(Part::LFE5U_85F, arguments.mhz);
        placement.seed = arguments.seed;
        Ok(area::implementation(&implement(&sources, &placement, folder, &mut tell)?))
    };
    let report = arguments.out.as_deref().map_or_else(|| in_temporary_folder(work), work);
    let (text, mut json) = report.map_err(|error| InputError::new(error.to_string()))?;
    json["top"] = json!(sources.top);
    let title = format!("{} of {}, for {}", sources.top, machine.name(), target.name());
    let mut reply = Reply::new(format!("{title}\n\n{text}"), json);
    arguments.replace.report(&config, &mut reply)?;
    Ok(reply)
}
