//! The cells and nets of a design that nextpnr has packed and placed, read from its JSON.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use crate::site::{OTHER, Site};

/// The attribute in which nextpnr gives a cell's site.
pub const SITE: &str = "NEXTPNR_BEL";
/// Pins that have a wire of their own from a neighbour, which must therefore move with their cell.
const TIED_PINS: [&str; 10] =
    ["FCI", "F1", "FXA", "FXB", "DI", "WD", "WAD0", "WAD1", "WAD2", "WAD3"];
const MULTIPLEXER_PINS: [&str; 3] = ["F1", "FXA", "FXB"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    /// A table whose slice's wide multiplexers are in use.
    Multiplexer,
    Carry,
    /// A table that holds a bit of a small RAM.
    RamBit,
    /// The write port of a small RAM, or a table that it takes up.
    RamPort,
    FlipFlop,
    BlockRam,
    Multiplier,
    /// A pin, a PLL or the like, which stays where it is.
    Fixed,
}

pub struct Cell {
    pub name: String,
    pub kind: Kind,
    pub site: Site,
    pub needs: Needs,
}

/// What a cell asks of the signals that its slice and its tile share. Each number stands for one setting.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// A slice's flip-flops have one enable.
    pub enable: Option<u16>,
    /// A tile's flip-flops have one clock and one reset.
    pub reset: Option<u16>,
    /// Those are inverted, or not, along with the clock and the write enable of the tile's RAM.
    pub polarity: Option<u16>,
    /// A table and its flip-flop have one input `M` between them.
    pub takes_m: bool,
}

pub struct Pin {
    pub cell: usize,
    pub name: String,
}

impl Pin {
    pub fn is_multiplexer(&self) -> bool {
        MULTIPLEXER_PINS.contains(&&*self.name)
    }
}

/// A signal that the router must lay: not a clock, which has wires of its own.
pub struct Net {
    pub driver: Pin,
    pub sinks: Vec<Pin>,
}

pub struct Design {
    /// Neighbours on the chip are near in this list too, which suits the processor's caches.
    pub cells: Vec<Cell>,
    pub nets: Vec<Net>,
}

impl Design {
    pub fn read(json: &Map<String, Value>) -> Option<Self> {
        let site = |cell: &Value| Site::parse(cell["attributes"][SITE].as_str()?);
        let sited = json.iter().map(|(name, cell)| Some((site(cell)?, name, cell)));
        let mut sited: Vec<_> = sited.collect::<Option<_>>()?;
        sited.sort_by_key(|&(site, ..)| site);

        let (mut cells, mut settings) = (Vec::new(), HashMap::new());
        let (mut drivers, mut sinks) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (index, (site, name, cell)) in sited.into_iter().enumerate() {
            let kind = kind(cell);
            let needs = needs(cell, kind, &mut settings)?;
            cells.push(Cell { name: name.clone(), kind, site, needs });
            for (pin, nets) in cell["connections"].as_object()? {
                for net in nets.as_array()?.iter().filter_map(Value::as_u64) {
                    let end = Pin { cell: index, name: pin.clone() };
                    match cell["port_directions"][pin] == "output" {
                        true if cell["type"] == "DCCA" => {}
                        true => drivers.push((net, end)),
                        false => sinks.entry(net).or_default().push(end),
                    }
                }
            }
        }
        let net = |(net, driver)| Some(Net { driver, sinks: sinks.remove(&net)? });
        Some(Self { cells, nets: drivers.into_iter().filter_map(net).collect() })
    }

    /// Whether the pin's wire is not the router's, but joins two cells that lie side by side.
    pub fn is_tied(&self, sink: &Pin) -> bool {
        let is_logic = !matches!(self.cells[sink.cell].kind, Kind::BlockRam | Kind::Fixed);
        is_logic && TIED_PINS.contains(&&*sink.name)
    }

    /// The sets of cells that can only move as one, such as carry chains. Most have one cell.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let writers = self.cells.iter().enumerate().filter(|(_, cell)| cell.kind == Kind::RamPort);
        let (writers, tables): (Vec<_>, Vec<_>) = writers.partition(|it| it.1.site.slot == OTHER);
        let writers: HashMap<_, _> = writers.iter().map(|(n, cell)| (cell.site.tile, *n)).collect();
        let taken_up = tables.iter().filter_map(|(n, it)| Some((*n, *writers.get(&it.site.tile)?)));
        let leaders = self.leaders(|sink| self.is_tied(sink), taken_up);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (cell, leader) in leaders.into_iter().enumerate() {
            if self.cells[cell].kind != Kind::Fixed {
                groups.entry(leader).or_default().push(cell);
            }
        }
        groups.into_values().collect()
    }

    /// For each cell, one that stands for all that are joined to it, by such pins or by these pairs.
    pub fn leaders(
        &self,
        joins: impl Fn(&Pin) -> bool,
        pairs: impl IntoIterator<Item = (usize, usize)>,
    ) -> Vec<usize> {
        let mut parents = Vec::from_iter(0..self.cells.len());
        let root = |parents: &[usize], mut cell: usize| {
            while parents[cell] != cell {
                cell = parents[cell];
            }
            cell
        };
        let ends = self.nets.iter().flat_map(|net| net.sinks.iter().map(move |sink| (net, sink)));
        let joined =
            ends.filter(|(_, sink)| joins(sink)).map(|(net, to)| (net.driver.cell, to.cell));
        for (one, other) in joined.chain(pairs) {
            let (one, other) = (root(&parents, one), root(&parents, other));
            parents[one.max(other)] = one.min(other);
        }
        (0..parents.len()).map(|cell| root(&parents, cell)).collect()
    }
}

fn is_wired(cell: &Value, pin: &str) -> bool {
    cell["connections"][pin][0].is_u64()
}

fn kind(cell: &Value) -> Kind {
    match (cell["type"].as_str(), cell["parameters"]["MODE"].as_str()) {
        (Some("TRELLIS_COMB"), Some("CCU2")) => Kind::Carry,
        (Some("TRELLIS_COMB"), Some("DPRAM")) => Kind::RamBit,
        (Some("TRELLIS_COMB"), Some("RAMW_BLOCK")) | (Some("TRELLIS_RAMW"), _) => Kind::RamPort,
        (Some("TRELLIS_COMB"), _) if MULTIPLEXER_PINS.iter().any(|pin| is_wired(cell, pin)) => {
            Kind::Multiplexer
        }
        (Some("TRELLIS_COMB"), _) => Kind::Table,
        (Some("TRELLIS_FF"), _) => Kind::FlipFlop,
        (Some("DP16KD"), _) => Kind::BlockRam,
        (Some("MULT18X18D"), _) => Kind::Multiplier,
        _ => Kind::Fixed,
    }
}

/// `settings` numbers each one that has been met.
fn needs(cell: &Value, kind: Kind, settings: &mut HashMap<String, usize>) -> Option<Needs> {
    let mut number = |setting: String| {
        let next = settings.len();
        u16::try_from(*settings.entry(setting).or_insert(next)).ok()
    };
    let is = |key: &str, values: &[&str]| {
        cell["parameters"][key].as_str().is_some_and(|value| values.contains(&value.trim()))
    };
    let net = |pin: &str| cell["connections"][pin][0].as_u64();
    let polarity = |clock, reset| u16::from(clock) + 2 * u16::from(reset);
    let mut needs = Needs { takes_m: kind == Kind::Multiplexer, ..Needs::default() };
    if kind == Kind::RamBit {
        needs.polarity = Some(polarity(is("WCKMUX", &["INV"]), is("WREMUX", &["INV", "0"])));
    } else if kind == Kind::FlipFlop {
        let mode = (is("GSR", &["DISABLED"]), is("CEMUX", &["INV", "0"]), is("CEMUX", &["1", "0"]));
        needs.enable = Some(number(format!("{:?}", (net("CE"), mode)))?);
        needs.reset =
            Some(number(format!("{:?}", (net("CLK"), net("LSR"), is("SRMODE", &["ASYNC"]))))?);
        needs.polarity = Some(polarity(is("CLKMUX", &["INV", "0"]), is("LSRMUX", &["INV"])));
        needs.takes_m = is_wired(cell, "M");
    }
    Some(needs)
}
