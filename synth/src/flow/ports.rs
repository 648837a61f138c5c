//! Puts flip-flops in place of a mapped design's pins.
//!
//! A module may then have more ports than the part has pins, and the paths through its ports are
//! timed as they would be between registers of a larger design. This is done after Yosys, which
//! would remove such flip-flops or merge them into the module; nextpnr keeps what it is given.

use serde_json::{Map, Value, json};

/// The one port that keeps its pin.
const CLOCK: &str = "clk";

/// Changes a module of Yosys's JSON. Gives nothing if it is not one.
pub(super) fn register(module: &mut Value) -> Option<()> {
    let mut ports = std::mem::take(module.get_mut("ports")?.as_object_mut()?);
    let clock = match ports.remove(CLOCK) {
        Some(clock) => clock,
        None => json!({ "direction": "input", "bits": [last_net(module.get("netnames")?)? + 1] }),
    };
    let cells = module.get_mut("cells")?.as_object_mut()?;
    for (name, port) in &ports {
        for (index, net) in port["bits"].as_array()?.iter().enumerate() {
            let mut connections = json!({ "CLK": clock["bits"], "DI": [net] });
            if port["direction"] == "input" {
                connections["Q"] = json!([net]);
            }
            let cell = json!({
                "type": "TRELLIS_FF",
                // Without the space it would be read as a number.
                "parameters": { "CEMUX": "1 " },
                "port_directions": { "CLK": "input", "DI": "input", "Q": "output" },
                "connections": connections,
            });
            cells.insert(format!("{name}[{index}]$port"), cell);
        }
    }
    module["ports"] = Map::from_iter([(CLOCK.to_owned(), clock)]).into();
    Some(())
}

/// The highest number that a net has. Those of 0 and 1 are never given out.
pub(super) fn last_net(names: &Value) -> Option<u64> {
    let nets = names.as_object()?.values().filter_map(|name| name["bits"].as_array()).flatten();
    Some(nets.filter_map(Value::as_u64).max().unwrap_or(1))
}
