//! Where the GPU's block RAMs and multipliers first lie on an ECP5-85F. The logic gathers around them.
//!
//! Left alone, nextpnr's placers heap these blocks in the middle of the chip and then push them far
//! along their rows, and the wires grow too long to route. The plan is drawn for eight lanes, as
//! `ulx3s` has. Other sizes follow it as far as they go.
//!
//! ```text
//! ┌────────┬────────┬────────┬────────┐
//! │ lane 2 │ lane 3 │ lane 4 │ lane 5 │
//! ├────────┼────────┴────────┼────────┤
//! │ lane 1 │    front end    │ lane 6 │
//! ├────────┼─────────────────┼────────┤
//! │ lane 0 │ load/store unit │ lane 7 │
//! ├────────┤   and caches    ├────────┤
//! └────────┴─────────────────┴────────┘
//! ```

use std::ops::Range;

use serde_json::{Map, Value, json};

/// A column and a row.
type Tile = (u32, u32);

/// Each lane's multipliers, and its part of the register banks and of the buffer of loaded words.
const LANES: [(Tile, Tile); 8] = [
    ((14, 58), (24, 70)),
    ((14, 34), (24, 46)),
    ((16, 10), (24, 22)),
    ((47, 10), (49, 22)),
    ((79, 10), (77, 22)),
    ((110, 10), (102, 22)),
    ((112, 34), (102, 46)),
    ((112, 58), (102, 70)),
];
/// The banks of shared memory.
const BANKS: [Tile; 8] =
    [(58, 70), (62, 70), (69, 70), (73, 70), (58, 82), (62, 82), (69, 82), (73, 82)];
/// One byte of every word: in the load/store unit's caches, and in the front end's.
const STRIPES: [(Tile, Tile); 4] =
    [((46, 70), (61, 46)), ((46, 82), (52, 46)), ((85, 70), (72, 46)), ((85, 82), (81, 46))];
const UNITS: [(&str, Tile); 9] = [
    ("predicate_file.", (43, 46)),
    ("divergence.", (90, 46)),
    (".special0.", (34, 46)),
    ("barrier_unit.", (93, 46)),
    ("l2.data.", (12, 70)),
    // The board's global memory, a byte of each word at a time.
    ("lanes$0.", (26, 82)),
    ("lanes$1.", (10, 82)),
    ("lanes$2.", (102, 82)),
    ("lanes$3.", (116, 82)),
];

/// The columns and rows of the load/store unit. Its crossbars need more wires than logic at the
/// usual density leaves room for, so every third row starts empty.
const CROWDED: (Range<u32>, Range<u32>) = (36..94, 63..91);
/// A design with more look-up tables than this cannot spare those rows.
const MOST_LUTS: u64 = 70_000;
/// How the names of the cells that keep them empty begin.
const SPACER: &str = "$spacer";

/// A row of blocks has a run of four from each of these columns.
const COLUMNS: [u32; 13] = [4, 13, 22, 31, 40, 49, 58, 69, 78, 87, 96, 105, 114];

/// The cells whose names hold `unit` and end in `ending` go as near to `tile` as they can.
struct Anchor {
    unit: String,
    ending: String,
    tile: Tile,
}

struct Site {
    cell_type: &'static str,
    tile: Tile,
    name: String,
}

impl Site {
    /// Its name to nextpnr.
    fn full_name(&self) -> String {
        format!("X{}/Y{}/{}", self.tile.0, self.tile.1, self.name)
    }
}

fn anchors() -> Vec<Anchor> {
    let whole = |unit: String, tile| Anchor { unit, ending: String::new(), tile };
    // Yosys numbers the block RAMs of a wide memory from its lowest bits.
    let slice = |unit: &str, n, tile| Anchor { unit: unit.into(), ending: format!(".0.{n}"), tile };
    let lanes = LANES.into_iter().enumerate().flat_map(|(n, ((x, y), banks))| {
        let (fma, integer) = (format!(".fma{n}."), format!(".integer{n}."));
        let loaded = whole(format!("load_write_back.column{n}."), banks);
        [
            whole(fma, (x - 5, y)),
            whole(integer, (x + 5, y)),
            slice("register_file.", n, banks),
            loaded,
        ]
    });
    let banks = (0..).zip(BANKS).map(|(n, tile)| whole(format!("shared_memory.bank{n}."), tile));
    let caches = (0..2 * STRIPES.len()).flat_map(|n| {
        let (data, code) = STRIPES[n / 2];
        [
            slice("l1.data.", n, data),
            slice("unit.constant_cache.", n, data),
            slice("fetch.instruction_cache.", n, code),
            slice("fetch.constant_cache.", n, code),
        ]
    });
    let units = UNITS.map(|(unit, tile)| whole(unit.into(), tile));
    lanes.chain(banks).chain(caches).chain(units).collect()
}

fn sites() -> Vec<Site> {
    let runs = |rows: &'static [u32]| rows.iter().flat_map(|&y| COLUMNS.map(|x| (x, y)));
    let rams = runs(&[22, 46, 70, 82]).flat_map(|(x, y)| {
        (0..4).map(move |n| Site {
            cell_type: "DP16KD",
            tile: (x + 2 * n, y),
            name: format!("EBR{n}"),
        })
    });
    let multipliers = runs(&[10, 34, 58]).flat_map(|(x, y)| {
        [0, 1, 4, 5].map(|n| Site {
            cell_type: "MULT18X18D",
            tile: (x + n, y),
            name: format!("MULT18_{n}"),
        })
    });
    rams.chain(multipliers).collect()
}

pub(super) fn site_names() -> Vec<String> {
    sites().iter().map(Site::full_name).collect()
}

/// Holds the blocks among the `cells` of Yosys's JSON to their sites. Says whether it did, which it
/// does only for a whole SM on this `device`.
pub(super) fn apply(device: &str, cells: &mut Map<String, Value>) -> bool {
    let has = |unit| cells.keys().any(|name| name.contains(unit));
    if !(device.ends_with("85k") && has("register_file.") && has("load_store_unit.")) {
        return false;
    }
    let mut free = sites();
    let is_block = |cell: &Value| free.iter().any(|site| cell["type"] == site.cell_type);
    let blocks = cells.iter_mut().filter(|(_, cell)| is_block(cell));
    let mut blocks: Vec<_> = blocks.map(|(name, cell)| (name.replace('\\', ""), cell)).collect();
    for Anchor { unit, ending, tile: (x, y) } in anchors() {
        let named = |(name, _): &mut (String, _)| name.contains(&unit) && name.ends_with(&ending);
        for (_, cell) in blocks.extract_if(.., named) {
            // A unit's blocks had better share a row.
            let distance = |&n: &usize| free[n].tile.0.abs_diff(x) + 2 * free[n].tile.1.abs_diff(y);
            let suitable = (0..free.len()).filter(|&n| cell["type"] == free[n].cell_type);
            if let Some(nearest) = suitable.min_by_key(distance) {
                cell["attributes"]["BEL"] = free.remove(nearest).full_name().into();
            }
        }
    }
    true
}

/// Adds the cells that keep those rows empty to a design of so many `luts`. They
/// are look-up tables with no wires, since nextpnr has no other way to reserve a site.
pub(super) fn add_spacers(luts: u64, cells: &mut Map<String, Value>) {
    let (columns, rows) = CROWDED;
    for y in rows.step_by(3).filter(|_| luts <= MOST_LUTS) {
        for x in columns.clone() {
            for lut in ["A.K0", "A.K1", "B.K0", "B.K1", "C.K0", "C.K1", "D.K0", "D.K1"] {
                let site = format!("X{x}/Y{y}/SLICE{lut}");
                let cell = json!({ "type": "LUT4", "attributes": { "BEL": site }, "port_directions": {}, "connections": {} });
                cells.insert(format!("{SPACER}_{x}_{y}_{lut}"), cell);
            }
        }
    }
}

pub(super) fn remove_spacers(cells: &mut Map<String, Value>) {
    cells.retain(|name, _| !name.starts_with(SPACER));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(all: &[(&str, &str)]) -> Map<String, Value> {
        all.iter().map(|&(name, kind)| (name.into(), json!({ "type": kind }))).collect()
    }

    #[test]
    fn each_block_of_an_sm_gets_a_site_of_its_own_by_its_unit() {
        let mut cells = cells(&[
            ("sm0.register_file.bank0.words.0.3", "DP16KD"),
            ("sm0.register_file.bank1.words.0.3", "DP16KD"),
            ("sm0.load_store_unit.l1.data.words.0.4", "DP16KD"),
            ("$flatten\\arithmetic.\\fma0.$mul", "MULT18X18D"),
            ("sm0.arithmetic.fma0.sum", "TRELLIS_FF"),
            ("shell.memory.0.3", "DP16KD"),
        ]);
        assert!(apply("85k", &mut cells));
        let sites: Vec<_> =
            cells.values().filter_map(|it| it["attributes"]["BEL"].as_str()).collect();
        let expected = ["X49/Y22/EBR0", "X51/Y22/EBR1", "X84/Y70/EBR3", "X9/Y58/MULT18_5"];
        assert!(sites.len() == 4 && expected.iter().all(|site| sites.contains(site)), "{sites:?}");
    }

    #[test]
    fn only_a_design_with_room_gets_spacers_and_nothing_else_goes_with_them() {
        let mut cells = cells(&[("sm0.spacer", "LUT4")]);
        add_spacers(MOST_LUTS + 1, &mut cells);
        assert_eq!(cells.len(), 1);
        add_spacers(MOST_LUTS, &mut cells);
        assert_eq!(cells.len(), 4641);
        remove_spacers(&mut cells);
        assert_eq!(Vec::from_iter(cells.keys()), ["sm0.spacer"]);
    }

    #[test]
    fn a_unit_alone_is_left_to_the_placer() {
        let mut cells = cells(&[("sm0.register_file.bank0.words.0.3", "DP16KD")]);
        let before = cells.clone();
        assert!(!apply("85k", &mut cells));
        assert_eq!(cells, before);
    }
}
