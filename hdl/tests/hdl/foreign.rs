//! Foreign Verilog in the place of a module, and Verilog whose signals can be seen from outside.

use heddle_hdl::prelude::*;
use heddle_hdl::{Foreign, ObservedVerilog, Options, Simulator, VerilogFile, VerilogOptions};

use crate::tools::Export;

/// Two instances of a module that passes on the lowest bit that is set.
fn pickers() -> Design {
    let design = elaborate("top", |m| {
        let asking = m.input("asking", Bits::zero(2));
        m.wire("unused", !asking);
        for name in ["first", "second"] {
            let picker = &m.child("picker", name);
            let asking = picker.input("asking", asking);
            let picked = lowest_one(asking);
            picker.assert("picks_one_that_asks", (picked & !asking).none());
            picker.assert("has_a_secret", picker.delay("last", picked).ne(3));
            m.output(&format!("{name}_picked"), picker.output("picked", picked));
        }
    });
    design.unwrap()
}

/// The foreign module takes the name of a generated one, which must give way.
fn replaced() -> Design {
    let text = "module heddle_picker (input clk, reset, input [1:0] asking, output [1:0] picked);
                  assign picked = 2'b10;
                endmodule";
    let file = VerilogFile { name: "heddle_picker.v".into(), text: text.into() };
    let foreign = Foreign::new("heddle_picker".into(), vec!["heddle_picker".into()], vec![file]);
    pickers().replace(vec![("picker".into(), foreign)]).unwrap()
}

#[test]
fn a_foreign_module_drives_the_outputs_under_the_assertions_about_its_ports() {
    let bench = "
        module bench;
          reg clk = 0; reg [1:0] asking = 3; wire [1:0] first, second;
          heddle_top top (clk, 1'b0, asking, first, second);
          initial begin
            #1 clk = 1; #1 clk = 0; $display(\"picked %0d and %0d\", first, second);
            asking = 1; #1 clk = 1;
          end
        endmodule";
    let printed = Export::new(&replaced(), &VerilogOptions::default()).icarus(bench);
    assert!(printed.starts_with("picked 2 and 2"), "{printed}");
    assert!(printed.contains("assertion picks_one_that_asks failed"), "{printed}");
    let files = replaced().verilog(&VerilogOptions::default());
    assert!(files.iter().all(|file| !file.text.contains("has_a_secret")));
    assert_eq!(replaced().instances_of("picker"), ["first", "second"]);
}

#[test]
fn the_simulator_refuses_a_foreign_module() {
    let refusal = Simulator::new(&replaced(), Options::default()).err().unwrap();
    assert!(refusal.to_string().contains("`heddle_picker` exists only as Verilog"));
}

#[test]
fn a_signal_that_drives_nothing_gets_a_net_when_it_is_observed() {
    let paths = ["unused", "second.last"].map(String::from);
    let observed = ObservedVerilog::new(&pickers(), &paths).unwrap();
    let [unused, last] = observed.nets(&paths).unwrap().try_into().unwrap();
    assert!(observed.files()[0].text.contains(&format!("wire [1:0] {unused} /* verilator")));
    assert!(observed.files()[1].text.contains(last.strip_prefix("second.").unwrap()));
    assert!(ObservedVerilog::new(&replaced(), &paths).is_err());
}
