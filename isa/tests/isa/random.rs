//! Random programs, with everything that one can hold.

use heddle_isa::field::{self, OperandKind};
use heddle_isa::{
    Data, Instruction, Kernel, Location, Opcode, Parameter, Program, Relocation, Segment,
    SegmentKind, Symbol,
};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Many of these mean something else in assembly.
const NAMES: [&str; 14] = [
    "",
    "a",
    "c",
    "r0",
    "pt",
    "inf",
    "none",
    "param0",
    "L0",
    "block_size_x",
    ".kernel",
    "_Z3fooPf$1",
    "9 lives",
    "π \"//\"\n\\",
];

fn some<T>(
    random: &mut ChaCha8Rng,
    most: usize,
    mut make: impl FnMut(&mut ChaCha8Rng) -> T,
) -> Vec<T> {
    (0..random.random_range(0..=most)).map(|_| make(random)).collect()
}

/// A word with no bit set that the hardware ignores. It may be illegal.
pub fn instruction(random: &mut ChaCha8Rng) -> Instruction {
    let opcode = *Opcode::ALL.choose(random).unwrap();
    let used = opcode.spec().fields().fold(0, |used, span| used | span.mask());
    let [first, second]: [u64; 2] = random.random();
    let bits = *[first, first & second, first | second].choose(random).unwrap();
    let word = Instruction(bits & used).with(field::OPCODE, opcode as u32);
    match word.get(field::B_KIND) {
        _ if matches!(opcode, Opcode::Bra | Opcode::Adr) => {
            word.with(field::TARGET, random.random_range(0..40))
        }
        _ if opcode.spec().immediate().is_none() => word,
        OperandKind::Register | OperandKind::Immediate => word.with_b(word.b()).unwrap(),
        _ => word.with(
            field::B_IMMEDIATE,
            word.get(field::B_CONSTANT) & *[0x3_fffc, 0x7c].choose(random).unwrap(),
        ),
    }
}

fn kernel(random: &mut ChaCha8Rng, name: &str) -> Kernel {
    let code = some(random, 40, |random| match random.random_range(0..8) {
        0 => Instruction(random.random()),
        1 => Instruction(instruction(random).0 ^ 1 << random.random_range(0..64)),
        _ => instruction(random),
    });
    let files = some(random, 2, |random| NAMES.choose(random).unwrap().to_string());
    let mut location = |_| {
        let source = (random.random_range(0..3), random.random_range(0..3));
        Location {
            line: 0,
            source: Some(source).filter(|&(file, _)| (file as usize) < files.len()),
        }
    };
    Kernel {
        name: name.to_owned(),
        locations: code.iter().map(&mut location).collect(),
        code,
        files,
        literals: some(random, 20, |random| random.random::<u32>() >> 30 << 20),
        registers: random.random_range(0..200).min(63),
        shared_bytes: random.random_range(0..3) * 333,
        local_bytes: random.random_range(0..3) * 20,
        spill_bytes: random.random_range(0..3),
        max_threads: random.random::<bool>().then(|| random.random_range(0..2000)),
        parameters: some(random, 4, |random| Parameter {
            offset: random.random_range(0..20),
            size: random.random_range(0..20),
            float: random.random(),
        }),
    }
}

fn segment(random: &mut ChaCha8Rng, names: &[&str]) -> Segment {
    if random.random_ratio(1, 4) {
        return Segment::default();
    }
    let size = random.random_range(8..100);
    let mut symbol = |name: &&str| {
        let offset = random.random_range(0..=size);
        Symbol { name: name.to_string(), offset, size: random.random_range(0..=size - offset) }
    };
    Segment {
        size,
        symbols: names.iter().map(&mut symbol).collect(),
        initial: some(random, size as usize, |random| random.random()),
        relocations: some(random, 2, |random| Relocation {
            offset: random.random_range(0..=size - 8),
            target: *[SegmentKind::Global, SegmentKind::Constant].choose(random).unwrap(),
        }),
    }
}

/// Its locations have no lines of their own.
pub fn program(seed: u64) -> Program {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut names = NAMES;
    names.shuffle(random);
    Program {
        kernels: names[..random.random_range(0..4)]
            .iter()
            .map(|name| kernel(random, name))
            .collect(),
        data: Data {
            global: segment(random, &names[..3]),
            constant: segment(random, &names[3..5]),
        },
    }
}
