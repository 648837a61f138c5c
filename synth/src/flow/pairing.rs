//! Gives each flip-flop of a Gowin netlist a look-up table of its own.
//!
//! On that part, a flip-flop's input comes only from the table beside it. nextpnr's placer does not count those
//! tables for the flip-flops that have none, so it packs the design too tightly and then scatters the cells that do
//! not fit. With a table that passes the input through, it places the two as a pair.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::ports::last_net;

/// Changes a module of Yosys's JSON. Gives nothing if it is not one.
pub(super) fn pair_flip_flops(module: &mut Value) -> Option<()> {
    let mut net = last_net(module.get("netnames")?)?;
    let cells = module.get_mut("cells")?.as_object_mut()?;
    let is = |cell: &Value, kind| cell["type"].as_str().is_some_and(|it| it.starts_with(kind));
    let tables = cells.values().filter(|cell| is(cell, "LUT"));
    let mut unpaired: HashSet<_> = tables.map(|it| it["connections"]["F"].clone()).collect();
    let mut added = Vec::new();
    for (name, cell) in cells.iter_mut().filter(|(_, cell)| is(cell, "DFF")) {
        let input = &mut cell["connections"]["D"];
        if !unpaired.remove(input) {
            net += 1;
            let table = json!({
                "type": "LUT1",
                "parameters": { "INIT": "10" },
                "port_directions": { "I0": "input", "F": "output" },
                "connections": { "I0": std::mem::replace(input, json!([net])), "F": [net] },
            });
            added.push((format!("{name}$input"), table));
        }
    }
    cells.extend(added);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_flip_flop_keeps_a_table_that_feeds_two() {
        let flip_flop = |net: u32| json!({ "type": "DFFE", "connections": { "D": [net] } });
        let table = json!({ "type": "LUT2", "connections": { "F": [2] } });
        let cells =
            json!({ "a": flip_flop(2), "b": flip_flop(2), "c": flip_flop(3), "table": table });
        let mut module = json!({ "netnames": { "x": { "bits": [2, 3] } }, "cells": cells });
        pair_flip_flops(&mut module).unwrap();
        let net =
            |cell: &str, pin: &str| module["cells"][cell]["connections"][pin][0].as_u64().unwrap();
        assert_eq!(["a", "b", "c"].map(|cell| net(cell, "D")), [2, 4, 5]);
        let added = ["b$input", "c$input"].map(|cell| (net(cell, "I0"), net(cell, "F")));
        assert_eq!(added, [(2, 4), (3, 5)]);
    }
}
