//! Which cell is in which site, and the moves that keep that legal.

use crate::design::{Design, Kind, Needs};
use crate::site::{OTHER, PAIRS, Site, Tile};

const EMPTY: u32 = u32::MAX;
/// A move that would push aside more groups than this is given up.
const MOST_GROUPS: usize = 48;

/// What a tile is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fabric {
    Logic,
    BlockRam,
    Multiplier,
}

/// Cells that move as one.
pub struct Group {
    pub cells: Vec<u32>,
    pub fabric: Fabric,
    /// It may move up or down within a tile by a multiple of so many pairs.
    pub step: u8,
}

/// A move by so many columns, rows, and pairs within a tile.
#[derive(Clone, Copy)]
pub struct Shift(pub i32, pub i32, pub i32);

pub struct Layout {
    pub groups: Vec<Group>,
    pub logic_tiles: usize,
    /// Each cell's tile, with the move that is being tried.
    pub tiles: Vec<Tile>,
    /// The same before that move.
    pub settled: Vec<Tile>,
    /// The cells of that move.
    moved: Vec<u32>,
    slots: Vec<u8>,
    group_of: Vec<u32>,
    needs: Vec<Needs>,
    fabric: Vec<Option<Fabric>>,
    occupants: Vec<[u32; OTHER as usize + 1]>,
    /// The groups of that move, and whether each goes the way of the first or makes room for it.
    pushed: Vec<(u32, bool)>,
    /// Where each of its cells was, and is to go.
    journeys: Vec<(Site, Site)>,
}

impl Layout {
    /// Logic may go wherever a row and a column that hold some cross. `blocks` are the other sites.
    pub fn new(design: &Design, blocks: &[(Fabric, Tile)]) -> Self {
        let cells = &design.cells;
        let groups = Vec::from_iter(design.groups().iter().map(|cells| group(design, cells)));
        let mut group_of = vec![EMPTY; cells.len()];
        let mut occupants = vec![[EMPTY; OTHER as usize + 1]; Tile::COUNT];
        let (mut columns, mut rows) = ([false; 128], [false; 128]);
        for (index, group) in (0..).zip(&groups) {
            for &cell in &group.cells {
                let Site { tile, slot } = cells[cell as usize].site;
                group_of[cell as usize] = index;
                occupants[tile.index()][usize::from(slot)] = cell;
                columns[usize::from(tile.x)] |= group.fabric == Fabric::Logic;
                rows[usize::from(tile.y)] |= group.fabric == Fabric::Logic;
            }
        }
        let crossings = rows.iter().flat_map(|row| columns.map(|column| row & column));
        let mut fabric = Vec::from_iter(crossings.map(|both| both.then_some(Fabric::Logic)));
        blocks.iter().for_each(|&(kind, tile)| fabric[tile.index()] = Some(kind));
        let tiles = Vec::from_iter(cells.iter().map(|cell| cell.site.tile));
        Self {
            groups,
            logic_tiles: fabric.iter().filter(|&&it| it == Some(Fabric::Logic)).count(),
            settled: tiles.clone(),
            tiles,
            moved: Vec::new(),
            slots: cells.iter().map(|cell| cell.site.slot).collect(),
            group_of,
            needs: cells.iter().map(|cell| cell.needs).collect(),
            fabric,
            occupants,
            pushed: Vec::new(),
            journeys: Vec::new(),
        }
    }

    pub fn site(&self, cell: u32) -> Site {
        Site { tile: self.tiles[cell as usize], slot: self.slots[cell as usize] }
    }

    /// Moves a group, and what is in its way by as much in the other direction, if the result is legal.
    /// [`Self::keep`] or [`Self::undo`] must then follow.
    pub fn try_move(&mut self, group: u32, shift: Shift) -> bool {
        if self.plan(group, shift).is_none() {
            return false;
        }
        let legal = self.relocate(|journey| journey)
            && self.journeys.iter().zip(&self.moved).all(|((_, to), &cell)| self.fits(cell, *to));
        if !legal {
            self.undo();
        }
        legal
    }

    /// Each cell of the move that is being tried, with the tiles that it leaves and enters.
    pub fn moves(&self) -> impl Iterator<Item = (usize, Tile, Tile)> {
        self.moved
            .iter()
            .zip(&self.journeys)
            .map(|(&cell, (from, to))| (cell as usize, from.tile, to.tile))
    }

    pub fn keep(&mut self) {
        self.moved.iter().for_each(|&cell| self.settled[cell as usize] = self.tiles[cell as usize]);
    }

    pub fn undo(&mut self) {
        self.relocate(|(from, to)| (to, from));
    }

    fn plan(&mut self, first: u32, Shift(x, y, pairs): Shift) -> Option<()> {
        self.moved.clear();
        self.journeys.clear();
        self.pushed.clear();
        self.pushed.push((first, true));
        let mut next = 0;
        while let Some(&(group, forward)) = self.pushed.get(next) {
            next += 1;
            let Group { cells, fabric, step } = &self.groups[group as usize];
            (next <= MOST_GROUPS && pairs % i32::from(*step) == 0).then_some(())?;
            let sign = if forward { 1 } else { -1 };
            for &cell in cells {
                let from = self.site(cell);
                let to = shifted(from, Shift(sign * x, sign * y, sign * pairs))?;
                (self.fabric[to.tile.index()] == Some(*fabric)).then_some(())?;
                let in_the_way = self.occupant(to).map(|other| self.group_of[other]);
                let new = in_the_way.filter(|&it| self.pushed.iter().all(|known| known.0 != it));
                self.pushed.extend(new.map(|other| (other, !forward)));
                self.moved.push(cell);
                self.journeys.push((from, to));
            }
        }
        Some(())
    }

    /// Says whether each cell got a site to itself.
    fn relocate(&mut self, way: impl Fn((Site, Site)) -> (Site, Site)) -> bool {
        for &journey in &self.journeys {
            let (Site { tile, slot }, _) = way(journey);
            self.occupants[tile.index()][usize::from(slot)] = EMPTY;
        }
        let mut alone = true;
        for (&journey, &cell) in self.journeys.iter().zip(&self.moved) {
            let (_, Site { tile, slot }) = way(journey);
            let place = &mut self.occupants[tile.index()][usize::from(slot)];
            alone &= std::mem::replace(place, cell) == EMPTY;
            (self.tiles[cell as usize], self.slots[cell as usize]) = (tile, slot);
        }
        alone
    }

    fn occupant(&self, Site { tile, slot }: Site) -> Option<usize> {
        let cell = self.occupants[tile.index()][usize::from(slot)];
        (cell != EMPTY).then_some(cell as usize)
    }

    /// Whether a cell agrees with the others of its tile on what they share.
    fn fits(&self, cell: u32, Site { tile, slot }: Site) -> bool {
        let mine = self.needs[cell as usize];
        let agree =
            |one: Option<u16>, other| one.zip(other).is_none_or(|(a, b): (u16, u16)| a == b);
        let gets_on_with = |other: u8| {
            let theirs = self.occupant(Site { tile, slot: other }).map(|cell| self.needs[cell]);
            theirs.is_none_or(|theirs| {
                agree(mine.polarity, theirs.polarity)
                    && agree(mine.reset, theirs.reset)
                    && (other != slot ^ 1 || agree(mine.enable, theirs.enable))
                    && !(other == slot ^ PAIRS && mine.takes_m && theirs.takes_m)
            })
        };
        (mine.polarity.is_none() && !mine.takes_m) || (0..OTHER).all(gets_on_with)
    }
}

fn group(design: &Design, cells: &[usize]) -> Group {
    let has = |kind| cells.iter().any(|&cell| design.cells[cell].kind == kind);
    let (fabric, step) = match () {
        _ if has(Kind::BlockRam) => (Fabric::BlockRam, PAIRS),
        _ if has(Kind::Multiplier) => (Fabric::Multiplier, PAIRS),
        _ if has(Kind::Carry) || has(Kind::RamPort) => (Fabric::Logic, PAIRS),
        _ if has(Kind::Multiplexer) => (Fabric::Logic, PAIRS / 2),
        _ => (Fabric::Logic, 1),
    };
    Group { cells: cells.iter().map(|&cell| cell as u32).collect(), fabric, step }
}

fn shifted(Site { tile, slot }: Site, Shift(x, y, pairs): Shift) -> Option<Site> {
    let tile = Tile::new(i32::from(tile.x) + x, i32::from(tile.y) + y)?;
    let pair = u8::try_from(i32::from(slot % PAIRS) + pairs).ok().filter(|&pair| pair < PAIRS)?;
    Some(Site { tile, slot: slot - slot % PAIRS + pair })
}
