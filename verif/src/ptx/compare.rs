//! Compiles a kernel in several ways, and compares what each build computes on the golden model.

use std::fmt;
use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use heddle_compiler::{MIN_REGISTERS, Options};
use heddle_isa::{Config, Program, control::Counter, disassemble};
use heddle_runtime::{Device, InputError, Module};

use super::case::{Case, PTX_FILE, write};
use super::dice::Dice;
use super::memory::ROW;
use crate::Golden;

/// Far more warp instructions than any kernel needs, so that a wrong loop is soon stopped.
const MOST_INSTRUCTIONS: u64 = 3_000_000;

/// What is under test. The tests of this checker give it one with a fault.
pub type Compiler = fn(&Module, &Options) -> Result<Program, InputError>;

/// The ways to compile a case. The first, which does least, is the reference.
fn builds(case: &Case, config: &Config) -> Vec<Options> {
    let shape = case.shape();
    let most = config.register_limit(shape.block.iter().product(), 1).max(MIN_REGISTERS);
    let mut dice = Dice::new(!case.seed());
    let [first, second, third] = [6, 16, 40].map(|range| MIN_REGISTERS + dice.below(range));
    let ways = [
        (false, false, false, most, None),
        (true, true, true, most, None),
        (true, true, false, first, None),
        (true, false, dice.percent(50), third, None),
        (false, true, dice.percent(50), second, None),
        (true, true, false, most, Some(dice.pick(&[MIN_REGISTERS, third, most]))),
    ];
    let options = ways.map(|(optimise, predicate, specialise, registers, preferred)| {
        let mut options = Options::default();
        options.optimise = optimise;
        options.predicate = predicate;
        options.block = specialise.then_some(shape.block);
        options.bounds = specialise.then(|| case.bounds());
        options.max_registers = registers.min(most);
        options.preferred_registers = preferred;
        options
    });
    options.into()
}

/// What went wrong with one build.
#[derive(Clone, Debug)]
enum Symptom {
    /// The compiler refused the kernel, or panicked.
    NotCompiled(String),
    /// The kernel faulted or did not end.
    Stopped(Program, String),
    /// The output is not the reference's.
    Differs(Program, Vec<u8>),
}

/// A kernel that the compiler gets wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    case: Case,
    config: Config,
    compiler: Compiler,
    /// The reference, and then the build that fails unless that is the reference itself.
    builds: Vec<Options>,
    expected: Option<Vec<u8>>,
    symptom: Symptom,
}

fn compile(module: &Module, options: &Options, compiler: Compiler) -> Result<Program, String> {
    match catch_unwind(AssertUnwindSafe(|| compiler(module, options))) {
        Ok(result) => result.map_err(|error| error.message),
        Err(panic) => {
            let literal = panic.downcast_ref::<&str>().copied();
            let message = literal.or(panic.downcast_ref::<String>().map(String::as_str));
            Err(format!("the compiler panicked: {}", message.unwrap_or("no message")))
        }
    }
}

/// Gives the warp instructions of all the builds, and the output that they agree on.
fn compare(
    case: &Case,
    config: &Config,
    compiler: Compiler,
    builds: &[Options],
) -> Result<(u64, Vec<u8>), Box<Failure>> {
    let mut device = Device::new(Box::new(Golden::new(config)));
    device.set_max_cycles(MOST_INSTRUCTIONS);
    let module = Module::from_ptx(PTX_FILE, &case.ptx()).map_err(|error| error.message);
    let (mut instructions, mut expected) = (0, None);
    for options in builds {
        let program = module.clone().and_then(|module| compile(&module, options, compiler));
        let symptom = match program {
            Err(message) => Symptom::NotCompiled(message),
            Ok(program) => {
                match case.run(&mut device, &Module::from_program(PTX_FILE, program.clone())) {
                    Err(error) => Symptom::Stopped(program, error.to_string()),
                    Ok((_, output)) if expected.as_ref().is_some_and(|first| *first != output) => {
                        Symptom::Differs(program, output)
                    }
                    Ok((report, output)) => {
                        let counters = report.outcome.counters;
                        instructions += counters.get(Counter::WarpInstructions).unwrap_or(0);
                        expected = Some(output);
                        continue;
                    }
                }
            }
        };
        let mut builds = vec![builds[0].clone(), options.clone()];
        builds.dedup();
        let (case, config) = (case.clone(), config.clone());
        return Err(Box::new(Failure { case, config, compiler, builds, expected, symptom }));
    }
    Ok((instructions, expected.unwrap_or_default()))
}

impl Case {
    /// Compiles it in six ways and runs each on the golden model. Gives the warp instructions of
    /// them all, and the output that they agree on.
    pub fn check(&self, config: &Config) -> Result<(u64, Vec<u8>), Box<Failure>> {
        self.check_with(config, Self::compile)
    }

    pub(super) fn check_with(
        &self,
        config: &Config,
        compiler: Compiler,
    ) -> Result<(u64, Vec<u8>), Box<Failure>> {
        compare(self, config, compiler, &builds(self, config))
    }
}

impl Failure {
    /// The kernel that fails.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// Removes all that it can from the kernel while the same build fails in the same way.
    pub fn shrink(&mut self) {
        self.case.clone().shrink(|case| {
            let smaller = compare(case, &self.config, self.compiler, &self.builds).err();
            let alike = smaller.filter(|smaller| {
                // Taking a body out of its statement can leave a jump to no label, which is
                // refused: but that is not the refusal that is being shrunk.
                let wording = |text: &str| text.replace(|each: char| each.is_ascii_digit(), "");
                smaller.builds == self.builds
                    && match (&smaller.symptom, &self.symptom) {
                        (Symptom::NotCompiled(new), Symptom::NotCompiled(old)) => {
                            wording(new) == wording(old)
                        }
                        (new, old) => discriminant(new) == discriminant(old),
                    }
            });
            alike.map(|smaller| *self = *smaller).is_some()
        });
    }

    /// Writes a folder with the kernel, this report, and jobs for `heddle run` that expect the
    /// reference's output. Gives the path of the job that fails.
    ///
    /// `job.toml` compiles the PTX as any launch does. A fault may need other options, so
    /// `failing.toml` runs the very machine code that failed, if there is any.
    pub fn save(&self, folder: &Path) -> Result<PathBuf, InputError> {
        let job = self.case.save(folder, self.expected.as_deref())?;
        write(folder.join("report.txt"), &format!("{self}\n"))?;
        let (Symptom::Stopped(program, _) | Symptom::Differs(program, _)) = &self.symptom else {
            return Ok(job);
        };
        write(folder.join("failing.hasm"), &disassemble(program))?;
        write(
            folder.join("failing.toml"),
            &self.case.job_for("failing.hasm", self.expected.is_some()),
        )
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let options = &self.builds[self.builds.len() - 1];
        let state = |on| if on { "on" } else { "off" };
        write!(
            out,
            "PTX seed {}, with optimisation {}, predication {}, block specialisation {} and at \
             most {} registers",
            self.case.seed(),
            state(options.optimise),
            state(options.predicate),
            state(options.block.is_some()),
            options.max_registers,
        )?;
        if let Some(preferred) = options.preferred_registers {
            write!(out, " ({preferred} preferred)")?;
        }
        let output = match &self.symptom {
            Symptom::NotCompiled(why) | Symptom::Stopped(_, why) => return write!(out, ": {why}"),
            Symptom::Differs(_, output) => output,
        };
        let words = |bytes: &[u8]| -> Vec<u32> {
            bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
        };
        let pairs = words(output).into_iter().zip(words(self.expected.as_deref().unwrap_or(&[])));
        let mut wrong = (0u32..).step_by(4).zip(pairs).filter(|(_, (got, wanted))| got != wanted);
        let Some((at, (got, wanted))) = wrong.next() else { return Ok(()) };
        write!(
            out,
            ": thread {} of the grid leaves {got:#010x} at [%row+{}], where the plainest build \
             leaves {wanted:#010x}; words that differ: {}",
            at / ROW,
            at % ROW,
            1 + wrong.count(),
        )
    }
}

impl std::error::Error for Failure {}
