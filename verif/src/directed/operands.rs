//! Keeps the texture unit, the atomic units and the tensor unit full of operands that differ from thread to thread.

use heddle_isa::field::{ATOMIC, Atomic, FieldValue, Product};
use heddle_isa::texture::{Addressing, Format, Geometry, MAX_SIDE, Texture};
use heddle_isa::{Unit, WARP_SIZE};
use rand::Rng;

use super::setup::{DATA, DATA_BYTES, Setup, restart};
use super::{Bench, Checked, Random};
use crate::generate::lone_bits::Float;
use crate::generate::matrices::matrices;
use crate::generate::values::{pick, two_words, word};

const THREADS: u32 = 2 * WARP_SIZE as u32;
/// Each thread has four words of operands at `DATA` for each round. What they work on comes after.
const ROUND_BYTES: u32 = 16 * THREADS;
const TARGETS: u32 = DATA + 48 * ROUND_BYTES;
/// So many bytes of that are of one kind.
const RUN_BYTES: usize = 4096;

/// A word of the memory that is worked on. Among random words, the largest of four floats hides the others.
fn target(random: &mut Random, kind: u32) -> u32 {
    let sign = u32::from(random.random::<bool>()) << 31;
    match kind {
        0 => word(random),
        1 => sign | random.random_range(0.25..4.0f32).to_bits(),
        2 => {
            sign | pick(
                random,
                &[0, 0, 1, 1.0f32.to_bits(), 2.0f32.to_bits(), f32::INFINITY.to_bits()],
            )
        }
        _ => u32::from_le_bytes([(); 4].map(|()| {
            let any = random.random();
            pick(random, &[0, 1, 0x7f, 0x80, 0x81, 0xff, any, any])
        })),
    }
}

/// Runs each of `rounds` with its operands in r4 to r7, and a place of the thread's own in r0 and r1.
fn run(bench: &mut Bench, random: &mut Random, rounds: &[String], operands: Vec<u32>) -> Checked {
    let mut assembly = format!("s2r r1, thread \n shl r1, r1, 4 \n iadd r0, r1, {DATA}\n");
    for (offset, round) in (0..).step_by(ROUND_BYTES as usize).zip(rounds) {
        assembly += &format!("ld.global.b128 r4, [r0 + {offset}] \n {round}\n");
    }
    let mut setup = Setup::new(bench.config(), THREADS, &(assembly + "exit"));
    setup.launch.shared_bytes = ROUND_BYTES;
    setup.write(DATA, operands);
    for start in (TARGETS..DATA + DATA_BYTES).step_by(RUN_BYTES) {
        let kind = random.random_range(0..4);
        setup.write(start, (0..RUN_BYTES / 4).map(|_| target(random, kind)));
    }
    restart(bench, random);
    // A far texture could otherwise lie just where the code has been moved to.
    bench.leave_in_place();
    setup.complete(bench).map(drop)
}

/// The operands of a sample: x, y, the handle, and z. So many of the coordinates are `floats`.
fn sample(random: &mut Random, geometry: Geometry, floats: usize) -> ([u32; 4], u32) {
    let (small, long) = ([40, 40, 6], MAX_SIDE);
    let wanted =
        [[5; 3], small, small, [long, 1, 2], [1, long, 2], [2, 2000, 2], [2, 3, long], [long; 3]];
    let wanted = pick(random, &wanted);
    // One that lies outside memory is all zeros, unless a bit of its address is lost.
    let far = u32::from(random.random_ratio(1, 8)) << random.random_range(17..32);
    let near = (TARGETS + random.random_range(0..16_384)).next_multiple_of(geometry.alignment());
    let (format, linear) = pick(random, &Format::CODES);
    let texture = Texture {
        address: near ^ far,
        geometry,
        size: [0, 1, 2].map(|it| random.random_range(1..=wanted[it].min(geometry.longest()[it]))),
        channels: pick(random, &[1, 2, 4, 4]),
        format: pick(random, &[format, format, Format::Word, Format::Half]),
        linear: linear || random.random(),
        normalized: random.random(),
        addressing: [(); 3].map(|()| pick(random, &Addressing::ALL)),
    };
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let share = pick(random, &[1.0, 1.0, 3.0]) * random.random_range(-0.2..1.2f32);
        let place = share * texture.size[axis] as f32;
        match axis < floats {
            _ if random.random_ratio(1, 10) => word(random),
            false if random.random_ratio(1, 4) => {
                1 << random.random_range(0..32) | random.random_range(0..4)
            }
            true => if texture.normalized { share } else { place }.to_bits(),
            false => place as i32 as u32,
        }
    });
    ([x, y, texture.handle() as u32, (texture.handle() >> u32::BITS) as u32], z)
}

pub fn samples(bench: &mut Bench, random: &mut Random) -> Checked {
    if bench.config().lacks(Unit::Texture).is_some() {
        return Ok(());
    }
    let gather =
        format!("tld4.{}{}", pick(random, &["r", "g", "b", "a"]), pick(random, &["", ".ftz"]));
    let forms = [
        ("tex.f32.xyzw", Geometry::Flat, 2),
        ("tex.f32.xyzw", Geometry::Flat, 2),
        ("tex.s32.xyzw", Geometry::Flat, 0),
        ("tex.index.xyzw", Geometry::Row, 0),
        (&gather, Geometry::Flat, 2),
        ("tex3.f32.xyzw", Geometry::Deep, 3),
        pick(
            random,
            &[("tex3.s32.xyzw", Geometry::Deep, 0), ("tex3.index.xyzw", Geometry::Deep, 2)],
        ),
    ];
    let (mut rounds, mut operands) = (Vec::new(), Vec::new());
    for (name, geometry, floats) in forms {
        let samples = [(); THREADS as usize].map(|()| sample(random, geometry, floats));
        if geometry == Geometry::Deep {
            rounds.push("mov r2, r4".to_owned());
            operands.extend(samples.iter().flat_map(|&(_, z)| [z; 4]));
        }
        rounds
            .push(format!("{name} r8, {}r4", if geometry == Geometry::Deep { "r2, " } else { "" }));
        operands.extend(samples.iter().flat_map(|sample| sample.0));
    }
    run(bench, random, &rounds, operands)
}

/// Each function changes a value by r4 on, and r6 on is what it was. So a compare is often equal.
pub fn atomics(bench: &mut Bench, random: &mut Random) -> Checked {
    let config = bench.config();
    if config.lacks(Unit::Atomic).is_some() {
        return Ok(());
    }
    let wide = random.random::<bool>() && config.lacks(Unit::Double).is_none();
    let (size, offset) = if wide { ("b64", 8) } else { ("b32", 4) };
    let mut rounds = Vec::new();
    for &function in Atomic::ALL.iter().chain(&[Atomic::FloatAdd; 24]) {
        let name = ATOMIC.span.names[function.to_bits() as usize].to_owned()
            + if wide { ".b64" } else { "" };
        let offset = offset * random.random_range(0..16 / offset);
        let access = |space, place: String| {
            format!(
                "st.{space}.{size} {place}, r6 \n atom.{space}.{name} r8, {place}, r4 \n ld.{space}.{size} r10, {place}\n"
            )
        };
        rounds.push(
            access("shared", format!("[r1 + {offset}]"))
                + &access("global", format!("[r0 + {}]", TARGETS - DATA + offset)),
        );
    }
    let operands = (0..rounds.len() as u32 * THREADS).flat_map(|number| {
        let operand = two_words(random);
        let near = operand
            ^ (random.random::<u64>() >> random.random_range(8..64))
            ^ pick(random, &[0, 1 << 31, 1 << 63]);
        let others = [operand, near, near, two_words(random)];
        let is_nearly_tied = number / THREADS >= Atomic::ALL.len() as u32 && random.random();
        let format = if wide { Float::DOUBLE } else { Float::SINGLE };
        let both =
            if is_nearly_tied { format.sum(random) } else { [operand, pick(random, &others)] };
        both.map(|pair| [pair as u32, (pair >> u32::BITS) as u32])
    });
    let operands = operands.flatten().collect();
    run(bench, random, &rounds, operands)
}

/// Each product takes three rounds, which bring A, B and C.
pub fn products(bench: &mut Bench, random: &mut Random) -> Checked {
    let (mut rounds, mut operands) = (Vec::new(), Vec::new());
    for &product in Product::ALL {
        let warps = [(); THREADS as usize / WARP_SIZE].map(|()| matrices(random, product));
        for (matrix, warp) in (0..3).flat_map(|matrix| warps.iter().map(move |it| (matrix, it))) {
            operands.extend((0..WARP_SIZE).flat_map(|thread| warp[matrix].map(|it| it[thread])));
        }
        let (name, limit) = (Product::NAMES[product as usize], pick(random, &["", ".sat"]));
        let keep = |first: u32| {
            String::from_iter((0..4).map(|n| format!("mov r{}, r{}\n", first + n, 4 + n)))
        };
        let multiply = |short| format!("mma.{name}{short}{limit} r16, r8, r12, r4\n");
        rounds.extend([keep(8), keep(12), multiply("") + &multiply(".short")]);
    }
    run(bench, random, &rounds, operands)
}
