//! How soon one warp issues an instruction after another, which the compiler and the manual rely on.

use std::sync::{Arc, Mutex};

use heddle_figures::hold;
use heddle_isa::{Config, Opcode};
use heddle_runtime::hardware::RtlOptions;
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{Device, Launch, Memory, Module, Outcome, Shape};
use heddle_verif::Lockstep;

use crate::support::rtl;

/// Instructions that each need their own last result, and whether that is a predicate.
const CHAINS: [(&str, Opcode, bool); 10] = [
    ("iadd r0, r0, 1", Opcode::Iadd, false),
    ("isetp.eq.and p0, r0, 1, p0", Opcode::Isetp, true),
    ("ffma r0, r0, 2, r1", Opcode::Ffma, false),
    ("i2f r0, r0", Opcode::I2f, false),
    ("shfl.bfly r0, r0, 1, r1", Opcode::Shfl, false),
    ("rcp r0, r0", Opcode::Rcp, false),
    ("dadd r0, r0, r4", Opcode::Dadd, false),
    ("vote.any rz, p0, p0", Opcode::Vote, true),
    ("dsetp.eq.and p0, r0, r4, p0", Opcode::Dsetp, true),
    ("mma.f16 r0, r0, r4, r0", Opcode::Mma, false),
];

/// How many of those have a column in the manual's table.
const IN_THE_MANUAL: usize = 7;

/// Keeps the cycle and the pc of each issue of a launch.
#[derive(Clone, Default)]
pub struct Issues(pub Arc<Mutex<Vec<(u64, u32)>>>);

impl Observer for Issues {
    fn begin(&mut self, _: &Launch, _: &Memory) {
        self.0.lock().unwrap().clear();
    }

    fn event(&mut self, cycle: u64, event: &Event) -> Result<(), Mismatch> {
        if let Event::Issue { pc, .. } = *event {
            self.0.lock().unwrap().push((cycle, pc));
        }
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}

/// A machine in lockstep, and when it issues.
struct Stopwatch {
    device: Device,
    cycles: Issues,
}

impl Stopwatch {
    fn new(config: &Config) -> Self {
        let (cycles, mut options) = (Issues::default(), RtlOptions::default());
        options.observers = vec![Box::new(Lockstep::new(config)), Box::new(cycles.clone())];
        Self { device: rtl(config, options), cycles }
    }

    /// The cycles from the last but one instruction of `body` to its last. Eight instructions come
    /// before it, so that it lies in one line of code whatever an instruction's size.
    fn last_gap(&mut self, body: &[&str]) -> u64 {
        let start = ".kernel k \n mov r0, 1 \n mov r1, 31 \n mov r2, 0 \n mov r3, 0 \n mov r4, 0
                     mov r5, 0 \n mov r6, 0 \n isetp.eq p0, r4, 0";
        let text = format!("{start} \n {} \n exit", body.join("\n"));
        let module = self.device.load(&Module::from_assembly("k.hasm", &text).unwrap()).unwrap();
        let shape = Shape { grid: [1; 3], block: [32, 1, 1], shared_bytes: 0 };
        self.device.launch(&module, "k", shape, &[]).unwrap_or_else(|error| panic!("{error}"));
        let [.., before, last, _exit] = self.cycles.0.lock().unwrap()[..] else { unreachable!() };
        last.0 - before.0
    }
}

#[test]
fn a_dependent_instruction_issues_when_the_compiler_expects_and_as_the_manual_says() {
    let lanes = |lanes| {
        let mut config = Config::tiny();
        config.lanes = lanes;
        config
    };
    let measure = |config: Config| {
        let mut stopwatch = Stopwatch::new(&config);
        CHAINS.map(|(line, opcode, writes_predicate)| {
            if config.lacks(opcode.spec().unit).is_some() {
                return None;
            }
            let gap = stopwatch.last_gap(&[line; 4]);
            let expected = config.latency(opcode, writes_predicate);
            assert_eq!(Some(gap as usize), expected, "`{line}` with {} lanes", config.lanes);
            Some(gap)
        })
    };
    measure(lanes(2));
    measure(lanes(32));
    measure(Config::tiny_tensor());
    let [.., product] = measure(Config::tensor());
    hold("docs/tensor.md", "issues {} cycles after it", &[product.unwrap()]);
    for (name, config) in [("fermi", Config::fermi()), ("ulx3s", Config::ulx3s())] {
        let shown = Vec::from_iter(measure(config).into_iter().take(IN_THE_MANUAL).flatten());
        hold("docs/sm.md", &format!("| `{name}` |{}", " {} |".repeat(shown.len())), &shown);
    }
}

#[test]
fn an_integer_result_waits_behind_a_float_s() {
    let config = Config::fermi();
    let gap =
        Stopwatch::new(&config).last_gap(&["fadd r2, r0, r1", "iadd r3, r0, 1", "mov r2, r3"]);
    assert_eq!(Some(gap as usize), config.latency(Opcode::Fadd, false));
}

#[test]
fn a_uniform_branch_costs_as_much_as_the_manual_says_whether_taken_or_not() {
    let mut stopwatch = Stopwatch::new(&Config::tiny());
    let [taken, untaken] = ["@p0 bra next", "@!p0 bra next"]
        .map(|branch| stopwatch.last_gap(&[branch, "next: mov r2, 0"]));
    assert_eq!(taken, untaken);
    hold("docs/sm.md", "costs the warp {} cycles", &[taken.to_string()]);
}
