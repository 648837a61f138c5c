//! `--board`, `--memory` and `--mhz`, which put the GPU in its shell on a board.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_fpga::{Board, MemoryKind, System};
use heddle_gpu::InputError;
use serde_json::{Value, json};

use super::machine::Machine;

/// The help of `--board`.
pub fn help(purpose: &str) -> String {
    format!("{purpose}: {} or a TOML file", Vec::from_iter(Board::names()).join(", "))
}

/// Where a command has a board, these override its file.
#[derive(clap::Args)]
pub struct Choice {
    #[arg(long, value_name = "NAME|FILE", help = help("The board"))]
    pub board: Option<PathBuf>,
    /// Where the board's global memory is [default: the board's own]
    #[arg(long, value_parser = memories(), requires = "board")]
    pub memory: Option<MemoryKind>,
}

fn memories() -> impl TypedValueParser<Value = MemoryKind> {
    PossibleValuesParser::new(MemoryKind::ALL.iter().map(|kind| kind.name())).map(|name| {
        *MemoryKind::ALL.iter().find(|kind| kind.name() == name).expect("the name is a memory's")
    })
}

/// A GPU on a board, and what to call it.
pub struct Mounted {
    pub system: System,
    pub title: String,
}

impl Choice {
    /// The system on the board that was chosen, if one was.
    pub fn mount(
        &self,
        machine: &Machine,
        mhz: Option<f64>,
    ) -> Result<Option<Mounted>, InputError> {
        self.board.as_deref().map(|name| Mounted::new(name, machine, self.memory, mhz)).transpose()
    }
}

impl Mounted {
    /// What is not given is the board's own.
    pub fn new(
        board: &Path,
        machine: &Machine,
        memory: Option<MemoryKind>,
        mhz: Option<f64>,
    ) -> Result<Self, InputError> {
        let board = Board::find(board)?;
        let (machine, memory) =
            (machine.or(Some(&board.machine())), memory.unwrap_or(board.memory()));
        let system = System::new(&board, &machine.config()?, memory, mhz.unwrap_or(board.mhz()))?;
        let title =
            format!("{} on {}, with memory in {}", machine.name(), board.name(), memory.name());
        Ok(Self { system, title })
    }

    /// Adds what it is to a command's JSON.
    pub fn describe(&self, json: &mut Value) {
        json["board"] = json!(self.system.board().name());
        json["config"] = json!(self.system.config());
        json["memory"] = json!(self.system.memory().name());
        json["mhz"] = json!(self.system.mhz());
    }
}
