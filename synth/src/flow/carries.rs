//! Saves look-up tables around the carry chains of an ECP5 netlist, where neither Yosys nor nextpnr does.
//!
//! - nextpnr spends a cell on bringing a chain's last carry out, even if nothing reads it. Such a carry is cut off.
//! - Each half of a carry cell is a table of four inputs, and an addition needs only two of them. So a gate
//!   that makes one of the operands, such as the XOR of `a + (b ^ subtracts)`, moves into that table.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

/// The table that Yosys gives each half: `A ^ B ^ C`, where `C` is set in a subtraction. Its lowest four
/// bits are a second table, of `A` and `B`, which gives the carry where the first does not pass one on.
const ADDER: &str = "1001011010101010";
const TABLE_PINS: [&str; 4] = ["A", "B", "C", "D"];

/// A look-up table with no more than two inputs.
struct Gate {
    cell: String,
    /// A gate of one input has a constant for the other.
    inputs: [Value; 2],
    /// By the values of the inputs, of which the first is the lower bit.
    outputs: [bool; 4],
}

/// Changes the cells of Yosys's JSON. `ports` are those of their module.
pub(super) fn trim(cells: &mut Map<String, Value>, ports: &Value) {
    let readers = readers(cells, ports);
    let lone = |(name, cell): (&String, &Value)| {
        let output = net(cell, "Z").filter(|output| readers.get(output) == Some(&1))?;
        Some((output, gate(name, cell)?))
    };
    let gates: HashMap<u64, Gate> = cells.iter().filter_map(lone).collect();
    let mut moved = Vec::new();
    for cell in cells.values_mut().filter(|cell| cell["type"] == "CCU2C") {
        if net(cell, "COUT").is_some_and(|carry| !readers.contains_key(&carry)) {
            cell["connections"]["COUT"] = json!(["x"]);
        }
        moved.extend((0..2).filter_map(|half| absorb(cell, half, &gates)));
    }
    for gate in moved {
        cells.remove(&gate.cell);
    }
}

/// The net on a pin, unless that is a constant.
fn net(cell: &Value, pin: &str) -> Option<u64> {
    cell["connections"][pin][0].as_u64()
}

/// How many pins and ports read each net.
fn readers(cells: &Map<String, Value>, ports: &Value) -> HashMap<u64, usize> {
    let inputs = cells.values().flat_map(|cell| {
        let pins = cell["connections"].as_object().into_iter().flatten();
        pins.filter(|(pin, _)| cell["port_directions"][pin] != "output").map(|(_, nets)| nets)
    });
    let ports = ports.as_object().into_iter().flatten().map(|(_, port)| &port["bits"]);
    let mut readers = HashMap::new();
    for net in inputs.chain(ports).filter_map(Value::as_array).flatten().filter_map(Value::as_u64) {
        *readers.entry(net).or_default() += 1;
    }
    readers
}

fn gate(name: &str, cell: &Value) -> Option<Gate> {
    let table = cell["parameters"]["INIT"].as_str().filter(|_| cell["type"] == "LUT4")?;
    let table = u16::from_str_radix(table, 2).ok()?;
    let pin = |n: usize| &cell["connections"][TABLE_PINS[n]];
    let wired = Vec::from_iter((0..4).filter(|&n| pin(n)[0].is_u64()));
    let tied_high: usize = (0..4).filter(|&n| pin(n)[0] == "1").map(|n| 1 << n).sum();
    let output = |values: usize| {
        let high: usize = wired.iter().enumerate().map(|(bit, n)| (values >> bit & 1) << n).sum();
        table >> (tied_high + high) & 1 == 1
    };
    (wired.len() <= 2).then(|| Gate {
        cell: name.to_owned(),
        inputs: [0, 1].map(|bit| wired.get(bit).map_or(json!(["1"]), |&n| pin(n).clone())),
        outputs: [0, 1, 2, 3].map(output),
    })
}

/// Moves a gate into this half of a carry cell, and says which.
fn absorb<'a>(cell: &mut Value, half: usize, gates: &'a HashMap<u64, Gate>) -> Option<&'a Gate> {
    let [a, b, c, d] = TABLE_PINS.map(|pin| format!("{pin}{half}"));
    let (table, pins) = (format!("INIT{half}"), &cell["connections"]);
    if cell["parameters"][&table] != ADDER || pins[&c][0].is_u64() || pins[&d][0] != "1" {
        return None;
    }
    let subtracts = pins[&c][0] == "1";
    let before = |pin: &str| gates.get(&net(cell, pin)?);
    // The operand that is kept goes to `A`, and must give the carry. A subtrahend gives it inverted.
    let (gate, kept, inverts_carry) = match before(&b) {
        Some(gate) => (gate, pins[&a].clone(), false),
        None => (before(&a)?, pins[&b].clone(), subtracts),
    };
    let bit = |index: usize| match (index & 1 == 1, index >> 1) {
        (kept, inputs @ 4..) => kept ^ gate.outputs[inputs - 4] ^ subtracts,
        (kept, _) => kept ^ inverts_carry,
    };
    let bits: u16 = (0..16).map(|index| u16::from(bit(index)) << index).sum();
    cell["parameters"][table] = format!("{bits:016b}").into();
    let [first, second] = gate.inputs.clone();
    for (pin, nets) in [(a, kept), (b, first), (c, second)] {
        cell["connections"][pin] = nets;
    }
    Some(gate)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use heddle_hdl::VerilogFile;

    use super::*;
    use crate::{Sources, Target, Tool, synthesize};

    /// A gate before either operand, of sums, differences and a comparison. `shared` has another reader.
    const SUMS: &str = "
        module top (input [9:0] a, b, c, input s, output [9:0] t, u, v, w, x, shared, output less);
          assign t = a + (b ^ {10{s}}), u = (a & ~b) - c, v = a - (b | ~c), w = ~c + b;
          assign shared = a ^ c, x = shared + b, less = (b & c) < a;
        endmodule";
    const PROOF: &str = include_str!("../../tests/engines/equivalent.ys");

    #[test]
    fn gates_move_into_the_carry_cells_and_the_sums_stay_right() {
        let folder = tempfile::tempdir().unwrap();
        let file = VerilogFile { name: "top.v".to_owned(), text: SUMS.to_owned() };
        synthesize(&Sources::new(vec![file], "top"), Target::Ecp5, folder.path(), &mut |_| {})
            .unwrap();
        let path = folder.path().join("netlist.json");
        let mut netlist: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let ports = netlist["modules"]["top"]["ports"].clone();
        let cells = netlist["modules"]["top"]["cells"].as_object_mut().unwrap();

        let before = cells.len();
        trim(cells, &ports);
        let cut = cells.values().filter(|cell| cell["connections"]["COUT"] == json!(["x"]));
        assert_eq!((before - cells.len(), cut.count()), (5 * 10, 5));

        // To Yosys, a pin that is cut off has no nets at all.
        fs::write(path, netlist.to_string().replace(r#""COUT":["x"]"#, r#""COUT":[]"#)).unwrap();
        let mut yosys = Command::new(Tool::Yosys.find().unwrap());
        let proved = yosys.args(["-q", "-p", PROOF]).current_dir(folder.path()).output().unwrap();
        assert!(proved.status.success(), "{}", String::from_utf8_lossy(&proved.stderr));
    }
}
