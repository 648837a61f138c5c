//! `heddle info`: a configuration, Heddle's limits and the tools that it finds.

use heddle_gpu::{DEFAULT_MAX_CYCLES, DEVICE_MEMORY_BYTES, InputError};
use heddle_isa::{Register, WARP_SIZE, abi};
use heddle_runtime::MAX_FILE_BYTES;
use heddle_synth::Tool;
use serde_json::{Map, Value, json};

use super::machine::Machine;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    machine: Machine,
}

/// The text is itself a configuration file: all but the keys are comments.
pub fn run(Arguments { machine }: &Arguments) -> Result<Reply, InputError> {
    let (config, base) = machine.config_and_base()?;
    let version = env!("CARGO_PKG_VERSION");
    let (name, keys) = (machine.name(), config.to_toml());
    let mut text = format!("# Heddle {version}: {name}\nbase = \"{base}\"\n{keys}");
    let mut json = json!({ "version": version, "base": base, "config": config });

    let lanes = config.sms * config.partitions * config.lanes;
    let derived = vec![
        ("fp32_lanes", json!(lanes)),
        ("peak_flop_per_cycle", json!(2 * lanes)),
        ("resident_threads", json!(config.sms * config.warps * WARP_SIZE)),
        ("axi_data_bits", json!(32 * config.banks)),
    ];
    let limits = vec![
        ("block_threads", json!(abi::MAX_BLOCK_THREADS.min(config.warps * WARP_SIZE))),
        ("thread_registers", json!(Register::COUNT)),
        ("device_memory_bytes", json!(DEVICE_MEMORY_BYTES)),
        ("file_bytes", json!(MAX_FILE_BYTES)),
        ("default_max_cycles", json!(DEFAULT_MAX_CYCLES)),
    ];
    let compilers = ["nvcc", "clang"].map(|name| (name, heddle_runtime::tools::find(name)));
    let tools = Tool::ALL.iter().map(|&tool| (tool.name(), tool.find().ok())).chain(compilers);
    let tools = tools
        .map(|(name, path)| (name, json!(path.as_ref().map(|it| it.to_string_lossy()))))
        .collect();
    for (title, entries) in [("derived", derived), ("limits", limits), ("tools", tools)] {
        text += &format!("\n# {title}\n");
        let mut object = Map::new();
        for (key, value) in entries {
            let shown = match &value {
                Value::Null => "not found".to_owned(),
                Value::String(text) => text.clone(),
                number => number.to_string(),
            };
            text += &format!("#   {key:<21}{shown}\n");
            object.insert(key.to_owned(), value);
        }
        json[title] = object.into();
    }
    Ok(Reply::new(text, json))
}
