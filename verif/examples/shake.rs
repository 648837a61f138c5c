//! Runs random kernels on the RTL, in lockstep with the golden model, until one fails.
//!
//! ```text
//! cargo run -p heddle-verif --example shake -- PRESET|FILE|random FIRST LAST [WAVE.vcd]
//! ```
//!
//! The first seed also draws the memory's timing and the RTL's initial state. Each kernel inherits
//! what the last one left, so the same command repeats a failure exactly and a later FIRST may not.

use std::error::Error;
use std::process::ExitCode;

use heddle_isa::control::Counter;
use heddle_isa::{Config, disassemble};
use heddle_runtime::Device;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_verif::Lockstep;
use heddle_verif::generate::{Case, random_config};

const USAGE: &str = "usage: shake PRESET|FILE|random FIRST LAST [WAVE.vcd]";
/// How many seeds share a random machine, which takes longer to build than a kernel to run.
const SEEDS_PER_MACHINE: u64 = 200;
/// Far more than any of these kernels needs, so that only a hang reaches it.
const MAX_CYCLES: u64 = 20_000_000;

fn main() -> ExitCode {
    shake().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::from(2)
    })
}

fn shake() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [machine, first, last, wave @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let (Ok(mut first), Ok(last)) = (first.parse::<u64>(), last.parse::<u64>()) else {
        return Err(USAGE.into());
    };
    let fixed = match Config::preset(machine) {
        None if machine != "random" => {
            let text = heddle_runtime::read_text(machine.as_ref())?;
            Some(Config::from_toml(&text).map_err(|error| format!("{machine}:{error}"))?)
        }
        preset => preset,
    };
    while first <= last {
        let number = first / SEEDS_PER_MACHINE;
        let (config, until) = match &fixed {
            Some(config) => (config.clone(), last),
            None => (random_config(number), last.min((number + 1) * SEEDS_PER_MACHINE - 1)),
        };
        if !run(&config, first, until, wave.first())? {
            println!("to repeat it: shake {machine} {first} {until}");
            return Ok(ExitCode::FAILURE);
        }
        first = until + 1;
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether all these seeds pass on one machine.
fn run(
    config: &Config,
    first: u64,
    last: u64,
    wave: Option<&String>,
) -> Result<bool, Box<dyn Error>> {
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(config)));
    options.initial_state = Some(first);
    options.dram.stress = Some(first);
    options.wave = wave.map(Into::into);
    let in_context = |error: &dyn Error| format!("{error}\nin this machine:\n{}", config.to_toml());
    let design = heddle_rtl::gpu(config).map_err(|error| in_context(&error))?;
    let engine = RtlEngine::new(&design, config, options).map_err(|error| in_context(&error))?;
    let mut device = Device::new(Box::new(engine));
    device.set_max_cycles(MAX_CYCLES);

    let mut totals = [(Counter::WarpInstructions, 0), (Counter::Cycles, 0)];
    for seed in first..=last {
        let case = Case::new(seed, config);
        match case.run(&mut device) {
            Ok(run) => {
                for (counter, total) in &mut totals {
                    *total += run.report.outcome.counters.get(*counter).unwrap_or(0);
                }
            }
            Err(error) => {
                let path = std::env::temp_dir().join(format!("shake-{seed}.hasm"));
                let listing = format!("// {:?}\n{}", case.shape(), disassemble(&case.program()));
                std::fs::write(&path, listing)?;
                std::fs::write(path.with_extension("toml"), config.to_toml())?;
                println!("{error}\n{:?}", case.shape());
                println!("the kernel is in {}, and its machine beside it", path.display());
                device.close()?;
                return Ok(false);
            }
        }
    }
    let [(_, instructions), (_, cycles)] = totals;
    println!("seeds {first} to {last} pass: {instructions} warp instructions in {cycles} cycles");
    device.close()?;
    Ok(true)
}
