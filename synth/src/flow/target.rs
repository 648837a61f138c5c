//! For each kind of chip, how Yosys maps to it and what its cells count as.

use super::Cells;

/// Functions of five to seven inputs take more look-up tables than they save.
pub(crate) const SYNTH_ECP5: &str = "synth_ecp5 -nowidelut";

/// Builds each bit of a four-way multiplexer of words from two look-up tables, where Yosys would take three.
/// With `T` low, the first table chooses between `A` and `B`, and the second passes that on. With `T` high, the
/// first passes `S` on, with which the second chooses between `C` and `D`.
const MAP_MULTIPLEXERS: &str = r"design -push
read_verilog <<END
module \$_MUX4_ (input A, B, C, D, S, T, output Y);
  wire between;
  LUT4 #(.INIT(16'hF0CA)) first (.A(A), .B(B), .C(S), .D(T), .Z(between));
  LUT4 #(.INIT(16'hCAF0)) second (.A(C), .B(D), .C(between), .D(T), .Z(Y));
endmodule
END
design -stash multiplexer
design -pop
simplemap t:$mux r:WIDTH>=16 %i
muxcover -mux4 -nodecode -nopartial
techmap -map %multiplexer
";

/// The Yosys commands that map a design's logic to an ECP5, once its memories have been dealt with.
pub(crate) fn map_logic_to_ecp5() -> String {
    format!("{MAP_MULTIPLEXERS}{SYNTH_ECP5} -run map_gates:check\n")
}

/// What a design is mapped to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A Lattice ECP5.
    #[default]
    Ecp5,
    /// A Xilinx 7-series FPGA.
    Xilinx7,
    /// Gates and flip-flops. Memories stay whole, as an ASIC's macros would.
    Generic,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[Self::Ecp5, Self::Xilinx7, Self::Generic];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ecp5 => "ecp5",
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
                "{SYNTH_ECP5} -top {top} -run :map_gates\n\
                 {}\
                 rename -wire t:TRELLIS_FF\n\
                 hierarchy -check -purge_lib\n\
                 check -noinit\n\
                 blackbox =A:whitebox\n",
                map_logic_to_ecp5()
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

    /// The counts that mean something here, each with its name in a report.
    pub fn figures(self, cells: &Cells) -> Vec<(&'static str, u64)> {
        let &Cells { luts, ff, bram, dsp, lut_ram, memory_bits } = cells;
        let fpga =
            |lut| vec![(lut, luts), ("ff", ff), ("bram", bram), ("dsp", dsp), ("lut_ram", lut_ram)];
        match self {
            Self::Ecp5 => fpga("lut4"),
            Self::Xilinx7 => fpga("lut6"),
            Self::Generic => vec![("gates", luts), ("ff", ff), ("memory_bits", memory_bits)],
        }
    }
}
