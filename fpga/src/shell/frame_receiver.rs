//! Gathers a request in a buffer, so that nothing is done until its checksum has been seen.
//!
//! It takes a byte a cycle, and none from the end of a frame until `finished`.

use super::checksum::{Checksum, RESIDUE};
use super::prelude::*;
use crate::protocol::{ESCAPE, FLAG, FLIP, FRAME_ADDRESS_BITS, REQUEST_OVERHEAD};

/// A count of bytes. It stops when its top bit says that the buffer has overflowed.
type Length = Bits<{ FRAME_ADDRESS_BITS + 3 }>;

#[derive(LogicBlock)]
pub struct FrameReceiver {
    pub clock: Signal<In, Clock>,
    pub bytes: ByteSink,
    pub arrived: Signal<Out, Bit>,
    pub intact: Signal<Out, Bit>,
    pub finished: Signal<In, Bit>,
    pub index: Signal<In, Bits<FRAME_ADDRESS_BITS>>,
    /// The word that `index` chose a cycle ago.
    pub word: Signal<Out, Word>,
    buffer: RAM<Word, FRAME_ADDRESS_BITS>,
    checksum: Checksum,
    holding: DFF<Bit>,
    passed: DFF<Bit>,
    escaped: DFF<Bit>,
    length: DFF<Length>,
    gathered: DFF<Bits<24>>,
    plain: Signal<Local, Bits<8>>,
    extended: Signal<Local, Word>,
    flag: Constant<Bits<8>>,
    escape: Constant<Bits<8>>,
    flip: Constant<Bits<8>>,
    residue: Constant<Word>,
    shortest: Constant<Length>,
    overflow: Constant<Length>,
}

impl Default for FrameReceiver {
    fn default() -> Self {
        Self {
            clock: new(),
            bytes: new(),
            arrived: new(),
            intact: new(),
            finished: new(),
            index: new(),
            word: new(),
            buffer: new(),
            checksum: new(),
            holding: new(),
            passed: new(),
            escaped: new(),
            length: new(),
            gathered: new(),
            plain: new(),
            extended: new(),
            flag: constant(FLAG.into()),
            escape: constant(ESCAPE.into()),
            flip: constant(FLIP.into()),
            residue: constant(RESIDUE),
            shortest: constant(4 * REQUEST_OVERHEAD),
            overflow: constant(4 << FRAME_ADDRESS_BITS),
        }
    }
}

impl Logic for FrameReceiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, checksum);
        dff_setup!(self, clock, holding, passed, escaped, length, gathered);
        self.plain.next = self.bytes.data.val();
        if self.escaped.q.val() {
            self.plain.next = self.bytes.data.val() ^ self.flip.val();
        }
        self.extended.next =
            (bit_cast::<32, 8>(self.plain.val()) << 24) | bit_cast::<32, 24>(self.gathered.q.val());

        self.checksum.clear.next = self.finished.val();
        self.checksum.data.next = self.plain.val();
        self.checksum.take.next = false;
        self.buffer.write_clock.next = self.clock.val();
        self.buffer.write_address.next = self.length.q.val().get_bits::<FRAME_ADDRESS_BITS>(2);
        self.buffer.write_data.next = self.extended.val();
        self.buffer.write_enable.next = false;

        self.bytes.ready.next = !self.holding.q.val();
        if self.bytes.valid.val() & !self.holding.q.val() {
            self.escaped.d.next = self.bytes.data.val() == self.escape.val();
            if self.bytes.data.val() == self.flag.val() {
                self.holding.d.next = self.length.q.val() != 0;
                self.passed.d.next = (self.checksum.value.val() == self.residue.val())
                    & (self.length.q.val().get_bits::<2>(0) == 0)
                    & (self.length.q.val() >= self.shortest.val())
                    & !(self.length.q.val() & self.overflow.val()).any();
            } else if (self.bytes.data.val() != self.escape.val())
                & !(self.length.q.val() & self.overflow.val()).any()
            {
                self.length.d.next = self.length.q.val() + 1;
                self.gathered.d.next = self.extended.val().get_bits::<24>(8);
                self.checksum.take.next = true;
                self.buffer.write_enable.next = true;
            }
        }
        if self.finished.val() {
            self.holding.d.next = false;
            self.length.d.next = 0.into();
        }

        self.arrived.next = self.holding.q.val();
        self.intact.next = self.passed.q.val();
        self.buffer.read_clock.next = self.clock.val();
        self.buffer.read_address.next = self.index.val();
        self.word.next = self.buffer.read_data.val();
    }
}
