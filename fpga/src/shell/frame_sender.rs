//! Sends words as a frame. While `ready`, `send` adds a word, and `close` ends the frame.

use super::checksum::Checksum;
use super::prelude::*;
use crate::protocol::{ESCAPE, FLAG, FLIP};

#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Sending {
    Nothing,
    Data,
    Checksum,
    Flag,
}

#[derive(LogicBlock)]
pub struct FrameSender {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub send: Signal<In, Bit>,
    pub word: Signal<In, Word>,
    pub close: Signal<In, Bit>,
    pub bytes: ByteSource,
    checksum: Checksum,
    state: DFF<Sending>,
    unsent: DFF<Word>,
    bytes_sent: DFF<Bits<2>>,
    escaped: DFF<Bit>,
    plain: Signal<Local, Bits<8>>,
    flag: Constant<Bits<8>>,
    escape: Constant<Bits<8>>,
    flip: Constant<Bits<8>>,
}

impl Default for FrameSender {
    fn default() -> Self {
        Self {
            clock: new(),
            reset: new(),
            ready: new(),
            send: new(),
            word: new(),
            close: new(),
            bytes: new(),
            checksum: new(),
            state: new(),
            unsent: new(),
            bytes_sent: new(),
            escaped: new(),
            plain: new(),
            flag: constant(FLAG.into()),
            escape: constant(ESCAPE.into()),
            flip: constant(FLIP.into()),
        }
    }
}

impl Logic for FrameSender {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, checksum);
        dff_setup!(self, clock, state, unsent, bytes_sent, escaped);
        self.plain.next = self.unsent.q.val().get_bits::<8>(0);
        self.checksum.clear.next = self.reset.val() | (self.state.q.val() == Sending::Flag);
        self.checksum.data.next = self.plain.val();
        self.checksum.take.next = false;
        self.ready.next = self.state.q.val() == Sending::Nothing;
        self.bytes.valid.next = self.state.q.val() != Sending::Nothing;
        self.bytes.data.next = self.plain.val();

        if self.state.q.val() == Sending::Nothing {
            self.bytes_sent.d.next = 0.into();
            self.escaped.d.next = false;
            self.unsent.d.next = self.word.val();
            if self.send.val() {
                self.state.d.next = Sending::Data;
            } else if self.close.val() {
                self.unsent.d.next = self.checksum.value.val();
                self.state.d.next = Sending::Checksum;
            }
        } else if self.state.q.val() == Sending::Flag {
            self.bytes.data.next = self.flag.val();
            if self.bytes.ready.val() {
                self.state.d.next = Sending::Nothing;
            }
        } else if !self.escaped.q.val()
            & ((self.plain.val() == self.flag.val()) | (self.plain.val() == self.escape.val()))
        {
            self.bytes.data.next = self.escape.val();
            self.escaped.d.next = self.bytes.ready.val();
        } else {
            if self.escaped.q.val() {
                self.bytes.data.next = self.plain.val() ^ self.flip.val();
            }
            if self.bytes.ready.val() {
                self.checksum.take.next = true;
                self.escaped.d.next = false;
                self.unsent.d.next = self.unsent.q.val() >> 8;
                self.bytes_sent.d.next = self.bytes_sent.q.val() + 1;
                if self.bytes_sent.q.val() == 3 {
                    self.state.d.next = Sending::Nothing;
                    if self.state.q.val() == Sending::Checksum {
                        self.state.d.next = Sending::Flag;
                    }
                }
            }
        }
        if self.reset.val() {
            self.state.d.next = Sending::Nothing;
        }
    }
}
