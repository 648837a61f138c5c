//! What Verilator, Icarus and Yosys make of the Verilog.

use heddle_hdl::prelude::*;
use heddle_hdl::{Prefix, VerilogOptions};

use crate::simulator::counters;
use crate::streams::{BUFFERS, wrap};
use crate::tools::Export;

fn export(describe: impl FnOnce(&Module)) -> Export {
    Export::new(&elaborate("top", describe).unwrap(), &VerilogOptions::default())
}

fn input(m: &Module, name: &str, width: usize) -> Bits {
    m.input(name, Bits::zero(width))
}

/// The cells of each kind after `synth_ecp5`.
fn cells<const N: usize>(kinds: [&str; N], describe: impl FnOnce(&Module)) -> [usize; N] {
    let log = export(describe).yosys("", "synth_ecp5; log CELLS; stat").unwrap();
    let report = log.rsplit_once("\nCELLS").unwrap().1;
    let count = |kind| report.lines().find_map(|line| line.strip_suffix(kind)?.trim().parse().ok());
    kinds.map(|kind| count(kind).unwrap_or(0))
}

#[test]
fn masked_memories_become_block_ram_with_next_to_no_logic() {
    for (depth, width, parts, expected) in [(512, 256, 8, 8), (1024, 32, 4, 2)] {
        let [blocks, luts, flops] = cells(["DP16KD", "LUT4", "TRELLIS_FF"], |m| {
            let memory = m.memory("ram", depth, width, Collision::Unused);
            let [write, read] = m.input("address", [Bits::zero(index_width(depth)); 2]);
            memory.write_masked(
                input(m, "write", 1),
                write,
                input(m, "data", width),
                input(m, "mask", parts),
            );
            m.output("word", memory.read(input(m, "read", 1), read));
        });
        assert_eq!((blocks, flops), (expected, 0));
        assert!(luts <= 2 * parts, "{luts} LUTs");
    }
}

#[test]
fn tables_become_lut_ram() {
    let counts = cells(["TRELLIS_DPR16X4", "TRELLIS_FF"], |m| {
        let table = m.table("table", 48, Bits::zero(8));
        table.write(input(m, "write", 1), input(m, "to", 6), input(m, "data", 8));
        m.output("entry", table.read(input(m, "from", 6)));
    });
    assert_eq!(counts, [6, 0]);
}

#[test]
fn arithmetic_takes_one_chain_and_the_fewest_multipliers() {
    let counts = cells(["CCU2C", "MULT18X18D", "TRELLIS_FF", "LUT4"], |m| {
        let [a, b, c, d] = m.input("factor", [Bits::zero(18); 4]);
        m.output("product", [a.multiply(b), c.multiply_signed(d)]);
        let sum = m.register("sum", 31, 0);
        sum.load_when(
            input(m, "enable", 1),
            input(m, "x", 30).add_with_carry(input(m, "y", 30), input(m, "carry", 1)),
        );
        m.output("sum", sum.value());
    });
    assert_eq!(counts[..3], [16, 2, 31]);
    assert!(counts[3] <= 1, "{} LUTs", counts[3]);
}

#[test]
fn reserved_and_clashing_names_are_made_safe() {
    let export = export(|m| {
        let child = m.child("Top", "module");
        let inside = child.input("module", input(m, "input", 4) + input(m, "input_", 4));
        let held = child.capture("clk", inside.bit(0), child.wire("heddle_top", inside + 1));
        m.output(
            "register",
            m.wire("value", child.output("set", held.count_ones()).leading_zeros()),
        );
        m.child("empty", "wire");
    });
    export.lint().unwrap();
    assert_eq!(export.icarus(""), "");
}

#[test]
fn register_that_is_never_enabled_still_has_a_driver() {
    let export = export(|m| _ = m.output("y", m.capture("held", false.into(), input(m, "x", 2))));
    export.yosys("", "proc; check -assert").unwrap();
}

#[test]
fn prefix_starts_every_module_and_must_be_a_name() {
    let options = VerilogOptions { prefix: "my_".parse().unwrap(), ..VerilogOptions::default() };
    let files = counters().verilog(&options);
    let names: Vec<_> = files.iter().map(|file| &file.name).collect();
    assert_eq!(names, ["my_top.v", "my_counter.v", "my_counter_1.v"]);
    assert!(!files[1].text.contains("unused"), "dead logic is dropped");
    assert!("a;b".parse::<Prefix>().is_err());
}

#[test]
fn unselected_arms_spread_no_x() {
    let export = export(|m| {
        let (index, items) = (input(m, "index", 2), m.input("item", [Bits::zero(4); 3]));
        m.output("y", [index.choose(&items), index.bit(0).select(items[0], items[2])]);
    });
    let bench =
        "module bench; heddle_top top(.index(2'd2), .item_0(4'bx), .item_1(4'bx), .item_2(4'd9));
        initial #1 $display(\"%0d %0d\", top.y_0, top.y_1); endmodule";
    assert_eq!(export.icarus(bench), "9 9\n");
}

#[test]
fn assertion_fires_in_icarus_and_in_the_prover() {
    let export = Export::new(&counters(), &VerilogOptions::default());
    export.lint().unwrap();
    let prove = |steps| {
        export.yosys(
            "-formal",
            &format!("{PREPARE}; sat -seq {steps} -set-at 1 reset 1 -prove-asserts -verify"),
        )
    };
    prove(4).unwrap();
    assert!(prove(5).unwrap_err().contains("proof did fail"));
    let bench = "module bench; reg clk = 0, reset = 1; always #1 clk = !clk;
        heddle_top top(.clk(clk), .reset(reset), .step_0(1'b0), .step_1(1'b1));
        initial begin #2 reset = 0; #20 $finish; end endmodule";
    assert!(export.icarus(bench).contains("bench.top.second: assertion below_limit failed"));
}

#[test]
fn a_design_resets_itself_and_its_children_alike_in_the_simulator_and_in_icarus() {
    let design = elaborate("top", |m| {
        let inner = m.child("counter", "counter");
        let count = inner.register("count", 4, 1);
        count.load(count.value() + 1);
        let count = inner.output("count", count.value());
        m.reset_after("resetting", count.eq(3));
        m.output("count", count);
    });
    let design = design.unwrap();
    let mut simulated = crate::Bench::new(&design);
    for count in [1, 2, 3, 4, 1, 2, 3, 4, 1] {
        assert_eq!(simulated.get("count"), count);
        simulated.step();
    }
    let export = Export::new(&design, &VerilogOptions::default());
    export.lint().unwrap();
    let bench = "module bench; reg clk = 0, reset = 1; always #1 clk = !clk;
        heddle_top top(.clk(clk), .reset(reset));
        initial begin #2 reset = 0; repeat (9) begin $write(\"%0d\", top.count); #2; end $finish; end endmodule";
    assert!(export.icarus(bench).starts_with("123412341"));
}

#[test]
fn unknown_enable_is_reported_and_unknown_data_is_not() {
    let printed = |enable| {
        let export = export(|m| {
            let (enable, count) = (input(m, "enable", 1), m.register("count", 4, 0));
            count.load_when(enable, count.value() + 1);
            m.output("y", [count.value(), m.capture("held", enable, input(m, "data", 4))]);
        });
        export.icarus(&format!(
            "module bench; reg clk = 0, reset = 1; always #1 clk = !clk;
            heddle_top top(.clk(clk), .reset(reset), .enable(1'b{enable}), .data(4'bx));
            initial begin #2 reset = 0; #20 $finish; end endmodule"
        ))
    };
    assert!(printed('x').contains("bench.top: enable is unknown"));
    assert!(!printed('1').contains("unknown"));
}

const PREPARE: &str = "prep -flatten; memory; chformal -cover -remove; chformal -lower; opt_clean";

#[test]
fn stream_assertions_are_proved_by_induction() {
    for (buffer, _) in &BUFFERS[..5] {
        let export = Export::new(
            &wrap(*buffer),
            &VerilogOptions { initial_state: true, ..VerilogOptions::default() },
        );
        export
            .yosys(
                "-formal",
                &format!("{PREPARE}; sat -tempinduct -maxsteps 8 -prove-asserts -verify"),
            )
            .unwrap();
    }
}
