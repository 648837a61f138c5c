//! The register map of [`heddle_isa::control`]. A write takes effect in the next cycle, and
//! nothing here stalls the port.

use heddle_isa::abi::{MAX_BLOCK_THREADS, MAX_LOCAL_BYTES};
use heddle_isa::control::{self, Control, Counter};

use super::axi_lite::{RegisterPort, register_port};
use crate::common::*;
use crate::sm::Inspection;

pub struct ControlRegisters {
    pub start: Bit,
    pub stop: Bit,
    pub acknowledge: Bit,
    pub grid: BlockIndex,
    pub launch: Launch,
    pub inspected_warp: Bits,
    port: RegisterPort,
}

pub struct Readable {
    pub running: Bit,
    pub done: Bit,
    pub fault: Valid<Fault>,
    pub faulted_sm: Bits,
    pub inspection: Inspection,
    pub counters: Vec<(Counter, Bits)>,
}

impl ControlRegisters {
    pub fn new(m: &Module, config: &Config) -> Self {
        let port = register_port(m);
        let Valid { valid, value: (address, data) } = port.write;
        let written = |register: Control| valid & address.eq(register as u64);
        // A register keeps `width` bits of its value, counted in `unit`s.
        let keep = |register: Control, unit, width| {
            let kept = m.register(register.name(), width, 0);
            kept.load_when(written(register), quotient(data, unit).low(width));
            kept.value()
        };
        let line = |register| keep(register, LINE_BYTES, LINE_NUMBER_BITS);

        let BlockIndex { x, y, z } = BlockIndex::shape();
        Self {
            start: written(Control::Start) & data.bit(0),
            stop: written(Control::Stop) & data.bit(0),
            acknowledge: written(Control::Acknowledge) & data.bit(0),
            grid: BlockIndex {
                x: keep(Control::GridX, 1, x.width()),
                y: keep(Control::GridY, 1, y.width()),
                z: keep(Control::GridZ, 1, z.width()),
            },
            launch: Launch {
                block_threads: keep(Control::BlockThreads, 1, count_width(MAX_BLOCK_THREADS)),
                registers: keep(Control::Registers, 1, count_width(heddle_isa::Register::COUNT)),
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
                bank_lines: [Control::LaunchBank, Control::UserBank, Control::LiteralBank]
                    .map(line),
            },
            inspected_warp: keep(
                Control::WarpSelect,
                1,
                SM_WARP_BITS + log2(config.sms.next_power_of_two()),
            ),
            port,
        }
    }

    pub fn finish(
        self,
        Readable { running, done, fault, faulted_sm, inspection, counters }: Readable,
    ) {
        let word = |value: u32| Bits::constant(WORD_BITS, value.into());
        let status = one_hot_select(&[
            (running, word(control::STATUS_RUNNING)),
            (done, word(control::STATUS_DONE)),
            (fault.valid, word(control::STATUS_FAULTED)),
        ]);
        let registers = [
            (Control::Identity, word(control::IDENTITY)),
            (Control::Status, status),
            (Control::FaultKind, fault.value.kind),
            (Control::FaultWarp, faulted_sm.append(fault.value.warp)),
            (Control::FaultLane, fault.value.lane),
            (Control::FaultPc, fault.value.pc),
            (Control::FaultAddress, fault.value.address),
            (Control::WarpState, inspection.state),
            (Control::WarpPc, inspection.pc),
            (Control::WarpMask, inspection.active),
            (Control::WarpIndex, inspection.index),
            (Control::WarpBlockX, inspection.block.x),
            (Control::WarpBlockYz, inspection.block.z.append(inspection.block.y)),
        ];
        let counters = counters.into_iter().flat_map(|(counter, total)| {
            let high_word = counter.address() + WORD_BYTES as u32;
            [(counter.address(), total.low(WORD_BITS)), (high_word, total.slice(WORD_BITS..))]
        });
        let all =
            registers.map(|(register, value)| (register as u32, value)).into_iter().chain(counters);
        let address = self.port.read_address;
        let choices = all.map(|(at, value)| (address.eq(u64::from(at)), value.extend(WORD_BITS)));
        self.port.read_data.drive(one_hot_select(&choices.collect::<Vec<_>>()));
    }
}
