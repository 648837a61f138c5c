//! `heddle occupancy`: what an SM holds of a kernel, and what would change that.

use heddle_gpu::table::Table;
use heddle_gpu::{Config, InputError};
use heddle_isa::{Occupancy, Register, WARP_SIZE, abi};
use serde_json::{Value, json};

use super::machine::Machine;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// Threads a block
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=abi::MAX_BLOCK_THREADS as i64))]
    block: u32,
    /// Registers a thread, as `heddle compile` reports them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=Register::COUNT as i64))]
    registers: u32,
    /// Shared memory a block, static and dynamic
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    #[command(flatten)]
    machine: Machine,
}

/// A range of one of the three numbers, in which the SM holds the same.
struct Step {
    from: u32,
    to: u32,
    held: Occupancy,
}

/// `values` are the ends of ranges, of which the first starts at `least`.
fn steps(
    least: u32,
    values: impl Iterator<Item = u32>,
    occupancy: impl Fn(u32) -> Occupancy,
) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (to, held) in values.map(|value| (value, occupancy(value))) {
        match steps.last_mut() {
            Some(last) if last.held == held => last.to = to,
            last => {
                let from = last.map_or(least, |last| last.to + 1);
                steps.push(Step { from, to, held });
            }
        }
    }
    steps
}

fn share(config: &Config, held: Occupancy) -> f64 {
    f64::from(held.warps) / config.warps as f64
}

fn describe(config: &Config, held: Occupancy) -> Value {
    let Occupancy { blocks, warps, limit } = held;
    json!({ "blocks": blocks, "warps": warps, "occupancy": share(config, held), "limit": limit.key() })
}

fn table(config: &Config, heading: &str, steps: &[Step], given: u32) -> Table {
    let mut table = Table::new(&["", heading, ">blocks", ">warps", ">occupancy", "limit", ""]);
    for &Step { from, to, held } in steps {
        table.row([
            if (from..=to).contains(&given) { ">" } else { "" }.to_owned(),
            if from == to { to.to_string() } else { format!("{from} to {to}") },
            held.blocks.to_string(),
            held.warps.to_string(),
            format!("{:.0}%", 100.0 * share(config, held)),
            held.limit.to_string(),
            "#".repeat((24.0 * share(config, held)).round() as usize),
        ]);
    }
    table
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let &Arguments { block, registers, shared, ref machine } = arguments;
    let config = &machine.config()?;
    if registers > config.thread_registers() {
        let (name, most) = (machine.name(), config.thread_registers());
        return Err(InputError::new(format!(
            "a thread of {name} has at most {most} registers, not {registers}"
        )));
    }
    let held = config.occupancy(block, registers, shared);
    let Occupancy { blocks, warps, limit } = held;
    let (name, slots, percent) = (machine.name(), config.warps, 100.0 * share(config, held));
    let mut text = match blocks {
        0 => format!("an SM of {name} has too little of its {limit} for even one such block\n"),
        _ => format!(
            "an SM of {name} holds {blocks} of these blocks, in {warps} of its {slots} warp slots: \
             {percent:.0}% occupancy, limited by {limit}\n"
        ),
    };
    let mut json = describe(config, held);

    let sizes = (WARP_SIZE as u32..=abi::MAX_BLOCK_THREADS as u32).step_by(WARP_SIZE);
    let bytes = (0..=config.shared_bytes as u32).step_by(abi::SHARED_UNIT);
    let by_block = steps(1, sizes, |it| config.occupancy(it, registers, shared));
    let by_registers =
        steps(0, 0..=config.thread_registers(), |it| config.occupancy(block, it, shared));
    let by_shared = steps(0, bytes, |it| config.occupancy(block, registers, it));
    for (key, heading, steps, given) in [
        ("by_block", "threads a block", by_block, block),
        ("by_registers", "registers a thread", by_registers, registers),
        ("by_shared", "shared bytes a block", by_shared, shared),
    ] {
        text += &format!("\n{}", table(config, heading, &steps, given));
        let step = |step: &Step| {
            let mut json = describe(config, step.held);
            (json["from"], json["to"]) = (step.from.into(), step.to.into());
            json
        };
        json[key] = steps.iter().map(step).collect();
    }
    Ok(Reply::new(text, json))
}
