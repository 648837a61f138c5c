//! `heddle synth`: the area of the GPU or of one module, and how fast it runs.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_gpu::InputError;
use heddle_runtime::read_text;
use heddle_synth::{
    Error, Part, Placement, Sources, Target, implement, in_temporary_folder, map_to_library,
    synthesize,
};
use serde_json::json;

use super::area;
use super::board::{self, Choice, Mounted};
use super::machine::Machine;
use super::progress::Stages;
use super::replace::Replace;
use super::reply::{Reply, Status};

/// The clock rates, in MHz, that make sense as a target.
const RATES: std::ops::RangeInclusive<f64> = 1.0..=1000.0;

#[derive(clap::Args)]
#[command(mut_arg("board", |option| {
    let help = board::help("Synthesize the GPU in its shell, for the FPGA of this board");
    option.help(help).conflicts_with_all(["module", "target", "route", "liberty"])
}))]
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
    /// Map it to the standard cells of this library instead, for its area and delay there
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target", "route"])]
    liberty: Option<PathBuf>,
    #[command(flatten)]
    board: Choice,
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
    arguments.out.iter().try_for_each(|out| arguments.replace.spare(out))?;
    let mut stages = Stages::new("building the GPU");
    let tell = &mut |step: &str| stages.show(step);
    if let Some(mounted) = arguments.board.mount(machine, None)? {
        return for_board(arguments, &mounted, tell);
    }
    let config = machine.config()?;
    let library = arguments.liberty.as_deref().map(read_text).transpose()?;
    let design = arguments.replace.module(&config, module.as_deref())?;
    let sources = Sources::of(&design);

    let (text, mut json) = in_folder(arguments, |folder| {
        if let Some(library) = &library {
            return Ok(area::standard_cells(&map_to_library(&sources, library, folder, tell)?));
        }
        if !route {
            return Ok(area::synthesis(&synthesize(&sources, target, folder, tell)?));
        }
        let mut placement = Placement::new(Part::ecp5_85f(), arguments.mhz);
        placement.seed = arguments.seed;
        Ok(area::implementation(&implement(&sources, &placement, folder, tell)?))
    })?;
    json["top"] = json!(sources.top);
    let target = arguments.liberty.as_ref().map_or(target.name().into(), |it| it.to_string_lossy());
    let title = format!("{} of {}, for {target}", sources.top, machine.name());
    let mut reply = Reply::new(format!("{title}\n\n{text}"), json);
    arguments.replace.report(&config, &mut reply)?;
    Ok(reply)
}

/// The area of all that goes on a board. For a part that `heddle bitstream` cannot route, it says
/// whether that fits.
fn for_board(
    arguments: &Arguments,
    mounted: &Mounted,
    tell: &mut dyn FnMut(&str),
) -> Result<Reply, InputError> {
    let (system, part) = (&mounted.system, mounted.system.board().part());
    let sources = system.sources(&arguments.replace.gpu(system.config())?);
    let synthesis =
        in_folder(arguments, |folder| synthesize(&sources, part.target(), folder, tell))?;
    let (mut text, mut json) = area::synthesis(&synthesis);
    json["top"] = json!(sources.top);
    mounted.describe(&mut json);
    let mut lacking = Vec::new();
    if let Some(capacity) = part.capacity() {
        let table;
        (table, json["usage"], lacking) = area::fit(&synthesis, &capacity);
        text += &format!("\n{table}");
    }
    let mut reply = Reply::new(format!("{}\n\n{text}", mounted.title), json);
    arguments.replace.report(system.config(), &mut reply)?;
    if !lacking.is_empty() {
        let message =
            format!("the design does not fit: the {part} has too few {}", lacking.join(" and "));
        reply.fail(Status::Failure, message, json!({ "kind": "fit" }));
    }
    Ok(reply)
}

/// Does `work` in the folder of `--out`, or else in one that is then removed.
fn in_folder<T>(
    arguments: &Arguments,
    work: impl FnOnce(&Path) -> Result<T, Error>,
) -> Result<T, InputError> {
    let result = match &arguments.out {
        Some(folder) => work(folder),
        None => in_temporary_folder(work),
    };
    Ok(result?)
}
