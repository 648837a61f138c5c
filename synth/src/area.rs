//! What a design takes of a Lattice ECP5, by Yosys.

use heddle_hdl::Design;
use serde_json::Value;

use crate::export::Scratch;
use crate::{Error, Tool};

const SCRIPT: &str = "synthesize.ys";
const LOG: &str = "yosys.log";
const STATISTICS: &str = "statistics.json";

/// The cells that `synth_ecp5` leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Area {
    /// Four-input look-up tables; a carry cell counts two.
    pub lut4: u64,
    /// Flip-flops.
    pub ff: u64,
    /// 18-kilobit block RAMs.
    pub bram: u64,
    /// 18 by 18 multipliers.
    pub dsp: u64,
    /// RAMs of 16 by 4 bits, which are made of look-up tables that `lut4` does not count.
    pub lut_ram: u64,
    /// The hierarchical names of the memories that are in block RAM.
    pub in_block_ram: Vec<String>,
}

/// Synthesizes the design, which fails if it has a latch. The whole GPU takes minutes.
pub fn ecp5_area(design: &Design) -> Result<Area, Error> {
    synthesize(&Scratch::new(design)?)
}

fn synthesize(scratch: &Scratch) -> Result<Area, Error> {
    let read: String =
        scratch.files.iter().map(|file| format!("read_verilog {}\n", file.name)).collect();
    let top = scratch.top();
    scratch.add(
        SCRIPT,
        &format!("{read}synth_ecp5 -top {top}\ntee -q -o {STATISTICS} stat -json\n"),
    )?;
    Tool::Yosys.run(scratch.path(), ["-q", "-q", "-l", LOG, "-s", SCRIPT])?;

    let statistics: Value = serde_json::from_str(&scratch.read(STATISTICS)?)
        .map_err(|error| Tool::Yosys.failed(&format!("its statistics are not JSON: {error}")))?;
    let cells = statistics["design"]["num_cells_by_type"]
        .as_object()
        .ok_or_else(|| Tool::Yosys.failed("its statistics count no cells"))?;
    let count = |cell: &str| cells.get(cell).and_then(Value::as_u64).unwrap_or(0);

    let log = scratch.read(LOG)?;
    let mapped =
        log.lines().filter_map(|line| line.strip_prefix("mapping memory ")?.split_once(" via "));
    let in_block_ram = mapped.filter(|(_, cell)| cell.contains("16KD"));
    Ok(Area {
        lut4: count("LUT4") + 2 * count("CCU2C"),
        ff: count("TRELLIS_FF"),
        bram: count("DP16KD") + count("PDPW16KD"),
        dsp: count("MULT18X18D"),
        lut_ram: count("TRELLIS_DPR16X4"),
        in_block_ram: in_block_ram.map(|(memory, _)| memory.to_owned()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use heddle_hdl::prelude::*;

    use super::*;

    const ONE_OF_EACH: &str = "
        module heddle_parts (input clk, open, input [8:0] a, b, output reg [17:0] word, product);
          reg [17:0] words [0:511];
          always @(posedge clk) begin
            if (open) words[a] <= {a, a + b};
            else word <= words[b];
            product <= a * b;
          end
        endmodule";
    const LATCH: &str = "
        module heddle_parts (input open, a, output reg held);
          always @* if (open) held = a;
        endmodule";

    fn area_of(verilog: &str) -> Result<Area, Error> {
        let scratch = Scratch::new(&elaborate("parts", |_| {}).unwrap())?;
        scratch.add("heddle_parts.v", verilog)?;
        synthesize(&scratch)
    }

    #[test]
    fn each_kind_of_cell_is_counted() {
        let area = area_of(ONE_OF_EACH).unwrap();
        assert_eq!((area.bram, area.dsp), (1, 1), "{area:?}");
        assert!(area.lut4 >= 9 && area.ff >= 18, "{area:?}");
        assert_eq!(area.in_block_ram, ["heddle_parts.words"]);
    }

    #[test]
    fn a_latch_is_refused() {
        assert!(area_of(LATCH).unwrap_err().to_string().contains("Latch inferred"));
    }
}
