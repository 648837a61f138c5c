//! Places on the chip, and nextpnr's names for them.

/// A tile of logic has so many look-up tables, each with a flip-flop beside it. Two such pairs are a *slice*.
pub const PAIRS: u8 = 8;
/// The slots of a tile are its tables, then its flip-flops, and then this one for any other cell.
pub const OTHER: u8 = 2 * PAIRS;

/// A column and a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tile {
    pub x: u8,
    pub y: u8,
}

impl Tile {
    /// How many tiles there can be.
    pub const COUNT: usize = 128 * 128;

    pub fn new(x: i32, y: i32) -> Option<Self> {
        let within = |at| u8::try_from(at).ok().filter(|&at| at < 128);
        Some(Self { x: within(x)?, y: within(y)? })
    }

    pub fn index(self) -> usize {
        usize::from(self.y) * 128 + usize::from(self.x)
    }

    pub fn distance(self, other: Self) -> u8 {
        self.x.abs_diff(other.x) + self.y.abs_diff(other.y)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub tile: Tile,
    pub slot: u8,
}

impl Site {
    /// Reads a name such as `X12/Y7/SLICEB.FF1`.
    pub fn parse(name: &str) -> Option<Self> {
        let (x, rest) = name.strip_prefix('X')?.split_once("/Y")?;
        let (y, bel) = rest.split_once('/')?;
        let slot = (0..OTHER).find(|&slot| slot_name(slot) == bel).unwrap_or(OTHER);
        Some(Self { tile: Tile::new(x.parse().ok()?, y.parse().ok()?)?, slot })
    }

    /// The name of a site in a tile of logic.
    pub fn logic_name(self) -> String {
        format!("X{}/Y{}/{}", self.tile.x, self.tile.y, slot_name(self.slot))
    }
}

fn slot_name(slot: u8) -> String {
    let (slice, half) = (char::from(b'A' + slot % PAIRS / 2), slot % 2);
    match slot / PAIRS {
        0 => format!("SLICE{slice}.K{half}"),
        1 => format!("SLICE{slice}.FF{half}"),
        _ => "SLICEC.RAMW".to_owned(),
    }
}
