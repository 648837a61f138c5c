//! For each kind of chip, how Yosys maps to it and what its cells count as.

use super::Cells;

/// Functions of five to seven inputs take more look-up tables than they save.
pub(crate) const SYNTH_ECP5: &str = "synth_ecp5 -nowidelut";
const SYNTH_GOWIN: &str = "synth_gowin -family gw2a -nowidelut";

/// Builds each bit of a four-way multiplexer of words from two look-up tables, where Yosys would take three.
/// It is given the names of a table's pins.
///
/// With `T` low, the first table chooses between `A` and `B`, and the second passes that on. With `T` high, the
/// first passes `S` on, with which the second chooses between `C` and `D`.
fn four_way([a, b, c, d, z]: [&str; 5]) -> String {
    format!(
        r"module \$_MUX4_ (input A, B, C, D, S, T, output Y);
  wire between;
  LUT4 #(.INIT(16'hF0CA)) first (.{a}(A), .{b}(B), .{c}(S), .{d}(T), .{z}(between));
  LUT4 #(.INIT(16'hCAF0)) second (.{a}(C), .{b}(D), .{c}(between), .{d}(T), .{z}(Y));
endmodule
"
    )
}

/// Builds each bit of an eight-way one from four look-up tables and the multiplexers that an ECP5 has after them.
const EIGHT_WAY: &str = r"module \$_MUX8_ (input A, B, C, D, E, F, G, H, S, T, U, output Y);
  wire ab, cd, ef, gh, low, high;
  LUT4 #(.INIT(16'hCACA)) first (.A(A), .B(B), .C(S), .D(1'b0), .Z(ab));
  LUT4 #(.INIT(16'hCACA)) second (.A(C), .B(D), .C(S), .D(1'b0), .Z(cd));
  LUT4 #(.INIT(16'hCACA)) third (.A(E), .B(F), .C(S), .D(1'b0), .Z(ef));
  LUT4 #(.INIT(16'hCACA)) fourth (.A(G), .B(H), .C(S), .D(1'b0), .Z(gh));
  PFUMX lower (.BLUT(ab), .ALUT(cd), .C0(T), .Z(low));
  PFUMX upper (.BLUT(ef), .ALUT(gh), .C0(T), .Z(high));
  L6MUX21 last (.D0(low), .D1(high), .SD(U), .Z(Y));
endmodule
";

/// Finds the multiplexers of words that have these `sizes`, and builds them as these `modules` do.
fn map_multiplexers(sizes: &str, modules: &str) -> String {
    format!(
        "design -push
read_verilog <<END
{modules}END
design -stash multiplexers
design -pop
simplemap t:$mux r:WIDTH>=16 %i
muxcover {sizes} -nodecode -nopartial
techmap -map %multiplexers
"
    )
}

/// Two entries are smaller in flip-flops than in a RAM of look-up tables.
const MAP_PAIRS: &str = "memory_map t:$mem_v2 r:SIZE<=2 %i\n";
/// Entering and leaving a carry chain takes up to four look-up tables, so a short adder is smaller without one.
const MAP_SHORT_ADDERS: &str = "techmap t:$alu r:Y_WIDTH<=8 %i\n";

/// Has ABC spend more rounds on recovering area than Yosys's own script does, and print its longest path.
const ABC_SCRIPT: &str =
    "scratchpad -set abc9.script +&sweep;&dch,-f;&if,-W,300,-C,32,-F,3,-A,4,-v;&mfs,-W,4,-M,500\n";

/// The Yosys commands that map a design's logic to an ECP5, once its memories have been dealt with.
pub(crate) fn map_logic_to_ecp5() -> String {
    let modules = four_way(["A", "B", "C", "D", "Z"]) + EIGHT_WAY;
    let multiplexers = map_multiplexers("-mux4 -mux8", &modules);
    format!("{multiplexers}{MAP_SHORT_ADDERS}{ABC_SCRIPT}{SYNTH_ECP5} -run map_gates:check\n")
}

/// What a design is mapped to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A Lattice ECP5.
    #[default]
    Ecp5,
    /// A Gowin GW2A.
    Gowin,
    /// A Xilinx 7-series FPGA.
    Xilinx7,
    /// Gates and flip-flops. Memories stay whole, as an ASIC's macros would.
    Generic,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::Ecp5, Self::Gowin, Self::Xilinx7, Self::Generic];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ecp5 => "ecp5",
            Self::Gowin => "gowin",
            Self::Xilinx7 => "xilinx7",
            Self::Generic => "generic",
        }
    }

    /// The Yosys commands that flatten and map the module `top`.
    pub(crate) fn commands(self, top: &str) -> String {
        match self {
            // The last step of `synth_ecp5` names every net after its neighbours, which is slow and
            // hides the RTL's own names in a timing report.
            Self::Ecp5 => format!(
                "{SYNTH_ECP5} -top {top} -run :map_ram\n\
                 {MAP_PAIRS}\
                 {SYNTH_ECP5} -run map_ram:map_gates\n\
                 {}\
                 rename -wire t:TRELLIS_FF\n\
                 hierarchy -check -purge_lib\n\
                 check -noinit\n\
                 blackbox =A:whitebox\n",
                map_logic_to_ecp5()
            ),
            Self::Gowin => format!(
                "{SYNTH_GOWIN} -top {top} -run :map_gates\n\
                 {}{ABC_SCRIPT}\
                 {SYNTH_GOWIN} -run map_gates:check\n\
                 rename -wire t:DFF*\n\
                 hierarchy -check -purge_lib\n\
                 check -noinit\n\
                 blackbox =A:whitebox\n",
                map_multiplexers("-mux4", &four_way(["I0", "I1", "I2", "I3", "F"]))
            ),
            Self::Xilinx7 => {
                format!("synth_xilinx -family xc7 -flatten -noiopad -noclkbuf -top {top}\n")
            }
            Self::Generic => format!(
                "synth -flatten -top {top} -run :fine\n\
                 opt -fast -full\n\
                 techmap\n\
                 opt -fast\n\
                 abc -g AND,NAND,OR,NOR,XOR,XNOR,ANDNOT,ORNOT,MUX\n\
                 opt_clean\n\
                 memory_unpack\n"
            ),
        }
    }

    /// Adds `count` cells of a Yosys type to `cells`.
    pub(super) fn count(self, cells: &mut Cells, kind: &str, count: u64) {
        let starts = |prefix| kind.starts_with(prefix);
        let (total, each) = match (self, kind) {
            (Self::Ecp5, "LUT4") => (&mut cells.luts, 1),
            (Self::Ecp5, "CCU2C") => (&mut cells.luts, 2),
            (Self::Ecp5, "TRELLIS_FF") => (&mut cells.ff, 1),
            (Self::Ecp5, "DP16KD" | "PDPW16KD") => (&mut cells.bram, 1),
            (Self::Ecp5, "MULT18X18D") => (&mut cells.dsp, 1),
            (Self::Ecp5, "TRELLIS_DPR16X4") => (&mut cells.lut_ram, 1),
            (Self::Gowin, _) if starts("LUT") || kind == "ALU" => (&mut cells.luts, 1),
            (Self::Gowin, _) if starts("DFF") => (&mut cells.ff, 1),
            (Self::Gowin, _) if starts("SP") || starts("SDP") || starts("DP") => {
                (&mut cells.bram, 1)
            }
            (Self::Gowin, "MULT36X36") => (&mut cells.dsp, 4),
            (Self::Gowin, _) if starts("MULT") => (&mut cells.dsp, 1),
            (Self::Gowin, _) if starts("RAM16") => (&mut cells.lut_ram, 1),
            (Self::Xilinx7, _) if starts("LUT") || kind == "INV" => (&mut cells.luts, 1),
            (Self::Xilinx7, _) if starts("FD") || starts("LD") => (&mut cells.ff, 1),
            (Self::Xilinx7, "RAMB18E1") => (&mut cells.bram, 1),
            (Self::Xilinx7, "RAMB36E1") => (&mut cells.bram, 2),
            (Self::Xilinx7, "DSP48E1") => (&mut cells.dsp, 1),
            (Self::Xilinx7, _) if starts("RAM") || starts("SRL") => (&mut cells.lut_ram, 1),
            (Self::Generic, _) if kind.contains("DFF") || starts("$_DLATCH") => (&mut cells.ff, 1),
            (Self::Generic, _) if starts("$_") => (&mut cells.luts, 1),
            _ => return,
        };
        *total += each * count;
    }

    /// The look-up tables that these cells take, with the most that their small RAMs can be made of.
    pub fn luts_with_ram(self, cells: &Cells) -> u64 {
        let in_a_ram = match self {
            Self::Ecp5 => 6,
            Self::Gowin => 8,
            Self::Xilinx7 | Self::Generic => 4,
        };
        cells.luts + in_a_ram * cells.lut_ram
    }

    /// The counts that mean something here, each with its name in a report.
    pub fn figures(self, cells: &Cells) -> Vec<(&'static str, u64)> {
        let &Cells { luts, ff, bram, dsp, lut_ram, memory_bits } = cells;
        let fpga =
            |lut| vec![(lut, luts), ("ff", ff), ("bram", bram), ("dsp", dsp), ("lut_ram", lut_ram)];
        match self {
            Self::Ecp5 | Self::Gowin => fpga("lut4"),
            Self::Xilinx7 => fpga("lut6"),
            Self::Generic => vec![("gates", luts), ("ff", ff), ("memory_bits", memory_bits)],
        }
    }
}
