//! Takes nextpnr's placement of a whole SM through Heddle's own placer, and readies it to go back.

use heddle_placer::{Round, SITE};
use serde_json::{Value, json};

use super::floorplan;

/// Changes the JSON that nextpnr wrote. Gives nothing if that is no placed design.
pub(super) fn improve(placed: &mut Value, seed: u32, progress: &mut dyn FnMut(&str)) -> Option<()> {
    let cells = placed.pointer_mut("/modules/top/cells")?.as_object_mut()?;
    floorplan::remove_spacers(cells);
    heddle_placer::refine(cells, &floorplan::site_names(), seed, &mut |round| {
        let Round { number, of, longest_ns, .. } = round;
        progress(&format!(
            "improving the placement, round {number} of {of}, about {longest_ns:.1} ns"
        ));
    })?;
    for cell in cells.values_mut() {
        // nextpnr checks a site that it is asked for, and not one that it seems to have chosen.
        let attributes = cell["attributes"].as_object_mut()?;
        let site = attributes.remove(SITE)?;
        attributes.insert("BEL".to_owned(), site);
        // It forgets a pin with an empty list of nets, and would then not tie that pin off.
        let pins = cell["connections"].as_object_mut()?.values_mut();
        pins.filter(|nets| nets[0].is_null()).for_each(|nets| *nets = json!(["x"]));
    }
    Some(())
}
