//! Random kernels, with guards, vectors and unstructured branches, give what an interpreter of
//! their PTX gives.

use std::fmt::Write;
use std::ops::Range;

use heddle_isa::Program;
use heddle_testbenches::full;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::forms::{self, Form, Type};
use crate::support::{HEADER, compile, options, run};

const THREADS: usize = 8;
const REGISTERS: usize = 36;
/// Each thread works in the first part of its memory, and leaves its registers in the rest.
const SCRATCH: usize = 128;
const THREAD_BYTES: usize = SCRATCH + 8 * REGISTERS;
/// How many backward branches a thread may take.
const FUEL: u32 = 12;
const PARAMETER: u64 = 0x8000_0005_0000_0103;

/// The registers of each width. There are more predicates than the hardware has.
fn file(bits: u32) -> Range<usize> {
    match bits {
        1 => 0..12,
        16 => 12..16,
        32 => 16..30,
        _ => 30..REGISTERS,
    }
}

fn width(register: usize) -> u32 {
    [1, 16, 32, 64].into_iter().find(|&bits| file(bits).contains(&register)).unwrap()
}

fn cut(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits)
}

#[derive(Clone, Copy)]
enum Source {
    Register(usize),
    Literal(u64),
}

enum Action<'a> {
    Compute(&'a Form, usize, Vec<Source>),
    Parameter(usize),
    Thread(usize),
    /// Registers of one width, at the offset plus 16 times the low two bits of a word.
    Access {
        store: bool,
        registers: Vec<usize>,
        index: usize,
        offset: usize,
    },
    Branch(usize),
}

struct Step<'a> {
    /// A predicate, and the value that it must have.
    guard: Option<(usize, bool)>,
    action: Action<'a>,
}

struct Generator {
    random: ChaCha8Rng,
    /// The registers written so far. Reading the latest makes chains for the compiler to fuse.
    written: Vec<usize>,
}

impl Generator {
    fn number(&mut self) -> u64 {
        let power = 1u64 << self.random.random_range(0..64);
        let (small, any) = (self.random.random_range(0..34), self.random.random());
        let choices = [0, 1, u64::MAX, small, small, 0xff, power, power - 1, any, any / power];
        *choices.choose(&mut self.random).unwrap()
    }

    fn register(&mut self, bits: u32) -> usize {
        let latest = self.written.iter().rev().copied().find(|each| file(bits).contains(each));
        let any = self.random.random_range(file(bits));
        latest.filter(|_| self.random.random_bool(0.4)).unwrap_or(any)
    }

    fn source(&mut self, ty: Type) -> Source {
        match ty.bits > 1 && self.random.random_bool(0.3) {
            true => Source::Literal(cut(self.number(), ty.bits)),
            false => Source::Register(self.register(ty.bits)),
        }
    }

    fn access(&mut self) -> Action<'static> {
        let shapes = [(32, 1), (32, 2), (32, 4), (64, 1), (64, 2), (16, 1), (16, 4)];
        let &(bits, lanes) = shapes.choose(&mut self.random).unwrap();
        let store = self.random.random();
        let mut registers = Vec::new();
        while registers.len() < lanes {
            let register = self.register(bits);
            if store || !registers.contains(&register) {
                registers.push(register);
            }
        }
        let bytes = bits as usize / 8 * lanes;
        let offset = self.random.random_range(0..32 / bytes) * bytes;
        Action::Access { store, registers, index: self.register(32), offset }
    }

    fn steps<'a>(&mut self, forms: &'a [Form]) -> Vec<Step<'a>> {
        // A few forms at a time meet each other more often than all of them would.
        let count = self.random.random_range(4..40);
        let forms: Vec<&Form> = forms.choose_multiple(&mut self.random, count).collect();
        let length = self.random.random_range(4..90);
        let [branches, accesses, guards] =
            [(); 3].map(|()| *[0.0, 0.08, 0.3].choose(&mut self.random).unwrap());
        let step = |at: usize| {
            let mut guarded = self.random.random_bool(guards);
            let action = if self.random.random_bool(branches) {
                guarded = self.random.random_bool(0.8);
                let near = (at + self.random.random_range(1..6)).min(length);
                let anywhere = self.random.random_range(0..=length);
                Action::Branch(if self.random.random() { near } else { anywhere })
            } else if self.random.random_bool(accesses) {
                self.access()
            } else if self.random.random_bool(0.05) {
                Action::Parameter(self.random.random_range(file(16).start..REGISTERS))
            } else if self.random.random_bool(0.05) {
                let target = self.register(32);
                self.written.push(target);
                Action::Thread(target)
            } else {
                let form = *forms.choose(&mut self.random).unwrap();
                let sources = form.types[1..].iter().map(|&ty| self.source(ty)).collect();
                let target = self.register(form.types[0].bits);
                self.written.push(target);
                Action::Compute(form, target, sources)
            };
            Step { guard: guarded.then(|| (self.register(1), self.random.random())), action }
        };
        (0..length).map(step).collect()
    }
}

fn write_step(text: &mut String, at: usize, step: &Step) -> std::fmt::Result {
    let guard = step.guard.map_or(String::new(), |(predicate, value)| {
        format!("@{}x{predicate} ", if value { "" } else { "!" })
    });
    write!(text, "L{at}: ")?;
    match &step.action {
        Action::Compute(form, target, sources) => {
            write!(text, "{guard}{} x{target}", form.name)?;
            for source in sources {
                match source {
                    Source::Register(register) => write!(text, ", x{register}")?,
                    Source::Literal(bits) if form.name.ends_with("f32") => {
                        write!(text, ", 0f{bits:08x}")?;
                    }
                    Source::Literal(bits) => write!(text, ", {bits:#x}")?,
                }
            }
            writeln!(text, ";")
        }
        Action::Parameter(to) => writeln!(text, "{guard}ld.param.b{} x{to}, [given];", width(*to)),
        Action::Thread(to) => writeln!(text, "{guard}mov.u32 x{to}, %tid.x;"),
        Action::Access { store, registers, index, offset } => {
            let names: Vec<String> = registers.iter().map(|each| format!("x{each}")).collect();
            let lanes = if names.len() > 1 { format!(".v{}", names.len()) } else { String::new() };
            let (ty, names) = (format!("{lanes}.b{}", width(registers[0])), names.join(", "));
            write!(
                text,
                "and.b32 t, x{index}, 3; add.u32 t, t, 2; mad.wide.u32 at, t, 16, base; "
            )?;
            match store {
                true => writeln!(text, "{guard}st.global{ty} [at + {offset}], {{{names}}};"),
                false => writeln!(text, "{guard}ld{ty} {{{names}}}, [at + {offset}];"),
            }
        }
        Action::Branch(target) if *target > at => writeln!(text, "{guard}bra L{target};"),
        Action::Branch(target) => writeln!(
            text,
            "setp.eq.u32 spent, fuel, 0; @spent bra L{}; sub.u32 fuel, fuel, 1; {guard}bra L{target};",
            at + 1
        ),
    }
}

/// Only the `kept` registers are stored at the end, so that the others may be dead.
fn ptx(steps: &[Step], kept: &[usize]) -> Result<String, std::fmt::Error> {
    let mut text = format!(
        "{HEADER}.entry main(.param .u64 memory, .param .u64 given) {{
        .reg .u64 base, at; .reg .u32 t, fuel; .reg .pred spent;
        ld.param.u64 base, [memory]; mov.u32 t, %tid.x; mov.u32 fuel, {FUEL};
        mad.wide.u32 base, t, {THREAD_BYTES}, base;\n"
    );
    for x in 0..REGISTERS {
        let place = format!("[base + {}]", SCRATCH + 8 * x);
        match width(x) {
            1 => writeln!(text, ".reg .pred x{x}; ld.u32 t, {place}; setp.ne.u32 x{x}, t, 0;")?,
            bits => writeln!(text, ".reg .b{bits} x{x}; ld.b{bits} x{x}, {place};")?,
        }
    }
    for (at, step) in steps.iter().enumerate() {
        write_step(&mut text, at, step)?;
    }
    writeln!(text, "L{}:", steps.len())?;
    for &x in kept {
        let place = format!("[base + {}]", SCRATCH + 8 * x);
        match width(x) {
            1 => writeln!(text, "selp.u32 t, 1, 0, x{x}; st.u32 {place}, t;")?,
            bits => writeln!(text, "st.b{bits} {place}, x{x};")?,
        }
    }
    Ok(text + "}\n")
}

fn load(memory: &[u8], at: usize, bits: u32) -> u64 {
    cut(u64::from_le_bytes(memory[at..at + 8].try_into().unwrap()), bits)
}

fn store(memory: &mut [u8], at: usize, bits: u32, value: u64) {
    let bytes = bits.div_ceil(8) as usize;
    memory[at..at + bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
}

fn interpret(steps: &[Step], kept: &[usize], thread: u64, memory: &mut [u8]) {
    let mut x: Vec<u64> = (0..REGISTERS).map(|n| load(memory, SCRATCH + 8 * n, width(n))).collect();
    let (mut next, mut fuel) = (0, FUEL);
    while let Some(step) = steps.get(next) {
        next += 1;
        if matches!(step.action, Action::Branch(target) if target < next) {
            let Some(left) = fuel.checked_sub(1) else { continue };
            fuel = left;
        }
        if step.guard.is_some_and(|(predicate, value)| (x[predicate] != 0) != value) {
            continue;
        }
        match &step.action {
            Action::Compute(form, target, sources) => {
                let read = |(source, ty): (&Source, &Type)| match *source {
                    Source::Register(register) => ty.decode(x[register]),
                    Source::Literal(bits) => ty.decode(bits),
                };
                let values: Vec<i128> = sources.iter().zip(&form.types[1..]).map(read).collect();
                x[*target] = cut((form.meaning)(&values) as u64, width(*target));
            }
            Action::Parameter(target) => x[*target] = cut(PARAMETER, width(*target)),
            Action::Thread(target) => x[*target] = thread,
            Action::Access { store: stores, registers, index, offset } => {
                let bits = width(registers[0]);
                let start = 16 * (x[*index] as usize % 4 + 2) + offset;
                for (&register, at) in registers.iter().zip((start..).step_by(bits as usize / 8)) {
                    match stores {
                        true => store(memory, at, bits, x[register]),
                        false => x[register] = load(memory, at, bits),
                    }
                }
            }
            Action::Branch(target) => next = *target,
        }
    }
    kept.iter().for_each(|&n| store(memory, SCRATCH + 8 * n, width(n), x[n]));
}

/// Says what went wrong with a seed's kernel, after `tamper` has had its way with the code.
fn check(seed: u64, forms: &[Form], tamper: impl Fn(&mut Program)) -> Result<(), String> {
    let mut generator = Generator { random: ChaCha8Rng::seed_from_u64(seed), written: Vec::new() };
    let steps = generator.steps(forms);
    let share = generator.random.random_range(0.2..1.0);
    let kept: Vec<usize> = (0..REGISTERS).filter(|_| generator.random.random_bool(share)).collect();
    let mut initial = vec![0; THREADS * THREAD_BYTES];
    for (index, word) in initial.chunks_mut(8).enumerate() {
        let register = (index % (THREAD_BYTES / 8)).checked_sub(SCRATCH / 8);
        store(word, 0, 64, cut(generator.number(), register.map_or(64, width)));
    }
    let mut expected = initial.clone();
    for (thread, memory) in (0..).zip(expected.chunks_mut(THREAD_BYTES)) {
        interpret(&steps, &kept, thread, memory);
    }

    let text = ptx(&steps, &kept).unwrap();
    let registers = generator.random.random_range(heddle_compiler::MIN_REGISTERS..24);
    let mut specialised = options(63, true, true);
    specialised.block = Some([THREADS as u32, 1, 1]);
    for options in [specialised, options(registers, seed & 1 == 0, seed & 6 != 0)] {
        let (mut program, mut memory) = (compile(&text, &options), initial.clone());
        tamper(&mut program);
        run(program, THREADS as u32, &mut memory, &[PARAMETER.into()])
            .map_err(|fault| format!("seed {seed}: {fault}\n{text}"))?;
        if let Some(byte) = (0..memory.len()).find(|&byte| memory[byte] != expected[byte]) {
            let (thread, offset) = (byte / THREAD_BYTES, byte % THREAD_BYTES);
            let wrong = format!("byte {offset} of thread {thread} is wrong with {options:?}");
            return Err(format!("seed {seed}: {wrong}\n{text}"));
        }
    }
    Ok(())
}

#[test]
fn random_kernels_match_their_interpretation() {
    let count = if full() { 10_000 } else { 300 };
    let forms = forms::all();
    for seed in 0..count {
        check(seed, &forms, |_| {}).unwrap_or_else(|report| panic!("{report}"));
    }
}

#[test]
fn a_kernel_that_lacks_its_selections_is_caught() {
    use heddle_isa::{Instruction, Opcode};
    let drop_selections = |program: &mut Program| {
        let code = program.kernels[0].code.iter_mut();
        code.filter(|word| word.opcode() == Some(Opcode::Sel))
            .for_each(|word| *word = Instruction::new(Opcode::Nop));
    };
    let forms = forms::all();
    assert!((0..8).any(|seed| check(seed, &forms, drop_selections).is_err()));
}
