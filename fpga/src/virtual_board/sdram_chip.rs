//! A model of an SDRAM that refuses any command which breaks its timing. Each time is the longer of
//! those of ISSI's IS42S16160G-7 and Micron's MT48LC16M16-75.
//!
//! It knows one mode: bursts of two, with data two cycles after a read.

use std::collections::HashMap;

/// Least times, in picoseconds.
const POWER_UP: u64 = 200_000_000;
const T_RCD: u64 = 20_000;
const T_RAS: u64 = 44_000;
const T_RP: u64 = 20_000;
const T_RC: u64 = 66_000;
const T_RRD: u64 = 15_000;
const T_RFC: u64 = 70_000;
const T_WR: u64 = 15_000;
const T_MRD_CYCLES: u64 = 2;
/// 8,192 refreshes must come in 64 ms.
const REFRESH_INTERVAL: u64 = 7_812_500;

const MODE: u16 = 0x21;
const ALL_BANKS: u16 = 1 << 10;

pub const NOTHING: u8 = 0b111;
const ACTIVATE: u8 = 0b011;
const READ: u8 = 0b101;
const WRITE: u8 = 0b100;
const PRECHARGE: u8 = 0b010;
const REFRESH: u8 = 0b001;
const LOAD_MODE: u8 = 0b000;

/// What the controller drives at an edge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pins {
    /// RAS, CAS and WE, from the top bit down.
    pub command: u8,
    pub bank: usize,
    pub address: u16,
    pub mask: u8,
    pub data: Option<u16>,
}

/// A bank's open row, and when things last happened to it.
#[derive(Clone, Copy, Default)]
struct Bank {
    row: Option<u16>,
    activated: u64,
    precharged: u64,
    written: u64,
}

/// A bank, a row and a column.
type Cell = (usize, u16, u16);

#[derive(Default)]
pub struct SdramChip {
    period: u64,
    now: u64,
    banks: [Bank; 4],
    refreshes: u64,
    refreshed: u64,
    mode_loaded: Option<u64>,
    refresh_deadline: Option<u64>,
    cells: HashMap<Cell, u16>,
    second_write: Option<Cell>,
    /// What it drives at this edge, and at the next three.
    outgoing: [Option<u16>; 4],
}

impl SdramChip {
    pub fn new(hz: u64) -> Self {
        // No row is known to be closed until it has been precharged.
        let banks = [Bank { row: Some(0), ..Bank::default() }; 4];
        Self { period: 1_000_000_000_000 / hz, banks, ..Self::default() }
    }

    /// A rising edge. Returns the data that the chip drives for the next, or the rule that is broken.
    pub fn edge(&mut self, pins: Pins) -> Result<Option<u16>, String> {
        self.now += self.period;
        self.outgoing = [self.outgoing[1], self.outgoing[2], self.outgoing[3], None];
        self.obey(pins)
            .map_err(|rule| format!("at {} ns, the SDRAM saw {rule}", self.now / 1000))?;
        if pins.mask != 0 {
            self.outgoing[2] = None;
        }
        Ok(self.outgoing[1])
    }

    fn obey(&mut self, pins: Pins) -> Result<(), &'static str> {
        let now = self.now;
        let since = |then: u64, least: u64, rule| require(now - then >= least, rule);
        require(self.refresh_deadline.is_none_or(|it| now <= it), "too few refreshes")?;
        require(pins.data.is_none() || self.outgoing[0].is_none(), "two drivers of its data")?;
        if let Some(cell) = self.second_write.take() {
            require(pins.command == NOTHING, "a write cut short")?;
            self.write(cell, pins)?;
        }
        if pins.command == NOTHING {
            return Ok(());
        }
        since(0, POWER_UP, "a command during power-up")?;
        since(self.refreshed, T_RFC, "a command within tRFC of a refresh")?;
        since(self.mode_loaded.unwrap_or(0), T_MRD_CYCLES * self.period, "a command within tMRD")?;

        let (banks, bank) = (self.banks, self.banks[pins.bank]);
        match pins.command {
            ACTIVATE => {
                require(
                    self.mode_loaded.is_some() && self.refreshes >= 2,
                    "a row opened too soon",
                )?;
                require(bank.row.is_none(), "a second row opened in a bank")?;
                since(bank.precharged, T_RP, "a row opened within tRP")?;
                since(bank.activated, T_RC, "a row opened within tRC")?;
                banks
                    .iter()
                    .try_for_each(|it| since(it.activated, T_RRD, "a row opened within tRRD"))?;
                self.banks[pins.bank] = Bank { row: Some(pins.address), activated: now, ..bank };
            }
            READ | WRITE => {
                let row = bank.row.filter(|_| bank.activated > 0).ok_or("an access to no row")?;
                since(bank.activated, T_RCD, "an access within tRCD")?;
                require(pins.address < 512, "a column that it lacks, or an automatic precharge")?;
                let [first, second] = [0, 1].map(|half| (pins.bank, row, pins.address ^ half));
                if pins.command == READ {
                    [self.outgoing[2], self.outgoing[3]] =
                        [first, second].map(|it| Some(self.read(it)));
                } else {
                    self.write(first, pins)?;
                    self.second_write = Some(second);
                }
            }
            PRECHARGE => {
                for (index, bank) in self.banks.iter_mut().enumerate() {
                    if index == pins.bank || pins.address & ALL_BANKS != 0 {
                        since(bank.activated, T_RAS, "a row closed within tRAS")?;
                        since(bank.written, T_WR, "a row closed within tWR")?;
                        (bank.row, bank.precharged) = (None, now);
                    }
                }
                require(self.outgoing[2].is_none(), "a read cut short")?;
            }
            REFRESH | LOAD_MODE => {
                for bank in banks {
                    require(bank.row.is_none(), "a refresh or a new mode with a row open")?;
                    since(bank.precharged, T_RP, "a refresh or a new mode within tRP")?;
                }
                if pins.command == REFRESH {
                    (self.refreshes, self.refreshed) = (self.refreshes + 1, now);
                    self.refresh_deadline = self.refresh_deadline.map(|it| it + REFRESH_INTERVAL);
                } else {
                    require(
                        (pins.bank, pins.address) == (0, MODE),
                        "a mode that this model lacks",
                    )?;
                    self.mode_loaded = Some(now);
                    self.refresh_deadline.get_or_insert(now + REFRESH_INTERVAL);
                }
            }
            _ => return Err("a command that this model lacks"),
        }
        Ok(())
    }

    /// A cell that was never written holds junk.
    fn read(&self, cell @ (_, row, column): Cell) -> u16 {
        self.cells.get(&cell).copied().unwrap_or(0xa5a5 ^ row ^ column)
    }

    fn write(&mut self, cell: Cell, pins: Pins) -> Result<(), &'static str> {
        let data = pins.data.ok_or("a write with no data")?;
        let kept = [0, 0x00ff, 0xff00, 0xffff][usize::from(pins.mask)];
        self.cells.insert(cell, self.read(cell) & kept | data & !kept);
        self.banks[cell.0].written = self.now;
        Ok(())
    }
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts a chip at 200 MHz, and gives it each command so many cycles after the last.
    fn run(commands: &[(usize, u8, usize)]) -> Result<(), String> {
        let start = [(40_000, PRECHARGE, 0), (4, REFRESH, 0), (14, REFRESH, 0), (14, LOAD_MODE, 0)];
        let (mut chip, mut data) = (SdramChip::new(200_000_000), None);
        for (index, &(cycles, command, bank)) in start.iter().chain(commands).enumerate() {
            for _ in 1..cycles {
                chip.edge(Pins { command: NOTHING, data: data.take(), ..Pins::default() })?;
            }
            let address = if index == 0 { ALL_BANKS } else { MODE };
            data = (command == WRITE).then_some(1);
            chip.edge(Pins { command, bank, address, mask: 0, data })?;
        }
        Ok(())
    }

    #[test]
    fn each_rule_passes_at_its_limit_and_fires_a_cycle_sooner() {
        let open = (2, ACTIVATE, 0);
        for (commands, rule) in [
            (vec![open], "tMRD"),
            (vec![open, (3, ACTIVATE, 1)], "tRRD"),
            (vec![open, (4, READ, 0)], "tRCD"),
            (vec![open, (9, PRECHARGE, 0)], "tRAS"),
            (vec![open, (9, PRECHARGE, 0), (5, ACTIVATE, 0)], "tRC"),
            (vec![open, (20, PRECHARGE, 0), (4, ACTIVATE, 0)], "tRP"),
            (vec![open, (20, WRITE, 0), (4, PRECHARGE, 0)], "tWR"),
            (vec![open, (20, READ, 0), (2, PRECHARGE, 0)], "a read cut short"),
            (vec![open, (20, WRITE, 0), (2, READ, 0)], "a write cut short"),
            (vec![open, (20, READ, 0), (4, WRITE, 0)], "two drivers"),
        ] {
            let mut commands = commands;
            run(&commands).unwrap();
            commands.last_mut().unwrap().0 -= 1;
            let broken = run(&commands).unwrap_err();
            assert!(broken.contains(rule), "{rule}: {broken}");
        }
    }
}
