//! The options that `run` and `exec` share: the machine, the engine, and what watches it.

use std::path::{Path, PathBuf};

use heddle_gpu::{BoardEngine, Config, Device, EngineKind, InputError, Simulation, Traffic, files};
use heddle_runtime::hardware::{Injection, RtlEngine};
use heddle_verif::bench::CUSTOM_LANE;
use indicatif::HumanCount;
use serde_json::json;

use super::choice::ChoiceOptions;
use super::machine::Machine;
use super::replace::Replace;
use super::reply::{Reply, Status};
use super::wave::{Awaited, WaveOptions};

#[derive(clap::Args)]
pub struct EngineOptions {
    #[command(flatten)]
    pub machine: Machine,
    /// What runs the kernels [default: rtl, or golden with --sanitize]
    #[arg(long, value_enum)]
    engine: Option<EngineKind>,
    /// The board's serial port, such as /dev/ttyUSB0 or COM3
    #[arg(long, value_name = "DEVICE")]
    port: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    /// Check every instruction of the RTL against the golden model
    #[arg(long)]
    lockstep: bool,
    /// Report accesses outside an allocation, uninitialised reads, races, misused barriers and shuffles, and leaks
    #[arg(long)]
    sanitize: bool,
    #[command(flatten)]
    pub wave: WaveOptions,
    /// Stop a launch after so many cycles; on the golden model, warp instructions [default: 10000000
    /// for `run`, and no limit for `exec`]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_cycles: Option<u64>,
    #[command(flatten)]
    choice: ChoiceOptions,
    /// Write each chosen launch as a job, with its memory and its results, in DIR/launch-N
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Share the SMs, or the golden model's blocks, among so many threads; no result changes [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Start the RTL in a random state, and make memory stall and reorder at random
    #[arg(long, value_name = "SEED")]
    stress: Option<u64>,
    /// Flip random bits in the register files, shared memory and caches, to try their ECC
    #[arg(long, value_name = "SEED")]
    inject: Option<u64>,
    /// The chance in each cycle that --inject hits a word
    #[arg(long, value_name = "RATE", default_value_t = 0.01, requires = "inject", value_parser = chance)]
    inject_rate: f64,
    /// How many of that word's bits it flips
    #[arg(long, value_name = "1|2", default_value_t = 1, requires = "inject", value_parser = clap::value_parser!(u8).range(1..=2))]
    inject_bits: u8,
    /// Show each launch's counters too
    #[arg(long)]
    pub counters: bool,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("it must be from 0 to 1")
}

/// Makes the folder, unless it has the jobs of an earlier run.
fn prepare_capture(folder: &Path) -> Result<(), InputError> {
    files::create_folder(folder)?;
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    match entries.find(|entry| entry.file_name().as_encoded_bytes().starts_with(b"launch-")) {
        Some(earlier) => Err(InputError::in_file(
            &earlier.path(),
            "this is from an earlier capture; remove it, or choose another folder",
        )),
        None => Ok(()),
    }
}

impl EngineOptions {
    fn kind(&self) -> EngineKind {
        self.engine.unwrap_or(if self.sanitize { EngineKind::Golden } else { EngineKind::Rtl })
    }

    /// What the engine counts toward `--max-cycles`.
    pub fn unit(&self) -> &'static str {
        if self.kind() == EngineKind::Golden { "instructions" } else { "cycles" }
    }

    /// The files that the options name, which no output may replace.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.machine.file().into_iter().chain(self.replace.files())
    }

    /// None if a board is to say what it is.
    pub fn config(&self, machine: &Machine) -> Result<Option<Config>, InputError> {
        let board_decides = self.kind() == EngineKind::Board && !self.machine.is_chosen();
        (!board_decides).then(|| machine.config()).transpose()
    }

    /// All but the waveform. `stress` is the seed to use if the options give none.
    pub fn simulation(&self, stress: Option<u64>) -> Simulation {
        let mut simulation = Simulation::new(self.kind());
        simulation.replacements.clone_from(&self.replace.replacements);
        (simulation.lockstep, simulation.sanitize) = (self.lockstep, self.sanitize);
        simulation.injection = self.inject.map(|seed| {
            let mut injection = Injection::new(seed, self.inject_rate);
            injection.double = self.inject_bits == 2;
            injection
        });
        let can_share = matches!(self.kind(), EngineKind::Rtl | EngineKind::Golden);
        let cores = std::thread::available_parallelism().ok().filter(|_| can_share);
        simulation.threads = self.threads.map_or(cores.map_or(1, usize::from), usize::from);
        simulation.choice.insert(self.choice.choice()).capture.clone_from(&self.capture);
        simulation.port.clone_from(&self.port);
        let takes_stress = matches!(self.kind(), EngineKind::Rtl | EngineKind::Verilator);
        simulation.stress = self.stress.or(stress.filter(|_| takes_stress));
        simulation
    }

    /// `max_cycles` is the limit to use if the options give none.
    pub fn open(
        &self,
        simulation: &Simulation,
        config: Option<&Config>,
        awaited: Option<&Awaited>,
        max_cycles: u64,
    ) -> Result<Device, InputError> {
        self.capture.iter().try_for_each(|folder| prepare_capture(folder))?;
        let mut device = match (config, awaited) {
            (Some(config), Some(awaited)) => awaited.open(simulation, config)?,
            (Some(config), None) => simulation.open(config)?,
            (None, Some(_)) => return Err(InputError::new("a board has no waveform")),
            (None, None) => simulation.open_board()?,
        };
        device.set_max_cycles(self.max_cycles.unwrap_or(max_cycles));
        Ok(device)
    }

    /// Closes the device, and adds what it has to tell. `is_whole` says that nothing cut the run short.
    pub fn close(
        &self,
        device: Device,
        is_whole: bool,
        reply: &mut Reply,
    ) -> Result<(), InputError> {
        self.replace.report(device.config(), reply)?;
        if let Some(traffic) = device.engine().map(BoardEngine::traffic) {
            report_traffic(reply, traffic);
        } else if device.config().custom_lanes > 0 && !self.replace.has(CUSTOM_LANE) {
            let text = "the custom lanes are Heddle's own, which only add; `--replace custom_lane=FILE.v` puts yours there\n";
            reply.preface(text, "own_custom_lanes", json!(true));
        }
        if let Some(hits) = device.engine().and_then(RtlEngine::injected) {
            let text = format!("flipped bits in {} words\n", HumanCount(hits));
            reply.preface(&text, "injected", json!(hits));
        }
        if let Some(sanitizer) = device.sanitizer() {
            report_findings(reply, sanitizer.findings(), is_whole);
        }
        if let Err(error) = device.close() {
            reply.refuse(&InputError::new(error.to_string()));
        }
        Ok(())
    }
}

/// What to call a machine that a board has described.
pub fn preset_of(config: &Config) -> &'static str {
    let is_it = |name: &&str| Config::preset(name).as_ref() == Some(config);
    Config::PRESETS.iter().copied().find(is_it).unwrap_or("a custom machine")
}

fn report_traffic(reply: &mut Reply, traffic: Traffic) {
    let Traffic { bytes_sent, bytes_received, retries, .. } = traffic;
    let [sent, received] = [bytes_sent, bytes_received].map(HumanCount);
    let text = format!("serial link: {sent} bytes sent, {received} received, retries: {retries}\n");
    let json =
        json!({ "bytes_sent": bytes_sent, "bytes_received": bytes_received, "retries": retries });
    reply.preface(&text, "link", json);
}

fn report_findings(reply: &mut Reply, findings: &[heddle_gpu::Finding], is_whole: bool) {
    let mut list = Vec::new();
    for finding in findings {
        let (file, line) = finding.line.clone().unzip();
        let details = json!({
            "kind": finding.mistake.name(),
            "message": finding.message,
            "source_file": file,
            "source_line": line,
            "count": finding.count,
        });
        reply.fail(Status::Failure, finding.to_string(), details.clone());
        list.push(details);
    }
    let text = if findings.is_empty() && is_whole { "the sanitizer found nothing\n" } else { "" };
    reply.preface(text, "findings", list.into());
}
