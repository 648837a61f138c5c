//! Addresses all over the 32-bit space, and offsets all over the largest memories.

use std::collections::HashMap;

use heddle_isa::WARP_SIZE;
use heddle_isa::abi::{self, BANK_BYTES, LINE_BYTES, SHARED_WINDOW};
use heddle_runtime::hardware::DramOptions;
use rand::Rng;

use super::port::Window;
use super::setup::{DATA, DATA_BYTES, Setup, expect, restart};
use super::{Bench, Checked, Random};

const LINE: u32 = LINE_BYTES as u32;
const WARP: u32 = WARP_SIZE as u32;
/// No test's own memory lies this high.
const FAR: u32 = 1 << 24;

/// Gives each far line that a test names a near line of random words.
#[derive(Default)]
struct Lines(HashMap<u32, u32>);

impl Lines {
    fn near(&mut self, address: u32, setup: &mut Setup, random: &mut Random) -> u32 {
        let unused = DATA + DATA_BYTES / 2 + LINE * self.0.len() as u32;
        let near = *self.0.entry(address / LINE * LINE).or_insert(unused);
        if near == unused {
            setup.write(near, (0..LINE / 4).map(|_| random.random()));
        }
        near + address % LINE
    }

    fn open(self, bench: &mut Bench) {
        bench.leave_lockstep();
        bench.windows.extend(self.0.into_iter().map(|(far, near)| Window {
            far,
            near,
            bytes: LINE,
        }));
    }
}

/// Each thread reads two words whose addresses differ in one bit, so that a cache which ignored
/// the bit would mix them up. It swaps them, and stores and at once reloads a third.
pub fn far_global_memory(bench: &mut Bench, random: &mut Random) -> Checked {
    const RECORD: u32 = 32;
    let mut setup = Setup::new(
        bench.config(),
        WARP,
        &format!(
            "s2r r0, thread \n iscadd r1, r0, {DATA}, 5 \n ld.global.b128 r4, [r1] \n mov r2, 0
             next: isetp.eq p0, r0, r2
             @p0 ld.global r8, [r4] \n @p0 ld r9, [r5] \n @p0 st [r4], r9 \n @p0 st.global [r5], r8
             @p0 st.global [r6], r7 \n @p0 ld.global r10, [r6] \n @p0 ld.global r11, [r4]
             iadd r2, r2, 1 \n isetp.lt p0, r2, 32 \n @p0 bra next
             st.global.b128 [r1 + 16], r8 \n exit"
        ),
    );
    setup.launch.global_end = SHARED_WINDOW;
    let (mut lines, mut due) = (Lines::default(), Vec::new());
    let first_bit = random.random_range(0..32);
    for thread in 0..WARP {
        let bit = 1 << (2 + (first_bit + thread) % 30);
        let is_far = |address: &u32| (FAR..SHARED_WINDOW).contains(address);
        let words = std::iter::repeat_with(|| random.random::<u32>() & !3);
        let mut words = words.filter(|&word| is_far(&word) && is_far(&(word ^ bit)));
        let [first, third] = [(); 2].map(|()| words.next().expect("it is endless"));
        let (pointers, value) = ([first, first ^ bit, third], random.random());
        let near = pointers.map(|pointer| lines.near(pointer, &mut setup, random));
        let [a, b, _] = near.map(|address| setup.memory.read_u32(address));
        let record = DATA + RECORD * thread;
        setup.write(record, pointers.into_iter().chain([value]));
        due.extend(near.into_iter().zip([b, a, value]));
        due.extend((record + 16..).step_by(4).zip([a, b, value, b]));
    }
    bench.restart(random.random(), 24, DramOptions::default());
    lines.open(bench);
    check_memory(bench, setup, due)
}

/// Memory is so slow to answer a write that a load of that line would pass it, if it were let.
pub fn load_behind_a_store(bench: &mut Bench, random: &mut Random) -> Checked {
    let mut store = |_| (random.random_range(FAR..SHARED_WINDOW) & !3, random.random());
    let stores: Vec<(u32, u32)> = (0..64).map(&mut store).collect();
    let (l2_bytes, way_bytes) =
        (bench.config().l2_bytes, bench.config().l2_bytes / bench.config().l2_ways);
    let mut assembly = "mov r0, 0\n".to_owned();
    for (address, value) in &stores {
        assembly += &format!("movi r1, {address:#x} \n movi r2, {value:#x} \n st [r1], r2\n");
        // These take its place in the L2, so that the store reaches memory.
        for rival in (way_bytes..=l2_bytes).step_by(way_bytes.max(1)).filter(|&far| far > 0) {
            assembly += &format!("movi r2, {:#x} \n st [r2], rz\n", address - rival as u32);
        }
        assembly += "ld r3, [r1] \n iadd r0, r0, r3\n";
    }
    let mut setup =
        Setup::new(bench.config(), 1, &format!("{assembly} st [rz + {DATA}], r0 \n exit"));
    setup.launch.global_end = SHARED_WINDOW;
    let (mut lines, mut sum) = (Lines::default(), 0u32);
    for (address, value) in stores {
        lines.near(address, &mut setup, random);
        sum = sum.wrapping_add(value);
    }
    bench.restart(random.random(), 300, DramOptions::default());
    lines.open(bench);
    check_memory(bench, setup, vec![(DATA, sum)])
}

fn check_memory(bench: &mut Bench, mut setup: Setup, due: Vec<(u32, u32)>) -> Checked {
    setup.complete(bench)?;
    due.into_iter().try_for_each(|(address, word)| {
        expect(&format!("the word at {address:#x}"), setup.memory.read_u32(address), word)
    })
}

/// A word of each thread's large local memory lies where the control registers' description says.
pub fn far_local_memory(bench: &mut Bench, random: &mut Random) -> Checked {
    let warps = bench.config().warps.min(32) as u32;
    let most = abi::MAX_LOCAL_BYTES as u32;
    let local_bytes =
        if random.random_ratio(1, 8) { most } else { 16 * random.random_range(1..most / 16) };
    let offset = 4 * random.random_range(0..local_bytes / 4);
    let assembly = format!("s2r r0, thread \n movi r1, {offset} \n st.local [r1], r0 \n exit");
    let mut setup = Setup::new(bench.config(), WARP * warps, &assembly);
    let start = LINE * random.random_range(FAR / LINE..(u32::MAX - warps * WARP * most) / LINE);
    (setup.launch.local_bytes, setup.launch.local_address) = (local_bytes, start);

    let mut lines = Lines::default();
    let word = |thread: u32| {
        let line = start + thread / WARP * local_bytes * WARP + offset / 4 * LINE;
        (lines.near(line + thread % WARP * 4, &mut setup, random), thread)
    };
    let due = (0..WARP * warps).map(word).collect();
    restart(bench, random);
    lines.open(bench);
    check_memory(bench, setup, due)
}

/// Operands and loads from anywhere in each bank, in pairs whose addresses differ in one bit.
pub fn all_of_constant_memory(bench: &mut Bench, random: &mut Random) -> Checked {
    let words = (abi::BANKS * BANK_BYTES / 4) as u32;
    let mut addresses = Vec::new();
    for bit in (0..=words.ilog2()).cycle().take(48) {
        let first = random.random_range(0..words);
        addresses.extend([first, first ^ 1 << bit].map(|word| word % words * 4));
    }
    let read = |&address: &u32| {
        let (bank, offset) = (address / BANK_BYTES as u32, address % BANK_BYTES as u32);
        format!("mov r0, c[{bank}][{offset}] \n ldc r1, [rz + {address}]\n")
    };
    let mut setup =
        Setup::new(bench.config(), 1, &(addresses.iter().map(read).collect::<String>() + "exit"));
    for address in addresses {
        setup.write(setup.launch.banks[0] + address, [random.random()]);
    }
    restart(bench, random);
    setup.complete(bench).map(drop)
}
