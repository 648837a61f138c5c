//! Area and timing, as text and as JSON.

use heddle_gpu::table::Table;
use heddle_synth::{Cells, Implementation, StandardCells, Synthesis};
use serde_json::{Value, json};

/// The area, by unit and in all.
pub fn synthesis(
    &Synthesis { target, ref cells, ref units, logic_ps, .. }: &Synthesis,
) -> (String, Value) {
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
    let logic_ns = logic_ps.map(|ps| f64::from(ps) / 1000.0);
    json["logic_ns"] = json!(logic_ns);
    let depth = logic_ns.map(|ns| format!("\nlongest path before routing: about {ns:.1} ns\n"));
    (table.to_string() + &depth.unwrap_or_default(), json)
}

/// The same, and then the share of the part, the critical path and the clock rate.
pub fn implementation(routed: &Implementation) -> (String, Value) {
    let (mut text, mut json) = synthesis(&routed.synthesis);
    let round = |number: f64| (number * 100.0).round() / 100.0;

    let table;
    (table, json["usage"]) =
        usage(routed.usage.iter().map(|it| (&*it.resource, it.used, it.available)));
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
    if let Some(slack) = routed.pin_slack_ns {
        text += &format!("the SDRAM's pins: {slack:.1} ns to spare\n");
    }
    if routed.hold_violations > 0 {
        text += &format!("{} paths break a hold time\n", routed.hold_violations);
    }
    json["pin_slack_ns"] = json!(routed.pin_slack_ns.map(round));
    json["hold_violations"] = json!(routed.hold_violations);
    json["critical_path"] = json!(steps);
    json["clocks"] = json!(clocks);
    json["fmax_mhz"] = json!(routed.fmax_mhz().map(round));
    json["meets_timing"] = json!(routed.meets_timing());
    (text, json)
}

/// How much of a part's `capacity` a design takes, and what it has too little of.
pub fn fit(
    &Synthesis { target, ref cells, .. }: &Synthesis,
    capacity: &Cells,
) -> (String, Value, Vec<&'static str>) {
    let mut taken = *cells;
    taken.luts = target.luts_with_ram(cells);
    let pairs = target.figures(&taken).into_iter().zip(target.figures(capacity));
    let rows = pairs.filter(|(_, (_, available))| *available > 0);
    let rows = Vec::from_iter(rows.map(|((name, used), (_, available))| (name, used, available)));
    let (text, json) = usage(rows.iter().copied());
    (
        text,
        json,
        rows.iter().filter(|(_, used, available)| used > available).map(|row| row.0).collect(),
    )
}

/// The cells of a library that a design takes, and then its area and its delay.
pub fn standard_cells(mapped: &StandardCells) -> (String, Value) {
    let StandardCells { cells, area, flip_flop_area, delay_ns, memories, memory_bits, .. } = mapped;
    let mut table = Table::new(&["cell", ">count"]);
    cells.iter().for_each(|(name, count)| table.row([name.clone(), count.to_string()]));
    let text = format!(
        "{table}\narea: {area:.0} in the library's unit, of which {flip_flop_area:.0} is flip-flops\n\
         longest path: {delay_ns:.2} ns through gates, without wires or flip-flops\n\
         left as macros: {memories} memories of {memory_bits} bits in all\n"
    );
    let json = json!({
        "target": "liberty",
        "cells": cells,
        "area": area,
        "flip_flop_area": flip_flop_area,
        "delay_ns": delay_ns,
        "memories": memories,
        "memory_bits": memory_bits,
    });
    (text, json)
}

/// A table of how many of each resource are used, and how many there are.
fn usage<'a>(rows: impl Iterator<Item = (&'a str, u64, u64)>) -> (String, Value) {
    let (mut table, mut json) = (Table::new(&["resource", ">used", ">of", ">share"]), json!({}));
    for (name, used, available) in rows {
        let share = format!("{:.1}%", 100.0 * used as f64 / available as f64);
        table.row([name.to_owned(), used.to_string(), available.to_string(), share]);
        json[name] = json!({ "used": used, "available": available });
    }
    (table.to_string(), json)
}
