//! The GPU's wide AXI4 port as word accesses, one a cycle and one transaction at a time.
//!
//! It serves only what `heddle_gpu` asks: a read is one line, a write is one sector, and responses are
//! always taken. A write's data is read off the port, which holds each beat until its last word has gone.

use heddle_isa::abi::{GLOBAL_START, LINE_BYTES};

use super::prelude::*;

const INDEX_BITS: usize = clog2(LINE_BYTES / 4);
/// A word's place in its line.
type Index = Bits<INDEX_BITS>;

#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Transfer {
    Idle,
    Reading,
    Draining,
    Writing,
    /// The port is told that a beat has gone.
    Written,
}

#[derive(LogicBlock)]
pub struct MemoryBridge {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub axi: MemorySlave,
    pub wdata: Vec<Signal<In, Word>>,
    pub wstrb: Vec<Signal<In, Bits<4>>>,
    pub rdata: Vec<Signal<Out, Word>>,
    pub bus: Initiator,
    state: DFF<Transfer>,
    base: DFF<Address>,
    id: DFF<Bits<6>>,
    asked: DFF<Index>,
    answered: DFF<Index>,
    /// Answers enter at the top, and move down.
    beat: Vec<DFF<Word>>,
    arready: DFF<Bit>,
    rvalid: DFF<Bit>,
    bvalid: DFF<Bit>,
    last_of_beat: Constant<Index>,
    last_of_sector: Constant<Index>,
    sector_is_written: Signal<Local, Bit>,
    first_word: Constant<Address>,
}

impl MemoryBridge {
    pub fn new(beat_words: usize, sector_words: usize) -> Self {
        Self {
            clock: new(),
            reset: new(),
            axi: new(),
            wdata: several(beat_words),
            wstrb: several(beat_words),
            rdata: several(beat_words),
            bus: new(),
            state: new(),
            base: new(),
            id: new(),
            asked: new(),
            answered: new(),
            beat: several(beat_words),
            arready: new(),
            rvalid: new(),
            bvalid: new(),
            last_of_beat: constant(beat_words - 1),
            last_of_sector: constant(sector_words - 1),
            sector_is_written: new(),
            first_word: constant(GLOBAL_START as usize / 4),
        }
    }
}

impl Logic for MemoryBridge {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, base, id, asked, answered, arready, rvalid, bvalid);
        self.axi.arready.next = self.arready.q.val();
        self.axi.rvalid.next = self.rvalid.q.val();
        self.axi.rid.next = self.id.q.val();
        self.axi.rlast.next = self.answered.q.val() == 0;
        self.sector_is_written.next = (self.state.q.val() == Transfer::Written)
            & !(self.asked.q.val() & self.last_of_sector.val()).any();
        self.axi.wready.next = self.state.q.val() == Transfer::Written;
        self.axi.awready.next = self.sector_is_written.val();
        self.axi.bvalid.next = self.bvalid.q.val();

        self.bus.valid.next = self.state.q.val() == Transfer::Reading;
        self.bus.write.next = self.state.q.val() == Transfer::Writing;
        self.bus.address.next = (self.base.q.val() - self.first_word.val())
            | bit_cast::<ADDRESS_BITS, INDEX_BITS>(self.asked.q.val());
        self.bus.data.next = self.wdata[0].val();
        self.bus.strobes.next = self.wstrb[0].val();
        for word in 0..self.beat.len() {
            if (self.asked.q.val() & self.last_of_beat.val()).index() == word {
                self.bus.data.next = self.wdata[word].val();
                self.bus.strobes.next = self.wstrb[word].val();
            }
            self.beat[word].clock.next = self.clock.val();
            self.beat[word].d.next = self.beat[word].q.val();
            self.rdata[word].next = self.beat[word].q.val();
        }

        self.rvalid.d.next = false;
        if self.bus.answered.val() {
            self.answered.d.next = self.answered.q.val() + 1;
            self.rvalid.d.next = (self.answered.q.val() | !self.last_of_beat.val()).all();
            for word in 0..self.beat.len() {
                self.beat[word].d.next = self.bus.answer.val();
            }
            for word in 1..self.beat.len() {
                self.beat[word - 1].d.next = self.beat[word].q.val();
            }
        }

        self.arready.d.next = false;
        self.bvalid.d.next = self.sector_is_written.val();
        match self.state.q.val() {
            Transfer::Idle => {
                self.asked.d.next = 0.into();
                self.answered.d.next = 0.into();
                self.id.d.next = self.axi.arid.val();
                if self.axi.awvalid.val() & self.axi.wvalid.val() {
                    self.base.d.next = self.axi.awaddr.val().get_bits::<ADDRESS_BITS>(2);
                    self.state.d.next = Transfer::Writing;
                } else {
                    self.base.d.next = self.axi.araddr.val().get_bits::<ADDRESS_BITS>(2);
                    if self.axi.arvalid.val() {
                        self.arready.d.next = true;
                        self.state.d.next = Transfer::Reading;
                    }
                }
            }
            Transfer::Reading => {
                if self.bus.ready.val() {
                    self.asked.d.next = self.asked.q.val() + 1;
                    if self.asked.q.val().all() {
                        self.state.d.next = Transfer::Draining;
                    }
                }
            }
            Transfer::Draining => {
                if self.bus.answered.val() & self.answered.q.val().all() {
                    self.state.d.next = Transfer::Idle;
                }
            }
            Transfer::Writing => {
                self.bus.valid.next = self.bus.strobes.val().any();
                if self.bus.ready.val() {
                    self.asked.d.next = self.asked.q.val() + 1;
                    if (self.asked.q.val() | !self.last_of_beat.val()).all() {
                        self.state.d.next = Transfer::Written;
                    }
                }
            }
            _ => {
                self.state.d.next = Transfer::Writing;
                if self.sector_is_written.val() {
                    self.state.d.next = Transfer::Idle;
                }
            }
        }
        if self.reset.val() {
            self.state.d.next = Transfer::Idle;
            self.rvalid.d.next = false;
        }
    }
}
