//! The serial line: eight data bits, no parity and one stop bit, with a FIFO each way.
//!
//! A bit's time is kept as a fraction that overflows, so the clock need not be a multiple of the
//! baud rate. A byte that finds the FIFO full is lost, which its frame's checksum then shows.

use super::prelude::*;

/// The fraction of a bit's time that has passed, under the carry that ends it.
type Phase = Bits<13>;
type Fifo = SynchronousFIFO<Bits<8>, 4, 5, 1>;

fn phase_step(cycles_a_bit: f64) -> Constant<Phase> {
    constant((f64::from(0x1000) / cycles_a_bit).round() as usize)
}

#[derive(LogicBlock)]
pub struct UartReceiver {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub line: Signal<In, Bit>,
    pub bytes: ByteSource,
    synchronizer: BitSynchronizer,
    fifo: Fifo,
    was_high: DFF<Bit>,
    phase: DFF<Phase>,
    bits_left: DFF<Bits<4>>,
    data: DFF<Bits<8>>,
    advanced: Signal<Local, Phase>,
    step: Constant<Phase>,
}

impl UartReceiver {
    pub fn new(cycles_a_bit: f64) -> Self {
        Self {
            clock: new(),
            reset: new(),
            line: new(),
            bytes: new(),
            synchronizer: new(),
            fifo: new(),
            was_high: new(),
            phase: new(),
            bits_left: new(),
            data: new(),
            advanced: new(),
            step: phase_step(cycles_a_bit),
        }
    }
}

impl Logic for UartReceiver {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, synchronizer, fifo);
        dff_setup!(self, clock, was_high, phase, bits_left, data);
        self.synchronizer.sig_in.next = self.line.val();
        self.was_high.d.next = self.synchronizer.sig_out.val();
        self.advanced.next = self.phase.q.val() + self.step.val();
        self.phase.d.next = self.advanced.val() & 0xfff;
        self.fifo.data_in.next = self.data.q.val();
        self.fifo.write.next = false;

        if self.bits_left.q.val() == 0 {
            // Half a bit's time after the start bit's edge is its middle.
            self.phase.d.next = 0x800.into();
            if self.was_high.q.val() & !self.synchronizer.sig_out.val() {
                self.bits_left.d.next = 10.into();
            }
        } else if self.advanced.val().get_bit(12) {
            self.bits_left.d.next = self.bits_left.q.val() - 1;
            self.data.d.next = self.data.q.val() >> 1;
            if self.synchronizer.sig_out.val() {
                self.data.d.next = (self.data.q.val() >> 1) | 0x80;
                self.fifo.write.next = self.bits_left.q.val() == 1;
                if self.bits_left.q.val() == 10 {
                    // It was a glitch, and no start bit.
                    self.bits_left.d.next = 0.into();
                }
            }
        }
        if self.reset.val() {
            self.bits_left.d.next = 0.into();
        }

        self.bytes.valid.next = !self.fifo.empty.val();
        self.bytes.data.next = self.fifo.data_out.val();
        self.fifo.read.next = self.bytes.ready.val();
    }
}

#[derive(LogicBlock)]
pub struct UartTransmitter {
    pub clock: Signal<In, Clock>,
    pub bytes: ByteSink,
    pub line: Signal<Out, Bit>,
    fifo: Fifo,
    phase: DFF<Phase>,
    bits_left: DFF<Bits<4>>,
    /// The bits to send, inverted so that the line is high from power-up.
    inverted: DFF<Bits<9>>,
    step: Constant<Phase>,
}

impl UartTransmitter {
    pub fn new(cycles_a_bit: f64) -> Self {
        Self {
            clock: new(),
            bytes: new(),
            line: new(),
            fifo: new(),
            phase: new(),
            bits_left: new(),
            inverted: new(),
            step: phase_step(cycles_a_bit),
        }
    }
}

impl Logic for UartTransmitter {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, fifo);
        dff_setup!(self, clock, phase, bits_left, inverted);
        self.bytes.ready.next = !self.fifo.full.val();
        self.fifo.write.next = self.bytes.valid.val();
        self.fifo.data_in.next = self.bytes.data.val();
        self.fifo.read.next = false;

        self.phase.d.next = (self.phase.q.val() & 0xfff) + self.step.val();
        if self.phase.q.val().get_bit(12) {
            if self.bits_left.q.val() != 0 {
                self.bits_left.d.next = self.bits_left.q.val() - 1;
                self.inverted.d.next = self.inverted.q.val() >> 1;
            } else if !self.fifo.empty.val() {
                self.fifo.read.next = true;
                self.bits_left.d.next = 9.into();
                self.inverted.d.next = !(bit_cast::<9, 8>(self.fifo.data_out.val()) << 1);
            }
        }
        self.line.next = !self.inverted.q.val().get_bit(0);
    }
}
