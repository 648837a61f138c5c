//! `heddle run`: a job on an engine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use heddle_gpu::{
    BoardEngine, Config, DEFAULT_MAX_CYCLES, EngineKind, InputError, Job, Simulation, Traffic,
};
use heddle_runtime::hardware::{Injection, RtlEngine};
use indicatif::HumanCount;
use serde_json::json;

use super::machine::Machine;
use super::replace::Replace;
use super::reply::Reply;
use super::results::Results;
use super::wave::WaveOptions;
use super::{files, progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,
    #[command(flatten)]
    machine: Machine,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t)]
    engine: EngineKind,
    /// The board's serial port, such as /dev/ttyUSB0 or COM3
    #[arg(long, value_name = "DEVICE")]
    port: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    /// Check every instruction of the RTL against the golden model
    #[arg(long)]
    lockstep: bool,
    /// Write every buffer to this folder, as NAME.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    wave: WaveOptions,
    /// Stop a launch after so many cycles; on the golden model, warp instructions
    #[arg(
        long,
        value_name = "N",
        default_value_t = DEFAULT_MAX_CYCLES,
        value_parser = clap::value_parser!(u64).range(1..),
    )]
    max_cycles: u64,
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
    /// Keep short branches, instead of guarding their instructions
    #[arg(long)]
    no_predicate: bool,
    /// Show each launch's counters too
    #[arg(long)]
    counters: bool,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("it must be from 0 to 1")
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let spinner = progress::spinner("compiling the kernels");
    let started = Instant::now();
    let mut job = Job::read(&arguments.job)?;
    job.set_predication(!arguments.no_predicate);
    let machine = arguments.machine.or(job.config());
    let board_decides = arguments.engine == EngineKind::Board && !arguments.machine.is_chosen();
    let chosen = (!board_decides).then(|| machine.config()).transpose()?;
    chosen.iter().try_for_each(|config| job.check(config))?;
    let inputs: Vec<_> =
        job.inputs().chain(arguments.machine.file()).chain(arguments.replace.files()).collect();
    let wave = arguments.wave.prepare(&job, &inputs)?;
    prepare_outputs(arguments, &job, &inputs)?;

    spinner.set_message("building the GPU");
    let mut simulation = Simulation::new(arguments.engine);
    simulation.replacements.clone_from(&arguments.replace.replacements);
    simulation.engine = simulation.engine_in_use();
    simulation.lockstep = arguments.lockstep;
    simulation.wave = wave;
    simulation.injection = arguments.inject.map(|seed| {
        let mut injection = Injection::new(seed, arguments.inject_rate);
        injection.double = arguments.inject_bits == 2;
        injection
    });
    simulation.port.clone_from(&arguments.port);
    let takes_stress = matches!(arguments.engine, EngineKind::Rtl | EngineKind::Verilator);
    simulation.stress = arguments.stress.or(job.stress().filter(|_| takes_stress));
    let mut device = chosen.map_or_else(|| simulation.open_board(), |it| simulation.open(&it))?;
    let config = device.config().clone();
    device.set_max_cycles(arguments.max_cycles);
    let build = started.elapsed();

    let unit = if arguments.engine == EngineKind::Golden { "instructions" } else { "cycles" };
    let report = job.run(&mut device, &mut |it| progress::launch(&spinner, it, unit))?;
    let results = Results {
        report: &report,
        config: &config,
        machine: if board_decides { preset_of(&config).to_owned() } else { machine.name() },
        simulation: &simulation,
        build,
        simulate: started.elapsed() - build,
    };
    let mut reply = results.reply(arguments.counters);
    arguments.replace.report(&config, &mut reply)?;
    if let Some(traffic) = device.engine().map(BoardEngine::traffic) {
        report_traffic(&mut reply, traffic);
    }
    if let Some(hits) = device.engine().and_then(RtlEngine::injected) {
        reply.preface(
            &format!("flipped bits in {} words\n", HumanCount(hits)),
            "injected",
            json!(hits),
        );
    }
    if let Err(error) = device.close() {
        reply.refuse(&InputError::new(error.to_string()));
    }
    if let Some(out) = &arguments.out {
        for buffer in &report.buffers {
            if let Err(error) = buffer.array.write(&buffer_path(out, &buffer.name)) {
                reply.refuse(&error);
            }
        }
    }
    Ok(reply)
}

fn preset_of(config: &Config) -> &'static str {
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

fn buffer_path(out: &Path, name: &str) -> PathBuf {
    out.join(format!("{name}.npy"))
}

/// Finds what would go wrong with the output before the simulation, not after it.
fn prepare_outputs(arguments: &Arguments, job: &Job, inputs: &[&Path]) -> Result<(), InputError> {
    let Some(out) = &arguments.out else { return Ok(()) };
    let mut folded = HashMap::new();
    for name in job.buffer_names() {
        files::keep_inputs(&buffer_path(out, name), inputs.iter().copied())?;
        // The usual file systems of macOS and Windows ignore case.
        if let Some(other) = folded.insert(name.to_lowercase(), name)
            && cfg!(any(windows, target_os = "macos"))
        {
            let message = format!("buffers `{other}` and `{name}` would be one file; rename one");
            return Err(InputError::in_file(&arguments.job, message));
        }
    }
    files::create_folder(out)
}
