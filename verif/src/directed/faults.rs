//! Each kind of fault, in a random thread at a random pc, with all that its report must say.

use heddle_isa::abi::{self, BANK_BYTES, GLOBAL_START, LINE_BYTES, LOCAL_WINDOW, SHARED_WINDOW};
use heddle_isa::control::FaultKind;
use heddle_isa::field::{self, Size, Space};
use heddle_isa::{Config, Instruction, Opcode, Register, WARP_SIZE};
use heddle_runtime::hardware::DramOptions;
use heddle_runtime::{End, Fault, Launch};
use rand::Rng;

use super::setup::{DATA, DATA_BYTES, Setup, expect_end, restart};
use super::{Bench, Checked, Random};
use crate::generate::values::pick;
use crate::model::Access;

/// A launch of two blocks, in which `p0` is set in one thread, and `p1` in one of another warp.
struct Scene {
    setup: Setup,
    block: u32,
    threads: [u32; 2],
}

/// The instructions before a scene's own.
const PROLOGUE: usize = 5;

impl Scene {
    fn new(bench: &Bench, random: &mut Random, body: &str) -> Self {
        let lane = random.random_range(0..WARP_SIZE as u32);
        Self::in_lane(bench, random, lane, body)
    }

    fn in_lane(bench: &Bench, random: &mut Random, lane: u32, body: &str) -> Self {
        let warps = (bench.config().warps / 2).clamp(2, 32) as u32;
        let (block, size) = (random.random_range(0..2), warps * WARP_SIZE as u32);
        let thread = random.random_range(0..warps) * WARP_SIZE as u32 + lane;
        let other = ((thread + WARP_SIZE as u32) % size) ^ random.random_range(0..WARP_SIZE as u32);
        let assembly = format!(
            "s2r r0, block_x \n isetp.eq p2, r0, {block} \n s2r r0, thread
             isetp.eq.and p0, r0, {thread}, p2 \n isetp.eq.and p1, r0, {other}, p2 \n {body}"
        );
        let mut setup = Setup::new(bench.config(), size, &assembly);
        setup.launch.grid[0] = 2;
        Self { setup, block, threads: [thread, other] }
    }

    /// The fault must be that of one of the scene's threads, at its instruction of the body.
    fn check(
        mut self,
        bench: &mut Bench,
        random: &mut Random,
        (kind, address): (FaultKind, u32),
        instructions: &[usize],
    ) -> Checked {
        restart(bench, random);
        bench.leave_lockstep();
        let pcs = self.setup.move_code(bench.config(), random);
        let end = self.setup.run(bench)?.end;
        let fault = |(thread, index): (u32, &usize)| {
            let (block, pc) = ([self.block, 0, 0], pcs[PROLOGUE + index]);
            End::Fault(Fault { kind, block, thread, pc, address })
        };
        let allowed: Vec<_> = self.threads.into_iter().zip(instructions).map(fault).collect();
        expect_end(&end, allowed.iter().find(|&it| *it == end).unwrap_or(&allowed[0]))
    }
}

/// The other threads go on for ever, so the fault must stop them.
pub fn trap(bench: &mut Bench, random: &mut Random) -> Checked {
    let scene = Scene::new(bench, random, "@p0 trap \n @!p2 exit \n spin: bra spin");
    scene.check(bench, random, (FaultKind::Trap, 0), &[0])
}

/// The thread gets there by a `brx`, to a pc in which any bit may be set.
pub fn overflow(bench: &mut Bench, random: &mut Random) -> Checked {
    let scene = Scene::new(bench, random, "adr r1, full \n @p0 brx r1 \n exit \n full: overflow");
    scene.check(bench, random, (FaultKind::StackOverflow, 0), &[3])
}

pub fn barrier_deadlock(bench: &mut Bench, random: &mut Random) -> Checked {
    let width = field::BARRIER.span.width;
    let first = random.random_range(0..1 << width);
    let second = first ^ 1 << random.random_range(0..width);
    let fault = (FaultKind::BarrierDeadlock, 0);
    let within_a_warp = format!("@!p0 bar {first} \n @p0 bar {second} \n exit");
    Scene::new(bench, random, &within_a_warp).check(bench, random, fault, &[1])?;
    let between_warps = format!("@p0 bar {first} \n @p1 bar {second} \n exit");
    Scene::new(bench, random, &between_warps).check(bench, random, fault, &[0, 1])?;
    // One warp waits for some that have exited, or that the block never had.
    let warps = 1 | 1 << random.random_range(1..abi::BARRIER_WARPS.len());
    let too_few = format!("@p0 barn {} \n exit", first + warps * WARP_SIZE as u32);
    Scene::new(bench, random, &too_few).check(bench, random, fault, &[0])
}

/// An instruction that one field makes illegal, or that the machine has no unit for.
fn illegal_word(random: &mut Random, registers: u32, config: &Config) -> Instruction {
    loop {
        let opcode = pick(random, Opcode::ALL);
        if config.lacks(opcode.spec().unit).is_some() {
            return Instruction::new(opcode);
        }
        let mut spans: Vec<_> = opcode.spec().fields().collect();
        spans.push(field::OPCODE.span);
        let mut word = Instruction::new(opcode);
        if opcode.spec().modifiers.contains(&field::SIZE.span) {
            word = word.with(field::SIZE, pick(random, Size::ALL));
        }
        if opcode.spec().immediate().is_some() {
            word = word.with_bits(field::B_KIND.span, pick(random, &[0, 0, 2, 3]));
        }
        for _ in 0..4 {
            let span = pick(random, &spans);
            let bits = pick(random, &[registers, registers + 1, 1, 2, u32::MAX]);
            let bits = if random.random() { bits } else { random.random() };
            let changed = word.with_bits(span, bits & (u32::MAX >> (32 - span.width)));
            let is_known = changed.opcode().is_some() || random.random_ratio(1, 8);
            if is_known && !changed.is_legal(registers) {
                return changed;
            }
        }
    }
}

pub fn illegal_instruction(bench: &mut Bench, random: &mut Random) -> Checked {
    let mut scene = Scene::new(bench, random, "@!p0 exit \n nop \n exit");
    let most = bench.config().register_limit(scene.setup.launch.block_threads, 1);
    let registers = random.random_range(4..=most.min(bench.config().thread_registers() - 1));
    scene.setup.launch.registers = registers;
    scene.setup.code[PROLOGUE + 1] = illegal_word(random, registers, bench.config());
    scene.check(bench, random, (FaultKind::IllegalInstruction, 0), &[1])
}

/// An access, and an address at or one bit away from an edge of some memory.
fn near_an_edge(random: &mut Random, launch: &Launch) -> (Access, u32) {
    let space = Some(pick(random, Space::ALL)).filter(|_| random.random_ratio(5, 6));
    let size = pick(random, Size::ALL);
    let memories = [
        (Some(Space::Global), 0, GLOBAL_START, launch.global_end),
        (Some(Space::Shared), SHARED_WINDOW, 0, launch.shared_bytes),
        (Some(Space::Local), LOCAL_WINDOW, 0, launch.local_bytes),
        (None, 0, 0, (abi::BANKS * BANK_BYTES) as u32),
    ];
    let own = memories.into_iter().find(|it| it.0 == space && random.random_ratio(7, 8));
    let (named, window, start, end) = own.unwrap_or_else(|| pick(random, &memories));
    let bytes = size.bytes() as u32;
    let edge = pick(random, &[start.wrapping_sub(bytes), start, end - bytes, end - bytes, end]);
    let flipped = u32::from(random.random::<bool>()) << random.random_range(0..32);
    let offset = if random.random_ratio(1, 8) { random.random() } else { edge ^ flipped };
    let address = offset.wrapping_add(if named == space { 0 } else { window });
    (Access { space, size, offset: random.random::<i32>() >> 12, is_atomic: false }, address)
}

/// Legal accesses at the edges of each memory, and then one that is not.
pub fn bad_address(bench: &mut Bench, random: &mut Random) -> Checked {
    const LEGAL: usize = 4;
    let shared_bytes = bench.config().shared_bytes as u32 / 2;
    let mut multiple = |unit: u32, most: u32| {
        let most = ((most / unit) >> pick(random, &[0, 0, 2, 5])).max(1);
        unit * random.random_range(1..=most)
    };
    let limits = Launch {
        global_end: GLOBAL_START + multiple(LINE_BYTES as u32, SHARED_WINDOW - GLOBAL_START),
        shared_bytes: multiple(abi::SHARED_UNIT as u32, shared_bytes),
        local_bytes: multiple(16, abi::MAX_LOCAL_BYTES as u32),
        ..Launch::default()
    };
    let misaligned = random.random_ratio(1, 4);
    let kind = if misaligned { FaultKind::MisalignedAddress } else { FaultKind::IllegalAddress };
    let (mut body, mut last) = ("@!p0 exit\n".to_owned(), 0);
    for fault in [None; LEGAL].into_iter().chain([Some(kind)]) {
        let mut accesses = std::iter::repeat_with(|| near_an_edge(random, &limits));
        let fits = |&(access, at): &(Access, u32)| access.resolve(at, &limits).err() == fault;
        let (Access { space, size, offset, .. }, address) =
            accesses.find(fits).expect("it is endless");
        let opcode = match space {
            None => Opcode::Ldc,
            Some(_) if fault.is_some() && random.random() => Opcode::St,
            Some(_) => Opcode::Ld,
        };
        let word = Instruction::new(opcode).with(field::A, Register(4)).with(field::SIZE, size);
        // `ldc` has no space, and must ignore those bits.
        let word = word.with(field::SPACE, space.unwrap_or_else(|| pick(random, Space::ALL)));
        let word = word.with_offset(offset).expect("the offset was narrowed");
        body +=
            &format!("movi r4, {:#x} \n .raw {:#x}\n", address.wrapping_sub_signed(offset), word.0);
        last = address;
    }
    let mut scene = Scene::new(bench, random, &(body + "exit"));
    let launch = &mut scene.setup.launch;
    (launch.global_end, launch.shared_bytes, launch.local_bytes) =
        (limits.global_end, limits.shared_bytes, limits.local_bytes);
    scene.check(bench, random, (kind, last), &[2 * LEGAL + 2])
}

/// Each lane of the address check meets the first byte past each end of each memory.
pub fn just_outside(bench: &mut Bench, random: &mut Random) -> Checked {
    let (shared_bytes, local_bytes) = (abi::SHARED_UNIT as u32, 16);
    let lanes = bench.config().memory_lanes() as u32;
    for lane in 0..lanes {
        for (space, address) in [
            ("global", GLOBAL_START - 1),
            ("global", DATA + DATA_BYTES),
            ("shared", shared_bytes),
            ("local", local_bytes),
            ("generic", SHARED_WINDOW + shared_bytes),
            ("generic", LOCAL_WINDOW + local_bytes),
        ] {
            let body = format!("movi r1, {address:#x} \n @p0 ld.{space}.u8 r2, [r1] \n exit");
            let lane = lane + lanes * random.random_range(0..WARP_SIZE as u32 / lanes);
            let mut scene = Scene::in_lane(bench, random, lane, &body);
            let launch = &mut scene.setup.launch;
            (launch.shared_bytes, launch.local_bytes) = (shared_bytes, local_bytes);
            scene.check(bench, random, (FaultKind::IllegalAddress, address), &[1])?;
        }
    }
    Ok(())
}

/// Other transfers are under way, and must end before the launch does.
pub fn bus_error(bench: &mut Bench, random: &mut Random) -> Checked {
    for access in ["ld.global r2, [r1]", "st.global [r1], r0"] {
        let mut dram = DramOptions::default();
        let failing = DATA + LINE_BYTES as u32 * random.random_range(0..32);
        dram.failing = failing..failing + LINE_BYTES as u32;
        bench.restart(random.random(), 40, dram);
        bench.leave_lockstep();
        let assembly = format!("s2r r0, thread \n iscadd r1, r0, {DATA}, 7 \n {access} \n exit");
        let end = Setup::new(bench.config(), 64, &assembly).run(bench)?.end;
        let fault =
            Fault { kind: FaultKind::BusError, block: [0; 3], thread: 0, pc: 0, address: 0 };
        expect_end(&end, &End::Fault(fault))?;
    }
    Ok(())
}
