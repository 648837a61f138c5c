//! Area and timing, as text and as JSON.

use heddle_gpu::table::Table;
use heddle_synth::{Cells, Implementation, Synthesis};
use serde_json::{Value, json};

/// The area, by unit and in all.
pub fn synthesis(&Synthesis { target, ref cells, ref units, .. }: &Synthesis) -> (String, Value) {
    let figures = |cells: &Cells| target.figures(cells).into_iter();
    let object = |cells| Value::from_iter(figures(cells));
    let counts = |cells| figures(cells).map(|(_, count)| count.to_string());

    let headings: Vec<_> = figures(cells).map(|(name, _)| format!(">{name}")).collect();
    let headings = ["unit", ">count"].into_iter().chain(headings.iter().map(String::as_str));
    let mut table = Table::new(&headings.collect::<Vec<_>>());
    let mut listed = Vec::new();
    for unit in units {
        let name = unit.module.strip_prefix("heddle_").unwrap_or(&unit.module);
        let label = format!("{}{name}", "  ".repeat(unit.depth));
        table.row([label, unit.instances.to_string()].into_iter().chain(counts(&unit.cells)));
        let mut json = object(&unit.cells);
        json["name"] = json!(name);
        json["depth"] = json!(unit.depth);
        json["instances"] = json!(unit.instances);
        listed.push(json);
    }
    let total = if units.is_empty() { "total" } else { "total, optimised across units" };
    table.row([total.to_owned(), String::new()].into_iter().chain(counts(cells)));

    let mut json = object(cells);
    json["target"] = json!(target.name());
    json["units"] = json!(listed);
    json["fmax_mhz"] = Value::Null;
    (table.to_string(), json)
}

/// The same, and then the share of the part, the critical path and the clock rate.
pub fn implementation(routed: &Implementation) -> (String, Value) {
    let (mut text, mut json) = synthesis(&routed.synthesis);
    let round = |number: f64| (number * 100.0).round() / 100.0;

    let mut table = Table::new(&["resource", ">used", ">of", ">share"]);
    for usage in &routed.usage {
        let (name, used, available) = (resource(&usage.resource), usage.used, usage.available);
        let share = format!("{:.1}%", 100.0 * used as f64 / available as f64);
        table.row([name.to_owned(), used.to_string(), available.to_string(), share]);
        json["usage"][name] = json!({ "used": used, "available": available });
    }
    text += &format!("\n{table}");

    let mut table = Table::new(&[">ns", ">in wires", "critical path", "Verilog"]);
    let mut steps = Vec::new();
    for step in &routed.critical_path {
        let times = [step.arrival_ns, step.routing_ns].map(|ns| format!("{ns:.2}"));
        let source = step.source.clone().unwrap_or_default();
        table.row(times.into_iter().chain([step.name.clone(), source]));
        steps.push(json!({
            "name": step.name,
            "source": step.source,
            "arrival_ns": round(step.arrival_ns),
            "routing_ns": round(step.routing_ns),
        }));
    }
    text += &format!("\n{table}\n");

    let mut clocks = Vec::new();
    for clock in &routed.clocks {
        let (name, fmax, target) = (&clock.name, clock.fmax_mhz, clock.target_mhz);
        let verdict = if fmax >= target { "meets" } else { "misses" };
        text += &format!("{name}: {fmax:.1} MHz, which {verdict} the target of {target:.1} MHz\n");
        clocks.push(json!({ "name": name, "fmax_mhz": round(fmax), "target_mhz": round(target) }));
    }
    json["critical_path"] = json!(steps);
    json["clocks"] = json!(clocks);
    json["fmax_mhz"] = json!(routed.fmax_mhz().map(round));
    json["meets_timing"] = json!(routed.meets_timing());
    (text, json)
}

/// The report's name for one of nextpnr's resources.
fn resource(name: &str) -> &str {
    match name {
        "TRELLIS_COMB" => "lut4",
        "TRELLIS_FF" => "ff",
        "TRELLIS_RAMW" => "lut_ram",
        "TRELLIS_IO" => "pins",
        "DP16KD" => "bram",
        "MULT18X18D" => "dsp",
        "EHXPLLL" => "pll",
        "DCCA" => "clock_buffers",
        other => other,
    }
}
