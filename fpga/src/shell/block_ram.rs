//! Global memory in block RAM. It takes an access a cycle, and answers two cycles later.

use super::prelude::*;

const INDEX_BITS: usize = 15;
pub const BYTES: usize = 4 << INDEX_BITS;

#[derive(LogicBlock, Default)]
pub struct BlockRam {
    pub clock: Signal<In, Clock>,
    pub bus: Target,
    lanes: [RAM<Bits<8>, INDEX_BITS>; 4],
    reading: DFF<Bit>,
    answered: DFF<Bit>,
    answer: DFF<Word>,
    lane_data: Signal<Local, Bits<8>>,
    gathered: Signal<Local, Word>,
}

impl Logic for BlockRam {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, reading, answered, answer);
        self.gathered.next = 0.into();
        for lane in 0..4 {
            self.lanes[lane].read_clock.next = self.clock.val();
            self.lanes[lane].read_address.next = self.bus.address.val().get_bits::<INDEX_BITS>(0);
            self.lanes[lane].write_clock.next = self.clock.val();
            self.lanes[lane].write_address.next = self.bus.address.val().get_bits::<INDEX_BITS>(0);
            self.lanes[lane].write_data.next = self.bus.data.val().get_bits::<8>(8 * lane);
            self.lanes[lane].write_enable.next =
                self.bus.valid.val() & self.bus.write.val() & self.bus.strobes.val().get_bit(lane);
            self.lane_data.next = self.lanes[lane].read_data.val();
            self.gathered.next =
                (self.gathered.val() >> 8) | (bit_cast::<32, 8>(self.lane_data.val()) << 24);
        }
        self.reading.d.next = self.bus.valid.val() & !self.bus.write.val();
        self.answered.d.next = self.reading.q.val();
        self.answer.d.next = self.gathered.val();
        self.bus.ready.next = true;
        self.bus.answered.next = self.answered.q.val();
        self.bus.answer.next = self.answer.q.val();
    }
}
