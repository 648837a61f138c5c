//! Launches as a whole: how many blocks fit, large grids, one after another, and their counters.

use heddle_isa::control::{Counter, FaultKind, WarpState};
use heddle_isa::{SchedulerPolicy, WARP_SIZE, abi};
use heddle_runtime::{End, Fault, Warp};
use rand::Rng;

use super::setup::{DATA, DATA_BYTES, Setup, expect, expect_end, restart};
use super::tally::check_counters;
use super::{Bench, Checked, Random};
use crate::generate::values::pick;
use crate::model::block_at;

const WARP: u32 = WARP_SIZE as u32;

/// Blocks that never end fill the SM, and the warp window shows each of their warps. A block that
/// cannot fit is refused.
pub fn residents(bench: &mut Bench, random: &mut Random) -> Checked {
    const MOST_SPINNERS: u32 = 4;
    let config = bench.config().clone();
    let mut amount = |most: usize, beyond: usize| {
        match random.random_range(0..12) {
            0 => random.random_range(1..=beyond),
            1 => (1 << random.random_range(0..beyond.ilog2() + 1)) + 1,
            6 => beyond,
            2 => most + 1,
            3..6 => most / random.random_range(1..=4) + random.random_range(0..2),
            _ => random.random_range(1..=most).div_ceil(random.random_range(1..=6)),
        }
        .min(beyond) as u32
    };
    let threads = amount(config.warps * WARP_SIZE, abi::MAX_BLOCK_THREADS);
    let most = config.thread_registers();
    let registers = amount(most as usize, most as usize).max(2);
    let lines = amount(config.shared_bytes / abi::SHARED_UNIT, (96 << 10) / abi::SHARED_UNIT);
    let shared_bytes = lines * abi::SHARED_UNIT as u32;

    // At the most registers with which some number of blocks fit, or just past that.
    let edge = config.register_limit(threads, random.random_range(1..=config.blocks as u32));
    let edge = (edge + random.random_range(0..2)).clamp(2, most);
    let registers = pick(random, &[registers, edge]);

    let warps = threads.div_ceil(WARP);
    let (mask, spinner) = (random.random::<u32>() | 1, random.random_range(0..warps));
    let mut setup = Setup::new(
        bench.config(),
        threads,
        &format!(
            "s2r r0, lane \n movi r1, {mask:#x} \n shr r1, r1, r0 \n shl r1, r1, 31
             isetp.eq p0, r1, 0 \n @p0 exit \n s2r r0, thread \n shr r0, r0, 5
             isetp.eq p0, r0, {spinner} \n spin: @p0 bra spin \n bar 0 \n exit"
        ),
    );
    let grid = [pick(random, &[1, 2, 3]), pick(random, &[1, 2]), config.blocks as u32 + 1];
    let launch = &mut setup.launch;
    (launch.grid, launch.registers, launch.shared_bytes) = (grid, registers, shared_bytes);
    restart(bench, random);
    bench.leave_lockstep();
    let [.., spin, _, after_barrier] = setup.move_code(&config, random)[..] else { unreachable!() };

    let blocks = config.occupancy(threads, registers, shared_bytes).blocks;
    // Many times what the warps need, so that hardware which is merely slow gets there too.
    let mut end = setup.run_for(bench, 1000 + 250 * u64::from(blocks * warps))?.end;
    if blocks == 0 {
        let kind = FaultKind::BlockTooLarge;
        let fault = Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 };
        return expect_end(&end, &End::Fault(fault));
    }
    if let End::CycleLimit(found) = &mut end {
        // A warp's pc moves past a branch as that is fetched.
        found.iter_mut().filter(|warp| warp.pc == spin + 1).for_each(|warp| warp.pc = spin);
    }
    let warp = |number: u32| {
        let (block, index) = (block_at(grid, (number / warps).into()), number % warps);
        let mask = mask & !u32::MAX.unbounded_shl(threads - index * WARP);
        match index == spinner {
            true => Warp { block, index, state: WarpState::Running, pc: spin, mask },
            false => Warp { block, index, state: WarpState::AtBarrier, pc: after_barrier, mask },
        }
    };
    let expected = Vec::from_iter((0..blocks * warps).map(warp));
    // Under a policy with favourites, enough warps that spin keep the later ones from getting anywhere.
    if let End::CycleLimit(found) = &mut end
        && config.scheduler != SchedulerPolicy::RoundRobin
    {
        for (found, expected) in
            found.iter_mut().zip(&expected).skip((MOST_SPINNERS * warps) as usize)
        {
            *found = Warp { block: found.block, index: found.index, ..*expected };
        }
    }
    expect_end(&end, &End::CycleLimit(expected))
}

/// The last few blocks along one axis of a huge grid run, and the very last can be blamed.
pub fn huge_grids(bench: &mut Bench, random: &mut Random) -> Checked {
    const BLOCKS: u32 = 3;
    for (axis, name) in ["block_x", "block_y", "block_z"].into_iter().enumerate() {
        let mut grid = [31, 16, 16].map(|bits| random.random_range(1 << 15..1u32 << bits));
        grid[..axis].fill(1);
        // Zeros at the bottom make the step to the last block carry far.
        let zeros = pick(random, &[0, 0, 0, 8, 15]);
        grid[axis] = (grid[axis] >> zeros << zeros) + u32::from(zeros > 0);
        let last = grid.map(|size| size - 1);
        let mut first = last;
        first[axis] -= BLOCKS - 1;

        let mut run = |ending: &str| {
            let assembly = format!(
                "s2r r0, block_x \n s2r r1, block_y \n s2r r2, block_z \n s2r r3, {name}
                 isub r3, r3, {} \n iscadd r4, r3, {DATA}, 4 \n st.global.b128 [r4], r0
                 isetp.eq p0, r3, {} \n {ending} \n exit",
                first[axis],
                BLOCKS - 1,
            );
            let mut setup = Setup::new(bench.config(), 1, &assembly);
            setup.launch.grid = grid;
            restart(bench, random);
            bench.skip_to(first).map_err(|error| error.to_string())?;
            setup.run(bench).map(|outcome| (outcome.end, setup.memory))
        };
        let fault = Fault { kind: FaultKind::Trap, block: last, thread: 0, pc: 8, address: 0 };
        expect_end(&run("@p0 trap")?.0, &End::Fault(fault))?;
        let (end, memory) = run("nop")?;
        expect_end(&end, &End::Completed)?;
        for step in 0..BLOCKS {
            let mut block = first;
            block[axis] += step;
            let stored = [0, 4, 8].map(|offset| memory.read_u32(DATA + 16 * step + offset));
            expect("a block's index", stored, block)?;
        }
    }
    Ok(())
}

/// With no reset between, and with new code, constants and data in every line of every cache.
pub fn one_after_another(bench: &mut Bench, random: &mut Random) -> Checked {
    const LINE: usize = abi::LINE_BYTES;
    restart(bench, random);
    let config = bench.config().clone();
    // What a launch leaves in a cache must be what the next asks for first, so nothing may be
    // fetched from beyond it. The last line is left to the prefetcher.
    let lines =
        |bytes: usize| (0..bytes.min(DATA_BYTES as usize / 2).saturating_sub(LINE)).step_by(LINE);
    let first = LINE * random.random_range(0..2);
    for _ in 0..2 {
        let data = lines(config.l1_bytes)
            .map(|at| format!("ld r1, [rz + {}]\n", DATA as usize + first + at));
        let constant = |at| format!("mov r2, c[0][{at}] \n ldc r3, [rz + {at}]\n");
        let constants = lines(config.constant_cache_bytes).map(|at| constant(first + at));
        let mut code: Vec<_> = data.chain(constants).collect();
        let used = code.concat().lines().count() + 1;
        let filler = used..(config.instruction_cache_bytes - LINE) / config.instruction_bytes();
        code.extend(filler.map(|_| format!("movi r0, {}\n", random.random::<u32>())));

        let mut setup = Setup::new(bench.config(), 1, &(code.concat() + "exit"));
        setup.launch.grid = [1, 1, 2];
        setup.write(DATA, (0..config.l1_bytes / 4).map(|_| random.random()));
        let words = (0..config.constant_cache_bytes / 4).map(|_| random.random());
        setup.write(setup.launch.banks[0], words);
        setup.complete(bench)?;
    }
    Ok(())
}

/// The L2 keeps its lines, while the host changes some of them between launches.
pub fn kept_lines(bench: &mut Bench, random: &mut Random) -> Checked {
    const LINES: u32 = 16;
    restart(bench, random);
    bench.keeps_l2 = true;
    let address = |line| DATA + line * abi::LINE_BYTES as u32;
    let loads = (0..LINES).map(|line| format!("ld r1, [rz + {}]\n", address(line)));
    let mut setup = Setup::new(bench.config(), 1, &(String::from_iter(loads) + "exit"));
    for _ in 0..3 {
        for _ in 0..LINES / 2 {
            setup.write(address(random.random_range(0..LINES)), [random.random()]);
        }
        setup.complete(bench)?;
    }
    Ok(())
}

/// A grid with no blocks counts only its few cycles.
pub fn nothing_counted(bench: &mut Bench, random: &mut Random) -> Checked {
    restart(bench, random);
    bench.leave_lockstep();
    let mut setup = Setup::new(bench.config(), 1, "exit");
    setup.launch.grid[random.random_range(0..3)] = 0;
    let counters = setup.complete(bench)?.counters;
    let mut others = Counter::ALL.iter().filter(|&&counter| counter != Counter::Cycles);
    others.try_for_each(|&counter| check_counters(&counters, &[counter], 0..=0))
}

/// One warp repeats an instruction whose effect on the counters is known.
pub fn counters(bench: &mut Bench, random: &mut Random) -> Checked {
    use Counter::*;
    const CLOCK_PC: u32 = 8;
    let config = bench.config().clone();
    let [groups, beats] = [config.memory_lanes(), config.lanes].map(|it| (WARP_SIZE / it) as u64);
    let (lanes, rows) = (config.memory_lanes() as u64, (4 * config.banks).ilog2());
    let (each, threads) = (|count| count..=count, WARP_SIZE as u64);
    let cases = [
        ("ld.shared r5, [rz]", vec![(SharedAccesses, each(groups)), (SharedPasses, each(groups))]),
        (
            "st.shared [r1], r0",
            vec![(SharedAccesses, each(groups)), (SharedPasses, each(groups * lanes))],
        ),
        ("ld.global r5, [r2]", vec![(LoadAccesses, each(groups)), (LoadRequests, each(threads))]),
        ("st.global [r2], r0", vec![(StoreAccesses, each(groups)), (StoreRequests, each(threads))]),
        ("imad r5, r0, r4, r8", vec![(RegisterConflicts, beats..=2 * beats)]),
        ("mov r5, r0", vec![(RegisterConflicts, each(0)), (ConstantMisses, each(0))]),
    ];
    for (instruction, due) in cases {
        let trips = random.random_range(20..80);
        restart(bench, random);
        let mut setup = Setup::new(
            bench.config(),
            WARP,
            &format!(
                "s2r r0, thread \n shl r1, r0, {rows} \n iadd r2, r1, {DATA} \n mov r3, {trips}
                 again: {instruction} \n isub r3, r3, 1 \n isetp.ne p0, r3, 0 \n @p0 bra again
                 s2r r0, clock \n mov r1, {DATA} \n st.global [r1], r0 \n exit"
            ),
        );
        setup.launch.shared_bytes = (WARP << rows).max(abi::SHARED_UNIT as u32);
        let first_clock = bench.first_clock() as u32;
        let counters = setup.complete(bench)?.counters;
        for (counter, range) in due {
            let last_store =
                if matches!(counter, StoreAccesses | StoreRequests) { groups } else { 0 };
            let [least, most] = [range.start(), range.end()].map(|it| it * trips + last_store);
            check_counters(&counters, &[counter], least..=most)?;
        }
        // The clock was read soon after its instruction issued.
        let clock = u64::from(setup.memory.read_u32(DATA).wrapping_sub(first_clock));
        check_counters(&counters, &[Cycles], clock..=clock + bench.cycles_since(CLOCK_PC) + 4)?;
    }
    Ok(())
}
