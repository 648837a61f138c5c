//! `heddle modules`: the components that stand alone, with their parameters, ports and latency.

use heddle_gpu::table::Table;
use heddle_gpu::{Config, InputError};
use heddle_hdl::{Design, Direction, PortInfo};
use heddle_rtl::Component;
use heddle_synth::verilog_ports;
use serde_json::{Map, Value, json};

use super::machine::Machine;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only this component
    #[arg(value_name = "MODULE")]
    module: Option<String>,
    #[command(flatten)]
    machine: Machine,
}

pub fn run(Arguments { module, machine }: &Arguments) -> Result<Reply, InputError> {
    let config = machine.config()?;
    let gpu = heddle_gpu::design(&config)?;
    let components = match module {
        Some(name) => vec![component(&gpu, name)?],
        None => Component::of(&config),
    };
    let (texts, list): (Vec<_>, Vec<_>) =
        components.into_iter().map(|component| describe(component, &gpu, &config)).unzip();
    Ok(Reply::new(texts.join("\n"), json!({ "modules": list })))
}

fn describe(component: Component, gpu: &Design, config: &Config) -> (String, Value) {
    let (name, summary, timing) = (component.name(), component.summary(), component.timing());
    let keys = component.parameters(config);
    let values = json!(config);
    let settings = keys.iter().map(|key| format!("{key}={}", values[key]).replace('"', ""));
    let settings =
        if keys.is_empty() { "none".to_owned() } else { Vec::from_iter(settings).join(" ") };
    let latency = match component.latency(config) {
        Some(0) => "combinational".to_owned(),
        Some(1) => "1 cycle".to_owned(),
        Some(cycles) => format!("{cycles} cycles"),
        None => "as long as the kernel takes".to_owned(),
    };
    let mut text =
        format!("{name}: {summary}\n  parameters: {settings}\n  latency: {latency}, {timing}\n");

    let mut sizes = Vec::new();
    for (name, design) in component.sizes(gpu) {
        let (instances, ports) = (gpu.instances_of(&name), verilog_ports(&design.modules()[0]));
        let mut table = Table::new(&["port", "direction", ">width"]);
        for port in &ports {
            table.row([port.name.clone(), direction(port).to_owned(), port.width.to_string()]);
        }
        text += &format!("  {name}, {}:\n", place(&instances));
        text.extend(table.to_string().lines().map(|line| format!("    {line}\n")));
        let port = |it: &PortInfo| json!({ "name": it.name, "direction": direction(it), "width": it.width });
        let ports = Vec::from_iter(ports.iter().map(port));
        sizes.push(json!({ "name": name, "instances": instances, "ports": ports }));
    }
    let mut json = sizes.remove(0);
    json["summary"] = json!(summary);
    json["parameters"] =
        Map::from_iter(keys.iter().map(|key| (key.clone(), values[key].clone()))).into();
    json["latency"] = json!(component.latency(config));
    json["timing"] = json!(timing);
    json["other_sizes"] = sizes.into();
    (text, json)
}

fn direction(port: &PortInfo) -> &'static str {
    if port.direction == Direction::Input { "input" } else { "output" }
}

/// Where a module's instances are, in a few words.
pub fn place(instances: &[String]) -> String {
    match instances {
        [top] if top.is_empty() => "the top module".to_owned(),
        [first, _, _, ..] => format!("at {first} and {} more", instances.len() - 1),
        few => format!("at {}", few.join(" and ")),
    }
}

/// A module's name in the Rust, given that or its name in the Verilog.
pub fn plain(name: &str) -> &str {
    name.strip_prefix("heddle_").unwrap_or(name)
}

/// Says what to do if `name` is a module that only a machine with a tensor unit has.
fn require_tensor_unit(gpu: &Design, name: &str) -> Result<(), InputError> {
    let needs_one = ["tensor_unit", "tensor_collector", "dot_product"].contains(&plain(name));
    match needs_one && gpu.extract(plain(name)).is_none() {
        true => Err(InputError::new(
            "this machine has no tensor unit; use --config tiny-tensor, or set `tensor_lanes`",
        )),
        false => Ok(()),
    }
}

/// Any module.
pub fn extract(gpu: &Design, name: &str) -> Result<Design, InputError> {
    require_tensor_unit(gpu, name)?;
    gpu.extract(plain(name)).ok_or_else(|| {
        let modules = gpu.modules();
        let mut names: Vec<&str> = modules.iter().map(|module| &*module.name).collect();
        names.sort_unstable();
        InputError::unknown("module", name, names)
    })
}

/// The component of which `name` is a size.
pub fn component(gpu: &Design, name: &str) -> Result<Component, InputError> {
    require_tensor_unit(gpu, name)?;
    gpu.extract(plain(name)).and_then(|design| Component::named(design.name())).ok_or_else(|| {
        let sizes = Vec::from_iter(Component::ALL.iter().flat_map(|each| each.sizes(gpu)));
        InputError::unknown("component", name, sizes.iter().map(|(name, _)| &**name))
    })
}
