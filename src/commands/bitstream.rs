//! `heddle bitstream`: the GPU in its shell, from Verilog to a file for a board.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_fpga::{Board, DEFAULT_MHZ, MemoryKind, System};
use heddle_gpu::InputError;
use serde_json::json;

use super::machine::Machine;
use super::reply::{Reply, Status};
use super::{area, progress};

#[derive(clap::Args)]
#[command(mut_arg("config", |config| {
    config.help("The machine: a preset or a TOML file [default: the board's own]")
}))]
pub struct Arguments {
    /// The board
    #[arg(long, value_parser = boards())]
    board: &'static Board,
    /// The folder for the bitstream, the Verilog, the netlist, the logs and the reports
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Where global memory is: 128 KB of block RAM, or 32 MB of SDRAM
    #[arg(long, default_value = MemoryKind::default().name(), value_parser = memories())]
    memory: MemoryKind,
    /// The clock rate; the nearest that the PLL can make is used
    #[arg(long, default_value_t = DEFAULT_MHZ)]
    mhz: f64,
    /// The placer's seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    #[command(flatten)]
    machine: Machine,
}

pub fn boards() -> impl TypedValueParser<Value = &'static Board> {
    PossibleValuesParser::new(Board::ALL.iter().map(|board| board.name))
        .map(|name| Board::find(&name).expect("the name is a board's"))
}

pub fn memories() -> impl TypedValueParser<Value = MemoryKind> {
    PossibleValuesParser::new(MemoryKind::ALL.iter().map(|kind| kind.name())).map(|name| {
        *MemoryKind::ALL.iter().find(|kind| kind.name() == name).expect("the name is a memory's")
    })
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let &Arguments { board, ref out, memory, mhz, seed, ref machine } = arguments;
    let spinner = progress::spinner("building the GPU");
    let machine = machine.or_preset(board.preset, board.settings);
    let config = machine.config()?;
    let system = System::new(board, &config, memory, mhz)?;
    let sources = system.sources(&heddle_gpu::design(&config)?);
    let mut placement = system.placement();
    placement.seed = seed;
    let mut tell = |step: &str| spinner.set_message(step.to_owned());
    let routed = heddle_synth::implement(&sources, &placement, out, &mut tell)
        .map_err(|error| InputError::new(error.to_string()))?;

    let (report, mut json) = area::implementation(&routed);
    let mut text = format!(
        "{} on {}, with memory in {}\n\n{report}",
        machine.name(),
        board.name,
        memory.name()
    );
    let load = routed.bitstream.as_ref().map(|bitstream| {
        let path = bitstream.to_string_lossy();
        let word = shlex::try_quote(&path).expect("the path of a file has no null in it");
        let load = format!("openFPGALoader --board {} {word}", board.loader_name);
        text += &format!("\nwrote {path}; load it with\n    {load}\n");
        load
    });
    json["board"] = json!(board.name);
    json["config"] = json!(config);
    json["memory"] = json!(memory.name());
    json["mhz"] = json!(system.mhz());
    json["seed"] = json!(seed);
    json["bitstream"] = json!(routed.bitstream.as_ref().map(|path| path.to_string_lossy()));
    json["load"] = json!(load);

    let mut reply = Reply::new(text, json);
    if let Some(fmax) = routed.fmax_mhz().filter(|_| !routed.meets_timing()) {
        let message = format!(
            "timing is not met, so there is no bitstream: the design reaches {fmax:.1} MHz, and its \
             clock is {:.1}; try another --seed, or a lower --mhz",
            system.mhz()
        );
        reply.fail(Status::Failure, message, json!({ "kind": "timing" }));
    }
    Ok(reply)
}
