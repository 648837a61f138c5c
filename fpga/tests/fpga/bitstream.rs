//! The shell through Yosys, nextpnr and ecppack, with a few gates in the place of the GPU.

use std::fs;

use heddle_fpga::{Board, MemoryKind, System};
use heddle_hdl::prelude::*;
use heddle_hdl::{Direction, PortInfo};
use heddle_isa::Config;
use heddle_synth::implement;
use heddle_tiers::sized_test;
use tempfile::TempDir;

const MHZ: f64 = 60.0;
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

#[sized_test(with_sdram = &[MemoryKind::Sdram], with_each_memory = MemoryKind::ALL)]
fn the_shell_is_small_and_fast_and_reaches_a_bitstream(memories: &[MemoryKind]) {
    let config = Config::ulx3s();
    let gpu = stand_in(&config);
    for board in Board::ALL {
        for &memory in memories {
            let system = System::new(board, &config, memory, MHZ).unwrap();
            let folder = TempDir::with_prefix("heddle test ").unwrap();
            let (sources, placement) = (system.sources(&gpu), system.placement());
            let routed = implement(&sources, &placement, folder.path(), &mut |_| {}).unwrap();

            println!("{memory:?}: {:?}, {:?}", routed.synthesis.cells, routed.clocks);
            assert!(routed.synthesis.cells.luts < MAX_LUTS, "{:?}", routed.synthesis.cells);
            // nextpnr works the clock's rate out from the PLL's dividers.
            assert!((routed.clocks[0].target_mhz - MHZ).abs() < 0.1, "{:?}", routed.clocks);
            assert!(routed.meets_timing(), "{:#?}", routed.critical_path);
            let bitstream = fs::read(routed.bitstream.unwrap()).unwrap();
            assert!(String::from_utf8_lossy(&bitstream).contains("LFE5U-85F-6CABGA381"));
        }
    }
}
