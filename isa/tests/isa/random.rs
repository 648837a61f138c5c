//! Random instructions, programs and machines, and how each shrinks when a property fails.

use heddle_isa::field::{self, OperandKind};
use heddle_isa::{
    Config, Data, InlinedLine, Instruction, Kernel, Location, Opcode, Parameter, Program,
    Relocation, Segment, SegmentKind, Symbol,
};
use quickcheck::{Arbitrary, Gen};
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

/// The nearest word with no bit set that the hardware ignores. It may be illegal.
fn canonical(opcode: Opcode, bits: u128) -> Instruction {
    let of_b = opcode.spec().immediate().map_or(0, |_| field::B_REGISTER.span.mask());
    let used = opcode.spec().fields().fold(of_b, |used, span| used | span.mask());
    let word = Instruction(bits & used).with(field::OPCODE, opcode as u32);
    match word.get(field::B_KIND) {
        _ if matches!(opcode, Opcode::Bra | Opcode::Adr) => {
            word.with(field::TARGET, word.get(field::TARGET) % 40)
        }
        _ if opcode.spec().immediate().is_none() => word,
        OperandKind::Register | OperandKind::Immediate => word.with_b(word.b()).unwrap(),
        _ => word
            .with_bits(field::B_REGISTER.span, 0)
            .with(field::B_IMMEDIATE, word.get(field::B_CONSTANT) & 0x3_fffc),
    }
}

fn instruction(random: &mut ChaCha8Rng) -> Instruction {
    let opcode = *Opcode::ALL.choose(random).unwrap();
    let [first, second]: [u128; 2] = random.random();
    let bits = *[first, first & second, first | second].choose(random).unwrap();
    // The first words of a constant bank have names in assembly.
    let far = field::B_IMMEDIATE.span.mask() & !(0x7f << field::B_IMMEDIATE.span.low);
    canonical(opcode, if random.random_ratio(1, 3) { bits & !far } else { bits })
}

/// A canonical instruction. It shrinks by losing one bit at a time.
#[derive(Clone, Debug)]
pub struct AnyWord(pub Instruction);

impl Arbitrary for AnyWord {
    fn arbitrary(source: &mut Gen) -> Self {
        Self(instruction(&mut ChaCha8Rng::seed_from_u64(u64::arbitrary(source))))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let Self(word) = *self;
        let without = move |bit: u32| canonical(word.opcode().unwrap(), word.0 & !(1 << bit));
        Box::new(
            (0..field::WIDE_WORD_BITS as u32)
                .map(without)
                .filter(move |it| it.0 < word.0)
                .map(Self),
        )
    }
}

fn kernel(random: &mut ChaCha8Rng, name: &str) -> Kernel {
    let code = some(random, 40, |random| match random.random_range(0..8) {
        0 => Instruction(random.random::<u128>() >> (128 - field::WIDE_WORD_BITS)),
        1 => {
            Instruction(instruction(random).0 ^ 1 << random.random_range(0..field::WIDE_WORD_BITS))
        }
        _ => instruction(random),
    });
    let files = some(random, 2, |random| NAMES.choose(random).unwrap().to_string());
    let count = if files.is_empty() { 0 } else { random.random_range(0..4) };
    let one_of =
        |random: &mut ChaCha8Rng, count| random.random_range(0..=count as u32).checked_sub(1);
    let inlined = Vec::from_iter((0..count).map(|number| InlinedLine {
        source: (random.random_range(0..files.len() as u32), random.random_range(0..3)),
        caller: one_of(random, number),
    }));
    let mut location = |_| {
        let source = one_of(random, files.len()).map(|file| (file, random.random_range(0..3)));
        Location { line: 0, source, inlined: source.and(one_of(random, count)) }
    };
    Kernel {
        debug: None,
        name: name.to_owned(),
        locations: code.iter().map(&mut location).collect(),
        code,
        files,
        inlined,
        literals: some(random, 20, |random| random.random::<u32>() >> 30 << 20),
        registers: random.random_range(0..800).min(255),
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

/// A [`program`]. It shrinks by losing a kernel, a segment, an instruction or a kernel's list.
#[derive(Clone, Debug)]
pub struct AnyProgram(pub Program);

impl Arbitrary for AnyProgram {
    fn arbitrary(source: &mut Gen) -> Self {
        Self(program(u64::arbitrary(source)))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let mut smaller = Vec::new();
        let mut propose = |edit: &dyn Fn(&mut Program)| {
            let mut program = self.0.clone();
            edit(&mut program);
            smaller.extend((program != self.0).then_some(Self(program)));
        };
        propose(&|it| it.data.global = Segment::default());
        propose(&|it| it.data.constant = Segment::default());
        for (index, kernel) in self.0.kernels.iter().enumerate() {
            propose(&|it| drop(it.kernels.remove(index)));
            propose(&|it| it.kernels[index].literals.clear());
            propose(&|it| it.kernels[index].parameters.clear());
            for pc in 0..kernel.code.len() {
                propose(&|it| {
                    it.kernels[index].code.remove(pc);
                    it.kernels[index].locations.remove(pc);
                });
            }
        }
        Box::new(smaller.into_iter())
    }
}

/// A preset and some changes to it, each a key's number and a value's. It shrinks toward `tiny`.
#[derive(Clone)]
pub struct AnyMachine(u8, Vec<(u8, u8)>);

impl AnyMachine {
    /// Each change takes the first value, from its own on, that leaves the machine legal.
    pub fn config(&self) -> Config {
        let numbers = (0..=8).chain((4..=17).flat_map(|power| [1 << power, 3 << power]));
        let names = ["true", "false", "round-robin", "two-level", "custom:a \"b\""];
        let values = Vec::from_iter(numbers.map(|it| it.to_string()).chain(names.map(Into::into)));
        let preset = Config::preset(Config::PRESETS[usize::from(self.0) % Config::PRESETS.len()]);
        let table: toml::Table = Config::fermi().to_toml().parse().unwrap();
        self.1.iter().fold(preset.unwrap(), |config, &(key, first)| {
            let key = table.keys().nth(usize::from(key) % table.len()).unwrap();
            let with = |value: &String| {
                let mut changed = config.clone();
                changed.set(key, value).and_then(|()| changed.check()).ok().map(|()| changed)
            };
            let mut tried = values.iter().cycle().skip(first.into()).take(values.len());
            tried.find_map(with).unwrap_or(config)
        })
    }
}

impl std::fmt::Debug for AnyMachine {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.config().fmt(f)
    }
}

impl Arbitrary for AnyMachine {
    fn arbitrary(source: &mut Gen) -> Self {
        Self(u8::arbitrary(source), Vec::arbitrary(source))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new((self.0, self.1.clone()).shrink().map(|(preset, changes)| Self(preset, changes)))
    }
}
