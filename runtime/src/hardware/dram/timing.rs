//! How long a burst waits for its row, and for the pins that all bursts share.
//!
//! The controller is ideal: while one bank opens a row, the others have the pins.

use heddle_isa::Config;

/// As in six channels of GDDR5, of 16 banks each.
const BANKS: usize = 96;
const ROW_BYTES: u32 = 2048;
/// ECC keeps a byte with each so many, and reads them before it changes only some.
pub const ECC_WORD_BYTES: usize = 8;

#[derive(Clone, Copy, Default)]
struct Bank {
    open_row: Option<u32>,
    /// The cycle in which that is open.
    ready: u64,
}

pub struct Timing {
    /// The pins' time is counted in ticks: a byte takes so many of them, and a cycle so many.
    ticks_a_byte: u64,
    ticks_a_cycle: u64,
    pins_free: u64,
    row_cycles: u64,
    ecc: bool,
    banks: [Bank; BANKS],
}

impl Timing {
    pub fn new(config: &Config) -> Self {
        Self {
            ticks_a_byte: config.clock_mhz as u64,
            ticks_a_cycle: config.memory_bandwidth as u64,
            pins_free: 0,
            row_cycles: config.memory_row_cycles as u64,
            ecc: config.memory_ecc,
            banks: [Bank::default(); BANKS],
        }
    }

    /// The cycles for which a burst that arrives `now` waits. A `partial` one splits a word of ECC's.
    pub fn wait(&mut self, now: u64, address: u32, bytes: u32, partial: bool) -> u64 {
        let row = address / ROW_BYTES;
        let bank = &mut self.banks[row as usize % BANKS];
        if bank.open_row.replace(row) != Some(row) && self.row_cycles > 0 {
            bank.ready = bank.ready.max(now) + self.row_cycles;
        }
        let mut ticks = u64::from(bytes) * self.ticks_a_byte;
        if self.ecc {
            ticks = (ticks + ticks / ECC_WORD_BYTES as u64) << u32::from(partial);
        }
        let turn = self.pins_free.max(now * self.ticks_a_cycle);
        self.pins_free = turn + ticks;
        turn.checked_div(self.ticks_a_cycle).unwrap_or(now).max(bank.ready) - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(changes: &[(&str, &str)]) -> Timing {
        let mut config = Config::fermi();
        changes.iter().for_each(|(key, value)| config.set(key, value).unwrap());
        Timing::new(&config)
    }

    #[test]
    fn only_a_change_of_row_makes_a_bank_wait() {
        let mut timing = timing(&[("memory_row_cycles", "30")]);
        let same_bank = BANKS as u32 * ROW_BYTES;
        let bursts = [(0, 0), (100, 128), (100, ROW_BYTES), (100, same_bank), (100, 0)];
        assert_eq!(bursts.map(|(now, at)| timing.wait(now, at, 128, false)), [30, 0, 30, 30, 60]);
    }

    #[test]
    fn bursts_share_the_bandwidth_with_the_check_bits() {
        for (ecc, partial, cycles) in
            [("false", true, 800), ("true", false, 900), ("true", true, 1800)]
        {
            let mut timing = timing(&[("memory_bandwidth", "18400"), ("memory_ecc", ecc)]);
            assert_eq!((0..=100).map(|_| timing.wait(0, 0, 128, partial)).max(), Some(cycles));
        }
    }
}
