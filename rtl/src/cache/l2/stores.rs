//! The data of the stores and atomic operations that are on their way through the L2.
//!
//! A job passes two queues, and a sector of data is far wider than all the rest of it. So the data stays in one
//! row of this table, and the job carries only the row's number. Jobs overtake each other, so any row may be the next
//! to come free. A store stalls while none is, which only the largest miss queue allows.

use heddle_hdl::MAX_ASYNC_DEPTH;

use crate::common::*;

/// The jobs that can wait between the tags and the dispatch.
pub const DECIDED: usize = 2;

pub struct StoreTable {
    sectors: Table<Bits>,
    /// A bit for each row that is in use.
    used: Register<Bits>,
    /// The row that is filled in this cycle, one-hot.
    filled: Forward<Bits>,
}

#[hardware]
impl StoreTable {
    pub fn new(m: &Module, config: &Config) -> Self {
        let rows = (config.l2_misses + DECIDED).min(MAX_ASYNC_DEPTH);
        Self {
            sectors: m.table("store_data", rows, Bits::zero(config.banks * WORD_BITS)),
            used: m.register("used_store_rows", rows, 0),
            filled: m.forward("filled_store_row", Bits::zero(rows)),
        }
    }

    pub fn free_row(&self) -> Valid<Bits> {
        let free = !self.used.value();
        Valid { valid: free.any(), value: first_member(free) }
    }

    /// Puts `data` in the free row.
    pub fn put(&self, enable: Bit, data: Bits) {
        self.sectors.write(enable, self.free_row().value, data);
        self.filled.drive(lowest_one(!self.used.value()).gate(enable));
    }

    /// Frees a row. Gives its data from the next cycle until another is taken.
    pub fn take(&self, m: &Module, row: Valid<Bits>) -> Bits {
        let freed = only(row.valid, row.value, self.used.value().width());
        self.used.load(self.used.value() & !freed | self.filled.value());
        m.capture("current_data", row.valid, self.sectors.read(row.value))
    }
}
