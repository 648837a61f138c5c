//! Yosys, nextpnr and ecppack, on designs that are quick to route.

use std::fs;
use std::process::Command;

use heddle_hdl::VerilogFile;
use heddle_hdl::prelude::*;
use heddle_synth::{
    Error, Part, Placement, Sources, Synthesis, Target, implement, in_temporary_folder, synthesize,
};
use heddle_tiers::full_test;
use tempfile::TempDir;

const ONE_OF_EACH: &str = "
    module top (input clk, open, input [8:0] a, b, output reg [17:0] word, product);
      reg [17:0] words [0:511];
      always @(posedge clk) begin
        if (open) words[a] <= {a, a + b};
        else word <= words[b];
        product <= a * b;
      end
    endmodule";
const TWO_PAIRS: &str = "
    module leaf (input clk, input [3:0] x, output reg y); always @(posedge clk) y <= ^x; endmodule
    module pair (input clk, input [7:0] x, output [1:0] y);
      leaf low (clk, x[3:0], y[0]), high (clk, x[7:4], y[1]);
    endmodule
    module top (input clk, input [15:0] x, output [2:0] y);
      wire [3:0] all;
      pair low (clk, x[7:0], all[1:0]), high (clk, x[15:8], all[3:2]);
      assign y = all[2:0];
    endmodule";
/// The ULX3S's clock, a button and four of its lights.
const PINS: [(&str, &str); 6] = [
    ("clk", "G2"),
    ("reset", "R1"),
    ("lights[0]", "B2"),
    ("lights[1]", "C2"),
    ("lights[2]", "C1"),
    ("lights[3]", "D2"),
];

fn verilog(text: &str) -> Sources {
    Sources::new(vec![VerilogFile { name: "top.v".to_owned(), text: text.to_owned() }], "top")
}

fn map(sources: &Sources, target: Target) -> Result<Synthesis, Error> {
    in_temporary_folder(|folder| synthesize(sources, target, folder, &mut |_| {}))
}

#[test]
fn each_kind_of_cell_is_counted_for_each_target() {
    let sources = verilog(ONE_OF_EACH);
    let [ecp5, xilinx, generic] =
        [Target::Ecp5, Target::Xilinx7, Target::Generic].map(|it| map(&sources, it).unwrap());
    for Synthesis { cells, .. } in [&ecp5, &xilinx] {
        assert!((cells.bram, cells.dsp) == (1, 1) && cells.luts >= 9, "{cells:?}");
    }
    assert!(ecp5.cells.ff >= 18, "{ecp5:?}");
    assert_eq!(ecp5.in_block_ram, ["top.words"]);
    assert_eq!((generic.cells.ff, generic.cells.memory_bits), (18, 512 * 18));
    assert!(generic.cells.luts > 200, "{generic:?}");
}

#[test]
fn units_count_every_instance_and_the_total_is_optimised_across_them() {
    let mut sources = verilog(TWO_PAIRS);
    sources.units = ["top", "pair", "leaf"].map(String::from).into();
    let Synthesis { cells, units, .. } = map(&sources, Target::Ecp5).unwrap();
    let rows = units.iter().map(|it| (&*it.module, it.depth, it.instances, it.cells.luts));
    assert_eq!(rows.collect::<Vec<_>>(), [("top", 0, 1, 4), ("pair", 1, 2, 4), ("leaf", 2, 4, 4)]);
    assert_eq!((cells.luts, cells.ff), (3, 3));
}

#[test]
fn wide_multiplexers_take_half_a_table_an_input_and_still_choose_rightly() {
    let text = "module top (input [127:0] x, input [63:0] w, input [2:0] s, output [15:0] y, z);
        wire [63:0] four = s[2] ? x[127:64] : x[63:0];
        wire [31:0] two = s[1] ? four[63:32] : four[31:0], other = s[1] ? w[63:32] : w[31:0];
        assign y = s[0] ? two[31:16] : two[15:0], z = s[0] ? other[31:16] : other[15:0];
      endmodule";
    let folder = TempDir::new().unwrap();
    let mapped = synthesize(&verilog(text), Target::Ecp5, folder.path(), &mut |_| {}).unwrap();
    assert_eq!(mapped.cells.luts, 16 * (4 + 2));

    let proof = include_str!("equivalent.ys");
    let mut yosys = Command::new(heddle_runtime::tools::Tool::Yosys.find().unwrap());
    let proved = yosys.args(["-q", "-p", proof]).current_dir(folder.path()).output().unwrap();
    assert!(proved.status.success(), "{}", String::from_utf8_lossy(&proved.stderr));
}

#[test]
fn a_latch_is_refused_with_its_cause_and_a_log_that_stays() {
    let latch =
        "module top (input open, a, output reg held); always @* if (open) held = a; endmodule";
    let error = map(&verilog(latch), Target::Ecp5).unwrap_err();
    let Error::Logged { cause, log, .. } = &error else { panic!("{error}") };
    assert!(cause.to_lowercase().contains("latch"), "{error}");
    assert!(fs::read_to_string(log).unwrap().contains("Latch inferred"));
    fs::remove_dir_all(log.parent().unwrap()).unwrap();
}

#[test]
fn a_users_file_is_not_overwritten_and_a_name_cannot_become_a_command() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("top.v"), "mine").unwrap();
    let result = synthesize(&verilog(TWO_PAIRS), Target::Ecp5, folder.path(), &mut |_| {});
    assert!(matches!(result, Err(Error::Foreign(_))), "{result:?}");
    assert_eq!(fs::read_to_string(folder.path().join("top.v")).unwrap(), "mine");

    let mut sources = verilog(TWO_PAIRS);
    sources.top += "; stat";
    assert!(matches!(map(&sources, Target::Ecp5), Err(Error::Name(_))));
}

#[test]
fn a_counter_becomes_a_bitstream_only_if_it_meets_timing() {
    let design = elaborate("counter", |m| {
        let count = m.register("count", 28, 0);
        count.load(count.value() + 1);
        m.output("lights", count.value().high(4));
    });
    let sources = Sources::of(&design.unwrap());
    let folder = TempDir::with_prefix("heddle test ").unwrap();
    let mut placement = Placement::new(Part::ecp5_85f(), 25.0);
    let pins = PINS.map(|(port, site)| format!("LOCATE COMP \"{port}\" SITE \"{site}\";\n"));
    placement.constraints = Some(pins.concat());

    let mut steps = String::new();
    let routed = implement(&sources, &placement, folder.path(), &mut |step| steps += step).unwrap();
    for step in ["yosys: step", "nextpnr: placing", "nextpnr: routing, 0 arcs left", "ecppack"] {
        assert!(steps.contains(step), "{step} is not in {steps}");
    }
    assert_eq!(routed.luts().unwrap().available, 83_640);
    assert_eq!((&*routed.clocks[0].name, routed.synthesis.cells.ff), ("clk", 28));
    let (first, last) = (&routed.critical_path[0], routed.critical_path.last().unwrap());
    assert!(first.name.starts_with("count["), "{routed:#?}");
    assert!((last.arrival_ns * routed.fmax_mhz().unwrap() - 1000.0).abs() < 1.0, "{routed:#?}");
    let bitstream = routed.bitstream.unwrap();
    let bytes = fs::read(&bitstream).unwrap();
    // The preamble, and the command that checks for an LFE5U-85F.
    for wanted in [&[0xff, 0xff, 0xbd, 0xb3][..], &[0xe2, 0, 0, 0, 0x41, 0x11, 0x30, 0x43]] {
        assert!(bytes.windows(wanted.len()).any(|found| found == wanted), "{wanted:x?}");
    }

    placement.mhz = 900.0;
    let routed = implement(&sources, &placement, folder.path(), &mut |_| {}).unwrap();
    assert!(!routed.meets_timing() && routed.bitstream.is_none() && !bitstream.exists());
}

#[test]
fn a_module_with_more_ports_than_pins_and_no_clock_is_timed_between_registers() {
    let wide = verilog("module top (input [199:0] x, output [199:0] y); assign y = ~x; endmodule");
    let folder = TempDir::new().unwrap();
    let mut placement = Placement::new(Part::ecp5_85f(), 25.0);
    let routed = implement(&wide, &placement, folder.path(), &mut |_| {}).unwrap();
    let names: Vec<_> = routed.critical_path.iter().map(|step| &step.name[..2]).collect();
    assert_eq!((names[0], names[names.len() - 1], routed.bitstream), ("x[", "y[", None));

    placement.constraints = Some(String::new());
    let error = implement(&wide, &placement, folder.path(), &mut |_| {}).unwrap_err().to_string();
    assert!(error.contains("unconstrained in LPF") && error.contains("route.log"), "{error}");
}

#[test]
fn a_design_that_does_not_fit_is_told_what_it_lacks() {
    let folder = TempDir::new().unwrap();
    let many = verilog(
        "module top (input [17:0] a, input [539:0] b, output [1079:0] y);
           genvar i;
           for (i = 0; i < 30; i = i + 1) assign y[36*i +: 36] = a * b[18*i +: 18];
         endmodule",
    );
    let placement = Placement::new("LFE5U-25F-6BG381C".parse().unwrap(), 25.0);
    let error = implement(&many, &placement, folder.path(), &mut |_| {}).unwrap_err().to_string();
    assert!(error.contains("it needs 30 MULT18X18D, and the part has 28"), "{error}");
}

/// Every kind of cell that Heddle's placer moves, in two units that are named as given.
fn two_units(first: &str, second: &str) -> Sources {
    verilog(&format!(
        "module unit (input clk, reset, input [15:0] x, output reg [15:0] y);
           reg [15:0] large_ram [0:1023], small_ram [0:15], word, sum;
           wire [127:0] all = {{x, y, word, sum, ~x, ~y, small_ram[y[3:0]], x ^ y}};
           wire [63:0] four = x[2] ? all[127:64] : all[63:0];
           wire [31:0] two = x[1] ? four[63:32] : four[31:0];
           always @(posedge clk) begin
             if (x[3]) large_ram[x[15:6]] <= y; else word <= large_ram[x[15:6]];
             if (x[4]) small_ram[x[3:0]] <= word;
             if (reset) sum <= 0; else if (x[5]) sum <= sum + word * x;
             y <= x[0] ? two[31:16] : two[15:0];
           end
         endmodule
         module top (input clk, reset, output [3:0] lights);
           reg [15:0] count;
           wire [15:0] between, last;
           always @(posedge clk) count <= count + 1;
           unit {first} (clk, reset, count, between), {second} (clk, reset, between, last);
           assign lights = last[15:12];
         endmodule"
    ))
}

/// nextpnr checks each site that Heddle's placer chose.
#[full_test]
fn an_sm_goes_through_heddles_placer_and_keeps_its_unused_pins_tied_off() {
    let mut placement = Placement::new(Part::ecp5_85f(), 25.0);
    let pins = PINS.map(|(port, site)| format!("LOCATE COMP \"{port}\" SITE \"{site}\";\n"));
    placement.constraints = Some(pins.concat());
    let [plain, sm] = [two_units("one", "other"), two_units("register_file", "load_store_unit")]
        .map(|sources| {
            let (folder, mut was_improved) = (TempDir::new().unwrap(), false);
            let follow = &mut |step: &str| was_improved |= step.starts_with("improving");
            let routed = implement(&sources, &placement, folder.path(), follow).unwrap();
            assert!(routed.bitstream.is_some(), "{routed:#?}");
            let settings = fs::read_to_string(folder.path().join("routed.config")).unwrap();
            (was_improved, settings.matches("enum: CIB.").count())
        });
    assert!(plain.1 > 100, "{plain:?}");
    assert_eq!((plain.0, sm), (false, (true, plain.1)));
}
