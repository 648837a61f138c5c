//! Links routines to their addresses, compiles them on every core, and runs them.
//!
//! A routine is called with the state and a *record*, which lies in the state and is a list of
//! 32-bit bases. Addresses that move together from one use to the next share a base.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::codegen::{self, Binding};
use super::crew::Crew;
use super::routine::{Address, Routines, Use};
use super::schedule::Stage;
use super::state::{Slot, State};
use crate::Error;

/// Offsets into the state must fit a signed 32-bit displacement.
const MOST_STATE_BYTES: usize = i32::MAX as usize;

type Entry = unsafe extern "C" fn(state: *mut u8, record: *mut u8);

/// What is done for one part, in one stage.
enum Job {
    Run { entry: Entry, record: usize },
    Commit { to: usize, from: usize, bytes: usize },
}

/// Every stage's jobs, each with the number of its part; and the state, while they run.
struct Agenda {
    stages: Vec<Stage<Job>>,
    state: AtomicPtr<u8>,
}

impl Agenda {
    /// Does a stage's jobs for one of so many threads. A part stays with one, and so in its cache.
    #[allow(unsafe_code, reason = "runs the compiled design")]
    fn run(&self, stage: usize, thread: usize, threads: usize) {
        let state = self.state.load(Ordering::Relaxed);
        for (_, job) in
            self.stages[stage].iter().filter(|(part, _)| threads == 1 || part % threads == thread)
        {
            // SAFETY: `Program` calls this only while it is borrowed mutably, with `state` just
            // set, and its code lives as long as it does. That touches only offsets that were
            // allocated in the state, which never shrinks. An index stays within its width, even
            // when it is left over from an earlier cycle, and every table has an entry for each
            // such index. No job of a stage writes a byte that another uses, and the two ranges
            // of a commit lie apart.
            unsafe {
                match *job {
                    Job::Run { entry, record } => entry(state, state.add(record)),
                    Job::Commit { to, from, bytes } => {
                        state.add(to).copy_from_nonoverlapping(state.add(from), bytes)
                    }
                }
            }
        }
    }
}

/// Machine code, and the state that it was compiled for.
pub(super) struct Program {
    pub state: State,
    agenda: Arc<Agenda>,
    /// The stages of each phase. One more, at the end, commits.
    phases: Vec<Range<usize>>,
    crew: Option<Crew>,
    module: Option<JITModule>,
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::Compile(error.to_string())
}

fn host() -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    // The netlist is folded already, and the optimiser would move loads far from their uses.
    for (name, value) in
        [("opt_level", "none"), ("enable_verifier", "false"), ("unwind_info", "false")]
    {
        flags.set(name, value).map_err(failure)?;
    }
    cranelift_native::builder()
        .map_err(failure)?
        .finish(settings::Flags::new(flags))
        .map_err(failure)
}

/// Makes a record for each use of a routine, and says how to find each address from a record.
fn bind(state: &mut State, uses: &[Vec<Address>], records: &mut Vec<Vec<usize>>) -> Vec<Binding> {
    let offset = |address| match address {
        Address::State(offset) => offset as i32,
        Address::Record(Use { routine, index }) => records[routine][index] as i32,
    };
    let mut bases = IndexSet::<Vec<i32>, FxBuildHasher>::default();
    let binding = |reference: usize| {
        let first = offset(uses[0][reference]);
        let moves: Vec<i32> =
            uses.iter().map(|it| offset(it[reference]).wrapping_sub(first)).collect();
        let base = moves.iter().any(|&by| by != 0).then(|| bases.insert_full(moves).0);
        Binding { base, offset: first }
    };
    let bindings = (0..uses[0].len()).map(binding).collect();
    let record = |index: usize| {
        let record = state.allocate(4 * bases.len(), 4);
        for (base, moves) in bases.iter().enumerate() {
            state.write(Slot { offset: record + 4 * base, width: 32 }, moves[index] as u64);
        }
        record
    };
    records.push((0..uses.len()).map(record).collect());
    bindings
}

impl Program {
    pub fn compile(
        mut state: State,
        routines: &Routines,
        phases: &[Vec<Stage<Use>>],
    ) -> Result<Self, Error> {
        let mut records = Vec::new();
        let bound: Vec<_> = routines
            .iter()
            .map(|(code, uses)| (code, bind(&mut state, uses, &mut records)))
            .collect();
        if state.bytes.len() > MOST_STATE_BYTES {
            return Err(failure("its memories and registers take more than 2 GiB"));
        }
        let isa = host()?;
        let compiled: Result<Vec<_>, _> = bound
            .par_iter()
            .map_init(codegen::Workspace::new, |workspace, (code, bindings)| {
                workspace.compile(&*isa, code, bindings)
            })
            .collect();

        let mut module =
            JITModule::new(JITBuilder::with_isa(isa, cranelift_module::default_libcall_names()));
        let mut functions = Vec::new();
        for (code, calls) in compiled.map_err(failure)? {
            let function = module
                .declare_anonymous_function(&Signature::new(CallConv::Fast))
                .map_err(failure)?;
            module
                .define_function_bytes(function, codegen::ALIGNMENT, &code, &calls)
                .map_err(failure)?;
            functions.push(function);
        }
        module.finalize_definitions().map_err(failure)?;
        let job = |&(part, Use { routine, index }): &(usize, Use)| {
            let code = module.get_finalized_function(functions[routine]);
            #[allow(unsafe_code, reason = "machine code becomes a function")]
            // SAFETY: `codegen` gave the code this signature, in the host's C calling convention.
            let entry = unsafe { std::mem::transmute::<*const u8, Entry>(code) };
            let number = state.parts.partition_point(|&(earlier, _)| earlier < part);
            (number, Job::Run { entry, record: records[routine][index] })
        };
        let mut stages: Vec<Stage<Job>> = Vec::new();
        let add = |phase: &Vec<Stage<Use>>| {
            stages.extend(phase.iter().map(|stage| stage.iter().map(job).collect()));
            stages.len() - phase.len()..stages.len()
        };
        let phases = phases.iter().map(add).collect();
        let commit = |(_, it): &(_, Range<usize>)| Job::Commit {
            to: it.start,
            from: it.start + state.cell_bytes,
            bytes: it.len(),
        };
        stages.push(state.parts.iter().map(commit).enumerate().collect());
        let agenda = Arc::new(Agenda { stages, state: AtomicPtr::default() });
        Ok(Program { state, agenda, phases, crew: None, module: Some(module) })
    }

    pub fn set_threads(&mut self, threads: usize) -> usize {
        let (agenda, threads) = (self.agenda.clone(), threads.clamp(1, self.state.parts.len()));
        self.crew = (threads > 1)
            .then(|| Crew::new(threads, move |stage, thread| agenda.run(stage, thread, threads)));
        threads
    }

    fn run_stage(&mut self, stage: usize) {
        self.agenda.state.store(self.state.bytes.as_mut_ptr(), Ordering::Relaxed);
        match &mut self.crew {
            Some(crew) if self.agenda.stages[stage].len() > 1 => crew.run(stage),
            _ => self.agenda.run(stage, 0, 1),
        }
    }

    /// Runs phase `first`, if there is one, and all after it.
    pub fn run_from(&mut self, first: usize) {
        (first..self.phases.len()).for_each(|phase| self.run(phase));
    }

    pub fn run(&mut self, phase: usize) {
        self.phases[phase].clone().for_each(|stage| self.run_stage(stage));
    }

    /// Makes the next copy of every register current.
    pub fn commit(&mut self) {
        self.run_stage(self.agenda.stages.len() - 1);
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            #[allow(unsafe_code, reason = "unmaps the compiled design")]
            // SAFETY: The only pointers into the code are in `self`, and none is running.
            unsafe {
                module.free_memory();
            }
        }
    }
}
