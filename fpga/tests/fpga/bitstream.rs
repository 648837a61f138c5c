//! The shell through Yosys, nextpnr and the packer, with a few gates in the place of the GPU.

use std::fs;

use heddle_fpga::MemoryKind::{self, BlockRam, Sdram};
use heddle_fpga::{Board, System};
use heddle_hdl::prelude::*;
use heddle_hdl::{Direction, PortInfo};
use heddle_isa::Config;
use heddle_synth::implement;
use heddle_tiers::sized_test;
use tempfile::TempDir;

const MHZ: f64 = 54.0;
const MAX_LUTS: u64 = 2000;

/// The GPU's ports, with every input bit feeding an output bit, so that none of the shell is idle.
fn stand_in(config: &Config) -> Design {
    let ports = heddle_rtl::gpu(config).unwrap().ports();
    let (inputs, outputs): (Vec<_>, Vec<_>) =
        ports.into_iter().partition(|port| port.direction == Direction::Input);
    let design = elaborate("gpu", |m| {
        let input = |PortInfo { name, width, .. }: &PortInfo| m.input(name, Bits::zero(*width));
        let all = inputs.iter().map(input).reduce(Bits::append).unwrap();
        let mut bits = (0..all.width()).rev().cycle().map(|index| all.bit(index));
        for port in &outputs {
            let value = bits.by_ref().take(port.width).reduce(Bits::append).unwrap();
            m.output(&port.name, m.delay(&format!("next_{}", port.name), value));
        }
    });
    design.unwrap()
}

#[sized_test(
    on_the_ulx3s_with_sdram = &[("ulx3s-85f", Sdram)],
    on_each_board_with_open_tools = &[
        ("ulx3s-85f", Sdram),
        ("ulx3s-25f", BlockRam),
        ("colorlight-i5", BlockRam),
        ("tang-nano-20k", BlockRam),
    ]
)]
fn the_shell_is_small_and_fast_and_reaches_a_bitstream(cases: &[(&str, MemoryKind)]) {
    for &(name, memory) in cases {
        let board = Board::find(name).unwrap();
        let config = Config::preset(board.machine().to_str().unwrap()).unwrap();
        let system = System::new(&board, &config, memory, MHZ).unwrap();
        let folder = TempDir::with_prefix("heddle test ").unwrap();
        let (sources, placement) = (system.sources(&stand_in(&config)), system.placement());
        let routed = implement(&sources, &placement, folder.path(), &mut |_| {}).unwrap();

        println!("{name}: {:?}, {:?}", routed.synthesis.cells, routed.clocks);
        assert!(routed.synthesis.cells.luts < MAX_LUTS, "{:?}", routed.synthesis.cells);
        // On an ECP5, nextpnr works the clock's rate out from the PLL's dividers.
        assert!((routed.clocks[0].target_mhz / MHZ - 1.0).abs() < 0.01, "{:?}", routed.clocks);
        assert!(routed.meets_timing(), "{:#?}", routed.critical_path);
        assert_eq!(routed.pin_slack_ns.is_some(), memory == Sdram);
        assert!(fs::metadata(routed.bitstream.unwrap()).unwrap().len() > 50_000);
    }
}
