//! Global memory in block RAM. It takes an access a cycle, and answers two cycles later.

use super::prelude::*;

#[derive(LogicBlock)]
pub struct BlockRam {
    pub clock: Signal<In, Clock>,
    pub bus: Target,
    lanes: Vec<ByteRam>,
    reading: DFF<Bit>,
    answered: DFF<Bit>,
    answer: DFF<Word>,
    lane_data: Signal<Local, Bits<8>>,
    gathered: Signal<Local, Word>,
}

impl BlockRam {
    pub fn new(bytes: usize) -> Self {
        Self {
            clock: new(),
            bus: new(),
            lanes: (0..4).map(|_| ByteRam { _depth: bytes / 4, ..new() }).collect(),
            reading: new(),
            answered: new(),
            answer: new(),
            lane_data: new(),
            gathered: new(),
        }
    }
}

impl Logic for BlockRam {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, reading, answered, answer);
        self.gathered.next = 0.into();
        for lane in 0..self.lanes.len() {
            self.lanes[lane].clock.next = self.clock.val();
            self.lanes[lane].address.next = self.bus.address.val();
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

/// rust-hdl's own RAM has a depth that is fixed when Heddle is compiled, and this one's is the board's.
#[derive(LogicBlock, Default)]
struct ByteRam {
    clock: Signal<In, Clock>,
    address: Signal<In, Address>,
    write_enable: Signal<In, Bit>,
    write_data: Signal<In, Bits<8>>,
    read_data: Signal<Out, Bits<8>>,
    _depth: usize,
}

impl Logic for ByteRam {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.read_data.connect();
    }

    fn hdl(&self) -> Verilog {
        let (last, top_bit) = (self._depth - 1, clog2(self._depth) - 1);
        Verilog::Custom(format!(
            "reg [7:0] mem [0:{last}];
always @(posedge clock)
    if (write_enable) mem[address[{top_bit}:0]] <= write_data;
    else read_data <= mem[address[{top_bit}:0]];"
        ))
    }
}
