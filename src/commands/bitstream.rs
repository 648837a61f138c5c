//! `heddle bitstream`: the GPU in its shell, from Verilog to a file for a board.

use std::path::PathBuf;

use heddle_gpu::InputError;
use heddle_synth::Implementation;
use serde_json::json;

use super::area;
use super::board::Choice;
use super::machine::Machine;
use super::progress::Stages;
use super::replace::Replace;
use super::reply::{Reply, Status};

#[derive(clap::Args)]
#[command(mut_arg("board", |board| board.required(true)), mut_arg("config", |config| {
    config.help("The machine: a preset or a TOML file [default: the board's own]")
}))]
pub struct Arguments {
    #[command(flatten)]
    board: Choice,
    /// The folder for the bitstream, the Verilog, the netlist, the logs and the reports
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The clock rate; the nearest that the PLL can make is used [default: the board's own]
    #[arg(long)]
    mhz: Option<f64>,
    /// The placer's seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let &Arguments { ref board, ref out, mhz, seed, ref machine, ref replace } = arguments;
    replace.spare(out)?;
    let mut stages = Stages::new("building the GPU");
    let mounted = board.mount(machine, mhz)?.expect("--board is required");
    let (system, board) = (&mounted.system, mounted.system.board());
    if board.part().needs_vivado() {
        return Err(InputError::new(format!(
            "Heddle has no open tools for the {} of {}; `heddle export --board` writes a project for Vivado",
            board.part(),
            board.name()
        )));
    }
    let sources = system.sources(&replace.gpu(system.config())?);
    let mut placement = system.placement();
    placement.seed = seed;
    let routed = heddle_synth::implement(&sources, &placement, out, &mut |step| stages.show(step))?;

    let (report, mut json) = area::implementation(&routed);
    let mut text = format!("{}\n\n{report}", mounted.title);
    let bitstream = routed.bitstream.as_ref().map(|path| path.to_string_lossy());
    let load = bitstream.as_ref().map(|path| {
        let which = board.loader().into_iter().flat_map(|name| ["--board", name]);
        let words = ["openFPGALoader"].into_iter().chain(which).chain([&**path]);
        let load = shlex::try_join(words).unwrap_or_default();
        text += &format!("\nwrote {path}; load it with\n    {load}\n");
        load
    });
    mounted.describe(&mut json);
    json["seed"] = json!(seed);
    json["bitstream"] = json!(bitstream);
    json["load"] = json!(load);

    let mut reply = Reply::new(text, json);
    replace.report(system.config(), &mut reply)?;
    if !routed.meets_timing() {
        let message = format!("timing is not met, so there is no bitstream: {}", miss(&routed));
        reply.fail(Status::Failure, message, json!({ "kind": "timing" }));
    }
    Ok(reply)
}

/// Which part of timing is missed, and what to do.
fn miss(routed: &Implementation) -> String {
    let late_pins = routed.pin_slack_ns.filter(|&slack| slack < 0.0);
    match (routed.hold_violations, late_pins, routed.clocks.first()) {
        (0, None, Some(clock)) => format!(
            "the design reaches {:.1} MHz, and its clock is {:.1}; try another --seed, or a lower --mhz",
            clock.fmax_mhz, clock.target_mhz
        ),
        (0, Some(slack), _) => format!(
            "the SDRAM's pins are {:.1} ns late; try a lower --mhz, or `--memory bram`",
            -slack
        ),
        (paths, ..) => format!(
            "{paths} paths break a hold time, which no clock rate cures; try another --seed"
        ),
    }
}
