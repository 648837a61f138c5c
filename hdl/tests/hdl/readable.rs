//! The Verilog as a person reads it. `UPDATE_EXPECT=1` rewrites the snapshots.

use expect_test::expect_file;
use heddle_hdl::prelude::*;
use heddle_hdl::{Options, Simulator, VerilogFile, VerilogOptions};

use crate::tools::Export;
use crate::units::{calculator, sorter};

fn files(design: &Design) -> Vec<VerilogFile> {
    design.verilog(&VerilogOptions::default())
}

fn text(design: &Design) -> String {
    String::from_iter(files(design).into_iter().skip(1).map(|file| file.text))
}

#[test]
fn a_unit_with_stages_a_decoder_and_enums_is_written_as_in_its_snapshot() {
    let design = elaborate("top", calculator::alone).unwrap();
    expect_file!["units/calculator.v"].assert_eq(&text(&design));
    Export::new(&design, &VerilogOptions::default()).lint().unwrap();
}

#[test]
fn a_unit_with_streams_a_memory_and_an_instance_is_written_as_in_its_snapshot() {
    let design = elaborate("top", sorter::alone).unwrap();
    expect_file!["units/sorter.v"].assert_eq(&text(&design));
    Export::new(&design, &VerilogOptions::default()).lint().unwrap();
}

#[test]
fn a_decoder_has_its_name_and_gives_the_answers_of_its_test() {
    let is_prime = |code: u64| [2, 3, 5, 7].contains(&code);
    let design = elaborate("top", |m| {
        m.output("y", m.input("x", Bits::zero(3)).decode("is_prime", is_prime));
    });
    let design = design.unwrap();
    assert!(files(&design)[0].text.contains("3'd2, 3'd3, 3'd5, 3'd7: is_prime = 1'b1;"));
    let mut sim = Simulator::new(&design, Options::default()).unwrap();
    for code in 0..8 {
        sim.set(sim.port("x").unwrap(), code);
        assert_eq!(sim.get(sim.port("y").unwrap()) == 1, is_prime(code));
    }
}

#[test]
fn the_signals_that_a_tuple_numbers_are_listed() {
    let design = elaborate("top", |m| {
        let [a, b] = m.input("x", [Bits::zero(1), Bits::zero(2)]);
        m.output("y", (a, b));
    });
    assert_eq!(design.unwrap().named_by_tuple_index(), ["top.y_0", "top.y_1"]);
}

#[test]
fn a_comment_stays_a_comment_whatever_it_says() {
    /// Verilator would take this line for a directive.
    /// synthesis translate_off
    /// `include "absent.v" */ endmodule /* \
    #[doc = " a return\r endmodule"]
    #[doc = " Ünïcödé, and then a line that goes on and on, far past the last column that any line of the Verilog may reach, until verilator starts a line"]
    #[hardware]
    fn describe(m: &Module) {
        /// synopsys translate_off
        let inverse = !m.input("x", Bits::zero(4));
        m.output("y", inverse);
    }
    let design = elaborate("top", describe).unwrap();
    let text = &files(&design)[0].text;
    assert!(text.contains("would take this line") && text.contains("Ünïcödé"), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    let export = Export::new(&design, &VerilogOptions::default());
    export.lint().unwrap();
    export.yosys("", "select -assert-count 1 t:$not").unwrap();
    let bench = "module bench; heddle_top top(.x(4'd5)); initial #1 $display(top.y); endmodule";
    assert_eq!(export.icarus(bench).trim(), "10");
}

#[test]
fn a_module_has_the_same_files_alone_as_in_the_whole_design() {
    let design = elaborate("top", |m| {
        // The first two have memories alike, and the third has the name of one of those.
        for (name, width) in [("cache", 4), ("queue", 4), ("cache_words", 4), ("cache", 8)] {
            let outer = m.child(name, name);
            let inner = outer.child("buffer", "buffer");
            let x = outer.input("x", m.input(&format!("{name}{width}"), Bits::zero(width)));
            let stored = |m: &Module, x: Bits| {
                let words = m.table("words", 2, x);
                words.write(x.top(), x.bit(0), x);
                words.read(x.bit(1))
            };
            let y = stored(&outer, inner.output("y", stored(&inner, inner.input("x", x))));
            m.output(&format!("{name}{width}_y"), outer.output("y", y));
        }
    });
    let design = design.unwrap();
    let whole = files(&design);
    for module in design.modules() {
        for file in &files(&design.extract(&module.name).unwrap())[1..] {
            assert!(whole.contains(file), "{} of {}", file.name, module.name);
        }
    }
    let queue = files(&design.extract("queue").unwrap());
    assert!(queue.iter().any(|file| file.name == "heddle_queue_words.v"));
}
