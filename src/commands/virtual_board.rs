//! `heddle virtual-board`: a simulated board, behind a serial port that `--engine board` can open.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::Path;

use clap::builder::Resettable;
use heddle_fpga::{MemoryKind, Noise, VirtualBoard};
use heddle_gpu::{EngineError, InputError};
use serde_json::json;

use super::board::{Choice, Mounted};
use super::machine::Machine;
use super::progress;
use super::replace::Replace;
use super::reply::{Reply, Status};

#[derive(clap::Args)]
#[command(
    mut_arg("config", |config| {
        config.help("The machine: a preset or a TOML file [default: the board's own, or else tiny]")
    }),
    mut_arg("memory", |memory| {
        memory.requires(Resettable::Reset).help("Where global memory is [default: the board's own, or else bram]")
    })
)]
pub struct Arguments {
    #[command(flatten)]
    board: Choice,
    /// Drop or corrupt one byte in N on the line
    #[arg(long, value_name = "N")]
    noise: Option<NonZeroU32>,
    /// The seed of that noise
    #[arg(long, value_name = "N", default_value_t = 1, requires = "noise")]
    seed: u64,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
}

/// It runs until it is interrupted, so it prints the port itself, and replies only if it fails.
pub fn run(arguments: &Arguments, json: bool) -> Result<Reply, InputError> {
    let spinner = progress::spinner("building the board");
    let Arguments { board, machine, replace, .. } = arguments;
    let Mounted { system, .. } = match board.mount(machine, None)? {
        Some(mounted) => mounted,
        None => {
            let (tiny, memory) = (machine.or(Some(Path::new("tiny"))), board.memory);
            Mounted::new(
                Path::new("ulx3s-85f"),
                &tiny,
                memory.or(Some(MemoryKind::BlockRam)),
                None,
            )?
        }
    };
    let noise = arguments.noise.map(|one_in| Noise::new(one_in, arguments.seed));
    let board = VirtualBoard::start(&system, &replace.monitored(system.config())?, noise)
        .map_err(|error| InputError::new(error.to_string()))?;
    spinner.finish_and_clear();

    let port = board.port().to_string_lossy();
    let text = format!(
        "the board is running until Ctrl-C; use it with\n    heddle run JOB.toml --engine board --port {port}"
    );
    let mut started = Reply::new(text, json!({ "ok": true, "port": port }));
    replace.report(system.config(), &mut started)?;
    let line = if json { started.into_json().to_string() } else { started.into_text() };
    writeln!(io::stdout(), "{line}")
        .map_err(|error| InputError::new(format!("cannot write the output: {error}")))?;

    let mut reply = Reply::new(String::new(), json!({}));
    match board.wait() {
        Ok(()) => {}
        Err(EngineError::Host(message)) => reply.refuse(&InputError::new(message)),
        Err(error) => {
            reply.fail(Status::Failure, error.to_string(), json!({ "kind": "hardware_error" }))
        }
    }
    Ok(reply)
}
