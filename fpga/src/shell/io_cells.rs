//! The registers in an ECP5's I/O cells. What leaves from them, or arrives in them, has the same
//! timing however the rest of the design is placed.

use super::prelude::*;

/// The Verilog of one such register, which is high at power-up. `clock_edge` is `CLK` or `INV`.
fn register(name: &str, clock_edge: &str, (from, to): (&str, &str)) -> String {
    format!(
        "(* syn_useioff, keep *)
TRELLIS_FF #(.CLKMUX(\"{clock_edge}\"), .CEMUX(\"1\"), .REGSET(\"SET\"), .GSR(\"ENABLED\")) {name} (
    .CLK(clock), .LSR(1'b0), .DI({from}), .Q({to})
);\n"
    )
}

fn wrapper(code: String) -> Verilog {
    Verilog::Wrapper(Wrapper { code, cores: String::new() })
}

/// A register for each of `N` pins, all of them inputs or all outputs.
#[derive(LogicBlock, Default)]
pub struct PinRegisters<const N: usize> {
    pub clock: Signal<In, Clock>,
    pub d: Signal<In, Bits<N>>,
    pub q: Signal<Out, Bits<N>>,
}

impl<const N: usize> Logic for PinRegisters<N> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    fn hdl(&self) -> Verilog {
        let bit = |name, n| if N == 1 { String::from(name) } else { format!("{name}[{n}]") };
        let cell = |n| register(&format!("pin{n}"), "CLK", (&bit("d", n), &bit("q", n)));
        wrapper((0..N).map(cell).collect())
    }
}

/// Pins that are driven a cycle after `drive`, and are sampled on the clock's falling edge.
#[derive(LogicBlock, Default)]
pub struct DataPins {
    pub clock: Signal<In, Clock>,
    pub drive: Signal<In, Bit>,
    pub outgoing: Signal<In, Bits<16>>,
    pub sampled: Signal<Out, Bits<16>>,
    pub pins: Signal<InOut, Bits<16>>,
}

impl Logic for DataPins {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.sampled.connect();
        self.pins.connect();
    }

    fn hdl(&self) -> Verilog {
        let mut code = String::from("wire [15:0] floats, driven, arriving;\n");
        for n in 0..16 {
            let [outgoing, sampled, floats, driven, arriving] =
                ["outgoing", "sampled", "floats", "driven", "arriving"]
                    .map(|it| format!("{it}[{n}]"));
            code += &register(&format!("enable{n}"), "CLK", ("~drive", &floats));
            code += &register(&format!("out{n}"), "CLK", (&outgoing, &driven));
            code += &register(&format!("in{n}"), "INV", (&arriving, &sampled));
            code += &format!(
                "BB pad{n} (.B(pins[{n}]), .T({floats}), .I({driven}), .O({arriving}));\n"
            );
        }
        wrapper(code)
    }
}

/// The double-rate output register, which puts a clock's inverse on a pin without leaving the clock tree.
#[derive(LogicBlock, Default)]
pub struct InvertedClockPin {
    pub clock: Signal<In, Clock>,
    pub pin: Signal<Out, Bit>,
}

impl Logic for InvertedClockPin {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.pin.connect();
    }

    fn hdl(&self) -> Verilog {
        wrapper("ODDRX1F pad (.SCLK(clock), .RST(1'b0), .D0(1'b0), .D1(1'b1), .Q(pin));".into())
    }
}
