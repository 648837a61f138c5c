//! A table of any depth, read without a clock, made of as many LUT RAMs as it takes.

use super::*;

const PAGE: usize = 64;

pub struct DeepTable<T: Bundle> {
    pages: Vec<Table<T>>,
    depth: usize,
}

#[hardware]
impl<T: Bundle> DeepTable<T> {
    pub fn new(m: &Module, name: &str, depth: usize, shape: T) -> Self {
        let pages =
            (0..depth.div_ceil(PAGE)).map(|_| m.table(name, depth.min(PAGE), shape.clone()));
        Self { pages: pages.collect(), depth }
    }

    /// Splits an index into a page, and a row of that page.
    fn split(&self, index: Bits) -> (Bits, Bits) {
        let index = index.resize(index_width(self.depth));
        (quotient(index, PAGE), index.low(index_width(self.depth.min(PAGE))))
    }

    pub fn write(&self, enable: Bit, index: Bits, value: T) {
        let (page, row) = self.split(index);
        for (n, table) in self.pages.iter().enumerate() {
            table.write(enable & page.eq(n as u64), row, value.clone());
        }
    }

    pub fn read(&self, index: Bits) -> T {
        let (page, row) = self.split(index);
        page.choose(&self.pages.iter().map(|table| table.read(row)).collect::<Vec<_>>())
    }
}
