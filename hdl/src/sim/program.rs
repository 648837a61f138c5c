//! Links routines to their addresses, compiles them on every core, and runs them.
//!
//! A routine is called with the state and a *record*, which lies in the state and is a list of
//! 32-bit bases. Addresses that move together from one use to the next share a base.

use std::sync::Mutex;

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::codegen::{self, Binding};
use super::routine::{Address, Routines, Use};
use super::state::{Slot, State};
use crate::Error;

/// Offsets into the state must fit a signed 32-bit displacement.
const MOST_STATE_BYTES: usize = i32::MAX as usize;

type Entry = unsafe extern "C" fn(state: *mut u8, record: *mut u8);

/// The machine code of an island. Twin islands share it.
pub(super) struct Program {
    /// What can be called from outside, each with its record.
    entries: Vec<(Entry, usize)>,
    state_bytes: usize,
    /// The lock only lets threads share the program. Nothing but `drop` uses the module.
    module: Mutex<Option<JITModule>>,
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
    pub fn compile(state: &mut State, routines: &Routines, entries: &[Use]) -> Result<Self, Error> {
        let mut records = Vec::new();
        let bound: Vec<_> =
            routines.iter().map(|(code, uses)| (code, bind(state, uses, &mut records))).collect();
        state.allocate(size_of::<u64>(), 1);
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
        let entry = |&Use { routine, index }: &Use| {
            let code = module.get_finalized_function(functions[routine]);
            #[allow(unsafe_code, reason = "machine code becomes a function")]
            // SAFETY: `codegen` gave the code this signature, in the host's C calling convention.
            let entry = unsafe { std::mem::transmute::<*const u8, Entry>(code) };
            (entry, records[routine][index])
        };
        let entries = entries.iter().map(entry).collect();
        Ok(Program { entries, state_bytes: state.bytes.len(), module: Mutex::new(Some(module)) })
    }

    /// Runs an entry on the state that the program was compiled for, or on a copy of it.
    #[inline]
    #[allow(unsafe_code, reason = "runs the compiled design")]
    pub fn run(&self, entry: usize, state: &mut State) {
        assert_eq!(state.bytes.len(), self.state_bytes, "the state is another program's");
        let ((entry, record), state) = (self.entries[entry], state.bytes.as_mut_ptr());
        // SAFETY: The code lives as long as `self`, and touches only offsets that were allocated in the state. An
        // index stays within its width, even when it is left over from an earlier cycle, and every table has an entry
        // for each such index.
        unsafe { entry(state, state.add(record)) }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            #[allow(unsafe_code, reason = "unmaps the compiled design")]
            // SAFETY: The only pointers into the code are in `self`, and none is running.
            unsafe {
                module.free_memory();
            }
        }
    }
}
