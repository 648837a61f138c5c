//! The board's end of the serial link: it carries out each request, a word at a time, and replies.

use super::frame_receiver::FrameReceiver;
use super::frame_sender::FrameSender;
use super::prelude::*;
use super::uart::{UartReceiver, UartTransmitter};
use crate::protocol::{Action, DAMAGED, FRAME_ADDRESS_BITS, Header, RESTARTED, Space};

#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Step {
    Idle,
    Decode,
    /// 64 cycles, in which memory finishes the accesses of a GPU that has just been stopped.
    Settle,
    Echo,
    Next,
    Access,
    Await,
}

#[derive(LogicBlock)]
pub struct Link {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub serial_in: Signal<In, Bit>,
    pub serial_out: Signal<Out, Bit>,
    pub bus: Initiator,
    /// The [`Space`] of the last request that was carried out.
    pub space: Signal<Out, Bits<2>>,
    pub busy: Signal<Out, Bit>,
    /// Whether a frame has arrived damaged since the description was last read.
    pub noisy: Signal<Out, Bit>,
    uart_in: UartReceiver,
    uart_out: UartTransmitter,
    request: FrameReceiver,
    reply: FrameSender,
    step: DFF<Step>,
    header: DFF<Word>,
    index: DFF<Bits<FRAME_ADDRESS_BITS>>,
    address: DFF<Address>,
    words_left: DFF<Bits<16>>,
    settled: DFF<Bits<6>>,
    last_space: DFF<Bits<2>>,
    last_number: DFF<Bits<8>>,
    greeted: DFF<Bit>,
    damage_seen: DFF<Bit>,
    new_space: Signal<Local, Bits<2>>,
    action: Signal<Local, Bits<2>>,
    number: Signal<Local, Bits<8>>,
    space_shift: Constant<Bits<5>>,
    action_shift: Constant<Bits<5>>,
    number_shift: Constant<Bits<5>>,
    description: Constant<Bits<2>>,
    read: Constant<Bits<2>>,
    write: Constant<Bits<2>>,
    damaged: Constant<Word>,
    restarted: Constant<Word>,
}

impl Link {
    pub fn new(cycles_a_bit: f64) -> Self {
        Self {
            clock: new(),
            reset: new(),
            serial_in: new(),
            serial_out: new(),
            bus: new(),
            space: new(),
            busy: new(),
            noisy: new(),
            uart_in: UartReceiver::new(cycles_a_bit),
            uart_out: UartTransmitter::new(cycles_a_bit),
            request: new(),
            reply: new(),
            step: new(),
            header: new(),
            index: new(),
            address: new(),
            words_left: new(),
            settled: new(),
            last_space: new(),
            last_number: new(),
            greeted: new(),
            damage_seen: new(),
            new_space: new(),
            action: new(),
            number: new(),
            space_shift: constant(Header::SPACE_SHIFT),
            action_shift: constant(Header::ACTION_SHIFT),
            number_shift: constant(Header::NUMBER_SHIFT),
            description: constant(Space::Description as usize),
            read: constant(Action::Read as usize),
            write: constant(Action::Write as usize),
            damaged: constant(DAMAGED as usize),
            restarted: constant(RESTARTED as usize),
        }
    }
}

impl Logic for Link {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, uart_in, uart_out, request, reply);
        dff_setup!(self, clock, step, header, index, address, words_left, settled);
        dff_setup!(self, clock, last_space, last_number, greeted, damage_seen);
        self.uart_in.reset.next = self.reset.val();
        self.uart_in.line.next = self.serial_in.val();
        ByteSource::join(&mut self.uart_in.bytes, &mut self.request.bytes);
        ByteSource::join(&mut self.reply.bytes, &mut self.uart_out.bytes);
        self.serial_out.next = self.uart_out.line.val();

        self.new_space.next = self.header.q.val().get_bits::<2>(self.space_shift.val().index());
        self.action.next = self.header.q.val().get_bits::<2>(self.action_shift.val().index());
        self.number.next = self.header.q.val().get_bits::<8>(self.number_shift.val().index());
        self.space.next = self.last_space.q.val();
        self.busy.next = self.step.q.val() != Step::Idle;
        self.noisy.next = self.damage_seen.q.val();

        self.request.index.next = self.index.q.val();
        self.request.finished.next = self.reset.val();
        self.reply.reset.next = self.reset.val();
        self.reply.word.next = self.bus.answer.val();
        self.reply.send.next = self.bus.answered.val();
        self.reply.close.next = false;
        self.bus.valid.next = self.step.q.val() == Step::Access;
        self.bus.write.next = self.action.val() != self.read.val();
        self.bus.address.next = self.address.q.val();
        self.bus.data.next = self.request.word.val();
        self.bus.strobes.next = 0xf.into();

        match self.step.q.val() {
            Step::Idle => {
                self.header.d.next = self.request.word.val();
                self.index.d.next = 0.into();
                if self.request.arrived.val() {
                    self.index.d.next = 1.into();
                    self.step.d.next = Step::Decode;
                }
            }
            Step::Decode => {
                self.words_left.d.next = 0.into();
                self.settled.d.next = 0.into();
                self.step.d.next = Step::Settle;
                if !self.request.intact.val() {
                    self.header.d.next = self.damaged.val();
                    self.damage_seen.d.next = true;
                } else if !self.greeted.q.val() & (self.new_space.val() != self.description.val()) {
                    self.header.d.next = self.restarted.val();
                } else {
                    self.greeted.d.next = true;
                    self.last_space.d.next = self.new_space.val();
                    self.last_number.d.next = self.number.val();
                    if self.new_space.val() == self.description.val() {
                        self.damage_seen.d.next = false;
                    }
                    if !self.bus.write.val() | (self.number.val() != self.last_number.q.val()) {
                        self.words_left.d.next = self.header.q.val().get_bits::<16>(0);
                    }
                }
            }
            Step::Settle => {
                self.address.d.next = self.request.word.val().get_bits::<ADDRESS_BITS>(0);
                self.settled.d.next = self.settled.q.val() + 1;
                self.reply.send.next = false;
                if self.settled.q.val().all() {
                    self.index.d.next = 2.into();
                    self.step.d.next = Step::Echo;
                }
            }
            Step::Echo => {
                self.reply.word.next = self.header.q.val();
                self.reply.send.next = true;
                if self.reply.ready.val() {
                    self.step.d.next = Step::Next;
                }
            }
            // An answer cannot wait, so no access starts until the sender is free.
            Step::Next => {
                if self.reply.ready.val() {
                    self.step.d.next = Step::Access;
                    if self.words_left.q.val() == 0 {
                        self.reply.close.next = true;
                        self.request.finished.next = true;
                        self.step.d.next = Step::Idle;
                    }
                }
            }
            Step::Access => {
                if self.bus.ready.val() {
                    self.address.d.next = self.address.q.val() + 1;
                    self.words_left.d.next = self.words_left.q.val() - 1;
                    if self.action.val() == self.write.val() {
                        self.index.d.next = self.index.q.val() + 1;
                    }
                    self.step.d.next = Step::Await;
                    if self.bus.write.val() | self.bus.answered.val() {
                        self.step.d.next = Step::Next;
                    }
                }
            }
            Step::Await => {
                if self.bus.answered.val() {
                    self.step.d.next = Step::Next;
                }
            }
            _ => self.step.d.next = Step::Idle,
        }
        if self.reset.val() {
            self.step.d.next = Step::Idle;
            self.greeted.d.next = false;
            self.last_space.d.next = self.description.val();
        }
    }
}
