//! `heddle info`: a configuration, Heddle's limits and the tools that it finds.

use heddle_gpu::{DEFAULT_MAX_CYCLES, InputError};
use heddle_isa::{WARP_SIZE, abi};
use heddle_runtime::MAX_FILE_BYTES;
use heddle_runtime::tools::Tool;
use rayon::prelude::*;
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
        ("axi_data_bits", json!(8 * config.beat_bytes())),
    ];
    let limits = vec![
        ("block_threads", json!(abi::MAX_BLOCK_THREADS.min(config.warps * WARP_SIZE))),
        ("thread_registers", json!(config.thread_registers())),
        ("device_memory_bytes", json!(config.device_bytes())),
        ("file_bytes", json!(MAX_FILE_BYTES)),
        ("default_max_cycles", json!(DEFAULT_MAX_CYCLES)),
    ];
    for (title, entries) in [("derived", derived), ("limits", limits)] {
        text += &format!("\n# {title}\n");
        let mut object = Map::new();
        for (key, value) in entries {
            text += &format!("#   {key:<21}{value}\n");
            object.insert(key.to_owned(), value);
        }
        json[title] = object.into();
    }
    describe_tools(&mut text, &mut json);
    Ok(Reply::new(text, json))
}

fn describe_tools(text: &mut String, json: &mut Value) {
    *text += "\n# tools\n";
    let searches: Vec<_> = Tool::ALL.par_iter().map(|&tool| (tool, tool.search())).collect();
    for (tool, search) in searches {
        let (name, found) = (tool.name(), search.as_ref().ok());
        let version = found.and_then(|found| found.version.as_deref());
        let shown = match &search {
            Ok(found) => format!("{:<9}{}", version.unwrap_or("unknown"), found.path.display()),
            Err(missing) => missing.to_string(),
        };
        // A line break in a path would end the comment.
        *text += &format!("#   {name:<21}{}\n", shown.replace(char::is_control, " "));
        json["tools"][name] = json!(found.map(|found| found.path.to_string_lossy()));
        let problem = search.as_ref().err().map(ToString::to_string);
        json["tool_versions"][name] =
            json!({ "version": version, "minimum": tool.minimum(), "problem": problem });
    }
}
