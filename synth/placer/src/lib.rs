//! Improves nextpnr's placement of a crowded ECP5.
//!
//! nextpnr's placers keep the wires short, but do not see where too many of them meet, and care little for
//! the longest paths. A design that fills the chip then routes slowly, or not at all. This crate takes such a
//! placement and anneals it, with a price on wire that rises in crowded places, and a weight on each
//! connection that rises while it is on a long path.

mod anneal;
mod design;
mod layout;
mod site;
#[cfg(test)]
mod tests;
mod timing;
mod wiring;

use std::collections::HashMap;

use serde_json::{Map, Value};

use anneal::Annealer;
pub use design::SITE;
use design::{Design, Kind};
use layout::Fabric;
use site::Site;

/// How far the work has come, and how good the placement is by then.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// From 0, which is the placement as it was given.
    pub number: u32,
    /// The last round's number.
    pub of: u32,
    /// An estimate of the length of all nets, in tiles.
    pub wire: f32,
    /// An estimate of the longest path.
    pub longest_ns: f32,
}

/// Moves the `cells` of the JSON that nextpnr writes after placing. `blocks` are its names for all the
/// chip's sites of block RAMs and multipliers. Gives nothing, and changes nothing, if a cell has no site.
pub fn refine(
    cells: &mut Map<String, Value>,
    blocks: &[String],
    seed: u32,
    progress: &mut dyn FnMut(Round),
) -> Option<()> {
    let design = Design::read(cells)?;
    let tiles = blocks.iter().map(|name| Some((Site::parse(name)?.tile, name)));
    let tiles: Vec<_> = tiles.collect::<Option<_>>()?;
    let fabric =
        |name: &str| if name.contains("EBR") { Fabric::BlockRam } else { Fabric::Multiplier };
    let blocks = Vec::from_iter(tiles.iter().map(|&(tile, name)| (fabric(name), tile)));
    let mut annealer = Annealer::new(&design, &blocks, seed);
    annealer.run(progress);

    let names: HashMap<_, _> = tiles.into_iter().collect();
    for (index, cell) in (0..).zip(&design.cells) {
        let site = annealer.layout.site(index);
        if site != cell.site {
            cells[&cell.name]["attributes"][SITE] = match cell.kind {
                Kind::BlockRam | Kind::Multiplier => names[&site.tile].clone().into(),
                _ => site.logic_name().into(),
            };
        }
    }
    Some(())
}
