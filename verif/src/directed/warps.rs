//! What singles out one thread or one bit: indirect branches, lone threads, barriers' operands, and
//! the special registers that lockstep takes on trust.

use heddle_isa::WARP_SIZE;
use heddle_isa::abi::{BARRIER_WARPS, BARRIERS, PC_BITS};
use heddle_isa::control::COUNTER_BITS;
use rand::Rng;

use super::setup::{DATA, Setup, expect, restart};
use super::{Bench, Checked, Random};

const WARP: u32 = WARP_SIZE as u32;

/// One warp runs `body` for each r1 from 0 to 31, with its lanes in r0, and regroups in between.
fn for_each_lane(bench: &mut Bench, random: &mut Random, body: &str) -> Checked {
    let assembly = format!(
        "s2r r0, lane \n mov r1, 0 \n next: {body}
         bar 0 \n iadd r1, r1, 1 \n isetp.lt p0, r1, {WARP} \n @p0 bra next \n exit"
    );
    restart(bench, random);
    Setup::new(bench.config(), WARP, &assembly).complete(bench).map(drop)
}

/// Each thread in turn is the first at a `brx`. The others' targets differ from its in one bit.
pub fn indirect_branches(bench: &mut Bench, random: &mut Random) -> Checked {
    let turn = random.random_range(0..WARP);
    // No target lies past the machine's last pc. The bits above those of the widest are ignored.
    let usable = !((1u32 << PC_BITS) - (1 << bench.config().pc_bits));
    let body = format!(
        "iadd r2, r0, r1 \n iadd r2, r2, {turn} \n mov r3, 1 \n shf.left.wrap r2, r3, r2, r3
         movi r3, {usable:#x} \n lop3 r2, r2, r3, rz, 0xc0
         isetp.eq p0, r0, r1 \n @p0 mov r2, 0 \n adr r3, there \n lop3 r3, r3, r2, rz, 0x3c
         isetp.ge p0, r0, r1 \n @p0 brx r3 \n nop \n there: nop"
    );
    for_each_lane(bench, random, &body)
}

/// Each thread in turn is the only one to stop or to vote, and then the only one not to.
pub fn lone_threads(bench: &mut Bench, random: &mut Random) -> Checked {
    for guard in ["p0", "!p0"] {
        let body = format!(
            "isetp.eq p0, r0, r1 \n @{guard} yield \n nop \n barn 1, {guard} \n s2r r2, tally
             @{guard} barn 2, pt \n @{guard} bra met \n barn 2, pt \n met: s2r r2, tally
             vote.any r2, p1, {guard} \n vote.all r2, p1, {guard} \n vote.uni r2, p1, {guard}"
        );
        for_each_lane(bench, random, &body)?;
    }
    Ok(())
}

/// A full SM meets at every barrier, in two teams. Only the first executing thread of a warp has
/// the operand right, and only in the bits that count.
pub fn counted_barriers(bench: &mut Bench, random: &mut Random) -> Checked {
    let config = bench.config();
    let warps = random.random_range(1..=config.warps.min(32) as u32);
    let blocks = 2 * config.occupancy(WARP * warps, 4, 0).blocks;
    let counts = (1 << BARRIER_WARPS.end) - (1 << BARRIER_WARPS.start);
    let mut assembly = "s2r r0, thread \n s2r r1, lane\n".to_owned();
    for number in 0..BARRIERS as u32 {
        let (team, first) = (random.random_range(1..=warps), random.random_range(0..WARP));
        let junk = random.random::<u32>() & !(counts | (BARRIERS as u32 - 1));
        let operand = |number: u32, warps| junk + number % BARRIERS as u32 + WARP * warps;
        let (own, other) = (operand(number, team), operand(number + 1, warps - team));
        let voters = random.random_range(0..=WARP * (warps + 1));
        assembly += &format!(
            "isetp.lt p0, r0, {} \n movi r2, {other:#x} \n @p0 movi r2, {own:#x}
             isetp.gt p1, r1, {first} \n @p1 imad r2, r2, r2, r1 \n isetp.lt p2, r0, {voters}
             isetp.lt p1, r1, {first} \n @!p1 barn r2, p2 \n @p1 barn r2, p2 \n s2r r3, tally
             barn {}, p2 \n s2r r3, tally\n",
            WARP * team,
            (number + 2) % BARRIERS as u32,
        );
    }
    let mut setup = Setup::new(bench.config(), WARP * warps, &(assembly + "exit"));
    setup.launch.grid[0] = blocks;
    restart(bench, random);
    setup.complete(bench).map(drop)
}

/// The first warp waits for the whole block. The others meet at another barrier, and then exit, which lets it go on.
pub fn barrier_opened_by_exits(bench: &mut Bench, random: &mut Random) -> Checked {
    let warps = random.random_range(1..=bench.config().warps.min(4) as u32);
    let whole = random.random_range(0..BARRIERS as u32);
    let other = (whole + random.random_range(1..BARRIERS as u32)) % BARRIERS as u32;
    let assembly = format!(
        "s2r r0, thread \n isetp.lt p0, r0, {WARP} \n @p0 bra wait \n mov r1, 8
         dawdle: isub r1, r1, 1 \n isetp.ne p0, r1, 0 \n @p0 bra dawdle \n barn {}, p0 \n exit
         wait: bar {whole} \n exit",
        other + WARP * (warps - 1),
    );
    let mut setup = Setup::new(bench.config(), WARP * warps, &assembly);
    setup.launch.grid[0] = 2 * bench.config().blocks as u32;
    restart(bench, random);
    setup.complete(bench).map(drop)
}

pub fn clock_and_sm(bench: &mut Bench, random: &mut Random) -> Checked {
    let assembly = format!(
        "s2r r4, clock_high \n s2r r5, sm \n s2r r0, lane \n iscadd r0, r0, {DATA}, 3
         st.global.b64 [r0], r4 \n exit"
    );
    let mut setup = Setup::new(bench.config(), WARP, &assembly);
    restart(bench, random);
    let first = bench.first_clock();
    setup.complete(bench)?;
    // The lower word may wrap during the launch.
    let earliest = (first >> u32::BITS) as u32;
    let latest = (((first + (1 << 16)) % (1 << COUNTER_BITS)) >> u32::BITS) as u32;
    (DATA..).step_by(8).take(WARP_SIZE).try_for_each(|address| {
        let [high, sm] = [0, 4].map(|offset| setup.memory.read_u32(address + offset));
        expect("`clock_high`", high, if high == latest { latest } else { earliest })?;
        expect("`sm`", sm, sm.min(bench.config().sms as u32 - 1))
    })
}
