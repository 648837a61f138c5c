//! Which pages of memory have been written, so that the host fetches only those.
//!
//! It is one bit wide. The host's word of 32 pages takes 34 cycles to read or to clear.

use super::prelude::*;
use crate::protocol::{JOURNAL_ADDRESS_BITS, page_bytes};

#[derive(LogicBlock)]
pub struct Journal {
    pub clock: Signal<In, Clock>,
    pub written: Signal<In, Bit>,
    pub written_address: Signal<In, Address>,
    pub valid: Signal<In, Bit>,
    pub clear: Signal<In, Bit>,
    pub address: Signal<In, Address>,
    pub done: Signal<Out, Bit>,
    pub pages: Signal<Out, Word>,
    marks: RAM<Bit, JOURNAL_ADDRESS_BITS>,
    step: DFF<Bits<6>>,
    gathered: DFF<Word>,
    page: Signal<Local, Bits<JOURNAL_ADDRESS_BITS>>,
    page_shift: Constant<Bits<5>>,
}

impl Journal {
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            clock: new(),
            written: new(),
            written_address: new(),
            valid: new(),
            clear: new(),
            address: new(),
            done: new(),
            pages: new(),
            marks: new(),
            step: new(),
            gathered: new(),
            page: new(),
            page_shift: constant(clog2(page_bytes(memory_bytes) / 4)),
        }
    }
}

impl Logic for Journal {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, step, gathered);
        self.step.d.next = 0.into();
        self.page.next = self
            .written_address
            .val()
            .get_bits::<JOURNAL_ADDRESS_BITS>(self.page_shift.val().index());
        if self.valid.val() {
            self.step.d.next = self.step.q.val() + 1;
            self.page.next = (self.address.val().get_bits::<JOURNAL_ADDRESS_BITS>(0) << 5)
                | bit_cast::<JOURNAL_ADDRESS_BITS, 5>(self.step.q.val().get_bits::<5>(0));
        }
        self.marks.read_clock.next = self.clock.val();
        self.marks.read_address.next = self.page.val();
        self.marks.write_clock.next = self.clock.val();
        self.marks.write_address.next = self.page.val();
        self.marks.write_enable.next = self.written.val() | (self.valid.val() & self.clear.val());
        self.marks.write_data.next = self.written.val();

        self.gathered.d.next = self.gathered.q.val() >> 1;
        if self.marks.read_data.val() {
            self.gathered.d.next = (self.gathered.q.val() >> 1) | (bits::<32>(1) << 31);
        }
        self.done.next = self.step.q.val() == 33;
        self.pages.next = self.gathered.q.val();
    }
}
