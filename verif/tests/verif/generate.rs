//! The random kernels end, have no races and use the whole instruction set.

use std::collections::HashSet;

use heddle_isa::field::{self, OperandKind};
use heddle_isa::{Config, Opcode, Operand, Register, Slot, assemble, disassemble};
use heddle_runtime::Device;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_tiers::sized_test;
use heddle_verif::Golden;
use heddle_verif::generate::{Case, random_config, run_seed};

fn golden(config: &Config) -> Device {
    Device::new(Box::new(Golden::new(config)))
}

#[sized_test(on_400_seeds = 400, on_8000_seeds = 8000)]
fn every_kernel_fits_its_random_machine_and_completes(seeds: u64) {
    for seed in 0..seeds {
        let config = random_config(seed);
        assert_eq!(config.check(), Ok(()), "seed {seed}");
        if let Err(error) = run_seed(&mut golden(&config), seed) {
            panic!("{error}");
        }
    }
}

/// With one block at a time, memories are reused and warps meet in another order.
#[sized_test(on_100_seeds = 100, on_2000_seeds = 2000)]
fn results_do_not_depend_on_how_many_blocks_run_at_once(seeds: u64) {
    let mut serial = Config::tiny();
    serial.blocks = 1;
    for seed in 0..seeds {
        let case = Case::new(seed, &serial);
        let [one, many] =
            [&serial, &Config::fermi()].map(|config| case.run(&mut golden(config)).unwrap());
        assert!(one.buffers == many.buffers, "seed {seed}");
    }
}

#[sized_test(on_20_seeds = 20, on_400_seeds = 400)]
fn a_seed_always_gives_the_same_kernel_and_its_listing_gives_it_back(seeds: u64) {
    for seed in 0..seeds {
        let [program, again] = [(); 2].map(|()| Case::new(seed, &Config::fermi()).program());
        assert_eq!(program, again);
        let listing = disassemble(&program);
        assert!(!listing.contains(".raw"), "{listing}");
        assert_eq!(assemble(&listing).unwrap().kernels[0].code, program.kernels[0].code);
    }
}

#[test]
fn the_kernels_use_every_opcode_modifier_and_kind_of_operand() {
    let (mut seen, mut config) = (HashSet::new(), Config::tiny());
    (config.custom_lanes, config.tensor_lanes) = (1, 1);
    for seed in 0..400 {
        for word in Case::new(seed, &config).program().kernels.remove(0).code {
            let opcode = word.opcode().unwrap();
            seen.extend(opcode.spec().fields().map(|span| (opcode, span.name, word.bits(span))));
        }
    }
    for &opcode in Opcode::ALL {
        for span in opcode.spec().fields() {
            let encodings = match span.names.len() as u32 {
                _ if span == field::OPCODE.span => opcode as u32..opcode as u32 + 1,
                _ if (opcode, span) == (Opcode::Mma, field::B_KIND.span) => {
                    0..OperandKind::Immediate as u32
                }
                _ if span == field::B_KIND.span && !opcode.spec().swaps() => {
                    0..OperandKind::SwappedConstant as u32
                }
                // An atomic on local memory always faults.
                _ if (opcode, span) == (Opcode::Atom, field::SPACE.span) => {
                    0..field::Space::Local as u32
                }
                0 if span.width == 1 => 0..2,
                names => 0..names,
            };
            for bits in encodings {
                assert!(
                    seen.contains(&(opcode, span.name, bits)),
                    "{opcode:?} {} {bits}",
                    span.name
                );
            }
        }
    }
}

#[test]
fn pairs_come_in_every_arrangement_of_banks_and_overlap_their_destination() {
    let (mut banks, mut overlaps) = (HashSet::new(), HashSet::new());
    for seed in 0..200 {
        for word in Case::new(seed, &Config::tiny()).program().kernels.remove(0).code {
            let [d, a, c] = [field::D, field::A, field::C].map(|field| word.get(field));
            match (word.opcode().unwrap(), word.b()) {
                _ if d == Register::ZERO => {}
                (Opcode::Dfma, Operand::Register(b)) if ![a, b, c].contains(&Register::ZERO) => {
                    banks.insert([d, a, b, c].map(Register::bank));
                    overlaps.insert(format!("{:?}", [a, b, c].map(|source| source == d)));
                }
                (Opcode::F2d | Opcode::D2f, _) if d.0 / 2 == a.0 / 2 => {
                    overlaps.insert(format!("{} {}", word.registers_in(Slot::D), d == a));
                }
                _ => {}
            }
        }
    }
    assert_eq!((banks.len(), overlaps.len()), (16, 8 + 4));
}

#[test]
fn machines_have_every_number_of_fp64_and_special_function_lanes() {
    let machines: Vec<Config> = (0..400).map(random_config).collect();
    for lanes in [0, 1, 2, 4, 8, 16, 32, 64] {
        assert!(machines.iter().any(|config| config.fp64_lanes == lanes), "{lanes}");
        assert!(machines.iter().any(|config| config.sfu_lanes == lanes), "{lanes}");
    }
}

/// Lockstep allows for races, so it would not notice one. The RTL's warps meet in another order.
#[test]
fn results_do_not_depend_on_the_order_in_which_warps_run() {
    let mut config = Config::tiny();
    config.memory_latency = 4;
    let design = heddle_rtl::gpu(&config).unwrap();
    let mut rtl =
        Device::new(Box::new(RtlEngine::new(&design, &config, RtlOptions::default()).unwrap()));
    for seed in 0..40 {
        let [model, hardware] =
            [&mut golden(&config), &mut rtl].map(|device| run_seed(device, seed).unwrap());
        assert!(model.buffers == hardware.buffers, "seed {seed}");
    }
}
