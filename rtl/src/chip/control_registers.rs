//! The control registers, behind the AXI4-Lite port. [`heddle_isa::control`] is their map.
//!
//! A register keeps only the bits that the hardware uses. When the host writes `0x1_0080` to `code_address`,
//! the register keeps the line number `0x201`. Writing 1 to `start`, `stop`, `abort` or `acknowledge` keeps
//! nothing, and gives a pulse of one cycle. A write takes effect in the next cycle, and nothing here stalls the port.

use heddle_isa::abi::{MAX_BLOCK_THREADS, MAX_LOCAL_BYTES};
use heddle_isa::control::{self, COUNTER_BITS, Control, Counter};

use super::axi_lite::{ControlWrite, FromHost, RegisterPort, ToHost, accesses};
use crate::common::*;
use crate::pipeline::Inspection;

/// What the host has written.
#[derive(Clone, Bundle)]
pub struct Written {
    /// A pulse that starts a launch.
    pub start: Bit,
    /// A pulse that ends the launch early.
    pub stop: Bit,
    /// A pulse that ends it too, and then has the GPU reset itself.
    pub abort: Bit,
    /// A pulse that clears the interrupt.
    pub acknowledge: Bit,
    /// The size of the grid, in blocks.
    pub grid: BlockIndex,
    pub launch: Launch,
    pub coherence: Coherence,
    /// The warp slot that the host wants to see, with the number of its SM above it.
    pub inspected_warp: Bits,
    /// The number of the counter that the host reads in this cycle.
    pub wanted_counter: Valid<Bits>,
    /// The port is closed and has no access under way, so a reset would lose nothing.
    pub port_is_closed: Bit,
}

/// What keeps the L2 from hiding the host's writes, and a kernel's from the host.
#[derive(Clone, Bundle)]
pub struct Coherence {
    /// A pulse that makes the L2 forget every line.
    pub invalidate: Bit,
    /// A line that it is to forget.
    pub purge: Valid<Bits>,
    /// The first line that the host may use during a launch.
    pub host_start_line: Bits,
    /// The line after the last of those.
    pub host_end_line: Bits,
}

/// What the host can read.
#[derive(Clone, Bundle)]
pub struct Readable {
    /// A launch is under way.
    pub running: Bit,
    /// A launch has ended, and the host has not acknowledged that.
    pub done: Bit,
    /// An abort is under way.
    pub aborting: Bit,
    pub fault: Valid<Fault>,
    /// The SM in which the fault happened.
    pub faulted_sm: Bits,
    pub inspection: Inspection,
    /// The total of the counter that is wanted.
    pub counter: Bits,
}

/// The module, between the time when its outputs are used and the time when its inputs are known.
pub struct ControlRegisters {
    m: Module,
    port: RegisterPort,
}

#[hardware]
impl ControlRegisters {
    /// Holds what the host writes through the AXI4-Lite port, and answers its reads. While it is
    /// `closing`, it takes no new access.
    pub fn new(
        parent: &Module,
        config: &Config,
        from: FromHost,
        closing: Bit,
    ) -> (Self, Written, ToHost) {
        let m = &parent.child("control_registers", "control_registers");
        let (port, to) = accesses(m, m.input("s_axil", from), m.input("closing", closing));
        let written = write_registers(m, config, &port);
        (Self { m: *m, port }, m.output("written", written), m.output("s_axil", to))
    }

    /// Connects what the host can read.
    pub fn finish(self, readable: Readable) {
        let readable = self.m.input("", readable);
        self.port.read_data.drive(read_register(self.port.read.value, readable));
    }
}

/// The registers that the host writes.
#[hardware]
fn write_registers(m: &Module, config: &Config, port: &RegisterPort) -> Written {
    let Valid { valid, value: ControlWrite { address, data } } = port.write;
    let written = |register: Control| valid & address.eq(register as u64);
    // A register keeps `width` bits of its value, counted in `unit`s.
    let keep = |register: Control, unit, width| {
        let kept = m.register(register.name(), width, 0);
        kept.load_when(written(register), quotient(data, unit).low(width));
        kept.value()
    };
    let line = |register| keep(register, LINE_BYTES, config.line_number_bits());

    let BlockIndex { x, y, z } = BlockIndex::shape();
    Written {
        start: written(Control::Start) & data.bit(0),
        stop: written(Control::Stop) & data.bit(0),
        abort: written(Control::Abort) & data.bit(0),
        acknowledge: written(Control::Acknowledge) & data.bit(0),
        grid: BlockIndex {
            x: keep(Control::GridX, 1, x.width()),
            y: keep(Control::GridY, 1, y.width()),
            z: keep(Control::GridZ, 1, z.width()),
        },
        launch: Launch {
            block_threads: keep(Control::BlockThreads, 1, count_width(MAX_BLOCK_THREADS)),
            registers: keep(Control::Registers, 1, config.register_bits),
            shared_lines: keep(Control::SharedBytes, LINE_BYTES, SHARED_LINE_BITS),
            local_words: keep(
                Control::LocalBytes,
                WORD_BYTES,
                count_width(MAX_LOCAL_BYTES / WORD_BYTES),
            ),
            large_l1: (config.lent_ways() > 0).then(|| keep(Control::LargeL1, 1, 1)),
            local_line: line(Control::LocalAddress),
            code_line: line(Control::CodeAddress),
            global_end_line: line(Control::GlobalEnd),
            bank_lines: [Control::LaunchBank, Control::UserBank, Control::LiteralBank].map(line),
        },
        coherence: Coherence {
            invalidate: written(Control::Start)
                & data.bit(0)
                & !data.bit(log2(control::START_KEEPS_L2 as usize)),
            purge: Valid {
                valid: written(Control::Purge),
                value: quotient(data.low(config.address_bits), LINE_BYTES),
            },
            host_start_line: line(Control::HostStart),
            host_end_line: line(Control::HostEnd),
        },
        inspected_warp: keep(
            Control::WarpSelect,
            1,
            SM_WARP_BITS + log2(config.sms.next_power_of_two()),
        ),
        wanted_counter: port.read.clone().map(|it| counter_at(it).value),
        port_is_closed: port.is_closed,
    }
}

/// The number of the counter that has its two words at `address`, if any may.
#[hardware]
fn counter_at(address: Bits) -> Valid<Bits> {
    let (place, rows) = (quotient(address, 2 * WORD_BYTES), Counter::ALL.len().next_power_of_two());
    let first = u64::from(Counter::ALL[0].address()) / (2 * WORD_BYTES * rows) as u64;
    Valid { valid: quotient(place, rows).eq(first), value: remainder(place, rows) }
}

/// The value of the register at `address`, or zero if there is none.
#[hardware]
fn read_register(address: Bits, readable: Readable) -> Bits {
    let Readable { running, done, aborting, fault, faulted_sm, inspection, counter } = readable;
    let word = |value: u32| Bits::constant(WORD_BITS, value.into());
    let status = one_hot_select(&[
        (running, word(control::STATUS_RUNNING)),
        (done, word(control::STATUS_DONE)),
        (fault.valid, word(control::STATUS_FAULTED)),
        (aborting, word(control::STATUS_ABORTING)),
    ]);
    let registers = [
        (Control::Identity, word(control::IDENTITY)),
        (Control::Status, status),
        (Control::FaultKind, fault.value.kind),
        (Control::FaultWarp, faulted_sm.append(fault.value.warp.bits)),
        (Control::FaultLane, fault.value.lane),
        (Control::FaultPc, fault.value.pc),
        (Control::FaultAddress, fault.value.address),
        (Control::WarpState, inspection.state),
        (Control::WarpPc, inspection.pc),
        (Control::WarpMask, inspection.active.bits),
        (Control::WarpIndex, inspection.index),
        (Control::WarpBlockX, inspection.block.x),
        (Control::WarpBlockYz, inspection.block.z.append(inspection.block.y)),
    ];
    let (reads_counter, reads_high_word) =
        (counter_at(address).valid, address.bit(log2(WORD_BYTES)));
    let of_counter = [
        (reads_counter & !reads_high_word, counter.low(WORD_BITS)),
        (reads_counter & reads_high_word, counter.slice(WORD_BITS..COUNTER_BITS)),
    ];
    let choices = registers.map(|(register, value)| (address.eq(register as u64), value));
    let choices = choices.into_iter().chain(of_counter);
    one_hot_select(&Vec::from_iter(
        choices.map(|(chosen, value)| (chosen, value.extend(WORD_BITS))),
    ))
}
