//! The board under Verilator, with the SDRAM and a serial adapter on its pins.

use std::collections::VecDeque;

use bitvec::vec::BitVec;
use heddle_hdl::{Design, Direction, Port, PortInfo, VerilogFile};
use heddle_runtime::hardware::Simulate;
use heddle_synth::Verilated;

use super::sdram_chip::{self, SdramChip};
use crate::{MemoryKind, System};

/// Fewer than on a real board, since the line is where a simulation spends its time.
const CYCLES_A_BIT: usize = 4;
const BITS_A_BYTE: usize = 10;
/// The cycles for which the line stays idle at first, while the shell is in reset.
const RESET_CYCLES: usize = 300;
/// The LEDs that say that the link or the GPU is busy.
const BUSY_LEDS: u64 = 0b0110;

const BENCH: &str = include_str!("bench.v");
const INPUTS: [(&str, usize); 3] = [("serial_in", 1), ("chip_drives", 1), ("chip_data", 16)];
const OUTPUTS: [(&str, usize); 2] = [("serial_out", 1), ("leds", 4)];
const SDRAM_OUTPUTS: [(&str, usize); 7] = [
    ("sdram_enabled", 1),
    ("sdram_command", 3),
    ("sdram_bank", 2),
    ("sdram_address", 13),
    ("sdram_mask", 2),
    ("sdram_data", 16),
    ("shell_drives", 1),
];

pub struct Circuit {
    model: Verilated,
    inputs: [Port; INPUTS.len()],
    outputs: [Port; OUTPUTS.len()],
    sdram_outputs: [Port; SDRAM_OUTPUTS.len()],
    sdram: Option<SdramChip>,
    /// The level of the line to the board, in each coming cycle.
    to_board: VecDeque<bool>,
    /// The levels of the line from the board, since a start bit.
    from_board: BitVec,
}

impl Circuit {
    pub fn new(system: &System, gpu: &Design) -> Result<Self, heddle_synth::Error> {
        let has_sdram = system.memory == MemoryKind::Sdram;
        let text = if has_sdram { "`define HEDDLE_SDRAM\n" } else { "" }.to_owned() + BENCH;
        let mut files = system.sources_with_uart(gpu, CYCLES_A_BIT as f64).files;
        files.insert(0, VerilogFile { name: "heddle_virtual_board.v".to_owned(), text });
        let info = |direction| {
            move |(name, width): (&str, _)| PortInfo { name: name.into(), width, direction }
        };
        let outputs = OUTPUTS.into_iter().chain(SDRAM_OUTPUTS).map(info(Direction::Output));
        let ports = INPUTS.into_iter().map(info(Direction::Input)).chain(outputs).collect();
        let model = Verilated::from_verilog(files, ports)?;
        let port = |(name, _)| model.port(name).expect("it was built with this port");
        Ok(Self {
            inputs: INPUTS.map(port),
            outputs: OUTPUTS.map(port),
            sdram_outputs: SDRAM_OUTPUTS.map(port),
            model,
            sdram: has_sdram.then(|| SdramChip::new(system.pll.output_hz())),
            to_board: [true; RESET_CYCLES].into(),
            from_board: BitVec::new(),
        })
    }

    pub fn send(&mut self, byte: u8) {
        let framed = (0x100 | u16::from(byte)) << 1;
        let levels =
            (0..BITS_A_BYTE * CYCLES_A_BIT).map(|at| framed >> (at / CYCLES_A_BIT) & 1 == 1);
        self.to_board.extend(levels);
    }

    pub fn is_busy(&mut self) -> bool {
        let [_, leds] = self.outputs;
        let line_busy = !self.to_board.is_empty() || !self.from_board.is_empty();
        line_busy || self.model.get(leds) & BUSY_LEDS != 0
    }

    /// One clock cycle, and the byte from the board that ends in it.
    pub fn cycle(&mut self) -> Result<Option<u8>, String> {
        let ([serial_in, chip_drives, chip_data], [serial_out, _]) = (self.inputs, self.outputs);
        self.model.set(serial_in, self.to_board.pop_front().unwrap_or(true).into());
        let level = self.model.get(serial_out) == 1;
        let mut driven = None;
        if let Some(chip) = &mut self.sdram {
            let [enabled, command, bank, address, mask, data, drives] =
                self.sdram_outputs.map(|port| self.model.get(port));
            driven = chip.edge(sdram_chip::Pins {
                command: if enabled == 1 { command as u8 } else { sdram_chip::NOTHING },
                bank: bank as usize,
                address: address as u16,
                mask: mask as u8,
                data: (drives == 1).then_some(data as u16),
            })?;
        }
        self.model.step()?;
        self.model.set(chip_drives, driven.is_some().into());
        self.model.set(chip_data, driven.unwrap_or(0).into());
        Ok(self.listen(level))
    }

    fn listen(&mut self, level: bool) -> Option<u8> {
        if !level || !self.from_board.is_empty() {
            self.from_board.push(level);
        }
        let middle = |bit: usize| bit * CYCLES_A_BIT + CYCLES_A_BIT / 2;
        let stop_bit = *self.from_board.get(middle(BITS_A_BYTE - 1))?;
        let byte = (0..8).map(|bit| u8::from(self.from_board[middle(bit + 1)]) << bit).sum();
        self.from_board.clear();
        stop_bit.then_some(byte)
    }
}
