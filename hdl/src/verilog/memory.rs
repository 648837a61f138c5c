//! Each memory as a module of its own, in the form that Yosys maps to block or LUT RAM.

use super::expression::literal;
use super::{Text, emit, part, port_list, range};
use crate::netlist::{Collision, Memory, index_width};

/// The names that a memory declares, apart from those of its ports.
pub(super) const NAMES: [&str; 3] = ["words", "address", "garbage"];

/// The module for `memory`, with `mask_width` mask bits, and a read port for each of
/// `clocked`.
pub(super) fn module(
    memory: &Memory,
    mask_width: usize,
    clocked: &[bool],
    initial_state: bool,
) -> Text {
    let (address, data) = (range(index_width(memory.depth)), range(memory.width));
    let mut ports = Vec::new();
    if memory.write.is_some() || clocked.contains(&true) {
        ports.push("input  wire clk".to_owned());
    }
    if memory.write.is_some() {
        ports.push("input  wire write_enable".to_owned());
        ports.push(format!("input  wire {address}write_address"));
        ports.push(format!("input  wire {data}write_data"));
        ports.push(format!("input  wire {}write_mask", range(mask_width)));
    }
    for (port, &clocked) in clocked.iter().enumerate() {
        ports.extend(clocked.then(|| format!("input  wire read{port}_enable")));
        ports.push(format!("input  wire {address}read{port}_address"));
        ports.push(format!(
            "output {} {data}read{port}_data",
            if clocked { "reg " } else { "wire" }
        ));
    }

    let mut text = port_list(&ports);
    let attribute = if memory.collision == Collision::Unused { "(* no_rw_check *) " } else { "" };
    emit!(text, "  {attribute}reg {data}words [0:{}];", memory.depth - 1);
    initial_contents(&mut text, memory, initial_state);
    let parts = |target: &str, condition: &str, indent: &str| -> String {
        let size = memory.width / mask_width;
        let line = |index| {
            let [to, from] =
                [target, "write_data"].map(|it| part(it, memory.width, index * size, size));
            let mask = part("write_mask", mask_width, index, 1);
            format!("{indent}if ({condition} && {mask}) {to} <= {from};\n")
        };
        (0..mask_width).map(line).collect()
    };
    if memory.write.is_some() {
        let writes = parts("words[write_address]", "write_enable", "    ");
        emit!(text, "\n  always @(posedge clk) begin\n{writes}  end");
    }
    for (port, &clocked) in clocked.iter().enumerate() {
        let (data, address) = (format!("read{port}_data"), format!("read{port}_address"));
        if !clocked {
            emit!(text, "");
            read(&mut text, memory, &format!("  assign {data} ="), &address);
            continue;
        }
        if initial_state {
            emit!(text, "\n  initial {data} = {}'d0;", memory.width);
        }
        emit!(text, "\n  always @(posedge clk) if (read{port}_enable) begin");
        read(&mut text, memory, &format!("    {data} <="), &address);
        if memory.write.is_some() && memory.collision == Collision::New {
            text += &parts(&data, &format!("write_enable && write_address == {address}"), "    ");
        }
        if memory.write.is_some() && memory.collision == Collision::Unused {
            spoil(&mut text, memory, mask_width, port);
        }
        emit!(text, "  end");
    }
    Text { summary: summary(memory, clocked), body: text }
}

/// `garbage` is never written, so it is zero unless the simulator starts its state at random.
fn spoil(text: &mut String, memory: &Memory, mask_width: usize, port: usize) {
    let (size, address) = (memory.width / mask_width, format!("read{port}_address"));
    let spread = |index| format!("{{{size}{{{}}}}}", part("write_mask", mask_width, index, 1));
    let written = Vec::from_iter((0..mask_width).rev().map(spread)).join(", ");
    emit!(text, "`ifdef HEDDLE_STRESS");
    emit!(text, "    if (write_enable && write_address == {address}) begin : spoiled{port}");
    emit!(text, "      reg {}garbage;", range(memory.width));
    emit!(text, "      read{port}_data <= words[{address}] ^ garbage & {{{written}}};");
    emit!(text, "    end\n`endif");
}

fn summary(memory: &Memory, clocked: &[bool]) -> String {
    let Memory { depth, width, .. } = memory;
    let kind = if memory.write.is_some() { "A memory" } else { "A read-only memory" };
    let mut text = format!("{kind} of {depth} words of {width} bits, which reset leaves alone.\n");
    if clocked.contains(&false) {
        text +=
            "A read port with no enable answers in the same cycle, before that cycle's write.\n";
    }
    if clocked.contains(&true) {
        text += "A read port with an enable answers in the next cycle, and then holds its word.\n";
        text += match memory.collision {
            _ if memory.write.is_none() => "",
            Collision::Old => "If that word is being written, it gives the old one.",
            Collision::New => "If that word is being written, it gives the new one.",
            Collision::Unused => "If that word is being written, the written part is not used.",
        };
    }
    text
}

fn read(text: &mut String, memory: &Memory, assignment: &str, address: &str) {
    let (depth, width, address_width) = (memory.depth, memory.width, index_width(memory.depth));
    if depth == 1 << address_width {
        return emit!(text, "{assignment} words[{address}];");
    }
    // The design does not use what lies past the end, so hardware need not pay to make it zero.
    emit!(text, "`ifdef SYNTHESIS\n{assignment} words[{address}];\n`else");
    emit!(
        text,
        "{assignment} {address} < {address_width}'d{depth} ? words[{address}] : {width}'d0;"
    );
    emit!(text, "`endif");
}

fn initial_contents(text: &mut String, memory: &Memory, initial_state: bool) {
    let Some(contents) = memory.contents.as_deref().or(initial_state.then_some(&[])) else {
        return;
    };
    let (given, depth, width) = (contents.len(), memory.depth, memory.width);
    if given < depth {
        emit!(text, "  integer address;");
    }
    emit!(text, "\n  initial begin");
    for (address, &word) in contents.iter().enumerate() {
        emit!(text, "    words[{address}] = {};", literal(width, &word.into()));
    }
    if given < depth {
        emit!(text, "    for (address = {given}; address < {depth}; address = address + 1)");
        emit!(text, "      words[address] = {width}'d0;");
    }
    emit!(text, "  end");
}
