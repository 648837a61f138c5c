//! Takes the link's accesses to the space that they name, and gives memory to the GPU while that
//! space is its control port. Accesses to memory pass through one register.

use super::journal::Journal;
use super::prelude::*;
use crate::protocol::{DESCRIPTION_ADDRESS_BITS, Space};

#[derive(LogicBlock)]
pub struct Switch {
    pub clock: Signal<In, Clock>,
    pub space: Signal<In, Bits<2>>,
    pub host: Target,
    pub gpu: Target,
    pub control: Initiator,
    pub memory: Initiator,
    pub gpu_runs: Signal<Out, Bit>,
    // Two halves, since nextpnr counts the clock's delay four times for a Gowin ROM of 32 bits, and
    // then finds hold violations there.
    description_low: SyncROM<Bits<16>, DESCRIPTION_ADDRESS_BITS>,
    description_high: SyncROM<Bits<16>, DESCRIPTION_ADDRESS_BITS>,
    journal: Journal,
    running: DFF<Bit>,
    described: DFF<Bit>,
    valid: DFF<Bit>,
    write: DFF<Bit>,
    address: DFF<Address>,
    data: DFF<Word>,
    strobes: DFF<Bits<4>>,
    free: Signal<Local, Bit>,
    memory_space: Constant<Bits<2>>,
    journal_space: Constant<Bits<2>>,
    control_space: Constant<Bits<2>>,
}

impl Switch {
    pub fn new(description: &[u32], memory_bytes: usize) -> Self {
        Self {
            clock: new(),
            space: new(),
            host: new(),
            gpu: new(),
            control: new(),
            memory: new(),
            gpu_runs: new(),
            description_low: description.iter().map(|word| (word & 0xffff).to_bits()).into(),
            description_high: description.iter().map(|word| (word >> 16).to_bits()).into(),
            journal: Journal::new(memory_bytes),
            running: new(),
            described: new(),
            valid: new(),
            write: new(),
            address: new(),
            data: new(),
            strobes: new(),
            free: new(),
            memory_space: constant(Space::Memory as usize),
            journal_space: constant(Space::Journal as usize),
            control_space: constant(Space::Control as usize),
        }
    }
}

impl Logic for Switch {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, description_low, description_high, journal);
        dff_setup!(self, clock, running, described, valid, write, address, data, strobes);
        self.running.d.next = self.space.val() == self.control_space.val();
        self.gpu_runs.next = self.running.q.val();

        self.free.next = !self.valid.q.val() | self.memory.ready.val();
        if self.free.val() {
            if self.running.q.val() {
                self.valid.d.next = self.gpu.valid.val();
                self.write.d.next = self.gpu.write.val();
                self.address.d.next = self.gpu.address.val();
                self.data.d.next = self.gpu.data.val();
                self.strobes.d.next = self.gpu.strobes.val();
            } else {
                self.valid.d.next =
                    self.host.valid.val() & (self.space.val() == self.memory_space.val());
                self.write.d.next = self.host.write.val();
                self.address.d.next = self.host.address.val();
                self.data.d.next = self.host.data.val();
                self.strobes.d.next = self.host.strobes.val();
            }
        }
        self.memory.valid.next = self.valid.q.val();
        self.memory.write.next = self.write.q.val();
        self.memory.address.next = self.address.q.val();
        self.memory.data.next = self.data.q.val();
        self.memory.strobes.next = self.strobes.q.val();
        self.gpu.ready.next = self.free.val();
        self.gpu.answered.next = self.memory.answered.val();
        self.gpu.answer.next = self.memory.answer.val();

        self.control.valid.next = self.host.valid.val() & self.running.q.val();
        self.control.write.next = self.host.write.val();
        self.control.address.next = self.host.address.val();
        self.control.data.next = self.host.data.val();
        self.control.strobes.next = self.host.strobes.val();

        self.journal.written.next = self.valid.q.val() & self.write.q.val();
        self.journal.written_address.next = self.address.q.val();
        self.journal.valid.next =
            self.host.valid.val() & (self.space.val() == self.journal_space.val());
        self.journal.clear.next = self.host.write.val();
        self.journal.address.next = self.host.address.val();

        self.description_low.address.next =
            self.host.address.val().get_bits::<DESCRIPTION_ADDRESS_BITS>(0);
        self.description_high.address.next =
            self.host.address.val().get_bits::<DESCRIPTION_ADDRESS_BITS>(0);
        self.described.d.next = self.host.valid.val() & !self.host.write.val();

        if self.space.val() == self.control_space.val() {
            self.host.ready.next = self.control.ready.val();
            self.host.answered.next = self.control.answered.val();
            self.host.answer.next = self.control.answer.val();
        } else if self.space.val() == self.memory_space.val() {
            self.host.ready.next = self.free.val();
            self.host.answered.next = self.memory.answered.val();
            self.host.answer.next = self.memory.answer.val();
        } else if self.space.val() == self.journal_space.val() {
            self.host.ready.next = self.journal.done.val();
            self.host.answered.next = self.journal.done.val() & !self.host.write.val();
            self.host.answer.next = self.journal.pages.val();
        } else {
            self.host.ready.next = true;
            self.host.answered.next = self.described.q.val();
            self.host.answer.next = bit_cast::<32, 16>(self.description_low.data.val())
                | (bit_cast::<32, 16>(self.description_high.data.val()) << 16);
        }
    }
}
