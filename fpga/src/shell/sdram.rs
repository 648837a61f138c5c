//! Global memory in a 16-bit SDRAM: a word is a burst of two, and one row is open at a time.
//!
//! Accesses to that row take two cycles each, and a read is answered seven cycles after it is taken.
//! rust-hdl's own controllers have no byte masks, which the GPU's stores need.

use super::prelude::*;

pub const BYTES: usize = 4 << ADDRESS_BITS;

/// A chip's least times, and its longest between refreshes, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub power_up: u64,
    pub activate_to_access: u64,
    pub activate_to_precharge: u64,
    pub precharge: u64,
    pub refresh: u64,
    pub between_refreshes: u64,
}

impl Timing {
    /// These suit both ISSI's IS42S16160G-7, which most boards carry, and Micron's MT48LC16M16-75.
    pub const SAFE: Self = Self {
        power_up: 200_000,
        activate_to_access: 21,
        activate_to_precharge: 45,
        precharge: 21,
        refresh: 70,
        between_refreshes: 7_500,
    };
}

/// Bursts of two, and data two cycles after a read.
const MODE: usize = 0x21;
/// The cycles from a write to a precharge: one for its second half, and two for the chip to recover.
const WRITE_CYCLES: usize = 3;

/// In the order of RAS, CAS and WE as a number, inverted so that power-up finds `Nothing`.
#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Command {
    Nothing,
    #[expect(dead_code, reason = "it keeps the others at their numbers")]
    Terminate,
    Read,
    Write,
    Activate,
    Precharge,
    Refresh,
    LoadMode,
}

#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Chip {
    PoweringUp,
    Starting,
    Closed,
    Open,
}

#[derive(LogicBlock)]
pub struct SdramController {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub bus: Target,
    /// RAS, CAS and WE, from the top bit down.
    pub command: Signal<Out, Bits<3>>,
    pub bank: Signal<Out, Bits<2>>,
    pub address: Signal<Out, Bits<13>>,
    pub mask: Signal<Out, Bits<2>>,
    pub drive: Signal<Out, Bit>,
    pub data_out: Signal<Out, Bits<16>>,
    /// The data pins, two cycles later than a chip that was wired straight to the controller would drive them.
    pub data_in: Signal<In, Bits<16>>,
    state: DFF<Chip>,
    issued: DFF<Command>,
    issued_address: DFF<Bits<13>>,
    /// The open row, over its bank.
    row: DFF<Bits<15>>,
    /// Cycles until the next command.
    pause: DFF<Bits<4>>,
    /// Cycles until the row may be closed.
    keep_open: DFF<Bits<4>>,
    /// Cycles until the next refresh, or the end of power-up.
    timer: DFF<Bits<15>>,
    refreshes_due: DFF<Bits<4>>,
    unwritten: DFF<Word>,
    unwritten_mask: DFF<Bits<4>>,
    writing: DFF<Bits<2>>,
    reading: DFF<Bits<7>>,
    answer: DFF<Word>,
    wanted_row: Signal<Local, Bits<15>>,
    power_up: Constant<Bits<15>>,
    between_refreshes: Constant<Bits<15>>,
    after_activate: Constant<Bits<4>>,
    after_precharge: Constant<Bits<4>>,
    after_refresh: Constant<Bits<4>>,
    row_time: Constant<Bits<4>>,
    mode: Constant<Bits<13>>,
}

impl SdramController {
    pub fn new(timing: Timing, hz: u64) -> Self {
        let cycles = |nanoseconds: u64| (nanoseconds * hz).div_ceil(1_000_000_000) as usize;
        Self {
            clock: new(),
            reset: new(),
            bus: new(),
            command: new(),
            bank: new(),
            address: new(),
            mask: new(),
            drive: new(),
            data_out: new(),
            data_in: new(),
            state: new(),
            issued: new(),
            issued_address: new(),
            row: new(),
            pause: new(),
            keep_open: new(),
            timer: new(),
            refreshes_due: new(),
            unwritten: new(),
            unwritten_mask: new(),
            writing: new(),
            reading: new(),
            answer: new(),
            wanted_row: new(),
            power_up: constant(cycles(timing.power_up)),
            between_refreshes: constant(cycles(timing.between_refreshes) - 1),
            after_activate: constant(cycles(timing.activate_to_access) - 1),
            after_precharge: constant(cycles(timing.precharge) - 1),
            after_refresh: constant(cycles(timing.refresh) - 1),
            row_time: constant(cycles(timing.activate_to_precharge).max(WRITE_CYCLES) - 1),
            mode: constant(MODE),
        }
    }
}

impl Logic for SdramController {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, issued, issued_address, row, pause, keep_open, timer);
        dff_setup!(self, clock, refreshes_due, unwritten, unwritten_mask, writing, reading, answer);
        self.command.next = self.issued.q.val().into();
        self.command.next = !self.command.val();
        self.bank.next = self.row.q.val().get_bits::<2>(0);
        self.address.next = self.issued_address.q.val();
        self.mask.next = self.unwritten_mask.q.val().get_bits::<2>(0);
        self.drive.next = self.writing.q.val().get_bit(0);
        self.data_out.next = self.unwritten.q.val().get_bits::<16>(0);
        self.bus.answered.next = self.reading.q.val().get_bit(6);
        self.bus.answer.next = self.answer.q.val();

        self.issued.d.next = Command::Nothing;
        self.unwritten.d.next = self.bus.data.val();
        if self.writing.q.val().get_bit(1) {
            self.unwritten.d.next = self.unwritten.q.val() >> 16;
        }
        self.unwritten_mask.d.next = self.unwritten_mask.q.val() >> 2;
        self.writing.d.next = self.writing.q.val() >> 1;
        self.reading.d.next = self.reading.q.val() << 1;
        self.answer.d.next =
            (self.answer.q.val() >> 16) | (bit_cast::<32, 16>(self.data_in.val()) << 16);
        if self.keep_open.q.val() != 0 {
            self.keep_open.d.next = self.keep_open.q.val() - 1;
        }

        self.wanted_row.next = self.bus.address.val().get_bits::<15>(8);
        self.bus.ready.next = false;
        if self.pause.q.val() != 0 {
            self.pause.d.next = self.pause.q.val() - 1;
        } else if self.state.q.val() == Chip::PoweringUp {
            self.issued_address.d.next = 0x400.into();
            if self.timer.q.val() == 0 {
                self.issued.d.next = Command::Precharge;
                self.pause.d.next = self.after_precharge.val();
                self.state.d.next = Chip::Starting;
            }
        } else if self.state.q.val() == Chip::Open {
            self.issued_address.d.next =
                bit_cast::<13, 8>(self.bus.address.val().get_bits::<8>(0)) << 1;
            if (self.refreshes_due.q.val() != 0)
                | (self.bus.valid.val() & (self.wanted_row.val() != self.row.q.val()))
            {
                // With bit 10 of the address clear, this closes the open bank only.
                if self.keep_open.q.val() == 0 {
                    self.issued.d.next = Command::Precharge;
                    self.pause.d.next = self.after_precharge.val();
                    self.state.d.next = Chip::Closed;
                }
            } else if self.bus.valid.val() & !self.bus.write.val() {
                self.bus.ready.next = true;
                self.issued.d.next = Command::Read;
                self.pause.d.next = 1.into();
                self.reading.d.next = (self.reading.q.val() << 1) | 1;
            } else if self.bus.valid.val() & (self.reading.q.val() == 0) {
                self.bus.ready.next = true;
                self.issued.d.next = Command::Write;
                self.pause.d.next = 1.into();
                self.keep_open.d.next = self.row_time.val();
                self.unwritten_mask.d.next = !self.bus.strobes.val();
                self.writing.d.next = 3.into();
            }
        } else if self.refreshes_due.q.val() != 0 {
            self.issued.d.next = Command::Refresh;
            self.pause.d.next = self.after_refresh.val();
            self.refreshes_due.d.next = self.refreshes_due.q.val() - 1;
        } else if self.state.q.val() == Chip::Starting {
            self.issued.d.next = Command::LoadMode;
            self.issued_address.d.next = self.mode.val();
            self.pause.d.next = 2.into();
            self.state.d.next = Chip::Closed;
        } else if self.bus.valid.val() {
            self.issued.d.next = Command::Activate;
            self.issued_address.d.next = self.wanted_row.val().get_bits::<13>(2);
            self.row.d.next = self.wanted_row.val();
            self.pause.d.next = self.after_activate.val();
            self.keep_open.d.next = self.row_time.val();
            self.state.d.next = Chip::Open;
        }

        self.timer.d.next = self.timer.q.val() - 1;
        if self.timer.q.val() == 0 {
            // Those that were due have long been done. The chip starts with eight.
            self.timer.d.next = self.between_refreshes.val();
            self.refreshes_due.d.next = 1.into();
            if self.state.q.val() == Chip::PoweringUp {
                self.refreshes_due.d.next = 8.into();
            }
        }
        if self.reset.val() {
            self.state.d.next = Chip::PoweringUp;
            self.issued.d.next = Command::Nothing;
            self.row.d.next = 0.into();
            self.timer.d.next = self.power_up.val();
        }
    }
}
