//! What a design takes of a Lattice ECP5, by Yosys.

use heddle_hdl::Design;

use crate::{Cells, Error, Sources, Target, in_temporary_folder, synthesize};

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
    let mut sources = Sources::of(design);
    sources.units.clear();
    let found =
        in_temporary_folder(|folder| synthesize(&sources, Target::Ecp5, folder, &mut |_| {}))?;
    let Cells { luts, ff, bram, dsp, lut_ram, .. } = found.cells;
    Ok(Area { lut4: luts, ff, bram, dsp, lut_ram, in_block_ram: found.in_block_ram })
}
