//! Radiona's ULX3S with the ECP5-85F. The sites are those of the maker's `ulx3s_v20.lpf`.

use heddle_synth::Part;

use super::{Board, SdramPins};

pub const ULX3S_85F: Board = Board {
    name: "ulx3s-85f",
    loader_name: "ulx3s",
    preset: "ulx3s",
    // With eight banks beside the atomic units and the L2, the logic fits and its wires do not.
    settings: &["banks=4"],
    part: Part::LFE5U_85F,
    oscillator_hz: 25_000_000,
    oscillator: "G2",
    serial_in: "M1",
    serial_out: "L4",
    leds: ["B2", "C2", "C1", "D2"],
    // The ESP32's GPIO0. While it is low, the ESP32's firmware may reload the FPGA.
    held_high: &["L2"],
    sdram: Some(SdramPins {
        clock: "F19",
        clock_enable: "F20",
        select: "P20",
        command: ["T20", "T19", "R20"],
        bank: ["P19", "N20"],
        address: [
            "M20", "M19", "L20", "L19", "K20", "K19", "K18", "J20", "J19", "H20", "N19", "G20",
            "G19",
        ],
        mask: ["U19", "E20"],
        data: [
            "J16", "L18", "M18", "N18", "P18", "T18", "T17", "U20", "E19", "D20", "D19", "C20",
            "E18", "F18", "J18", "J17",
        ],
    }),
};
